//go:build linux

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
)

// cpuTime sums the time that the process's threads have run.
func (p *process) cpuTime() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))
	for _, path := range threads {
		text, _ := os.ReadFile(path)
		running, _, _ := strings.Cut(string(text), " ")
		nanoseconds, _ := strconv.ParseInt(running, 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

// memoryMB reads a line of /proc/PID/status: VmRSS is the resident size, VmHWM its peak,
// and RssAnon the part that is not the binary's own pages, which all daemons share.
func (p *process) memoryMB(line string) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(text), line+":")
	kibibytes, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	return kibibytes * 1024 / 1e6
}

// tickLines returns ticks with six component hashes each, and more members if given.
func tickLines(from, count int, more string) (lines []byte) {
	for tick := from; tick < from+count; tick++ {
		lines = fmt.Appendf(lines, `{"type":"tick","tick":%d,"components":[`, tick)
		for component := range uint64(6) {
			mixed := (uint64(tick)*6 + component + 1) * 0x9e3779b97f4a7c15
			lines = fmt.Appendf(lines, `"%016x",`, (mixed^mixed>>29)*0xbf58476d1ce4e5b9)
		}
		lines = fmt.Appendf(lines[:len(lines)-1], "]%s}\n", more)
	}
	return lines
}

func feedAll(games []*rawGame, lines []byte) {
	var feeding sync.WaitGroup
	for _, game := range games {
		feeding.Go(func() { _, _ = game.conn.Write(lines) })
	}
	feeding.Wait()
}

// playPaced sends each game the same ticks in real time, and returns the number of the next.
func playPaced(games []*rawGame, from, ticks, ticksASecond int) int {
	clock := time.NewTicker(time.Second / time.Duration(ticksASecond))
	defer clock.Stop()
	for tick := from; tick < from+ticks; tick++ {
		<-clock.C
		line := tickLines(tick, 1, "")
		for _, game := range games {
			_, _ = game.conn.Write(line)
		}
	}
	return from + ticks
}

func waitAllCompared(all []*sidecar, ticks int) {
	for _, s := range all {
		now := s.waitStatus("every tick", func(now *status.Status) bool {
			return now.Totals.Ticks == uint64(ticks) && now.Totals.Compared+now.Totals.Missed == uint64(ticks*(len(all)-1))
		})
		if now.Totals.Missed > 0 || len(now.Warnings) > 0 {
			s.t.Fatalf("%d ticks were missed; warnings: %q", now.Totals.Missed, now.Warnings)
		}
	}
}

// BenchmarkDaemonSteady reports one daemon's share of a core in a lobby of real daemons.
func BenchmarkDaemonSteady(b *testing.B) {
	const seconds = 15
	for _, lobby := range []struct{ peers, ticksASecond int }{{1, 50}, {3, 50}, {7, 50}, {15, 50}, {30, 50}, {3, 500}, {15, 500}} {
		b.Run(fmt.Sprintf("peers=%d/rate=%d", lobby.peers, lobby.ticksASecond), func(b *testing.B) {
			all := startLobby(b, lobby.peers+1)
			games, measured, next := connectAll(all, `"match":"m"`), all[1], 0
			play := func(ticks int) { next = playPaced(games, next, ticks, lobby.ticksASecond) }
			play(5 * lobby.ticksASecond)
			before := measured.cpuTime()
			for b.Loop() {
				play(seconds * lobby.ticksASecond)
			}
			b.ReportMetric(100*(measured.cpuTime()-before).Seconds()/b.Elapsed().Seconds(), "%core")
			b.ReportMetric(measured.memoryMB("VmRSS"), "MB")
			waitAllCompared(all, next)
		})
	}
}

// BenchmarkDaemonFlatOut feeds games' lines as fast as daemons take them. The time
// ends when every tick has been taken in and, with a peer, compared on both sides.
func BenchmarkDaemonFlatOut(b *testing.B) {
	detail := `,"detail":` + largeArray(8000)
	for _, load := range []struct {
		name           string
		daemons, ticks int
		lines          func(from, count int) []byte
	}{
		{"hashes/alone", 1, 1_000_000, func(from, count int) []byte { return tickLines(from, count, "") }},
		{"hashes/peer", 2, 1_000_000, func(from, count int) []byte { return tickLines(from, count, "") }},
		{"details/alone", 1, 40_000, func(from, count int) []byte { return tickLines(from, count, detail) }},
		{"details/peer", 2, 40_000, func(from, count int) []byte { return tickLines(from, count, detail) }},
		{"details-hashed/alone", 1, 40_000, func(from, count int) (lines []byte) {
			for tick := from; tick < from+count; tick++ {
				lines = fmt.Appendf(lines, `{"type":"tick","tick":%d%s}`+"\n", tick, detail)
			}
			return lines
		}},
	} {
		b.Run(load.name, func(b *testing.B) {
			all := startLobby(b, load.daemons, "--check", "--expect-peers", strconv.Itoa(load.daemons-1))
			games, next, size := connectAll(all, `"match":"m"`), 0, 0
			for b.Loop() {
				b.StopTimer()
				lines := load.lines(next, load.ticks)
				next, size = next+load.ticks, size+len(lines)
				b.StartTimer()
				feedAll(games, lines)
				waitAllCompared(all, next)
			}
			b.ReportMetric(float64(next)/b.Elapsed().Seconds(), "ticks/s")
			b.ReportMetric(float64(size)/1e6/b.Elapsed().Seconds(), "MB/s")
			b.ReportMetric(float64(all[0].cpuTime().Nanoseconds())/float64(next), "cpu-ns/tick")
			b.ReportMetric(all[0].memoryMB("VmHWM"), "peak-MB")
		})
	}
}
