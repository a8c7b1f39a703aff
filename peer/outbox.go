package peer

import "github.com/wsxd/wsxd/proto"

type lane bool

const (
	unreliable lane = false
	reliable   lane = true
)

// outbox collects the effects. All packets share one buffer.
type outbox struct {
	buffer  []byte
	packets []Packet
	events  []Event
}

// Packets drains the packets to send. They are valid until the next input or Advance.
func (d *Detector) Packets() []Packet {
	packets := d.packets
	d.packets, d.buffer = d.packets[:0], d.buffer[:0]
	return packets
}

// Events drains the events, which then belong to the caller. The byte slices in
// them must not be changed.
func (d *Detector) Events() []Event {
	events := d.events
	d.events = nil
	return events
}

func (o *outbox) emit(e Event) { o.events = append(o.events, e) }

// encoded is a packet in the outbox's buffer.
type encoded struct {
	kind proto.Kind
	data []byte
}

// keep takes the result of a packet's Append to o.buffer. The hot paths use it
// directly, since a packet that passes through an interface is allocated.
func (o *outbox) keep(kind proto.Kind, grown []byte) encoded {
	data := grown[len(o.buffer):len(grown):len(grown)]
	o.buffer = grown
	return encoded{kind, data}
}

// post is the only way out: a member without the key is never sent a packet.
func (p *remote) post(on lane, packet encoded) {
	if !p.member.reachable() {
		return
	}
	p.member.pace.charge(p.d.now, len(packet.data))
	traffic := &p.member.traffic[trafficSlot(packet.kind)]
	traffic.packetsSent++
	traffic.bytesSent += uint64(len(packet.data))
	p.d.packets = append(p.d.packets, Packet{p.member.id, bool(on), packet.data})
}

func (p *remote) send(on lane, packet proto.Packet) {
	p.post(on, p.d.keep(packet.Kind(), packet.Append(p.d.buffer)))
}
