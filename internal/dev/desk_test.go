package dev

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
)

func TestEachGameIsToldOnceOfTheTrueTickInAnyOrder(t *testing.T) {
	const last = 40
	for seed := range uint64(15) {
		random, r := rand.New(rand.NewPCG(seed, 2)), newRoom(t, false, 0)
		games, bug := make([]*player, 2+random.IntN(3)), 1+random.Uint32N(last)
		for i := range games {
			games[i] = r.begun()
		}
		for at := make([]uint32, len(games)); slices.Min(at) < last; {
			i, w := random.IntN(len(games)), seeded(1)
			if i == 0 {
				w = w.wrongFrom(bug)
			}
			from := at[i] + 1
			at[i] = min(last, from+random.Uint32N(20))
			games[i].play(w, from, at[i])
			r.wait([]time.Duration{0, 50 * time.Millisecond, time.Minute}[random.IntN(3)])
		}
		r.wait(time.Minute)
		for i, p := range games {
			if len(p.desyncs) != 1 || len(p.bundles) != 1 || p.desyncs[0].Tick != bug || !p.desyncs[0].Exact {
				t.Fatalf("seed %d: game %d got %+v and %+v, want tick %d", seed, i, p.desyncs, p.bundles, bug)
			}
			if suspect := p.bundles[0].Suspect; suspect != "unknown" && (len(games) == 2 || (suspect == "us") != (i == 0)) {
				t.Fatalf("seed %d: game %d of %d suspects %s", seed, i, len(games), suspect)
			}
		}
	}
}

func TestTheVote(t *testing.T) {
	plain := func(*gamesock.Begin) {}
	spectator, authority := func(b *gamesock.Begin) { b.Spectator = true }, func(b *gamesock.Begin) { b.Authority = true }
	for name, c := range map[string]struct {
		odd, third func(*gamesock.Begin)
		thirdUpTo  uint32
		suspect    string
		printed    string
	}{
		"majority":               {plain, plain, 40, "us", "Suspect: game-1\n"},
		"spectator":              {plain, spectator, 40, "unknown", "As game-1"},
		"authority":              {authority, plain, 40, "them", "Suspect: game-2, game-3\n"},
		"authority is not heard": {plain, authority, 5, "unknown", "As game-1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRoom(t, false, 0)
			odd, second, third := r.begun(c.odd), r.begun(), r.begun(c.third)
			odd.play(seeded(1).wrongFrom(20), 1, 40)
			second.play(seeded(1), 1, 40)
			r.wait(100 * time.Millisecond)
			third.play(seeded(1), 1, c.thirdUpTo)
			r.wait(4 * time.Second)
			odd.mustBeTold(20, c.suspect)
			r.mustSay(status.Desync, c.printed)
			if a, b := r.reports["game-1"], r.reports["game-2"]; a.Incident != b.Incident {
				t.Errorf("the incidents are %s and %s", a.Incident, b.Incident)
			}
		})
	}
}

func TestABreakpointHasNoDeadline(t *testing.T) {
	r, pulls := newRoom(t, false, 0), func(b *gamesock.Begin) { b.Pull = true }
	right, wrong := seeded(1), seeded(1).wrongFrom(30)
	ahead, behind := r.begun(pulls), r.begun(pulls)
	ahead.play(right, 1, 100, bare)
	behind.play(wrong, 1, 10, bare)
	if r.wait(24 * time.Hour); ahead.keep == nil || *ahead.keep != 10 {
		t.Fatalf("the game ahead is to keep from %v", ahead.keep)
	}
	answer := func(p *player, w world) {
		for _, tick := range p.wanted {
			p.send(&gamesock.Detail{Tick: tick, Detail: w.detail(tick)})
		}
	}
	answer(behind.play(wrong, 11, 50, bare), wrong)
	if r.wait(24 * time.Hour); len(behind.desyncs) != 1 || len(behind.bundles) != 0 {
		t.Fatalf("while the other stands still, the game got %v and %v", behind.desyncs, behind.bundles)
	}
	answer(ahead, right)
	r.wait(time.Second)
	behind.mustBeTold(30, "unknown")
	r.mustSay(status.Desync, "The bundle waits for game-1", "gold 1000030 -> 1500030")
}

func TestEvidenceForAStoppedGameOutlastsTheOthersPlayWithinBounds(t *testing.T) {
	r, padding := newRoom(t, false, 0), strings.Repeat("x", 4000)
	padded := func(tick *gamesock.Tick) {
		tick.Detail = fmt.Appendf(nil, `{"gold":%d,"pad":"%s"}`, tick.Engine, padding)
	}
	ahead, behind := r.begun(), r.begun()
	behind.play(seeded(1), 1, 10, padded)
	ahead.play(seeded(1), 1, 2000, padded)
	if kept := r.clients[0].session.Kept.Bytes(); kept > r.session.DetailMemory {
		t.Errorf("%d bytes are kept", kept)
	}
	behind.play(seeded(1).wrongFrom(20), 11, 40, padded)
	r.wait(time.Second)
	r.mustSay(status.Desync, "gold 1000020 -> 1500020")
}

func TestHashesLoseTheirMiddleAndSaySo(t *testing.T) {
	var h hashes
	state := &model.State{Contributors: make([]uint64, gamesock.MaxContributors)}
	h.add(0, state)
	last := uint32(2 * h.room)
	for tick := uint32(1); tick <= last; tick++ {
		h.add(tick, state)
	}
	for tick := range last + 1 {
		if kept, dropped := h.at(tick); kept == nil && (!dropped || tick < 1000 || tick > last-1000) {
			t.Fatalf("tick %d is gone; dropped: %t", tick, dropped)
		}
	}
	if len(h.list) > h.room {
		t.Errorf("%d are kept", len(h.list))
	}
}

func TestTheOriginIsFoundInTheHistories(t *testing.T) {
	r := newRoom(t, false, 0)
	for _, w := range []world{seeded(1), seeded(1).wrongFrom(30)} {
		r.begun().play(w, 1, 400, func(tick *gamesock.Tick) {
			if tick.Tick < 350 {
				tick.Engine = 1
			}
		})
	}
	r.wait(time.Second)
	for name, report := range r.reports {
		if report.Tick != 350 || report.Origin == nil || report.Origin.Tick != 30 || !report.Origin.Exact {
			t.Errorf("%s has tick %d and origin %+v", name, report.Tick, report.Origin)
		}
	}
	r.mustSay(status.Desync, "game-2's bundle")
}

func TestDeclarationsAreHonoured(t *testing.T) {
	t.Run("rollback", func(t *testing.T) {
		r, rollback := newRoom(t, false, 0), func(b *gamesock.Begin) { b.Rollback = true }
		r.begun(rollback).play(seeded(1), 1, 20).send(&gamesock.Confirm{Tick: 20})
		r.begun(rollback).play(seeded(1).wrongFrom(10), 1, 20).play(seeded(1), 10, 20).send(&gamesock.Confirm{Tick: 20})
		r.mustSay(status.InSync, "1 to 20")
	})
	t.Run("every", func(t *testing.T) {
		r := newRoom(t, false, 0)
		var p *player
		for _, terrain := range []world{seeded(1), seeded(1).wrongFrom(15)} {
			p = r.begun(func(b *gamesock.Begin) {
				b.Contributors = []model.Contributor{{Name: "terrain", Version: 1, Every: 10}}
			})
			p.play(seeded(1), 1, 40, func(tick *gamesock.Tick) {
				if tick.Tick%10 == 0 {
					tick.Contributors = []uint64{terrain(tick.Tick)}
				}
			})
		}
		r.wait(time.Second)
		if p.mustBeTold(20, "unknown"); p.desyncs[0].Exact || *p.desyncs[0].LastAgreedTick != 10 || p.desyncs[0].Contrib != "terrain" {
			t.Errorf("the verdict is %+v", p.desyncs[0])
		}
	})
	t.Run("compare", func(t *testing.T) {
		r, inputs := newRoom(t, false, 0), func(b *gamesock.Begin) { b.Compare = []string{"input"} }
		games := []*player{r.begun(inputs), r.begun(inputs), r.begun()}
		for i, p := range games {
			p.play(seeded(1), 1, 40, func(tick *gamesock.Tick) { tick.Input = fmt.Append(nil, i*int(tick.Tick/20)) })
		}
		r.wait(time.Second)
		if games[0].mustBeTold(20, "unknown"); len(games[2].desyncs) > 0 || !slices.Equal(games[0].desyncs[0].Differing, []string{"input"}) {
			t.Errorf("the verdicts are %+v and %+v", games[0].desyncs, games[2].desyncs)
		}
	})
	t.Run("hashVersion", func(t *testing.T) {
		r := newRoom(t, false, 0)
		for i := range uint32(4) {
			r.begun(func(b *gamesock.Begin) { b.HashVersion = 1 + i/2 }).play(seeded(uint64(i/2)), 1, 20)
		}
		r.mustSay(status.PartlyCompared, "another hash version")
	})
}

func TestWhatWasNotComparedDoesNotPass(t *testing.T) {
	for want, story := range map[string]func(a, b *player){
		"game-1 reached tick 50 and was compared only up to 30": func(a, b *player) {
			a.play(seeded(1), 1, 50)
			b.play(seeded(1), 1, 30)
		},
		"refused, shed": func(a, b *player) {
			a.play(seeded(1), 1, 50)
			b.play(seeded(1), 1, 30).play(seeded(1), 40, 50, func(tick *gamesock.Tick) { tick.Shed = 9 })
		},
		"no other game had any": func(a, b *player) {
			a.play(seeded(1), 1, 50)
			b.play(seeded(1), 60, 70)
		},
		"no tick that counts came from game-3": func(a, b *player) {
			a.play(seeded(1), 1, 50)
			b.play(seeded(1), 1, 50)
		},
	} {
		instances := 2 + strings.Count(want, "game-3")
		r := newRoom(t, true, instances)
		story(r.connect(1).begin(), r.connect(2).begin())
		if outcome := r.finish(); !strings.Contains(outcome.Unproven, want) || outcome.Status.Verdict == status.InSync {
			t.Errorf("want %q, got %q: %s", want, outcome.Unproven, outcome.Status.Summary)
		}
	}
}

func TestAGameThatPlaysOnAloneIsNotInSync(t *testing.T) {
	r := newRoom(t, false, 0)
	a := r.begun().play(seeded(1), 1, 10)
	r.begun().play(seeded(1), 1, 10)
	r.mustSay(status.InSync)
	for tick := uint32(11); tick < 20; tick++ {
		a.play(seeded(1), tick, tick)
		r.wait(time.Second)
	}
	r.mustSay(status.NotComparing, "compared only up to 10")
}

func TestOneProcessServesSeveralMatches(t *testing.T) {
	r := newRoom(t, false, 0)
	var servers []*player
	for match := range uint64(3) {
		id, w := func(b *gamesock.Begin) { b.Match = fmt.Sprint(match) }, seeded(match)
		servers = append(servers, r.connectAs(0, 7).begin(id).play(w, 1, 40))
		if match == 1 {
			w = w.wrongFrom(9)
		}
		r.begun(id).play(w, 1, 40)
	}
	r.wait(time.Second)
	if servers[1].mustBeTold(9, "unknown"); len(servers[0].desyncs)+len(servers[2].desyncs) > 0 {
		t.Error("another match was told")
	}
}

func TestCheckPausesOnlyTheGameThatWouldLoseStates(t *testing.T) {
	r := newRoom(t, true, 2)
	large := func(tick *gamesock.Tick) { tick.Detail = fmt.Appendf(nil, `["%050000d"]`, tick.Tick) }
	fast, slow, tick := r.connect(1).begin(), r.connect(2).begin(), uint32(0)
	for ; !fast.paused; fast.play(seeded(1), tick, tick, large) {
		if tick++; tick > 100 {
			t.Fatal("the game was not paused")
		}
	}
	if state, why := r.clients[0].session.Kept.State(game.Key{Serial: 1, Tick: tick}); !state.HasDetail() {
		t.Errorf("it was paused too late: %s", why)
	}
	if slow.play(seeded(1), 1, tick, large); fast.paused || slow.paused {
		t.Errorf("after catching up, paused are %t and %t", fast.paused, slow.paused)
	}
	fast.play(seeded(1), tick+1, 2*tick+2, large)
	if r.wait(2 * longestPause); fast.paused {
		t.Error("the game is held for good")
	}
}

func TestBundlesWaitForTheWriterWithinBounds(t *testing.T) {
	r := newRoom(t, false, 0)
	r.backlogged = true
	a, b := r.connect(0), r.connect(0)
	for range 2 * maxUnwritten {
		a.begin()
		b.begin().play(seeded(2), 1, 1).end()
		a.play(seeded(1), 1, 1).end()
		r.wait(time.Second)
	}
	if len(r.plays) > maxUnwritten+1 || len(a.bundles) > 0 {
		t.Fatalf("%d plays are open, and %d bundles written", len(r.plays), len(a.bundles))
	}
	r.backlogged = false
	if r.wait(time.Second); len(a.desyncs) != maxUnwritten || len(a.bundles) != maxUnwritten {
		t.Errorf("the game got %d verdicts and %d bundles", len(a.desyncs), len(a.bundles))
	}
}
