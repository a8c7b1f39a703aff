package turn

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/pion/stun/v2"

	"github.com/wsxd/wsxd/internal/udp"
)

const (
	firstChannel = 0x4000
	channelCount = 0x1000
	maxChannels  = 1024

	// Binding renews a permission, which lasts five minutes.
	rebindAfter = 2 * time.Minute
	// A server keeps an address to its number for this long after the last binding.
	channelReserved = 15 * time.Minute
	refusalPause    = 30 * time.Second
)

var errNoChannel = errors.New("the relay has no channel to that address")

// allocation is our address on a TURN server, and its channels.
type allocation struct {
	address netip.AddrPort
	// ctx ends with the allocation.
	ctx context.Context
	end context.CancelFunc

	mu          sync.Mutex
	byPeer      map[netip.AddrPort]*channel
	byNumber    map[uint16]*channel
	lastChannel uint16
}

// channel carries packets between us and one address.
type channel struct {
	number uint16
	peer   netip.AddrPort
	bound  bool
	// binding is true while a request is out. The next is made at nextBind, if there is a packet to send.
	binding  bool
	nextBind time.Time
}

// Send sends packet from our relayed address. It never waits: until the channel
// is bound packets are lost, and checks and probes are repeated anyway.
func (c *Client) Send(to netip.AddrPort, packet []byte) error {
	a := c.allocation.Load()
	if a == nil || !reaches(a.address.Addr(), to.Addr()) {
		return errNoChannel
	}
	number, bound := a.channelTo(to, func(due *channel) { c.helpers.Go(func() { c.bind(a, due) }) })
	if !bound {
		return errNoChannel
	}
	return c.conn.Load().send(udp.ChannelData(number, packet))
}

// channelTo calls startBinding if a binding is due, but never once close has returned.
func (a *allocation) channelTo(peer netip.AddrPort, startBinding func(*channel)) (number uint16, bound bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.byPeer[peer]
	if c == nil {
		if c = a.addChannel(peer); c == nil {
			return 0, false
		}
	}
	if !c.binding && !time.Now().Before(c.nextBind) && a.ctx.Err() == nil {
		c.binding = true
		startBinding(c)
	}
	return c.number, c.bound
}

func (a *allocation) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.end()
}

// reaches rules out what is not in a server's part of the network. coturn ends an
// allocation that sends to an address with no route.
func reaches(server, ip netip.Addr) bool {
	return ip.Is4() == server.Is4() && ip.IsLoopback() == server.IsLoopback() && (isPrivate(server) || !isPrivate(ip))
}

var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

func isPrivate(ip netip.Addr) bool {
	return ip.IsPrivate() || ip.IsLinkLocalUnicast() || carrierNAT.Contains(ip)
}

// addChannel returns nil when there are too many.
func (a *allocation) addChannel(peer netip.AddrPort) *channel {
	for _, old := range a.byPeer {
		if !old.binding && time.Since(old.nextBind) > channelReserved {
			delete(a.byPeer, old.peer)
			delete(a.byNumber, old.number)
		}
	}
	if len(a.byPeer) >= maxChannels {
		return nil
	}
	for {
		a.lastChannel = (a.lastChannel + 1) % channelCount
		if number := firstChannel + a.lastChannel; a.byNumber[number] == nil {
			c := &channel{number: number, peer: peer}
			a.byPeer[peer], a.byNumber[number] = c, c
			return c
		}
	}
}

func (c *Client) bind(a *allocation, ch *channel) {
	number := stun.RawAttribute{Type: stun.AttrChannelNumber, Value: []byte{byte(ch.number >> 8), byte(ch.number), 0, 0}}
	_, err := c.request(a.ctx, stun.MethodChannelBind, number, peerAddress(ch.peer))
	a.endBinding(ch, err)
}

func (a *allocation) endBinding(c *channel, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c.binding = false
	switch {
	case err == nil:
		c.bound, c.nextBind = true, time.Now().Add(rebindAfter)
	case errors.Is(err, errNoAnswer):
		c.nextBind = time.Now().Add(requestEvery)
	default:
		c.nextBind = time.Now().Add(refusalPause)
	}
}

type peerAddress netip.AddrPort

func (p peerAddress) AddTo(message *stun.Message) error {
	address := netip.AddrPort(p)
	return stun.XORMappedAddress{IP: address.Addr().AsSlice(), Port: int(address.Port())}.AddToAs(message, stun.AttrXORPeerAddress)
}

// heardOn returns the peer behind a channel that carried a packet. A nil allocation has none.
func (a *allocation) heardOn(number uint16) (peer netip.AddrPort, known bool) {
	if a == nil {
		return peer, false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.byNumber[number]
	if c == nil {
		return peer, false
	}
	// The binding worked, even if its answer was lost.
	c.bound = true
	return c.peer, true
}
