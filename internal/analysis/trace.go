package analysis

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/redact"
)

// traceShape is how two traces part.
type traceShape int

const (
	extraEntry traceShape = iota + 1
	otherEntry
	entriesReordered
	valueDiffers
	checkpointDiffers
)

// traceDifference is where the traces first part.
type traceDifference struct {
	*StepDifference
	shape traceShape
	// entry is the one that says the most, and side has it.
	entry StepLine
	side  string
	// unusual says that neither side made this call before, and newSite that none came from its site at all.
	unusual, newSite bool
	// value is how the values of equal calls differ.
	value *diff.Change
	// shifted says that later calls of the tick got other values.
	shifted bool
	// healed says that the traces of later ticks were equal again, while the hashes still agreed.
	healed bool
	// exchanged says that two calls next to each other changed places, and nothing else did.
	exchanged bool
}

func (d *traceDifference) isStructural() bool { return d != nil && d.shape < valueDiffers }

// compareTraces returns the earliest difference that may mean something, or else one that is routine.
func (p *pair) compareTraces() *traceDifference {
	differs := func(key string) bool { return p.ours.environment[key] != p.theirs.environment[key] }
	p.callers = newCallers(p.steps, differs("build") || AgainstReference(p.Report), differs("wsxd"))
	if p.callers.otherBuilds {
		p.callers.pairLines(p.steps)
	}
	at, routine := p.firstParting(p.steps)
	if routine {
		// A game may have forgotten to mark some entries as local.
		filtered := p.withoutRoutineCallers()
		if at, still := p.firstParting(filtered); !still {
			return p.describeParting(filtered, at)
		}
	}
	found := p.describeParting(p.steps, at)
	if found != nil {
		found.Routine = routine
	}
	return found
}

// firstParting returns the index of the first step whose traces differ, or -1.
// If they differ as a matter of routine, it is the first since the hashes last agreed.
func (p *pair) firstParting(steps []stepPair) (at int, routine bool) {
	earliest, traced, differed, fromTheStart := -1, 0, 0, false
	for at = 0; at < len(steps); at++ {
		s := steps[at]
		if len(s.ours.shared)+len(s.theirs.shared) == 0 {
			continue
		}
		parts := p.partingIndex(s.ours.shared, s.theirs.shared) >= 0
		if parts && !p.mayBeShed(steps, at) {
			if earliest < 0 {
				earliest = at
			}
			if !s.agreed {
				break
			}
		}
		if s.agreed {
			if traced++; parts {
				differed, fromTheStart = differed+1, fromTheStart || traced <= 2
			}
		}
	}
	if !isRoutine(differed, traced, fromTheStart) {
		return earliest, false
	} else if at == len(steps) {
		return -1, true
	}
	return at, true
}

// mayBeShed reports whether the trace of a step may be empty on one side only because the game had to drop it.
func (p *pair) mayBeShed(steps []stepPair, at int) bool {
	s := steps[at]
	// A game that traces on every tick does not stop altogether.
	const several = 3
	always := at >= several && len(s.ours.shared)+len(s.theirs.shared) >= several &&
		!slices.ContainsFunc(steps[max(at-originSteps, 0):at], func(s stepPair) bool { return len(s.ours.shared)+len(s.theirs.shared) == 0 })
	lost := func(step step, side, other Side) bool {
		return len(step.shared)+len(step.local) == 0 && (s.agreed && s.tick != p.tick || side.Detail == nil && other.Detail != nil || always)
	}
	return lost(s.ours, p.ours.Side, p.theirs.Side) || lost(s.theirs, p.theirs.Side, p.ours.Side)
}

func (p *pair) withoutRoutineCallers() []stepPair {
	type tally struct{ ticks, differed int }
	tallies := map[string]tally{}
	for _, s := range p.steps {
		if !s.agreed {
			break
		}
		values := map[string][2][]byte{}
		for side, entries := range [2][]StepLine{s.ours.shared, s.theirs.shared} {
			for _, entry := range entries {
				caller := p.callers.of(entry)
				both := values[caller]
				both[side] = append(append(both[side], entry.Value...), ',')
				values[caller] = both
			}
		}
		for caller, both := range values {
			t := tallies[caller]
			if t.ticks++; !bytes.Equal(both[0], both[1]) {
				t.differed++
			}
			tallies[caller] = t
		}
	}
	routine := func(entry StepLine) bool {
		t := tallies[p.callers.of(entry)]
		return isRoutine(t.differed, t.ticks, true)
	}
	steps := slices.Clone(p.steps)
	for i := range steps {
		for _, side := range []*step{&steps[i].ours, &steps[i].theirs} {
			side.local = slices.Concat(side.local, slices.DeleteFunc(slices.Clone(side.shared), func(e StepLine) bool { return !routine(e) }))
			side.shared = slices.DeleteFunc(slices.Clone(side.shared), routine)
		}
	}
	return steps
}

// partingIndex returns -1 if two traces are equal.
func (p *pair) partingIndex(a, b []StepLine) int {
	i := 0
	for i < min(len(a), len(b)) && p.sameCall(a[i], b[i]) && len(p.valueChanges(a[i].Value, b[i].Value)) == 0 {
		i++
	}
	if i == len(a) && i == len(b) {
		return -1
	}
	return i
}

func (p *pair) sameCall(a, b StepLine) bool {
	return bytes.Equal(a.Site, b.Site) && bytes.Equal(a.Scope, b.Scope) && bytes.Equal(a.Entity, b.Entity) ||
		redact.MayBeEqual(p.callers.call(a), p.callers.call(b), !p.otherKeys)
}

func (p *pair) describeParting(steps []stepPair, at int) *traceDifference {
	if at < 0 {
		return nil
	}
	a, b := steps[at].ours.shared, steps[at].theirs.shared
	i := p.partingIndex(a, b)
	d := &traceDifference{StepDifference: &StepDifference{Tick: steps[at].tick, Ours: showEntry(a, i), Theirs: showEntry(b, i)}}
	if i > 0 {
		d.After = showEntry(a, i-1)
	}
	if i < min(len(a), len(b)) && p.sameCall(a[i], b[i]) {
		d.shape, d.entry, d.value = valueDiffers, a[i], &p.valueChanges(a[i].Value, b[i].Value)[0]
		if a[i].Checkpoint || b[i].Checkpoint {
			d.shape = checkpointDiffers
		} else if p.valuesPermuted(a[i:], b[i:]) {
			d.shape = entriesReordered
		}
	} else {
		p.explainCalls(d, a[i:], b[i:], p.countCalls(steps[:at], a[:i]))
	}
	d.Index = d.entry.index // routine entries count
	d.Site, d.Scope, d.System = d.entry.site(), strings.Join(d.entry.scope(), ScopeMark), p.firstCheckpoint(a[i:], b[i:])
	if d.entry.Entity != nil {
		d.Entity = diff.Show(d.entry.Entity)
	}
	d.healed = slices.ContainsFunc(steps[at+1:], func(s stepPair) bool {
		return s.agreed && len(s.ours.shared) > 0 && p.partingIndex(s.ours.shared, s.theirs.shared) < 0
	})
	return d
}

// valuesPermuted reports whether the first entry's caller gives the same values in another order, as a loop over a hash map does.
func (p *pair) valuesPermuted(a, b []StepLine) bool {
	values := func(entries []StepLine) (found []string) {
		for _, entry := range entries {
			if p.callers.call(entry) == p.callers.call(a[0]) {
				found = append(found, string(entry.Value))
			}
		}
		return found
	}
	return arePermuted(values(a), values(b))
}

// countCalls counts by caller, and by site alone, the entries that both sides had.
func (p *pair) countCalls(earlier []stepPair, sameTick []StepLine) map[string]int {
	counts := map[string]int{}
	count := func(entries []StepLine) {
		for _, entry := range entries {
			caller, site := p.callers.of(entry), p.callers.site(entry)
			if counts[caller]++; site != caller {
				counts[site]++
			}
		}
	}
	for _, s := range earlier {
		count(s.ours.shared)
	}
	count(sameTick)
	return counts
}

// explainCalls decides which of two different calls is the odd one, alike whichever side is ours.
// All that follows an extra draw may differ, so a longest common subsequence would be chance.
func (p *pair) explainCalls(d *traceDifference, a, b []StepLine, before map[string]int) {
	type candidate struct {
		side        string
		rest, other []string
		entry       StepLine
	}
	calls := func(entries []StepLine) []string { return mapped(entries, p.callers.call) }
	ours, theirs := calls(a), calls(b)
	var candidates []candidate
	if len(a) > 0 {
		candidates = append(candidates, candidate{Ours, ours, theirs, a[0]})
	}
	if len(b) > 0 {
		candidates = append(candidates, candidate{Theirs, theirs, ours, b[0]})
	}
	surplus := func(c candidate) bool { return occurrences(c.rest, c.rest[0]) > occurrences(c.other, c.rest[0]) }
	inserted := func(c candidate) bool { return len(c.other) == 0 || len(c.rest) > 1 && c.rest[1] == c.other[0] }
	// Callers that are about as frequent are told apart by what follows them.
	frequency := func(c candidate) int { return magnitude(before[p.callers.of(c.entry)]) }
	odd := slices.MinFunc(candidates, func(x, y candidate) int {
		return cmp.Or(trueFirst(!x.entry.Checkpoint, !y.entry.Checkpoint), trueFirst(surplus(x), surplus(y)), frequency(x)-frequency(y),
			trueFirst(inserted(x), inserted(y)), len(y.rest)-len(x.rest), cmp.Compare(x.rest[0], y.rest[0]))
	})

	d.entry, d.side = odd.entry, odd.side
	d.unusual, d.newSite = before[p.callers.of(odd.entry)] == 0, before[p.callers.site(odd.entry)] == 0
	switch {
	case !surplus(odd):
		d.shape, d.unusual = entriesReordered, false
		d.exchanged = len(ours) > 1 && len(theirs) > 1 && ours[0] == theirs[1] && ours[1] == theirs[0] &&
			bytes.Equal(a[0].Entity, b[0].Entity) && bytes.Equal(a[0].Value, b[0].Value)
	case len(odd.rest) != len(odd.other) || inserted(odd) && d.unusual && !slices.Equal(odd.rest[1:], odd.other[1:]):
		d.shape, d.OnlyOn = extraEntry, odd.side
		longer, shorter := a, b
		if odd.side == Theirs {
			longer, shorter = b, a
		}
		d.shifted = p.partingIndex(longer[1:], shorter) >= 0
	default:
		d.shape = otherEntry
	}
}

// firstCheckpoint names the first system after which the states differ.
func (p *pair) firstCheckpoint(a, b []StepLine) string {
	theirs := map[string][]StepLine{}
	for _, entry := range b {
		if entry.Checkpoint {
			theirs[p.callers.call(entry)] = append(theirs[p.callers.call(entry)], entry)
		}
	}
	for _, entry := range a {
		if call := p.callers.call(entry); entry.Checkpoint && len(theirs[call]) > 0 {
			if len(p.valueChanges(entry.Value, theirs[call][0].Value)) > 0 {
				return entry.site()
			}
			theirs[call] = theirs[call][1:]
		}
	}
	return ""
}

func occurrences(list []string, wanted string) (n int) {
	for _, element := range list {
		if element == wanted {
			n++
		}
	}
	return n
}

// magnitude is the number of digits in base 4.
func magnitude(n int) (digits int) {
	for ; n > 0; n /= 4 {
		digits++
	}
	return digits
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func mapped[T any](items []T, change func(T) string) []string {
	changed := make([]string, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}
