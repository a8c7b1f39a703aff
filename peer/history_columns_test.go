package peer

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
)

// Gaps and mods hashes are rare here, so chunks take on those columns midway and are reused with them.
func TestHistoryReturnsWhatItWasGiven(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var h history
		var ticks []uint32
		var pairs []model.Hashes
		for tick := random.Uint32N(5000); len(ticks) < 8*chunkTicks; tick++ {
			pair := model.Hashes{Engine: random.Uint64()}
			if random.IntN(2000) == 0 {
				tick += 1 + random.Uint32N(9)
			}
			if random.IntN(2000) == 0 {
				pair.Mods = random.Uint64()
			}
			if h.chunkFull() && h.size() > 2*chunkTicks {
				h.dropOldest()
			}
			h.append(tick, &proto.State{Engine: pair.Engine, Mods: pair.Mods})
			ticks, pairs = append(ticks, tick), append(pairs, pair)
			i := h.base + index(random.IntN(h.size()))
			if h.tick(i) != ticks[i] || h.pair(i) != pairs[i] {
				t.Fatalf("seed %d: index %d holds tick %d %v, want %d %v", seed, i, h.tick(i), h.pair(i), ticks[i], pairs[i])
			}
		}
	}
}

// A rare engine hash that is no fold makes one chunk keep its column between others that drop theirs.
func TestEngineHashesOutliveTheirColumn(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		var h history
		var engines []uint64
		for tick := uint32(0); len(engines) < 24*chunkTicks; tick++ {
			state := folded(proto.State{Components: [proto.NumComponents]uint64{random.Uint64(), 5: random.Uint64()}})
			if random.IntN(3000) == 0 {
				state.Engine++
			}
			if h.chunkFull() && h.size() > (recentChunks+int(seed))*chunkTicks {
				h.dropOldest()
			}
			h.append(tick, &state)
			engines = append(engines, state.Engine)
			i := h.base + index(random.IntN(h.size()))
			_, run, _ := h.run(i, 1+random.Uint64N(200))
			if h.state(i).Engine != engines[i] || len(run) == 0 || !slices.Equal(run, engines[i:][:len(run)]) {
				t.Fatalf("seed %d: index %d holds %x and the run %x, want %x", seed, i, h.state(i).Engine, run, engines[i])
			}
		}
	}
}

func TestOnlyRecentChunksHoldFoldedEngineHashes(t *testing.T) {
	var h history
	for tick := range uint32(3 * recentChunks * chunkTicks) {
		h.append(tick, new(healthy(tick)))
	}
	for n, c := range h.chunks {
		equal(t, "has the column", c.engines != nil, n >= len(h.chunks)-recentChunks)
	}
}

func TestAPeerIsComparedWithTicksThatHaveNoEngineColumn(t *testing.T) {
	r, theirs := plainRig(t), healthy.from(1500, breakEngine)
	r.play(healthy, 1, (recentChunks+3)*chunkTicks)
	r.hearHashes(theirs, 1, 1520)
	r.answerComps(theirs)
	verdict := only[Verdict](t, r.seen)
	wantWindow(t, verdict, 1499, 1500, true)
	equal(t, "our engine hash", verdict.Ours.Engine, healthy(1500).Engine)
}
