package peer

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/wsxd/wsxd/proto"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// TestMemoryIsBounded has every store full at once: the history, the
// contributors, peers far ahead, members that come and go, and many matches.
func TestMemoryIsBounded(t *testing.T) {
	before := liveHeap()
	d := New(Config{Linger: time.Hour})
	state := proto.State{Components: [6]uint64{1}, Contributors: make([]uint64, 8)}
	batch := proto.Hashes{MatchKey: lobbyKey, Present: 1<<50 - 1, Pairs: make([]proto.Pair, 50)}
	var members []Member
	for match := range uint64(40) {
		members = members[:0]
		for id := range uint64(15) {
			members = append(members, Member{100*match + id, plainKeys})
		}
		d.SetMembers(0, members)
		d.Begin(0, Match{ID: fmt.Sprint(match), LobbyKey: lobbyKey, Contributors: make([]proto.Contributor, 8)})
		ticks := uint32(5000)
		if match == 39 {
			ticks = 500_000
		}
		for tick := range ticks {
			d.Tick(0, tick, &state)
		}
		for _, m := range members {
			d.Receive(0, m.ID, (&proto.Hello{MatchKey: lobbyKey}).Append(nil))
			for batch.FirstTick = ticks - 100; batch.FirstTick < ticks+6000; batch.FirstTick += 50 {
				d.Receive(0, m.ID, batch.Append(nil))
			}
			d.Packets()
		}
		d.Events()
	}
	if used := liveHeap() - before; used > 40<<20 {
		t.Errorf("%d MB are in use", used>>20)
	}
	equal(t, "the last match's ticks kept", d.latest().history.size() >= DefaultHistoryTicks, true)
}

func TestAtMostThreeReportsAndOneForEachPeer(t *testing.T) {
	r := newRig(t, Config{}, plainKeys)
	var members []Member
	for id := range uint64(6) {
		members = append(members, Member{other + id, plainKeys})
	}
	r.SetMembers(0, members)
	r.begin("one")
	r.play(healthy, 1, 100)
	for n, m := range members {
		r.Receive(r.clock, m.ID, r.hello(true).Append(nil))
		for tick := uint32(10 + n/2*2 + n/4*n); tick < 100; tick++ {
			r.Receive(r.clock, m.ID, (&proto.Flag{MatchKey: r.key, Tick: tick, State: seeded(9)(tick)}).Append(nil))
		}
	}
	r.wait(time.Minute)
	var got []string
	for _, report := range eventsOf[Report](r.seen) {
		got = append(got, fmt.Sprint(report.Tick, report.Peers))
	}
	equal(t, "reports", fmt.Sprint(got), "[10 [7 8] 12 [9 10] 18 [11]]")
	equal(t, "state of the peer without a report", r.Peers(1)[5].State, Diverged)
	if len(r.sent) > 200 {
		t.Errorf("%d packets were sent", len(r.sent))
	}
}

func TestEveryAnswerOfTheExtensionIsLimited(t *testing.T) {
	u := newDuo(t, Config{HashRate: DefaultHashRate})
	u.play(healthy, healthy, 1, 1000)
	r := u.a
	for n := range uint32(2000) {
		r.hear(
			r.hello(false),
			&proto.Fetch{MatchKey: r.key, Serial: 1, Ranges: []proto.Range{{From: 0, To: 5000}}},
			&proto.Progress{MatchKey: r.key, Instance: n, Reply: true},
			&proto.Claim{MatchKey: r.key, Tick: n % 1000, Reply: true},
			&proto.Get{MatchKey: r.key, Item: evidenceItem(n), Limit: 1},
			&proto.Get{MatchKey: r.key, Item: profileItem, Round: uint16(n), Limit: 1 << 20},
		)
	}
	if wants := len(eventsOf[Want](r.seen)); len(r.sent) > 400 || wants > wantsPerSpan {
		t.Errorf("12,000 requests got %d answers and %d lookups", len(r.sent), wants)
	}
}

func TestAFloodOfQuestionsIsLimited(t *testing.T) {
	u, _ := fetchingDuo(t)
	r := u.a
	flood := func(round int) []Want {
		r.seen = nil
		for n := range 1000 {
			question := fmt.Sprint(round, n)
			item := proto.Item{Tick: 5, Subject: proto.SubjectAnswer, QuestionHash: proto.FNV(question)}
			r.hear(&proto.Get{MatchKey: r.key, Item: item, Question: question}, &proto.Get{MatchKey: r.key, Item: item, Have: finished, Limit: finished})
		}
		return eventsOf[Want](r.seen)
	}
	for round := range 50 {
		wants := flood(round)
		equal(t, "wants at a time", len(wants), maxUploads)
		for _, want := range wants {
			r.Provide(r.clock, want, make([]byte, 1<<(round%22)))
		}
		r.wait(700 * ms)
		held := 0
		for _, b := range r.latest().blobs {
			held += len(b.data)
		}
		if count := len(r.latest().blobs); held > evidenceBytes || count > spareBlobs {
			t.Fatalf("%d answers of %d bytes are held", count, held)
		}
	}
}

func TestBytesThatAreAskedForAgainCountTowardTheLimit(t *testing.T) {
	u := newDuo(t, Config{EvidenceRate: 1 << 40})
	u.play(healthy, healthy.from(5, breakEngine), 1, 30)
	r, get, given := u.a, proto.Get{MatchKey: u.a.key, Item: evidenceItem(6), Limit: 1 << 20}, 0
	// All but 1 MiB is spent.
	r.members[other].uploadBytes.Take(r.clock, bytesPerSpan-1<<20)
	r.hear(&get)
	r.Provide(r.clock, only[Want](t, r.seen), make([]byte, 100<<10))
	for get.Round = range uint16(50) {
		r.hear(&get)
		for _, piece := range take[*proto.Piece](r) {
			given += len(piece.Data)
		}
	}
	equal(t, "bytes given", given, 1000<<10)
	r.wait(time.Second)
	r.hear(&get)
	equal(t, "pieces a second later", len(take[*proto.Piece](r)), 100)
}

func TestCancelledTransfersHoldNoMemoryWhileTheRateIsSpent(t *testing.T) {
	u := newDuo(t, Config{EvidenceRate: 1})
	r := u.a
	for range 40 {
		r.hear(&proto.Get{MatchKey: r.key, Item: profileItem, Limit: 100}, &proto.Get{MatchKey: r.key, Item: profileItem, Have: finished, Limit: finished})
	}
	equal(t, "transfers that wait their turn", len(r.uploadTurns), 0)
}

func TestOnlyAMismatchLetsAnAskerKeepUsForLong(t *testing.T) {
	for want, theirs := range map[time.Duration]game{longestWait: healthy, longestTransfer: healthy.from(5, breakEngine)} {
		u := newDuo(t, Config{Questions: true})
		u.play(healthy, theirs, 1, 30)
		u.end()
		r, endedAt := u.a, u.a.clock
		for n := uint32(0); len(eventsOf[Closed](r.seen)) == 0 && r.clock < time.Hour; n++ {
			r.hear(&proto.Get{MatchKey: r.key, Item: evidenceItem(6), Have: n, Limit: n + 1})
			r.Provide(r.clock, Want{Serial: 1, Tick: 6}, make([]byte, 2000))
			r.wait(5 * time.Second)
		}
		equal(t, "open after the end for", r.clock-endedAt, want)
	}
}

func TestHistoryAndMarksAgreeWithAPlainModel(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		var h history
		var m marks
		var ticks []uint32
		var model []mark
		for tick := uint32(0); len(ticks) < 9000; tick += 1 + random.Uint32N(1+uint32(seed%3)) {
			if h.chunkFull() && h.size() > 4500 {
				m.dropBefore(h.oldestChunkEnd())
				h.dropOldest()
			}
			h.append(tick, &proto.State{})
			ticks, model = append(ticks, tick), append(model, open)
			from := h.base + index(random.IntN(h.size()))
			to := min(h.end, from+index(random.IntN(200)))
			changeEvery := 2
			if mostlyInSync := seed%2 == 1; mostlyInSync {
				changeEvery, model[h.end-1] = 2000, agreed
				m.set(h.end-1, agreed)
			}
			if random.IntN(changeEvery) == 0 {
				model[from] = mark(random.IntN(4))
				m.set(from, model[from])
			}
			opened, firstOpen, lastAgreed, fill := uint64(0), to, noIndex, random.IntN(100) == 0
			for i := from; i < to; i++ {
				switch model[i] {
				case agreed:
					lastAgreed = i
				case open:
					opened, firstOpen = opened+1, min(firstOpen, i)
					if fill {
						model[i] = absent
					}
				}
			}
			found := h.search(uint64(ticks[from])) == from && h.search(uint64(ticks[from])+1) == from+1
			if !found || m.countOpen(from, to) != opened || m.nextOpen(from, to) != firstOpen || m.lastAgreed(from, to) != lastAgreed ||
				fill && m.fill(from, to, absent) != opened || m.get(from) != model[from] {
				t.Fatalf("seed %d: indexes %d to %d", seed, from, to)
			}
		}
	}
}

func TestAgreedMarksTakeNoRoomAndCanStillChange(t *testing.T) {
	const ticks = 100_000
	var m marks
	for from := index(0); from < ticks; from += 25 {
		m.fill(from, from+25, agreed)
	}
	equal(t, "marks filled again", m.fill(0, ticks, absent), 0)
	equal(t, "words in the ring", len(m.ring), 64)
	for i := index(ticks - 1); i > 0; i -= 5000 {
		m.set(i, differed)
	}
	equal(t, "words in the ring for all", len(m.ring), 2048)
	m.set(70, open)
	equal(t, "the first open one", m.nextOpen(0, ticks), 70)
	equal(t, "open ones", m.countOpen(0, ticks+3), 4)
	equal(t, "the last agreed before it", m.lastAgreed(0, 71), 69)
}

// FuzzDetector mixes well-formed packets of any content with every other input.
// Nothing may panic, spin or leave a verdict without its report.
func FuzzDetector(f *testing.F) {
	for seed := range uint64(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		keys := []map[string]string{plainKeys, extendedKeys, extendedKeys, nil}
		r := newRig(t, Config{HistoryTicks: 1 + random.IntN(2000), HashRate: random.IntN(2) << 16, Questions: seed%4 > 1, QuickBatches: seed%8 > 3}, keys[seed%2])
		r.begin("0")
		now := uint32(random.IntN(2)) * (1<<32 - 3000)
		asked := 0
		for range 300 {
			switch random.IntN(44) {
			case 0:
				r.begin(fmt.Sprint(random.IntN(3)))
			case 1:
				[]func(time.Duration){r.End, r.Resume, r.Resume, r.Flush, r.Close}[random.IntN(5)](r.clock)
			case 2:
				r.SetMembers(r.clock, []Member{{other + uint64(random.IntN(8)/7), keys[random.IntN(4)]}})
			case 3, 4, 5:
				r.hear(r.hello(random.IntN(4) > 0))
			case 6, 7, 8:
				for range random.IntN(700) {
					now += 1 + uint32(random.IntN(10)/9)
					r.Tick(r.clock, now, new(healthy(now)))
				}
			case 9, 10:
				r.wait(time.Duration(random.IntN(4000)) * ms)
			case 11:
				for _, want := range eventsOf[Want](r.seen) {
					r.Provide(r.clock, want, make([]byte, random.IntN(3000)))
				}
			case 12, 13, 14, 15:
				for _, fetch := range eventsOf[Fetch](r.seen) {
					if random.IntN(8) == 0 {
						r.Fetched(r.clock, fetch, random.IntN(2) == 0)
					} else {
						asked++
						r.Ask(r.clock, fetch, []byte(randomQuestion(random)))
					}
				}
			default:
				r.hear(randomPacket(random, r.key, now, eventsOf[Verdict](r.seen)))
			}
			r.drain()
			r.Peers(r.serial)
			r.Headroom()
			r.OldestUncompared()
			r.OldestNeeded(r.serial)
			r.Totals()
			r.sent = nil
		}
		r.Close(r.clock)
		r.drain()
		equal(t, "reports", len(eventsOf[Report](r.seen)), len(eventsOf[Verdict](r.seen)))
		equal(t, "answers", len(eventsOf[Answer](r.seen)), asked)
	})
}

func randomQuestion(random *rand.Rand) string { return "abcdef"[:random.IntN(7)] }

func randomPacket(random *rand.Rand, key uint64, now uint32, verdicts []Verdict) proto.Packet {
	near := func() uint32 { return now + 5 - random.Uint32N(1<<random.IntN(13)) }
	flip := func() bool { return random.IntN(2) == 0 }
	small := func() uint32 { return random.Uint32N(3) }
	tick := near()
	g := []game{healthy, healthy, healthy.from(near(), breakEngine), healthy.from(near(), breakProbe)}[random.IntN(4)]
	state, item := g(tick), proto.Item{Tick: tick * small(), Subject: proto.Subject(small())}
	question := randomQuestion(random)
	if item.QuestionHash = proto.FNV(question); len(verdicts) > 0 && flip() {
		item.Tick = verdicts[len(verdicts)-1].Tick
	}
	state.Contributors = state.Contributors[:small()]
	var ticks []uint32
	var pairs []proto.Pair
	for n := range random.Uint32N(51) {
		ticks, pairs = append(ticks, tick+n), append(pairs, proto.Pair{Engine: g(tick + n).Engine, Mods: g(tick + n).Mods})
	}
	packets := []proto.Packet{
		&proto.Hashes{MatchKey: key, FirstTick: tick, Present: random.Uint64(), Pairs: pairs},
		&proto.Hashes{MatchKey: key, FirstTick: tick, Present: 1<<50 - 1, Pairs: pairs},
		&proto.Sparse{MatchKey: key, Range: proto.Range{From: min(tick, near()), To: tick + 60}, Ticks: ticks, Pairs: pairs},
		&proto.CompsRequest{MatchKey: key, Tick: tick},
		&proto.Comps{MatchKey: key, Tick: tick, Have: flip(), State: state},
		&proto.Flag{MatchKey: key, Tick: tick, State: state},
		&proto.Claim{MatchKey: key, Tick: tick, Have: flip(), Reply: flip(), State: state},
		&proto.DetailRequest{MatchKey: key, Tick: tick},
		&proto.Detail{MatchKey: key, Tick: tick, Count: 1, Total: small(), Data: make([]byte, small())},
		&proto.Progress{
			MatchKey: key, Instance: small() / 2, Sequence: random.Uint32(), Started: flip(), Ended: flip(), Busy: flip(), Reply: flip(), Questions: small() > 0,
			First: tick * small() / 2, Oldest: tick, Newest: near(), Unsent: small(), Need: uint64(near()), Served: uint16(small()),
		},
		&proto.Fetch{MatchKey: key, Serial: uint16(small()), Ranges: []proto.Range{{From: tick, To: near()}, {From: 0, To: 1<<32 - 1}}},
		&proto.Get{MatchKey: key, Item: item, Round: uint16(small()), Have: small() << 10, Limit: random.Uint32(), Question: question},
		&proto.Piece{MatchKey: key, Item: item, Total: small() << random.IntN(31), Offset: small(), Data: make([]byte, small())},
		&proto.Piece{MatchKey: key, Item: item, Total: 1, Checksum: crc32.ChecksumIEEE([]byte{0}), Data: []byte{0}},
		&proto.Refusal{MatchKey: key, Item: item, RetryMs: small() << random.IntN(31)},
	}
	return packets[random.IntN(len(packets))]
}
