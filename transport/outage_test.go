package transport

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pion/transport/v3/vnet"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
	"github.com/wsxd/wsxd/internal/udp"
)

// play sends what a match sends, both ways: a batch of hashes twice a second,
// and a numbered reliable packet with each. It returns when each of those left.
func play(a, b *member, duration time.Duration, first int) (sentAt []time.Time) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
		for _, reliable := range []bool{false, true} {
			a.Send(b.ID, numbered(first+len(sentAt), 670), reliable)
			b.Send(a.ID, numbered(first+len(sentAt), 670), reliable)
		}
		sentAt = append(sentAt, time.Now())
	}
	return sentAt
}

func TestPartitionHealsWithoutSignalling(t *testing.T) {
	from := func(ip string) func(vnet.Chunk) bool {
		return func(chunk vnet.Chunk) bool { return udp.AddrPort(chunk.SourceAddr()).Addr().String() == ip }
	}
	cuts := map[string]func(vnet.Chunk) bool{"both ways": everything, "from the leader": from("203.0.113.2"), "to the leader": from("203.0.113.3")}
	for name, cut := range cuts {
		for _, relayOnly := range []bool{false, true} {
			for _, length := range []time.Duration{2 * time.Second, 20 * time.Second} {
				t.Run(fmt.Sprint(name, " ", length, " relayed ", relayOnly), func(t *testing.T) {
					onInternet(t, 1, func(t *testing.T, w *internet) {
						a := w.addWithHub(Config{Net: w.behind(coneNAT), RelayOnly: relayOnly})
						b := w.addWithHub(Config{Net: w.behind(coneNAT), RelayOnly: relayOnly})
						w.connect(a, b)
						w.signalOff.Store(true)
						count := len(play(a, b, 5*time.Second, 0))
						w.block(cut)
						count += len(play(a, b, length, count))
						if silence := a.to(b).Silence; silence < length-time.Second {
							t.Errorf("silence of %v", silence)
						}
						w.block(nil)
						healed := time.Now()
						expectSequence(t, a, count, 3*time.Second)
						expectSequence(t, b, count, 3*time.Second-time.Since(healed))
						t.Logf("caught up after %v", time.Since(healed))
						expectTraffic(t, a, b, time.Second)
						if !slices.Equal(a.linkEvents(), []bool{true}) || !slices.Equal(b.linkEvents(), []bool{true}) {
							t.Errorf("link events %v and %v", a.linkEvents(), b.linkEvents())
						}
					})
				})
			}
		}
	}
}

func TestLongPartitionTakesTheLinkDownAndUp(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a, b := w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})
		w.connect(a, b)
		w.signalOff.Store(true)
		w.block(everything)
		play(a, b, 5*time.Minute, 0)
		if a.Send(b.ID, numbered(0, 8), true) || a.to(b).Up || a.Stats().Dropped["link_down"] < 1000 {
			t.Errorf("%+v", a.Stats())
		}
		w.block(nil)
		expectTraffic(t, a, b, 3*time.Second)
		for _, m := range []*member{a, b} {
			if !slices.Equal(m.linkEvents(), []bool{true, false, true}) {
				t.Errorf("link events %v", m.linkEvents())
			}
		}
		if got := a.to(b).Reconnects; got != 1 {
			t.Errorf("%d reconnects", got)
		}
	})
}

func TestPeerChangesItsAddress(t *testing.T) {
	for name, c := range map[string]struct {
		nat                   *vnet.NATType
		relayOnly, signalling bool
		limit                 time.Duration
	}{
		"LAN, no signalling":     {nil, false, false, 3 * time.Second},
		"cone NATs":              {&coneNAT, false, true, 8 * time.Second},
		"symmetric NATs":         {&symmetricNAT, false, true, 10 * time.Second},
		"relayed, no signalling": {&coneNAT, true, false, 8 * time.Second},
	} {
		for mover := range 2 {
			t.Run(fmt.Sprint(name, " member ", mover+1), func(t *testing.T) {
				onInternet(t, 1, func(t *testing.T, w *internet) {
					host := w.public
					if c.nat != nil {
						host = func() *vnet.Net { return w.behind(*c.nat) }
					}
					moving := &laptop{Net: host(), next: host()}
					configs := [2]Config{{Net: host(), RelayOnly: c.relayOnly}, {Net: host(), RelayOnly: c.relayOnly}}
					configs[mover].Net = moving
					a, b := w.addWithHub(configs[0]), w.addWithHub(configs[1])
					w.connect(a, b)
					w.signalOff.Store(!c.signalling)
					count := len(play(a, b, 20*time.Second, 0))
					moving.moved.Store(true)
					count += len(play(a, b, c.limit, count))
					expectSequence(t, a, count, 0)
					expectSequence(t, b, count, 0)
				})
			})
		}
	}
}

// TestLanesUnderLoss prints the table in docs/network.md.
func TestLanesUnderLoss(t *testing.T) {
	testenv.Long(t)
	for _, c := range []struct {
		loss, burst float64
		p99         time.Duration
	}{{0, 0, 50 * time.Millisecond}, {0.1, 0, time.Second}, {0.3, 0, time.Second}, {0.5, 0, 3 * time.Second}, {0.3, 4, 5 * time.Second}} {
		var connects, delays []time.Duration
		var datagrams, wire uint64
		var measured float64
		const runs, length = 10, 2 * time.Minute
		for seed := range uint64(runs) {
			onInternet(t, seed, func(t *testing.T, w *internet) {
				a := w.add(Config{Net: w.public(), Impair: Impairment{Loss: c.loss, Burst: c.burst, Seed: 2*seed + 1}})
				b := w.add(Config{Net: w.public(), Impair: Impairment{Loss: c.loss, Burst: c.burst, Seed: 2*seed + 2}})
				start := time.Now()
				w.connect(a, b)
				connects = append(connects, time.Since(start))
				sentAt := play(a, b, length, 0)
				measured += a.to(b).Loss / runs
				wire += a.Stats().BytesSent
				for _, m := range []*member{a, b} {
					expectSequence(t, m, len(sentAt), time.Minute)
					datagrams += uint64(len(m.got(false)))
					for i, got := range m.got(true) {
						delays = append(delays, got.at.Sub(sentAt[i]))
					}
				}
			})
		}
		p99 := quantile(delays, 0.99)
		t.Logf("loss %2.0f%%, burst %v (measured %4.1f%%): link up after %v, worst %v; reliable median %v, p99 %v, worst %v; %.1f%% of datagrams; %.0f B/s for 2680",
			100*c.loss, c.burst, 100*measured, quantile(connects, 0.5), quantile(connects, 1), quantile(delays, 0.5), p99, quantile(delays, 1),
			100*float64(datagrams)/float64(len(delays)), float64(wire)/runs/length.Seconds())
		if p99 > c.p99 || measured < c.loss*0.6 || measured > c.loss*1.4 {
			t.Errorf("at loss %v: p99 is %v (limit %v) and the measured loss %v", c.loss, p99, c.p99, measured)
		}
	}
}

func TestRecoveryFromABlackoutUnderLoss(t *testing.T) {
	var took []time.Duration
	for seed := range uint64(20) {
		onInternet(t, seed, func(t *testing.T, w *internet) {
			w.setLoss(0.3)
			a, b := w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})
			w.connect(a, b)
			play(a, b, 5*time.Second, 0)
			w.block(everything)
			play(a, b, 20*time.Second, 0)
			time.Sleep(time.Duration(seed) * 13 * time.Millisecond)
			w.block(nil)
			healed := time.Now()
			before := [2]int{len(a.got(false)), len(b.got(false))}
			for len(a.got(false)) == before[0] || len(b.got(false)) == before[1] {
				a.Send(b.ID, numbered(0, 670), false)
				b.Send(a.ID, numbered(0, 670), false)
				if time.Sleep(100 * time.Millisecond); time.Since(healed) > time.Minute {
					t.Fatal("no recovery")
				}
			}
			took = append(took, time.Since(healed))
		})
	}
	t.Logf("packets flow again after a median of %v, at worst %v", quantile(took, 0.5), quantile(took, 1))
	if quantile(took, 0.9) > 3*time.Second {
		t.Error("too slow")
	}
}

func TestBulkUnderLoss(t *testing.T) {
	for _, c := range []struct {
		loss  float64
		limit time.Duration
	}{{0, 2 * time.Second}, {0.1, 20 * time.Second}, {0.3, time.Minute}, {0.5, 2 * time.Minute}} {
		onInternet(t, 1, func(t *testing.T, w *internet) {
			w.setLoss(c.loss)
			a, b := w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})
			w.connect(a, b)
			time.Sleep(5 * time.Second)
			start := time.Now()
			for i := range 512 {
				a.Send(b.ID, numbered(i, 1024), true)
			}
			expectSequence(t, b, 512, c.limit)
			t.Logf("loss %2.0f%%: 64 KiB after %v, 512 KiB after %v", 100*c.loss, b.got(true)[63].at.Sub(start), time.Since(start))
		})
	}
}

func quantile(values []time.Duration, share float64) time.Duration {
	slices.Sort(values)
	return values[int(share*float64(len(values)-1))].Round(time.Millisecond)
}
