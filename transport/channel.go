package transport

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"time"

	"github.com/pion/stun/v2"
)

// A TURN channel carries packets between us and one address: u16 number, u16 length, the packet.
const (
	channelHeader = 4
	firstChannel  = 0x4000
	channelCount  = 0x1000
	maxChannels   = 1024

	// Binding renews a permission, which lasts five minutes.
	rebindAfter = 2 * time.Minute
	// A server keeps an address to its number for this long after the last binding.
	channelReserved = 15 * time.Minute
	refusalPause    = 30 * time.Second
)

var errNoChannel = errors.New("the relay has no channel to that address")

type channel struct {
	number uint16
	peer   netip.AddrPort
	bound  bool
	// binding is true while a request is out. The next is made at nextBind, if there is a packet to send.
	binding  bool
	nextBind time.Time
}

// relay sends packet from our relayed address. It never waits: until the
// channel is bound packets are lost, and checks and probes are repeated anyway.
func (s *server) relay(to netip.AddrPort, packet []byte) error {
	number, ok := s.channelTo(to)
	if !ok {
		return errNoChannel
	}
	wrapped := binary.BigEndian.AppendUint16(make([]byte, 0, channelHeader+len(packet)), number)
	wrapped = binary.BigEndian.AppendUint16(wrapped, uint16(len(packet)))
	return s.send(append(wrapped, packet...))
}

func (s *server) channelTo(peer netip.AddrPort) (number uint16, bound bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.allocation
	if a == nil || !a.reaches(peer.Addr()) {
		return 0, false
	}
	c := a.byPeer[peer]
	if c == nil {
		if c = a.addChannel(peer); c == nil {
			return 0, false
		}
	}
	if !c.binding && !time.Now().Before(c.nextBind) {
		c.binding = true
		s.helpers.Go(func() { s.bind(a, c) })
	}
	return c.number, c.bound
}

// reaches rules out hopeless targets: coturn ends an allocation that sends to an address with no route.
func (a *allocation) reaches(ip netip.Addr) bool {
	ours := a.address.Addr()
	return ip.Is4() == ours.Is4() && ip.IsLoopback() == ours.IsLoopback() && (isPrivate(ours) || !isPrivate(ip))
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

func (s *server) bind(a *allocation, c *channel) {
	number := stun.RawAttribute{Type: stun.AttrChannelNumber, Value: []byte{byte(c.number >> 8), byte(c.number), 0, 0}}
	_, err := s.request(a.ctx, stun.MethodChannelBind, number, peerAddress(c.peer))
	s.mu.Lock()
	defer s.mu.Unlock()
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

func isChannelData(packet []byte) bool { return len(packet) >= channelHeader && packet[0]>>6 == 1 }

func (s *server) receiveChannelData(packet []byte) {
	number, end := binary.BigEndian.Uint16(packet), channelHeader+int(binary.BigEndian.Uint16(packet[2:]))
	var c *channel
	s.mu.Lock()
	if s.allocation != nil {
		if c = s.allocation.byNumber[number]; c != nil {
			// The binding worked, even if its answer was lost.
			c.bound = true
		}
	}
	s.mu.Unlock()
	if c != nil && end <= len(packet) {
		s.t.receive(route{s, c.peer}, packet[channelHeader:end])
	}
}

// receiveIndication takes a packet from a permitted host's port that has no channel yet.
func (s *server) receiveIndication(message *stun.Message) {
	from, err := addressAttribute(message, stun.AttrXORPeerAddress)
	if packet, _ := message.Get(stun.AttrData); err == nil && s.currentAllocation() != nil {
		s.t.receive(route{s, from}, packet)
	}
}
