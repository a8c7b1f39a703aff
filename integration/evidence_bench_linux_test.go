package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// besideTheRelease runs a benchmark with the newest release's daemon, and then with the present one.
func besideTheRelease(b *testing.B, run func(b *testing.B, binary string)) {
	present, release := edition{testenv.ModuleRoot(b), wsxdBinary(b)}, releases[len(releases)-1]
	b.Run(release.version, func(b *testing.B) {
		old, err := buildRelease(present, release.commit)
		if err != nil {
			b.Fatal(err)
		}
		run(b, old.binary)
	})
	b.Run("present", func(b *testing.B) { run(b, present.binary) })
}

// largeTick is a tick line with a state of about size bytes, in which a tenth of the entities move. Ten fields differ if wrong.
func largeTick(size, tick int, wrong bool) []byte {
	const entitySize = 100
	line := fmt.Appendf(nil, `{"type":"tick","tick":%d,"engine":%d,"detail":{"units":[`, tick, map[bool]int{false: 1, true: 2}[wrong])
	random, count := rand.New(rand.NewPCG(1, 2)), size/entitySize
	for id := range count {
		x, hp := 1000+random.Float64()*8000, 100+random.IntN(800)
		if id%10 == 0 {
			x += float64(tick)
		}
		if wrong && id%(count/10) == count/20 {
			hp++
		}
		line = fmt.Appendf(line, `{"id":%d,"kind":"tank","x":%.9f,"y":%.9f,"hp":%d,"seed":%d},`, 100_000+id, x, 1000+random.Float64()*8000, hp, 1e17+random.Int64N(8e17))
	}
	return append(line[:len(line)-1], "]}}\n"...)
}

// largeDesync has the last player go wrong on the last tick. It reports the time from that tick
// to the last bundle, how many hold both states with the ten fields, and the first daemon's cost.
func largeDesync(b *testing.B, all []*sidecar, games []*rawGame, size, ticks int) {
	if b.N > 1 {
		b.Skip("a lobby has one desync: use -benchtime 1x")
	}
	for tick := 1; tick < ticks; tick++ {
		feedAll(games, largeTick(size, tick, false))
	}
	right, wrong := largeTick(size, ticks, false), largeTick(size, ticks, true)
	busy := all[0].cpuTime()
	b.ResetTimer()
	feedAll(games[:len(games)-1], right)
	feedAll(games[len(games)-1:], wrong)
	// The release gives up on a transfer after two minutes.
	for deadline := time.Now().Add(2 * patience); slices.ContainsFunc(all, func(s *sidecar) bool { return len(s.bundles()) == 0 }); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatal("a bundle did not come")
		}
	}
	b.StopTimer()
	b.ReportMetric((all[0].cpuTime() - busy).Seconds(), "cpu-s")
	b.ReportMetric(all[0].memoryMB("VmHWM"), "peak-MB")
	whole := 0
	for _, s := range all {
		if report, _ := readHistories(b, s.bundles()[0]); report.Detail == (bundle.Details{Local: true, Peer: true}) && report.DifferenceCount == 10 {
			whole++
		}
	}
	b.ReportMetric(float64(whole), fmt.Sprint("whole-of-", len(all)))
}

func largeLobby(b *testing.B, binary string, count int, args ...string) ([]*sidecar, []*rawGame) {
	all := []*sidecar{startSidecarOf(b, binary, append([]string{"--host", "127.0.0.1:0"}, args...)...)}
	for range count - 1 {
		all = append(all, startSidecarOf(b, binary, append([]string{"--join", all[0].lobbyAddress()}, args...)...))
	}
	waitLinked(all...)
	return all, connectAll(all, `"match":"m"`)
}

func reportReceived(b *testing.B, peers []status.Peer) {
	b.ReportMetric(float64(peers[0].Link.BytesReceived), "link-B")
}

// BenchmarkEvidenceTenFields has two 15 MB states. Eight of those are as many as the search for the first difference reads.
func BenchmarkEvidenceTenFields(b *testing.B) {
	for _, c := range []struct {
		rate  string
		ticks int
	}{{"256KB", 2}, {"256KB", 8}, {"1GB", 2}} {
		b.Run(fmt.Sprintf("rate=%s/ticks=%d", c.rate, c.ticks), func(b *testing.B) {
			besideTheRelease(b, func(b *testing.B, binary string) {
				all, games := largeLobby(b, binary, 2, "--evidence-rate", c.rate)
				largeDesync(b, all, games, 15e6, c.ticks)
				reportReceived(b, all[0].status().Peers)
			})
		})
	}
}

// BenchmarkEvidenceEightPeers has seven daemons ask one for its 16 MB.
func BenchmarkEvidenceEightPeers(b *testing.B) {
	besideTheRelease(b, func(b *testing.B, binary string) {
		all, games := largeLobby(b, binary, 8, "--evidence-rate", "256KB")
		largeDesync(b, all, games, 16e6, 2)
	})
}

// BenchmarkEvidenceUnderLoss has the kernel drop 30% of the packets each way, with 50 ms round trips.
func BenchmarkEvidenceUnderLoss(b *testing.B) {
	besideTheRelease(b, func(b *testing.B, binary string) {
		l := newLab(b)
		host, guest := l.host(), l.host()
		host.daemon, guest.daemon = binary, binary
		players := []*player{host.player("--host", ":9401", "--impair=delay=25ms"), guest.player("--join", host.v4()+":9401", "--impair=delay=25ms")}
		(&labMatch{t: b, players: players}).waitRelayed(false)
		for _, n := range []namespace{host, guest} {
			n.filter("meta l4proto udp numgen random mod 100 < 30 counter drop")
		}
		largeDesync(b, []*sidecar{players[0].sidecar, players[1].sidecar}, []*rawGame{players[0].game, players[1].game}, 16e6, 2)
		reportReceived(b, players[0].peers())
		b.ReportMetric(float64(host.filtered()), "dropped")
	})
}
