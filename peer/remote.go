package peer

import (
	"slices"
	"time"
)

// remote is one member's part in one match: all that we know of it and owe it.
type remote struct {
	d      *Detector
	match  *match
	member *member

	theirs extent
	ahead  ahead
	marks  marks
	// frontier is our first index that is still open.
	frontier   index
	lastCommon struct {
		index index
		tick  uint32
	}
	compared uint64
	// lost counts the ticks that either side dropped before they were compared.
	lost uint64
	// dropped is our ticks that were dropped before we knew which the peer has.
	dropped                        struct{ count, before uint64 }
	talliedCompared, talliedMissed uint64

	// lossy says that the peer lacks ticks that its game played.
	lossy bool
	// activeAt is when the peer last showed that it may need more of us.
	activeAt   time.Duration
	enrolledAt time.Duration

	handshake
	dialect   dialect
	dispute   dispute
	transfers transfers
}

// extent is which ticks the peer has.
type extent struct {
	// started says that newest is known.
	started bool
	newest  uint32
	// batchedBefore is the tick from which on the peer's are still to come unasked.
	batchedBefore uint64
	// firstKnown says that first is where the peer's match starts. Until then,
	// first is the lowest tick that it has sent.
	firstKnown bool
	first      uint32
	ended      bool
	// closed says that its linger is over.
	closed bool
	// resumed says that its game was running before first.
	resumed bool
}

// include notes that the peer has the ticks from and to.
func (e *extent) include(from, to uint32) {
	if !e.firstKnown && (!e.started || from < e.first) {
		e.first = from
	}
	if !e.started || to > e.newest {
		e.started, e.newest = true, to
	}
}

func (e *extent) endedBefore(tick uint32) bool { return e.ended && (!e.started || e.newest < tick) }
func (e *extent) startsAfter(tick uint32) bool { return e.firstKnown && e.first > tick }

func newRemote(m *match, member *member) *remote {
	p := &remote{d: m.d, match: m, member: member, frontier: m.history.base, enrolledAt: m.d.now}
	p.lastCommon.index = noIndex
	p.marks.dropBefore(m.history.base)
	if h := &m.history; h.base > 0 && h.size() > 0 {
		p.dropped.count, p.dropped.before = uint64(h.base), uint64(h.tick(h.base))
	}
	p.dispute.peer, p.transfers.remote, p.dialect = p, p, newDialect(p)
	return p
}

// live reports whether the peer can be asked anything.
func (p *remote) live() bool { return p.listened() && !p.theirs.closed }

// listened reports whether its packets are taken. WSX1 alone cannot tell matches
// apart, so a plain peer takes part only in the latest.
func (p *remote) listened() bool {
	return !p.match.closed && p.member.reachable() && (p.member.extended || p.match == p.d.latest())
}

// service does whatever is due with this peer.
func (p *remote) service() {
	if !p.live() {
		p.dispute.giveUp()
		p.transfers.abandon()
		if p.listened() && p.answerDue {
			p.serviceHello() // it may have restarted
		}
		return
	}
	p.serviceHello()
	p.dialect.service()
}

// repeatNow makes every retry due, after a time in which packets were lost.
func (p *remote) repeatNow() {
	p.helloDue = true
	p.dialect.repeatNow()
	p.dispute.repeatNow()
	p.transfers.repeatNow()
}

// startOver forgets the handshake, but not what has been compared.
func (p *remote) startOver() {
	p.dispute.giveUp()
	p.transfers.abandon()
	p.dialect.startOver()
	p.handshake, p.theirs.closed = handshake{}, false
}

// release frees what a closed match does not need.
func (p *remote) release() {
	p.transfers.abandon()
	p.ahead, p.transfers.downloads = ahead{}, nil
}

func (p *remote) forget() {
	p.tally(true)
	p.release()
	p.member.remotes = slices.DeleteFunc(p.member.remotes, func(other *remote) bool { return other == p })
}

// dropBefore accounts for our ticks below an index leaving the history.
func (p *remote) dropBefore(base index) {
	if m := p.dispute.pending(); m != nil && m.index < base+1 {
		p.dispute.giveUp()
	}
	h := &p.match.history
	if p.theirs.started {
		upTo := base
		if !p.live() || p.dialect.gone() {
			upTo = min(base, p.reachedBefore())
		}
		p.lost += p.marks.countOpen(h.search(uint64(p.theirs.first)), upTo)
	} else {
		p.dropped.count, p.dropped.before = uint64(base), uint64(h.tick(base-1))+1
	}
	p.marks.dropBefore(base)
	p.frontier = max(p.frontier, base)
}

// reachedBefore returns the first of our indexes that the peer has not reached.
func (p *remote) reachedBefore() index {
	if !p.theirs.started {
		return p.match.history.base
	}
	return p.match.history.search(uint64(p.theirs.newest) + 1)
}

// beyondRepair counts the ticks that both sides had and one no longer has.
func (p *remote) beyondRepair() uint64 {
	from := uint64(max(p.theirs.first, p.match.history.first))
	to := min(p.dropped.before, uint64(p.theirs.newest)+1)
	if !p.theirs.started || from >= to {
		return p.lost
	}
	// Those ticks are gone, so this is exact only for a game that skips none.
	return p.lost + min(p.dropped.count, to-from)
}

// missed counts the ticks that both sides had and that will not be compared.
func (p *remote) missed() uint64 {
	return p.beyondRepair() + p.dialect.missedOpen(max(p.frontier, p.match.history.search(uint64(p.theirs.first))))
}

// comparedToItsEnd reports whether the peer's match is over, with none of its ticks left open.
func (p *remote) comparedToItsEnd() bool { return p.theirs.ended && p.frontier >= p.reachedBefore() }
