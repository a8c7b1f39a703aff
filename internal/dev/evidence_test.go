package dev

import (
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
)

// Games with one hash may still differ in what is not hashed, so each must get its own origin.
func TestSharedSearchKeepsEachGamesOrigin(t *testing.T) {
	r := newRoom(t, false, 0)
	strayFrom := func(from uint32) func(*gamesock.Tick) {
		return func(tick *gamesock.Tick) {
			if tick.Watch = []byte(`{"cache":0}`); tick.Tick >= from {
				tick.Watch = []byte(`{"cache":1}`)
			}
		}
	}
	odd, a, twin, b := r.begun(), r.begun(), r.begun(), r.begun()
	odd.play(seeded(1).wrongFrom(40), 1, 60, strayFrom(100))
	a.play(seeded(1), 1, 60, strayFrom(20))
	twin.play(seeded(1), 1, 60, strayFrom(20))
	b.play(seeded(1), 1, 60, strayFrom(30))
	r.wait(time.Minute)
	for name, want := range map[string]uint32{"game-2": 20, "game-3": 20, "game-4": 30} {
		if origin := r.reports[name].Origin; origin == nil || origin.Tick != want {
			t.Errorf("%s has the origin %+v, want tick %d", name, origin, want)
		}
	}
}
