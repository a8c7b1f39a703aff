package peer

import (
	"testing"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// rematchRig has played 100 ticks of a healthy match with a plain peer, and then
// 100 of another game.
func rematchRig(t *testing.T, second game) *rig {
	r := plainRig(t)
	r.play(healthy, 1, 100)
	r.hearHashes(healthy, 1, 100)
	r.begin("two")
	r.hear(r.hello(false))
	r.play(second, 1, 100)
	return r
}

func TestAPlainPeersOldPacketsRaiseNoAlarm(t *testing.T) {
	second := seeded(2)
	r := rematchRig(t, second)
	r.hearHashes(healthy, 1, 100)
	r.wantState(OtherMatch)
	r.hearHashes(second, 1, 40)
	r.wantState(Exchanging)
	r.hearHashes(healthy, 41, 100)
	equal(t, "COMPS?", r.answerComps(second), 1)
	r.hearHashes(seeded(3), 61, 100)
	r.wantNoAlarm()
	equal(t, "FLAGs", len(take[*proto.Flag](r)), 0)
	r.hearHashes(second, 41, 100)
	equal(t, "compared", r.status().Compared, 100)
}

func TestADesyncInARematchCountsOnceBorneOut(t *testing.T) {
	second := seeded(2)
	for name, c := range map[string]struct {
		ours, theirs game
		byFlag       bool
	}{
		"by COMPS": {second, second.from(30, breakEngine), false},
		"by FLAG":  {second, second.from(30, breakEngine), true},
		"in a repeat of the first match, where we are wrong": {healthy.from(30, breakEngine), healthy, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := rematchRig(t, c.ours)
			r.hearHashes(c.theirs, 1, 80)
			equal(t, "early verdicts", len(eventsOf[Verdict](r.seen)), 0)
			if c.byFlag {
				r.hear(&proto.Flag{MatchKey: r.key, Tick: 30, State: c.theirs(30)})
			} else {
				r.answerComps(c.theirs)
			}
			wantWindow(t, only[Verdict](t, r.seen), 29, 30, true)
			equal(t, "FLAGs", len(take[*proto.Flag](r)), 1)
			equal(t, "compared", r.status().Compared, 80)
		})
	}
}

func TestTheLastMatchsFlagIsNotFresh(t *testing.T) {
	r, theirs, second := plainRig(t), healthy.from(50, breakEngine), seeded(2)
	r.play(healthy, 1, 60)
	r.hearHashes(theirs, 1, 60)
	r.answerComps(theirs)
	r.begin("two")
	r.seen = nil
	r.hear(r.hello(false))
	r.play(second, 1, 60)
	r.hear(&proto.Flag{MatchKey: r.key, Tick: 50, State: theirs(50)}, &proto.Comps{MatchKey: r.key, Tick: 50, Have: true, State: theirs(50)})
	r.answerComps(second)
	r.wantNoAlarm()
}

func TestTheLastMatchsLateCompsIsNotFresh(t *testing.T) {
	r, theirs, second := plainRig(t), healthy.from(50, breakEngine), seeded(2)
	r.play(healthy, 1, 60)
	r.hearHashes(theirs, 1, 60)
	r.begin("two")
	r.seen, r.sent = nil, nil
	r.hear(r.hello(false))
	r.play(second, 1, 60)
	r.hear(&proto.Flag{MatchKey: r.key, Tick: 50, State: theirs(50)}, &proto.Comps{MatchKey: r.key, Tick: 50, Have: true, State: theirs(50)})
	r.answerComps(second)
	equal(t, "verdicts", len(eventsOf[Verdict](r.seen)), 0)
}

func TestAPlainPeersNextMatchIsNotComparedWithOurLast(t *testing.T) {
	for _, heardThrough := range []uint32{0, 40} {
		r := plainRig(t)
		r.play(healthy, 1, 100)
		r.hearHashes(healthy, 1, heardThrough)
		r.End(r.clock)
		if heardThrough == 0 {
			r.hear(r.hello(false))
		}
		r.hearHashes(seeded(2), 1, 100)
		r.answerComps(seeded(2))
		r.wantNoAlarm()
	}
}

func TestAPlainPeerCanStillFlagOurLastTicks(t *testing.T) {
	r, theirs := plainRig(t), healthy.from(27, breakEngine)
	r.play(healthy, 1, 30)
	r.hearHashes(theirs, 1, 26)
	r.wait(5 * time.Second)
	r.End(r.clock)
	r.wait(time.Second)
	equal(t, "settled", r.Settled(), false)
	r.hear(&proto.Flag{MatchKey: r.key, Tick: 27, State: theirs(27)})
	wantWindow(t, only[Verdict](t, r.seen), 26, 27, true)
}

func TestAPlainPeerIsComparedAfterOurEnd(t *testing.T) {
	for _, c := range []struct {
		heardThrough uint32
		delay        time.Duration
	}{{0, 100 * ms}, {75, 5 * time.Second}} {
		r, theirs := plainRig(t), healthy.from(c.heardThrough+1, breakEngine)
		r.play(healthy, 1, 100)
		r.hearHashes(theirs, 1, c.heardThrough)
		r.End(r.clock)
		r.wait(c.delay)
		r.hearHashes(theirs, max(c.heardThrough, 15)-14, 100)
		r.answerComps(theirs)
		equal(t, "tick", only[Verdict](t, r.seen).Tick, c.heardThrough+1)
	}
}

func TestAPlainPeersNextMatchIsNotComparedWithOneThatStillRuns(t *testing.T) {
	r, next := plainRig(t), seeded(2)
	r.play(healthy, 1, 100)
	r.hearHashes(healthy, 61, 200)
	r.hearHashes(next, 1, 240)
	r.hear(&proto.Flag{MatchKey: r.key, Tick: 3, State: next(3)})
	r.wantState(OtherMatch)
	r.play(healthy, 101, 200)
	r.answerComps(next)
	r.wantNoAlarm()
	equal(t, "compared", r.status().Compared, 140)
}

func TestALatePacketInARematchLosesNothing(t *testing.T) {
	second := seeded(2)
	r := rematchRig(t, second)
	r.hearHashes(second, 1, 500)
	r.hearHashes(second, 141, 180)
	r.play(second, 101, 500)
	equal(t, "compared", r.status().Compared, 500)
}

func TestAMismatchThatItsCompsDeniesIsDropped(t *testing.T) {
	r := plainRig(t)
	r.play(healthy, 1, 40)
	r.hearHashes(healthy, 1, 20)
	r.hearHashes(seeded(2), 21, 40)
	r.answerComps(healthy)
	r.wantNoAlarm()
}

func TestAFlagAloneDoesNotCountRightAfterAnotherDesync(t *testing.T) {
	r, theirs := plainRig(t), healthy.from(10, breakEngine)
	r.play(healthy, 1, 40)
	r.hearHashes(theirs, 1, 40)
	r.answerComps(theirs)
	r.begin("two")
	r.seen = nil
	r.hear(r.hello(false))
	r.play(seeded(2), 1, 40)
	r.hear(&proto.Flag{MatchKey: r.key, Tick: 25, State: theirs(25)})
	r.wantNoAlarm()
}
