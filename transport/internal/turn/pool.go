package turn

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"
)

const maxServers = 6

// Socket is the UDP port that the clients share with the peers.
type Socket interface {
	// Resolve returns at least one address that may be contacted, or an error.
	Resolve(ctx context.Context, host string) ([]netip.Addr, error)
	Send(to netip.AddrPort, packet []byte) error
}

// Config is what the clients need. All of it must be set.
type Config struct {
	Socket Socket
	Logger *zap.Logger
	// OnPacket gets what a server relayed to us, valid only during the call.
	OnPacket func(via *Client, from netip.AddrPort, packet []byte)
	// OnChange is called when a client has a new address.
	OnChange func()
}

// Server is a STUN or TURN server to use.
type Server struct {
	URL
	Username, Password string
}

// Pool runs a client for each server.
type Pool struct {
	Config
	running sync.WaitGroup

	mu sync.RWMutex
	// clients is replaced, never changed.
	clients []*Client
	closed  bool
}

// Clients returns a list that the caller must not change.
func (p *Pool) Clients() []*Client {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.clients
}

// choose returns the servers worth a client, TURN first. A TURN server answers STUN as well.
func choose(servers []Server) (chosen []Server) {
	for _, wantTURN := range []bool{true, false} {
		for _, s := range servers {
			same := func(other Server) bool { return other.Host == s.Host && other.Port == s.Port && other.TCP == s.TCP }
			if s.TURN == wantTURN && !slices.ContainsFunc(chosen, same) {
				chosen = append(chosen, s)
			}
		}
	}
	return chosen[:min(len(chosen), maxServers)]
}

// Set replaces the servers. New credentials for a known one keep its allocation.
func (p *Pool) Set(servers []Server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	var next []*Client
	for _, server := range choose(servers) {
		next = append(next, p.clientOf(server))
	}
	for _, old := range p.clients {
		if !slices.Contains(next, old) {
			old.stop()
		}
	}
	p.clients = next
}

func (p *Pool) clientOf(server Server) *Client {
	for _, c := range p.clients {
		if c.url == server.URL {
			if c.credentials.set(server.Username, server.Password) {
				c.checkSoon()
			}
			return c
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &Client{pool: p, url: server.URL, stop: stop, wake: make(chan struct{}, 1), problem: "no answer yet"}
	c.credentials.set(server.Username, server.Password)
	c.conn.Store(new(conn))
	p.running.Go(func() { c.run(ctx) })
	return c
}

// Receive reports whether a packet on the socket came from a server. It does not keep packet.
func (p *Pool) Receive(from netip.AddrPort, packet []byte) (taken bool) {
	for _, c := range p.Clients() {
		if conn := c.conn.Load(); conn.stream == nil && conn.address == from {
			c.receive(packet)
			taken = true
		}
	}
	return taken
}

// Recheck has the clients ask soon whether their addresses still hold.
func (p *Pool) Recheck() {
	for _, c := range p.Clients() {
		c.checkSoon()
	}
}

// RelayProblem says why we have no relayed address, or is empty if we have one.
func (p *Pool) RelayProblem() string {
	var problems []string
	for _, c := range p.Clients() {
		if c.allocation.Load() != nil {
			return ""
		} else if c.url.TURN {
			problems = append(problems, c.lastProblem())
		}
	}
	return cmp.Or(strings.Join(problems, "; "), "there is no TURN server: join through a hub, or give --ice-server")
}

// Close frees the allocations, and waits for the clients to end.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for _, c := range p.clients {
		c.stop()
	}
	p.mu.Unlock()
	p.running.Wait()
}
