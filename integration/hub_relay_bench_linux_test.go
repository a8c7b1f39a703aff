package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/wsxd/wsxd/lobby"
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

// BenchmarkFullToken has relayed players take every seat of one token, and reports the packets
// that the relay refuses for its bandwidth, in either direction. Run it with -benchtime 1x.
func BenchmarkFullToken(b *testing.B) {
	const seats, ticksASecond, seconds = lobby.MaxMembers, 50, 20
	for _, size := range []int{4, 8, 16, 32} {
		b.Run(fmt.Sprint("matches of ", size), func(b *testing.B) {
			h := startBundleHub(b, "--tester-seats", fmt.Sprint(seats))
			config := h.testerConfig("qa", "--lobby", "unused")
			var all []*sidecar
			for len(all) < seats {
				all = append(all, startSidecar(b, "--config", config, "--lobby", fmt.Sprint("lobby-", len(all)/size)))
				if len(all)%size == 0 {
					waitLinked(all[len(all)-size:]...)
				}
			}
			games := connectAll(all, `"match":"m"`)
			next := playPaced(games, 0, 5*ticksASecond, ticksASecond)
			const refusals = `relay_refused_total\{reason="bandwidth"\}`
			refused, bytes := h.gauge(refusals), h.gauge("relayed_bytes_total")
			for b.Loop() {
				next = playPaced(games, next, seconds*ticksASecond, ticksASecond)
			}
			playerSeconds := b.Elapsed().Seconds() * seats
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(h.gauge("relayed_bytes_total")-bytes)/playerSeconds, "relayed-B/s/player")
			b.ReportMetric(float64(h.gauge(refusals)-refused), "refused")
		})
	}
}
