package transport

import (
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pion/transport/v3/vnet"
	"go.uber.org/goleak"

	"github.com/wsxd/wsxd/internal/hub/relay"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
	"github.com/wsxd/wsxd/internal/udp"
	"github.com/wsxd/wsxd/transport/internal/path"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestThreeMembersOnLoopback(t *testing.T) {
	p := &party{t: t}
	a, b, c := p.add(Config{LoopbackOnly: true}), p.add(Config{LoopbackOnly: true}), p.add(Config{LoopbackOnly: true})
	p.connect(a, b, c)
	expectTraffic(t, a, b, patience)
	expectTraffic(t, c, a, patience)
	if link := a.to(b); link.Relayed || link.RTT == 0 || link.BytesSent < 2*MaxPacket || link.BytesReceived < 2*MaxPacket {
		t.Errorf("stats: %+v", link)
	}
	c.Close()
	if !eventually(patience, func() bool { return slices.Equal(a.linkEvents(), []bool{true, true, false}) }) {
		t.Errorf("link events: %v", a.linkEvents())
	}
	expectTraffic(t, a, b, patience)
}

func TestLoopbackOnlyStaysOnTheMachine(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		crossed := 0
		w.block(func(vnet.Chunk) bool {
			crossed++
			return false
		})
		w.startHub()
		host := w.public()
		a, b := w.addWithHub(Config{Net: host, LoopbackOnly: true}), w.add(Config{Net: host})
		w.connect(a, b)
		expectTraffic(t, a, b, time.Second)
		w.block(nil)
		if want := []path.Candidate{{Type: path.Host, Address: netip.AddrPortFrom(loopback4, uint16(a.Port()))}}; crossed > 0 || !slices.Equal(a.network.Candidates(), want) {
			t.Errorf("%d packets left the machine; candidates %v", crossed, a.network.Candidates())
		}
		if bound := udp.AddrPort(a.network.socket.v4.LocalAddr()).Addr(); bound != loopback4 {
			t.Errorf("bound to %v", bound)
		}
	})
}

func TestLoopbackOnlyIsExplainedToBothEnds(t *testing.T) {
	onInternet(t, 1, func(t *testing.T, w *internet) {
		a, b := w.add(Config{Net: w.public(), LoopbackOnly: true}), w.add(Config{Net: w.public()})
		introduce(a, b)
		time.Sleep(time.Minute)
		if ours, theirs := a.to(b).Problem, b.to(a).Problem; !strings.Contains(ours, "address is loopback") || !strings.Contains(theirs, "by a loopback address") {
			t.Errorf("%q and %q", ours, theirs)
		}
	})
}

func TestAPortInUseIsAnErrorUntilClose(t *testing.T) {
	first := (&party{t: t}).add(Config{LoopbackOnly: true})
	config := Config{Key: first.config.Key, LoopbackOnly: true, Port: first.Port()}
	if _, err := New(config); err == nil || !strings.Contains(err.Error(), fmt.Sprint("UDP port ", first.Port())) {
		t.Fatalf("error: %v", err)
	}
	first.Close()
	must(New(config)).Close()
}

func needIPv6(t *testing.T) {
	conn, err := net.ListenPacket("udp", "[::1]:0")
	if err != nil {
		testenv.Missing(t, "loopback has no IPv6: %v", err)
	}
	conn.Close()
}

func expectRelayedLink(t *testing.T, a, b []ICEServer) {
	p := &party{t: t}
	first := p.add(Config{LoopbackOnly: true, RelayOnly: true, ICEServers: a})
	second := p.add(Config{LoopbackOnly: true, RelayOnly: true, ICEServers: b})
	p.connect(first, second)
	for i := range 200 {
		first.Send(second.ID, numbered(i, 901+i), true)
	}
	expectSequence(t, second, 200, patience)
	expectTraffic(t, first, second, patience)
	if !first.to(second).Relayed {
		t.Error("the link is not relayed")
	}
}

func TestOwnRelayOnLoopback(t *testing.T) {
	for _, listen := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(listen, func(t *testing.T) {
			if listen[0] == '[' {
				needIPv6(t)
			}
			hub := must(relay.Start(relay.Config{Listen: listen}))
			t.Cleanup(func() { hub.Close() })
			expectRelayedLink(t, granted(hub.Grant("a", listen)), granted(hub.Grant("b", listen)))
		})
	}
}

// startCoturn returns the address of a coturn that knows tester:p@ss.
func startCoturn(t *testing.T, ip string, flags ...string) string {
	program := testenv.Program(t, "turnserver")
	free := must(net.Listen("tcp", net.JoinHostPort(ip, "0")))
	address := free.Addr().(*net.TCPAddr)
	free.Close()
	dir := t.TempDir()
	coturn := exec.Command(program, append(flags, "-n", "--listening-ip", ip, "--relay-ip", ip, "--listening-port", fmt.Sprint(address.Port),
		"--lt-cred-mech", "--user", "tester:p@ss", "--realm", "test", "--allow-loopback-peers", "--no-tls", "--no-dtls", "--no-cli",
		"--relay-threads=1", "--log-file", "stdout", "--pidfile", filepath.Join(dir, "pid"), "--db", filepath.Join(dir, "db"))...)
	check(coturn.Start())
	t.Cleanup(func() {
		_ = coturn.Process.Kill()
		_ = coturn.Wait()
	})
	return address.String()
}

func TestCoturn(t *testing.T) {
	for name, c := range map[string]struct {
		ip, a, b   string
		flags      []string
		redirected bool
	}{
		"UDP":         {ip: "127.0.0.1"},
		"TCP and UDP": {ip: "127.0.0.1", a: "?transport=tcp"},
		"IPv6":        {ip: "::1", b: "?transport=tcp"},
		"no-stun":     {ip: "127.0.0.1", flags: []string{"--no-stun"}},
		"secure-stun": {ip: "127.0.0.1", flags: []string{"--secure-stun"}},
		"redirected":  {ip: "127.0.0.1", a: "?transport=tcp", redirected: true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.ip == "::1" {
				needIPv6(t)
			}
			t.Parallel()
			address := startCoturn(t, c.ip, c.flags...)
			if c.redirected {
				address = startCoturn(t, c.ip, "--alternate-server", address)
			}
			url := "turn:tester:p%40ss@" + address
			expectRelayedLink(t, []ICEServer{must(ParseICEServer(url + c.a))}, []ICEServer{must(ParseICEServer(url + c.b))})
		})
	}
}

func BenchmarkReliableLane(b *testing.B) {
	var arrived atomic.Int64
	p := &party{t: b}
	from := p.add(Config{LoopbackOnly: true})
	to := p.add(Config{LoopbackOnly: true, OnPacket: func(uint64, []byte, bool) { arrived.Add(1) }})
	p.connect(from, to)
	packet := make([]byte, MaxPacket)
	b.SetBytes(MaxPacket)
	b.ResetTimer()
	for range b.N {
		for !from.Send(to.ID, packet, true) {
			time.Sleep(time.Millisecond)
		}
	}
	if !eventually(patience, func() bool { return arrived.Load() == int64(b.N) }) {
		b.Fatalf("%d of %d packets arrived", arrived.Load(), b.N)
	}
}

func BenchmarkUnreliableLane(b *testing.B) {
	const window = 64
	inFlight := make(chan struct{}, window)
	p := &party{t: b}
	from := p.add(Config{LoopbackOnly: true})
	to := p.add(Config{LoopbackOnly: true, OnPacket: func(uint64, []byte, bool) { <-inFlight }})
	p.connect(from, to)
	packet := make([]byte, MaxPacket)
	b.SetBytes(MaxPacket)
	for b.Loop() {
		inFlight <- struct{}{}
		from.Send(to.ID, packet, false)
	}
}
