package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/lobby"
)

// playRelayed warms up, calls before, plays for the benchmark's loop, and reports the relayed bytes.
// It returns the next tick, and the players' seconds in the loop.
func playRelayed(b *testing.B, h *bundleHub, players []*sidecar, before func()) (next int, playerSeconds float64) {
	const ticksASecond, seconds = 50, 20
	games := connectAll(players, `"match":"m"`)
	next = playPaced(games, 0, 5*ticksASecond, ticksASecond)
	before()
	bytes := h.gauge("relayed_bytes_total")
	for b.Loop() {
		next = playPaced(games, next, seconds*ticksASecond, ticksASecond)
	}
	playerSeconds = b.Elapsed().Seconds() * float64(len(players))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(h.gauge("relayed_bytes_total")-bytes)/playerSeconds, "relayed-B/s/player")
	return next, playerSeconds
}

// BenchmarkHubRelay reports what a hub spends on each player of relayed matches of four, at 50 ticks a second.
// Run it with -benchtime 1x.
func BenchmarkHubRelay(b *testing.B) {
	const lobbies, size = 10, 4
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
			var cpu time.Duration
			next, playerSeconds := playRelayed(b, h, slices.Concat(all[:]...), func() { cpu = h.cpuTime() })
			b.ReportMetric(100*(h.cpuTime()-cpu).Seconds()/playerSeconds, "%core/player")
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
	const seats = lobby.MaxMembers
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
			const refusals = `relay_refused_total\{reason="bandwidth"\}`
			var refused int
			playRelayed(b, h, all, func() { refused = h.gauge(refusals) })
			b.ReportMetric(float64(h.gauge(refusals)-refused), "refused")
		})
	}
}
