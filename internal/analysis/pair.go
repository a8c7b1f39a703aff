package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/model"
)

// machine is one side's evidence, and what the report says of it.
type machine struct {
	Side
	// name is Ours or Theirs.
	name, role  string
	environment map[string]string
	firstTick   *model.Tick
	course      *model.Course
}

// pair is all that is observed of two machines that disagree. The rules in the ranking draw causes from it.
type pair struct {
	*Report
	ours, theirs machine
	otherKeys    bool
	types        diff.FieldTypes
	settings     settings

	// fields are those of the desync's tick, and nil without both states.
	fields     *diff.Result
	unreadable error
	past       past
	// mayHide says that redaction may have hidden a difference in fields that the report does not name.
	mayHide bool

	// tick is where the sides part: the desync's, or an earlier one that led to it.
	// states and changes are those of that tick, and key is the change that says the most.
	tick    model.Tick
	states  [2][]byte
	changes []diff.Change
	key     *diff.Change
	// draws are the changes in random generators, which changes leaves out.
	draws []diff.Change

	steps   []stepPair
	callers *callers
	inputs  inputFindings
	// trace is what the report shows, and calls is that unless it is taken for harmless.
	trace, calls *traceDifference

	// rival is hasRival's answer, once it is known.
	rival *bool
}

func (p *pair) options(agreed []byte) diff.Options {
	return diff.Options{Agreed: agreed, Epsilon: p.Epsilon, OtherKeys: p.otherKeys, Types: p.types}
}

// observe compares the states, the histories, the traces and the inputs. agreed is the last state that was shared.
func (p *pair) observe(agreed []byte) {
	if p.ours.Detail != nil && p.theirs.Detail != nil {
		options := p.options(agreed)
		options.ExpectDifference = !p.Test
		p.fields, p.unreadable = diff.Compare(p.ours.Detail, p.theirs.Detail, options)
	}
	p.past = p.lookBack()
	var earlier [2][]model.Moment
	if start := p.past.start(); start != nil {
		for side, moments := range p.past.moments {
			earlier[side], p.states[side] = moments[max(start.at+1-originSteps, 0):start.at+1], moments[start.at].Detail
		}
		changes, _ := p.momentChanges(p.past.moments, start.at, true)
		p.focus(earlier[0][len(earlier[0])-1].Tick, changes, func(pattern string) bool {
			return !slices.ContainsFunc(p.past.early, func(f *earlyField) bool {
				return f.first.Pattern == pattern && f.at == start.at && f.leads
			})
		})
	} else {
		p.states = [2][]byte{p.ours.Detail, p.theirs.Detail}
		p.focusOnDesync()
	}
	p.steps = p.pairSteps(earlier)
	p.inputs, p.trace = p.compareInputs(), p.compareTraces()
	if p.trace != nil && !p.trace.Routine && p.trace.Tick <= p.tick {
		p.calls = p.trace
	}
}

// atDesync is the pair as if nothing had differed earlier.
func (p *pair) atDesync() *pair {
	later := *p
	later.past.early, later.changes, later.draws, later.rival = nil, nil, nil, nil
	later.states = [2][]byte{p.ours.Detail, p.theirs.Detail}
	if later.focusOnDesync(); p.trace != nil && !p.trace.Routine {
		later.calls = p.trace
	}
	return &later
}

// recall is observe for a report whose evidence is not at hand.
func (p *pair) recall() {
	p.focusOnDesync()
	if in := p.Input; in != nil && !in.Routine && !p.agreedAt(in.Tick) {
		p.inputs.atFault = &inputDifference{StepDifference: in}
	}
	if t := p.Trace; t != nil && !t.Routine && t.OnlyOn != "" {
		p.calls = &traceDifference{StepDifference: t, shape: extraEntry, side: t.OnlyOn}
	}
}

func (p *pair) focusOnDesync() {
	var changes []diff.Change
	if p.fields != nil {
		changes = p.fields.Changes
	}
	p.focus(p.Tick, changes, func(pattern string) bool { return p.past.differingBefore[pattern] })
}

// focus leaves out the changes that are noise, unless there are no others.
func (p *pair) focus(tick model.Tick, changes []diff.Change, isNoise func(pattern string) bool) {
	if fresh := slices.DeleteFunc(slices.Clone(changes), func(c diff.Change) bool { return isNoise(c.Pattern) }); len(fresh) > 0 {
		changes = fresh
	}
	p.tick = tick
	for _, change := range changes {
		if change.Pattern == "" { // as 0.1.0 stored it
			change.Pattern = subscript.Get().ReplaceAllString(change.Path, "[]")
		}
		if isGenerator(change) {
			p.draws = append(p.draws, change)
		} else {
			p.changes = append(p.changes, change)
		}
	}
	if p.key = KeyChange(p.changes); p.key == nil && len(p.draws) > 0 {
		p.key = &p.draws[0]
	}
}

var subscript = lazy.Regexp(`\[[^\]"]*\]`)

var byTelling = []diff.Trait{
	diff.NonFinite, diff.Overflow, diff.Order, diff.Moved, diff.Missing, diff.Renumbered, diff.OtherType, diff.Value, diff.Rounding, diff.SignedZero, diff.Spelling,
}

// KeyChange picks the change that the others most likely follow from, alike whichever side is ours, or nil.
func KeyChange(changes []diff.Change) *diff.Change {
	if len(changes) == 0 {
		return nil
	}
	counts := map[string]int{}
	for _, c := range changes {
		counts[withoutAxis(c.Pattern)]++
	}
	inEntity := func(c diff.Change) bool { return strings.ContainsAny(c.Pattern, "[*") }
	key := slices.MinFunc(changes, func(a, b diff.Change) int {
		return cmp.Or(
			// Sums and counters follow from what they count.
			trueFirst(!summaryWords.In(lastName(a.Pattern)), !summaryWords.In(lastName(b.Pattern))),
			slices.Index(byTelling, a.Trait)-slices.Index(byTelling, b.Trait),
			trueFirst(inEntity(a), inEntity(b)),
			// A place follows from a speed or a decision.
			trueFirst(!isPosition(a), !isPosition(b)),
			counts[withoutAxis(b.Pattern)]-counts[withoutAxis(a.Pattern)],
			byPattern(a, b),
		)
	})
	return &key
}

func lastName(pattern string) string { return pattern[strings.LastIndexByte(pattern, '.')+1:] }

// byPattern settles ties alike on both sides, whose members may stand in another order.
func byPattern(a, b diff.Change) int { return cmp.Compare(a.Pattern, b.Pattern) }

// firstWith returns a change with one of the traits, or nil.
func (p *pair) firstWith(traits ...diff.Trait) *diff.Change {
	return p.first(func(c diff.Change) bool { return slices.Contains(traits, c.Trait) })
}

func (p *pair) first(test func(diff.Change) bool) (found *diff.Change) {
	for i, c := range p.changes {
		if test(c) && (found == nil || byPattern(c, *found) < 0) {
			found = &p.changes[i]
		}
	}
	return found
}

// system is the first checkpoint that differs at the tick, if any does.
func (p *pair) system() string {
	if p.calls == nil {
		return ""
	}
	return p.calls.System
}

// agreedAt reports whether the hashes of a tick are known to have been equal.
func (r *Report) agreedAt(tick model.Tick) bool {
	return r.LastAgreedTick != nil && tick <= *r.LastAgreedTick
}

// suspects are the sides that the vote does not clear.
func (p *pair) suspects() []machine {
	return slices.DeleteFunc([]machine{p.ours, p.theirs}, func(m machine) bool { return m.role == RoleMajority })
}

func (p *pair) other(m machine) machine {
	if m.name == Ours {
		return p.theirs
	}
	return p.ours
}

var position = lazy.Regexp(`(?i)(^|\]\.)[xyz]$|(^|[._])(pos|position|location)([._]?[xyz]|\[\])?$`)

func isPosition(c diff.Change) bool { return position.Get().MatchString(c.Pattern) }
