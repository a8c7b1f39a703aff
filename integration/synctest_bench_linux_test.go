package integration

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// watchSyncTest passes the clean sample game, and samples wsxd's own CPU time and peak memory while it runs.
func watchSyncTest(b *testing.B, recording string, gameArgs ...string) (cpu, all time.Duration, peakMB float64) {
	p := startWsxd(b, append([]string{"synctest", recording, "--dir", b.TempDir(), "--", wsxdBinary(b), "sample-game"}, gameArgs...)...)
	for ; p.running(); time.Sleep(10 * time.Millisecond) {
		cpu = max(cpu, p.cpuTime())
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
		if _, rest, alive := strings.Cut(string(status), "VmHWM:"); alive {
			kibibytes, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
			peakMB = kibibytes * 1024 / 1e6
		}
	}
	if p.mustExit(0); cpu == 0 {
		b.Skip("needs /proc")
	}
	return cpu, p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime(), peakMB
}

// BenchmarkSyncTestShare sets wsxd's CPU time against that of the game's ticks alone, which errs on the high side:
// the game also saves and loads, and on two cores they work at once.
func BenchmarkSyncTestShare(b *testing.B) {
	const ticks, passes = 1000, 11
	recording := recordAlone(b, "--ticks", strconv.Itoa(ticks))
	for b.Loop() {
		cpu, all, _ := watchSyncTest(b, recording, "--tick-cost", "1ms", "--snapshot-bytes", "100000")
		b.ReportMetric(100*cpu.Seconds()/(cpu+ticks*passes*time.Millisecond).Seconds(), "wsxd-%")
		b.ReportMetric(cpu.Seconds(), "wsxd-cpu-s")
		b.ReportMetric(all.Seconds(), "all-cpu-s")
	}
}

func BenchmarkSyncTestMemory(b *testing.B) {
	for _, ticks := range []string{"2000", "20000"} {
		b.Run(ticks, func(b *testing.B) {
			recording := recordAlone(b, "--ticks", ticks)
			for b.Loop() {
				_, _, peakMB := watchSyncTest(b, recording, "--snapshot-bytes", "10000")
				b.ReportMetric(peakMB, "peak-MB")
			}
		})
	}
}
