package relay

import (
	"io"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/turn/v3"
)

// pipeFrom is the relay's end of a connection from an address.
type pipeFrom struct {
	net.Conn
	address netip.Addr
}

func (p pipeFrom) RemoteAddr() net.Addr { return &net.TCPAddr{IP: p.address.AsSlice(), Port: 1} }

func (w *world) connect(from netip.Addr) net.Conn {
	ours, theirs := net.Pipe()
	w.t.Cleanup(func() { ours.Close() })
	go w.serveStream(pipeFrom{theirs, from})
	synctest.Wait()
	return pipeFrom{ours, netip.MustParseAddr(hubIP)}
}

func (w *world) allocateOverStream(user string) (relayed net.PacketConn, conn net.Conn) {
	conn = w.connect(netip.MustParseAddr(playerIP))
	grant := w.Grant(user, hubIP)
	client := must(turn.NewClient(&turn.ClientConfig{
		TURNServerAddr: hubAddress.String(), Username: grant.Username, Password: grant.Password,
		Conn: turn.NewSTUNConn(conn), Net: w.hosts[playerIP], LoggerFactory: quietLogs,
	}))
	must(0, client.Listen())
	w.t.Cleanup(client.Close)
	relayed = must(client.Allocate())
	w.t.Cleanup(func() { relayed.Close() })
	return relayed, conn
}

func isOpen(conn net.Conn) bool {
	synctest.Wait()
	return conn.SetWriteDeadline(time.Time{}) == nil
}

func TestAStreamAndItsAllocationEndTogether(t *testing.T) {
	inWorld(t, Config{}, func(t *testing.T, w *world) {
		ann, anns := w.allocateOverStream("ann")
		_, bobs := w.allocateOverStream("bob")
		time.Sleep(2 * entryTime)
		if host := w.socket(publicIP, publicIP); passes(ann, host, 3) != 3 || passes(host, ann, 3) != 3 {
			t.Errorf("nothing passed: %+v", w.Stats())
		}
		anns.Close()
		w.Revoke("bob")
		time.Sleep(farewellTime)
		if isOpen(bobs) || w.Stats().Allocations != 0 {
			t.Errorf("%+v", w.Stats())
		}
	})
}

func TestStreamsWithoutAnAllocationAreBounded(t *testing.T) {
	inWorld(t, Config{}, func(t *testing.T, w *world) {
		_, allocated := w.allocateOverStream("ann")
		host := netip.MustParseAddr(playerIP)
		var last net.Conn
		for range maxEntering / maxEnteringPerHost {
			for i := range maxEnteringPerHost + 1 {
				if conn := w.connect(host); isOpen(conn) != (i < maxEnteringPerHost) {
					t.Fatalf("connection %d of %v", i, host)
				} else if i == 0 {
					last = conn
				}
			}
			host = host.Next()
		}
		if isOpen(w.connect(host)) || w.Stats().Refused["connection_limit"] == 0 {
			t.Errorf("no bound on all hosts together: %+v", w.Stats())
		}
		time.Sleep(entryTime)
		if isOpen(last) || !isOpen(allocated) || !isOpen(w.connect(host)) {
			t.Error("only the silent connections should have ended")
		}
	})
}

func TestAStreamThatIsNotTURNEnds(t *testing.T) {
	inWorld(t, Config{}, func(t *testing.T, w *world) {
		for _, start := range []string{"GET / HTTP/1.1", "\x00\x01\xff\xec", "\x40\x00\xff\xfc", "\xff\x00\x00\x00"} {
			conn := w.connect(netip.MustParseAddr(playerIP))
			if _, _ = io.WriteString(conn, start); isOpen(conn) {
				t.Errorf("%q was taken", start)
			}
		}
	})
}
