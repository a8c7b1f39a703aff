package samplegame

import (
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/game/gamesock"
)

func TestEachKindOfLoadShowsOnlyItsOwnBug(t *testing.T) {
	const savedAt = 130
	recording := play(t, Options{Seed: 5, Players: 3, LastTick: 160}, nil)
	before, after := inputsOf(recording.ticks[:savedAt]), inputsOf(recording.ticks[savedAt:])
	t.Setenv("WSXD_REPLAY", "1")
	for bug, want := range map[Bug][2]uint32{"": {}, RollbackLeak: {savedAt + 1, 0}, BadLoad: {0, savedAt + 1}} {
		replay := func(script ...[]gamesock.Reply) *heard {
			recording.script = slices.Concat(script...)
			return play(t, Options{Players: 1, Bug: bug, SnapshotBytes: 5000}, recording)
		}
		straight := replay(before, []gamesock.Reply{gamesock.Save{}}, after)
		saved := straight.snapshots[0]
		if tick := firstDifference(t, recording, straight); tick != 0 || saved.Tick != savedAt || len(saved.Data) != 5000 {
			t.Errorf("%q: a straight replay differs at tick %d, and saves %d bytes at tick %d", bug, tick, len(saved.Data), saved.Tick)
		}
		load := []gamesock.Reply{gamesock.Load{Tick: saved.Tick, Data: saved.Data}}
		again, fresh := replay(before, after, load, after), replay(load, after)
		if got := [2]uint32{firstDifference(t, recording, again), firstDifference(t, recording, fresh)}; got != want {
			t.Errorf("%q: loads in the same process and in a new one differ at %v, want %v", bug, got, want)
		}
		if bug == "" && len(again.failedAt)+len(fresh.failedAt) > 0 {
			t.Errorf("its own check failed at %v and %v", again.failedAt, fresh.failedAt)
		}
		cut := replay([]gamesock.Reply{gamesock.Load{Tick: saved.Tick, Data: saved.Data[:40]}}, before, after)
		if !strings.Contains(cut.snapshots[0].Error, "cut short") || firstDifference(t, recording, cut) != 0 {
			t.Errorf("%q: a cut snapshot gives %+v, or changes the game", bug, cut.snapshots[0])
		}
	}
}

func FuzzLoad(f *testing.F) {
	newGame := func() *game {
		start := setup{Players: 2}
		return &game{sim: simulation{world: newWorld(start)}, server: simulation{world: newWorld(start)}, setup: start}
	}
	saved, _ := newGame().save()
	f.Add(saved)
	f.Fuzz(func(_ *testing.T, data []byte) {
		if g := newGame(); g.load(0, data) == nil {
			g.sim.step(botInputs(g.setup, 1))
		}
	})
}

func TestTheLocaleBugFollowsTheEnvironment(t *testing.T) {
	options := Options{Seed: 5, Players: 1, LastTick: 3, BugTick: 2}
	clean := play(t, options, nil)
	options.Bug = Locale
	for settings, want := range map[[3]string]uint32{
		{"en_GB.UTF-8", "sv_SE", "sv_SE"}: 0,
		{"", "de_DE@euro", "en_US"}:       2,
		{"", "", "en_US.UTF-8"}:           0,
		{"", "", "xx_YY"}:                 2,
		{"C.UTF-8", "", "sv_SE"}:          0,
		{"", "", "C.UTF-8"}:               2,
		{"", "", ""}:                      2,
	} {
		for i, name := range []string{"LC_ALL", "LC_MESSAGES", "LANG"} {
			t.Setenv(name, settings[i])
		}
		if got := firstDifference(t, clean, play(t, options, nil)); got != want {
			t.Errorf("%q: differs at tick %d, want %d", settings, got, want)
		}
	}
}
