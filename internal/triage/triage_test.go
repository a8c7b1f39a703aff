package triage

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/replay"
)

// The states of a made-up desync, whose sides differ in x.
const (
	ourX     = `{"x":1,"y":0}`
	theirX   = `{"x":2,"y":0}`
	thirdX   = `{"x":3,"y":0}`
	anotherY = `{"x":1,"y":5}`
	crash    = ""
)

// triageOf makes the experiments on a game that is a function, until it has run that often.
func triageOf(t *testing.T, mostRuns int, game func(env []string) string) (finding, *Result) {
	t.Helper()
	state := func(detail string) model.State { return model.State{Engine: hashInput([]byte(detail))} }
	d := &desync{
		report: &bundle.Report{Suspect: model.SuspectThem}, tick: 9,
		ours:   &side{name: Ours, state: state(ourX), detail: []byte(ourX)},
		theirs: &side{name: Theirs, state: state(theirX), detail: []byte(theirX)},
	}
	d.difference = d.between(&d.ours.state, &d.theirs.state, d.ours.detail, d.theirs.detail)
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	tr := &triage{desync: d, Config: Config{Repeat: 20, Vary: []Variable{{"GPU", []string{"a", "b"}}}, Replay: replay.Config{Dir: t.TempDir()}}}
	tr.play = func(_ context.Context, e *replays) error {
		if mostRuns--; mostRuns == 0 {
			cancel(errBudget)
		}
		detail := game(e.env())
		if detail == crash {
			e.failures, e.abandoned = 1, true
			return nil
		}
		return tr.count(e, &watcher{state: state(detail), detail: []byte(detail)}, &replay.Result{Passed: true})
	}
	tr.plan(ctx)
	if err := tr.experiment(ctx); err != nil {
		t.Fatal(err)
	}
	return tr.finding(), tr.conclude(context.Cause(ctx))
}

func TestARaceNeverPassesForASetting(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		chance, mostRuns := random.Float64(), 1+random.IntN(80)
		found, _ := triageOf(t, mostRuns, func([]string) string {
			if random.Float64() < chance {
				return theirX
			}
			return ourX
		})
		if found.verdict != VerdictRace && found.verdict != VerdictNotReproduced {
			t.Fatalf("seed %d: %s", seed, found.summary)
		}
	}
}

func TestWhatExperimentsShow(t *testing.T) {
	// underB gives those states in turn under GPU=b, and else ours.
	underB := func(details ...string) func([]string) string {
		runs := 0
		return func(env []string) string {
			if !slices.Contains(env, "GPU=b") {
				return ourX
			}
			runs++
			return details[runs%len(details)]
		}
	}
	for name, c := range map[string]struct {
		game     func([]string) string
		mostRuns int
		verdict  string
		proven   bool
		says     string
	}{
		"a setting":                     {underB(theirX), -1, VerdictSetting, true, "with GPU=b the game gave their state at tick 9, and with GPU=a our state"},
		"a setting with a like effect":  {underB(thirdX), -1, VerdictSetting, false, "not a proven one"},
		"a setting with another effect": {underB(anotherY), -1, VerdictNotReproduced, false, "With GPU=b the game gives another y"},
		"a race under a setting":        {underB(ourX, theirX), -1, VerdictRace, true, "all with our inputs, GPU=b"},
		"a race in the same field":      {underB(ourX, thirdX), -1, VerdictRace, false, "not a proven one"},
		"a race in another field":       {underB(ourX, anotherY), -1, VerdictNotReproduced, false, "The game has a race"},
		"no time to repeat a contrast":  {underB(theirX), 8, VerdictNotReproduced, false, "seemed to follow GPU"},
		"a contrast that crashes":       {underB(crash, theirX), -1, VerdictNotReproduced, false, "rule out chance"},
		"always the wrong state":        {func([]string) string { return theirX }, -1, VerdictNotReproduced, false, "goes wrong as the outvoted side did"},
		"always a third state":          {func([]string) string { return thirdX }, -1, VerdictNotReproduced, false, "agrees with neither side"},
	} {
		_, r := triageOf(t, c.mostRuns, c.game)
		if text := r.Summary + strings.Join(r.Notes, " "); r.Verdict != c.verdict || r.Proven != c.proven || !strings.Contains(text, c.says) || r.Complete != (c.mostRuns < 0) {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}
