// Package replay launches a game, plays a recording's inputs to it, and checks
// every tick that the game computes against the recorded one.
package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/launch"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/sysinfo"
)

// DefaultTimeout is that of the commands.
const DefaultTimeout = time.Minute

const forever = 100 * 365 * 24 * time.Hour

// Config describes a replay.
type Config struct {
	Recording *compare.Recording
	// Game is the program and its arguments.
	Game []string
	// Env holds further KEY=value entries for the game.
	Env []string
	// Reference is the command of a build that is known to be good, to run beside the game.
	Reference []string
	// Bisect asks whether this build is good or bad, by states where hashes cannot tell.
	Bisect bool
	// Break, if not nil, is where the game stops in its debugger.
	Break *Break
	// SyncTest, if not nil, also saves, loads and simulates again. It goes with none of Reference, Break, Repeat, NoInputs and Commands.
	SyncTest *SyncTest
	// Until, if not nil, is the last tick to play. The verdict is on the ticks up to it.
	Until *uint32
	// NoBundle keeps no evidence.
	NoBundle bool
	// Socket is in the form of --socket; empty picks a private one.
	Socket string
	Web    gamesock.Web
	// Dir receives bundles/ and replays/.
	Dir string

	AllowOtherBuild bool
	// GameExitOK lists the exit codes that count as 0 does.
	GameExitOK []int
	// NoInputs is for a game that replays by its own means.
	NoInputs bool
	// Timeout is how long the game may be silent when it owes a message; 0 is no limit.
	Timeout time.Duration
	Epsilon float64
	// Repeat is the number of runs; 0 means 1.
	Repeat int

	// DumpAt lists ticks whose state is saved: at DumpTo, or else under Dir.
	DumpAt []uint32
	DumpTo string

	Pace Pace
	// Commands, if not nil, changes the pace, and the game gets no standard input.
	Commands <-chan Command
	// Scripted holds each command back until the one before has taken effect.
	Scripted bool
	// Notify, if not nil, hears of progress.
	Notify func(message string)
}

// process is a launched game, such as a *launch.Game.
type process interface {
	Done() <-chan struct{}
	Wait() launch.Exit
	Stop(grace time.Duration) launch.Exit
}

// replayer is what the runs of one replay share.
type replayer struct {
	Config
	start     func(launch.Config) (process, error)
	summary   *wsr.Summary
	playable  span
	startedAt time.Time
	machine   map[string]string
	// bundled is the last divergence with a bundle, which restarts and repeats do not write again.
	bundled       *Divergence
	commandsEnded bool
	// steered is set once the user has given a command, and distrusted once going back by a snapshot went wrong.
	steered, distrusted bool
	dumps               []Dump
	// anyBuild admits another build of the same game and content, and unbundled keeps no evidence.
	anyBuild, unbundled bool
	// unattended gives the game no standard input.
	unattended bool
	// place is where Break stops the game.
	place *Place
	// debugged waits for the process without end.
	debugged bool
	// observer is that of a Trial, or nil.
	observer *Observer
}

// span is the part of a recording that can be replayed.
type span struct {
	first, last uint32
	ticks       int64
	// cut says that Until leaves out ticks that could be played.
	cut bool
}

// Run replays. An error means that there is no verdict at all.
func Run(ctx context.Context, cfg Config) (*Result, error) {
	return run(ctx, cfg, startProcess)
}

func startProcess(c launch.Config) (process, error) { return launch.Start(c) }

func newReplayer(cfg Config, start func(launch.Config) (process, error)) (*replayer, error) {
	r := &replayer{Config: cfg, start: start, startedAt: time.Now(), machine: sysinfo.Collect(), dumps: []Dump{}}
	r.anyBuild, r.unbundled = cfg.Bisect || cfg.Reference != nil || cfg.Break != nil, cfg.Break != nil || cfg.NoBundle
	if r.Timeout == 0 {
		r.Timeout = forever
	}
	if err := r.survey(); err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.Recording.Name, err)
	}
	return r, nil
}

func run(ctx context.Context, cfg Config, start func(launch.Config) (process, error)) (*Result, error) {
	r, err := newReplayer(cfg, start)
	if err != nil {
		return nil, err
	}
	result, err := r.replay(ctx)
	if err == nil && cfg.Bisect {
		result.Bisect = r.bisect(result)
	}
	return result, err
}

func (r *replayer) replay(ctx context.Context) (*Result, error) {
	if r.Break != nil {
		return r.debug(ctx)
	}
	if r.SyncTest != nil {
		return r.syncTest(ctx)
	}
	if r.Repeat > 1 {
		return r.repeat(ctx)
	}
	a, err := r.play(ctx, false)
	if err != nil {
		return nil, err
	}
	a.discard()
	return a.result, nil
}

func (r *replayer) survey() (err error) {
	if r.summary, err = wsr.Summarize(r.Recording.Reader()); err != nil {
		return err
	}
	if r.playable, err = playableSpan(r.Recording, r.summary, r.Until); err != nil {
		return err
	}
	if r.playable.ticks == 0 {
		return errors.New("the recording has no ticks")
	}
	for _, tick := range r.DumpAt {
		if err := r.playable.check("--dump-at", tick); err != nil {
			return err
		}
	}
	if r.Pace.RunTo != nil {
		return r.playable.check("--run-to", *r.Pace.RunTo)
	}
	return nil
}

// playableSpan also makes sure that all that the game will be sent is JSON: a
// recording may come from anybody.
func playableSpan(recording *compare.Recording, summary *wsr.Summary, until *uint32) (s span, err error) {
	cursor, err := wsr.NewCursor(recording.Reader(), wsr.Inputs)
	if err != nil {
		return s, err
	}
	if len(cursor.Setup) > 0 && !json.Valid(cursor.Setup) {
		return s, errors.New("the recorded setup is not JSON")
	}
	// The inputs of lost ticks are lost too, so a game would part from those after them. One that
	// lost its start is played like any that begins in mid-match.
	lostFrom := summary.Marks.LostFrom
	for cursor.Next() && (lostFrom == nil || cursor.Tick.Tick < *lostFrom || *lostFrom <= summary.FirstTick) {
		if until != nil && cursor.Tick.Tick > *until {
			if s.cut = true; s.ticks == 0 {
				return s, fmt.Errorf("the recording begins at tick %d, after tick %d", cursor.Tick.Tick, *until)
			}
			break
		}
		if s.last = cursor.Tick.Tick; s.ticks == 0 {
			s.first = s.last
		}
		if s.ticks++; len(cursor.Input) > 0 && !json.Valid(cursor.Input) {
			return s, fmt.Errorf("the recorded input of tick %d is not JSON", s.last)
		}
	}
	return s, nil
}

func (s span) check(what string, tick uint32) error {
	if tick < s.first || tick > s.last {
		return fmt.Errorf("%s %d lies outside the recorded ticks, %d to %d", what, tick, s.first, s.last)
	}
	return nil
}

// play runs the game to a verdict, again for each restart. The caller discards the attempt.
func (r *replayer) play(ctx context.Context, allStates bool) (*attempt, error) {
	for {
		a, err := r.newAttempt(allStates)
		if err != nil {
			return nil, err
		}
		if err = a.run(ctx); err == nil && !a.restart {
			return a, nil
		}
		if a.discard(); err != nil {
			return nil, err
		}
		r.notify("restarting the game")
	}
}

func (r *replayer) notify(format string, args ...any) {
	if r.Notify != nil {
		r.Notify(fmt.Sprintf(format, args...))
	}
}
