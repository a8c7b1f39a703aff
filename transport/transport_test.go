package transport

import (
	"crypto/ed25519"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/transport/v3/vnet"

	"github.com/wsxd/wsxd/internal/udp"
)

func TestAnEndWithAnotherKeyGetsNoLink(t *testing.T) {
	for impostor := range 2 {
		onInternet(t, 1, func(t *testing.T, w *internet) {
			members := []*member{w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})}
			members[impostor].Key, _, _ = ed25519.GenerateKey(nil)
			introduce(members...)
			time.Sleep(time.Minute)
			for _, m := range members {
				if len(m.linkEvents()) > 0 {
					t.Errorf("member %d got a link", m.ID)
				}
			}
			if problem := members[0].to(members[1]).Problem; !strings.Contains(problem, "handshake failed") {
				t.Errorf("problem: %q", problem)
			}
		})
	}
}

func TestLinkWaitsForALatePeer(t *testing.T) {
	for early := range 2 {
		onInternet(t, 1, func(t *testing.T, w *internet) {
			members := []*member{w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})}
			members[early].SetPeers([]Peer{members[1-early].Peer})
			time.Sleep(33*time.Second + 100*time.Millisecond)
			introduce(members...)
			expectTraffic(t, members[0], members[1], 600*time.Millisecond)
		})
	}
}

func TestLostSignalsAreRepeated(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a, b := w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})
		w.signalOff.Store(true)
		introduce(a, b)
		time.Sleep(time.Minute)
		w.signalOff.Store(false)
		expectTraffic(t, a, b, 2*time.Second)
	})
}

func TestAPeerThatIsRemovedAndAddedAgain(t *testing.T) {
	for forgetful := range 2 {
		for _, goodbyeLost := range []bool{false, true} {
			onInternet(t, 1, func(t *testing.T, w *internet) {
				members := []*member{w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})}
				w.connect(members...)
				expectTraffic(t, members[0], members[1], time.Second)
				if goodbyeLost {
					w.block(everything)
				}
				members[forgetful].SetPeers(nil)
				time.Sleep(2 * time.Second)
				w.block(nil)
				introduce(members...)
				time.Sleep(time.Second)
				expectTraffic(t, members[0], members[1], time.Second)
				if events := members[1-forgetful].linkEvents(); !slices.Equal(events, []bool{true, false, true}) {
					t.Errorf("link events %v", events)
				}
			})
		}
	}
}

func TestAPeerThatCrashesAndReturnsOnItsPort(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		host := w.public()
		a, dead := w.add(Config{Net: w.public()}), w.add(Config{Net: host, Port: 9406})
		w.connect(a, dead)
		w.block(everything)
		dead.Close()
		time.Sleep(time.Second)
		w.block(nil)
		b := w.add(Config{Net: host, Port: 9406})
		a.SetPeers([]Peer{dead.Peer, b.Peer})
		b.SetPeers([]Peer{a.Peer})
		expectTraffic(t, a, b, time.Second)
		for range 50 {
			a.Send(dead.ID, numbered(0, 100), false)
			play(a, b, time.Second, 0)
		}
		if old, link := a.to(dead), a.to(b); old.Up || link.Loss > 0 || link.Reconnects > 0 {
			t.Errorf("old link %+v, new link %+v", old, link)
		}
	})
}

func TestCloseSendsWhatIsQueued(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a, b := w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})
		w.connect(a, b)
		for i := range 100 {
			b.Send(a.ID, numbered(i, MaxPacket), true)
			b.Send(a.ID, numbered(i, MaxPacket), false)
		}
		start := time.Now()
		b.Close()
		if took := time.Since(start); took > 500*time.Millisecond {
			t.Errorf("Close took %v", took)
		}
		time.Sleep(50 * time.Millisecond)
		expectSequence(t, a, 100, 0)
		if got := len(a.got(false)); got != 100 || a.to(b).Up {
			t.Errorf("%d datagrams, link %+v", got, a.to(b))
		}
		if b.Send(a.ID, numbered(0, 8), true) {
			t.Error("Send after Close")
		}
	})
}

func TestCloseDoesNotWaitForADeadNetwork(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a, b, c := w.addWithHub(Config{Net: w.public()}), w.addWithHub(Config{Net: w.public()}), w.add(Config{Net: w.public()})
		w.connect(a, b)
		w.block(everything)
		introduce(a, b, c)
		play(a, b, time.Second, 0)
		start := time.Now()
		a.Close()
		if took := time.Since(start); took > flushTime {
			t.Errorf("Close took %v", took)
		}
	})
}

func TestQueuesAreBoundedAndDropsAreNamed(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a, b := w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})
		a.Send(b.ID, numbered(0, 8), true)
		a.SetPeers([]Peer{b.Peer})
		a.Send(b.ID, numbered(0, 8), true)
		w.connect(a, b)
		a.Send(b.ID, nil, true)
		a.Send(b.ID, make([]byte, MaxPacket+1), false)
		a.HandleSignal(b.ID, []byte("{"))
		w.block(everything)
		accepted := 0
		for i := range 2000 {
			if a.Send(b.ID, numbered(i, 1024-packetOverhead), true) {
				accepted++
			}
			a.Send(b.ID, numbered(i, 1000), false)
		}
		time.Sleep(time.Second)
		dropped := a.Stats().Dropped
		for reason, want := range map[string]uint64{"unknown_peer": 1, "link_down": 1, "bad_size": 2, "bad_signal": 1, "reliable_queue_full": 2000 - 1024} {
			if dropped[reason] != want {
				t.Errorf("%s: %d, want %d", reason, dropped[reason], want)
			}
		}
		if dropped["unreliable_queue_full"] < 1500 {
			t.Errorf("dropped %v", dropped)
		}
		w.block(nil)
		expectSequence(t, b, accepted, time.Minute)
		if got := b.got(false); got[len(got)-1].number() != 1999 {
			t.Errorf("newest datagram %d", got[len(got)-1].number())
		}
	})
}

func TestASlowReaderHoldsBackOnlyItsPeer(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		release, got := make(chan struct{}), make(chan uint64, 2000)
		a := w.add(Config{Net: w.public(), OnPacket: func(from uint64, _ []byte, _ bool) {
			if from == 2 {
				<-release
			}
			got <- from
		}})
		b, c := w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})
		w.connect(a, b, c)
		for i := range 900 {
			b.Send(a.ID, numbered(i, MaxPacket), true)
		}
		time.Sleep(time.Minute)
		c.Send(a.ID, numbered(0, 8), true)
		if from := <-got; from != c.ID {
			t.Errorf("a packet from %d", from)
		}
		close(release)
		if !eventually(5*time.Second, func() bool { return len(got) == 900 }) {
			t.Errorf("%d of 900 packets", len(got))
		}
	})
}

func TestReplayedPacketsDoNotMoveALink(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		var copied []vnet.Chunk
		w.block(func(chunk vnet.Chunk) bool {
			copied = append(copied, chunk.Clone())
			return false
		})
		a, b := w.add(Config{Net: w.public()}), w.add(Config{Net: w.public()})
		w.connect(a, b)
		time.Sleep(5 * time.Second)
		w.block(everything)
		time.Sleep(2 * time.Second)
		w.block(func(chunk vnet.Chunk) bool {
			return udp.AddrPort(chunk.SourceAddr()).Port() != 7 && udp.AddrPort(chunk.DestinationAddr()).Port() != 7
		})
		elsewhere := must(w.public().ListenUDP("udp", &net.UDPAddr{IP: net.IPv4zero, Port: 7}))
		defer elsewhere.Close()
		for _, chunk := range copied {
			packet := chunk.UserData()
			must(elsewhere.WriteTo(packet, chunk.DestinationAddr()))
			if isProbe := len(packet) == 43 && packet[0] == 8; isProbe {
				packet[10]++ // a counter far ahead
				must(elsewhere.WriteTo(packet, chunk.DestinationAddr()))
			}
		}
		check(elsewhere.SetReadDeadline(time.Now().Add(time.Second)))
		if _, from, err := elsewhere.ReadFrom(make([]byte, 1500)); err == nil {
			t.Errorf("%v answered", from)
		}
		if dropped := b.Stats().Dropped; dropped["bad_probe"] == 0 || dropped["unknown_source"] == 0 {
			t.Errorf("dropped: %v", dropped)
		}
	})
}

// Whatever the network does, the reliable lane delivers each packet once and in order.
func TestReliableLaneUnderRandomImpairment(t *testing.T) {
	for seed := range uint64(12) {
		onInternet(t, seed, func(t *testing.T, w *internet) {
			impair := func() Impairment {
				w.mu.Lock()
				defer w.mu.Unlock()
				upTo := func(d time.Duration) time.Duration { return 1 + time.Duration(w.random.Int64N(int64(d))) }
				return Impairment{
					Loss: 0.01 + w.random.Float64()*0.45, Burst: float64(w.random.IntN(5)), Duplicate: w.random.Float64() / 5, Reorder: w.random.Float64() / 5,
					Delay: upTo(100 * time.Millisecond), Jitter: upTo(30 * time.Millisecond), Seed: seed + 1,
					Blackouts: []Blackout{{Start: 30*time.Second + upTo(10*time.Second), Length: upTo(10 * time.Second), Every: 25 * time.Second}},
				}
			}
			a := w.addWithHub(Config{Net: w.behind(coneNAT), Impair: impair(), RelayOnly: seed%3 == 0})
			b := w.addWithHub(Config{Net: w.behind(coneNAT), Impair: impair()})
			t.Logf("seed %d: %v and %v", seed, a.config.Impair, b.config.Impair)
			w.connect(a, b)
			count := len(play(a, b, time.Minute, 0))
			expectSequence(t, a, count, time.Minute)
			expectSequence(t, b, count, time.Minute)
		})
	}
}

func TestNothingGrowsAsPeersComeAndGo(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		w.hosts = 10
		stays, host := w.addWithHub(Config{Net: w.public()}), w.public()
		var goroutines []int
		for i := range 20 {
			visitor := w.addWithHub(Config{Net: host, RelayOnly: i%2 == 0})
			w.connect(stays, visitor)
			expectTraffic(t, stays, visitor, time.Second)
			visitor.Close()
			stays.SetPeers(nil)
			time.Sleep(10 * time.Second)
			synctest.Wait()
			goroutines = append(goroutines, runtime.NumGoroutine())
		}
		if left := stays.network.router.Paths(); left > 0 || goroutines[19] > goroutines[0]+2 || w.hub.Stats().Allocations != 1 {
			t.Errorf("%d paths, goroutines %v, relay %+v", left, goroutines, w.hub.Stats())
		}
	})
}
