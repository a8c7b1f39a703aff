package transport

import (
	"crypto/sha1"
	"net/netip"
	"sync"

	"github.com/pion/stun/v2"
)

// route is one way to a peer, and also names where a packet came from.
type route struct {
	// via is our TURN server, or nil for the socket itself.
	via *server
	to  netip.AddrPort
}

func (r route) valid() bool { return r.to.IsValid() }

// router hands each packet from a peer to its owner. The first byte tells the
// kinds apart: ICE checks start with 0 or 1, probes with probeMark, and QUIC
// with 64 or more.
type router struct {
	mu       sync.RWMutex
	byRoute  map[route]*path
	byTag    map[tag]*path
	checkers map[*checker]struct{}
}

func newRouter() router {
	return router{byRoute: map[route]*path{}, byTag: map[tag]*path{}, checkers: map[*checker]struct{}{}}
}

// deliver does not keep packet. It reports whether the packet was expected.
func (r *router) deliver(from route, packet []byte) bool {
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

func (r *router) deliverCheck(from route, packet []byte) {
	message := &stun.Message{Raw: packet}
	if message.Decode() != nil || !integrityFits(message) {
		return
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for c := range r.checkers {
		c.receive(from, message)
	}
}

// integrityFits rules out a size for which pion/stun would slice outside the message.
func integrityFits(message *stun.Message) bool {
	value, _ := message.Get(stun.AttrMessageIntegrity)
	return len(value) == sha1.Size
}

func (r *router) addPath(p *path) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byTag[p.token.tag()] = p
}

// setRoutes makes routes the only ones that lead to p.
func (r *router) setRoutes(p *path, routes ...route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for old, owner := range r.byRoute {
		if owner == p {
			delete(r.byRoute, old)
		}
	}
	for _, added := range routes {
		if added.valid() {
			r.byRoute[added] = p
		}
	}
}

// leadsTo is false once another link has taken the route, as a peer that restarts on a fixed port does.
func (r *router) leadsTo(p *path, over route) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byRoute[over] == p
}

func (r *router) removePath(p *path) {
	r.setRoutes(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byTag, p.token.tag())
}

func (r *router) addChecker(c *checker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkers[c] = struct{}{}
}

func (r *router) removeChecker(c *checker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.checkers, c)
}
