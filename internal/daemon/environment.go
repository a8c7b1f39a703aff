package daemon

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/gamesock"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/version"
	"github.com/wsxd/wsxd/peer"
)

const (
	buildKey      = "build"
	gameEnvPrefix = "env."
	// maxEnvironmentValue keeps one long value from crowding out the rest.
	maxEnvironmentValue = 4096
)

// describe returns this machine's environment for a match.
func (d *Daemon) describe(begin *gamesock.Begin) map[string]string {
	environment := maps.Clone(d.machine)
	environment["wsxd"] = version.Number
	environment[buildKey] = d.game.hello.Build
	environment["content"] = begin.Content
	environment["mods"] = describeMods(begin.ModList)
	for key, value := range d.game.hello.Env {
		environment[gameEnvPrefix+key] = value
	}
	maps.DeleteFunc(environment, func(_, value string) bool { return value == "" })
	for key, value := range environment {
		if len(value) > maxEnvironmentValue {
			environment[key] = fmt.Sprintf("(%d bytes, over the limit of %d)", len(value), maxEnvironmentValue)
		}
	}
	return environment
}

// describeMods spells equal lists of mods alike.
func describeMods(list []byte) string {
	if len(list) > maxEnvironmentValue {
		hash, _ := laxjson.HashValue(list) // the socket has checked it
		return fmt.Sprintf("(a long list, hash %016x)", hash)
	}
	text := jsontext.Value(slices.Clone(list))
	if err := text.Compact(jsontext.ReorderRawObjects(true)); err != nil {
		return string(list)
	}
	return string(text)
}

// packEnvironment returns what peers are told: a JSON object of strings. If it is
// too large, the game's own values give way.
func packEnvironment(environment map[string]string, gate *redact.Redactor) []byte {
	told := make(map[string]string, len(environment))
	for key, value := range environment {
		if name, isGames := strings.CutPrefix(key, gameEnvPrefix); isGames {
			key = gameEnvPrefix + gate.Key(name)
		}
		told[key] = gate.String(value)
	}
	packed, _ := json.Marshal(told) // strings always encode
	if len(packed) > peer.MaxEnvironment {
		maps.DeleteFunc(told, func(key, _ string) bool { return strings.HasPrefix(key, gameEnvPrefix) })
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
	d.privacy.noteEvidence(environment[buildKey])
	if s.buildDiffers(p) {
		d.log.Warn("builds differ", zap.String("peer", p.name), zap.String("ours", s.hello.Build), zap.String("theirs", environment[buildKey]))
	}
}

func (s *session) buildDiffers(p *participant) bool {
	ours, theirs := s.environment[buildKey], p.environment[buildKey]
	return ours != "" && theirs != "" && !redact.MayBeEqual(ours, theirs, false)
}
