package integration

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

var baseCommit = flag.String("base-commit", releases[len(releases)-1].commit, "the commit beside which a daemon's start and memory are measured")

// presentAndBase returns both binaries by the prefix of their figures. They are as if freshly read
// from disk, because how many of a file's pages count as resident depends on how they came into the cache.
func presentAndBase(b *testing.B) map[string]string {
	present := edition{testenv.ModuleRoot(b), wsxdBinary(b)}
	base, err := buildRelease(present, *baseCommit)
	if err != nil {
		b.Fatal(err)
	}
	binaries := map[string]string{"": present.binary, "base-": base.binary}
	for _, path := range binaries {
		file, err := os.Open(path)
		if err == nil {
			err = errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	return binaries
}

// BenchmarkDaemonStart reports the median time until a daemon has written its address, and its memory a second later.
func BenchmarkDaemonStart(b *testing.B) {
	binaries, samples := presentAndBase(b), map[string][]float64{}
	for b.Loop() {
		for prefix, binary := range binaries {
			addressFile := filepath.Join(b.TempDir(), "address")
			cmd := command(b, binary, "run", "--dir", b.TempDir(), "--address-file", addressFile, "--http", "127.0.0.1:0", "--host", "127.0.0.1:0")
			started := time.Now()
			daemon := startProcess(b, cmd)
			// waitFor's steps are as long as a whole start.
			for _, err := os.Stat(addressFile); err != nil; _, err = os.Stat(addressFile) {
				if !daemon.running() || time.Since(started) > patience {
					b.Fatal("the daemon did not start")
				}
				time.Sleep(100 * time.Microsecond)
			}
			took := time.Since(started)
			time.Sleep(time.Second)
			for unit, value := range map[string]float64{"ms": took.Seconds() * 1000, "MB": daemon.memoryMB("VmRSS"), "private-MB": daemon.memoryMB("RssAnon")} {
				samples[prefix+unit] = append(samples[prefix+unit], value)
			}
			daemon.kill()
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range samples {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}

// BenchmarkDaemonFullHistory reports a daemon's memory with 15 peers, after the first ticks and once its history has filled.
func BenchmarkDaemonFullHistory(b *testing.B) {
	const ticks, step = 400_000, 2_000
	binaries := presentAndBase(b)
	for b.Loop() {
		for prefix, binary := range binaries {
			set := startSet(b, binary, hashesAlone, 16)
			measured := set.all[1]
			for next := 0; next < ticks; next += step {
				feedAll(set.games, tickLines(next, step, ""))
				measured.waitStatus("the step", func(now *status.Status) bool { return now.Totals.Compared >= uint64(15*(next+step-25)) })
				if next == step {
					b.ReportMetric(measured.memoryMB("VmRSS"), prefix+"early-MB")
				}
			}
			waitAllCompared(set.all, ticks)
			b.ReportMetric(measured.memoryMB("VmRSS"), prefix+"MB")
			b.ReportMetric(measured.memoryMB("RssAnon"), prefix+"private-MB")
			for _, daemon := range set.all {
				daemon.kill()
			}
		}
	}
	b.ReportMetric(0, "ns/op")
}
