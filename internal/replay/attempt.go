package replay

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const (
	// lastAnswers is how long replay-end waits for the last tick and pulled states.
	lastAnswers = 3 * time.Second
	// exitGrace is how long a game that has nothing more to play may take to exit.
	exitGrace = 5 * time.Second
	// stopGrace is how long it may take once it is told to.
	stopGrace = 2 * time.Second
	// hangUpAfter is how much of that passes before its socket is closed.
	hangUpAfter = 200 * time.Millisecond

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
	haltedDrillOver
)

// attempt is one launch of the game.
type attempt struct {
	*replayer
	connection
	pass
	// allStates records the state of every tick.
	allStates bool
	gameLog   logTail
	// recordingDir is temporary. It holds this run's recording, for its bundle and for comparing repeats.
	recordingDir string
	// pair is nil unless a reference runs beside the game.
	pair *pair
	// drill, if not nil, feeds and checks the game in place of the feeder and the checker.
	drill *drill
}

// pass is one way through the recording. A launch has several only if a debugger runs its game again.
type pass struct {
	session *game.Session
	// match is nil until the game's begin was admitted.
	match   *game.Match
	feeder  *feeder
	checker *checker
	// byStates is nil unless the recorded states stand in for hashes of another version.
	byStates     *keptStates
	recordingErr error
	// recordedStates lists, from a divergence on, the ticks whose state the recording has.
	recordedStates []uint32
	// postponed is the evidence against the recording, until it is known whether the reference gives better.
	postponed *game.Draft
	stop      breakState
	back      wayBack
	// largestTick is the most bytes that came with one, in a synctest.
	largestTick int

	heardAt   time.Time
	doneAt    time.Time // when nothing was left to compare
	hungUp    bool
	resting   bool
	restart   bool
	diffTried bool
	halt      halt
	result    *Result
}

func (r *replayer) newAttempt(allStates bool) (*attempt, error) {
	a := &attempt{replayer: r, allStates: allStates, recordingDir: filepath.Join(os.TempDir(), "wsxd-replay-"+rand.Text())}
	return a, a.newPass()
}

// newPass changes nothing if it fails.
func (a *attempt) newPass() error {
	checker, err := newChecker(a.Recording, a.playable)
	if err != nil {
		return err
	}
	inputs, err := wsr.NewCursor(a.Recording.Reader(), wsr.Inputs)
	if err != nil {
		return err
	}
	cfg := game.Config{
		Now: func() time.Duration { return time.Since(a.startedAt) }, Log: zap.NewNop(), Machine: a.machine, DetailMemory: detailMemory,
		GameLog: func(text string) { fmt.Fprintln(&a.gameLog, text) },
	}
	if a.drill == nil && (!a.unbundled || a.SyncTest != nil) {
		cfg.Recording = &recorder.Config{
			Dir: a.recordingDir, Limits: recorder.Limits{MaxBytes: recordingBytes}, States: a.allStates, OnError: a.noteRecordingError,
		}
	}
	a.pass = pass{
		session: game.NewSession(cfg, a), checker: checker, feeder: newFeeder(inputs, a.playable.last, a.mayFeed),
		result: &Result{Notes: a.recordingNotes()}, heardAt: time.Now(),
	}
	return nil
}

// mayFeed is asked before each input is sent, and again until it is. It may send what must precede that.
func (a *attempt) mayFeed(tick uint32) bool {
	a.keepWayBack()
	return (a.pair == nil || a.pair.mayFeed(a)) && a.prepareBreak(tick)
}

// noteRecordingError passes over missing states, since the ticks can be compared without.
func (a *attempt) noteRecordingError(err error) {
	if !errors.Is(err, recorder.ErrStatesMissing) {
		a.recordingErr = err
	}
}

func (a *attempt) discard() { os.RemoveAll(a.recordingDir) }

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
	if a.over() || !a.checker.loaded || a.drill != nil && a.feeder.ended {
		if a.doneAt.IsZero() {
			a.doneAt = now
		}
		deadline, reason = a.doneAt.Add(a.patience(exitGrace)), haltedLingering
		if a.drill != nil && a.drill.ended() && !a.drill.exitMatters() {
			if deadline, reason = a.doneAt.Add(drillExitGrace), haltedDrillOver; a.over() {
				deadline = now
			}
		} else if a.observer != nil && !a.checker.loaded && !a.session.Pulling() {
			deadline, reason = a.doneAt.Add(drillExitGrace), haltedDrillOver // it has told all that was wanted
		}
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
	if a.drill != nil {
		return a.drill.pace(now)
	}
	if a.back.target != nil && !a.goBack() {
		return now.Add(retryAfter), now.Sub(a.heardAt) < a.Timeout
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
	case a.stop.holdFile != "":
		return now.Add(lookForRelease), true
	case a.atRest():
		a.rest()
		return time.Time{}, true
	case !wake.IsZero():
		return wake, now.Sub(a.heardAt) < a.Timeout
	case f.loaded || a.Pace.Paused:
		return wake, false
	}
	if wake = a.heardAt.Add(a.patience(lastAnswers)); (len(f.inFlight) > 0 || a.session.Pulling()) && now.Before(wake) {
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
	if _, hello := message.(*gamesock.Hello); hello && a.Break != nil && a.session.Hello != nil {
		a.runAgain()
	}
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
		if a.drill == nil {
			a.feeder.acknowledge(m.Tick)
		}
	case *gamesock.Snapshot:
		if !a.takeSnapshot(m) {
			return
		}
	case *gamesock.BadLine:
		if m.Type == "snapshot" {
			a.takeSnapshot(&gamesock.Snapshot{Error: "its snapshot was refused: " + m.Err.Error()})
		}
		return
	case *gamesock.Log, *gamesock.Join, *gamesock.Leave, *gamesock.Members, *gamesock.Packet:
		return // these show no progress
	}
	a.heardAt = time.Now()
}

// takeSnapshot reports whether one was asked for.
func (a *attempt) takeSnapshot(m *gamesock.Snapshot) bool {
	if a.drill != nil {
		return a.drill.take(m)
	}
	return a.shelve(m)
}

// over reports whether the game's match has ended.
func (a *attempt) over() bool { return a.match != nil && a.match.EndReason != "" }
