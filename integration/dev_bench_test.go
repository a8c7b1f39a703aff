//go:build linux

package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/testutil/crowd"
)

// BenchmarkDev has 32 games play one match at 60 ticks a second, once their histories are full. Then one goes wrong.
func BenchmarkDev(b *testing.B) {
	const count, rate, seconds = 32, 60, 10
	for _, load := range []struct {
		name  string
		form  form
		ahead int
	}{{"hashes", hashesAlone, 20_000}, {"states", asStream, 6_000}} {
		b.Run(load.name, func(b *testing.B) {
			s, lines := startDev(b), &crowdLines{Crowd: crowd.New(400, 10)}
			games := connectAll(slices.Repeat([]*sidecar{s}, count), `"match":"m"`)
			prepare := func(ticks int) (all [][]byte) {
				for range ticks {
					all = append(all, lines.next()[load.form])
				}
				return all
			}
			waitCompared := func() {
				s.waitStatus("every pair", func(now *status.Status) bool { return now.Totals.Compared == uint64(lines.tick*count*(count-1)/2) })
			}
			for lines.tick < load.ahead {
				feedAll(games, slices.Concat(prepare(500)...))
			}
			waitCompared()
			before := s.cpuTime()
			for b.Loop() {
				b.StopTimer()
				ticks := prepare(seconds * rate)
				b.StartTimer()
				clock := time.NewTicker(time.Second / rate)
				for _, line := range ticks {
					<-clock.C
					for _, game := range games {
						_, _ = game.conn.Write(line)
					}
				}
				clock.Stop()
			}
			b.ReportMetric(100*(s.cpuTime()-before).Seconds()/b.Elapsed().Seconds(), "%core")
			b.ReportMetric(s.memoryMB("VmRSS"), "MB")
			waitCompared()

			line, struck := prepare(1)[0], time.Now()
			feedAll(games[1:], line)
			feedAll(games[:1], fmt.Appendf(nil, `{"engine":1,%s`, line[1:]))
			games[0].expect("desync", nil)
			b.ReportMetric(float64(time.Since(struck).Milliseconds()), "verdict-ms")
			games[0].expect("bundle", nil)
			b.ReportMetric(time.Since(struck).Seconds(), "first-bundle-s")
			s.waitStatus("all bundles", func(now *status.Status) bool { return now.Totals.Bundles == count })
			b.ReportMetric(time.Since(struck).Seconds(), "all-bundles-s")
			b.ReportMetric(s.memoryMB("VmHWM"), "peak-MB")
		})
	}
}
