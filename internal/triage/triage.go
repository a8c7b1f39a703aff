// Package triage replays a bundle's desync under varied conditions, and says what those experiments show of its cause.
package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/replay"
	"github.com/wsxd/wsxd/internal/sysinfo"
)

// Verdicts.
const (
	VerdictInput         = "input"
	VerdictRace          = "race"
	VerdictSetting       = "setting"
	VerdictRollback      = "rollback"
	VerdictLoad          = "load"
	VerdictNotReproduced = "not-reproduced"
)

// Whose state a machine can reproduce. Ours is the side that wrote the first bundle.
const (
	Ours    = analysis.Ours
	Theirs  = analysis.Theirs
	Both    = "both"
	Neither = "neither"
)

// proofRuns is how often each half of a contrast must come out the same. A race
// that gives one side with the chance p does that with (p·(1-p))^8, at most 1 in 65,536.
const proofRuns = 8

const progressEvery = 2 * time.Second

// causeFound is why an experiment was not needed.
const causeFound = "the cause had been found"

// Config describes a triage.
type Config struct {
	// Bundles are of one desync.
	Bundles []*compare.Recording
	// Replay has the game, and what else all replays share.
	Replay   replay.Config
	NoInputs bool
	Vary     []Variable
	// Repeat is how often each condition is run in search of a race.
	Repeat int
	// Budget bounds the time; 0 is no limit.
	Budget time.Duration
	// Program is how to call wsxd in the regression test.
	Program string
	// Notify, if not nil, hears of progress.
	Notify func(message string)
}

// Result is what a triage showed.
type Result struct {
	Verdict string `json:"verdict"`
	// Proven says that the experiments gave this very desync, and not only a fault in the same fields.
	Proven  bool   `json:"proven"`
	Summary string `json:"summary"`
	Tick    uint32 `json:"tick"`
	// Reproduces says whose state this machine gave as it is, from each side's inputs, and Sides words that.
	Reproduces string `json:"reproduces"`
	Sides      string `json:"sides"`
	// Setting is what brings the desync about, under VerdictSetting.
	Setting     string       `json:"setting"`
	Experiments []Experiment `json:"experiments"`
	Notes       []string     `json:"notes"`
	Next        string       `json:"next"`
	// Test is nil if there is no verdict to rest one on.
	Test *Test `json:"test"`
	// Complete is false if the budget or the user cut the experiments short.
	Complete bool `json:"complete"`
	// Inconclusive says that nothing was found, and that no run came to the tick or the user did not let them.
	Inconclusive bool `json:"inconclusive"`
}

// Experiment is one way of running the game, and what came of it.
type Experiment struct {
	Name    string `json:"name"`
	Result  string `json:"result"`
	Skipped bool   `json:"skipped"`
	// Runs counts those that came to a result. Ours, Theirs and Neither count them by whose state they gave.
	Runs    int `json:"runs"`
	Ours    int `json:"ours"`
	Theirs  int `json:"theirs"`
	Neither int `json:"neither"`
	Failed  int `json:"failed"`
}

func skipped(name, why string) Experiment {
	return Experiment{Name: name, Result: "skipped: " + why, Skipped: true}
}

// triage is the state of one.
type triage struct {
	Config
	*desync
	machine map[string]string
	// play adds a run to an experiment.
	play func(context.Context, *replays) error
	// scratch is a temporary folder, and tapes the recordings in it that feed the game.
	scratch string
	tapes   map[*side]*compare.Recording

	replays   []*replays
	syncTests []*syncTest
	left      []Experiment
	// snapshots and withMods are what the runs showed of the game.
	snapshots, withMods bool
	// advice is what the first failed run said to do.
	advice string
	toldAt time.Time
}

var errBudget = errors.New("the time was up (--budget)")

// Run makes the experiments. An error means that none could be made.
func Run(ctx context.Context, cfg Config) (*Result, error) {
	d, err := readDesync(cfg.Bundles)
	if err != nil {
		return nil, err
	}
	t := &triage{Config: cfg, desync: d, machine: sysinfo.Collect(), tapes: map[*side]*compare.Recording{}}
	if t.scratch, err = os.MkdirTemp("", "wsxd-triage-"); err != nil {
		return nil, err
	}
	defer t.close()
	t.play = t.run
	if cfg.Budget > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, cfg.Budget, errBudget)
		defer cancel()
	}
	t.plan(ctx)
	if err := t.experiment(ctx); err != nil {
		return nil, err
	}
	return t.conclude(context.Cause(ctx)), nil
}

func (t *triage) close() {
	for _, recording := range t.tapes {
		if recording != nil {
			recording.Close()
		}
	}
	os.RemoveAll(t.scratch)
}

func (t *triage) skip(name, why string) {
	if e := skipped(name, why); !slices.Contains(t.left, e) {
		t.left = append(t.left, e)
	}
}

func (t *triage) notify(format string, args ...any) {
	if t.Notify != nil {
		t.Notify(fmt.Sprintf(format, args...))
	}
}

// experiment does first what can settle the matter soonest, and leaves the long search for a race to the end.
func (t *triage) experiment(ctx context.Context) error {
	if err := t.repeat(ctx, 1, t.replays...); err != nil {
		return err
	}
	for c := t.contrast(); c != nil && !c.confirmed() && ctx.Err() == nil && !t.settled(); c = t.contrast() {
		t.notify("the result seems to follow %s; repeating both in turn", c)
		if err := t.repeat(ctx, proofRuns, c.good, c.bad); err != nil {
			return err
		}
	}
	if err := t.trySnapshots(ctx); err != nil {
		return err
	}
	if err := t.repeat(ctx, t.Repeat, t.replays...); err != nil {
		return err
	}
	// A race may be proven under another condition before plain play has shown whose states it gives.
	if t.finding().race == nil {
		return nil
	}
	gaveBoth := func() bool { which, _ := t.reproduces(); return which == Both }
	return t.repeatUntil(ctx, gaveBoth, t.Repeat, t.replays[0])
}

// repeat runs the experiments in turn, so that the machine's load cannot pass for a setting, until each has that many runs.
func (t *triage) repeat(ctx context.Context, runs int, experiments ...*replays) error {
	return t.repeatUntil(ctx, t.settled, runs, experiments...)
}

func (t *triage) repeatUntil(ctx context.Context, enough func() bool, runs int, experiments ...*replays) error {
	due := func(e *replays) bool { return e.runs < runs && !e.abandoned && ctx.Err() == nil && !enough() }
	for slices.ContainsFunc(experiments, due) {
		for _, e := range experiments {
			if !due(e) {
				continue
			}
			if e.runs+e.failures == 0 {
				t.notify("trying %s", e)
			}
			if err := t.play(ctx, e); err != nil {
				return err
			}
			// A quick game would fill the screen, and a slow one must be seen to move.
			if ctx.Err() == nil && (e.runs <= 1 || !due(e) || time.Since(t.toldAt) >= progressEvery) {
				t.toldAt = time.Now()
				t.notify("%s: %s", e, e.report(t.desync, runs, "").Result)
			}
		}
	}
	return nil
}

func (t *triage) settled() bool { return t.finding().proven }

// conclude is given why the experiments were cut short, or nil.
func (t *triage) conclude(cutBy error) *Result {
	found, cut := t.finding(), ""
	if errors.Is(cutBy, errBudget) && !found.proven {
		cut = errBudget.Error()
	} else if cutBy != nil && !found.proven {
		cut = "you stopped the triage"
	}
	r := &Result{Verdict: found.verdict, Proven: found.proven, Summary: found.summary, Tick: t.tick, Setting: found.setting, Next: found.next, Complete: cut == ""}
	r.Reproduces, r.Sides = t.reproduces()
	for _, e := range t.replays {
		r.Experiments = append(r.Experiments, e.report(t.desync, t.Repeat, cut))
	}
	r.Experiments = slices.Concat(r.Experiments, t.reportSnapshots(cut), t.left)
	t.noteOtherFaults(found)
	if found.verdict == VerdictNotReproduced && slices.ContainsFunc(r.Experiments, func(e Experiment) bool { return e.Failed > 0 }) {
		r.Summary += " The game failed in some experiments."
	}
	if found.verdict == VerdictNotReproduced && cut != "" {
		r.Summary += " Not all experiments were made: " + cut + "."
		r.Next = "Let it run to the end, with a larger --budget if need be."
	}
	switch r.Inconclusive = found.verdict == VerdictNotReproduced && (!t.anyRuns() || cutBy != nil && !errors.Is(cutBy, errBudget)); {
	case !t.anyRuns():
		r.Summary = fmt.Sprintf("Nothing was shown: no run of the game came as far as tick %d.", t.tick)
		r.Next = cmp.Or(t.advice, r.Next)
	case !r.Inconclusive:
		r.Test = t.regressionTest(found)
	}
	r.Notes = append([]string{}, t.notes...)
	return r
}
