package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// lineage is the evidence on which match a plain peer is in. WSX1 has one key
// for all matches of a lobby, so its packets may be from our previous or our next.
type lineage struct {
	// doubt: a mismatch counts only once a fresh FLAG or COMPS bears it out.
	// doubted holds the ticks that wait for that.
	doubt   bool
	doubted []doubtedTick

	agreedAny, mismatchedAny bool
	agreedAt                 time.Duration
	// latest is where the peer's last batch ended, if heardHashes.
	heardHashes bool
	latest      uint32
	// greeted: we saw it begin a match. greetedAgain: we saw it begin another.
	greeted, greetedAgain bool
	// astray: its last mismatch was put down to another match. movedOn: it is in
	// the next, and nothing of it is taken until it agrees with us again.
	astray, movedOn bool
}

type doubtedTick struct {
	index index
	mark  mark
}

// notePlainHello reads what it can from a HELLO. One that lacks our
// acknowledgement is from the start of a match.
func (p *pair) notePlainHello(hello *proto.Hello) {
	s := &p.plain
	if !hello.Seen {
		s.greeted = true
		s.greetedAgain = s.greetedAgain || s.agreedAny || p.finding != nil || !s.doubt && (s.heardHashes || p.seenUs && p.match.ended)
		s.movedOn = s.movedOn || s.greetedAgain && p.seenUs && p.match.ended
	}
	if hello.FirstTick != 0 && !s.movedOn && (!s.doubt || s.agreedAny || s.greeted) {
		p.theirs.firstKnown, p.theirs.first = true, hello.FirstTick
	}
}

// testimony is how some of a peer's ticks fit what we know.
type testimony struct {
	// confirms: one agrees with ours, or repeats what the peer said before.
	confirms bool
	// contradicts: one differs though the peer agreed on it before.
	contradicts bool
	// old: those that differ are all our previous match's.
	old            bool
	firstDiffering index
}

func (p *pair) examine(ticks []uint32, pairs []proto.Pair) testimony {
	h := &p.match.history
	t := testimony{old: true, firstDiffering: noIndex}
	for n, tick := range slices.Backward(ticks) {
		switch i, found := h.find(tick); {
		case !found:
			at, stored := p.ahead.position(tick)
			t.confirms = t.confirms || stored && p.ahead.queue[at].pair == pairs[n]
		case h.pair(i).Engine == pairs[n].Engine:
			t.confirms = true
		default:
			t.firstDiffering, t.old = i, t.old && p.isPrevious(tick, pairs[n])
			t.contradicts = t.contradicts || p.marks.get(i) == agreed
		}
	}
	return t
}

// acceptBatch reports whether a plain peer's HASHES can be from our match.
func (p *pair) acceptBatch(ticks []uint32, pairs []proto.Pair) bool {
	if len(ticks) == 0 {
		return false
	}
	s, h := &p.plain, &p.match.history
	t, last := p.examine(ticks, pairs), ticks[len(ticks)-1]
	// Games that have wholly parted do not agree again later.
	beforeAgreement := !t.confirms && t.firstDiffering != noIndex && p.marks.lastAgreed(t.firstDiffering, h.end) != noIndex
	startedOver := !t.confirms && s.greetedAgain && s.heardHashes && last < s.latest
	foreign := t.contradicts || beforeAgreement || startedOver
	switch {
	case foreign:
		s.doubt, s.movedOn = true, s.movedOn || !t.old || t.firstDiffering == noIndex
	case t.confirms:
		s.movedOn, s.agreedAt = false, p.d.now
	}
	if foreign || s.movedOn {
		p.d.dropped[dropOtherMatch]++
		return false
	}
	if last > s.latest && ticks[0] <= h.newest {
		s.activeAt = p.d.now
	}
	s.heardHashes, s.latest, p.otherKey = true, last, false
	return true
}

// acceptState is acceptBatch for a FLAG or COMPS.
func (p *pair) acceptState(tick uint32, theirs proto.Pair) bool {
	s := &p.plain
	if s.movedOn || p.examine([]uint32{tick}, []proto.Pair{theirs}).contradicts {
		s.doubt = true
		p.d.dropped[dropOtherMatch]++
		return false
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
func (p *pair) isOldMatch(i index, theirs proto.Pair) bool {
	h := &p.match.history
	tick := h.tick(i)
	if !p.plain.doubt || p.plain.agreedAny {
		return false
	}
	if old := p.previousPair(); old != nil && old.finding != nil && tick >= old.finding.tick {
		// Our history says nothing of a peer that had parted from us.
		return !old.plain.greetedAgain && !p.plain.greeted
	}
	return p.isPrevious(tick, theirs) && !p.isPrevious(tick, h.pair(i))
}

// isNextMatch reports whether a first mismatch may be from the peer's next match.
func (p *pair) isNextMatch(i index, fresh bool) bool {
	s, m := &p.plain, p.match
	switch {
	case p.suspect() != nil:
		return false
	case i < p.lastCommon.index && s.greetedAgain:
		return true
	case !m.ended || fresh && s.agreedAny:
		return false
	}
	return p.d.now > max(s.agreedAt, m.endedAt)+plainQuiet
}

// repeatsOldFinding recognises the previous match's desync.
func (p *pair) repeatsOldFinding(tick uint32, theirs proto.Pair) bool {
	old := p.previousPair()
	if old == nil || old.finding == nil {
		return false
	}
	f := old.finding
	return f.tick == tick && f.theirs.Engine == theirs.Engine && f.theirs.Mods == theirs.Mods
}

// isOldFlag reports whether a FLAG may be from the previous match: it repeats
// that desync, later ticks agree, or none agrees yet and that match is not known
// to have been clean.
func (p *pair) isOldFlag(tick uint32, theirs proto.Pair) bool {
	h, old := &p.match.history, p.previousPair()
	return p.repeatsOldFinding(tick, theirs) || p.marks.lastAgreed(h.search(uint64(tick)), h.end) != noIndex ||
		old != nil && (old.compared == 0 || old.plain.mismatchedAny) && !p.plain.agreedAny
}

// isOldAnswer tells the previous match's COMPS from that of a repeated match
// with the same bug, in which our side or the tick before is the same too.
func (p *pair) isOldAnswer(i index, theirs proto.Pair) bool {
	h := &p.match.history
	return p.repeatsOldFinding(h.tick(i), theirs) &&
		h.pair(i).Engine != p.previousPair().finding.ours.Engine && p.marks.get(i-1) != agreed
}

// doubtTick remembers a mismatch that may yet be borne out.
func (p *pair) doubtTick(i index, m mark) {
	s := &p.plain
	if n := len(s.doubted); n == 0 || n < minAheadTicks && s.doubted[n-1].index < i {
		s.doubted = append(s.doubted, doubtedTick{i, m})
	}
}

// bearOut counts the doubted ticks after one that has been confirmed.
func (p *pair) bearOut(confirmed index) {
	for _, t := range p.plain.doubted {
		if t.index > confirmed && !p.marks.get(t.index).compared() {
			p.marks.set(t.index, t.mark)
			p.compared++
			p.noteCommon(t.index)
			p.lastDiffering = max(p.lastDiffering, p.match.history.tick(t.index))
		}
	}
	p.plain.doubted = nil
}

// retract drops a mismatch that the peer's own COMPS denies, which shows that
// its HASHES were from another match.
func (p *pair) retract(i index, theirs proto.Pair) {
	if m := p.suspect(); m != nil && m.index == i && !m.doubted && theirs == p.match.history.pair(i) {
		p.marks.set(i, agreed)
		p.engine, p.mods, p.lastDiffering = nil, nil, 0
		p.plain.doubt, p.plain.search = true, search{}
	}
}

// refute drops a doubted mismatch at an index.
func (p *pair) refute(i index) {
	for _, m := range []**mismatch{&p.engine, &p.mods} {
		if *m != nil && (*m).doubted && (*m).index == i {
			if (*m).retry.tries > 0 {
				// More of the same may be waiting, and must not use up the requests.
				p.plain.askAt = p.d.now + compsPatience
			}
			*m, p.plain.doubted = nil, nil
		}
	}
}
