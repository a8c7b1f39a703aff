//go:build linux

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

// BenchmarkClientsWithAFrozenDaemon plays for a minute, about a frame each
// millisecond, with 20 KB of detail and 1 KB of input, while the daemon is stopped.
// A frame is timed from outside, so the time includes two pipes and the scheduler.
func BenchmarkClientsWithAFrozenDaemon(b *testing.B) {
	for _, language := range clienttest.Languages {
		b.Run(language, func(b *testing.B) {
			for b.Loop() {
				game, memory := startMeasuredClient(b, language)
				daemon := startSidecar(b)
				daemon.openClient(game, "0 0")
				daemon.signalClientDaemon(syscall.SIGSTOP)
				playFrozenMinute(b, game, memory)
				daemon.kill()
			}
		})
	}
}

func playFrozenMinute(b *testing.B, game *clienttest.Driver, megabytes func() float64) {
	var slowest time.Duration
	tick, input := 0, strings.Repeat("1", 1000)
	game.Do("begin m")
	for _, name := range []string{"MB-at-20s", "MB-at-40s", "MB-at-60s"} {
		for start := time.Now(); time.Since(start) < 20*time.Second; time.Sleep(time.Millisecond) {
			tick++
			frame := time.Now()
			game.Ask("input %s; state %d; zeros pad 10000; send; next 0", input, tick)
			slowest = max(slowest, time.Since(frame))
		}
		b.ReportMetric(megabytes(), name)
	}
	stats := game.Stats()
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
	b.ReportMetric(float64(tick), "frames")
	b.ReportMetric(float64(stats.ShedTicks), "shed-ticks")
	b.ReportMetric(float64(stats.QueuedBytes)/1e6, "queued-MB")
}

// startMeasuredClient returns a driver and a gauge: the resident memory of its process or, for Go, this one's live heap.
func startMeasuredClient(b *testing.B, language string) (*clienttest.Driver, func() float64) {
	builder := clientBuilder(b)
	var args []string
	switch language {
	case "c":
		args = []string{builder.Build(b, "driver-fast", "gcc", "-O2", "-Iclient/c", "-o", "OUT", "client/testdata/driver.c")}
	case "csharp":
		args = builder.CSharp(b, "driver.exe", "client/testdata/Driver.cs")
	default:
		return builder.Start(b, language), func() float64 {
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			return float64(memory.HeapAlloc) / 1e6
		}
	}
	cmd := exec.Command(args[0], args[1:]...)
	return clienttest.Run(b, cmd), func() float64 {
		var size, resident int
		pages, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", cmd.Process.Pid))
		if _, err := fmt.Sscan(string(pages), &size, &resident); err != nil {
			b.Fatal(err)
		}
		return float64(resident*os.Getpagesize()) / 1e6
	}
}
