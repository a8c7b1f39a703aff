package relay

import (
	"errors"
	"hash/maphash"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/pion/stun/v2"
	"golang.org/x/time/rate"

	"github.com/wsxd/wsxd/internal/udp"
)

// Anyone can send a request under a forged address, so answers to one host are
// limited. Hosts share a fixed number of limiters.
const (
	requestRate     = 200
	requestBurst    = 1000
	requestLimiters = 4096
)

// listener is a socket that clients talk to. It screens what pion/turn reads,
// and makes the allocations that it asks for.
type listener struct {
	net.PacketConn
	server *Server
	// stream is nil for a UDP socket.
	stream *stream

	// The rest belongs to the goroutine that reads, on which pion/turn also handles each request.
	seed     maphash.Seed
	requests []*rate.Limiter
	// asker and askingUser made the request that is being handled.
	asker      client
	askingUser string
}

// client is the 5-tuple by which TURN knows an allocation.
type client struct {
	listener *listener
	address  netip.AddrPort
}

func newListener(s *Server, conn net.PacketConn, limiters int) *listener {
	return &listener{PacketConn: conn, server: s, seed: maphash.MakeSeed(), requests: make([]*rate.Limiter, limiters)}
}

func (l *listener) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		if n, from, err := l.PacketConn.ReadFrom(buffer); err != nil || l.admit(buffer[:n], from) {
			return n, from, err
		}
	}
}

func (l *listener) admit(packet []byte, from net.Addr) bool {
	if _, _, isData := udp.CutChannelData(packet); isData {
		return true
	}
	message := &stun.Message{Raw: packet}
	if message.Decode() != nil || !wellFormed(message) {
		l.server.refused.malformed.Add(1)
		return false
	}
	if message.Type.Class != stun.ClassRequest {
		return true
	}
	l.asker, l.askingUser = client{l, udp.AddrPort(from)}, ""
	signed := message.Contains(stun.AttrMessageIntegrity)
	known := signed && l.identify(message)
	// Packets forged under a client's address must not cost it its allocation.
	if exempt := known && l.server.allocationOf(l.asker) != nil; !exempt && !l.limiter(l.asker.address.Addr()).Allow() {
		l.server.refused.requestRate.Add(1)
		return false
	}
	if signed && !known {
		l.server.refused.credentials.Add(1)
		refusal, err := stun.Build(message, stun.NewType(message.Type.Method, stun.ClassErrorResponse), stun.CodeUnauthorized)
		if err == nil {
			_, _ = l.PacketConn.WriteTo(refusal.Raw, from)
		}
		return false
	}
	return true
}

// wellFormed rules out what pion would read past the end of, and reserving ports, which has no limit.
func wellFormed(message *stun.Message) bool {
	return !slices.ContainsFunc(message.Attributes, func(a stun.RawAttribute) bool { return a.Type == stun.AttrEvenPort || !udp.Readable(a) })
}

// identify reports whether the request's credentials are good for it.
func (l *listener) identify(message *stun.Message) bool {
	username, _ := message.Get(stun.AttrUsername)
	name, expires := parseUsername(string(username))
	if a := l.server.allocationOf(l.asker); a != nil && a.user.name == name {
		expires = expires.Add(allocationGrace)
	}
	l.askingUser = name
	return time.Now().Before(expires) && !l.server.isRevoked(name) && stun.MessageIntegrity(l.server.key(string(username))).Check(message) == nil
}

// hostKey takes an IPv6 /64 as one host, since one household has all of it.
func hostKey(ip netip.Addr) netip.Addr {
	return netip.PrefixFrom(ip, min(ip.BitLen(), 64)).Masked().Addr()
}

func (l *listener) limiter(ip netip.Addr) *rate.Limiter {
	slot := &l.requests[maphash.Comparable(l.seed, hostKey(ip))%uint64(len(l.requests))]
	if *slot == nil {
		*slot = rate.NewLimiter(requestRate, requestBurst)
	}
	return *slot
}

// WriteTo holds relayed data to the receiving user's limit.
func (l *listener) WriteTo(packet []byte, to net.Addr) (int, error) {
	if _, _, isData := udp.CutChannelData(packet); isData || isDataIndication(packet) {
		a := l.server.allocationOf(client{l, udp.AddrPort(to)})
		if a == nil || !l.server.afford(a.user.down, len(packet)) {
			return len(packet), nil
		}
	}
	return l.PacketConn.WriteTo(packet, to)
}

func isDataIndication(packet []byte) bool {
	return len(packet) >= 2 && packet[0] == 0 && packet[1] == 0x17
}

// permit is pion/turn's PermissionHandler. The relay's own address and its
// siblings' pass, since other allocations are there; an allocation checks the port.
func (l *listener) permit(asker net.Addr, peer net.IP) bool {
	ip, _ := netip.AddrFromSlice(peer)
	if ip = ip.Unmap(); !l.server.hasAllocations(ip) && !l.server.mayReach(ip) {
		l.server.refused.target.Add(1)
		return false
	}
	a := l.server.allocationOf(client{l, udp.AddrPort(asker)})
	if a == nil || !a.permissions.Allow() {
		l.server.refused.requestRate.Add(1)
		return false
	}
	return true
}

// The rest is turn.RelayAddressGenerator.

func (l *listener) Validate() error { return nil }

func (l *listener) AllocatePacketConn(string, int) (net.PacketConn, net.Addr, error) {
	a, err := l.server.allocate(l.asker, l.askingUser)
	if err != nil {
		l.server.refused.allocations.Add(1)
		return nil, nil, err
	}
	if l.stream != nil {
		l.stream.entered()
	}
	return a, net.UDPAddrFromAddrPort(netip.AddrPortFrom(l.server.outside, a.port)), nil
}

func (l *listener) AllocateConn(string, int) (net.Conn, net.Addr, error) {
	return nil, nil, errors.New("only UDP is relayed")
}
