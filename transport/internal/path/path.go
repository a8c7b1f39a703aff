// Package path finds a way to one peer and keeps it: ICE searches for a route,
// directly or through a relay, and probes watch it. QUIC runs on top, and sees
// none of this.
package path

import (
	"bytes"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// quietAfter is how long a path may go without a round trip before it is probed.
	quietAfter = time.Second
	// lostAfter is the silence after which the leader looks for another route, while probing the old one.
	lostAfter = 3 * time.Second
	// OutageAfter is the silence after which QUIC has backed off so far that a new connection is quicker.
	OutageAfter = 2500 * time.Millisecond
	// DownAfter is the outage that a link rides out.
	DownAfter = 45 * time.Second

	goodbyeCopies = 3
	receiveQueue  = 1024
	maxUDPPacket  = 1500
)

// Whatever the route, a Path's Conn is at localAddr and the peer at PeerAddr.
var (
	localAddr = &net.UDPAddr{IP: loopback4, Port: 1}
	PeerAddr  = &net.UDPAddr{IP: loopback4, Port: 2}
	loopback4 = net.IP{127, 0, 0, 1}
)

// Path is what lies between a link's QUIC connections and the network: the
// current route, and what the trailers tell about it. It lasts as long as the
// link, so QUIC never sees an address change.
type Path struct {
	conn   *mailbox
	router *Router
	token  token
	// leads is true at the end that runs the searches and dials.
	leads bool
	wake  func()
	// quiet calls wake once answers have ceased, so that nobody need keep looking.
	quiet *time.Timer

	BytesSent, BytesReceived atomic.Uint64

	mu        sync.Mutex
	state     State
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

// State is what the link decides by.
type State struct {
	route   route
	routeAt time.Time
	Relayed bool
	// confirmed means that the peer has answered a probe since we last had news for it.
	confirmed bool
	// AnsweredAt is the last sign that packets pass in both directions.
	AnsweredAt time.Time
	Outages    int
	// Loss is that of our packets, as the peer reports it.
	Loss         float64
	peerFinished uint32
}

// Working reports whether a round trip has just been made.
func (s State) Working(now time.Time) bool {
	return s.route.valid() && now.Sub(s.AnsweredAt) < quietAfter
}

// Lost reports whether there is no route that works or is on trial.
func (s State) Lost(now time.Time) bool {
	return !s.route.valid() || now.Sub(s.AnsweredAt) > lostAfter && now.Sub(s.routeAt) > lostAfter
}

// Conn is for QUIC.
func (p *Path) Conn() net.PacketConn { return p.conn }

// State returns a snapshot.
func (p *Path) State() State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state
}

// Meet notes the token in the peer's signal, and reports whether it replaces another.
func (p *Path) Meet(theirs Signal) (restarted bool) {
	peer := token(theirs.Token)
	p.mu.Lock()
	defer p.mu.Unlock()
	restarted = p.peerToken != token{} && p.peerToken != peer
	if restarted {
		p.state, p.inbound = State{}, lossMeter{}
		p.peerCounter, p.echo, p.peerEcho = 0, 0, 0
		p.router.setRoutes(p)
	}
	p.peerToken = peer
	return restarted
}

// Tags name the present lives of the two ends.
func (p *Path) Tags() (ours, theirs Tag) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.token.tag(), p.peerToken.tag()
}

// Abandon stops all sending until a route is found again.
func (p *Path) Abandon() { p.use(route{}, false) }

// use switches to the route that a search found.
func (p *Path) use(found route, relayed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moveTo(found, relayed)
	p.state.confirmed = false
}

func (p *Path) moveTo(next route, relayed bool) {
	if next != p.state.route {
		// Packets may still be on their way along the old route.
		p.router.setRoutes(p, next, p.state.route)
	}
	p.state.route, p.state.routeAt, p.state.Relayed = next, time.Now(), relayed
}

// finish lets the peer know, with the next probes, that it can stop checking.
func (p *Path) finish(search uint32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished, p.state.confirmed = search, false
}

func (p *Path) sendProbe(asks bool) {
	p.mu.Lock()
	p.counter++
	body := probe{asks: asks, relayed: p.state.route.relayed(), counter: p.counter, finished: p.finished}.encode(p.peerToken, p.token)
	p.mu.Unlock()
	p.send(body)
}

// Insist has the goodbye, which nothing repeats, sent several times if any packet is being lost.
func (p *Path) Insist() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.insisting = p.state.Loss > 0
}

func (p *Path) sendQUIC(_ netip.AddrPort, packet []byte) {
	if p.router.leadsTo(p, p.State().route) {
		p.send(packet)
	}
}

func (p *Path) send(body []byte) {
	p.mu.Lock()
	over, copies := p.state.route, p.repeater.extraCopies(body, p.state.Loss, time.Now())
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
		if over.via.Send(over.to, next.append(body)) != nil {
			p.router.Dropped.SendFailed.Add(1)
			return
		}
		p.BytesSent.Add(uint64(len(body) + trailerSize))
	}
}

var packetBuffers = sync.Pool{New: func() any { return new([maxUDPPacket]byte) }}

func (p *Path) receive(from route, packet []byte) {
	if len(packet) > maxUDPPacket {
		p.router.Dropped.BadSize.Add(1)
		return
	}
	p.BytesReceived.Add(uint64(len(packet)))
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
	if !p.conn.post(PeerAddr, bytes.Clone(body)) {
		p.router.Dropped.QueueFull.Add(1)
	}
}

// receiveProbe reports whether to answer. A fresh question from elsewhere moves
// the route: that is how the led end learns a search's result, and how either
// end follows a peer to a new address without any signalling.
func (p *Path) receiveProbe(from route, body []byte, end trailer) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	got, ok := parseProbe(body, p.token, p.peerToken)
	if !ok {
		p.router.Dropped.BadProbe.Add(1)
		return false
	}
	fresh := got.counter > p.peerCounter
	if fresh && got.asks && from != p.state.route {
		// The leader stays on a route that works or is on trial, or the ends could swap routes for ever.
		if !p.leads || time.Since(p.state.AnsweredAt) > quietAfter && time.Since(p.state.routeAt) > quietAfter {
			p.moveTo(from, got.relayed || from.relayed())
			p.wake()
		}
	}
	if from != p.state.route {
		return false
	}
	p.readTrailer(end)
	if !fresh {
		return false
	}
	if !p.router.leadsTo(p, from) {
		p.router.setRoutes(p, from)
	}
	if got.finished != p.state.peerFinished || !got.asks && !p.state.confirmed {
		p.wake()
	}
	p.peerCounter, p.state.peerFinished = got.counter, got.finished
	p.state.confirmed = p.state.confirmed || !got.asks
	return got.asks
}

// readTrailer trusts bytes that nothing authenticates. Whoever can forge them
// can mislead the measures of loss and silence, but gets no packet past QUIC.
func (p *Path) readTrailer(end trailer) {
	now := time.Now()
	p.inbound.observe(end.number, now)
	p.echo, p.state.Loss = end.number, end.loss
	if end.echo == p.peerEcho {
		return
	}
	if now.Sub(p.state.AnsweredAt) > OutageAfter {
		p.state.Outages++
		p.wake()
	}
	p.peerEcho, p.state.AnsweredAt = end.echo, now
	p.quiet.Reset(quietAfter)
}
