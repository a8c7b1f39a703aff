package peer

import "slices"

// pair is one member's part in one match: all that we know of it and owe it.
type pair struct {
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
	// unheard is our ticks that were dropped before we knew which the peer has.
	unheard                        struct{ count, before uint64 }
	talliedCompared, talliedMissed uint64

	handshake
	dispute
	progress progress
	fetcher  fetcher
	server   server
	plain    plain

	downloads []*download
	uploads   []*upload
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

func newPair(m *match, member *member) *pair {
	p := &pair{d: m.d, match: m, member: member, frontier: m.history.base}
	p.lastCommon.index = noIndex
	p.marks.dropBefore(m.history.base)
	if h := &m.history; h.base > 0 && h.size() > 0 {
		p.unheard.count, p.unheard.before = uint64(h.base), uint64(h.tick(h.base))
	}
	// After a restart we do not know what came before.
	p.plain.doubt = m.Resumed || slices.ContainsFunc(member.pairs, func(old *pair) bool { return old.match.LobbyKey == m.LobbyKey })
	return p
}

func (p *pair) key() uint64 {
	if p.member.extended {
		return p.match.extendedKey
	}
	return p.match.LobbyKey
}

// live reports whether the peer can be asked anything.
func (p *pair) live() bool { return p.listened() && !p.theirs.closed }

// listened reports whether its packets are taken. WSX1 alone cannot tell matches
// apart, so a plain peer takes part only in the latest.
func (p *pair) listened() bool {
	return !p.match.closed && p.member.reachable() && (p.member.extended || p.match == p.d.latest())
}

// service does whatever is due with this peer.
func (p *pair) service() {
	if !p.live() {
		p.giveUpDispute()
		p.abandonTransfers()
		if p.listened() && p.answerDue {
			p.serviceHello() // it may have restarted
		}
		return
	}
	p.serviceHello()
	if p.established {
		if p.member.extended {
			p.serviceFetch()
		} else {
			p.servicePlain()
		}
	}
	p.serviceDispute()
	p.serviceTransfers()
	if p.established && p.member.extended {
		p.serviceProgress()
	}
}

// repeatNow makes every retry due, after a time in which packets were lost.
func (p *pair) repeatNow() {
	p.helloDue = true
	if p.match.history.end-p.plain.unsent > plainBacklog {
		p.plain.streaming = false
	}
	p.progress.nudge()
	p.fetcher.hurry, p.fetcher.probe = backoff{}, backoff{}
	for _, m := range []*mismatch{p.engine, p.mods} {
		if m != nil {
			m.retry = backoff{}
		}
	}
	for _, t := range p.downloads {
		t.probe = backoff{}
	}
}

// startOver forgets the handshake, but not what has been compared.
func (p *pair) startOver() {
	p.giveUpDispute()
	p.abandonTransfers()
	p.handshake, p.progress, p.fetcher = handshake{}, progress{}, fetcher{}
	p.server.jobs, p.theirs.closed = nil, false
}

// release frees what a closed match does not need.
func (p *pair) release() {
	p.abandonTransfers()
	p.ahead, p.server.jobs, p.downloads = ahead{}, nil, nil
}

func (p *pair) forget() {
	p.tally(true)
	p.release()
	p.member.pairs = slices.DeleteFunc(p.member.pairs, func(other *pair) bool { return other == p })
}

// dropBefore accounts for our ticks below an index leaving the history.
func (p *pair) dropBefore(base index) {
	if m := p.suspect(); m != nil && m.index < base+1 {
		p.giveUpDispute()
	}
	h := &p.match.history
	if p.theirs.started {
		upTo := base
		if p.theirs.ended || !p.live() || !p.member.extended && p.plain.movedOn {
			upTo = min(base, p.reachedBefore())
		}
		p.lost += p.marks.countOpen(h.search(uint64(p.theirs.first)), upTo)
	} else {
		p.unheard.count, p.unheard.before = uint64(base), uint64(h.tick(base-1))+1
	}
	p.marks.dropBefore(base)
	p.frontier = max(p.frontier, base)
}

// reachedBefore returns the first of our indexes that the peer has not reached.
func (p *pair) reachedBefore() index {
	if !p.theirs.started {
		return p.match.history.base
	}
	return p.match.history.search(uint64(p.theirs.newest) + 1)
}

// beyondRepair counts the ticks that both sides had and one no longer has.
func (p *pair) beyondRepair() uint64 {
	from := uint64(max(p.theirs.first, p.match.history.first))
	to := min(p.unheard.before, uint64(p.theirs.newest)+1)
	if !p.theirs.started || from >= to {
		return p.lost
	}
	// Those ticks are gone, so this is exact only for a game that skips none.
	return p.lost + min(p.unheard.count, to-from)
}

// missed counts the ticks that both sides had and that will not be compared.
func (p *pair) missed() uint64 {
	from := max(p.frontier, p.match.history.search(uint64(p.theirs.first)))
	switch {
	case !p.member.extended:
		// An old match's packets can overstate how far a plain peer is.
		return p.beyondRepair() + p.marks.countOpen(from, p.lastCommon.index)
	case !p.live():
		return p.beyondRepair() + p.marks.countOpen(from, p.reachedBefore())
	}
	return p.beyondRepair()
}
