package relay

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/wsxd/wsxd/internal/udp"
)

const (
	// Permissions and channels expire, so a limit on their rate bounds their number.
	permissionRate  = 4
	permissionBurst = 1024
	// packetCost is what the headers around a packet count for, so that empty ones are not free.
	packetCost = 48
	minBurst   = 4 << 10
	// portTries bounds the ports in use by other programs that one request, or a start, will try.
	portTries = 64
)

// user exists while it has allocations.
type user struct {
	name        string
	allocations int
	up, down    *rate.Limiter
}

// allocation is the socket from which one client's packets leave.
type allocation struct {
	net.PacketConn
	server      *Server
	client      client
	user        *user
	port        uint16
	permissions *rate.Limiter
}

func (s *Server) allocate(asker client, name string) (*allocation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, revoked := s.revoked[name]; revoked {
		return nil, errors.New("the user was revoked")
	}
	u := s.users[name]
	if u == nil {
		u = &user{name: name, up: s.newBandwidth(), down: s.newBandwidth()}
	}
	if len(s.byPort) >= s.config.MaxAllocations || u.allocations >= s.config.MaxAllocationsPerUser {
		return nil, errors.New("too many allocations")
	}
	conn, err := s.openPort()
	if err != nil {
		return nil, err
	}
	a := &allocation{
		PacketConn:  conn,
		server:      s,
		client:      asker,
		user:        u,
		port:        udp.AddrPort(conn.LocalAddr()).Port(),
		permissions: rate.NewLimiter(permissionRate, permissionBurst),
	}
	asker.listener.stream.endAt(time.Time{})
	u.allocations++
	s.users[name], s.byPort[a.port], s.byClient[asker] = u, a, a
	s.config.Witness.Allocated(a.port)
	return a, nil
}

// newBandwidth starts empty, so that nothing is gained by allocating again and again.
func (s *Server) newBandwidth() *rate.Limiter {
	limit := rate.NewLimiter(rate.Limit(s.config.BytesPerSecond), max(s.config.BytesPerSecond, minBurst))
	limit.AllowN(time.Now(), limit.Burst())
	return limit
}

func (s *Server) openPort() (*udp.Conn, error) {
	if s.config.MinPort == 0 {
		return s.listenUDP(s.inside, 0)
	}
	count := int(s.config.MaxPort-s.config.MinPort) + 1
	for i, first, tries := 0, rand.IntN(count), 0; i < count && tries < portTries; i++ {
		if port := s.config.MinPort + uint16((first+i)%count); s.byPort[port] == nil {
			if conn, err := s.listenUDP(s.inside, port); err == nil {
				return conn, nil
			}
			tries++
		}
	}
	return nil, errors.New("no port is free")
}

func (s *Server) allocationOf(c client) *allocation {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byClient[c]
}

// isAllocation reports whether address is an allocation's, given the IP that they have from that side.
func (s *Server) isAllocation(address netip.AddrPort, ip netip.Addr) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return address.Addr() == ip && s.byPort[address.Port()] != nil
}

func (s *Server) afford(limit *rate.Limiter, size int) bool {
	ok := limit.AllowN(time.Now(), size+packetCost)
	if !ok {
		s.refused.bandwidth.Add(1)
	}
	return ok
}

// WriteTo drops what is not allowed, as a network would.
func (a *allocation) WriteTo(packet []byte, to net.Addr) (int, error) {
	s, target := a.server, udp.AddrPort(to)
	switch next, atSibling := s.toSibling(target); {
	case s.isAllocation(target, s.outside):
		// Not every NAT turns a packet to its own public address around.
		to = net.UDPAddrFromAddrPort(netip.AddrPortFrom(s.inside, target.Port()))
	case atSibling:
		to = net.UDPAddrFromAddrPort(next)
	case !s.mayReach(target.Addr()), target.Port() == s.port && slices.Contains(s.own, target.Addr()):
		s.refused.target.Add(1)
		return len(packet), nil
	}
	if !s.afford(a.user.up, len(packet)) {
		return len(packet), nil
	}
	s.bytesRelayed.Add(uint64(len(packet)))
	return a.PacketConn.WriteTo(packet, to)
}

func (a *allocation) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for s := a.server; ; s.refused.target.Add(1) {
		n, from, err := a.PacketConn.ReadFrom(buffer)
		if err != nil {
			return 0, nil, err
		}
		source := udp.AddrPort(from)
		if s.isAllocation(source, s.inside) {
			return n, net.UDPAddrFromAddrPort(netip.AddrPortFrom(s.outside, source.Port())), nil
		}
		if known, ok := s.fromSibling(source); ok {
			return n, net.UDPAddrFromAddrPort(known), nil
		}
		if s.mayReach(source.Addr()) {
			return n, from, nil
		}
	}
}

func (a *allocation) Close() error {
	s := a.server
	s.mu.Lock()
	if s.byPort[a.port] == a {
		delete(s.byPort, a.port)
		s.config.Witness.Freed(a.port)
		a.client.listener.stream.endAt(time.Now().Add(farewellTime))
		if s.byClient[a.client] == a {
			delete(s.byClient, a.client)
		}
		if a.user.allocations--; a.user.allocations == 0 {
			delete(s.users, a.user.name)
		}
	}
	s.mu.Unlock()
	return a.PacketConn.Close()
}
