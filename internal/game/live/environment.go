package live

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/content"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/peer"
)

// newKeyMark goes before the keys that 0.1.0 lacks. It would report them as differences, but passes over a key with this sign.
const newKeyMark = "%"

// compareKey tells the game's list of what counts beside the state. It cannot cause a desync, so no report has it.
const compareKey = "compare"

// packEnvironment returns what peers are told: a JSON object of strings. If it is
// too large, the game's own values give way.
func packEnvironment(environment map[string]string, compare []string, files content.Set, redactor *redact.Redactor) []byte {
	told := make(map[string]string, len(environment))
	for key, value := range environment {
		name, isGames := strings.CutPrefix(key, game.GameEnvPrefix)
		if isGames {
			key = game.GameEnvPrefix + redactor.Key(name)
		}
		switch key {
		case game.SetupKey:
			told[newKeyMark+key] = redactor.Document(value)
		case game.ArgsKey:
			told[newKeyMark+key] = redactor.String(value)
		default:
			told[key] = redactor.Value(name, value)
		}
	}
	if len(compare) > 0 {
		told[newKeyMark+compareKey] = strings.Join(compare, ",")
	}
	if files != nil {
		told[newKeyMark+content.MarkerKey] = string(files.Tell(redactor.String))
	}
	packed, _ := json.Marshal(told) // strings always encode
	if len(packed) > peer.MaxEnvironment {
		maps.DeleteFunc(told, func(key, _ string) bool { return strings.HasPrefix(key, game.GameEnvPrefix) })
		packed, _ = json.Marshal(told)
	}
	return packed
}

func unpackEnvironment(packed []byte) (map[string]string, error) {
	var told map[string]string
	err := json.Unmarshal(packed, &told)
	environment := make(map[string]string, len(told))
	for key, value := range told {
		environment[strings.TrimPrefix(key, newKeyMark)] = value
	}
	return environment, err
}

func (c *Comparer) learnEnvironment(m *Match, event peer.Environment) {
	p := m.Members[event.Peer]
	if p == nil {
		return
	}
	environment, err := unpackEnvironment(event.Data)
	if err != nil {
		c.log.Warn("cannot read a peer's environment", zap.String("peer", p.Name), zap.Error(err))
		return
	}
	p.Environment, p.files = environment, content.ParseSummary([]byte(environment[content.MarkerKey]))
	p.compare = slices.DeleteFunc(slices.Clone(model.StepParts[:]), func(part string) bool { return !strings.Contains(environment[compareKey], part) })
	delete(environment, compareKey)
	// Those keys are made here, for each bundle.
	maps.DeleteFunc(environment, func(key, _ string) bool { return key == content.MarkerKey || strings.HasPrefix(key, content.KeyPrefix) })
	c.cfg.Privacy.Keep(p.Build())
	if m.BuildDiffers(p) {
		c.log.Warn("builds differ", zap.String("peer", p.Name), zap.String("ours", m.Hello.Build), zap.String("theirs", p.Build()))
	}
}

// Build is the build that the participant's game declared, if that is known.
func (p *Participant) Build() string { return p.Environment[game.BuildKey] }

// BuildDiffers is false if either build is not known.
func (m *Match) BuildDiffers(p *Participant) bool {
	ours, theirs := m.Environment[game.BuildKey], p.Build()
	return ours != "" && theirs != "" && !redact.MayBeEqual(ours, theirs, false)
}

// CompareOf returns a peer's list of what counts beside the state, once that is known. 0.1.0 and plain peers have none.
func (m *Match) CompareOf(p *peer.Status) (list []string, known bool) {
	member := m.Participant(p.ID)
	return member.compare, member.Environment != nil || !p.Extended && p.Compared > 0
}
