package replay

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
)

// lookForRelease is how often a hold's file is looked at.
const lookForRelease = 100 * time.Millisecond

// Break describes a replay under a debugger, which has the terminal and all the time that it wants.
type Break struct {
	// At is nil to stop at the first difference.
	At *Place
	// Ended takes the place of the replay's context once the debugger runs, since Ctrl-C is then not for wsxd.
	Ended context.Context
	// Stdout is the debugger's.
	Stdout *os.File
	// Controls, if not nil, starts reading commands for a game that cannot break and has no debugger.
	Controls func() <-chan Command
}

type breakState struct {
	reached bool
	// holdFile holds a game that cannot break for as long as it exists: the terminal is not ours to read.
	holdFile string
}

func (r *replayer) debug(ctx context.Context) (*Result, error) {
	place, first, err := r.locate(ctx)
	if place == nil {
		return first, err
	}
	if err := r.playable.check("the break at tick", place.Tick); err != nil {
		return nil, err
	}
	r.notify("the game will stop at %s", place)
	r.place, r.Reference, r.Timeout, r.debugged = place, nil, forever, true
	a, err := r.play(r.Break.Ended, false)
	if err != nil {
		return nil, err
	}
	a.discard()
	result := a.result
	if result.Break = place; first != nil {
		if result.Reference = first.Reference; result.Divergence != nil && first.Divergence != nil && result.Divergence.Tick == first.Divergence.Tick {
			result.Divergence = first.Divergence
		}
	}
	if !a.stop.reached {
		a.note("The game did not get as far as the break.")
	} else {
		result.Next = "Mend what the debugger showed, and replay without --break for a verdict."
	}
	return result, nil
}

// patience has no end under a debugger.
func (a *attempt) patience(usual time.Duration) time.Duration {
	if a.debugged {
		return forever
	}
	return usual
}

// prepareBreak reports whether the input of a tick may go.
func (a *attempt) prepareBreak(tick uint32) bool {
	switch s := &a.stop; {
	case a.place == nil || tick < a.place.Tick:
	case s.holdFile != "":
		if _, err := os.Stat(s.holdFile); err == nil {
			return false
		}
		s.holdFile = ""
	case s.reached:
	case slices.Contains(a.session.Hello.Can, gamesock.CanBreak):
		order := gamesock.Break{Tick: tick}
		if tick == a.place.Tick { // else the recording lacks that tick
			order.Entry = a.place.Entry
		}
		s.reached = a.session.Send(order)
		return s.reached
	case len(a.feeder.inFlight) > 0:
		return false // so that the user is told when the game is there
	default:
		s.reached = true
		return !a.holdBefore(tick)
	}
	return true
}

// holdBefore pauses a game whose client cannot break, and reports whether it did.
func (a *attempt) holdBefore(tick uint32) bool {
	const why = "the game's client cannot break (its hello lacks \"can\":[\"break\"]), so it is paused before tick %d"
	a.note("The game's client cannot break, so it was paused before tick %d. A newer client stops at the very place.", tick)
	if _, known := withoutDebugger(a.Game); !known && a.Break.Controls != nil {
		a.notify(why+": attach a debugger, set a breakpoint, and type step or resume", tick)
		if a.Pace.Paused = true; a.Commands == nil {
			a.Commands = a.Break.Controls()
		}
		return true
	}
	path := filepath.Join(a.recordingDir, "paused")
	err := os.MkdirAll(a.recordingDir, 0o700)
	if err == nil {
		err = os.WriteFile(path, nil, 0o600)
	}
	if err != nil {
		a.notify("the game's client cannot break, and it is not paused either: %v", err)
		return false
	}
	a.stop.holdFile = path
	a.notify(why+": interrupt it in the debugger, set a breakpoint, delete %s and continue", tick, path)
	return true
}

// runAgain starts over for a game that its debugger has launched anew.
func (a *attempt) runAgain() {
	before := a.session
	if err := a.newPass(); err != nil {
		a.notify("the replay cannot start over: %v", err)
		return
	}
	before.Close()
	a.notify("the game has started again, and so does the replay")
}
