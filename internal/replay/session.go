package replay

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/launch"
	"github.com/wsxd/wsxd/internal/game/match"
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

// session is one launch of the game.
type session struct {
	*replayer
	tapeStates bool

	server  *gamesock.Server
	conn    *gamesock.Conn
	hello   *gamesock.Hello
	match   *match.Match
	feeder  *feeder
	checker *checker
	evidence

	heardAt   time.Time
	doneAt    time.Time // when nothing was left to compare
	matchOver bool
	hungUp    bool
	resting   bool
	restart   bool
	halt      halt
	exit      *launch.Exit // nil if wsxd stopped the game
	refused   int
	result    *Result
}

func (s *session) run(ctx context.Context) (err error) {
	s.result = &Result{Notes: s.recordingNotes()}
	if s.checker, err = newChecker(s.Recording, s.playable); err != nil {
		return err
	}
	inputs, err := wsr.NewCursor(s.Recording.Reader(), wsr.Inputs)
	if err != nil {
		return err
	}
	s.feeder = newFeeder(inputs, s.playable.last)
	if s.server, err = gamesock.Listen(gamesock.Config{Address: s.Socket, Version: version.Number}); err != nil {
		return err
	}
	defer s.server.Close()
	game, err := s.start(launch.Config{
		Args: s.Game, Socket: s.server.Address(), Token: s.server.Token(), Env: []string{"WSXD_REPLAY=1"},
		Copy: &s.gameLog, Stdout: os.Stderr, NoStdin: s.Commands != nil,
	})
	if err != nil {
		return err
	}
	s.loop(ctx, game)
	if s.exit == nil {
		game.Stop(stopGrace)
	} else if s.exit.Interrupted {
		s.halt = haltedByUser
	}
	if !s.restart {
		s.giveUpPulls()
		s.conclude()
	}
	return nil
}

func (s *session) loop(ctx context.Context, game process) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	s.heardAt = time.Now()
	exited := game.Done()
	var drained <-chan struct{}
	for !s.restart {
		wake := s.advance(time.Now())
		if s.halt != running {
			return
		}
		if timer.Stop(); !wake.IsZero() {
			timer.Reset(time.Until(wake))
		}
		var commands <-chan Command
		if s.takesCommands() {
			commands = s.Commands
		}
		select {
		case batch := <-s.server.Batches():
			s.handleBatch(batch)
		case command, open := <-commands:
			s.heardAt, s.commandsEnded = time.Now(), !open
			if open {
				s.obey(command)
			}
		case <-exited:
			exited, drained, s.exit = nil, s.server.Drained(), new(game.Wait())
		case <-drained:
			return
		case <-ctx.Done():
			s.halt = haltedByUser
		case <-timer.C:
		}
	}
}

// advance does what is due, and returns when more will be, or the zero time.
func (s *session) advance(now time.Time) time.Time {
	if s.halt != running {
		return time.Time{}
	}
	if s.match != nil && !s.hungUp && !s.matchOver && !s.feeder.ended {
		if wake, waiting := s.pace(now); waiting {
			return wake
		}
	}
	deadline, reason := s.heardAt.Add(s.Timeout), haltedSilent
	if s.hungUp || s.matchOver || !s.checker.loaded {
		if s.doneAt.IsZero() {
			s.doneAt = now
		}
		deadline, reason = s.doneAt.Add(exitGrace), haltedLingering
	}
	if !now.Before(deadline) {
		s.halt = reason
	}
	return deadline
}

// pace feeds the game. It reports waiting unless the game owes the next step.
func (s *session) pace(now time.Time) (wake time.Time, waiting bool) {
	f := s.feeder
	if s.NoInputs {
		return wake, false
	}
	if len(f.inFlight) == 0 && f.loaded {
		s.heardAt = now // the silence so far was ours
	}
	wake = f.feed(now, &s.Pace, s.conn.Send)
	switch {
	case s.atRest():
		s.rest()
		return time.Time{}, true
	case !wake.IsZero():
		return wake, now.Sub(s.heardAt) < s.Timeout
	case f.loaded || s.Pace.Paused:
		return wake, false
	}
	if wake = s.heardAt.Add(lastAnswers); len(f.inFlight)+len(s.pulls) > 0 && now.Before(wake) {
		return wake, true
	}
	if f.ended = s.conn.Send(gamesock.ReplayEnd{}); !f.ended {
		return now.Add(retryAfter), now.Sub(s.heardAt) < s.Timeout
	}
	return wake, false
}

func (s *session) rest() {
	switch {
	case s.Commands == nil || s.commandsEnded:
		s.halt = haltedByUser // nobody is left to resume
	case s.resting:
	case s.feeder.reached < 0:
		s.notify("paused before the first tick")
	default:
		s.notify("paused after tick %d", s.feeder.reached)
	}
	s.resting = true
}

func (s *session) handleBatch(batch gamesock.Batch) {
	for _, message := range batch.Messages {
		if _, closed := message.(*gamesock.Closed); closed {
			batch.Conn.Close()
			s.hungUp = s.match != nil
		} else if s.halt == running && !s.hungUp {
			s.conn = batch.Conn
			s.reject(message.LineNumber(), s.handle(message))
		}
	}
}

func (s *session) handle(message gamesock.Message) error {
	switch m := message.(type) {
	case *gamesock.Hello:
		s.greet(m)
	case *gamesock.Begin:
		if s.match != nil {
			s.matchOver = true // a recording is of one match
			return nil
		}
		s.begin(m)
	case *gamesock.BadLine:
		if s.match != nil {
			s.match.Spoil(m)
		}
		return m.Err
	case *gamesock.Log:
		fmt.Fprintln(&s.gameLog, m.Text)
		return nil
	case *gamesock.Tick, *gamesock.Confirm, *gamesock.Detail, *gamesock.Check, *gamesock.End:
		if s.match == nil {
			return errNoBegin
		}
		err := s.handleInMatch(message)
		s.heardAt = time.Now()
		return err
	default:
		return nil // there are no peers in a replay
	}
	s.heardAt = time.Now()
	return nil
}

func (s *session) handleInMatch(message gamesock.Message) (err error) {
	if detail, ok := message.(*gamesock.Detail); ok {
		s.answerPull(detail)
	}
	if s.matchOver {
		return nil
	}
	var final []match.Frame
	switch m := message.(type) {
	case *gamesock.Tick:
		final, err = s.match.Add(m)
		s.feeder.acknowledge(m.Tick)
	case *gamesock.Confirm:
		final = s.match.Confirm(m.Tick)
	case *gamesock.Check:
		s.keepCheck(m)
	case *gamesock.End:
		s.matchOver = true
	}
	for i := range final {
		s.take(&final[i])
	}
	return err
}

func (s *session) take(frame *match.Frame) {
	if frame.Tick > s.playable.last {
		s.checker.skipTo(frame.Tick)
		return
	}
	tick := wsr.Tick{Tick: frame.Tick, State: frame.State}
	s.keep(frame, &tick)
	if s.checker.check(&tick) {
		s.diverge(tick)
	}
	s.diffWithRecording(tick.Tick)
}

// reject tells the game, and the user too, since a game that replays may not read errors.
func (s *session) reject(line uint64, err error) {
	if err == nil {
		return
	}
	s.conn.Reject(line, err)
	if s.refused++; s.refused == 1 {
		s.note("The game's line %d was refused: %v", line, err)
	}
}
