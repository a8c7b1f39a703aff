package relay

import (
	"net/netip"
	"slices"
	"time"
)

// Site is where a relay's allocations are.
type Site struct {
	// Inside is the address that their sockets have, and Outside the one that clients are told.
	Inside  netip.Addr `json:"inside"`
	Outside netip.Addr `json:"outside"`
	// Public are the machine's public addresses.
	Public []netip.Addr `json:"public,omitempty"`
}

// Sibling is the relay of another hub that serves the same lobbies. As with our own
// machine, clients reach its allocations whatever their address, and no other port of it.
type Sibling struct {
	Site
	// Holds reports whether it has an allocation on a port.
	Holds func(port uint16) bool
}

// Witness hears what siblings must know of a relay. It must neither block nor call the relay.
type Witness interface {
	Allocated(port uint16)
	Freed(port uint16)
	// Barred names a host of a revoked user, for the siblings' Bar.
	Barred(host netip.Addr)
}

type noWitness struct{}

func (noWitness) Allocated(uint16)  {}
func (noWitness) Freed(uint16)      {}
func (noWitness) Barred(netip.Addr) {}

// Site is what siblings need to know of this relay.
func (s *Server) Site() Site {
	public := slices.DeleteFunc(slices.Clone(s.own), func(ip netip.Addr) bool { return !isPublic(ip) })
	slices.SortFunc(public, netip.Addr.Compare)
	return Site{Inside: s.inside, Outside: s.outside, Public: slices.Compact(public)}
}

// SetSiblings replaces them, and takes over the list. A sibling's loopback may be another
// machine's, so a relay that strangers can use never takes that for a way into its own.
func (s *Server) SetSiblings(siblings []Sibling) {
	for i, other := range siblings {
		if s.via(other).IsLoopback() && !s.Loopback() {
			siblings[i].Site = Site{Public: other.Public} // its machine stays closed
		}
	}
	s.siblings.Store(&siblings)
}

// Bar takes a host's way to our allocations, as Revoke has done on a sibling.
func (s *Server) Bar(host netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.barred[hostKey(host)] = s.banEnd(time.Now())
}

// via is the address at which we exchange packets with a sibling. Behind
// one NAT that is the inside, since not every NAT turns a packet around.
func (s *Server) via(other Sibling) netip.Addr {
	if other.Outside == s.outside {
		return other.Inside
	}
	return other.Outside
}

// toSibling returns where to send for a sibling's allocation that a client knows as target.
func (s *Server) toSibling(target netip.AddrPort) (netip.AddrPort, bool) {
	for _, other := range *s.siblings.Load() {
		if other.Outside == target.Addr() && other.Holds(target.Port()) {
			return netip.AddrPortFrom(s.via(other), target.Port()), true
		}
	}
	return netip.AddrPort{}, false
}

// fromSibling returns the address by which clients know the sibling's allocation that sent from source.
func (s *Server) fromSibling(source netip.AddrPort) (netip.AddrPort, bool) {
	for _, other := range *s.siblings.Load() {
		if (other.Outside == source.Addr() || other.Inside == source.Addr()) && other.Holds(source.Port()) {
			return netip.AddrPortFrom(other.Outside, source.Port()), true
		}
	}
	return netip.AddrPort{}, false
}

// hasAllocations reports whether clients are told ip for our allocations or a sibling's.
func (s *Server) hasAllocations(ip netip.Addr) bool {
	return ip == s.outside || slices.ContainsFunc(*s.siblings.Load(), func(other Sibling) bool { return other.Outside == ip })
}

func (s *Server) isSiblings(ip netip.Addr) bool {
	return slices.ContainsFunc(*s.siblings.Load(), func(other Sibling) bool { return slices.Contains(other.Public, ip) })
}
