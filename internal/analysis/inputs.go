package analysis

import (
	"slices"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/model"
)

const (
	// An order takes effect within so many ticks, in games that delay inputs.
	inputDelay = 12
	// A member counts as having just left if it went within this many ticks of the desync.
	justLeft = 150
)

// inputDifference is one differing part of one tick's input.
type inputDifference struct {
	*StepDifference
	change diff.Change
	// harmless counts the earlier ticks at which that part differed, and was then equal again with the hashes still agreeing.
	harmless int
}

// inputFindings is how the inputs differ, leaving out the parts that always do.
type inputFindings struct {
	// atFault lasts until the sides part; earlier is the latest before that.
	atFault, earlier *inputDifference
	routine          *StepDifference
}

func (in inputFindings) reported() *StepDifference {
	for _, found := range []*inputDifference{in.atFault, in.earlier} {
		if found != nil {
			return found.StepDifference
		}
	}
	return in.routine
}

// inputPart follows one pattern of paths through the ticks.
type inputPart struct {
	// run began the unbroken differences that last reached the step at lastAt.
	run                    *inputDifference
	firstAt, lastAt, ticks int
}

func (p *pair) compareInputs() (found inputFindings) {
	steps := slices.DeleteFunc(slices.Clone(p.steps), func(s stepPair) bool { return s.ours.input == nil && s.theirs.input == nil })
	parts, agreed := map[string]*inputPart{}, 0
	for at, s := range steps {
		for _, change := range p.valueChanges(s.ours.input, s.theirs.input) {
			part := parts[change.Pattern]
			switch {
			case part == nil:
				part = &inputPart{firstAt: at, run: newInputDifference(s.tick, change, 0)}
				parts[change.Pattern] = part
			case part.lastAt == at:
				continue
			case part.lastAt < at-1:
				part.run = newInputDifference(s.tick, change, part.ticks)
			}
			part.lastAt = at
			switch routine := isRoutine(part.ticks, agreed, part.firstAt < 2) || part.run.harmless >= 3 && 4*part.run.harmless >= agreed; {
			case routine && !s.agreed && found.routine == nil:
				found.routine = newInputDifference(s.tick, change, 0).StepDifference
				found.routine.Routine = true
			case routine:
				if found.earlier != nil && found.earlier.change.Pattern == change.Pattern {
					found.earlier = nil
				}
			case s.agreed:
				if s.tick <= p.tick {
					found.earlier = part.run
				}
			case found.atFault == nil || part.run.harmless < found.atFault.harmless:
				found.atFault = part.run
			}
			part.ticks++
		}
		if s.agreed {
			agreed++
		}
	}
	return found
}

func newInputDifference(tick model.Tick, change diff.Change, harmless int) *inputDifference {
	found := &StepDifference{Tick: tick, Site: change.Path, Ours: change.Ours, Theirs: change.Theirs}
	switch diff.None {
	case change.Ours:
		found.OnlyOn = Theirs
	case change.Theirs:
		found.OnlyOn = Ours
	}
	return &inputDifference{found, change, harmless}
}

func (p *pair) input() *cause {
	found := p.inputs.atFault
	if found == nil {
		return nil
	}
	confidence := likelyIf(found.harmless < 3)
	// An input that is missing as a whole may have been refused.
	if whole := found.Site == diff.Root && found.OnlyOn != ""; found.harmless == 0 && p.Exact && found.Tick == p.Tick && !whole {
		confidence = Shown
	}
	return p.inputCause(found, InputDiffers, confidence).signed(ByInput)
}

func (p *pair) inputCause(found *inputDifference, seen Observation, confidence Confidence) *cause {
	return suggest(Input, confidence, Grounds{Observation: seen, Tick: found.Tick, Step: found.StepDifference, Departure: p.departureNear(found.Tick)})
}

var scalarText = lazy.Regexp(`"(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*`)

// distinctiveValues are those of shown JSON that would hardly turn up twice by chance.
func distinctiveValues(texts ...string) (values []string) {
	for _, text := range texts {
		for _, value := range scalarText.Get().FindAllString(text, -1) {
			if len(value) >= 2 && value[len(value)-1] != ':' && value != "-1" && value != `""` {
				values = append(values, value)
			}
		}
	}
	return values
}

// linkedInput is a recent input whose values turn up, on the same side, in the fields that differ.
func (p *pair) linkedInput() *cause {
	found := p.inputs.earlier
	if found == nil || p.tick-found.Tick > inputDelay {
		return nil
	}
	ours, theirs := distinctiveValues(found.Ours), distinctiveValues(found.Theirs)
	shares := func(given, other []string, field, otherField string) bool {
		return slices.ContainsFunc(distinctiveValues(field), func(value string) bool {
			return slices.Contains(given, value) && !slices.Contains(other, value) && !slices.Contains(distinctiveValues(otherField), value)
		})
	}
	for i, c := range p.changes {
		if shares(ours, theirs, c.Ours, c.Theirs) || shares(theirs, ours, c.Theirs, c.Ours) {
			linked := p.inputCause(found, InputDiffered, Possible)
			linked.RestsOn.Field = &p.changes[i]
			return linked
		}
	}
	return nil
}

func (p *pair) earlierInput() *cause {
	if found := p.inputs.earlier; found != nil && p.tick-found.Tick <= inputDelay {
		return p.inputCause(found, InputDiffered, Possible)
	}
	return nil
}

func (p *pair) memberLeft() *cause {
	departure := p.departureNear(p.tick)
	if departure == nil {
		return nil
	}
	return suggest(Input, Possible, Grounds{Observation: MemberLeft, Departure: departure})
}

// departureNear finds a member that left at about the given tick. News of it may
// come a little later, since the game and the lobby notice separately.
func (p *pair) departureNear(tick model.Tick) *Departure {
	for _, peer := range p.Peers {
		if peer.LeftAtTick == nil || peer.Differs {
			continue
		}
		// A game that runs fast is far ahead when the news comes, so the member's own last tick is the better witness.
		left := *peer.LeftAtTick
		if peer.TheirTick != nil {
			left = min(left, *peer.TheirTick)
		}
		if before := int64(tick) - int64(left); before <= justLeft && (before >= 0 || before >= -justLeft && peer.Engine == nil) {
			return &Departure{Peer: peer.Peer, Tick: left, Before: before >= 0}
		}
	}
	return nil
}
