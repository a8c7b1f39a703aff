package relay

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/logging"
	"github.com/pion/stun/v2"
	"github.com/pion/transport/v3/vnet"
	"github.com/pion/turn/v3"

	"github.com/wsxd/wsxd/internal/udp"
)

// The tests use pion's own TURN client on a virtual network, in virtual time.

const (
	hubIP     = "203.0.113.1"
	playerIP  = "203.0.113.2"
	publicIP  = "203.0.113.3"
	privateIP = "10.0.0.3"
)

var quietLogs = &logging.DefaultLoggerFactory{DefaultLogLevel: logging.LogLevelDisabled}

type world struct {
	*Server
	t     *testing.T
	hosts map[string]*vnet.Net
	// address is where clients find the relay.
	address string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inWorld(t *testing.T, config Config, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		router := must(vnet.NewRouter(&vnet.RouterConfig{CIDR: "0.0.0.0/0", LoggerFactory: quietLogs}))
		w := &world{t: t, hosts: map[string]*vnet.Net{}, address: hubAddress.String()}
		for _, ip := range []string{hubIP, playerIP, publicIP, privateIP} {
			w.hosts[ip] = must(vnet.NewNet(&vnet.NetConfig{StaticIPs: []string{ip}}))
			must(0, router.AddNet(w.hosts[ip]))
		}
		must(0, router.Start())
		t.Cleanup(func() { must(0, router.Stop()) })
		config.Listen, config.Net = cmp.Or(config.Listen, ":3478"), w.hosts[hubIP]
		w.Server = must(Start(config))
		t.Cleanup(func() { w.Close() })
		test(t, w)
	})
}

var hubAddress = &net.UDPAddr{IP: net.ParseIP(hubIP), Port: 3478}

func (w *world) socket(host, ip string) net.PacketConn {
	conn := must(w.hosts[host].ListenPacket("udp4", ip+":0"))
	w.t.Cleanup(func() { conn.Close() })
	return conn
}

func (w *world) client(grant Grant) *turn.Client {
	client := must(turn.NewClient(&turn.ClientConfig{
		STUNServerAddr: w.address, TURNServerAddr: w.address, Username: grant.Username, Password: grant.Password,
		Conn: w.socket(playerIP, playerIP), Net: w.hosts[playerIP], LoggerFactory: quietLogs,
	}))
	must(0, client.Listen())
	w.t.Cleanup(client.Close)
	return client
}

func (w *world) allocateWith(grant Grant) (net.PacketConn, error) {
	conn, err := w.client(grant).Allocate()
	if err == nil {
		w.t.Cleanup(func() { conn.Close() })
		time.Sleep(time.Second) // for its bandwidth to fill
	}
	return conn, err
}

func (w *world) allocateFor(user string) (net.PacketConn, error) {
	return w.allocateWith(w.Grant(user, hubIP))
}

// passes sends count packets and returns how many arrive from the sender's address.
func passes(from, to net.PacketConn, count int) (arrived int) {
	packet := make([]byte, 1000)
	for range count {
		_, _ = from.WriteTo(packet, to.LocalAddr())
	}
	must(0, to.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	for {
		_, source, err := to.ReadFrom(packet)
		if err != nil {
			return arrived
		}
		if source.String() == from.LocalAddr().String() {
			arrived++
		}
	}
}

func TestOnlyFreshGrantsOpenAnAllocation(t *testing.T) {
	inWorld(t, Config{}, func(t *testing.T, w *world) {
		if mapped := must(w.client(Grant{}).SendBindingRequest()); udp.AddrPort(mapped).Addr().String() != playerIP {
			t.Errorf("STUN says %v", mapped)
		}
		grant := w.Grant("ann", hubIP)
		early := must(w.allocateWith(grant))
		time.Sleep(61 * time.Minute)
		fresh := w.Grant("ann", hubIP)
		for name, bad := range map[string]Grant{
			"none":           {},
			"expired":        grant,
			"extended":       {Username: fresh.Username, Password: grant.Password},
			"another user's": {Username: strings.Replace(fresh.Username, "ann", "bob", 1), Password: fresh.Password},
		} {
			if _, err := w.allocateWith(bad); err == nil {
				t.Errorf("credentials that are %s opened an allocation", name)
			}
		}
		if passes(early, w.socket(publicIP, publicIP), 1) != 1 || w.Stats().Refused["credentials"] != 4 {
			t.Errorf("an allocation should outlive its grant: %+v", w.Stats())
		}
		time.Sleep(allocationGrace + 15*time.Minute)
		if stats := w.Stats(); stats.Allocations != 0 || len(w.users)+len(w.byClient) != 0 {
			t.Errorf("but not for ever: %+v", stats)
		}
	})
}

func TestWhereClientsMaySend(t *testing.T) {
	for _, allowPrivate := range []bool{false, true} {
		inWorld(t, Config{AllowPrivate: allowPrivate}, func(t *testing.T, w *world) {
			relayed := must(w.allocateFor("ann"))
			for name, c := range map[string]struct {
				target net.PacketConn
				want   bool
			}{
				"a public host":        {w.socket(publicIP, publicIP), true},
				"a private host":       {w.socket(privateIP, privateIP), allowPrivate},
				"the hub's loopback":   {w.socket(hubIP, "127.0.0.1"), allowPrivate},
				"a service on the hub": {w.socket(hubIP, hubIP), allowPrivate},
			} {
				if got := passes(relayed, c.target, 3) == 3; got != c.want {
					t.Errorf("AllowPrivate %v: reached %s: %v", allowPrivate, name, got)
				}
			}
			if stranger := w.socket(playerIP, playerIP); passes(stranger, relayed, 1) != 0 {
				t.Error("a host without a permission got through")
			}
		})
	}
}

func TestClientsMeetBehindANATThatDoesNotTurnPacketsAround(t *testing.T) {
	outside := netip.MustParseAddr("198.51.100.7")
	inWorld(t, Config{PublicIPs: []netip.Addr{outside}, MinPort: 6000, MaxPort: 6001}, func(t *testing.T, w *world) {
		ann, bob := must(w.allocateFor("ann")), must(w.allocateFor("bob"))
		passes(bob, ann, 1)
		if got := udp.AddrPort(ann.LocalAddr()); got.Addr() != outside || got.Port()/2 != 3000 || passes(ann, bob, 3) != 3 {
			t.Errorf("relayed address %v: %+v", got, w.Stats())
		}
		if _, err := w.allocateFor("cy"); err == nil {
			t.Error("a third allocation in two ports")
		}
		if urls := w.Grant("ann", "hub.example:443").URLs; urls[0] != "stun:198.51.100.7:3478" {
			t.Error(urls)
		}
	})
}

func TestAllocationsAreBounded(t *testing.T) {
	inWorld(t, Config{MaxAllocations: 3, MaxAllocationsPerUser: 2}, func(t *testing.T, w *world) {
		first := must(w.allocateFor("ann"))
		var got []bool
		for _, user := range []string{"ann", "ann", "bob", "cy"} {
			_, err := w.allocateFor(user)
			got = append(got, err == nil)
		}
		if !slices.Equal(got, []bool{true, false, true, false}) || w.Stats().Refused["allocation_limit"] != 2 {
			t.Errorf("%v, %+v", got, w.Stats())
		}
		first.Close()
		time.Sleep(time.Second)
		must(w.allocateFor("ann"))
	})
}

func TestBandwidthIsBoundedEachWay(t *testing.T) {
	inWorld(t, Config{BytesPerSecond: 10_500}, func(t *testing.T, w *world) {
		relayed, host := must(w.allocateFor("ann")), w.socket(publicIP, publicIP)
		for range 3 {
			if up, down := passes(relayed, host, 50), passes(host, relayed, 50); up != 10 || down < 9 || down > 10 {
				t.Errorf("%d packets up and %d down in a second", up, down)
			}
			time.Sleep(time.Second)
		}
		if passes(relayed, host, 50); passes(must(w.allocateFor("bob")), host, 5) != 5 {
			t.Error("one user's traffic held up another's")
		}
	})
}

func TestAnswersToOneHostAreBounded(t *testing.T) {
	inWorld(t, Config{}, func(t *testing.T, w *world) {
		relayed, asker := must(w.allocateFor("ann")), w.socket(playerIP, playerIP)
		for range requestBurst + 100 {
			must(asker.WriteTo(stun.MustBuild(stun.TransactionID, stun.BindingRequest).Raw, hubAddress))
			synctest.Wait()
		}
		if got := w.Stats().Refused["request_rate"]; got != 100 {
			t.Errorf("%d requests refused", got)
		}
		if start := time.Now(); passes(relayed, w.socket(publicIP, publicIP), 1) != 1 || time.Since(start) > 50*time.Millisecond {
			t.Error("a client on that host was held up")
		}
	})
}

func TestGrantURLs(t *testing.T) {
	inWorld(t, Config{}, func(t *testing.T, w *world) {
		for host, want := range map[string]string{"hub.example:443": "hub.example", "hub.example": "hub.example", "[::1]:80": "[::1]", "[::1]": "[::1]", "": hubIP} {
			if got := w.Grant("ann", host).URLs; !slices.Equal(got, []string{"stun:" + want + ":3478", "turn:" + want + ":3478?transport=udp"}) {
				t.Errorf("%q: %v", host, got)
			}
		}
	})
}

func TestRevokingEndsAllocationsGrantsAndTheWayToOthers(t *testing.T) {
	inWorld(t, Config{}, func(t *testing.T, w *world) {
		grant := w.Grant("ann", hubIP)
		ann, bob, cy := must(w.allocateWith(grant)), must(w.allocateFor("bob")), must(w.allocateFor("cy"))
		annsOwnPort := w.socket(playerIP, playerIP)
		for _, revoked := range []bool{false, true} {
			if revoked {
				w.Revoke("ann")
			}
			for name, other := range map[string]net.PacketConn{"allocation": ann, "own port": annsOwnPort} {
				passes(other, bob, 1)
				if got := passes(bob, other, 1) + passes(other, bob, 1); (got == 0) != revoked {
					t.Errorf("revoked %v: %d packets passed through ann's %s", revoked, got, name)
				}
			}
		}
		if _, err := w.allocateWith(grant); err == nil || w.Stats().Allocations != 2 {
			t.Errorf("a revoked grant: %v, %+v", err, w.Stats())
		}
		if passes(bob, cy, 1); passes(cy, bob, 1) != 1 {
			t.Error("others on that host lost their link")
		}
	})
}

func TestWhichNameLeadsToTheRelay(t *testing.T) {
	const loopback = "127.0.0.1"
	for _, c := range []struct {
		relay, via, proxy string
		want              bool
	}{
		{hubIP, hubIP, "", true},
		{hubIP, publicIP, "", false},
		{hubIP, loopback, loopback, false},
		{hubIP, hubIP, publicIP, false},
		{privateIP, privateIP, "", true},
		{privateIP, loopback, loopback, true},
		{privateIP, privateIP, "10.0.0.9", false},
		{loopback, loopback, loopback, false},
	} {
		plan := must(planAddresses([]netip.Addr{netip.MustParseAddr(c.relay)}, Config{Net: must(vnet.NewNet(&vnet.NetConfig{}))}))
		proxy, _ := netip.ParseAddr(c.proxy)
		if (&Server{addressPlan: plan}).NamedBy(netip.MustParseAddr(c.via), proxy) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestIsPublic(t *testing.T) {
	for want, list := range map[bool]string{
		true:  "203.0.113.9 2001:db8::1 ::ffff:203.0.113.9",
		false: "0.0.0.0 0.1.2.3 10.1.1.1 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.168.1.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: fd00::1 fe80::1 ff02::1",
	} {
		for _, ip := range strings.Fields(list) {
			if isPublic(netip.MustParseAddr(ip)) != want {
				t.Errorf("%s: want %v", ip, want)
			}
		}
	}
}

func TestBadConfigNamesTheCause(t *testing.T) {
	for want, config := range map[string]Config{
		"HOST:PORT":        {Listen: "3478"},
		"range of ports":   {Listen: "127.0.0.1:0", MinPort: 9, MaxPort: 8},
		"without a scheme": {Listen: "127.0.0.1:0", Host: "turn:relay.example:3478"},
		"negative":         {Listen: "127.0.0.1:0", BytesPerSecond: -1},
		"a public address": {Listen: "127.0.0.1:0", PublicIPs: []netip.Addr{netip.IPv4Unspecified()}},
	} {
		if _, err := Start(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

// The system picks a port that is free for UDP, and about one in forty of those is taken here for TCP.
func TestAPickedPortServesTCPToo(t *testing.T) {
	for range 700 {
		defer must(net.Listen("tcp", "127.0.0.1:0")).Close()
	}
	for range 400 {
		s := must(Start(Config{Listen: "127.0.0.1:0"}))
		if s.Close(); s.streamPort != s.port {
			t.Fatalf("port %d serves only UDP", s.port)
		}
	}
}

// No packet from a client that holds an allocation may stop the relay.
func FuzzPacket(f *testing.F) {
	f.Add([]byte{0x40, 0, 0, 1, 7})
	f.Add(stun.MustBuild(stun.NewType(stun.MethodSend, stun.ClassIndication),
		stun.RawAttribute{Type: stun.AttrData, Value: []byte("data")}, stun.RawAttribute{Type: stun.AttrXORPeerAddress}).Raw)
	f.Add(stun.MustBuild(stun.NewType(stun.MethodAllocate, stun.ClassRequest), stun.NewUsername("9999999999:x"), stun.NewShortTermIntegrity("x")).Raw)
	f.Fuzz(func(t *testing.T, packet []byte) {
		inWorld(t, Config{}, func(t *testing.T, w *world) {
			client := w.client(w.Grant("ann", hubIP))
			relayed := must(client.Allocate())
			defer relayed.Close()
			must(client.WriteTo(packet, hubAddress))
			if passes(must(w.allocateFor("bob")), w.socket(publicIP, publicIP), 1) != 1 || w.Stats().Allocations != 2 {
				t.Fatalf("%+v", w.Stats())
			}
		})
	})
}
