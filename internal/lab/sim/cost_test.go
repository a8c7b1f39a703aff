package sim

import (
	"fmt"
	"testing"

	"github.com/wsxd/wsxd/peer"
)

func TestSteadyStateAllocatesNothing(t *testing.T) {
	small := peer.Config{HistoryTicks: 2048, QuickBatches: true}
	for _, mesh := range []*Mesh{NewMesh(7, Extended, false, small), NewMesh(15, Extended, false, small), NewMesh(15, Extended, true, small), NewMesh(15, Plain, false, small)} {
		mesh.Play(5000)
		// One run spans new chunks of history, and several rounds of HELLO and Progress.
		if allocations := testing.AllocsPerRun(3, func() { mesh.Play(2500) }); allocations != 0 {
			t.Errorf("%v allocations in 2,500 ticks", allocations)
		}
		if behind := mesh.Uncompared(); behind > 30 {
			t.Errorf("%d ticks are not compared, so the mesh does not do the real work", behind)
		}
	}
}

// BenchmarkTick gives the cost of one tick to one detector.
func BenchmarkTick(b *testing.B) {
	for _, c := range []struct {
		peers int
		kind  Kind
		echo  bool
	}{{1, Extended, false}, {1, Plain, false}, {15, Extended, false}, {15, Plain, false}, {15, Extended, true}, {150, Extended, true}} {
		b.Run(fmt.Sprintf("peers=%d/plain=%v/echo=%v", c.peers, c.kind == Plain, c.echo), func(b *testing.B) {
			mesh := NewMesh(c.peers, c.kind, c.echo, peer.Config{HistoryTicks: 8192, QuickBatches: true})
			mesh.Play(10_000)
			b.ReportAllocs()
			b.ResetTimer()
			mesh.Play(b.N/len(mesh.detectors) + 1)
		})
	}
}
