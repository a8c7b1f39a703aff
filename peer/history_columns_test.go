package peer

import (
	"math/rand/v2"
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
