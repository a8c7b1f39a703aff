package analysis

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// The causes here come from the differing fields alone.

// gapOf subtracts two shown numbers.
func gapOf(ours, theirs string) (float64, bool) {
	a, errA := strconv.ParseFloat(ours, 64)
	b, errB := strconv.ParseFloat(theirs, 64)
	return a - b, errA == nil && errB == nil && !math.IsNaN(a-b) && !math.IsInf(a-b, 0)
}

func byTrait(kind Kind, field *diff.Change) *cause {
	return suggest(kind, Likely, Grounds{Observation: FieldTrait, Field: field})
}

func (p *pair) nonFinite() *cause {
	field := p.firstWith(diff.NonFinite)
	if field == nil {
		return nil
	}
	// Within a tick it spreads to a varying choice of its entity's fields.
	return byTrait(NonFinite, field).signed(ByNonFinite, owner(field.Pattern))
}

func (p *pair) overflow() *cause {
	field := p.firstWith(diff.Overflow)
	if field == nil {
		return nil
	}
	// Among the many values that a shifted stream scrambles, one may lie near a limit.
	if p.calls.isStructural() && p.calls.unusual && len(p.draws) > 0 {
		return nil
	}
	return byTrait(Overflow, field).signed(ByOverflow, withoutAxis(field.Pattern))
}

// isSlight reports whether two numbers differ as rounding makes them, also after some arithmetic has made it grow.
func isSlight(c diff.Change) bool {
	const relative = 1e-5
	gap, ok := gapOf(c.Ours, c.Theirs)
	value, _ := strconv.ParseFloat(c.Ours, 64)
	other, _ := strconv.ParseFloat(c.Theirs, 64)
	switch {
	case c.Trait != diff.Value || !ok:
		return c.Trait == diff.Rounding || c.Trait == diff.SignedZero || c.Trait == diff.Spelling
	}
	return gap != math.Trunc(gap) && math.Abs(gap) <= relative*max(math.Abs(value), math.Abs(other))
}

func (p *pair) rounding() *cause {
	slight := slices.DeleteFunc(slices.Clone(p.changes), func(c diff.Change) bool { return !isSlight(c) })
	// Spelling explains nothing while anything else differs.
	if computed := slices.DeleteFunc(slices.Clone(slight), func(c diff.Change) bool { return c.Trait == diff.Spelling }); len(slight) < len(p.changes) || len(computed) > 0 {
		slight = computed
	}
	// Among many floats that differ for another reason, a few are close by chance.
	const leastShare = 8
	var found *cause
	switch {
	case len(slight) > 0 && leastShare*len(slight) >= len(p.changes):
		field := slices.MinFunc(slight, byPattern)
		found = byTrait(Rounding, &field).signed(ByDrift, owner(field.Pattern))
	case p.calls != nil && p.calls.shape == valueDiffers && isSlight(*p.calls.value):
		field := *p.calls.value
		field.Path = "the value at " + p.calls.Site
		found = byTrait(Rounding, &field).signedAt(p.calls.entry)
	default:
		return nil
	}
	found.RestsOn.Settings, found.RestsOn.Alike = p.settings.about(toolchain, processor), p.settings.alike(p.Report)
	found.mayBeEffect = p.settings.about(toolchain) == nil
	return found
}

// renumbered yields to a thing that only one side made, which shifts all later ids.
func (p *pair) renumbered() *cause {
	field := p.firstWith(diff.Renumbered)
	if field == nil || p.firstWith(diff.Missing) != nil {
		return nil
	}
	if p.calls.isStructural() && p.calls.unusual {
		return byTrait(IDCounter, field).signedAt(p.calls.entry)
	}
	// What is made next, and so shows the shift, is chance.
	return byTrait(IDCounter, field).orEffect().signed(ByIDs)
}

func (p *pair) reordered() *cause {
	field := cmp.Or(p.firstWith(diff.Order), p.first(isSwap))
	if field == nil || p.calls.isStructural() && p.calls.shape == extraEntry && len(p.draws) > 0 {
		return nil // a shuffle follows the generator
	}
	found := byTrait(Order, field)
	found.mayBeEffect = p.settings.about(toolchain) == nil // libraries do sort and hash differently
	found.Confidence = likelyIf(len(p.draws) == 0)
	return found.signed(ByOrder, strings.TrimSuffix(field.Pattern, "[]"))
}

// dealtInOtherOrder is one field's values on other entities, with nothing else to account for that.
func (p *pair) dealtInOtherOrder() *cause {
	field := dealtOut(p.changes)
	if field == nil || !p.inStep() {
		return nil
	}
	// One thing that went to another entity may have been picked by anything.
	many := len(slices.DeleteFunc(slices.Clone(p.changes), func(c diff.Change) bool { return c.Pattern != field.Pattern })) > 2
	return suggest(Order, likelyIf(many), Grounds{Observation: DealtOut, Field: field}).orEffect().signedBy(p, field)
}

// atLimit is an integer's limit on one side, which may be an overflow or a game's way to say "none".
func (p *pair) atLimit() *cause {
	field := p.first(func(c diff.Change) bool { return c.AtLimit })
	if field == nil || !p.inStep() {
		return nil
	}
	found := byTrait(Overflow, field)
	found.Confidence = likelyIf(p.settings.about(toolchain) != nil)
	return found.signed(ByOverflow, withoutAxis(field.Pattern))
}

// isSwap reports whether elements changed places between lists, rather than one moving on one side alone.
func isSwap(c diff.Change) bool {
	return c.Trait == diff.Moved && c.Ours != diff.None && c.Theirs != diff.None
}

func (p *pair) madeOrRemoved() *cause {
	if p.key == nil || p.key.Trait != diff.Missing && p.key.Trait != diff.Moved {
		return nil
	}
	side := Ours
	if existed := p.key.Agreed != ""; (p.key.Ours == diff.None) != existed {
		side = Theirs
	}
	return suggest(Branch, Likely, Grounds{Observation: OnOneSide, Field: p.key, Side: side}).orEffect().signedBy(p, p.key)
}

// removedAlone is a removal from a list whose other entities agree, which a shifted random stream would have scrambled.
func (p *pair) removedAlone() *cause {
	if p.key == nil || p.key.Trait != diff.Missing || p.key.Agreed == "" || !strings.HasSuffix(p.key.Pattern, "[]") ||
		slices.ContainsFunc(p.changes, func(c diff.Change) bool {
			return c.Pattern != p.key.Pattern && strings.HasPrefix(c.Pattern, p.key.Pattern)
		}) {
		return nil
	}
	found := p.madeOrRemoved()
	found.Confidence = likelyIf(len(p.draws) == 0)
	return found
}

func (p *pair) changedOnOneSide() *cause {
	if p.key == nil || p.key.Agreed == "" || p.key.Where != "" {
		return nil
	}
	grounds := Grounds{Observation: OnOneSide, Field: p.key}
	switch p.key.Agreed {
	case p.key.Ours:
		grounds.Side = Theirs
	case p.key.Theirs:
		grounds.Side = Ours
	default:
		return nil
	}
	return suggest(Branch, Possible, grounds)
}

func (p *pair) noFieldDiffers() *cause {
	switch {
	case p.fields == nil || p.fields.Total > 0 || p.key != nil || p.Test:
		return nil
	case len(p.Differing) > 0 && !slices.ContainsFunc(p.Differing, func(name string) bool { return !slices.Contains(p.Compare, name) }):
		// Only the traces or the inputs differ, and the states need not.
		return nil
	case len(p.Hidden) > 0:
		return suggest(Redacted, Possible, Grounds{Observation: HiddenByRedaction})
	case p.mayHide:
		return suggest(Undescribed, Possible, Grounds{Observation: StatesEqual, Shape: MaybeRedacted})
	}
	return suggest(Undescribed, Likely, Grounds{Observation: StatesEqual})
}

// unexplained always holds, so that every desync has a lead and a signature.
func (p *pair) unexplained() *cause {
	grounds := Grounds{Observation: NothingStandsOut, Field: p.key, Lacking: p.lacking(), Alike: p.settings.alike(p.Report)}
	if p.fields == nil {
		grounds.Observation = NoStates
	}
	found := suggest(Unexplained, Possible, grounds)
	if p.key != nil {
		return found.signedBy(p, p.key)
	}
	return found.signed(ByHash, append([]string{p.Contrib, p.system()}, p.Differing...)...)
}

// lacking names the first thing that the game does not send, and that would narrow the search.
func (p *pair) lacking() string {
	has := func(test func(step) bool) bool {
		return slices.ContainsFunc(p.steps, func(s stepPair) bool { return test(s.ours) })
	}
	switch {
	case !has(func(s step) bool { return s.input != nil }):
		return LacksInputs
	case !has(func(s step) bool { return len(s.shared) > 0 }):
		return LacksTraces
	case p.Source == SourcePeer && p.Environment["content"] == "" && !BothShare("files", p.ours.environment, p.theirs.environment):
		return LacksContent
	case !has(func(s step) bool { return slices.ContainsFunc(s.shared, func(l StepLine) bool { return l.Checkpoint }) }):
		return LacksCheckpoints
	}
	return LacksWatch
}
