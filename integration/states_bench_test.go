//go:build linux

package integration

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/record"
	"github.com/wsxd/wsxd/internal/testutil/crowd"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// crowdLines makes each tick's line as a released client sends it, and as the stream does.
type crowdLines struct {
	*crowd.Crowd
	streamed  stateStream
	tick      int
	jsonBytes int
}

func (c *crowdLines) next() (asJSON, asStream, hashesAlone []byte) {
	c.Step()
	c.tick++
	state := c.Record(nil)
	detail, _, _ := record.JSON(state)
	c.jsonBytes += len(detail)
	return tickLines(c.tick, 1, `,"detail":`+string(detail)), tickLines(c.tick, 1, ","+c.streamed.member(state)), tickLines(c.tick, 1, "")
}

// startMatch starts daemons of one build, and returns the last with all their games.
func startMatch(b *testing.B, binary string, daemons int, args ...string) (*sidecar, []*rawGame) {
	all := []*sidecar{startSidecarOf(b, binary, append([]string{"--host", "127.0.0.1:0"}, args...)...)}
	for len(all) < daemons {
		all = append(all, startSidecarOf(b, binary, append([]string{"--join", all[0].lobbyAddress()}, args...)...))
	}
	waitLinked(all...)
	return all[daemons-1], connectAll(all, `"match":"m"`)
}

// BenchmarkDaemonStates reports a daemon's CPU time for each tick of a crowd at 50 ticks a second, where
// waking up is much of it, and flat out. The last release plays the same match.
func BenchmarkDaemonStates(b *testing.B) {
	present := edition{testenv.ModuleRoot(b), wsxdBinary(b)}
	old, err := buildRelease(present, releases[len(releases)-1].commit)
	if err != nil {
		b.Fatal(err)
	}
	const stream, json, hashes = "stream", "json", "hashes"
	for _, row := range []struct {
		name, form                     string
		entities, movingEvery, daemons int
		args                           []string
	}{
		{"tenth", stream, 400, 10, 1, nil},
		{"tenth-with-peer", stream, 400, 10, 2, nil},
		{"tenth-as-json", json, 400, 10, 1, nil},
		{"everything", stream, 400, crowd.Everything, 1, nil},
		{"everything-as-json", json, 400, crowd.Everything, 1, nil},
		{"tenth-x10", stream, 4000, 10, 1, nil},
		{"record-states", stream, 400, 10, 1, []string{"--record-states"}},
		{"hashes", hashes, 1, 10, 1, nil},
		{"hashes-15-peers", hashes, 1, 10, 16, nil},
	} {
		b.Run(row.name, func(b *testing.B) {
			released, releasedGames := startMatch(b, old.binary, row.daemons)
			now, games := startMatch(b, present.binary, row.daemons, row.args...)
			lines := crowdLines{Crowd: crowd.New(row.entities, row.movingEvery)}
			next := func() (forReleased, forPresent []byte) {
				switch asJSON, asStream, hashesAlone := lines.next(); row.form {
				case hashes:
					return hashesAlone, hashesAlone
				case json:
					return asJSON, asJSON
				default:
					return asJSON, asStream
				}
			}
			play := func(ticks int, every time.Duration) {
				clock := time.NewTicker(every)
				defer clock.Stop()
				for range ticks {
					forReleased, forPresent := next()
					<-clock.C
					feedAll(games, forPresent)
					time.Sleep(every / 2)
					feedAll(releasedGames, forReleased)
				}
			}
			// This also fills the release's memory.
			var burst [2][]byte
			for range 400_000 / max(row.entities, 400) {
				forReleased, forPresent := next()
				burst[0], burst[1] = append(burst[0], forReleased...), append(burst[1], forPresent...)
			}
			flatOut := func(s *sidecar, games []*rawGame, burst []byte) float64 {
				before := s.cpuTime()
				feedAll(games, burst)
				time.Sleep(time.Second)
				s.waitStatus("every tick", func(s *status.Status) bool { return s.Totals.Ticks == uint64(lines.tick) })
				return (s.cpuTime() - before).Seconds() * 1e6 / float64(lines.tick)
			}
			thenFlatOut, nowFlatOut := flatOut(released, releasedGames, burst[0]), flatOut(now, games, burst[1])
			before, from := [2]time.Duration{released.cpuTime(), now.cpuTime()}, lines.tick
			for b.Loop() {
				play(400, 20*time.Millisecond)
			}
			perTick := func(s *sidecar, before time.Duration) float64 {
				return (s.cpuTime() - before).Seconds() * 1e6 / float64(lines.tick-from)
			}
			then, micros := perTick(released, before[0]), perTick(now, before[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(then, "released-µs")
			b.ReportMetric(micros, "µs")
			b.ReportMetric(micros/then, "ratio")
			b.ReportMetric(thenFlatOut, "released-flat-out-µs")
			b.ReportMetric(nowFlatOut, "flat-out-µs")
			b.ReportMetric(nowFlatOut/thenFlatOut, "flat-out-ratio")
			b.ReportMetric(released.memoryMB("VmRSS"), "released-MB")
			b.ReportMetric(now.memoryMB("VmRSS"), "MB")
			last := now.waitStatus("every tick", func(s *status.Status) bool { return s.Totals.Ticks == uint64(lines.tick) })
			if last.Totals.BadLines > 0 {
				b.Fatalf("lines were refused: %q", last.Warnings)
			}
			if row.args != nil {
				now.interrupt()
				mustContain(b, runWsxd(b, 0, "inspect", last.Match.Recording), fmt.Sprint(lines.tick, ", kept as their changes"))
				file, _ := os.Stat(last.Match.Recording)
				b.ReportMetric(100*float64(file.Size())/float64(lines.jsonBytes), "%-of-JSON-on-disk")
			}
		})
	}
}
