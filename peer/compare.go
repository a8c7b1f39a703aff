package peer

import (
	"math/bits"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/proto"
)

func (p *remote) modsCompared() bool { return p.listsMatch && p.dispute.modsNote == "" }

// unpack lists the ticks that a HASHES has, in scratch memory.
func (p *remote) unpack(packet *proto.Hashes) (span proto.Range, ticks []uint32, pairs []model.Hashes) {
	ticks, pairs = p.d.scratch.ticks[:0], p.d.scratch.hashes[:0]
	for present := packet.Present; present != 0; present &= present - 1 {
		slot := bits.TrailingZeros64(present)
		ticks, pairs = append(ticks, packet.FirstTick+uint32(slot)), append(pairs, withoutSteps(packet.Pairs[slot]))
	}
	return spanOf(packet), ticks, pairs
}

// unpackSparse lists the hashes that a SPARSE has, in scratch memory.
func (p *remote) unpackSparse(packet *proto.Sparse) []model.Hashes {
	hashes := p.d.scratch.hashes[:len(packet.Pairs)]
	for n, pair := range packet.Pairs {
		hashes[n] = withoutSteps(pair)
	}
	for n, steps := range packet.Steps {
		hashes[n].Steps = steps
	}
	return hashes
}

func withoutSteps(pair proto.Pair) model.Hashes {
	return model.Hashes{Engine: pair.Engine, Mods: pair.Mods}
}

func spanOf(packet *proto.Hashes) proto.Range {
	return proto.Range{From: packet.FirstTick, To: packet.FirstTick + uint32(len(packet.Pairs)-1)}
}

// takeAgreeing is the fast path of takeTicks, for consecutive ticks that all
// agree with ours from an index on. It reports whether that was all there was to do.
func (p *remote) takeAgreeing(packet *proto.Hashes, from index) bool {
	h, span := &p.match.history, spanOf(packet)
	if packet.Present != 1<<len(packet.Pairs)-1 {
		return false
	}
	from = max(from, h.search(uint64(span.From)))
	to, agree := h.agreesFrom(from, span, packet.Pairs)
	if !agree {
		return false
	}
	p.theirs.include(span.From, span.To)
	p.theirs.batchedBefore = max(p.theirs.batchedBefore, uint64(span.To)+1)
	if to > from {
		p.compared += p.marks.fill(from, to, agreed)
		p.noteCommon(to - 1)
		p.frontier = p.marks.nextOpen(p.frontier, h.end)
	}
	for tick := max(uint64(span.From), h.nextTick()); tick <= uint64(span.To); tick++ {
		p.ahead.add(early{tick: uint32(tick), pair: withoutSteps(packet.Pairs[tick-uint64(span.From)])}, p.match.aheadLimit)
	}
	return true
}

// takeTicks takes all the ticks that the peer has within span.
func (p *remote) takeTicks(span proto.Range, ticks []uint32, pairs []model.Hashes) {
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

func (p *remote) keepAhead(e early) {
	if uint64(e.tick) >= p.match.history.nextTick() {
		p.ahead.add(e, p.match.aheadLimit)
	}
}

// catchUp takes our new tick, which the peer has already passed.
func (p *remote) catchUp(i index, tick uint32) {
	if e, found := p.ahead.take(tick); found && e.skipped || !found && p.theirs.firstKnown && tick < p.theirs.first {
		p.marks.set(i, absent)
	} else if found {
		p.compare(i, e.pair, false)
	}
	if p.frontier == i && p.marks.get(i) != open {
		p.frontier++
	}
	if i%(fetchTicks/2) == 0 || p.theirs.ended && tick == p.theirs.newest {
		p.d.wakeAt(p.d.now)
	} else if p.frontier <= i {
		p.dialect.leftOpen(tick)
	}
}

// compare sets the peer's hashes against ours at one index. Fresh hashes are
// certainly from the match that the peer is in now.
func (p *remote) compare(i index, theirs model.Hashes, fresh bool) {
	if p.marks.get(i).compared() {
		return
	}
	ours := p.match.history.pair(i)
	if !p.dialect.weigh(i, theirs, rules.Differ(ours, theirs, p.modsCompared()), fresh) {
		return
	}
	if !rules.Differ(ours, theirs, false) {
		p.marks.set(i, agreed)
	} else {
		p.marks.set(i, differed)
	}
	p.compared++
	p.noteCommon(i)
}

func (p *remote) noteCommon(i index) {
	if i > p.lastCommon.index {
		p.lastCommon.index, p.lastCommon.tick = i, p.match.history.tick(i)
	}
}

// takeState takes the peer's state at one tick, from a FLAG, COMPS or Claim.
func (p *remote) takeState(tick uint32, state *proto.State, known depth, fresh bool) {
	theirs := model.HashesOf(state)
	p.theirs.include(tick, tick)
	h := &p.match.history
	i, found := h.find(tick)
	if !found {
		p.keepAhead(early{tick: tick, pair: theirs})
	} else {
		p.compare(i, theirs, fresh)
		p.frontier = p.marks.nextOpen(p.frontier, h.end)
	}
	p.dispute.learn(tick, state, known)
	if v := p.match.voteAt(tick); v != nil && fresh {
		v.hear(p, &theirs)
	}
}

// takeAbsence notes that the peer, which has passed a tick, does not have it.
func (p *remote) takeAbsence(tick uint32) {
	p.dispute.learn(tick, nil, withContributors)
	if v := p.match.voteAt(tick); v != nil {
		v.hear(p, nil)
	}
}
