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

	p := sender.remoteFor(packet.Key())
	if hello, ok := packet.(*proto.Hello); ok {
		if latest := sender.latestRemote(); latest != nil && latest != p {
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
	p.match.serviceVotes()
	d.pump()
	if p.match.ended {
		d.wakeAt(max(now, p.match.closingTime())) // the packet may have been what it stayed for
	}
}

func (d *Detector) refuse(sender *member, data []byte, err error) {
	switch {
	case errors.Is(err, proto.ErrNotOurs):
		d.dropped[dropNotOurs]++
	case errors.Is(err, proto.ErrUnknownKind):
		d.dropped[dropUnknownKind]++
	case errors.Is(err, proto.ErrBadProtocol):
		d.dropped[dropBadProtocol]++
		if sender != nil && sender.reachable() && sender.latestRemote() != nil {
			p := sender.latestRemote()
			p.protocol, p.otherProtocol = proto.ProtocolOf(data), true
		}
	default:
		d.dropped[dropMalformed]++
	}
}

// latestRemote returns the member's part in the latest match, unless that is closed.
func (m *member) latestRemote() *remote {
	if n := len(m.remotes); n > 0 {
		if p := m.remotes[n-1]; p.match == p.d.latest() && !p.match.closed {
			return p
		}
	}
	return nil
}

// remoteFor returns the member's part in the open match with that key, if any.
func (m *member) remoteFor(key uint64) *remote {
	for _, p := range slices.Backward(m.remotes) {
		if p.dialect.key() == key && p.listened() {
			return p
		}
	}
	return nil
}

func (p *remote) dispatch(packet proto.Packet) {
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
	case *proto.DetailRequest:
		p.transfers.onDetailRequest(packet.Tick)
	case *proto.Detail:
		p.transfers.onDetail(packet)
	case *proto.Get:
		p.transfers.onGet(packet)
	case *proto.Piece:
		p.transfers.onPiece(packet)
	case *proto.Refusal:
		p.transfers.onRefusal(packet)
	default:
		if hashes, ok := packet.(*proto.Hashes); !ok || len(hashes.Pairs) > 0 {
			p.dialect.receive(packet)
		}
	}
}

func (p *remote) onCompsRequest(tick uint32) {
	if !p.count(requestComps, p.member.compsAnswers.Allow(p.d.now)) {
		return
	}
	p.activeAt = p.d.now
	comps := &proto.Comps{MatchKey: p.dialect.key(), Tick: tick}
	if i, found := p.match.history.find(tick); found {
		comps.Have, comps.State = true, p.match.history.state(i)
	}
	p.send(reliable, comps)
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
