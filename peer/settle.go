package peer

import "slices"

// Settled reports whether every match has ended and neither we nor any member
// needs anything more. That is so at the latest when the linger is over and no evidence
// is moving, and there is a Deadline at every moment at which it can change by itself.
func (d *Detector) Settled() bool {
	return !slices.ContainsFunc(d.matches, func(m *match) bool { return !m.settled() })
}

func (m *match) settled() bool {
	if m.closed {
		return true
	}
	return m.ended && !slices.ContainsFunc(m.votes, func(v *vote) bool { return !v.reported }) &&
		!slices.ContainsFunc(m.remotes, func(p *remote) bool { return !p.settled() })
}

// settled is asked only of an ended match.
func (p *remote) settled() bool {
	switch {
	case !p.live():
		return true
	case p.dispute.pending() != nil || p.transfers.awaitingProfile():
		return false
	case !p.established:
		// Any other member may still begin the match.
		return p.state() == VersionMismatch
	}
	return p.dialect.done()
}

// Headroom returns how many more ticks can be taken before one is dropped that
// we have not compared with some member, or that it has not fetched. Members
// that have not begun the match count.
func (d *Detector) Headroom() int {
	needed := 0
	for _, m := range d.matches {
		h := &m.history
		if needed > 0 {
			needed += h.size()
			continue
		}
		for _, p := range m.remotes {
			if p.live() {
				needed = max(needed, int(h.end-min(p.oldestUncompared(), p.oldestUnsent())))
			}
		}
	}
	return max(0, d.config.HistoryTicks-needed)
}

// OldestUncompared returns our oldest tick of the latest match that is still to
// be compared with a member that exchanges. Its evidence may yet be needed.
func (d *Detector) OldestUncompared() (tick uint32, ok bool) {
	m := d.latest()
	if m == nil {
		return 0, false
	}
	oldest := m.history.end
	for _, p := range m.remotes {
		if p.established && p.live() && p.dispute.finding == nil {
			oldest = min(oldest, p.oldestUncompared())
		}
	}
	if oldest == m.history.end {
		return 0, false
	}
	return m.history.tick(oldest), true
}

// OldestNeeded returns the oldest tick of a match whose evidence may yet be needed:
// the one before the first that a member may still dispute or ask about, or else the
// newest. It can move back when a member joins. A match without ticks, or closed, has none.
func (d *Detector) OldestNeeded(serial int) (tick uint32, ok bool) {
	m := d.matchOf(serial)
	if m == nil || m.closed || m.history.size() == 0 {
		return 0, false
	}
	oldest := m.history.end
	for _, v := range m.votes {
		if !v.reported {
			oldest = min(oldest, v.index)
		}
	}
	for _, p := range m.remotes {
		if p.live() {
			oldest = min(oldest, p.oldestNeeded())
		}
	}
	return m.history.tick(max(oldest-1, m.history.base)), true
}

func (p *remote) oldestNeeded() index {
	h := &p.match.history
	oldest := h.end
	// The cause of a mismatch may lie anywhere after the last agreement.
	include := func(m *mismatch) { oldest = min(oldest, p.marks.lastAgreed(h.base, m.index)+1) }
	switch found := p.dispute.finding; {
	case found != nil:
		if found.index != noIndex && p.dialect.mayAskAbout(found) {
			include(found)
		}
	case p.established || p.d.now < p.enrolledAt+longestWait:
		// One that has not begun may be loading, but may also sit the match out.
		oldest = p.oldestUncompared()
	}
	if m := p.dispute.pending(); m != nil {
		include(m)
	}
	for _, u := range p.transfers.uploads {
		if u.item != profileItem {
			oldest = min(oldest, h.search(uint64(u.item.Tick)))
		}
	}
	return oldest
}

func (p *remote) oldestUncompared() index {
	if p.state() == VersionMismatch || p.comparedToItsEnd() {
		return p.match.history.end
	}
	return p.dialect.oldestUncompared()
}

func (p *remote) oldestUnsent() index {
	if !p.established {
		return p.match.history.end
	}
	return p.dialect.oldestUnsent()
}
