package replay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/launch"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/version"
)

const (
	// lastAnswers is how long replay-end waits for the last tick and pulled states.
	lastAnswers = 3 * time.Second
	// exitGrace is how long a game that has nothing more to play may take to exit.
	exitGrace = 5 * time.Second
	// stopGrace is how long it may take once it is told to.
	stopGrace = 2 * time.Second

	detailMemory = 64 << 20
	// States take up to half of recordingBytes.
	recordingBytes = 512 << 20
)

// halt is why wsxd ended a run itself.
type halt int

const (
	running halt = iota
	haltedByUser
	haltedRefusing
	haltedSilent
	haltedLingering
)

// attempt is one launch of the game.
type attempt struct {
	*replayer
	// allStates records the state of every tick.
	allStates bool

	session *game.Session
	// match is nil until the game's begin was admitted.
	match   *game.Match
	feeder  *feeder
	checker *checker
	token   string
	gameLog logTail
	// recordingDir is temporary. It holds this run's recording, for its bundle and for comparing repeats.
	recordingDir string
	recordingErr error
	// recordedStates lists, from a divergence on, the ticks whose state the recording has.
	recordedStates []uint32

	heardAt   time.Time
	doneAt    time.Time // when nothing was left to compare
	hungUp    bool
	resting   bool
	restart   bool
	diffTried bool
	halt      halt
	exit      *launch.Exit // nil if wsxd stopped the game
	result    *Result
}

func (r *replayer) newAttempt(allStates bool) (a *attempt, err error) {
	a = &attempt{
		replayer: r, allStates: allStates, result: &Result{Notes: r.recordingNotes()},
		recordingDir: filepath.Join(os.TempDir(), "wsxd-replay-"+rand.Text()),
	}
	a.session = game.NewSession(game.Config{
		Now: func() time.Duration { return time.Since(r.startedAt) }, Log: zap.NewNop(), Machine: r.machine, DetailMemory: detailMemory,
		GameLog: func(text string) { fmt.Fprintln(&a.gameLog, text) },
		Recording: &recorder.Config{
			Dir: a.recordingDir, Limits: recorder.Limits{MaxBytes: recordingBytes}, States: allStates, OnError: a.noteRecordingError,
		},
	}, a)
	if a.checker, err = newChecker(r.Recording, r.playable); err != nil {
		return nil, err
	}
	inputs, err := wsr.NewCursor(r.Recording.Reader(), wsr.Inputs)
	if err != nil {
		return nil, err
	}
	a.feeder = newFeeder(inputs, r.playable.last)
	return a, nil
}

// noteRecordingError passes over missing states, since the ticks can be compared without.
func (a *attempt) noteRecordingError(err error) {
	if !errors.Is(err, recorder.ErrStatesMissing) {
		a.recordingErr = err
	}
}

func (a *attempt) discard() { os.RemoveAll(a.recordingDir) }

func (a *attempt) run(ctx context.Context) error {
	server, err := gamesock.Listen(gamesock.Config{Address: a.Socket, Version: version.Number})
	if err != nil {
		return err
	}
	defer server.Close()
	defer a.session.Close()
	a.token = server.Token()
	launched, err := a.start(launch.Config{
		Args: a.Game, Socket: server.Address(), Fallback: server.Fallback(), Token: a.token, Env: []string{"WSXD_REPLAY=1"},
		Copy: &a.gameLog, Stdout: os.Stderr, NoStdin: a.Commands != nil, Contained: true,
	})
	if err != nil {
		return err
	}
	a.loop(ctx, server, launched)
	launched.Stop(stopGrace) // after its exit too, for what a launcher left running
	if a.exit != nil && a.exit.Interrupted {
		a.halt = haltedByUser
	}
	if !a.restart {
		a.conclude()
	}
	return nil
}

func (a *attempt) loop(ctx context.Context, server *gamesock.Server, launched process) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	a.heardAt = time.Now()
	exited := launched.Done()
	var drained <-chan struct{}
	for !a.restart {
		impatient, now := a.session.Advance(), time.Now()
		wake := a.advance(now)
		if soon := now.Add(retryAfter); impatient && (wake.IsZero() || soon.Before(wake)) {
			wake = soon
		}
		if a.halt != running {
			return
		}
		if timer.Stop(); !wake.IsZero() {
			timer.Reset(time.Until(wake))
		}
		var commands <-chan Command
		if a.takesCommands() {
			commands = a.Commands
		}
		select {
		case batch := <-server.Batches():
			for _, message := range batch.Messages {
				a.handle(batch.Conn, message)
			}
		case command, open := <-commands:
			a.heardAt, a.commandsEnded = time.Now(), !open
			if open {
				a.obey(command)
			}
		case <-exited:
			exited, drained, a.exit = nil, server.Drained(), new(launched.Wait())
		case <-drained:
			return
		case <-ctx.Done():
			a.halt = haltedByUser
		case <-timer.C:
		}
	}
}

// advance does what is due, and returns when more will be, or the zero time.
func (a *attempt) advance(now time.Time) time.Time {
	if a.halt != running {
		return time.Time{}
	}
	if a.match != nil && !a.over() && !a.feeder.ended {
		if wake, waiting := a.pace(now); waiting {
			return wake
		}
	}
	deadline, reason := a.heardAt.Add(a.Timeout), haltedSilent
	if a.over() || !a.checker.loaded {
		if a.doneAt.IsZero() {
			a.doneAt = now
		}
		deadline, reason = a.doneAt.Add(exitGrace), haltedLingering
	}
	if !now.Before(deadline) {
		a.halt = reason
	}
	return deadline
}

// pace feeds the game. It reports waiting unless the game owes the next step.
func (a *attempt) pace(now time.Time) (wake time.Time, waiting bool) {
	f := a.feeder
	if a.NoInputs {
		return wake, false
	}
	if len(f.inFlight) == 0 && f.loaded {
		a.heardAt = now // the silence so far was ours
	}
	if f.ranUnasked && (a.Pace.Paused || a.Pace.RunTo != nil) {
		a.Pace = Pace{Speed: a.Pace.Speed}
		a.notify("not paused: the game plays on without waiting for its inputs, so a replay cannot hold it")
	}
	wake = f.feed(now, &a.Pace, a.session.Send)
	switch {
	case a.atRest():
		a.rest()
		return time.Time{}, true
	case !wake.IsZero():
		return wake, now.Sub(a.heardAt) < a.Timeout
	case f.loaded || a.Pace.Paused:
		return wake, false
	}
	if wake = a.heardAt.Add(lastAnswers); (len(f.inFlight) > 0 || a.session.Pulling()) && now.Before(wake) {
		return wake, true
	}
	if f.ended = a.session.Send(gamesock.ReplayEnd{}); !f.ended {
		return now.Add(retryAfter), now.Sub(a.heardAt) < a.Timeout
	}
	return wake, false
}

func (a *attempt) rest() {
	switch {
	case a.Commands == nil || a.commandsEnded:
		a.halt = haltedByUser // nobody is left to resume
	case a.resting:
	case a.feeder.reached < 0:
		a.notify("paused before the first tick")
	default:
		a.notify("paused after tick %d", a.feeder.reached)
	}
	a.resting = true
}

func (a *attempt) handle(conn game.Conn, message gamesock.Message) {
	if a.halt != running || a.hungUp {
		return
	}
	if begin, ok := message.(*gamesock.Begin); ok && a.match != nil {
		a.session.Stop() // a recording is of one match
	} else if ok && !a.admitMatch(begin) {
		return
	}
	a.session.Handle(conn, message)
	switch m := message.(type) {
	case *gamesock.Hello:
		a.greet(m)
	case *gamesock.Closed:
		a.hungUp = a.match != nil
	case *gamesock.Tick:
		if a.match == nil {
			return
		}
		a.feeder.acknowledge(m.Tick)
	case *gamesock.BadLine, *gamesock.Log, *gamesock.Join, *gamesock.Leave, *gamesock.Members, *gamesock.Packet:
		return // these show no progress
	}
	a.heardAt = time.Now()
}

// over reports whether the game's match has ended.
func (a *attempt) over() bool { return a.match != nil && a.match.EndReason != "" }
