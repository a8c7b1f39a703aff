package peer

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/proto"
)

func TestPlainPeersGetFullBatchesAndTheLastTicks(t *testing.T) {
	r := newRig(t, Config{BatchTicks: 5}, plainKeys)
	r.begin("one")
	r.hear(r.hello(true))
	r.play(healthy, 1, 90)
	r.wait(5 * time.Second)
	r.End(r.clock)
	r.drain()
	var got [4][2]int
	for n, batch := range take[*proto.Hashes](r) {
		got[n] = [2]int{int(batch.FirstTick), len(batch.Pairs)}
	}
	equal(t, "batches", got, [4][2]int{{1, 26}, {12, 40}, {37, 40}, {51, 40}})
}

func TestAPlainPeerThatIsAheadIsComparedLater(t *testing.T) {
	r, theirs := plainRig(t), healthy.from(4321, breakEngine)
	r.hearHashes(theirs, 41, 5000)
	r.hearHashes(theirs, 1, 40)
	r.play(healthy, 1, 4321)
	r.answerComps(theirs)
	wantWindow(t, only[Verdict](t, r.seen), 4320, 4321, true)
	equal(t, "compared", r.status().Compared, 4321)
	equal(t, "lag", *r.status().LagTicks, -679)
}

func TestBatchesFollowTheHelloThatThePeerLacks(t *testing.T) {
	for ticksBeforeItsHello, batchesIgnored := range map[uint32]int{260: 0, 5: 1} {
		r := newRig(t, Config{}, plainKeys)
		r.begin("one")
		r.play(healthy, 1, ticksBeforeItsHello)
		r.sent = nil
		r.hear(r.hello(false))
		r.play(healthy, ticksBeforeItsHello+1, 320)
		equal(t, "what comes first", r.sent[batchesIgnored].decoded.Kind(), proto.KindHello)
		equal(t, "the next batch", take[*proto.Hashes](r)[batchesIgnored].FirstTick, 1)
	}
}

func TestAReturningPlainPeerIsNotFlooded(t *testing.T) {
	r := plainRig(t)
	r.play(healthy, 1, 40)
	r.SetMembers(r.clock, nil)
	r.play(healthy, 41, 10_000)
	r.sent = nil
	r.SetMembers(r.clock, []Member{{other, plainKeys}})
	r.drain()
	equal(t, "batches", len(take[*proto.Hashes](r)), plainBacklog/plainBatch-1)
}

func TestMissedCountsLostTicksButNotSkippedOnes(t *testing.T) {
	r := plainRig(t)
	holey := &proto.Hashes{MatchKey: r.key, FirstTick: 101, Present: 0b101}
	for tick := uint32(101); tick <= 103; tick++ {
		holey.Pairs = append(holey.Pairs, proto.Pair{Engine: healthy(tick).Engine, Mods: healthy(tick).Mods})
	}
	r.hearHashes(healthy, 1, 40)
	r.hearHashes(healthy, 51, 100)
	r.hear(holey)
	r.play(healthy, 1, 110)
	equal(t, "compared", r.status().Compared, 92)
	equal(t, "missed", r.status().Missed, 10)
	equal(t, "missed in total", r.Totals().Missed, 10)
	equal(t, "complete", r.status().Complete, false)
}

func TestAFlagCountsAsHashes(t *testing.T) {
	r, theirs := plainRig(t), healthy.from(27, breakEngine)
	r.play(healthy, 1, 26)
	r.hearHashes(theirs, 1, 26)
	r.play(healthy, 27, 30)
	r.hear(&proto.Flag{MatchKey: r.key, Tick: 27, State: theirs(27)})
	verdict := only[Verdict](t, r.seen)
	wantWindow(t, verdict, 26, 27, true)
	equal(t, "component mask", verdict.ComponentMask, 1<<2)
	equal(t, "pinned tick", only[Pin](t, r.seen).Tick, 27)
}

func TestAGapIsNarrowedWithinThePeersLimit(t *testing.T) {
	for _, c := range []struct {
		heardAgainAt, fault, lastAgreed, tick uint32
	}{{161, 77, 76, 77}, {161, 41, 40, 41}, {161, 161, 160, 161}, {2041, 1003, 995, 1010}} {
		r, theirs := plainRig(t), healthy.from(c.fault, breakEngine)
		r.play(healthy, 1, 2100)
		r.hearHashes(theirs, 1, 40)
		r.hearHashes(theirs, c.heardAgainAt, c.heardAgainAt+39)
		if asked := r.answerComps(theirs); asked > 8 {
			t.Errorf("%d COMPS? for a fault at %d", asked, c.fault)
		}
		wantWindow(t, only[Verdict](t, r.seen), int64(c.lastAgreed), c.tick, c.tick == c.fault)
		details := take[*proto.DetailRequest](r)
		equal(t, "tick of the last DETAIL?", details[len(details)-1].Tick, c.tick)
	}
}

func TestASilentPlainPeerGetsAnHonestWindow(t *testing.T) {
	r, theirs := plainRig(t), healthy.from(77, breakEngine)
	r.play(healthy, 1, 200)
	r.hearHashes(theirs, 1, 40)
	r.hearHashes(theirs, 101, 140)
	r.wait(2 * time.Second)
	wantWindow(t, only[Verdict](t, r.seen), 40, 101, false)
	r.wait(15*time.Second - ms)
	equal(t, "early reports", len(eventsOf[Report](r.seen)), 0)
	r.wait(ms)
	report := only[Report](t, r.seen)
	equal(t, "components known", report.ComponentsKnown, false)
	equal(t, report.Groups[1].Absent, strings.Contains(report.Groups[1].Absent, "did not answer"), true)
}

func TestModsRules(t *testing.T) {
	failed := func(s *proto.State) { s.Contributors[1] = 0; *s = folded(*s) }
	reused := func(s *proto.State) { s.Contributors[1] = 0; s.Mods++ }
	for name, c := range map[string]struct {
		ours, theirs game
		desync       bool
	}{
		"differs":                        {healthy, healthy.from(20, breakProbe), true},
		"failed for them":                {healthy, healthy.from(20, failed), true},
		"failed for us":                  {healthy.from(20, failed), healthy, true},
		"reused by them":                 {healthy, healthy.from(20, reused), false},
		"reused by us":                   {healthy.from(20, reused), healthy, false},
		"reused by them, left out by us": {healthy.from(20, failed), healthy.from(20, reused), false},
		"only the mods sum":              {healthy, healthy.from(20, func(s *proto.State) { s.Mods++ }), true},
	} {
		t.Run(name, func(t *testing.T) {
			r := plainRig(t)
			r.play(c.ours, 1, 80)
			r.hearHashes(c.theirs, 1, 40)
			r.answerComps(c.theirs)
			if c.desync {
				verdict := only[Verdict](t, r.seen)
				wantWindow(t, verdict, 19, 20, true)
				equal(t, "names the probe", verdict.Contributor == "probe", name != "only the mods sum")
				return
			}
			r.hearHashes(c.theirs.from(50, breakProbe), 41, 60)
			r.wantNoAlarm()
			equal(t, "mods compared", r.status().ModsCompared, false)

			r.hearHashes(c.theirs.from(70, breakEngine), 61, 80)
			r.answerComps(c.theirs.from(70, breakEngine))
			wantWindow(t, only[Verdict](t, r.seen), 69, 70, true)
		})
	}
}

func TestAModsMismatchWithoutCompsIsUnconfirmed(t *testing.T) {
	r := plainRig(t)
	r.play(healthy, 1, 40)
	r.hearHashes(healthy.from(20, breakProbe), 1, 40)
	r.wait(2 * time.Second)
	equal(t, "requests", len(take[*proto.CompsRequest](r)), 2)
	equal(t, "mods compared while waiting", r.status().ModsCompared, true)
	r.wantNoAlarm()
	s := r.status()
	equal(t, s.ModsNote, !s.ModsCompared && strings.Contains(s.ModsNote, "unconfirmed"), true)
}

func TestAnswersAreLimitedInAnyMinuteAndAcrossReconnections(t *testing.T) {
	r := plainRig(t)
	r.play(healthy, 1, 40)
	ask := func(comps, details int) {
		t.Helper()
		for tick := range uint32(12) {
			r.hear(&proto.CompsRequest{MatchKey: r.key, Tick: 1 + tick}, &proto.DetailRequest{MatchKey: r.key, Tick: 1 + tick})
		}
		for _, want := range eventsOf[Want](r.seen) {
			r.Provide(r.clock, want, []byte("{}"))
		}
		r.drain()
		equal(t, "COMPS", len(take[*proto.Comps](r)), comps)
		equal(t, "DETAIL", len(take[*proto.Detail](r)), details)
	}
	ask(8, 4)
	r.SetMembers(r.clock, nil)
	r.wait(time.Minute - ms - 40*20*ms)
	r.SetMembers(r.clock, []Member{{other, plainKeys}})
	r.begin("two")
	r.hear(r.hello(false))
	r.play(healthy, 1, 40)
	ask(0, 0)
	r.wait(ms)
	ask(8, 4)
	equal(t, "COMPS?", r.PeerTotals(other).Requests[0], Requests{"comps", 16, 20})
	equal(t, "DETAIL?", r.PeerTotals(other).Requests[1], Requests{"detail", 8, 28})
}

func TestUnknownTicksAndLargeDetails(t *testing.T) {
	r := plainRig(t)
	r.play(healthy, 1, 3)
	r.hear(&proto.CompsRequest{MatchKey: r.key, Tick: 4})
	equal(t, "have", take[*proto.Comps](r)[0].Have, false)
	for tick, c := range []struct{ size, chunks int }{{100, 0}, {0, 0}, {proto.MaxDetail + 1, 0}, {proto.MaxDetail, 64}} {
		r.hear(&proto.DetailRequest{MatchKey: r.key, Tick: uint32(tick)})
		r.Provide(r.clock, Want{Serial: r.serial, Tick: uint32(tick), Bare: true}, make([]byte, c.size))
		r.drain()
		equal(t, "chunks", len(take[*proto.Detail](r)), c.chunks)
	}
}

func TestDetailsAreReassembledOnlyIfTheirSizesAgree(t *testing.T) {
	r, theirs := plainRig(t), healthy.from(5, breakEngine)
	r.play(healthy, 1, 10)
	r.hearHashes(theirs, 1, 10)
	r.answerComps(theirs)
	record := bytes.Repeat([]byte("0123456789"), 110)
	chunk := func(index, count uint16, data []byte) *proto.Detail {
		return &proto.Detail{MatchKey: r.key, Tick: 5, Index: index, Count: count, Total: 1100, Data: data}
	}
	r.hear(chunk(0, 1, record[:1024]), chunk(0, 2, record[:10]), chunk(2, 3, nil), chunk(1, 2, record[1024:]), chunk(1, 2, record[1024:]))
	equal(t, "reports", len(eventsOf[Report](r.seen)), 0)
	r.hear(chunk(0, 2, record[:1024]))
	equal(t, "detail", string(only[Report](t, r.seen).Groups[1].Evidence), string(record))
}
