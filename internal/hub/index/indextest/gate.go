package indextest

import (
	"net"
	"net/url"
	"sync"
	"testing"
)

// Gate is the network between a hub and its database, which a test may break.
type Gate struct {
	// URL leads to the database through the gate.
	URL string

	mu     sync.Mutex
	frozen bool
	open   []net.Conn
}

// NewGate passes connections on to a database until the test ends.
func NewGate(t testing.TB, database string) *Gate {
	address, err := url.Parse(database)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := address.Host
	address.Host = listener.Addr().String()
	g := &Gate{URL: address.String()}
	t.Cleanup(func() { listener.Close(); g.Cut() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server)
			if err != nil {
				near.Close()
				continue
			}
			g.mu.Lock()
			g.open = append(g.open, near, far)
			g.mu.Unlock()
			go g.pass(near, far)
			go g.pass(far, near)
		}
	}()
	return g
}

func (g *Gate) pass(from, to net.Conn) {
	for buffer := make([]byte, 16<<10); ; {
		n, err := from.Read(buffer)
		g.mu.Lock()
		frozen := g.frozen
		g.mu.Unlock()
		if frozen {
			return
		}
		if _, _ = to.Write(buffer[:n]); err != nil {
			to.Close()
			return
		}
	}
}

// Freeze lets nothing through and closes nothing, as when a machine hangs.
func (g *Gate) Freeze() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.frozen = true
}

// Cut ends every connection, and lets new ones through.
func (g *Gate) Cut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, conn := range g.open {
		conn.Close()
	}
	g.open, g.frozen = nil, false
}
