package replay

import (
	"slices"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/timeline"
)

// This file makes an attempt the game.Comparer of its session.

func (a *attempt) Begin(m *game.Match) {
	recorded := &a.Recording.Header
	if a.match = m; a.drill != nil {
		return
	}
	a.checker.comparing = recorded.HashVersion == m.Begin.HashVersion
	a.checker.inputsGiven = !a.NoInputs
	a.checker.WithMods = compare.SameContributors(recorded.Contributors, m.Begin.Contributors)
	switch {
	case !a.checker.comparing && a.Bisect && a.pair == nil:
		a.byStates = newKeptStates(a.Recording, a.Epsilon)
	case !a.checker.comparing && a.pair == nil:
		a.notify("playing without comparing: the hash versions differ")
	case a.checker.comparing && !a.checker.WithMods:
		a.note("Only the engine hash is compared: the game has other contributors than the recording.")
	}
	if !slices.Equal(recorded.Compare, m.Begin.Compare) {
		a.note("Traces are not compared: the game has another list to compare than the recording.")
	}
	if a.checker.blind = a.observer != nil; a.checker.blind {
		a.observer.Begin(m)
	}
	if m.Begin.Pull {
		a.feeder.leaveTimeToPull()
	}
}

func (a *attempt) Tick(m *game.Match, frame *game.Frame) {
	if a.SyncTest != nil {
		a.keepRunUpOnly(frame)
	}
	if a.drill != nil {
		a.drill.check(frame)
		return
	}
	if a.playsAgain(frame) {
		return
	}
	// Unlike a live match, a replay can wait for the disk.
	m.Recorder.CatchUp()
	if frame.Tick > a.playable.last {
		a.checker.skipTo(frame.Tick)
		return
	}
	if a.allStates && !frame.Sent.State.HasDetail() && m.Begin.Pull {
		a.session.Pin(m, frame.Tick) // the answer is recorded
	}
	if slices.Contains(a.DumpAt, frame.Tick) && !a.hasDump(frame.Tick) {
		a.dump(frame.Tick, a.DumpTo)
	}
	if a.session.Totals.Ticks == 1 && !m.MissedStart {
		a.checker.Starts = append(a.checker.Starts, frame.Tick)
	}
	if a.observer != nil {
		a.observe(frame)
	}
	if a.checker.check(frame) {
		if a.back.loaded {
			a.distrust(frame.Tick, "the game differs from the recording after it loaded a snapshot, which may be why")
			return
		}
		a.diverge()
	}
	a.diffWithRecording(frame.Tick)
	if a.byStates != nil {
		a.checkByState(frame.Tick)
	}
	if a.pair != nil {
		a.pair.take(a, frame)
	}
}

// keepRunUpOnly sizes the history for a bundle's run-up, so that a long synctest takes the memory of a short one.
func (a *attempt) keepRunUpOnly(frame *game.Frame) {
	const least = 2 << 20
	if size := 1 + frame.Sent.State.Size() + len(frame.Sent.Trace) + len(frame.Sent.Input); size > a.largestTick {
		a.largestTick = size
		a.session.Kept.SetLimit(min(least+2*timeline.RunUp*size, detailMemory))
	}
}

// withState calls use at once if the tick's state was pushed, and else when the game answers or the run ends.
func (a *attempt) withState(tick uint32, use func(*game.Pin)) {
	p := a.session.Pin(a.match, tick)
	p.WhenReady(func() { use(p) })
}

func (a *attempt) Stage(*game.Match) game.Stage {
	if a.session.Pulling() || a.pair != nil {
		return game.Working
	}
	return game.Finished
}

func (a *attempt) End(*game.Match)    { a.session.Stop() }
func (a *attempt) Resume(*game.Match) {}
func (a *attempt) Forget(*game.Match) {}
