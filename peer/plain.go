package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// plain is the state kept for a peer that speaks only WSX1.
type plain struct {
	streaming bool
	// sentThrough is where the last batch ended, and batchDue the tick that
	// completes the next.
	sentThrough uint32
	unsent      index
	batchDue    uint64
	// activeAt is when the peer last showed that it may need more of us.
	activeAt time.Duration

	// doubt: the peer's packets may be from another match with the same key.
	doubt, agreedAny bool
	agreedAt         time.Duration
	// inOldMatch: it sends the hashes of our previous match. movedOn: it has
	// begun the next while ours lingers.
	inOldMatch, movedOn bool
	// greeted: we saw it begin a match. greetedAgain: we saw it begin another.
	greeted, greetedAgain bool

	// asked holds the ticks of our latest COMPS? that have no answer yet; askAt
	// puts off the next.
	asked []uint32
	askAt time.Duration
	search
}

func (p *pair) servicePlain() {
	p.streamPlain()
	if p.match.ended {
		p.d.due(p.plainQuietAt())
	}
}

// plainQuietAt is when a plain peer is taken to be done with an ended match.
func (p *pair) plainQuietAt() time.Duration {
	return max(p.match.endedAt, p.plain.activeAt) + plainQuiet
}

// streamPlain sends the batches that are complete, and at the end of the match
// the rest. It keeps Melange's rhythm, whose first batch is one tick longer.
func (p *pair) streamPlain() {
	s, h, d := &p.plain, &p.match.history, p.d
	if !p.established || !p.live() || h.size() == 0 {
		return
	}
	if !s.streaming || s.unsent < h.base {
		s.streaming, s.unsent = true, max(h.base, h.end-plainBacklog)
		s.sentThrough = h.tick(s.unsent)
	}
	for s.unsent < h.end {
		end := max(uint64(s.sentThrough)+plainBatch, uint64(h.tick(s.unsent)))
		if s.batchDue = end; end > uint64(h.newest) && !p.match.ended {
			return
		}
		bucket := d.liveBytes
		if bucket.Wait(d.now, proto.MaxPacket) > 0 {
			if bucket = d.repairBytes; !d.ready(bucket) {
				return
			}
		}
		s.sentThrough = uint32(min(end, uint64(h.newest)))
		from := max(h.tick(h.base), s.sentThrough-min(s.sentThrough, plainBatch+overlap-1))
		packet := p.match.encodeHashes(p.key(), proto.Range{From: from, To: s.sentThrough})
		bucket.Take(d.now, len(packet.data))
		p.post(unreliable, packet)
		s.unsent, s.batchDue = h.search(uint64(s.sentThrough)+1), uint64(s.sentThrough)+plainBatch
	}
}

// notePlainHello reads what it can from a HELLO that has no match id. One that
// lacks our acknowledgement is from the start of a match.
func (p *pair) notePlainHello(hello *proto.Hello) {
	s := &p.plain
	if !hello.Seen {
		s.greeted, s.greetedAgain = true, s.greetedAgain || p.seenUs && p.compared > 0
		s.movedOn = s.movedOn || s.greetedAgain && p.match.ended
	}
	if hello.FirstTick != 0 && !s.movedOn && (!s.doubt || s.agreedAny || s.greeted) {
		p.theirs.firstKnown, p.theirs.first = true, hello.FirstTick
	}
}

// acceptPlain reports whether ticks can be from the match that we are in. They
// cannot if they contradict what the peer said before.
func (p *pair) acceptPlain(ticks []uint32, pairs []proto.Pair) bool {
	s, h := &p.plain, &p.match.history
	for n, tick := range ticks {
		if i, found := h.find(tick); found && h.pair(i).Engine != pairs[n].Engine && p.marks.get(i) == agreed {
			s.doubt, s.movedOn = true, s.movedOn || p.match.ended && !p.isPrevious(tick, pairs[n])
			p.d.dropped[dropOtherMatch]++
			return false
		}
	}
	if s.movedOn && p.match.ended {
		p.d.dropped[dropOtherMatch]++
		return false
	}
	s.movedOn, p.otherKey = false, false
	if len(ticks) == 0 {
		return true
	}
	last := ticks[len(ticks)-1]
	if s.doubt && p.theirs.started && uint64(last)+4*plainBatch < uint64(p.theirs.newest) && last >= p.lastCommon.tick {
		// The higher ticks were the previous match's.
		p.ahead.dropFrom(last)
		p.theirs.newest = last
	}
	if last > p.theirs.newest && ticks[0] <= h.newest {
		s.activeAt = p.d.now
	}
	return true
}

func (p *pair) previousPair() *pair {
	if at := slices.Index(p.member.pairs, p); at > 0 {
		return p.member.pairs[at-1]
	}
	return nil
}

// isPrevious reports whether hashes are those of our previous match.
func (p *pair) isPrevious(tick uint32, theirs proto.Pair) bool {
	previous := p.d.matchOf(p.match.serial - 1)
	if previous == nil {
		return false
	}
	i, found := previous.history.find(tick)
	return found && previous.history.pair(i).Engine == theirs.Engine
}

// isOldMatch reports whether the peer has yet to leave our previous match, in
// which case even its COMPS would bear a mismatch out. Once it has agreed with
// us, the same hashes can also mean that the match is a repeat and we are wrong.
func (p *pair) isOldMatch(tick uint32, theirs proto.Pair) bool {
	if p.plain.agreedAny {
		return false
	}
	if old := p.previousPair(); old != nil && old.finding != nil && tick >= old.finding.tick {
		// Our history says nothing of a peer that had parted from us.
		return !old.plain.greetedAgain && !p.plain.greeted
	}
	return p.isPrevious(tick, theirs) && !p.isPrevious(tick, p.oursAt(tick))
}

// isNextMatch reports whether a mismatch that comes after the end of our match
// may be from the peer's next. It is not if it follows closely on an agreement.
func (p *pair) isNextMatch(i index) bool {
	s, m := &p.plain, p.match
	if !m.ended || p.finding != nil || p.suspect() != nil {
		return false
	}
	return !s.agreedAny || i < p.lastCommon.index || p.d.now > max(s.agreedAt, m.endedAt)+plainQuiet
}

func (p *pair) oursAt(tick uint32) proto.Pair {
	i, _ := p.match.history.find(tick)
	return p.match.history.pair(i)
}

// refute drops a doubted mismatch at an index.
func (p *pair) refute(i index) {
	for _, m := range []**mismatch{&p.engine, &p.mods} {
		if *m != nil && (*m).doubted && (*m).index == i {
			if (*m).retry.tries > 0 {
				// More of the same may be waiting, and must not use up the requests.
				p.plain.askAt = p.d.now + compsPatience
			}
			*m = nil
		}
	}
}

func (p *pair) onFlag(flag *proto.Flag) {
	theirs := proto.Pair{Engine: flag.State.Engine, Mods: flag.State.Mods}
	if !p.member.extended && !p.acceptPlain([]uint32{flag.Tick}, []proto.Pair{theirs}) {
		return
	}
	p.plain.activeAt = p.d.now
	p.takeState(flag.Tick, &flag.State, withComponents, !p.repeatsOldFinding(flag.Tick, theirs))
}

// repeatsOldFinding recognises the FLAG of the previous match's desync.
func (p *pair) repeatsOldFinding(tick uint32, theirs proto.Pair) bool {
	old := p.previousPair()
	if old == nil || old.finding == nil {
		return false
	}
	f := old.finding
	return f.tick == tick && f.theirs.Engine == theirs.Engine && f.theirs.Mods == theirs.Mods
}

// askComps sends a COMPS? unless the peer's limit would swallow it.
func (p *pair) askComps(tick uint32) bool {
	const remembered = 2 * compsPerSpan
	if !p.member.compsAsked.Allow(p.d.now) {
		return false
	}
	s := &p.plain
	s.asked = append(s.asked[max(0, len(s.asked)+1-remembered):], tick)
	p.send(reliable, &proto.CompsRequest{MatchKey: p.key(), Tick: tick})
	return true
}

// answered crosses a tick off those asked for, and reports whether it was one.
func (s *plain) answered(tick uint32) bool {
	at := slices.Index(s.asked, tick)
	if at >= 0 {
		s.asked = slices.Delete(s.asked, at, at+1)
	}
	return at >= 0
}

func (p *pair) onComps(comps *proto.Comps) {
	// The lane is ordered, so what the previous match asked for comes first.
	if old := p.previousPair(); old != nil && old.plain.answered(comps.Tick) || !p.plain.answered(comps.Tick) {
		p.d.dropped[dropUnasked]++
		return
	}
	p.endProbe(comps.Tick, comps.Have)
	i, found := p.match.history.find(comps.Tick)
	if !comps.Have {
		if found {
			p.refute(i)
		}
		if p.theirs.started && p.theirs.newest >= comps.Tick {
			p.takeAbsence(comps.Tick)
		}
		return
	}
	theirs := proto.Pair{Engine: comps.State.Engine, Mods: comps.State.Mods}
	if p.acceptPlain([]uint32{comps.Tick}, []proto.Pair{theirs}) {
		p.takeState(comps.Tick, &comps.State, withContributors, true)
	}
	if found {
		p.refute(i) // if it is still doubted, the answer did not bear it out
	}
}

func (p *pair) onCompsRequest(tick uint32) {
	if !p.count(requestComps, p.member.compsAnswers.Allow(p.d.now)) {
		return
	}
	p.plain.activeAt = p.d.now
	comps := &proto.Comps{MatchKey: p.key(), Tick: tick}
	if i, found := p.match.history.find(tick); found {
		comps.Have, comps.State = true, p.match.history.state(i)
	}
	p.send(reliable, comps)
}
