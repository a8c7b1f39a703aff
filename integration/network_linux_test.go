package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// labMatch is one match of players in a lab.
type labMatch struct {
	t       testing.TB
	players []*player
	ticks   int
}

func playInLab(t testing.TB, players ...*player) *labMatch {
	t.Helper()
	m := &labMatch{t: t, players: players}
	m.play(100)
	m.waitCompared()
	return m
}

func (m *labMatch) play(ticks int) {
	for _, p := range m.players {
		p.game.play(m.ticks+1, m.ticks+ticks, 0)
	}
	m.ticks += ticks
}

// waitAll waits until holds is true of how each player sees each other one.
func (m *labMatch) waitAll(what string, holds func(status.Peer) bool) {
	m.t.Helper()
	var last []status.Peer
	defer func() {
		if text, _ := json.Marshal(last); m.t.Failed() {
			m.t.Logf("last peers: %s", text)
		}
	}()
	for _, p := range m.players {
		waitFor(m.t, what, func() bool {
			last = p.peers()
			return len(last) == len(m.players)-1 && !slices.ContainsFunc(last, func(peer status.Peer) bool { return peer.Link == nil || !holds(peer) })
		})
	}
}

func (m *labMatch) waitCompared() {
	m.t.Helper()
	m.waitAll("every tick to be compared", func(peer status.Peer) bool { return peer.Compared == uint64(m.ticks) && peer.Missed == 0 })
}

func (m *labMatch) waitRelayed(relayed bool) {
	m.t.Helper()
	m.waitAll("the right kind of path", func(peer status.Peer) bool { return peer.Link.Up && peer.Link.Relayed == relayed })
}

// endInDesync has the last player go wrong, and demands the exact tick and both states everywhere.
func (m *labMatch) endInDesync() {
	m.t.Helper()
	for i, p := range m.players {
		p.game.play(m.ticks+1, m.ticks+50, (i+1)/len(m.players))
	}
	for _, p := range m.players {
		var desync desyncEvent
		if p.game.expect("desync", &desync); int(desync.Tick) != m.ticks+1 || !desync.Exact {
			m.t.Errorf("the desync at tick %d was reported as %+v", m.ticks+1, desync)
		}
		mustContain(m.t, readZip(m.t, p.waitBundle())["detail-peer.json"], "score")
	}
}

func TestLabLANWithKernelLoss(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	hosts := []namespace{l.host(), l.host(), l.host()}
	for _, host := range hosts {
		host.filter("meta l4proto udp numgen random mod 100 < 30 counter drop")
	}
	join := hosts[0].v4() + ":9401"
	m := playInLab(t, hosts[0].player("--host", ":9401"), hosts[1].player("--join", join), hosts[2].player("--join", join))
	m.play(5000)
	m.waitCompared()
	m.waitRelayed(false)
	m.waitAll("the loss to be measured", func(peer status.Peer) bool { return *peer.Link.Loss > 0.1 })
	m.endInDesync()
	if hosts[1].filtered() == 0 {
		t.Error("the kernel dropped nothing")
	}
}

func TestLabAFirewallNeedsOnePort(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	hosts := []namespace{l.host(), l.host(), l.host()}
	for _, host := range hosts {
		host.filter("udp dport != 9402 counter drop")
	}
	join := []string{"--join", hosts[0].v4() + ":9401", "--udp-port", "9402"}
	playInLab(t, hosts[0].player("--host", ":9401", "--udp-port", "9402"), hosts[1].player(join...), hosts[2].player(join...))
	for _, host := range hosts {
		if sockets := host.run("", "ss", "-Hua"); strings.Count(sockets, "\n") != 1 || host.filtered() > 0 {
			t.Errorf("UDP beside the one port:\n%s", sockets)
		}
	}
}

func TestLabNATs(t *testing.T) {
	t.Parallel()
	for name, nat := range map[string]string{"cone": coneNAT, "symmetric": symmetricNAT} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			join := l.hub()
			a, _ := l.home(nat)
			b, _ := l.home(nat)
			m := playInLab(t, a.player(join...), b.player(join...))
			m.waitRelayed(nat == symmetricNAT)
			m.endInDesync()
		})
	}
}

func TestLabRelayOnlySendsPeersNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	join, hidden, other := l.hub(), l.host(), l.host()
	other.filter("ip saddr " + hidden.v4() + " counter")
	hidden.filter("ip saddr " + other.v4() + " counter")
	m := playInLab(t, hidden.player(append(join, "--relay-only")...), other.player(join...))
	m.waitRelayed(true)
	m.endInDesync()
	if from, to := other.filtered(), hidden.filtered(); from+to > 0 {
		t.Errorf("%d packets came straight from the hidden player, and %d went to it", from, to)
	}
}

func TestLabPartitionHeals(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	a, b := l.host(), l.host()
	m := playInLab(t, a.player("--host", ":9401"), b.player("--join", a.v4()+":9401"))
	a.filter(`iifname "eth0" drop`)
	b.filter(`iifname "eth0" drop`)
	m.play(1000)
	time.Sleep(4 * time.Second) // the partition's length
	// Signalling stays cut.
	a.filter(`iifname "eth0" meta l4proto tcp drop`)
	b.filter("")
	m.waitCompared()
	m.waitAll("a new connection", func(peer status.Peer) bool { return peer.Link.Reconnects > 0 })
	m.endInDesync()
}

func TestLabPeerChangesItsAddress(t *testing.T) {
	t.Parallel()
	t.Run("on a LAN", func(t *testing.T) {
		t.Parallel()
		l := newLab(t)
		a, b := l.host(), l.host()
		m := playInLab(t, a.player("--host", ":9401"), b.player("--join", a.v4()+":9401"))
		l.renumber(&b)
		m.play(500)
		m.waitCompared()
		m.endInDesync()
	})
	t.Run("behind a NAT", func(t *testing.T) {
		t.Parallel()
		l := newLab(t)
		join := l.hub()
		a, _ := l.home(coneNAT)
		b, router := l.home(coneNAT)
		m := playInLab(t, a.player(join...), b.player(join...))
		l.renumber(&router)
		m.play(500)
		m.waitCompared()
		m.endInDesync()
	})
}

func TestLabIPv6(t *testing.T) {
	t.Parallel()
	t.Run("direct", func(t *testing.T) {
		t.Parallel()
		l := newLab(t)
		a, b := l.plug().withIPv6(), l.plug().withIPv6()
		m := playInLab(t, a.player("--host", "[::]:9401"), b.player("--join", "["+a.v6()+"]:9401"))
		m.waitRelayed(false)
		m.endInDesync()
	})
	t.Run("relayed to IPv4", func(t *testing.T) {
		t.Parallel()
		l := newLab(t)
		hub, only6, only4 := l.host().withIPv6(), l.plug().withIPv6(), l.host()
		joinAt := hub.startHub()
		m := playInLab(t, only6.player(joinAt(hub.v6())...), only4.player(joinAt(hub.v4())...))
		m.waitRelayed(true)
		m.endInDesync()
	})
}

func TestLabCoturnWithUDPAndTLS(t *testing.T) {
	t.Parallel()
	coturn := testenv.Program(t, "turnserver")
	l := newLab(t)
	server, dir := l.host(), t.TempDir()
	certificate := writeTURNCertificate(t, dir, server.v4())
	startProcess(t, server.command(coturn, "-n", "--listening-ip", server.v4(), "--relay-ip", server.v4(), "--lt-cred-mech", "--user", "ann:pass", "--realm", "lab",
		"--cert", certificate, "--pkey", certificate, "--no-dtls", "--no-cli", "--relay-threads=1",
		"--log-file", "stdout", "--pidfile", filepath.Join(dir, "pid"), "--db", filepath.Join(dir, "db")))
	server.waitListening(server.v4() + ":5349")
	host := l.host()
	home, _ := l.home(symmetricNAT)
	office, _ := l.home(symmetricNAT)
	office.filter("meta l4proto udp drop")
	overUDP := []string{"--ice-server", "turn:ann:pass@" + server.v4(), "--relay-only"}
	m := playInLab(t,
		host.player(append(overUDP, "--host", ":9401")...),
		home.player(append(overUDP, "--join", host.v4()+":9401")...),
		office.playerWithEnv([]string{"SSL_CERT_FILE=" + certificate}, "--ice-server", "turns:ann:pass@"+server.v4(), "--join", host.v4()+":9401"))
	m.waitRelayed(true)
	m.endInDesync()
}

// office makes a computer that can do nothing but open TCP connections to one port.
func (l *lab) office(port string) namespace {
	computer, router := l.home(symmetricNAT)
	router.run("table inet office {\nchain out {\ntype filter hook forward priority 0; policy drop\nct state established accept\niifname \"lan\" tcp dport { "+port+" } accept\n}\n}\n", "nft", "-f", "-")
	return computer
}

// playOverTLS has a tester at home meet two whose offices let only TCP 443 out.
func playOverTLS(t *testing.T, daemon string, hubFlags ...string) {
	l := newLab(t)
	server := l.host()
	certificate := writeTURNCertificate(t, t.TempDir(), server.v4())
	trust := []string{"SSL_CERT_FILE=" + certificate}
	hub := server.runHub("https://"+server.v4()+":443", trust, append(hubFlags, "--listen", ":443", "--tls-cert", certificate, "--tls-key", certificate)...)
	join := append(joinHub(hub.url, hub.tester("lab")), "--relay-only")
	home, _ := l.home(symmetricNAT)
	office := l.office("443")
	home.daemon, office.daemon = daemon, daemon
	m := playInLab(t, home.playerWithEnv(trust, join...), office.playerWithEnv(trust, join...), l.office("443").playerWithEnv(trust, join...))
	m.waitRelayed(true)
	m.endInDesync()
}

func TestLabReleasedDaemonsTakeTheOfferOfTLS(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, _ edition) { playOverTLS(t, old.binary) })
}

func TestLabATesterWithOnlyOutgoingTCPIsCompared(t *testing.T) {
	t.Parallel()
	t.Run("TLS on the hub's port", func(t *testing.T) {
		t.Parallel()
		playOverTLS(t, "", "--relay-listen", ":3478")
	})
	t.Run("TCP beside a proxy on another machine", func(t *testing.T) {
		t.Parallel()
		l := newLab(t)
		server, proxy := l.host(), l.host()
		hub := server.runHub("http://127.0.0.1:9400", nil, "--listen", ":9400", "--behind-proxy", "--relay-listen", ":3478")
		proxy.run("1", "tee", "/proc/sys/net/ipv4/ip_forward")
		proxy.run("table ip proxy {\nchain in {\ntype nat hook prerouting priority -100\ntcp dport 80 dnat to "+server.v4()+":9400\n}\n"+
			"chain out {\ntype nat hook postrouting priority 100\nmasquerade\n}\n}\n", "nft", "-f", "-")
		join := joinHub("http://"+proxy.v4(), hub.tester("lab"))
		m := playInLab(t, l.host().player(join...), l.office("80, 3478").player(join...))
		m.waitRelayed(true)
		m.endInDesync()
	})
}

func TestLabRevokingEndsRelayedLinks(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	server, hidden, leaver := l.host(), l.host(), l.host()
	hub := server.runHub("http://127.0.0.1:9400", nil, "--listen", ":9400")
	at := server.v4() + ":9400"
	// Without TLS a proxy would read the token, so this dead one must not be tried.
	proxy := []string{"HTTP_PROXY=http://127.0.0.1:3", "NO_PROXY=", "no_proxy="}
	m := playInLab(t, hidden.playerWithEnv(proxy, append(joinHub(at, hub.tester("stays")), "--relay-only")...), leaver.player(joinHub(at, hub.tester("leaves"))...))
	hub.manage("revoke", "leaves")
	before := m.ticks
	m.play(100)
	waitFor(t, "the revoked tester to lose its relay", func() bool { return strings.Contains(m.players[1].stderr.String(), "refused the user name") })
	for _, p := range m.players {
		if peers := p.peers(); len(peers) > 0 && peers[0].Compared > uint64(before) {
			t.Errorf("%d ticks were compared, %d before the revocation", peers[0].Compared, before)
		}
	}
}

// writeTURNCertificate returns a PEM file with a self-signed certificate for ip, and its key.
func writeTURNCertificate(t *testing.T, dir, ip string) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), IPAddresses: []net.IP{net.ParseIP(ip)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	path := filepath.Join(dir, "turn.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	if err := errors.Join(certificateErr, keyErr, os.WriteFile(path, both, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// BenchmarkBlackout plays in real time with 50 ms round trips, cuts everything
// between two players for 20 s, the lobby included, and times the recovery.
func BenchmarkBlackout(b *testing.B) {
	for _, c := range []struct {
		name, loss string
		relayed    bool
	}{{"direct", "0", false}, {"direct-loss30", "30%", false}, {"relayed", "0", true}} {
		b.Run(c.name, func(b *testing.B) {
			var resumed, caughtUp time.Duration
			for b.Loop() {
				r, c := timeBlackout(b, c.loss, c.relayed)
				resumed, caughtUp = max(resumed, r), max(caughtUp, c)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(resumed.Seconds(), "worst-s-to-resume")
			b.ReportMetric(caughtUp.Seconds(), "worst-s-to-catch-up")
		})
	}
}

func timeBlackout(b *testing.B, loss string, relayed bool) (resumed, caughtUp time.Duration) {
	l := newLab(b)
	first, second := l.host(), l.host()
	args := append(l.hub(), "--impair", "delay=25ms,loss="+loss, fmt.Sprint("--relay-only=", relayed))
	m := playInLab(b, first.player(args...), second.player(args...))
	clock := time.NewTicker(20 * time.Millisecond)
	defer clock.Stop()
	playUntil := func(done func() bool) {
		for deadline := time.Now().Add(patience); !done(); m.play(1) {
			if now := <-clock.C; now.After(deadline) {
				b.Fatal("comparing did not resume")
			}
		}
	}
	leastCompared := func() int {
		least := m.ticks
		for _, p := range m.players {
			least = min(least, int(p.peers()[0].Compared))
		}
		return least
	}
	second.filter(`iifname "eth0" drop`)
	first.filter(`iifname "eth0" drop`)
	end := time.Now().Add(20 * time.Second)
	playUntil(func() bool { return time.Now().After(end) })
	before, played := leastCompared(), m.ticks
	first.filter("")
	healed := time.Now()
	second.filter("")
	playUntil(func() bool { return leastCompared() > before })
	resumed = time.Since(healed)
	playUntil(func() bool { return leastCompared() >= played })
	caughtUp = time.Since(healed)
	m.waitCompared()
	for _, p := range m.players {
		p.kill()
	}
	return resumed, caughtUp
}
