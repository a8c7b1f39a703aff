package sim

import (
	"fmt"
	"testing"

	"github.com/wsxd/wsxd/peer"
)

func TestSteadyStateAllocatesNothing(t *testing.T) {
	for _, echo := range []bool{false, true} {
		mesh := NewMesh(15, echo, peer.Config{HistoryTicks: 2048})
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
		echo  bool
	}{{1, false}, {15, false}, {15, true}, {150, true}} {
		b.Run(fmt.Sprintf("peers=%d/echo=%v", c.peers, c.echo), func(b *testing.B) {
			mesh := NewMesh(c.peers, c.echo, peer.Config{HistoryTicks: 8192})
			mesh.Play(10_000)
			b.ReportAllocs()
			b.ResetTimer()
			mesh.Play(b.N/len(mesh.detectors) + 1)
		})
	}
}
