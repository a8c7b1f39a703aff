package transport

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pion/transport/v3/vnet"

	"github.com/wsxd/wsxd/internal/udp"
)

func TestPathsThroughNATs(t *testing.T) {
	for name, c := range map[string]struct {
		a, b    vnet.NATType
		relayed bool
	}{
		"cones":              {coneNAT, coneNAT, false},
		"symmetric":          {symmetricNAT, symmetricNAT, true},
		"cone and symmetric": {coneNAT, symmetricNAT, true},
		"symmetric and cone": {symmetricNAT, coneNAT, true},
	} {
		for _, loss := range []float64{0, 0.3} {
			t.Run(fmt.Sprint(name, " loss ", loss), func(t *testing.T) {
				onInternet(t, 1, func(t *testing.T, w *internet) {
					w.setLoss(loss)
					a, b := w.addWithHub(Config{Net: w.behind(c.a)}), w.addWithHub(Config{Net: w.behind(c.b)})
					w.connect(a, b)
					expectTraffic(t, a, b, time.Minute)
					// Under loss a relay may win the first search.
					if !eventually(time.Duration(loss*float64(5*time.Minute)), func() bool {
						return a.to(b).Relayed == c.relayed && b.to(a).Relayed == c.relayed
					}) {
						t.Errorf("want relayed %v: %+v, %+v", c.relayed, a.to(b), b.to(a))
					}
					if !eventually(time.Minute, func() bool { return w.hub.Stats().Allocations == 2 }) {
						t.Errorf("want one allocation a member: %+v", w.hub.Stats())
					}
				})
			})
		}
	}
}

func TestOneRelayIsEnough(t *testing.T) {
	for _, leaderHasIt := range []bool{true, false} {
		onInternet(t, 1, func(t *testing.T, w *internet) {
			w.startHub()
			a, b := w.add(Config{Net: w.behind(symmetricNAT)}), w.add(Config{Net: w.behind(symmetricNAT)})
			with, without := a, b
			if !leaderHasIt {
				with, without = b, a
			}
			w.grant(with)
			without.SetICEServers([]ICEServer{{URL: "stun:" + hubIP}})
			w.connect(a, b)
			expectTraffic(t, a, b, time.Second)
			if !a.to(b).Relayed || !b.to(a).Relayed {
				t.Errorf("both ends should know of the relay: %+v, %+v", a.to(b), b.to(a))
			}
		})
	}
}

func TestNoPathIsExplainedAndALateRelayIsUsed(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a, b := w.add(Config{Net: w.behind(symmetricNAT)}), w.add(Config{Net: w.behind(symmetricNAT)})
		introduce(a, b)
		time.Sleep(time.Minute)
		for _, link := range []LinkStats{a.to(b), b.to(a)} {
			if link.Up || !strings.Contains(link.Problem, "no TURN server") {
				t.Errorf("%+v", link)
			}
		}
		if rate := a.Stats().BytesSent / 60; rate > 1000 {
			t.Errorf("the hopeless search sends %d bytes a second", rate)
		}
		w.startHub()
		w.grant(a)
		w.grant(b)
		expectTraffic(t, a, b, 20*time.Second)
	})
}

func TestRelayedLinkMovesToADirectPath(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		w.block(avoidsHub)
		a, b := w.addWithHub(Config{Net: w.behind(coneNAT)}), w.addWithHub(Config{Net: w.behind(coneNAT)})
		w.connect(a, b)
		if !a.to(b).Relayed {
			t.Fatal("the direct path was blocked")
		}
		w.block(nil)
		for i := range 200 {
			a.Send(b.ID, numbered(i, 100), true)
			time.Sleep(50 * time.Millisecond)
		}
		expectSequence(t, b, 200, time.Second)
		if link := b.to(a); link.Relayed || link.Reconnects > 0 {
			t.Errorf("%+v", link)
		}
	})
}

func TestRelayOnlyShowsNoAddress(t *testing.T) {
	for _, hiding := range [][2]bool{{true, false}, {false, true}, {true, true}} {
		onInternet(t, 1, func(t *testing.T, w *internet) {
			ips := []string{"203.0.113.2", "203.0.113.3"}
			var crossed []vnet.Chunk
			w.block(func(chunk vnet.Chunk) bool {
				crossed = append(crossed, chunk.Clone())
				return false
			})
			a := w.addWithHub(Config{Net: w.public(), RelayOnly: hiding[0]})
			b := w.addWithHub(Config{Net: w.public(), RelayOnly: hiding[1]})
			w.connect(a, b)
			time.Sleep(time.Minute)
			expectTraffic(t, a, b, time.Second)
			if !a.to(b).Relayed || !b.to(a).Relayed {
				t.Errorf("%+v, %+v", a.to(b), b.to(a))
			}
			a.Close()
			b.Close()
			w.block(nil)
			for i, ip := range ips {
				signalled := bytes.Contains(bytes.Join(w.signals, nil), []byte(ip))
				seen := slices.ContainsFunc(crossed, func(chunk vnet.Chunk) bool {
					return udp.AddrPort(chunk.DestinationAddr()).Addr().String() == ips[1-i] && reveals(chunk, netip.MustParseAddr(ip))
				})
				if hiding[i] && (signalled || seen) || !hiding[i] && !signalled {
					t.Errorf("relay-only %v: %s in a signal: %v, in a packet: %v", hiding, ip, signalled, seen)
				}
			}
		})
	}
}

// reveals looks for ip as the source, and inside the packet plainly or as STUN masks it.
func reveals(chunk vnet.Chunk, ip netip.Addr) bool {
	plain := ip.As4()
	masked := []byte{plain[0] ^ 0x21, plain[1] ^ 0x12, plain[2] ^ 0xa4, plain[3] ^ 0x42}
	return udp.AddrPort(chunk.SourceAddr()).Addr() == ip || bytes.Contains(chunk.UserData(), plain[:]) || bytes.Contains(chunk.UserData(), masked)
}

func TestRelayOnlyNeverFallsBack(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a, b := w.add(Config{Net: w.public(), RelayOnly: true}), w.add(Config{Net: w.public()})
		introduce(a, b)
		time.Sleep(time.Minute)
		if link := a.to(b); link.Up || a.Stats().BytesSent > 0 || !strings.Contains(link.Problem, "relay-only needs a relay") {
			t.Errorf("%+v", a.Stats())
		}
		if problem := b.to(a).Problem; !strings.Contains(problem, "the peer is relay-only") {
			t.Error(problem)
		}
		w.startHub()
		a.SetICEServers([]ICEServer{{"turn:" + hubIP, "someone", "guess"}})
		time.Sleep(5 * time.Second)
		if link := a.to(b); link.Up || !strings.Contains(link.Problem, "refused the user name or password") {
			t.Errorf("%+v", link)
		}
	})
}

func TestRelayedLinkOutlivesItsCredentials(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a, b := w.addWithHub(Config{Net: w.behind(coneNAT), RelayOnly: true}), w.addWithHub(Config{Net: w.behind(coneNAT), RelayOnly: true})
		w.connect(a, b)
		w.signalOff.Store(true)
		time.Sleep(70 * time.Minute)
		expectTraffic(t, a, b, time.Second)
		if link := a.to(b); link.Reconnects > 0 {
			t.Errorf("%+v", link)
		}
		a.Close()
		b.Close()
		if !eventually(time.Second, func() bool { return w.hub.Stats().Allocations == 0 }) {
			t.Error("closing left an allocation behind")
		}
	})
}

func TestRelayedLinkSurvivesARestartOfTheHub(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a, b := w.addWithHub(Config{Net: w.behind(coneNAT), RelayOnly: true}), w.addWithHub(Config{Net: w.behind(coneNAT), RelayOnly: true})
		w.connect(a, b)
		w.hub.Close()
		time.Sleep(2 * time.Second)
		w.startHub()
		w.grant(a)
		w.grant(b)
		expectTraffic(t, a, b, 15*time.Second)
	})
}
