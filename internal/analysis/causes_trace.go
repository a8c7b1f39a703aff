package analysis

import (
	"math"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/analysis/words"
)

// The causes here come from the traces.

// unusualCall is a call that neither side had made before, which a mere shift of the random stream seldom brings about.
func (p *pair) unusualCall() *cause {
	if !p.calls.isStructural() || !p.calls.unusual {
		return nil
	}
	return p.tracesPart()
}

func (p *pair) tracesPart() *cause {
	d := p.calls
	if !d.isStructural() {
		return nil
	}
	grounds := Grounds{Observation: ExtraCall, Tick: d.Tick, Step: d.StepDifference, Side: d.side}
	kind := Branch
	switch {
	case d.shape == entriesReordered:
		kind, grounds.Observation, grounds.Side = Order, CallsReordered, ""
	case d.shape == otherEntry:
		grounds.Observation = OtherCall
	case p.isDraw(d) && (d.newSite || p.firstWith(diff.Missing) == nil):
		kind = RandomDraws
	}
	found := suggest(kind, likelyIf(!d.healed || d.Tick == p.tick || p.key != nil), grounds)
	found.mayBeEffect = !d.unusual
	if kind == Order && d.entry.Scope == nil {
		// Which of two calls counts as the odd one is chance.
		return found.signed(ByOrder, fileAndLine.Get().ReplaceAllString(siteKey(d.Site), "$1"))
	}
	return found.signedAt(d.entry)
}

// isDraw reports whether an extra entry took a number from the shared generator.
func (p *pair) isDraw(d *traceDifference) bool {
	return len(p.draws) > 0 || p.generatorComponent() != "" || d.shifted && d.entry.Value != nil && p.key != nil || slices.ContainsFunc(slices.Collect(words.Of(d.Site)), isGeneratorWord)
}

// callValue is all that is left when the same call got another value, and the states say no more.
func (p *pair) callValue() *cause {
	d := p.calls
	if d == nil || d.shape != valueDiffers || p.key != nil {
		return nil
	}
	return suggest(Branch, likelyIf(p.fields != nil), Grounds{Observation: CallValueDiffers, Tick: d.Tick, Step: d.StepDifference}).orEffect().signedAt(d.entry)
}

// localEntry is a local draw or reading that is new at the tick, or whose value turns up in a differing field.
func (p *pair) localEntry() *cause {
	at := slices.IndexFunc(p.steps, func(s stepPair) bool { return s.tick == p.tick })
	if at < 0 || p.key == nil || p.calls.isStructural() {
		return nil
	}
	ticksWith := map[string]int{}
	for _, s := range p.steps[:at] {
		sites := mapped(slices.Concat(s.ours.local, s.theirs.local), p.callers.of)
		slices.Sort(sites)
		for _, site := range slices.Compact(sites) {
			ticksWith[site]++
		}
	}
	const fewestTicks, rareShare = 4, 10
	var best *cause
	for _, local := range p.differingLocals(p.steps[at]) {
		rare := at >= fewestTicks && rareShare*ticksWith[local.caller] <= at
		field := p.fieldThatFollows(local)
		if !rare && field == nil {
			continue
		}
		// A rare entry may only be the sound of what went differently, unless each machine has its own result.
		onBoth := local.ours != nil && local.theirs != nil
		found := suggest(LocalSource, likelyIf(field != nil || onBoth && len(p.Groups) > 2), Grounds{Observation: LocalEntry, Step: local.difference(p), Field: field})
		if found.Confidence == Likely {
			return found
		} else if best == nil || onBoth && best.RestsOn.Step.OnlyOn != "" {
			best = found
		}
	}
	return best
}

// localPair is the first local entry of one caller that differs between the sides. One of them may be nil.
type localPair struct {
	caller       string
	ours, theirs *StepLine
}

func (l localPair) entry() StepLine {
	if l.ours != nil {
		return *l.ours
	}
	return *l.theirs
}

func (l localPair) difference(p *pair) *StepDifference {
	d := &StepDifference{Tick: p.tick, Site: l.entry().site(), Scope: strings.Join(l.entry().scope(), ScopeMark), Ours: diff.None, Theirs: diff.None}
	if l.ours != nil {
		d.Ours = l.ours.String()
	} else {
		d.OnlyOn = Theirs
	}
	if l.theirs != nil {
		d.Theirs = l.theirs.String()
	} else {
		d.OnlyOn = Ours
	}
	return d
}

func (p *pair) differingLocals(s stepPair) (pairs []localPair) {
	const most = 256
	var order []string
	byCaller := map[string]*[2][]StepLine{}
	for side, entries := range [2][]StepLine{s.ours.local, s.theirs.local} {
		for _, entry := range entries {
			caller := p.callers.of(entry)
			if byCaller[caller] == nil {
				byCaller[caller], order = new([2][]StepLine), append(order, caller)
			}
			byCaller[caller][side] = append(byCaller[caller][side], entry)
		}
	}
	for _, caller := range order[:min(len(order), most)] {
		ours, theirs := byCaller[caller][0], byCaller[caller][1]
		if i := p.partingIndex(ours, theirs); i >= 0 {
			local := localPair{caller: caller}
			if i < len(ours) {
				local.ours = &ours[i]
			}
			if i < len(theirs) {
				local.theirs = &theirs[i]
			}
			pairs = append(pairs, local)
		}
	}
	return pairs
}

// fieldThatFollows finds a field that has the entry's value on each side, or differs by as much where that is hardly chance.
func (p *pair) fieldThatFollows(local localPair) *diff.Change {
	if local.ours == nil || local.theirs == nil {
		return nil
	}
	ours, theirs := diff.Show(local.ours.Value), diff.Show(local.theirs.Value)
	gap, isGap := gapOf(ours, theirs)
	for i, c := range p.changes {
		fieldGap, _ := gapOf(c.Ours, c.Theirs)
		distinctive := isGap && (math.Abs(gap) >= 32 || gap != math.Trunc(gap))
		if c.Ours == ours && c.Theirs == theirs && len(ours+theirs) > 2 || distinctive && math.Abs(math.Abs(gap)-math.Abs(fieldGap)) <= 1e-6*math.Abs(gap) {
			return &p.changes[i]
		}
	}
	return nil
}
