package relay

import (
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/udp"
)

// hearsay passes what one relay does to its sibling.
type hearsay struct {
	ports sync.Map
	to    *Server
}

func (h *hearsay) Allocated(port uint16)  { h.ports.Store(port, true) }
func (h *hearsay) Freed(port uint16)      { h.ports.Delete(port) }
func (h *hearsay) Barred(host netip.Addr) { h.to.Bar(host) }

func (h *hearsay) holds(port uint16) bool {
	_, held := h.ports.Load(port)
	return held
}

// beside starts a second relay on a host, and makes the two siblings.
func (w *world) beside(host string, config Config) *world {
	other := &world{t: w.t, hosts: w.hosts, address: host + ":3479"}
	config.Listen, config.Net, config.Witness = other.address, w.hosts[host], new(hearsay)
	other.Server = must(Start(config))
	w.t.Cleanup(func() { other.Close() })
	for from, to := range map[*Server]*Server{w.Server: other.Server, other.Server: w.Server} {
		news := from.config.Witness.(*hearsay)
		news.to = to
		to.SetSiblings([]Sibling{{from.Site(), news.holds}})
	}
	return other
}

func TestClientsReachASiblingsAllocationsAndNoOtherPort(t *testing.T) {
	nat := []netip.Addr{netip.MustParseAddr("198.51.100.7")}
	for name, c := range map[string]struct {
		host   string
		public []netip.Addr
	}{
		"one machine":       {hubIP, nil},
		"a public address":  {publicIP, nil},
		"a private address": {privateIP, nil},
		"one NAT":           {privateIP, nat},
	} {
		inWorld(t, Config{Witness: new(hearsay), PublicIPs: c.public, MinPort: 6000, MaxPort: 6009}, func(t *testing.T, w *world) {
			other := w.beside(c.host, Config{PublicIPs: c.public, MinPort: 7000, MaxPort: 7009})
			ann, bob := must(w.allocateFor("ann")), must(other.allocateFor("bob"))
			if passes(bob, ann, 1); passes(ann, bob, 3) != 3 || passes(bob, ann, 3) != 3 {
				t.Errorf("%s: no link: %+v, %+v", name, w.Stats(), other.Stats())
			}

			// Another program takes over the port of bob's allocation.
			port := udp.AddrPort(bob.LocalAddr()).Port()
			bob.Close()
			time.Sleep(time.Second)
			service := must(w.hosts[c.host].ListenPacket("udp4", hostPort(c.host, port)))
			defer service.Close()
			before := w.Stats().BytesRelayed
			_, _ = ann.WriteTo([]byte("to the old address"), bob.LocalAddr())
			if passes(ann, service, 1)+passes(service, ann, 1) != 0 || w.Stats().BytesRelayed != before {
				t.Errorf("%s: reached a service on the sibling's machine", name)
			}
		})
	}
}

func TestARevokedHostLosesItsWayToASiblingsAllocations(t *testing.T) {
	inWorld(t, Config{Witness: new(hearsay)}, func(t *testing.T, w *world) {
		other := w.beside(publicIP, Config{})
		must(w.allocateFor("ann"))
		bob, annsOwnPort := must(other.allocateFor("bob")), w.socket(playerIP, playerIP)
		if passes(bob, annsOwnPort, 1) != 1 {
			t.Fatal("no link to begin with")
		}
		if w.Revoke("ann"); passes(bob, annsOwnPort, 1)+passes(annsOwnPort, bob, 1) != 0 {
			t.Error("the link goes on")
		}
	})
}

func TestASiblingOnItsLoopbackOpensNoPortOfEitherMachine(t *testing.T) {
	inWorld(t, Config{}, func(t *testing.T, w *world) {
		loopback := netip.MustParseAddr("127.0.0.1")
		site := Site{Inside: loopback, Outside: loopback, Public: []netip.Addr{netip.MustParseAddr(publicIP)}}
		w.SetSiblings([]Sibling{{site, func(uint16) bool { return true }}})
		ann := must(w.allocateFor("ann"))
		if passes(ann, w.socket(hubIP, loopback.String()), 1) != 0 || w.Stats().BytesRelayed != 0 {
			t.Error("reached a service on the relay's loopback")
		}
		if passes(ann, w.socket(publicIP, publicIP), 1) != 0 {
			t.Error("reached a service on the sibling's machine")
		}
	})
}
