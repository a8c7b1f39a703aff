package peer

import (
	"math"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// stream is the state of the batches that all extended peers get unasked.
type stream struct {
	// unsent is our first index that has not been in a batch.
	unsent index
	// batchDue is the tick that completes the next batch.
	batchDue uint64
	// unsentAt is when the oldest unsent tick came.
	unsentAt time.Duration
	stalled  bool

	// quick says that batches go out by age, and without overlap.
	quick bool
	// Since index judgedAt the peers have fetched so many ticks, which their batches
	// should have brought. congested is the verdict on the stretch before.
	judgedAt  index
	fetched   int
	congested bool
}

// choosePace decides whether the next batch is a quick one.
func (m *match) choosePace() {
	s, peers := &m.stream, 0
	for _, p := range m.remotes {
		if p.established && p.member.extended && p.live() {
			peers++
		}
	}
	if ticks := int(m.history.end - s.judgedAt); ticks >= lossTicks {
		// From a third on, repairs cost more than the overlap of long batches, which then halves them.
		oneIn := 3
		if !s.quick {
			oneIn = 6
		}
		s.judgedAt, s.fetched, s.congested = m.history.end, 0, s.fetched*oneIn > ticks*peers
	}
	s.quick = peers > 0 && peers <= quickPeers && !s.congested
}

// Flush sends the unsent ticks to extended peers without waiting for a full batch.
func (d *Detector) Flush(now time.Duration) {
	d.now = now
	if m := d.latest(); m != nil && !m.ended {
		m.sendBatch()
	}
}

func (m *match) streamTick(i index, tick uint32) {
	s, d := &m.stream, m.d
	s.stalled, d.stallAt = false, d.now+stallAfter
	if i == 0 {
		s.batchDue = uint64(tick) + uint64(d.config.BatchTicks)
	}
	if i == s.unsent {
		s.unsentAt = d.now
	}
	age := d.now - s.unsentAt
	if uint64(tick) >= s.batchDue || age >= quickAge && s.quick || age >= batchAge && d.config.BatchTicks <= DefaultBatchTicks {
		m.sendBatch()
	}
}

// onStall sends what is left: many games stop at the very tick of a desync.
func (m *match) onStall() {
	m.stream.stalled = true
	m.sendBatch()
	for _, p := range m.remotes {
		if p, ok := p.dialect.(*extendedPeer); ok {
			p.progress.nudge()
		}
	}
}

// sendBatch encodes the unsent ticks once for all extended peers. What the
// limits hold back is not queued: the peers fetch it.
func (m *match) sendBatch() {
	s, h, d := &m.stream, &m.history, m.d
	if s.unsent == h.end {
		return
	}
	from := h.tick(h.base)
	if s.unsent > h.base {
		next := h.tick(s.unsent-1) + 1
		if d.config.BatchTicks >= DefaultBatchTicks && !s.quick {
			next -= min(next, overlap)
		}
		from = max(from, next)
	}
	s.unsent, s.batchDue = h.end, uint64(h.newest)+uint64(d.config.BatchTicks)
	for done := !d.batches.Take(d.now, 1); !done; {
		packet, through := m.encodeRun(proto.Range{From: from, To: h.newest})
		for _, p := range m.remotes {
			if p.established && p.member.extended && p.live() &&
				p.member.pace.admitsBatch(d.now, len(packet.data)) && d.liveBytes.Take(d.now, len(packet.data)) {
				p.post(unreliable, packet)
				p.dialect.(*extendedPeer).joinBatch()
			}
		}
		from, done = through+1, through == h.newest
	}
	if len(d.packets) == 0 {
		d.buffer = d.buffer[:0]
	}
	if d.config.QuickBatches {
		m.choosePace()
	}
}

// encodeRun encodes one packet's worth from the start of span, which must lie
// within the history, in the smallest form that holds it. It returns the last tick
// that the packet covers.
func (m *match) encodeRun(span proto.Range) (encoded, uint32) {
	h, d := &m.history, m.d
	ticks, pairs, steps := d.scratch.ticks[:0], d.scratch.pairs[:0], d.scratch.steps[:0]
	most := proto.MaxHashes
	if h.hasSteps {
		most = proto.MaxSteps
	}
	for i := h.search(uint64(span.From)); i < h.end; i++ {
		c, slot := h.locate(i)
		if c.tick(slot) > span.To {
			break
		}
		if len(ticks) == most {
			span.To = ticks[len(ticks)-1]
			break
		}
		hashes := c.pair(slot)
		ticks, pairs = append(ticks, c.tick(slot)), append(pairs, proto.Pair{Engine: hashes.Engine, Mods: hashes.Mods})
		if h.hasSteps {
			steps = append(steps, hashes.Steps)
		}
	}
	width := uint64(span.To-span.From) + 1
	if !h.hasSteps && width <= proto.MaxHashes && 16*width <= 20*uint64(len(ticks)) && span.To < math.MaxUint32 {
		if int(width) > len(ticks) {
			return m.encodeHashes(m.extendedKey, span), span.To
		}
		dense := proto.Hashes{MatchKey: m.extendedKey, FirstTick: span.From, Present: math.MaxUint64, Pairs: pairs}
		return d.keep(proto.KindHashes, dense.Append(d.buffer)), span.To
	}
	sparse := proto.Sparse{MatchKey: m.extendedKey, Range: span, Ticks: ticks, Pairs: pairs, Steps: steps}
	return d.keep(proto.KindSparse, sparse.Append(d.buffer)), span.To
}

// encodeHashes encodes a span of at most proto.MaxHashes ticks as HASHES.
func (m *match) encodeHashes(key uint64, span proto.Range) encoded {
	h, d := &m.history, m.d
	packet := proto.Hashes{MatchKey: key, FirstTick: span.From, Pairs: d.scratch.pairs[:span.To-span.From+1]}
	clear(packet.Pairs)
	for i := h.search(uint64(span.From)); i < h.end && h.tick(i) <= span.To; {
		first, engines, mods := h.run(i, uint64(span.To-h.tick(i))+1)
		if len(engines) == 0 {
			first, engines, mods = h.run(i, 1)
		}
		slots := packet.Pairs[first-span.From:][:len(engines)]
		for n := range slots {
			slots[n] = proto.Pair{Engine: engines[n], Mods: mods[n]}
		}
		packet.Present |= (1<<len(slots) - 1) << (first - span.From)
		i += index(len(slots))
	}
	return d.keep(proto.KindHashes, packet.Append(d.buffer))
}
