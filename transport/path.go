package transport

import (
	"bytes"
	"crypto/rand"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// quietAfter is how long a path may go without a round trip before it is probed.
	quietAfter = time.Second
	// outageAfter is the silence after which QUIC has backed off so far that a new connection is quicker.
	outageAfter = 2500 * time.Millisecond

	goodbyeCopies = 3
	receiveQueue  = 1024
	maxUDPPacket  = 1500
)

// path is what lies between a link's QUIC connections and the network: the
// current route, and what the trailers tell about it. It lasts as long as the
// link, so QUIC never sees an address change.
type path struct {
	*mailbox
	t     *Transport
	token token
	// leads is true at the end that runs the searches and dials.
	leads bool
	wake  chan<- struct{}

	bytesSent, bytesReceived atomic.Uint64

	mu sync.Mutex
	pathState
	peerToken token
	// finished is the last search that we ended.
	finished             uint32
	number               uint16
	counter, peerCounter uint64
	echo, peerEcho       uint16
	inbound              lossMeter
	repeater             repeater
	insisting            bool
}

// pathState is what the link decides by.
type pathState struct {
	route   route
	routeAt time.Time
	relayed bool
	// confirmed means that the peer has answered a probe since we last had news for it.
	confirmed bool
	// answeredAt is the last sign that packets pass in both directions.
	answeredAt time.Time
	outages    int
	// loss is that of our packets, as the peer reports it.
	loss         float64
	peerFinished uint32
}

func newPath(t *Transport, leads bool, wake chan<- struct{}) *path {
	p := &path{t: t, leads: leads, wake: wake}
	p.mailbox = newMailbox(receiveQueue, quicLocalAddr, p.sendQUIC)
	rand.Read(p.token[:])
	return p
}

func (p *path) state() pathState {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pathState
}

// meet notes the peer's token, and reports whether it replaces another.
func (p *path) meet(peer token) (restarted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	restarted = p.peerToken != token{} && p.peerToken != peer
	if restarted {
		p.pathState, p.inbound = pathState{}, lossMeter{}
		p.peerCounter, p.echo, p.peerEcho = 0, 0, 0
		p.t.router.setRoutes(p)
	}
	p.peerToken = peer
	return restarted
}

func (p *path) peerTag() tag {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peerToken.tag()
}

// use switches to the route that a search found; the zero route stops all sending.
func (p *path) use(found route, relayed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moveTo(found, relayed)
	p.confirmed = false
}

func (p *path) moveTo(next route, relayed bool) {
	if next != p.route {
		// Packets may still be on their way along the old route.
		p.t.router.setRoutes(p, next, p.route)
	}
	p.route, p.routeAt, p.relayed = next, time.Now(), relayed
}

// finish lets the peer know, with the next probes, that it can stop checking.
func (p *path) finish(search uint32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished, p.confirmed = search, false
}

func (p *path) sendProbe(asks bool) {
	p.mu.Lock()
	p.counter++
	body := probe{asks: asks, relayed: p.route.via != nil, counter: p.counter, finished: p.finished}.encode(p.peerToken, p.token)
	p.mu.Unlock()
	p.send(body)
}

// insist has the goodbye, which nothing repeats, sent several times if any packet is being lost.
func (p *path) insist() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.insisting = p.loss > 0
}

func (p *path) sendQUIC(_ netip.AddrPort, packet []byte) {
	if p.t.router.leadsTo(p, p.state().route) {
		p.send(packet)
	}
}

func (p *path) send(body []byte) {
	p.mu.Lock()
	over, copies := p.route, p.repeater.extraCopies(body, p.loss, time.Now())
	if p.insisting {
		copies = max(copies, goodbyeCopies)
	}
	first := trailer{number: p.number + 1, echo: p.echo, loss: p.inbound.loss()}
	if over.valid() {
		p.number += uint16(1 + copies)
	}
	p.mu.Unlock()
	if !over.valid() {
		return
	}
	buffer := packetBuffers.Get().(*[maxUDPPacket]byte)
	defer packetBuffers.Put(buffer)
	body = append(buffer[:0], body...)
	for next := first; copies >= 0; copies, next.number = copies-1, next.number+1 {
		if p.t.send(over, next.append(body)) != nil {
			p.t.drops.add(dropSendFailed)
			return
		}
		p.bytesSent.Add(uint64(len(body) + trailerSize))
	}
}

var packetBuffers = sync.Pool{New: func() any { return new([maxUDPPacket]byte) }}

func (p *path) receive(from route, packet []byte) {
	if len(packet) > maxUDPPacket {
		p.t.drops.add(dropBadSize)
		return
	}
	p.bytesReceived.Add(uint64(len(packet)))
	body, end := cutTrailer(packet)
	if isProbe(packet) {
		if p.receiveProbe(from, body, end) {
			p.sendProbe(false)
		}
		return
	}
	p.mu.Lock()
	p.readTrailer(end)
	p.mu.Unlock()
	if !p.post(quicPeerAddr, bytes.Clone(body)) {
		p.t.drops.add(dropReceiveQueueFull)
	}
}

// receiveProbe reports whether to answer. A fresh question from elsewhere moves
// the route: that is how the led end learns a search's result, and how either
// end follows a peer to a new address without any signalling.
func (p *path) receiveProbe(from route, body []byte, end trailer) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	got, ok := parseProbe(body, p.token, p.peerToken)
	if !ok {
		p.t.drops.add(dropBadProbe)
		return false
	}
	fresh := got.counter > p.peerCounter
	if fresh && got.asks && from != p.route {
		// The leader stays on a route that works or is on trial, or the ends could swap routes for ever.
		if !p.leads || time.Since(p.answeredAt) > quietAfter && time.Since(p.routeAt) > quietAfter {
			p.moveTo(from, got.relayed || from.via != nil)
			notify(p.wake)
		}
	}
	if from != p.route {
		return false
	}
	p.readTrailer(end)
	if !fresh {
		return false
	}
	if !p.t.router.leadsTo(p, from) {
		p.t.router.setRoutes(p, from)
	}
	if got.finished != p.peerFinished || !got.asks && !p.confirmed {
		notify(p.wake)
	}
	p.peerCounter, p.peerFinished = got.counter, got.finished
	p.confirmed = p.confirmed || !got.asks
	return got.asks
}

// readTrailer trusts bytes that nothing authenticates. Whoever can forge them
// can mislead the measures of loss and silence, but gets no packet past QUIC.
func (p *path) readTrailer(end trailer) {
	now := time.Now()
	p.inbound.observe(end.number, now)
	p.echo, p.loss = end.number, end.loss
	if end.echo == p.peerEcho {
		return
	}
	if now.Sub(p.answeredAt) > outageAfter {
		p.outages++
		notify(p.wake)
	}
	p.peerEcho, p.answeredAt = end.echo, now
}
