package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/proto"
)

// matchClues is the evidence on which match a plain peer is in. WSX1 has one key
// for all matches of a lobby, so its packets may be from our previous or our next.
type matchClues struct {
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
	// Melange keeps whatever it is sent for the match that it is in, so ours is
	// withheld from one that greets us anew: until withheldUntil, or until it agrees
	// with us up to tick backAt.
	withheldUntil time.Duration
	backAt        uint32
}

type doubtedTick struct {
	index index
	mark  mark
}

// readHello reads what it can from a HELLO. One that lacks our
// acknowledgement is from the start of a match.
func (p *plainPeer) readHello(hello *proto.Hello) {
	if !hello.Seen {
		p.greeted = true
		p.greetedAgain = p.greetedAgain || p.agreedAny || p.dispute.finding != nil || !p.doubt && (p.heardHashes || p.seenUs && p.match.ended)
		p.movedOn = p.movedOn || p.greetedAgain && p.seenUs && p.match.ended
		if p.listening && (p.greetedAgain || !p.doubt) {
			if p.withheldUntil == 0 {
				p.backAt = min(p.latest, p.match.history.newest)
			}
			p.withheldUntil = p.d.now + rematchHold
		}
	}
	if hello.FirstTick != 0 && !p.movedOn && (!p.doubt || p.agreedAny || p.greeted) {
		p.theirs.firstKnown, p.theirs.first = true, hello.FirstTick
	}
}

// withholding reports whether the peer is to be sent no hashes, since it would
// take them for those of its next match.
func (p *plainPeer) withholding() bool {
	if p.withheldUntil != 0 && !p.match.ended && p.d.due(p.withheldUntil) {
		p.withheldUntil = 0
	}
	return p.withheldUntil != 0
}

// reviewHold takes a batch as a sign of which match the peer is in.
func (p *plainPeer) reviewHold(agrees bool, last uint32) {
	if agrees && last >= p.backAt {
		p.withheldUntil = 0
	} else if p.withheldUntil != 0 {
		p.withheldUntil = p.d.now + rematchHold
	}
}

// batchFit is how some of a peer's ticks fit what we know.
type batchFit struct {
	// confirms: one agrees with ours, or repeats what the peer said before.
	confirms bool
	// contradicts: one differs though the peer agreed on it before.
	contradicts bool
	// old: those that differ are all our previous match's.
	old            bool
	firstDiffering index
}

func (p *plainPeer) examine(ticks []uint32, pairs []model.Hashes) batchFit {
	h := &p.match.history
	t := batchFit{old: true, firstDiffering: noIndex}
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
func (p *plainPeer) acceptBatch(ticks []uint32, pairs []model.Hashes) bool {
	if len(ticks) == 0 {
		return false
	}
	h := &p.match.history
	t, last := p.examine(ticks, pairs), ticks[len(ticks)-1]
	// Games that have wholly parted do not agree again later.
	beforeAgreement := !t.confirms && t.firstDiffering != noIndex && p.marks.lastAgreed(t.firstDiffering, h.end) != noIndex
	startedOver := !t.confirms && p.greetedAgain && p.heardHashes && last < p.latest
	foreign := t.contradicts || beforeAgreement || startedOver
	p.reviewHold(t.confirms && !foreign, last)
	switch {
	case foreign:
		p.doubt, p.movedOn = true, p.movedOn || !t.old || t.firstDiffering == noIndex
	case t.confirms:
		p.movedOn, p.agreedAt = false, p.d.now
	}
	if foreign || p.movedOn {
		p.d.dropped[dropOtherMatch]++
		return false
	}
	p.noteBatch(ticks[0], last)
	return true
}

func (p *plainPeer) noteBatch(first, last uint32) {
	if last > p.latest && first <= p.match.history.newest {
		p.activeAt = p.d.now
	}
	p.heardHashes, p.latest, p.otherKey = true, last, false
}

func (p *plainPeer) weigh(i index, theirs model.Hashes, differ, fresh bool) bool {
	outcome := differed
	if p.match.history.pair(i).Engine == theirs.Engine {
		outcome = agreed
	}
	if differ {
		if p.dispute.pending() == nil {
			p.doubted = nil // what they waited on was given up
		}
		undecided := p.dispute.finding == nil
		if undecided {
			p.mismatchedAny = true
			if p.astray = p.isOldMatch(i, theirs) || p.isNextMatch(i, fresh); p.astray {
				return false
			}
		}
		if p.dispute.note(i, theirs, undecided && p.doubt && !fresh) {
			p.doubtTick(i, outcome)
			return false
		}
		p.bearOut(i)
	} else if p.doubt {
		p.refute(i)
	}
	if outcome == agreed {
		p.agreedAny, p.agreedAt, p.astray = true, p.d.now, false
	}
	return true
}

// acceptState is acceptBatch for a FLAG or COMPS.
func (p *plainPeer) acceptState(tick uint32, theirs model.Hashes) bool {
	if p.movedOn || p.examine([]uint32{tick}, []model.Hashes{theirs}).contradicts {
		p.doubt = true
		p.d.dropped[dropOtherMatch]++
		return false
	}
	return true
}

// previous returns the member's part in our previous match, if it was plain there.
func (p *plainPeer) previous() (old *plainPeer) {
	if at := slices.Index(p.member.remotes, p.remote); at > 0 {
		old, _ = p.member.remotes[at-1].dialect.(*plainPeer)
	}
	return old
}

// isPrevious reports whether hashes are those of our previous match.
func (p *plainPeer) isPrevious(tick uint32, theirs model.Hashes) bool {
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
func (p *plainPeer) isOldMatch(i index, theirs model.Hashes) bool {
	h := &p.match.history
	tick := h.tick(i)
	if !p.doubt || p.agreedAny {
		return false
	}
	if old := p.previous(); old != nil && old.dispute.finding != nil && tick >= old.dispute.finding.Tick {
		// Our history says nothing of a peer that had parted from us.
		return !old.greetedAgain && !p.greeted
	}
	return p.isPrevious(tick, theirs) && !p.isPrevious(tick, h.pair(i))
}

// isNextMatch reports whether a first mismatch may be from the peer's next match.
func (p *plainPeer) isNextMatch(i index, fresh bool) bool {
	m := p.match
	switch {
	case p.dispute.pending() != nil:
		return false
	case i < p.lastCommon.index && p.greetedAgain:
		return true
	case !m.ended || fresh && p.agreedAny:
		return false
	}
	return p.d.now > max(p.agreedAt, m.endedAt)+plainQuiet
}

// repeatsOldFinding recognises the previous match's desync.
func (p *plainPeer) repeatsOldFinding(tick uint32, theirs model.Hashes) bool {
	old := p.previous()
	if old == nil || old.dispute.finding == nil {
		return false
	}
	f := old.dispute.finding
	return f.Tick == tick && model.HashesOf(&f.Theirs) == theirs
}

// isOldFlag reports whether a FLAG may be from the previous match: it repeats
// that desync, later ticks agree, that match left the tick uncompared, or none
// agrees yet and that match is not known to have been clean.
func (p *plainPeer) isOldFlag(tick uint32, theirs model.Hashes) bool {
	h, old := &p.match.history, p.previous()
	return p.repeatsOldFinding(tick, theirs) || p.marks.lastAgreed(h.search(uint64(tick)), h.end) != noIndex ||
		old != nil && (old.leftUncompared(tick) || (old.compared == 0 || old.mismatchedAny) && !p.agreedAny)
}

func (p *plainPeer) leftUncompared(tick uint32) bool {
	i, found := p.match.history.find(tick)
	return found && p.marks.get(i) == open
}

// isOldAnswer tells the previous match's COMPS from that of a repeated match
// with the same bug, in which our side or the tick before is the same too.
func (p *plainPeer) isOldAnswer(i index, theirs model.Hashes) bool {
	h := &p.match.history
	return p.repeatsOldFinding(h.tick(i), theirs) &&
		h.pair(i).Engine != p.previous().dispute.finding.Ours.Engine && p.marks.get(i-1) != agreed
}

// doubtTick remembers a mismatch that may yet be borne out.
func (p *plainPeer) doubtTick(i index, m mark) {
	if n := len(p.doubted); n == 0 || n < minAheadTicks && p.doubted[n-1].index < i {
		p.doubted = append(p.doubted, doubtedTick{i, m})
	}
}

// bearOut counts the doubted ticks after one that has been confirmed.
func (p *plainPeer) bearOut(confirmed index) {
	for _, t := range p.doubted {
		if t.index > confirmed && !p.marks.get(t.index).compared() {
			p.marks.set(t.index, t.mark)
			p.compared++
			p.noteCommon(t.index)
			p.dispute.lastDiffering = max(p.dispute.lastDiffering, p.match.history.tick(t.index))
		}
	}
	p.doubted = nil
}

// retract drops a mismatch that the peer's own COMPS denies, which shows that
// its HASHES were from another match.
func (p *plainPeer) retract(i index, theirs model.Hashes) {
	if m := p.dispute.pending(); m != nil && m.index == i && !m.doubted && !rules.Differ(p.match.history.pair(i), theirs, p.modsCompared()) {
		p.marks.set(i, agreed)
		p.dispute.engine, p.dispute.mods, p.dispute.lastDiffering = nil, nil, 0
		p.doubt, p.search = true, search{}
	}
}

// refute drops a doubted mismatch at an index.
func (p *plainPeer) refute(i index) {
	if m := p.dispute.dropDoubted(i); m != nil {
		if p.doubted = nil; m.retry.tries > 0 {
			// More of the same may be waiting, and must not use up the requests.
			p.askAt = p.d.now + compsPatience
		}
	}
}
