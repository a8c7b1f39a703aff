package peer

import (
	"math/bits"

	"github.com/wsxd/wsxd/proto"
)

func (p *pair) modsCompared() bool { return p.listsMatch && p.modsNote == "" }

func (p *pair) onHashes(packet *proto.Hashes) {
	if len(packet.Pairs) == 0 {
		return
	}
	span := proto.Range{From: packet.FirstTick, To: packet.FirstTick + uint32(len(packet.Pairs)-1)}
	if p.member.extended && packet.Present == 1<<len(packet.Pairs)-1 && p.takeAgreeing(span, packet.Pairs) {
		return
	}
	s := &p.d.scratch
	n := 0
	for present := packet.Present; present != 0; present &= present - 1 {
		slot := bits.TrailingZeros64(present)
		s.ticks[n], s.pairs[n] = span.From+uint32(slot), packet.Pairs[slot]
		n++
	}
	if p.member.extended || p.acceptBatch(s.ticks[:n], s.pairs[:n]) {
		p.takeTicks(span, s.ticks[:n], s.pairs[:n])
	}
}

// takeAgreeing is the fast path of takeTicks: consecutive ticks that go on from
// the frontier and agree. It reports whether that was all there was to do.
func (p *pair) takeAgreeing(span proto.Range, pairs []proto.Pair) bool {
	h := &p.match.history
	i, tick := p.frontier, p.need()
	if tick < uint64(span.From) {
		return false
	}
	for i < h.end && tick <= uint64(span.To) {
		c, slot := h.locate(i)
		theirs := pairs[tick-uint64(span.From):]
		theirs = theirs[:min(len(theirs), int(chunkTicks-slot), int(h.end-i))]
		engines, mods := c.engines[slot:][:len(theirs)], c.modsHashes()[slot:][:len(theirs)]
		last := tick + uint64(len(theirs)) - 1
		if uint64(c.tick(slot)) != tick || uint64(c.tick(slot+uint(len(theirs))-1)) != last {
			return false
		}
		var difference uint64
		for n, pair := range theirs {
			difference |= (pair.Engine ^ engines[n]) | (pair.Mods ^ mods[n])
		}
		if difference != 0 {
			return false
		}
		i, tick = i+index(len(theirs)), last+1
	}
	p.theirs.include(span.From, span.To)
	p.theirs.batchedBefore = max(p.theirs.batchedBefore, uint64(span.To)+1)
	if i > p.frontier {
		p.compared += p.marks.fill(p.frontier, i, agreed)
		p.noteCommon(i - 1)
		p.frontier = p.marks.nextOpen(i, h.end)
	}
	for ; tick <= uint64(span.To); tick++ {
		p.keepAhead(early{tick: uint32(tick), pair: pairs[tick-uint64(span.From)]})
	}
	return true
}

// takeTicks takes all the ticks that the peer has within span.
func (p *pair) takeTicks(span proto.Range, ticks []uint32, pairs []proto.Pair) {
	if len(ticks) > 0 {
		p.theirs.include(ticks[0], ticks[len(ticks)-1])
		p.theirs.batchedBefore = max(p.theirs.batchedBefore, uint64(ticks[len(ticks)-1])+1)
	}
	h := &p.match.history
	next := 0
	for i := h.search(uint64(span.From)); i < h.end; i++ {
		tick := h.tick(i)
		if tick > span.To {
			break
		}
		for next < len(ticks) && ticks[next] < tick {
			next++
		}
		if next < len(ticks) && ticks[next] == tick {
			p.compare(i, pairs[next], false)
		} else if p.marks.get(i) == open {
			p.marks.set(i, absent)
		}
	}
	for ; next < len(ticks); next++ {
		if next > 0 && !p.member.extended {
			// A plain peer cannot be asked later whether it had these.
			for skipped := ticks[next-1] + 1; skipped < ticks[next]; skipped++ {
				p.keepAhead(early{tick: skipped, skipped: true})
			}
		}
		p.keepAhead(early{tick: ticks[next], pair: pairs[next]})
	}
	p.frontier = p.marks.nextOpen(p.frontier, h.end)
}

func (p *pair) keepAhead(e early) {
	if h := &p.match.history; !h.started() || e.tick > h.newest {
		p.ahead.add(e, p.match.aheadLimit)
	}
}

// catchUp takes our new tick, which the peer has already passed.
func (p *pair) catchUp(i index, tick uint32) {
	if e, found := p.ahead.take(tick); found && e.skipped || !found && p.theirs.firstKnown && tick < p.theirs.first {
		p.marks.set(i, absent)
	} else if found {
		p.compare(i, e.pair, false)
	}
	if p.frontier == i && p.marks.get(i) != open {
		p.frontier++
	}
	switch {
	case i%(fetchTicks/2) == 0 || p.theirs.ended && tick == p.theirs.newest:
		p.d.wakeAt(p.d.now)
	case p.frontier <= i && uint64(tick) < p.theirs.batchedBefore && p.member.extended && p.live():
		p.d.wakeAt(p.fetcher.nextLook(p.d.now))
	}
}

// compare sets the peer's hashes against ours at one index. Fresh hashes are
// certainly from the match that the peer is in now.
func (p *pair) compare(i index, theirs proto.Pair, fresh bool) {
	if p.marks.get(i).compared() {
		return
	}
	ours := p.match.history.pair(i)
	if ours.Engine != theirs.Engine || ours.Mods != theirs.Mods && p.modsCompared() {
		if !p.noteMismatch(i, theirs, fresh) {
			return
		}
	} else if p.plain.doubt {
		p.refute(i)
	}
	if ours.Engine == theirs.Engine {
		p.marks.set(i, agreed)
		p.plain.agreedAny, p.plain.agreedAt, p.plain.astray = true, p.d.now, false
	} else {
		p.marks.set(i, differed)
	}
	p.compared++
	p.noteCommon(i)
}

func (p *pair) noteCommon(i index) {
	if i > p.lastCommon.index {
		p.lastCommon.index, p.lastCommon.tick = i, p.match.history.tick(i)
	}
}

// depth is how much of a peer's state is known.
type depth uint8

const (
	hashesOnly depth = iota
	withComponents
	withContributors
)

// takeState takes the peer's state at one tick, from a FLAG, COMPS or Claim.
func (p *pair) takeState(tick uint32, state *proto.State, known depth, fresh bool) {
	theirs := proto.Pair{Engine: state.Engine, Mods: state.Mods}
	p.theirs.include(tick, tick)
	h := &p.match.history
	i, found := h.find(tick)
	if !found {
		p.keepAhead(early{tick: tick, pair: theirs})
	} else {
		p.compare(i, theirs, fresh)
		p.frontier = p.marks.nextOpen(p.frontier, h.end)
	}
	for _, m := range []*mismatch{p.engine, p.mods, p.finding} {
		if m != nil && m.tick == tick {
			m.learn(state, known)
		}
	}
	if q := p.match.inquiryAt(tick); q != nil && fresh {
		q.hear(p, &theirs)
	}
}

// takeAbsence notes that the peer, which has passed a tick, does not have it.
func (p *pair) takeAbsence(tick uint32) {
	if q := p.match.inquiryAt(tick); q != nil {
		q.hear(p, nil)
	}
}
