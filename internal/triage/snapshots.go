package triage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/replay"
)

// This file tries the game's snapshots: first as each side used them, and then all over.

// mostRepeated bounds how many of one side's latest loads, and of its rollbacks, are done again.
const mostRepeated = 3

// syncTest is one experiment with snapshots.
type syncTest struct {
	name string
	// verdict is VerdictRollback or VerdictLoad, whichever it can show.
	verdict string
	options replay.SyncTest
	// of is the side whose load or rollback it repeats, or nil.
	of *side
	// base is the plain run that it is held to. It and result are nil unless it was made.
	base   *replays
	result *replay.Result
	// problem is why it shows nothing.
	problem string
}

func (s *syncTest) differs() bool {
	return s.result != nil && (s.result.Verdict == replay.VerdictRollbackDiffers || s.result.Verdict == replay.VerdictLoadDiffers)
}

// loads lists the ticks up to the desync at which a side began from a save, the latest first.
func (d *desync) loads(s *side) (ticks []uint32) {
	if other := d.other(s).firstTick; s.firstTick != nil && (*s.firstTick > s.tape.first || d.header.Resumed && (other == nil || *s.firstTick >= *other)) {
		ticks = append(ticks, *s.firstTick)
	}
	if s.course != nil {
		ticks = append(ticks, s.course.Loads...)
	}
	ticks = slices.DeleteFunc(ticks, func(tick uint32) bool { return tick > d.tick })
	slices.SortFunc(ticks, func(a, b uint32) int { return cmp.Compare(b, a) })
	return slices.Compact(ticks)
}

// rollbacks lists a side's that began up to the desync, the latest first.
func (d *desync) rollbacks(s *side) (found []model.Rollback) {
	if s.course != nil {
		for _, r := range slices.Backward(s.course.Rollbacks) {
			if r.From <= d.tick && r.From <= r.To && r.To-r.From < aftermath {
				found = append(found, r)
			}
		}
	}
	return found
}

func (t *triage) planSnapshots() {
	depth := replay.DefaultDepth
	for _, s := range []*side{t.suspect(), t.other(t.suspect())} {
		loads, rollbacks := t.loads(s), t.rollbacks(s)
		for _, tick := range loads[:min(len(loads), mostRepeated)] {
			if tick > s.tape.first {
				name := fmt.Sprintf("%s load before tick %d", s.whose(), tick)
				t.syncTests = append(t.syncTests, &syncTest{name: name, verdict: VerdictLoad, of: s, options: replay.SyncTest{FreshEvery: 1, OnlySave: new(tick - 1)}})
			}
		}
		for _, r := range rollbacks[:min(len(rollbacks), mostRepeated)] {
			if ticks := int(r.To-r.From) + 1; r.From > s.tape.first {
				name := fmt.Sprintf("%s rollback of ticks %d..%d", s.whose(), r.From, r.To)
				t.syncTests = append(t.syncTests, &syncTest{name: name, verdict: VerdictRollback, of: s, options: replay.SyncTest{Depth: ticks, OnlySave: new(r.From - 1)}})
				depth = max(depth, ticks)
			}
		}
	}
	// Apart, since a synctest ends at its first fault.
	t.syncTests = append(t.syncTests,
		&syncTest{name: "synctest, rolling back", verdict: VerdictRollback, options: replay.SyncTest{Depth: depth}},
		&syncTest{name: "synctest, loading anew", verdict: VerdictLoad, options: replay.SyncTest{FreshEvery: replay.DefaultFreshEvery}})
}

// base is the plain run to try snapshots on: if possible, one that came out right.
func (t *triage) base() *replays {
	steady := slices.DeleteFunc(slices.Clone(t.replays), func(e *replays) bool { return !e.steady() || e.abandoned || e.oneCore })
	if len(steady) == 0 {
		return nil
	}
	return steady[max(0, slices.IndexFunc(steady, func(e *replays) bool { return e.first.side == t.other(t.suspect()) }))]
}

func (t *triage) trySnapshots(ctx context.Context) error {
	if !t.snapshots || t.NoInputs || t.settled() {
		return nil
	}
	base := t.base()
	if base == nil {
		return nil
	}
	// A race must not pass for state that is not restored.
	if err := t.repeat(ctx, proofRuns, base); err != nil || !base.steady() || base.runs < proofRuns {
		return err
	}
	recording, err := compare.Open(base.recording)
	if err != nil {
		return err
	}
	defer recording.Close()
	t.planSnapshots()
	for _, s := range t.syncTests {
		// After a proof, the synctest of its kind is still wanted as the regression test.
		if found := t.finding(); ctx.Err() != nil || found.proven && (s.of != nil || s.verdict != found.verdict) {
			continue
		}
		t.notify("trying %s", s.name)
		cfg := t.replayConfig(recording, base.condition)
		cfg.SyncTest = &s.options
		result, output, err := replay.Trial{}.Run(ctx, cfg)
		switch s.base, s.result = base, result; {
		case ctx.Err() != nil:
			s.base, s.result = nil, nil
			continue
		case err != nil:
			s.problem = err.Error()
		case !result.Passed && !s.differs():
			s.problem = problem(result, output)
		}
		t.notify("%s: %s", s.name, t.reportSyncTest(s, "").Result)
	}
	return nil
}

// gave is the side whose very state a synctest's difference is, or nil.
func (t *triage) gave(s *syncTest) *side {
	if !s.differs() || s.result.Divergence.Tick != t.tick {
		return nil
	}
	d := s.result.Divergence
	state := model.State{Engine: uint64(*d.Engine.Ours), Mods: uint64(*d.Mods.Ours)}
	for _, side := range []*side{t.ours, t.theirs} {
		if t.same(&state, &side.state) && !t.same(&state, &s.base.first.state) {
			return side
		}
	}
	return nil
}

// used reports whether a side is known to have used snapshots in that way.
func (t *triage) used(s *side, verdict string) bool {
	if verdict == VerdictLoad {
		return len(t.loads(s)) > 0
	}
	return t.report.Rollback || len(t.rollbacks(s)) > 0
}

// unrelated says why a synctest's fault cannot have caused the desync, or is "".
func (t *triage) unrelated(s *syncTest) string {
	if !s.differs() {
		return ""
	}
	// A side that plain play reproduces has suffered nothing.
	if !slices.ContainsFunc([]*side{t.ours, t.theirs}, func(side *side) bool { return side != s.base.first.side && t.used(side, s.verdict) }) {
		return ": no side that plain play fails to reproduce is known to have " + map[string]string{VerdictLoad: "loaded a save", VerdictRollback: "rolled back"}[s.verdict]
	}
	switch d := s.result.Divergence; {
	case !newDifference(d.Diff, d.Differing, d.Contrib).touches(t.difference):
		return ", which is in " + t.difference.String()
	case d.LastAgreedTick != nil && *d.LastAgreedTick >= t.tick:
		return ", which came earlier"
	case s.verdict == VerdictLoad && t.loadsDidNoHarm():
		return ": the match's own loads were repeated, and did no harm"
	}
	return ""
}

func (t *triage) loadsDidNoHarm() bool {
	harmless := 0
	for _, s := range t.syncTests {
		if s.of != nil && s.verdict == VerdictLoad && s.result != nil && s.result.Passed {
			harmless++
		}
	}
	return harmless == len(t.loads(t.ours))+len(t.loads(t.theirs))
}

func (t *triage) findInSnapshots() (best *finding) {
	for _, s := range t.syncTests {
		if !s.differs() || !s.base.steady() || t.unrelated(s) != "" {
			continue
		}
		f := &finding{verdict: s.verdict, syncTest: s, next: fmt.Sprintf("Look at how the state behind %s is saved, restored and rebuilt.", t.difference)}
		if side := t.gave(s); side != nil && t.used(side, s.verdict) {
			how := map[string]string{VerdictLoad: "by a load", VerdictRollback: "on rollback"}[s.verdict]
			f.proven, f.summary = true, fmt.Sprintf("State is not restored %s: %s gave %s at tick %d, where plain play gives %s. It shows in %s.",
				how, s.name, side.stateName(), t.tick, s.base.first.side.stateName(), t.difference)
			return f
		}
		f.summary = s.result.Summary + " That is where the two sides differ." + notTheSame
		best = cmp.Or(best, f)
	}
	return best
}

func (t *triage) reportSyncTest(s *syncTest, cut string) Experiment {
	r := Experiment{Name: s.name, Runs: 1}
	switch side := t.gave(s); {
	case s.problem != "":
		r.Runs, r.Failed, r.Result = 0, 1, "failed: "+s.problem
	case s.result == nil:
		return skipped(s.name, cmp.Or(cut, causeFound))
	case !s.differs():
		r.Result = "the same as plain play"
	case side == t.ours:
		r.Ours, r.Result = 1, side.stateName()
	case side == t.theirs:
		r.Theirs, r.Result = 1, side.stateName()
	default:
		r.Neither, r.Result = 1, strings.TrimSuffix(s.result.Summary, ".")
	}
	return r
}

func (t *triage) reportSnapshots(cut string) (reports []Experiment) {
	for _, s := range t.syncTests {
		if r := t.reportSyncTest(s, cut); !r.Skipped || s.of == nil || cut != "" {
			reports = append(reports, r)
		}
	}
	why := cmp.Or(cut, "plain play did not give one result")
	switch {
	case len(reports) > 0:
		return reports
	case t.settled():
		why = causeFound
	case t.NoInputs:
		why = "--no-inputs leaves no way to steer the game"
	case t.anyRuns() && !t.snapshots:
		why = "the game offers no snapshots"
		if t.used(t.suspect(), VerdictLoad) || t.used(t.suspect(), VerdictRollback) {
			t.note("A side loaded a save or rolled back. To try that, the game must offer snapshots; `wsxd synctest` says what to add.")
		}
	}
	return []Experiment{skipped("synctest", why)}
}
