package integration

import (
	"fmt"
	"slices"
	"testing"
)

// BenchmarkHubRelay reports what a hub spends on each player of relayed matches of four, at 50 ticks a second.
// Run it with -benchtime 1x.
func BenchmarkHubRelay(b *testing.B) {
	const lobbies, size, ticksASecond, seconds = 10, 4, 50, 20
	for _, flags := range [][]string{nil, {"--batch-ticks", "25"}} {
		b.Run(fmt.Sprint(flags), func(b *testing.B) {
			h := startBundleHub(b)
			var all [lobbies][]*sidecar
			for i := range all {
				config := h.testerConfig(fmt.Sprint("qa-", i), "--lobby", fmt.Sprint("lobby-", i))
				for range size {
					all[i] = append(all[i], startSidecar(b, append([]string{"--config", config}, flags...)...))
				}
				waitLinked(all[i]...)
			}
			games := connectAll(slices.Concat(all[:]...), `"match":"m"`)
			next := playPaced(games, 0, 5*ticksASecond, ticksASecond)
			cpu, bytes := h.cpuTime(), h.gauge("relayed_bytes_total")
			for b.Loop() {
				next = playPaced(games, next, seconds*ticksASecond, ticksASecond)
			}
			playerSeconds := b.Elapsed().Seconds() * lobbies * size
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(h.cpuTime()-cpu).Seconds()/playerSeconds, "%core/player")
			b.ReportMetric(float64(h.gauge("relayed_bytes_total")-bytes)/playerSeconds, "relayed-B/s/player")
			b.ReportMetric(float64(h.gauge("relay_allocations"))/(lobbies*size), "allocations/player")
			for _, members := range all {
				waitAllCompared(members, next)
			}
		})
	}
}
