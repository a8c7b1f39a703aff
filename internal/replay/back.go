package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// This file takes a replay back to an earlier tick: by a snapshot if it can, and else by a restart.

const (
	// firstStride is how far apart saves are until the shelf is full.
	firstStride = 50
	// ticksRemembered bounds how far back a snapshot is used, since what follows it must be checked.
	ticksRemembered = 1 << 19
	// savePatience is how long going back waits for a silent game before it restarts that.
	savePatience = 10 * time.Second
)

type wayBack struct {
	shelf shelf
	// asked holds the ticks of the saves that the game owes.
	asked []uint32
	// played has the first version of the ticks after forgotten.
	played    []playedTick
	forgotten uint32
	// target is the tick to go back to, until the load is sent.
	target *uint32
	// settling is set once the save was sent whose answer shows that the game has caught up.
	settling bool
	loaded   bool
}

type playedTick struct {
	tick         uint32
	engine, mods uint64
}

// savesToGoBack leaves a replay that nobody steers as plain as can be.
func (a *attempt) savesToGoBack() bool {
	steered := a.steered || a.Pace.Paused || a.Pace.RunTo != nil || a.Pace.Speed != 0
	return steered && a.Commands != nil && !a.commandsEnded && a.result.Snapshots && !a.distrusted && a.pair == nil && !a.feeder.ranUnasked
}

// keepWayBack comes before each input.
func (a *attempt) keepWayBack() {
	b, previous := &a.back, a.feeder.previous
	if b.shelf.stride = max(b.shelf.stride, firstStride); previous != nil && a.savesToGoBack() && b.shelf.due(*previous) && a.askToSave() {
		b.shelf.ask(*previous)
	}
}

func (a *attempt) askToSave() bool {
	if len(a.back.asked) == shelfSaves || !a.session.Send(gamesock.Save{}) {
		return false
	}
	a.back.asked = append(a.back.asked, *a.feeder.previous)
	return true
}

// shelve reports whether the snapshot was asked for.
func (a *attempt) shelve(m *gamesock.Snapshot) bool {
	b := &a.back
	switch {
	case m.Error != "" && b.loaded:
		a.distrust(uint32(max(a.feeder.reached, 0)), "the game could not save or load: "+m.Error)
		return true
	case len(b.asked) == 0:
		return false
	case m.Error != "" || m.Tick != b.asked[0]:
		if !a.distrusted {
			a.notify("going back will restart the game, which did not save tick %d: %s", b.asked[0], cmp.Or(m.Error, "it saved another"))
		}
		a.distrusted = true
	case b.shelf.asked != nil && m.Tick <= *b.shelf.asked && (len(b.shelf.saves) == 0 || m.Tick > b.shelf.saves[len(b.shelf.saves)-1].tick):
		b.shelf.add(&save{m.Tick, m.Data})
	}
	b.asked = b.asked[1:]
	return true
}

// goBack reports whether the game is on its way from an earlier tick.
func (a *attempt) goBack() bool {
	b := &a.back
	from := b.shelf.before(*b.target)
	if from == nil || !a.savesToGoBack() || from.tick < b.forgotten || time.Since(a.heardAt) > savePatience {
		a.restart = true
		return false
	}
	if b.settling = b.settling || a.askToSave(); !b.settling || len(b.asked) > 0 {
		return false
	}
	if a.session.Settle(); a.restart || a.session.Pulling() {
		return false
	}
	inputs, err := wsr.NewCursor(a.Recording.Reader(), wsr.Inputs)
	if a.restart = err != nil; a.restart || !a.session.Send(gamesock.Load{Tick: from.tick, Data: from.data}) {
		return false
	}
	a.notify("going back by the snapshot of tick %d", from.tick)
	a.session.Rewind(from.tick)
	a.feeder.rewind(inputs, from.tick)
	b.target, b.settling, b.loaded = nil, false, true
	return true
}

// playsAgain reports a tick that has been checked before, and holds it to what it was then.
func (a *attempt) playsAgain(frame *game.Frame) bool {
	b, now := &a.back, playedTick{frame.Tick, frame.Engine, frame.Mods}
	if a.restart {
		return true
	}
	if n := len(b.played); n > 0 && frame.Tick <= b.played[n-1].tick {
		at, found := slices.BinarySearchFunc(b.played, frame.Tick, func(t playedTick, tick uint32) int { return cmp.Compare(t.tick, tick) })
		if found && b.played[at] != now {
			a.distrust(frame.Tick, "the game does not play as before once it has loaded a snapshot; `wsxd synctest` finds out why")
		}
		return true
	}
	if b.shelf.asked != nil {
		if len(b.played) == ticksRemembered {
			b.forgotten = b.played[ticksRemembered/2-1].tick
			b.played = slices.Delete(b.played, 0, ticksRemembered/2)
		}
		b.played = append(b.played, now)
	}
	return false
}

// distrust starts over without snapshots, up to where the user was heading.
func (a *attempt) distrust(tick uint32, why string) {
	if a.restart {
		return
	}
	a.notify("at tick %d %s", tick, why)
	if f := a.feeder; a.Pace.Paused && f.previous != nil {
		a.Pace = Pace{Speed: a.Pace.Speed, RunTo: new(*f.previous + min(a.Pace.steps, a.playable.last-*f.previous))}
	}
	a.distrusted, a.restart = true, true
}
