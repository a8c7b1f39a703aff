package triage

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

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
	return triageAfterVote(t, model.SuspectThem, mostRuns, game)
}

func triageAfterVote(t *testing.T, suspect string, mostRuns int, game func(env []string) string) (finding, *Result) {
	t.Helper()
	state := func(detail string) model.State { return model.State{Engine: hashInput([]byte(detail))} }
	d := &desync{
		report: &bundle.Report{Suspect: suspect}, tick: 9,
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

func TestWhichSideARacingGameReproduces(t *testing.T) {
	// Under GPU=b the race shows at once, and else every so many runs.
	racing := func(every int) func([]string) string {
		runs := map[string]int{}
		return func(env []string) string {
			key := strings.Join(env, " ")
			if runs[key]++; runs[key]%every == 0 || key == "GPU=b" && runs[key] == 1 {
				return theirX
			}
			return ourX
		}
	}
	for name, c := range map[string]struct {
		every, mostRuns  int
		reproduces, says string
	}{
		"plain play races too": {19, -1, Both, "both sides"},
		"it never does":        {99, -1, Ours, "does not settle the tie"},
		"one run in all":       {99, 1, Ours, "does not settle the tie"},
	} {
		if _, r := triageAfterVote(t, model.SuspectUnknown, c.mostRuns, racing(c.every)); r.Reproduces != c.reproduces || !strings.Contains(r.Sides, c.says) {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func TestTheRegressionTestKeepsALongerTimeout(t *testing.T) {
	for timeout, kept := range map[time.Duration]bool{0: true, time.Second: false, replay.DefaultTimeout: false, time.Hour: true} {
		args := (&triage{Config: Config{Replay: replay.Config{Timeout: timeout}}}).gameArgs()
		if slices.Contains(args, "--timeout="+timeout.String()) != kept {
			t.Errorf("%s: %q", timeout, args)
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
