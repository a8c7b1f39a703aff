// Package soak plays match after match on real daemons and games, some with a
// fault at a known tick, and checks each daemon's account against the plan.
package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wsxd/wsxd/lobby"
	"github.com/wsxd/wsxd/transport"
)

const (
	// sampleTick is the sample game's tick, and the default on the socket.
	sampleTick = 20 * time.Millisecond
	// A match is never shortened below shortestMatch to fit the duration.
	shortestMatch = 100
	longestMatch  = 300_000 // within the history of hashes
	// bundleTimeout is the 15 s that a daemon waits for evidence, and time to write.
	bundleTimeout = 30 * time.Second
	pollInterval  = 100 * time.Millisecond
)

// Config describes a soak.
type Config struct {
	// Binary is the wsxd to run.
	Binary string
	Peers  int
	// Duration is the wall time to play for. Matches, unless 0, replaces it.
	Duration time.Duration
	Matches  int
	// Speed is a multiple of real time; 0 is flat out.
	Speed      float64
	MatchTicks int
	Impair     transport.Impairment
	// RestartEvery is the time between kills of a daemon or a game; 0 means none.
	RestartEvery time.Duration
	// Settle is the longest wait for links, comparisons, verdicts or bundles.
	Settle time.Duration
	// Seed picks the faults and the kills; 0 picks a seed.
	Seed uint64
	// Dir keeps the daemons' files. Without it they are kept only after a failure.
	Dir string
	// Game replaces the sample game.
	Game []string
	// Progress, if set, is called now and then from Run's goroutine.
	Progress func(Progress)
}

// Progress is the state of a running soak.
type Progress struct {
	// Done is the share played, from 0 to 1.
	Done            float64
	Match, Problems int
	Compared        uint64
}

func (c Config) check() error {
	switch {
	case c.Peers < 2 || c.Peers > lobby.MaxMembers:
		return fmt.Errorf("--peers must be from 2 to %d, not %d", lobby.MaxMembers, c.Peers)
	case c.Duration <= 0:
		return errors.New("--duration must be above zero, such as 90s or 8h")
	case !(c.Speed >= 0) || math.IsInf(c.Speed, 0):
		return errors.New("--speed must be a multiple of real time, or 0 for flat out")
	case c.MatchTicks < shortestMatch || c.MatchTicks > longestMatch:
		return fmt.Errorf("--match-ticks must be from %d to %d", shortestMatch, longestMatch)
	case c.Matches < 0 || c.RestartEvery < 0:
		return errors.New("--matches and --restart-every cannot be negative")
	case c.Settle <= 0:
		return errors.New("--settle must be above zero")
	case len(c.Game) > 0:
		if _, err := exec.LookPath(c.Game[0]); err != nil {
			return fmt.Errorf("cannot start the game: %w", err)
		}
	}
	return nil
}

// soak is one run. Only the sampler has a goroutine of its own.
type soak struct {
	Config
	random  *rand.Rand
	scratch string // sockets; and all else without Config.Dir
	nodes   []*node
	judge   judge
	sampler *sampler

	started, lastRestart time.Time
	played, faults       int
	lastWasFaulty        bool
}

// Run plays the soak. One that ends early, by ctx or by trouble, still has a
// result for the matches that were settled; only trouble before the first is
// an error. Nothing that Run started outlives it.
func Run(ctx context.Context, cfg Config) (*Result, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	if cfg.Seed == 0 {
		cfg.Seed = 1 + rand.Uint64N(1e9)
	}
	// A game may change its working directory before it looks for the socket.
	temporary, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(temporary, "wsxd-soak-")
	if err != nil {
		return nil, err
	}
	s := &soak{Config: cfg, random: rand.New(rand.NewPCG(cfg.Seed, 0)), scratch: scratch, sampler: new(sampler), started: time.Now()}
	s.Dir = cmp.Or(s.Dir, scratch)
	err = s.play(ctx)
	s.stopAll()
	if err != nil {
		for _, n := range s.nodes {
			s.judge.forget(n.index)
		}
	}
	s.judge.closeAll()

	result := s.result()
	result.Passed = result.Passed && err == nil
	if result.Interrupted = err != nil && ctx.Err() != nil; err != nil && !result.Interrupted {
		result.Trouble = err.Error()
	}
	if cfg.Dir != "" || result.Trouble != "" || len(result.Problems) > 0 {
		result.Dir = s.Dir
	}
	if result.Dir != scratch {
		os.RemoveAll(scratch)
	}
	if result.Trouble != "" && result.Matches == 0 {
		return nil, fmt.Errorf("%w (the logs are in %s)", err, s.Dir)
	}
	return result, nil
}

func (s *soak) play(ctx context.Context) error {
	if err := s.startDaemons(ctx); err != nil {
		return err
	}
	s.started, s.lastRestart = time.Now(), time.Now()
	defer s.sampler.start(s.nodes)()
	for s.faults == 0 || s.done() < 1 {
		if err := s.playMatch(ctx, s.plan()); err != nil {
			return err
		}
		s.played++
	}
	return s.await(ctx, max(s.Settle, bundleTimeout), s.judge.allBundled)
}

func (s *soak) done() float64 {
	if s.Matches > 0 {
		return min(1, float64(s.played)/float64(s.Matches))
	}
	return min(1, time.Since(s.started).Seconds()/s.Duration.Seconds())
}

// plan makes every other match faulty, the first among them.
func (s *soak) plan() *plan {
	p := &plan{number: s.played + 1, ticks: s.MatchTicks, seed: s.random.Uint32(), culprit: nobody, restarted: nobody}
	p.id = fmt.Sprintf("soak-%d-%d", s.Seed, p.number)
	if s.Matches == 0 && s.Speed > 0 {
		// A short soak still gets a clean match after its faulty one.
		room := min(s.Duration-time.Since(s.started), s.Duration/2)
		p.ticks = int(min(float64(p.ticks), max(shortestMatch, room.Seconds()*s.Speed/sampleTick.Seconds())))
	}
	// Each match draws the same count of numbers, so a seed repeats its faults whatever the timing.
	culprit, other := s.random.IntN(s.Peers), 1+s.random.IntN(s.Peers-1)
	faultAt, restartAt := s.random.Float64(), 0.1+0.4*s.random.Float64()
	faulty := !s.lastWasFaulty
	if faulty {
		p.culprit, p.faultAfter = culprit, 1+int(faultAt*float64(p.ticks-1))
	}
	// A fault needs two members that were there throughout.
	if s.RestartEvery > 0 && time.Since(s.lastRestart) >= s.RestartEvery && (!faulty || s.Peers > 2) {
		s.lastRestart = s.lastRestart.Add(s.RestartEvery)
		p.restarted, p.restartAfter = (culprit+other)%s.Peers, int(restartAt*float64(p.ticks))
		p.restartsGame = s.judge.restarts%2 == 1
	}
	return p
}

// await polls the daemons until done reports true, or the time is up.
func (s *soak) await(ctx context.Context, limit time.Duration, done func() bool) error {
	deadline := time.Now().Add(limit)
	for pause := pollInterval; ; pause = min(pause+pause/4, 5*pollInterval) {
		if err := s.poll(ctx); err != nil {
			return err
		}
		if done() || time.Now().After(deadline) {
			return nil
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (s *soak) poll(ctx context.Context) error {
	var polls errgroup.Group
	for _, n := range s.nodes {
		polls.Go(func() error { return n.refresh(ctx) })
	}
	if err := polls.Wait(); err != nil {
		return err
	}
	for _, n := range s.nodes {
		s.judge.hear(n.index, n.Status)
	}
	if s.Progress != nil {
		s.Progress(Progress{Done: s.done(), Match: s.judge.begun, Problems: len(s.judge.problems), Compared: s.judge.compared})
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
