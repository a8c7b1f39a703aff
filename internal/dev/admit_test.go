package dev

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game/gamesock"
)

// In every round the editors stop, crash or just begin again, one at a time and in any order,
// while the others play the old round on. Rounds have other hashes, so any mix-up is an alarm.
func TestRestartingEditorsAreComparedOnlyWithinTheirRound(t *testing.T) {
	const rounds = 5
	for seed := range uint64(100) {
		random, r := rand.New(rand.NewPCG(seed, 1)), newRoom(t, false, 0)
		type editor struct {
			*player
			round uint64
			tick  uint32
		}
		editors := make([]editor, 2+random.IntN(3))
		playOn := func() {
			for i := range editors {
				if e := &editors[i]; e.player != nil && (e.tick == 0 || random.IntN(3) > 0) {
					from := e.tick + 1
					e.tick += 1 + random.Uint32N(9)
					e.play(seeded(e.round), from, e.tick, bare)
				}
			}
			r.wait([]time.Duration{0, 100 * time.Millisecond, 2 * time.Second, time.Hour}[random.IntN(4)])
		}
		for round := range uint64(rounds) {
			for _, i := range random.Perm(len(editors)) {
				e := &editors[i]
				switch way := random.IntN(5); {
				case e.player == nil:
					e.player = r.connect(0)
				case way == 0:
					e.end()
				case way == 1:
					e.end().crash()
					e.player = r.connect(0)
				case way == 2:
					e.crash()
					e.player = r.connectAs(0, e.pid)
				case way == 3:
					e.crash()
					e.player = r.connect(0)
				}
				e.round, e.tick = round, 0
				e.begin()
				playOn()
			}
		}
		outcome := r.finish()
		if outcome.Desync || outcome.Matches != rounds {
			t.Fatalf("seed %d: %d plays, %s\n%s", seed, outcome.Matches, outcome.Status.Summary, &r.printed)
		}
		for _, done := range r.recent {
			if n := uint64(len(editors)); done.Compared < n*(n-1)/2 {
				t.Fatalf("seed %d: %s\n%s", seed, done.summary, &r.printed)
			}
		}
		if len(r.clients) > len(editors) {
			t.Fatalf("seed %d: %d games are remembered", seed, len(r.clients))
		}
	}
}

func TestAGameThatStartsAnHourLaterIsCompared(t *testing.T) {
	r := newRoom(t, false, 0)
	first := r.begun().play(seeded(1), 1, 300)
	r.wait(time.Hour)
	r.mustSay(status.NothingCompared, "no game but game-1")
	r.begun().play(seeded(1).wrongFrom(40), 1, 60)
	r.wait(time.Second)
	r.mustSay(status.Desync, "game-1 began 1h0m0s before game-2")
	if first.mustBeTold(40, "unknown"); r.reports["game-1"].DifferenceCount != 1 {
		t.Errorf("the report is %+v", r.reports["game-1"])
	}
}

func TestAGameThatStartsAfterTheOtherEndedIsNot(t *testing.T) {
	for _, connectedBefore := range []bool{false, true} {
		r := newRoom(t, false, 0)
		var second *player
		if connectedBefore {
			second = r.connect(0)
		}
		r.begun().play(seeded(1), 1, 50).end()
		if connectedBefore {
			r.wait(2 * time.Second)
		} else {
			second = r.connect(0)
		}
		second.begin().play(seeded(2), 1, 50).end()
		if outcome := r.finish(); outcome.Desync || outcome.Unproven == "" {
			t.Errorf("the outcome is %+v", outcome)
		}
		r.mustSay(status.NothingCompared)
	}
}

func TestTheOrderInWhichConnectionsAreReadDoesNotMatter(t *testing.T) {
	r := newRoom(t, false, 0)
	a, b := r.connect(0), r.connect(0)
	for _, p := range []*player{a, b} {
		for round := range uint64(3) {
			p.begin().play(seeded(round), 1, 20).end()
			r.wait(20 * time.Millisecond)
		}
	}
	r.finish()
	r.mustSay(status.InSync, "All 3 plays")
}

func TestALateJoinerIsToldFromARestart(t *testing.T) {
	r := newRoom(t, false, 0)
	server := r.begun().play(seeded(1), 1, 300)
	r.begun().play(seeded(1), 1, 100).crash()
	r.wait(time.Minute)
	otherMap := r.begun(func(b *gamesock.Begin) { b.Setup = []byte(`{"map":2}`) }).play(seeded(2), 200, 210).end()
	r.begun().play(seeded(1).wrongFrom(250), 200, 300)
	r.wait(2 * time.Second)
	if server.mustBeTold(250, "unknown"); len(otherMap.desyncs) > 0 {
		t.Error("a game with another setup was compared")
	}
}

func TestAGameResumesItsOwnPlace(t *testing.T) {
	r := newRoom(t, false, 0)
	a, b, c := r.begun().play(seeded(1), 1, 100), r.begun().play(seeded(1), 1, 50), r.begun().play(seeded(1), 1, 70)
	b.crash()
	c.crash()
	r.wait(time.Minute)
	r.connectAs(0, b.pid).begin(resuming).play(seeded(1), 51, 100).end()
	r.connectAs(0, c.pid).begin(resuming).play(seeded(1), 60, 100).end()
	a.end()
	r.finish()
	r.mustSay(status.InSync, "game-4 is game-2", "game-5 is game-3", "from tick 1 to 100: game-1, game-2, game-3.")
}

func TestASaveThatAllResumeIsANewPlay(t *testing.T) {
	r := newRoom(t, false, 0)
	a, b := r.begun().play(seeded(1), 1, 100), r.begun().play(seeded(1), 1, 110)
	a.crash()
	b.crash()
	for range 2 {
		r.begun(resuming).play(seeded(2), 50, 120)
	}
	r.wait(time.Minute)
	r.mustSay(status.InSync, "from tick 50 to 120", "play 2")
}

func TestInstancesPairUpHoweverFarApartTheyRun(t *testing.T) {
	r := newRoom(t, true, 2)
	for instance := 1; instance <= 2; instance++ {
		for round := range uint64(3) {
			r.connect(instance).begin().play(seeded(round), 1, 20).end().crash()
		}
		r.noteExit(instance)
		r.wait(time.Hour)
	}
	if outcome := r.finish(); outcome.Unproven != "" {
		t.Error(outcome.Unproven)
	}
	r.mustSay(status.InSync, "All 3 plays")
}

func TestAnInstanceFarAheadIsNotPairedWrongly(t *testing.T) {
	r := newRoom(t, false, 2)
	ahead := r.connect(1)
	for round := range uint64(maxPlays + 2) {
		ahead.begin().play(seeded(round), 1, 1, bare).end()
	}
	r.Advance()
	r.connect(2).begin().play(seeded(0), 1, 1, bare).end()
	if r.Advance(); len(r.plays) > maxPlays+1 || r.finish().Desync {
		t.Errorf("%d plays are open: %s", len(r.plays), r.status().Summary)
	}
}

func TestLeftOverAtABreakpointIsPointedOut(t *testing.T) {
	r := newRoom(t, false, 0)
	r.begun().play(seeded(1), 1, 50)
	r.wait(5 * time.Second)
	r.begun().play(seeded(2), 1, 50)
	r.wait(5 * time.Second)
	r.mustSay(status.Desync, "game-1 began 5s before game-2. If it is left over")
}
