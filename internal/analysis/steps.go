package analysis

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
)

// MaxStepsSize bounds one side's traces and inputs together.
const MaxStepsSize = 16 << 20

// A longer trace of a tick that only the history has is not read.
const mostEarlierTrace = 128 << 10

// StepLine is a line of a trace or of the inputs.
type StepLine struct {
	Tick  uint32          `json:"tick"`
	Site  json.RawMessage `json:"site,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	Local bool            `json:"local,omitempty"`
	// Scope, Entity and Checkpoint are as the game sent them, if it did.
	Scope      json.RawMessage `json:"scope,omitempty"`
	Entity     json.RawMessage `json:"entity,omitempty"`
	Checkpoint bool            `json:"checkpoint,omitempty"`
	Input      json.RawMessage `json:"input,omitempty"`

	// paired names the site on both sides, if its line is known in two builds.
	paired string
	// index counts the shared entries before it in its tick.
	index int
}

// TraceEntries reads one tick's trace. It also takes a bare value for an entry: a string is its site, anything else its value.
func TraceEntries(trace []byte) ([]StepLine, error) {
	trace, err := laxjson.Strict(trace)
	var raw []json.RawMessage
	if err == nil {
		err = checkTraceLength(trace)
	}
	if err == nil {
		err = json.Unmarshal(trace, &raw)
	}
	entries := make([]StepLine, len(raw))
	for i, entry := range raw {
		if entry[0] == '"' {
			entries[i].Site = entry
		} else if _ = json.Unmarshal(entry, &entries[i]); entries[i].Site == nil && entries[i].Value == nil { // a flag of another type stays unset
			entries[i] = StepLine{Value: entry}
		}
	}
	return entries, err
}

// checkTraceLength refuses what cannot fit before it is decoded, which for a peer's tiny entries would take gigabytes.
func checkTraceLength(trace []byte) error {
	const most = MaxStepsSize / len(`{"tick":0,"site":0}`)
	if it, count := laxjson.Iterate(trace, 0), 0; it.Peek() == '[' {
		for range it.Entries() {
			if count++; count > most {
				return fmt.Errorf("the trace has more than %d entries", most)
			}
			it.Value()
		}
	}
	return nil
}

// step is what one side did in one tick.
type step struct {
	shared, local []StepLine
	input         []byte
}

func (s *step) add(line StepLine) {
	switch {
	case len(line.Input) > 0:
		s.input = line.Input
	case len(line.Site)+len(line.Value) == 0:
	case line.Local:
		s.local = append(s.local, line)
	default:
		line.index = len(s.shared)
		s.shared = append(s.shared, line)
	}
}

// stepsOf reads a side's entries, skipping what it cannot read. earlier are ticks that only its history has.
func stepsOf(side Side, earlier []model.Moment) map[model.Tick]*step {
	steps := map[model.Tick]*step{}
	at := func(tick model.Tick) *step {
		if steps[tick] == nil {
			steps[tick] = new(step)
		}
		return steps[tick]
	}
	for _, entry := range [][]byte{side.Trace, side.Inputs} {
		for text := range bytes.Lines(entry) {
			var line StepLine
			if json.Unmarshal(text, &line) == nil {
				at(line.Tick).add(line)
			}
		}
	}
	for _, m := range earlier {
		if steps[m.Tick] != nil || len(m.Trace) > mostEarlierTrace {
			continue
		}
		entries, _ := TraceEntries(m.Trace)
		for _, line := range entries {
			at(m.Tick).add(line)
		}
		if string(m.Input) != "null" {
			at(m.Tick).input = m.Input
		}
	}
	return steps
}

// stepPair is one tick on both sides.
type stepPair struct {
	tick         model.Tick
	ours, theirs step
	// agreed says that the hashes still did.
	agreed bool
}

// pairSteps returns the ticks up to the desync that both sides cover, rising.
func (p *pair) pairSteps(earlier [2][]model.Moment) (pairs []stepPair) {
	readable := func(s Side) bool { return s.StepsFrom != nil && len(s.Trace)+len(s.Inputs) <= MaxStepsSize }
	if !readable(p.ours.Side) || !readable(p.theirs.Side) {
		return nil
	}
	ours, theirs := stepsOf(p.ours.Side, earlier[0]), stepsOf(p.theirs.Side, earlier[1])
	ticks := slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(theirs))
	slices.Sort(ticks)
	for _, tick := range slices.Compact(ticks) {
		covered := tick >= max(*p.ours.StepsFrom, *p.theirs.StepsFrom) || ours[tick] != nil && theirs[tick] != nil
		if !covered || tick > p.Tick {
			continue
		}
		both := stepPair{tick: tick, agreed: p.agreedAt(tick)}
		if s := ours[tick]; s != nil {
			both.ours = *s
		}
		if s := theirs[tick]; s != nil {
			both.theirs = *s
		}
		// Within a window, a tick of which one side has nothing is one that it never sent.
		if tick == p.Tick || both.agreed || ours[tick] != nil && theirs[tick] != nil {
			pairs = append(pairs, both)
		}
	}
	return pairs
}

// isRoutine reports whether something that differed on so many of the agreed ticks always does.
func isRoutine(differed, agreed int, fromTheStart bool) bool {
	return fromTheStart && differed >= 3 && 2*differed >= agreed
}

// valueChanges compares two values, either of which may be missing.
func (p *pair) valueChanges(a, b []byte) []diff.Change {
	if bytes.Equal(a, b) {
		return nil
	}
	if len(a) == 0 || len(b) == 0 {
		return []diff.Change{{Path: diff.Root, Pattern: diff.Root, Trait: diff.Missing, Ours: diff.Show(a), Theirs: diff.Show(b)}}
	}
	result, err := diff.Compare(a, b, diff.Options{OtherKeys: p.otherKeys, KeepLocal: true})
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(result.Changes, func(c diff.Change) bool { return c.Trait == diff.Spelling })
}
