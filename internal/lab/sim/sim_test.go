package sim

import (
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

func check(t *testing.T, s *Scenario) []Outcome {
	t.Helper()
	outcomes, err := Check(s, nil)
	if err != nil {
		t.Fatal(err)
	}
	return outcomes
}

func TestRandomScenarios(t *testing.T) {
	seeds := uint64(3000)
	if testing.Short() {
		seeds = 300
	}
	for seed := range seeds {
		if _, err := Check(Random(seed), nil); err != nil {
			t.Fatalf("%v\nreplay it with: go run ./internal/lab/sim/wsxsim trace %d", err, seed)
		}
	}
}

func TestSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{10476, 28248, 97633} {
		check(t, Random(seed))
	}
}

func TestASeedDecidesEverything(t *testing.T) {
	for seed := range uint64(30) {
		if !reflect.DeepEqual(check(t, Random(seed)), check(t, Random(seed))) {
			t.Errorf("seed %d has two outcomes", seed)
		}
	}
}

// TestTheChecksCanFail takes away what the invariants assume.
func TestTheChecksCanFail(t *testing.T) {
	impatient := Baseline(1, 2)
	impatient.Linger = 0
	// WSX1 alone cannot tell that a peer is a whole match ahead.
	confused := Baseline(1, 2)
	confused.Matches, confused.Players[1].Kind, confused.Players[1].StartAt = 2, Plain, 61*time.Second
	for _, s := range []*Scenario{impatient, confused} {
		if _, err := Check(s, nil); err == nil {
			t.Errorf("no invariant failed in %+v", s)
		}
	}
}

func TestTargetsInEveryColumn(t *testing.T) {
	for _, c := range Conditions() {
		for batch, slowest := range map[int]time.Duration{peer.DefaultBatchTicks: 320 * time.Millisecond, 0: 101 * time.Millisecond} {
			f, err := c.Measure(30, batch)
			exact := f.TrueTick == 100 && f.OneTickNoticed == 100 && f.Compared == 100 && f.LastTicksNoticed == 100 && f.BundlesInEight == 8
			lossless := c.Loss == 0 && !c.Blackout
			if err != nil || !exact || lossless && (f.Median > slowest || f.BytesPerSecond > 1400 || batch == 0 && f.BytesInEight > 1400) {
				t.Errorf("loss %s, batches of %d: %+v, %v", c.Name, batch, f, err)
			}
		}
	}
}

func TestFlatOutGamesLoseNothing(t *testing.T) {
	s := Baseline(1, 3)
	s.HashRate, s.HistoryTicks, s.Network.Delay = 0, 50_000, 200*time.Microsecond
	for n := range s.Players {
		s.Players[n] = Player{Last: 400_000, Pace: 4 * time.Microsecond, WaitsForHeadroom: true, Exits: true, Fault: Fault{Kind: OneTick, Tick: 399_000}}
	}
	s.Players[2].StartAt, s.Players[2].Fault = time.Second, Fault{}
	for _, outcome := range check(t, s) {
		// The late starter needs 2.6 s by itself.
		if outcome.SettledAt > 3*time.Second {
			t.Errorf("settled after %v", outcome.SettledAt)
		}
	}
}

// TestMemoryStaysFlat weighs the heap twice in a long evening of desyncs.
func TestMemoryStaysFlat(t *testing.T) {
	s := Baseline(1, 4)
	s.Matches, s.Together, s.HistoryTicks, s.Network.Loss = 12, true, 4096, 0.3
	for n := range s.Players {
		s.Players[n].Last, s.Players[n].Fault = 10_000, Fault{Kind: Lasting, Match: 3 * n, Tick: 5}
	}
	s.Players[3].Kind = Plain
	var heaps []uint64
	weighAt := 10 * time.Minute
	_, err := Check(s, func(at time.Duration, _, _ int, _ bool, _ proto.Packet) {
		if at >= weighAt {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heaps, weighAt = append(heaps, stats.HeapAlloc), weighAt+30*time.Minute
		}
	})
	if err != nil || len(heaps) != 2 || heaps[1] > heaps[0]+300<<10 {
		t.Errorf("heaps of %d bytes; %v", heaps, err)
	}
}

func TestPeersThatAreInTheNextMatchStillVote(t *testing.T) {
	for seed := range uint64(40) {
		s := Baseline(seed, 4)
		s.Matches, s.Network.Loss, s.Linger = 2, 0.5, time.Minute
		for n := range s.Players {
			s.Players[n].Last = 200
		}
		s.Players[0].Pace, s.Players[0].Fault = 2*baselinePace, Fault{Kind: Lasting, Tick: 150}
		if r := check(t, s)[0].Matches[0].Reports[0]; r.Groups[1].Players != 3 {
			t.Errorf("seed %d: groups %+v", seed, r.Groups[1].Members)
		}
	}
}

// TestHugeEvidenceArrivesWhole has daemons that exit as soon as they may.
func TestHugeEvidenceArrivesWhole(t *testing.T) {
	testenv.Long(t)
	for players, loss := range map[int]float64{2: 0.3, 8: 0} {
		s := Baseline(1, players)
		s.DetailBytes, s.Network.Loss = 16<<20, loss
		for n := range s.Players {
			s.Players[n].Last, s.Players[n].Exits, s.Players[n].Questions = 100, true, true
		}
		s.Players[0].Fault = Fault{Kind: Lasting, Tick: 100}
		for n, outcome := range check(t, s) {
			if r := outcome.Matches[0].Reports; len(r) != 1 || len(r[0].Groups[1].Evidence) != s.DetailBytes {
				t.Errorf("player %d of %d has %d reports, or no evidence", n, players, len(r))
			}
		}
	}
}

func TestVerdictsAreQuickByDefaultUpToEightPlayers(t *testing.T) {
	for players := 2; players <= 8; players++ {
		var delays []time.Duration
		// These faults fall on each place in a batch.
		for tick := uint32(100); tick < 105; tick++ {
			s := Baseline(uint64(tick), players)
			for n := range s.Players {
				s.Players[n].Last = 150
			}
			s.BatchTicks, s.Players[0].Fault = 0, Fault{Kind: Lasting, Tick: tick}
			outcomes := check(t, s)
			for _, outcome := range outcomes {
				delays = append(delays, outcome.Matches[0].VerdictAt-outcomes[0].Matches[0].FaultAt)
			}
		}
		if median, _ := medianAndP99(delays); median <= 0 || median > 101*time.Millisecond {
			t.Errorf("%d players: the median is %v", players, median)
		} else {
			t.Logf("%d players: %v", players, median)
		}
	}
}

func TestLargeOrLossyLobbiesKeepLongBatches(t *testing.T) {
	for _, c := range []struct {
		players int
		loss    float64
		quick   bool
	}{{8, 0, true}, {9, 0, false}, {2, 0.1, true}, {2, 0.5, false}} {
		s := Baseline(1, c.players)
		s.BatchTicks, s.Network.Loss = 0, c.loss
		quick, all := 0, 0
		_, err := Check(s, func(_ time.Duration, _, _ int, reliable bool, packet proto.Packet) {
			if batch, ok := packet.(*proto.Hashes); ok && !reliable && len(batch.Pairs) == 5 {
				quick++
			} else if ok && !reliable && len(batch.Pairs) == 40 {
				all += 5
			}
		})
		if all += quick; err != nil || c.quick && quick < all*9/10 || !c.quick && quick > all/3 {
			t.Errorf("%+v: %d of %d ticks were in quick batches; %v", c, 5*quick, 5*all, err)
		}
	}
}

func TestEightPeersGetLargeEvidenceThroughResets(t *testing.T) {
	s := Baseline(1, 8)
	s.DetailBytes, s.Network.Loss = 2<<20, 0.05
	s.Network.Outages = []Outage{{From: Everyone, To: Everyone, Start: 62 * time.Second, End: 65 * time.Second, Resets: true}}
	s.Players[3].Fault = Fault{Kind: Lasting, Tick: 2900}
	for n := range s.Players {
		s.Players[n].Exits = true
	}
	for n, outcome := range check(t, s) {
		if r := outcome.Matches[0].Reports; len(r) != 1 || len(r[0].Groups[1].Evidence) != s.DetailBytes {
			t.Errorf("player %d has %d reports, or no evidence", n, len(r))
		}
	}
}
