// Package soak plays match after match on real daemons and games, some with a
// fault at a known tick, and checks each daemon's account against the plan.
package soak

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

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
	played               int
}

// Run plays the soak. When ctx ends early, the result covers the matches that
// were settled by then and is marked as interrupted. Nothing that Run started
// outlives it.
func Run(ctx context.Context, cfg Config) (*Result, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	if cfg.Seed == 0 {
		cfg.Seed = 1 + rand.Uint64N(1e9)
	}
	scratch, err := os.MkdirTemp("", "wsxd-soak-")
	if err != nil {
		return nil, err
	}
	s := &soak{Config: cfg, random: rand.New(rand.NewPCG(cfg.Seed, 0)), scratch: scratch, started: time.Now()}
	if s.Dir == "" {
		s.Dir = scratch
	}
	s.sampler = new(sampler)
	err = s.play(ctx)
	s.stopAll()
	if ctx.Err() != nil {
		for _, n := range s.nodes {
			s.judge.forget(n.index)
		}
	}
	s.judge.closeAll()
	result := s.result()
	result.Interrupted = ctx.Err() != nil
	if result.Interrupted {
		err = nil
	}
	result.Passed = result.Passed && !result.Interrupted && err == nil
	keepEvidence := err != nil || len(result.Problems) > 0
	if cfg.Dir != "" || !keepEvidence {
		os.RemoveAll(scratch)
	}
	if cfg.Dir != "" || keepEvidence {
		result.Dir = s.Dir
	}
	if err != nil {
		return nil, fmt.Errorf("%w (the logs are in %s)", err, s.Dir)
	}
	return result, nil
}

func (s *soak) play(ctx context.Context) (err error) {
	if s.Dir, err = filepath.Abs(s.Dir); err != nil {
		return err
	}
	if err := s.startDaemons(ctx); err != nil {
		return err
	}
	s.started, s.lastRestart = time.Now(), time.Now()
	defer s.sampler.start(s.nodes)()
	for s.played == 0 || s.done() < 1 {
		if err := s.playMatch(ctx, s.plan()); err != nil {
			return err
		}
		s.played++
	}
	return s.await(ctx, max(s.Settle, bundleTimeout), s.judge.allBundled)
}

func (s *soak) done() float64 {
	if s.Matches > 0 {
		return float64(s.played) / float64(s.Matches)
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
		p.ticks = int(max(shortestMatch, min(float64(p.ticks), room.Seconds()*s.Speed/sampleTick.Seconds())))
	}
	// Each match draws the same count of numbers, so a seed repeats its faults whatever the timing.
	culprit, other := s.random.IntN(s.Peers), 1+s.random.IntN(s.Peers-1)
	faultAt, restartAt := s.random.Float64(), 0.1+0.4*s.random.Float64()
	faulty := p.number%2 == 1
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
	for _, n := range s.nodes {
		if err := n.refresh(ctx); err != nil {
			return err
		}
		s.judge.hear(n.index, n.status)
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
