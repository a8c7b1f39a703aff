package triage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/render"
)

// This file decides what the experiments have shown.

const notTheSame = " No run gave both sides' very states, so this is the likely cause and not a proven one."

// finding is a cause, or the lack of one.
type finding struct {
	verdict       string
	proven        bool
	summary, next string
	setting       string
	// The evidence is in one of these, or none.
	race     *replays
	contrast *contrast
	syncTest *syncTest
	// alters is an experiment in which the game did not run the inputs that it was given.
	alters *replays
}

// finding takes a proof before a likeness, and a race before what it could imitate.
func (t *triage) finding() finding {
	found := slices.DeleteFunc([]*finding{t.findRace(), t.findContrast(), t.findInSnapshots(), t.findAlteredInputs()}, func(f *finding) bool { return f == nil })
	if at := slices.IndexFunc(found, func(f *finding) bool { return f.proven }); len(found) > 0 {
		return *found[max(at, 0)]
	}
	return t.notReproduced()
}

func (t *triage) apart(a, b *outcome) difference {
	return t.between(&a.state, &b.state, a.detail, b.detail)
}

func (t *triage) findRace() (best *finding) {
	const next = "Look in that tick and before for what varies between runs: threads, clocks, addresses, the order of a hash map, memory that is never set. " +
		"`wsxd replay --repeat` gives the first tick and the fields."
	for _, e := range t.replays {
		switch ours, theirs := e.gave[t.ours], e.gave[t.theirs]; {
		case ours > 0 && theirs > 0:
			return &finding{verdict: VerdictRace, proven: true, race: e, next: next, summary: fmt.Sprintf(
				"It is a race: of %d runs, all with %s, %d gave our state at tick %d and %d theirs.", e.runs, e, ours, t.tick, theirs)}
		case best == nil && e.another != nil && e.varies.touches(t.difference):
			best = &finding{verdict: VerdictRace, race: e, next: next, summary: fmt.Sprintf(
				"The game has a race: runs with %s differ from each other at tick %d in %s, as the two sides do.", e, t.tick, e.varies) + notTheSame}
		}
	}
	return best
}

// contrast is two conditions that each had one outcome, but not the same.
type contrast struct {
	// bad is the one that is taken to go wrong.
	good, bad *replays
	factors   []string
	// exact says that they gave the two sides' states.
	exact bool
}

func (c *contrast) confirmed() bool { return c.good.runs >= proofRuns && c.bad.runs >= proofRuns }

func (c *contrast) String() string {
	return strings.ReplaceAll(strings.Join(c.factors, " and "), "=", "")
}

// contrast returns the best pair that could explain the desync, confirmed or not, or nil.
func (t *triage) contrast() (best *contrast) {
	usable := func(e *replays) bool { return e.steady() && (!e.abandoned || e.runs >= proofRuns) }
	for i, a := range t.replays {
		for _, b := range t.replays[i+1:] {
			if !usable(a) || !usable(b) || a.first.side == b.first.side {
				continue
			}
			c := &contrast{good: a, bad: b, factors: a.apart(b.condition), exact: a.first.side != nil && b.first.side != nil}
			if a.first.side == t.suspect() || a.first.side == nil && b.first.side != t.suspect() {
				c.good, c.bad = b, a
			}
			if (c.exact || t.resembles(c)) && (best == nil || c.rank() < best.rank()) {
				best = c
			}
		}
	}
	return best
}

// rank is lower for a pair that says more: exact, apart in few factors, and with a value for each in both halves.
func (c *contrast) rank() (rank int) {
	if !c.exact {
		rank = 1 << 20
	}
	for _, factor := range c.factors {
		if rank += 1 << 10; (c.good.settings[factor] == nil) != (c.bad.settings[factor] == nil) {
			rank++
		}
	}
	return rank
}

// resembles is for a pair of which one half gave neither side's state. The factor
// must be one in which the sides may have differed, which this machine's own locale is not.
func (t *triage) resembles(c *contrast) bool {
	if len(c.factors) > 1 {
		return false
	}
	if factor := c.factors[0]; (factor == byLocale || factor == byZone) && (c.good.settings[factor] == nil || c.bad.settings[factor] == nil) {
		return false
	}
	return t.apart(c.good.first, c.bad.first).touches(t.difference)
}

// suspect is the outvoted side. After a tie it is the one that this machine does not reproduce, or else theirs.
func (t *triage) suspect() *side {
	if here := t.replays[0]; t.outvoted() == nil && here.steady() && here.first.side != nil {
		return t.other(here.first.side)
	}
	return cmp.Or(t.outvoted(), t.theirs)
}

func (t *triage) findContrast() *finding {
	c := t.contrast()
	if c == nil || !c.confirmed() {
		return nil
	}
	good, bad := c.good.describe(c.factors...), c.bad.describe(c.factors...)
	seen := fmt.Sprintf("with %s the game gave %s at tick %d, and with %s %s, in each of %d runs.",
		bad, c.bad.first.side.stateName(), t.tick, good, c.good.first.side.stateName(), min(c.good.runs, c.bad.runs))
	f := &finding{verdict: VerdictSetting, proven: c.exact, contrast: c, setting: bad, summary: "It takes a setting: " + seen}
	switch {
	case slices.Equal(c.factors, []string{byInputs}):
		f.verdict, f.setting, f.summary = VerdictInput, "", fmt.Sprintf("It is the inputs, which differ from tick %d: %s", *t.firstInput, seen)
		f.next = t.aboutInputs()
	case slices.Equal(c.factors, []string{byCores}):
		f.next = fmt.Sprintf("Look at the threads behind %s: their work is split by the number of cores, or they race and the same one always wins.", t.difference)
	default:
		f.next = fmt.Sprintf("Make the code behind %s ignore the %s setting, or have the host decide it.", t.difference, c)
	}
	if !c.exact {
		f.summary += notTheSame
	}
	return f
}

func (t *triage) aboutInputs() string {
	return fmt.Sprintf("Look at how the input of tick %d reached each machine: none may run a tick before it has every player's.", *t.firstInput)
}

// findAlteredInputs serves a game whose fault strikes in a replay too, so that no contrast can be had.
func (t *triage) findAlteredInputs() *finding {
	for _, e := range t.replays {
		if other := t.other(e.inputs); e.steady() && e.runs > 1 && e.first.ranOthers && e.first.side == other && (t.report.Input == nil || !t.report.Input.Routine) {
			return &finding{verdict: VerdictInput, alters: e, next: t.aboutInputs(), summary: fmt.Sprintf(
				"It is the inputs, which differ from tick %d: given %s inputs, the game says that it ran %s inputs, and gave %s, in each of %d runs. "+
					"Since it changes them itself, %s could not be had here to prove it.", *t.firstInput, e.inputs.whose(), other.whose(), other.stateName(), e.runs, e.inputs.stateName())}
		}
	}
	return nil
}

// given reports whether any run gave a side's state.
func (t *triage) given(s *side) bool {
	return slices.ContainsFunc(t.replays, func(e *replays) bool { return e.gave[s] > 0 })
}

func (t *triage) notReproduced() finding {
	f := finding{verdict: VerdictNotReproduced}
	ours, theirs := t.given(t.ours), t.given(t.theirs)
	switch had := map[bool]*side{true: t.ours, false: t.theirs}[ours]; {
	case ours && theirs:
		f.summary = fmt.Sprintf("No cause was shown: both sides' states at tick %d came up, but not often enough to rule out chance.", t.tick)
		f.next = "Run this again with a larger --repeat."
	case !ours && !theirs:
		f.summary = fmt.Sprintf("Not reproduced: the game agrees with neither side at tick %d.", t.tick)
		f.next = "Use the build, content and platform that one of the two had."
		if t.header.Resumed {
			f.next = "Give the bundle of a player who was in the match from the start."
		}
	case had == t.outvoted():
		f.summary = fmt.Sprintf("No cause was shown: this game goes wrong as the outvoted side did at tick %d, and no experiment gave %s.", t.tick, t.other(had).stateName())
		f.next = "Run a build that is right beside it, with `wsxd replay --reference`."
	default:
		f.summary = fmt.Sprintf("Not reproduced: no experiment gave %s at tick %d.", t.other(had).stateName(), t.tick)
		f.next = "Try that side's build and platform, or name a setting that it may have had with --vary."
	}
	return f
}

// reproduces rests on the runs in which nothing of this machine was changed.
func (t *triage) reproduces() (which, text string) {
	var runs, ours, theirs int
	for _, e := range t.replays {
		if e.plain() {
			runs, ours, theirs = runs+e.runs, ours+e.gave[t.ours], theirs+e.gave[t.theirs]
		}
	}
	s := t.theirs
	switch {
	case runs == 0:
		return Neither, "no side, since no plain replay came as far as the tick"
	case ours > 0 && theirs > 0:
		return Both, "both sides"
	case ours == 0 && theirs == 0:
		return Neither, "neither side" + t.whereItStrays()
	case ours > 0:
		s = t.ours
	}
	text = map[*side]string{t.ours: "ours, the side that wrote the bundle", t.theirs: "theirs, the peer's side"}[s]
	switch {
	case ours+theirs < runs:
		text += ", but not in every run"
	case t.outvoted() == nil && t.findRace() != nil:
		text += "; with a race, that does not settle the tie"
	case t.outvoted() == nil && t.findAlteredInputs() != nil:
		text += "; since the game changes its inputs, that does not settle the tie"
	case t.outvoted() == nil && runs == 1 && !t.settled():
		text += ", in one run, which does not settle the tie"
	case t.outvoted() == nil:
		text += fmt.Sprintf("; the vote was a tie, and this makes %s the odd one out", t.other(s).name)
	case t.outvoted() == s:
		text += ", which was outvoted"
	default:
		text += ", which won the vote"
	}
	return s.name, text
}

// whereItStrays says how a plain run differs from our side.
func (t *triage) whereItStrays() string {
	here := t.replays[0]
	if here.runs == 0 {
		return ""
	}
	if run, err := compare.Open(here.recording); err == nil {
		defer run.Close()
		result, err := compare.Recordings([]*compare.Recording{run, t.Bundles[0]}, compare.Options{AnyMatch: true})
		if err == nil && result.Divergence != nil && result.Divergence.Tick < t.tick {
			return ": it leaves our recording before the desync, " + render.Where(result.Divergence.Window)
		}
	}
	return ": it differs from ours in " + t.between(&here.first.state, &t.ours.state, here.first.detail, t.ours.detail).String()
}

// noteOtherFaults tells of what the experiments turned up besides the finding.
func (t *triage) noteOtherFaults(found finding) {
	const unrelated = "Nothing ties that to this desync"
	if at := slices.IndexFunc(t.replays, func(e *replays) bool { return e.another != nil }); at >= 0 && found.race == nil {
		t.note("The game has a race: runs with %s differ from each other in %s. %s, which is in %s.", t.replays[at], t.replays[at].varies, unrelated, t.difference)
	}
	if c := t.contrast(); c != nil && !c.confirmed() && !found.proven {
		t.note("The result seemed to follow %s, but that takes %d runs of each to tell from a race.", c, proofRuns)
	}
	if here := t.replays[0]; found.verdict == VerdictNotReproduced && here.steady() {
		for _, e := range t.replays[1:] {
			if e.steady() && min(e.runs, here.runs) >= proofRuns && e.inputs == here.inputs && !t.same(&e.first.state, &here.first.state) {
				t.note("With %s the game gives another %s than without. %s.", e.describe(e.apart(here.condition)...), t.apart(e.first, here.first), unrelated)
				break
			}
		}
	}
	for _, s := range t.syncTests {
		if why := t.unrelated(s); s.differs() && s.verdict != found.verdict {
			t.note("Synctest found a fault: %s %s%s.", s.result.Summary, unrelated, why)
			break
		}
	}
}
