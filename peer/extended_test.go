package peer

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// duo is two extended detectors on a link without delay.
type duo struct {
	a, b *rig
	// passes, unless nil, decides which packets arrive.
	passes func(from *rig, s sent) bool
	// evidence is what both provide.
	evidence []byte
}

func newDuo(t *testing.T, config Config) *duo {
	u := &duo{a: newRig(t, config, extendedKeys), b: newRig(t, config, extendedKeys), evidence: []byte("evidence")}
	u.a.begin("one")
	u.b.begin("one")
	u.exchange()
	return u
}

func (u *duo) answer(want Want) []byte {
	if u.evidence == nil {
		return nil
	}
	return append(slices.Clip(u.evidence), want.Question...)
}

func (u *duo) exchange() {
	for moved := true; moved; {
		moved = false
		for _, ends := range [][2]*rig{{u.a, u.b}, {u.b, u.a}} {
			from, to := ends[0], ends[1]
			for _, want := range eventsOf[Want](from.seen) {
				from.Provide(from.clock, want, u.answer(want))
			}
			from.seen = slices.DeleteFunc(from.seen, func(e Event) bool { _, is := e.(Want); return is })
			from.drain()
			outgoing := from.sent
			from.sent = nil
			for _, s := range outgoing {
				if moved = true; u.passes == nil || u.passes(from, s) {
					to.hear(s.decoded)
				}
			}
		}
	}
}

func (u *duo) wait(span time.Duration) {
	for range span / (10 * ms) {
		u.a.wait(10 * ms)
		u.b.wait(10 * ms)
		u.exchange()
	}
}

// play runs both games in step. A nil game stands still.
func (u *duo) play(a, b game, from, to uint32) {
	for tick := from; tick <= to; tick++ {
		u.wait(20 * ms)
		for r, g := range map[*rig]game{u.a: a, u.b: b} {
			if g != nil {
				r.Tick(r.clock, tick, new(g(tick)))
			}
		}
		u.exchange()
	}
}

func (u *duo) end() {
	u.a.End(u.a.clock)
	u.b.End(u.b.clock)
	u.exchange()
}

func blackout(*rig, sent) bool { return false }

func TestBeatsTravelWithBatches(t *testing.T) {
	u := newDuo(t, Config{})
	u.wait(130 * ms) // out of step with the beat
	u.play(seeded(1), seeded(1), 1, 100)
	times := map[proto.Kind][]time.Duration{}
	u.passes = func(from *rig, s sent) bool {
		if from == u.a {
			times[s.decoded.Kind()] = append(times[s.decoded.Kind()], s.at)
		}
		return true
	}
	u.play(seeded(1), seeded(1), 101, 1600)
	for kind, want := range map[proto.Kind]int{proto.KindProgress: 15, proto.KindHello: 3} {
		equal(t, fmt.Sprint(kind, " in 30 s"), len(times[kind]), want)
		for _, at := range times[kind] {
			if !slices.Contains(times[proto.KindHashes], at) {
				t.Errorf("%v went alone at %v", kind, at)
			}
		}
	}
}

func TestAStalledGamesLastTicksGoOutWithinASecond(t *testing.T) {
	for name, passes := range map[string]func(*rig, sent) bool{
		"both lanes":      nil,
		"reliable only":   func(_ *rig, s sent) bool { return s.Reliable },
		"unreliable only": func(_ *rig, s sent) bool { return !s.Reliable },
	} {
		t.Run(name, func(t *testing.T) {
			u := newDuo(t, Config{})
			u.passes = passes
			u.play(healthy, healthy.from(33, breakEngine), 1, 33)
			u.wait(time.Second)
			wantWindow(t, only[Verdict](t, u.a.seen), 32, 33, true)
			wantWindow(t, only[Verdict](t, u.b.seen), 32, 33, true)
		})
	}
}

func TestACleanMatchSettlesAtOnceAndFallsSilent(t *testing.T) {
	u := newDuo(t, Config{})
	u.play(healthy, healthy, 1, 60)
	equal(t, "settled while running", u.a.Settled(), false)
	u.end()
	equal(t, "settled", u.a.Settled() && u.b.Settled(), true)
	equal(t, "complete", u.a.status().Complete, true)
	u.wait(30 * time.Second)
	equal(t, "compared", only[Closed](t, u.a.seen).Summary.Compared, 60)
	equal(t, "deadline", u.a.Detector.Deadline(), Never)
}

func TestAMatchLingersForASlowerPeerEvenIntoTheNext(t *testing.T) {
	u := newDuo(t, Config{})
	u.play(healthy, nil, 1, 100)
	u.a.begin("two")
	u.play(seeded(2), healthy.from(100, breakEngine), 1, 100)
	u.wait(time.Second)
	report := only[Report](t, u.a.seen)
	wantWindow(t, report.Verdict, 99, 100, true)
	equal(t, "serial", report.Serial, 1)
	equal(t, "incident", only[Report](t, u.b.seen).Incident, report.Incident)
	equal(t, "their evidence", string(only[Report](t, u.b.seen).Groups[1].Evidence), "evidence")
}

func TestAPeerWhoseLingerIsOverIsNotWaitedFor(t *testing.T) {
	u := newDuo(t, Config{})
	u.play(nil, healthy, 1, 50)
	u.passes = blackout
	u.play(nil, healthy, 51, 100)
	u.wait(time.Second)
	u.passes = nil
	u.b.End(u.b.clock)
	u.wait(15 * time.Second)
	u.play(healthy, nil, 1, 120)
	u.end()
	s := u.a.status()
	equal(t, "settled", u.a.Settled(), true)
	equal(t, "compared and missed", [2]uint64{s.Compared, s.Missed}, [2]uint64{26, 74})
}

func TestAVerdictStopsWaitingForAGapThatNeverCloses(t *testing.T) {
	u := newDuo(t, Config{})
	faulty := healthy.from(60, breakEngine)
	u.play(healthy, faulty, 1, 30)
	u.passes = blackout
	u.play(healthy, faulty, 31, 200)
	u.a.hearHashes(faulty, 161, 200)
	u.wait(19 * time.Second)
	summary, _ := u.a.Summary(1)
	equal(t, "pending", summary.Pending, true)
	u.wait(time.Second)
	wantWindow(t, only[Verdict](t, u.a.seen), 26, 161, false)
}

func TestAMemberThatDropsOutAndReturnsIsRepaired(t *testing.T) {
	u := newDuo(t, Config{})
	u.play(healthy, healthy, 1, 30)
	u.a.SetMembers(u.a.clock, nil)
	u.play(healthy, healthy, 31, 300)
	if s := u.a.status(); !s.Left || s.Compared != 26 {
		t.Errorf("while away: %+v", s)
	}
	u.a.SetMembers(u.a.clock, []Member{{other, extendedKeys}})
	u.end()
	u.wait(time.Second)
	equal(t, "compared", u.a.Totals().Compared+u.b.Totals().Compared, 600)
	equal(t, "missed", u.a.Totals().Missed+u.b.Totals().Missed, 0)
}

func TestAResumedMatchGoesOnAfterItsLinger(t *testing.T) {
	u := newDuo(t, Config{})
	u.play(healthy, healthy, 1, 30)
	u.a.End(u.a.clock)
	u.play(nil, healthy, 31, 1000)
	only[Closed](t, u.a.seen)
	u.a.Resume(u.a.clock)
	u.play(healthy, nil, 31, 1000)
	u.end()
	equal(t, "compared", u.a.status().Compared+u.b.status().Compared, 2000)
}

func TestARestartedDaemonsFirstTickIsNotTheStart(t *testing.T) {
	u := newDuo(t, Config{})
	u.play(healthy, healthy, 1, 26)
	u.b = newRig(t, Config{Instance: 2}, extendedKeys)
	u.b.clock, u.b.key = u.a.clock, u.a.key
	u.b.serial = u.b.Begin(u.b.clock, Match{ID: "one", LobbyKey: lobbyKey, HashVersion: 1, Contributors: contributors, Resumed: true})
	u.play(healthy, nil, 27, 99)
	u.play(healthy, healthy.from(50, breakEngine), 100, 130)
	wantWindow(t, only[Verdict](t, u.a.seen), 26, 100, false)
	wantWindow(t, only[Verdict](t, u.b.seen), -1, 100, false)
}

func TestTicksThatLeftTheHistoryAreMissedOnBothSides(t *testing.T) {
	u := newDuo(t, Config{HistoryTicks: 2048})
	u.play(healthy, nil, 1, 1000)
	equal(t, "headroom", u.a.Headroom(), 1048)
	u.passes = blackout
	u.play(healthy, nil, 1001, 4000)
	equal(t, "headroom", u.a.Headroom(), 0)
	u.passes = nil
	u.wait(3 * time.Second)
	u.play(nil, healthy, 1, 4000)
	u.end()
	a, b := u.a.status(), u.b.status()
	equal(t, "a compared and missed", [2]uint64{a.Compared, a.Missed}, [2]uint64{2976, 1024})
	// b still had the batches that arrived before the blackout.
	equal(t, "b accounts for every tick", b.Compared+b.Missed, 4000)
	equal(t, "headroom", u.a.Headroom(), 2048)
}

func TestAPeriodicContributorGivesAWindow(t *testing.T) {
	list := []proto.Contributor{contributors[0], {Name: "probe", Version: 2, Every: 50}}
	periodic := func(g game) game {
		return func(tick uint32) proto.State {
			s := g(tick)
			if tick%50 != 0 {
				s.Contributors[1] = 0
			}
			return folded(s)
		}
	}
	for _, samePeriod := range []bool{true, false} {
		u := newDuo(t, Config{})
		u.a.serial = u.a.Begin(u.a.clock, Match{ID: "two", Contributors: list})
		if !samePeriod {
			list = contributors
		}
		u.b.Begin(u.b.clock, Match{ID: "two", Contributors: list})
		u.play(periodic(healthy), periodic(healthy.from(120, breakProbe)), 1, 200)
		equal(t, "contributors match", u.a.status().ContributorsMatch, samePeriod)
		if samePeriod {
			wantWindow(t, only[Verdict](t, u.a.seen), 100, 150, false)
			equal(t, "contributor", only[Verdict](t, u.a.seen).Contributor, "probe")
		} else {
			u.a.wantNoAlarm()
		}
	}
}

func TestTheProfileHasWhatHelloCannotHoldEvenBetweenHashVersions(t *testing.T) {
	var many []proto.Contributor
	for n := range proto.MaxContributors {
		many = append(many, proto.Contributor{Name: fmt.Sprintf("%063d", n), Version: 1, Every: uint32(n)})
	}
	u, environment := newDuo(t, Config{}), bytes.Repeat([]byte("e"), MaxEnvironment)
	u.a.serial = u.a.Begin(u.a.clock, Match{ID: "two", HashVersion: 1})
	u.b.Begin(u.b.clock, Match{ID: "two", HashVersion: 2, Contributors: many, Environment: environment})
	u.wait(time.Second)
	u.a.wantState(VersionMismatch)
	equal(t, "contributors", slices.Equal(u.a.status().Contributors, many), true)
	equal(t, "environment", bytes.Equal(only[Environment](t, u.a.seen).Data, environment), true)
}

func TestLargeEvidenceIsPacedSurvivesLossAndOutlastsTheLinger(t *testing.T) {
	u := newDuo(t, Config{})
	u.evidence = bytes.Repeat([]byte("0123456"), 1<<20)
	pieces, bytesSent := 0, 0
	u.passes = func(from *rig, s sent) bool {
		if _, is := s.decoded.(*proto.Piece); is && from == u.b {
			pieces, bytesSent = pieces+1, bytesSent+len(s.Data)
			return pieces%1000 != 0
		}
		return true
	}
	u.play(healthy, healthy.from(5, breakEngine), 1, 10)
	u.end()
	u.wait(20 * time.Second)
	equal(t, "moving", u.b.EvidenceMoving(u.b.clock) && !u.b.Settled(), true)
	if most := 20*DefaultEvidenceRate + transferWindow; bytesSent > most || bytesSent < most*9/10 {
		t.Errorf("%d bytes in 20 s, want just under %d", bytesSent, most)
	}
	u.wait(15 * time.Second)
	equal(t, "evidence", bytes.Equal(only[Report](t, u.a.seen).Groups[1].Evidence, u.evidence), true)
	equal(t, "settled", u.b.Settled(), true)
}

func TestAbsentEvidenceHasItsReason(t *testing.T) {
	for reason, disturb := range map[string]func(*duo){
		"does not have": func(u *duo) { u.evidence = nil },
		"left before": func(u *duo) {
			u.evidence = make([]byte, 1<<20)
			u.wait(time.Second)
			u.a.SetMembers(u.a.clock, nil)
		},
		"bytes arrived in time": func(u *duo) {
			u.evidence = make([]byte, 1<<20)
			u.wait(time.Second)
			u.passes = blackout
		},
		"four details a minute": func(u *duo) {
			u.evidence = make([]byte, 1<<20)
			u.wait(time.Second)
			u.a.hear(&proto.Refusal{MatchKey: u.a.key, Item: evidenceItem(5), RetryMs: 50_000}) // as 0.1.0 does
		},
	} {
		u := newDuo(t, Config{})
		u.play(healthy, healthy.from(5, breakEngine), 1, 10)
		disturb(u)
		u.wait(16 * time.Second)
		if got := only[Report](t, u.a.seen).Groups[1].Absent; !strings.Contains(got, reason) {
			t.Errorf("got %q, want %q", got, reason)
		}
	}
}

func TestCloseReportsWhatThereIs(t *testing.T) {
	u := newDuo(t, Config{})
	u.passes = blackout
	u.play(healthy, nil, 1, 10)
	u.a.hearHashes(healthy.from(5, breakEngine), 1, 10)
	u.a.seen = nil
	u.a.Close(u.a.clock)
	u.a.drain()
	equal(t, "events", fmt.Sprintf("%T %T %T", u.a.seen[0], u.a.seen[1], u.a.seen[2]), "peer.Verdict peer.Report peer.Closed")
	equal(t, "settled", u.a.Settled(), true)
}

func TestRepairsAreCappedButAllowFiveThousandTicksASecond(t *testing.T) {
	u := newDuo(t, Config{HashRate: DefaultHashRate})
	u.passes = blackout
	for tick := range uint32(100_000) {
		u.a.Tick(u.a.clock, tick, new(healthy(tick)))
		u.b.Tick(u.b.clock, tick, new(healthy(tick)))
	}
	u.exchange()
	u.passes = nil
	u.wait(4 * time.Second)
	if got := u.a.status().Compared; got < 4*5000 || got > 4*DefaultHashRate/16 {
		t.Errorf("%d ticks were repaired in 4 s", got)
	}
}

func TestTheNextLobbySeesNothingOfTheLast(t *testing.T) {
	u := newDuo(t, Config{Instance: 7})
	u.play(healthy, healthy, 1, 30)
	r := u.a
	r.End(r.clock)
	r.LeaveLobby(r.clock, 8)
	r.drain()
	only[Closed](t, r.seen)
	r.sent = nil
	r.SetMembers(r.clock, []Member{{other + 1, extendedKeys}, {other, extendedKeys}})
	r.wait(time.Second)
	equal(t, "packets of the old match", len(r.sent), 0)
	r.begin("two")
	r.hear(r.hello(true))
	first := take[*proto.Progress](r)[0]
	equal(t, "instance and sequence", [2]uint32{first.Instance, first.Sequence}, [2]uint32{8, 1})
}
