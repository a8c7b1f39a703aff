package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/rules"
)

// The defaults of a SyncTest, and its limit.
const (
	DefaultDepth      = 8
	DefaultFreshEvery = 100
	MaxDepth          = 1000
)

const offerSnapshots = `Give the game's client a save and a load function. On the plain socket, put "can":["snapshots"] in hello, ` +
	`answer {"type":"save"} with {"type":"snapshot","tick":T,"data":"BASE64"}, and restore that state on {"type":"load"}.`

// SyncTest makes a replay try the game's snapshots. Zero leaves a part out.
type SyncTest struct {
	// Depth is how many ticks are simulated again after every tick.
	Depth int
	// FreshEvery is how many ticks lie between the saves that a new process loads.
	FreshEvery int
	// OnlySave, if not nil, is the tick of the one save to try: by a rollback of Depth ticks, or else in a new process.
	OnlySave *uint32
}

// SyncTested is what a synctest did and found. The fields that differ are in the Result's Divergence.
type SyncTested struct {
	// Rollbacks counts the loads in the process that saved, and Loads those in a new one, up to the first difference.
	Rollbacks int64 `json:"rollbacks"`
	Loads     int64 `json:"loads"`
	// Save is the tick of the first save that was seen to lead to a difference, and Field the one that says the most about that.
	Save  *uint32 `json:"save"`
	Field string  `json:"field"`
}

// syncTester holds the game after loads to the game in plain play.
type syncTester struct {
	*replayer
	// plain is the recording of the plain pass, and result begins as that pass's.
	plain  *compare.Recording
	result *Result
	tested *SyncTested
}

func (r *replayer) syncTest(ctx context.Context) (*Result, error) {
	switch c := r.SyncTest; {
	case c.Depth < 0 || c.Depth > MaxDepth || c.FreshEvery < 0 || c.Depth == 0 && c.FreshEvery == 0:
		return nil, fmt.Errorf("--depth takes 0 to %d and --fresh-every 0 or more, and only one of them can be 0", MaxDepth)
	case r.playable.ticks < 2:
		return nil, errors.New("a synctest needs a recording of two ticks or more")
	}
	r.unattended = true
	r.notify("playing plainly")
	a, err := r.play(ctx, false)
	if err != nil {
		return nil, err
	}
	defer a.discard()
	s := &syncTester{replayer: r, result: a.result, tested: new(SyncTested)}
	if !a.result.Passed {
		if a.result.Verdict == VerdictDiverged {
			a.note("This is plain play, before any save or load, so the snapshots were not tried.")
			a.result.Next = "Find the cause with `wsxd replay`, which has --repeat, --reference and --dump-at, or test the ticks before it with --until."
		}
		return a.result, nil
	}
	if err = a.recordingErr; err == nil {
		s.plain, err = compare.Open(a.match.Recorder.Path())
	}
	if err != nil {
		return nil, fmt.Errorf("the plain pass was not recorded: %w", err)
	}
	defer s.plain.Close()
	s.result.SyncTest = s.tested
	if err := s.run(ctx); err != nil && !errors.Is(err, errJudged) {
		return nil, err
	}
	return s.result, nil
}

// errJudged ends a synctest whose result has its verdict.
var errJudged = errors.New("the synctest has its verdict")

func (s *syncTester) judge(verdict, summary, next string) error {
	s.result.Verdict, s.result.Passed, s.result.Summary, s.result.Next = verdict, false, summary, next
	return errJudged
}

func (s *syncTester) run(ctx context.Context) error {
	if tick := s.SyncTest.OnlySave; tick != nil {
		return s.tryOneSave(ctx, *tick)
	}
	if s.SyncTest.Depth > 0 {
		if err := s.rollBack(ctx); err != nil {
			return err
		}
	}
	if s.SyncTest.FreshEvery > 0 {
		if err := s.loadAfresh(ctx); err != nil {
			return err
		}
	}
	s.result.Summary = fmt.Sprintf("The game matches the recording on all %d ticks, also after %s and %s in a new process.",
		s.result.Ticks, render.Counted(s.tested.Rollbacks, "rollback"), render.Counted(s.tested.Loads, "load"))
	s.result.Next = "Keep this in the game's CI, with recordings that use all that the game can do."
	return nil
}

func (s *syncTester) rollBack(ctx context.Context) error {
	s.notify("going %d ticks back after every tick", s.SyncTest.Depth)
	t, err := s.try(ctx, everySave(s.SyncTest.Depth, s.playable.last), func(t *drill) { t.awaitsExit = true })
	if t != nil {
		s.tested.Rollbacks = t.loaded
	}
	if err != nil || t.difference == nil {
		return err
	}
	s.tested.Rollbacks = t.difference.loads
	if t, err = s.narrowRollback(ctx, t); err != nil {
		return err
	}
	return s.prove(ctx, t, VerdictRollbackDiffers)
}

// loadAfresh has each process load what the one before saved, so that a fault may show any time later.
func (s *syncTester) loadAfresh(ctx context.Context) error {
	length := int(min(int64(s.SyncTest.FreshEvery), s.playable.ticks/2))
	s.notify("loading in a new process every %d ticks", length)
	var from *save
	for before := s.playable.first; from == nil || from.tick < s.playable.last; {
		t, err := s.try(ctx, plan{from: from, to: s.playable.last, length: length}, nil)
		if t != nil {
			s.tested.Loads += t.loaded
		}
		if err != nil {
			return err
		}
		if t.difference != nil {
			if t, err = s.narrowLoad(ctx, t, before); err != nil {
				return err
			}
			return s.prove(ctx, t, VerdictLoadDiffers)
		}
		if from != nil {
			before = from.tick
		}
		from = t.lastSave
	}
	return nil
}

// try launches the game for a plan. A game that fails ends the synctest.
func (s *syncTester) try(ctx context.Context, p plan, prepare func(*drill)) (*drill, error) {
	t, err := s.launch(ctx, p, prepare)
	if err != nil || t.failure == nil {
		return t, err
	}
	return t, s.failed(t)
}

func (s *syncTester) failed(t *drill) error {
	when := "in a later launch, before any load"
	if t.base != nil && t.script.from != nil {
		when = fmt.Sprintf("in a new process, with the save of tick %d", t.base.tick)
	} else if t.base != nil {
		when = fmt.Sprintf("after going back to the save of tick %d", t.base.tick)
	}
	if s.result.Interrupted, s.result.GameExitCode = t.halt == haltedByUser, nil; t.exit != nil {
		s.result.GameExitCode = &t.exit.Code
	}
	if totals := t.session.Totals; totals.BadLines > 0 && !t.failedFirst {
		s.result.Notes = append(s.result.Notes, fmt.Sprintf("The game's line %d was refused: %s", totals.FirstRefusal.Line, totals.FirstRefusal.Message))
	}
	return s.judge(t.failure.verdict, fmt.Sprintf("Not passed: plain play matches, but %s: %s.", when, t.failure.why), t.failure.next)
}

func (s *syncTester) launch(ctx context.Context, p plan, prepare func(*drill)) (*drill, error) {
	inputs, err := wsr.NewCursor(s.Recording.Reader(), wsr.Inputs)
	if err != nil {
		return nil, err
	}
	hashes, err := wsr.NewCursor(s.plain.Reader(), wsr.ContributorHashes)
	if err != nil {
		return nil, err
	}
	t := &drill{
		script: newScript(p, inputs, hashes),
		hashes: rules.Comparison{List: hashes.Header.Contributors, Components: hashes.Header.Components, WithMods: true},
	}
	if t.attempt = (&attempt{replayer: s.replayer, drill: t}); prepare != nil {
		prepare(t)
	}
	if err := t.newPass(); err != nil {
		return nil, err
	}
	return t, t.run(ctx)
}
