package dev

import (
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game/gamesock"
)

func TestInSyncSaysWhatWentUncompared(t *testing.T) {
	traced := func(b *gamesock.Begin) { b.Compare = []string{"trace"} }
	r := newRoom(t, true, 0)
	a, b := r.begun(traced), r.begun(traced)
	a.play(seeded(1), 1, 20).end()
	b.play(seeded(1), 1, 20, func(tick *gamesock.Tick) { tick.Partial = tick.Tick > 17 }).end()
	r.wait(time.Minute)

	a.begin(traced)
	b.begin().play(seeded(1), 1, 20)
	a.play(seeded(1), 1, 20)
	r.mustSay(status.InSync, `other lists in "compare"`)
	r.finish()
	r.mustSay(status.InSync, `All 2 plays were in sync. In play 1 of "m": The trace went uncompared in 3 of game-2's ticks`)
}
