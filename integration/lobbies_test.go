package integration

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gopsutil "github.com/shirou/gopsutil/v4/process"

	"github.com/wsxd/wsxd/lobby"
)

// BenchmarkThousandLobbies fills a real hub with lobbies of four, lets each
// member signal the others, and holds them for longer than any keep-alive.
func BenchmarkThousandLobbies(b *testing.B) {
	const lobbies, size, hold = 1000, 4, 40 * time.Second
	const token = "the-benchmark's-admin-token"
	hub := startWsxd(b, "hub", "--listen", "127.0.0.1:0", "--dir", b.TempDir(), "--admin-token", token, "--tester-seats", "0")
	waitFor(b, "the hub's address", func() bool { return strings.HasSuffix(hub.stdout.String(), "\n") })
	words := strings.Fields(hub.stdout.String())
	invite, err := lobby.ParseInvite(words[len(words)-1])
	if err != nil {
		b.Fatal(err)
	}
	usage := func() (megabytes, cpuSeconds float64) {
		process := gopsutil.Process{Pid: int32(hub.cmd.Process.Pid)}
		memory, err := process.MemoryInfo()
		if err != nil {
			b.Fatal(err)
		}
		times, err := process.Times()
		if err != nil {
			b.Fatal(err)
		}
		return float64(memory.RSS) / 1e6, times.User + times.System
	}
	empty, _ := usage()

	var signals, lost atomic.Int64
	for i := range lobbies {
		invite.Lobby, invite.Secret = fmt.Sprint("lobby-", i), lobby.NewSecret()
		full := make(chan lobby.View, size)
		var clients []*lobby.Client
		for range size {
			var seen bool
			client, err := lobby.Join(lobby.Config{
				Identity: lobby.NewIdentity(), Invite: invite, Token: token,
				OnSignal: func(uint64, []byte) { signals.Add(1) },
				OnView: func(view lobby.View) {
					if complete := view.Connected && len(view.Members) == size-1; complete && !seen {
						seen = true
						full <- view
					} else if !complete && seen {
						lost.Add(1)
					}
				},
			})
			if err != nil {
				b.Fatal(err)
			}
			b.Cleanup(client.Close)
			clients = append(clients, client)
		}
		ids := map[uint64]bool{}
		for range size {
			select {
			case view := <-full:
				ids[view.Members[0].ID], ids[view.Members[1].ID], ids[view.Members[2].ID] = true, true, true
			case <-time.After(patience):
				b.Fatalf("lobby %d did not fill", i)
			}
		}
		for _, client := range clients {
			for id := range ids {
				client.Signal(id, make([]byte, 500))
			}
		}
	}
	waitFor(b, "all signals", func() bool { return signals.Load() == lobbies*size*(size-1) })

	peak, before := usage()
	for range hold / time.Second {
		time.Sleep(time.Second)
		megabytes, _ := usage()
		peak = max(peak, megabytes)
	}
	_, after := usage()
	if lost.Load() > 0 {
		b.Fatalf("members were lost %d times", lost.Load())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(empty, "empty-MB")
	b.ReportMetric(peak, "peak-MB")
	b.ReportMetric(100*(after-before)/hold.Seconds(), "%core")
}
