package path

import (
	"crypto/rand"
	"maps"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/stun/v2"

	"github.com/wsxd/wsxd/internal/udp"
)

// Network is this machine's side of all paths.
type Network interface {
	// Exits lists the ways out: the socket, unless we are relay-only, and each TURN server.
	Exits() []Exit
	Candidates() []Candidate
	// RelayProblem says why we have no relayed address, or is empty if we have one.
	RelayProblem() string
}

// Exit is a way out of this machine, and in: the socket or a TURN server. It must be comparable.
type Exit interface {
	// Send does not keep packet.
	Send(to netip.AddrPort, packet []byte) error
	Relays() bool
}

// route is one way to a peer, and also names where a packet came from.
type route struct {
	via Exit
	to  netip.AddrPort
}

func (r route) valid() bool   { return r.to.IsValid() }
func (r route) relayed() bool { return r.via != nil && r.via.Relays() }

// Router hands each packet from a peer to its owner. The first byte tells the
// kinds apart: ICE checks start with 0 or 1, probes with probeMark, and QUIC
// with 64 or more.
type Router struct {
	// Dropped counts packets by reason.
	Dropped struct{ BadSize, BadProbe, QueueFull, SendFailed atomic.Uint64 }

	mu       sync.RWMutex
	byRoute  map[route]*Path
	byTag    map[Tag]*Path
	checkers map[*checker]struct{}
}

// NewRouter returns one without paths.
func NewRouter() *Router {
	return &Router{byRoute: map[route]*Path{}, byTag: map[Tag]*Path{}, checkers: map[*checker]struct{}{}}
}

// Paths counts those that are open.
func (r *Router) Paths() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.byTag)
}

// Deliver does not keep packet. It reports whether the packet was expected.
func (r *Router) Deliver(via Exit, sender netip.AddrPort, packet []byte) bool {
	from := route{via, sender}
	if len(packet) <= trailerSize {
		return false
	}
	if packet[0] < 2 && stun.IsMessage(packet) {
		r.deliverCheck(from, packet)
		// Checks that come before or after our side of a search are ordinary.
		return true
	}
	r.mu.RLock()
	p := r.byRoute[from]
	if isProbe(packet) {
		p = r.byTag[probeTag(packet)]
	}
	r.mu.RUnlock()
	if p != nil {
		p.receive(from, packet)
	}
	return p != nil
}

func (r *Router) deliverCheck(from route, packet []byte) {
	message := &stun.Message{Raw: packet}
	if message.Decode() != nil {
		return
	}
	if integrity, signed := message.Attributes.Get(stun.AttrMessageIntegrity); !signed || !udp.Readable(integrity) {
		return
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for c := range r.checkers {
		c.receive(from, message)
	}
}

// Open makes a path without a route. It calls wake, which must not block, when its State has news or falls quiet.
func (r *Router) Open(leads bool, wake func()) *Path {
	p := &Path{router: r, leads: leads, wake: wake, quiet: time.AfterFunc(quietAfter, wake)}
	p.conn = newMailbox(receiveQueue, localAddr, p.sendQUIC)
	rand.Read(p.token[:])
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byTag[p.token.tag()] = p
	return p
}

// setRoutes makes routes the only ones that lead to p.
func (r *Router) setRoutes(p *Path, routes ...route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byRoute, func(_ route, owner *Path) bool { return owner == p })
	for _, added := range routes {
		if added.valid() {
			r.byRoute[added] = p
		}
	}
}

// leadsTo is false once another link has taken the route, as a peer that restarts on a fixed port does.
func (r *Router) leadsTo(p *Path, over route) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byRoute[over] == p
}

// Remove undoes Open.
func (r *Router) Remove(p *Path) {
	r.setRoutes(p)
	p.quiet.Stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byTag, p.token.tag())
}

func (r *Router) addChecker(c *checker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkers[c] = struct{}{}
}

func (r *Router) removeChecker(c *checker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.checkers, c)
}
