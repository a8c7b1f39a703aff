package daemon

import (
	"encoding/json"
	"maps"
	"strings"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/peer"
)

// packEnvironment returns what peers are told: a JSON object of strings. If it is
// too large, the game's own values give way.
func packEnvironment(environment map[string]string, gate *redact.Redactor) []byte {
	told := make(map[string]string, len(environment))
	for key, value := range environment {
		name, isGames := strings.CutPrefix(key, match.GameEnvPrefix)
		if isGames {
			key = match.GameEnvPrefix + gate.Key(name)
		}
		told[key] = gate.Value(name, value)
	}
	packed, _ := json.Marshal(told) // strings always encode
	if len(packed) > peer.MaxEnvironment {
		maps.DeleteFunc(told, func(key, _ string) bool { return strings.HasPrefix(key, match.GameEnvPrefix) })
		packed, _ = json.Marshal(told)
	}
	return packed
}

func (d *Daemon) learnEnvironment(event peer.Environment) {
	s := d.sessions.find(event.Serial)
	if s == nil || s.members[event.Peer] == nil {
		return
	}
	p := s.members[event.Peer]
	var environment map[string]string
	if err := json.Unmarshal(event.Data, &environment); err != nil {
		d.log.Warn("cannot read a peer's environment", zap.String("peer", p.name), zap.Error(err))
		return
	}
	p.environment = environment
	d.privacy.noteEvidence(environment[match.BuildKey])
	if s.buildDiffers(p) {
		d.log.Warn("builds differ", zap.String("peer", p.name), zap.String("ours", s.hello.Build), zap.String("theirs", environment[match.BuildKey]))
	}
}

func (s *session) buildDiffers(p *participant) bool {
	ours, theirs := s.environment[match.BuildKey], p.environment[match.BuildKey]
	return ours != "" && theirs != "" && !redact.MayBeEqual(ours, theirs, false)
}
