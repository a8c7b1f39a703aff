package peer

import (
	"errors"
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// Receive takes a packet from either lane. It does not keep data.
func (d *Detector) Receive(now time.Duration, from uint64, data []byte) {
	d.now = now
	sender := d.members[from]
	packet, err := d.decoder.Decode(data)
	switch {
	case err != nil:
		d.refuse(sender, data, err)
		return
	case sender == nil || !sender.present:
		d.dropped[dropNotMember]++
		return
	case !sender.reachable():
		d.dropped[dropNoExchange]++
		return
	case packet.Kind().Extended() && !sender.extended:
		d.dropped[dropNotOurs]++
		return
	}
	traffic := &sender.traffic[trafficSlot(packet.Kind())]
	traffic.packetsReceived++
	traffic.bytesReceived += uint64(len(data))

	p := sender.pairFor(packet.Key())
	if hello, ok := packet.(*proto.Hello); ok {
		if latest := sender.latestPair(); latest != nil && latest != p {
			latest.onForeignHello(hello, p != nil)
		}
	}
	if p == nil {
		d.dropped[dropOtherMatch]++
		return
	}
	p.dispatch(packet)
	p.match.peersReach = max(p.match.peersReach, uint64(p.theirs.newest)+1)
	p.service()
	p.match.serviceInquiries()
	d.pump()
}

func (d *Detector) refuse(sender *member, data []byte, err error) {
	switch {
	case errors.Is(err, proto.ErrNotOurs):
		d.dropped[dropNotOurs]++
	case errors.Is(err, proto.ErrUnknownKind):
		d.dropped[dropUnknownKind]++
	case errors.Is(err, proto.ErrBadProtocol):
		d.dropped[dropBadProtocol]++
		if sender != nil && sender.reachable() && sender.latestPair() != nil {
			p := sender.latestPair()
			p.protocol, p.otherProtocol = proto.ProtocolOf(data), true
		}
	default:
		d.dropped[dropMalformed]++
	}
}

// latestPair returns the member's part in the latest match, unless that is closed.
func (m *member) latestPair() *pair {
	if n := len(m.pairs); n > 0 {
		if p := m.pairs[n-1]; p.match == p.d.latest() && !p.match.closed {
			return p
		}
	}
	return nil
}

// pairFor returns the member's part in the open match with that key, if any.
func (m *member) pairFor(key uint64) *pair {
	for _, p := range slices.Backward(m.pairs) {
		if p.key() == key && p.listened() {
			return p
		}
	}
	return nil
}

func (p *pair) dispatch(packet proto.Packet) {
	if hello, ok := packet.(*proto.Hello); ok {
		p.onHello(hello)
		return
	}
	if welcome := p.established || p.heard && isAboutProfile(packet); !welcome {
		p.d.dropped[dropNoHello]++
		return
	}
	p.listening, p.otherProtocol = true, false
	switch packet := packet.(type) {
	case *proto.Hashes:
		p.onHashes(packet)
	case *proto.Sparse:
		p.takeTicks(packet.Range, packet.Ticks, packet.Pairs)
	case *proto.Progress:
		p.onProgress(packet)
	case *proto.Fetch:
		p.onFetch(packet)
	case *proto.CompsRequest:
		p.onCompsRequest(packet.Tick)
	case *proto.Comps:
		p.onComps(packet)
	case *proto.Flag:
		p.onFlag(packet)
	case *proto.Claim:
		p.onClaim(packet)
	case *proto.DetailRequest:
		p.onDetailRequest(packet.Tick)
	case *proto.Detail:
		p.onDetail(packet)
	case *proto.Get:
		p.onGet(packet)
	case *proto.Piece:
		p.onPiece(packet)
	case *proto.Refusal:
		p.onRefusal(packet)
	}
}

// isAboutProfile picks the packets that pass even between different hash
// versions, where the environment is what explains the mismatch.
func isAboutProfile(packet proto.Packet) bool {
	switch packet := packet.(type) {
	case *proto.Get:
		return packet.Item == profileItem
	case *proto.Piece:
		return packet.Item == profileItem
	}
	return false
}
