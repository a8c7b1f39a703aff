package sim

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
	"github.com/wsxd/wsxd/ratelimit"
)

const (
	resendDelay = 100 * time.Millisecond
	// mostQueued is how much may wait on a reliable lane: a window of evidence, a
	// window of repairs, a plain peer's details, and small change.
	mostQueued = 256 << 10
)

// link is the way from one player to another.
type link struct {
	lostLast bool
	// reliableAt is when the last reliable packet arrives.
	reliableAt time.Duration
	queued     int
	// comps and details hold the sender to the protocol's limits.
	comps, details *ratelimit.Window
}

func (l *link) resetLimits() {
	l.comps, l.details = ratelimit.NewWindow(8, time.Minute), ratelimit.NewWindow(4, time.Minute)
}

func (w *world) lose(l *link) bool {
	chance := w.Network.Loss
	if l.lostLast {
		chance = max(chance, w.Network.Burst)
	}
	l.lostLast = w.random.Float64() < chance
	return l.lostLast
}

func (w *world) outage(from, to int, at time.Duration) (Outage, bool) {
	for _, o := range w.Network.Outages {
		if o.cuts(from, to) && at >= o.Start && at < o.End {
			return o, true
		}
	}
	return Outage{}, false
}

func (w *world) delay() time.Duration {
	return w.Network.Delay + time.Duration(w.random.Int64N(int64(w.Network.Jitter)+1))
}

func (w *world) send(from *machine, packet peer.Packet) {
	to := w.machines[playerOf(packet.To)]
	l := &w.links[from.number*len(w.machines)+to.number]
	w.inspect(from, to, l, packet)
	if !packet.Reliable {
		if _, cut := w.outage(from.number, to.number, w.now); cut || w.lose(l) {
			return
		}
		data := slices.Clone(packet.Data)
		deliver := func() { to.receive(from, data) }
		w.at(w.now+w.delay(), deliver)
		if w.random.Float64() < w.Network.Duplication {
			w.at(w.now+2*w.delay(), deliver)
		}
		return
	}
	leaves := w.now
	for {
		o, cut := w.outage(from.number, to.number, leaves)
		if cut && o.Resets {
			return
		} else if cut {
			leaves = o.End
		} else if w.lose(l) {
			leaves += resendDelay
		} else {
			break
		}
	}
	data := slices.Clone(packet.Data)
	if l.queued += len(data); l.queued > mostQueued {
		w.failf("%d bytes wait on the reliable lane from player %d to %d", l.queued, from.number, to.number)
	}
	l.reliableAt = max(l.reliableAt, leaves+w.delay())
	w.at(l.reliableAt, func() {
		l.queued -= len(data)
		to.receive(from, data)
	})
}

// inspect holds every packet to the rules of the protocol, and counts it.
func (w *world) inspect(from, to *machine, l *link, sent peer.Packet) {
	from.outcome.BytesSent += len(sent.Data)
	packet, err := w.decoder.Decode(sent.Data)
	if err != nil {
		w.failf("player %d sent %x: %v", from.number, sent.Data, err)
		return
	}
	if w.Trace != nil {
		w.Trace(w.now, from.number, to.number, sent.Reliable, packet)
	}
	plain := from.Kind == Plain || to.Kind == Plain
	lawful := to.Kind != Silent && (!plain || !packet.Kind().Extended() && packet.Key() == lobbyKey)
	switch packet := packet.(type) {
	case *proto.Hashes, *proto.Sparse:
		lawful = lawful && (!plain || !sent.Reliable) && (from.hashCap == nil || from.hashCap.Take(w.now, len(sent.Data)))
	case *proto.Comps:
		lawful = lawful && l.comps.Allow(w.now)
	case *proto.Detail:
		lawful = lawful && (packet.Index > 0 || l.details.Allow(w.now))
	case *proto.Get:
		lawful = lawful && (packet.Item.Subject != proto.SubjectAnswer || from.Questions && to.Questions)
	case *proto.Piece:
		lawful = lawful && from.evidenceCap.Take(w.now, len(packet.Data))
	}
	if !lawful {
		w.failf("at %v player %d broke a rule with a %v packet to %d", w.now, from.number, packet.Kind(), to.number)
	}
}
