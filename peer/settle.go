package peer

import (
	"slices"
	"time"
)

// Settled reports whether every match has ended and neither we nor any member
// needs anything more. That is so at the latest when the linger is over, and
// there is a Deadline at every moment at which it can change by itself.
func (d *Detector) Settled() bool {
	return !slices.ContainsFunc(d.matches, func(m *match) bool { return !m.settled() })
}

func (m *match) settled() bool {
	if m.closed {
		return true
	}
	return m.ended && !slices.ContainsFunc(m.inquiries, func(q *inquiry) bool { return !q.reported }) &&
		!slices.ContainsFunc(m.pairs, func(p *pair) bool { return !p.settled() })
}

// settled is asked only of an ended match.
func (p *pair) settled() bool {
	switch {
	case !p.live():
		return true
	case p.suspect() != nil || p.awaitingProfile():
		return false
	case !p.established:
		// Any other member may still begin the match.
		return p.state() == VersionMismatch
	case p.member.extended:
		return p.released() && (p.frontier == p.match.history.end || p.theirs.ended && p.frontier >= p.reachedBefore())
	}
	return len(p.uploads) == 0 && p.plain.unsent >= p.match.history.end && p.d.now >= p.plainQuietAt()
}

// released reports whether an extended peer has said that it needs no more of us.
func (p *pair) released() bool {
	g, h := &p.progress, &p.match.history
	if !g.heard || g.theyAreBusy {
		return false
	}
	hasAllOfOurs := !h.started() || g.theirNeed > uint64(h.newest)
	hasAllItCanUse := p.theirs.ended && (!p.theirs.started || g.theirNeed > uint64(p.theirs.newest))
	return hasAllOfOurs || hasAllItCanUse
}

// busy reports whether we may still ask the peer for anything but ticks.
func (p *pair) busy() bool {
	if p.suspect() != nil || p.awaitingProfile() {
		return true
	}
	for _, q := range p.match.inquiries {
		if q.reported {
			continue
		}
		if state, settled := q.stance(p); !settled || state != nil && p.finding != nil && p.finding.tick <= q.tick {
			return true
		}
	}
	return false
}

// EvidenceMoving reports whether a transfer of evidence, in either direction,
// is unfinished and has moved in the last few seconds.
func (d *Detector) EvidenceMoving(now time.Duration) bool {
	return slices.ContainsFunc(d.matches, func(m *match) bool { return now < m.movingUntil() })
}

func (m *match) movingUntil() (until time.Duration) {
	for _, p := range m.pairs {
		for _, t := range p.downloads {
			until = max(until, t.movingUntil())
		}
		for _, u := range p.uploads {
			if u.admitted && u.item != profileItem {
				until = max(until, u.activeAt+movingFor)
			}
		}
	}
	return until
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
		for _, p := range m.pairs {
			if p.live() {
				needed = max(needed, int(h.end-min(p.oldestUncompared(), p.oldestUnfetched())))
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
	for _, p := range m.pairs {
		if p.established && p.live() && p.finding == nil {
			oldest = min(oldest, p.oldestUncompared())
		}
	}
	if oldest == m.history.end {
		return 0, false
	}
	return m.history.tick(oldest), true
}

func (p *pair) oldestUncompared() index {
	h := &p.match.history
	switch {
	case p.state() == VersionMismatch, p.theirs.ended && p.frontier >= p.reachedBefore():
		return h.end
	case p.member.extended:
		return p.frontier
	}
	return max(h.base, p.lastCommon.index+1)
}

func (p *pair) oldestUnfetched() index {
	h := &p.match.history
	switch {
	case !p.established:
		return h.end
	case !p.member.extended:
		return max(h.base, p.plain.unsent)
	case p.theirs.ended && p.released():
		return h.end
	}
	return h.search(p.progress.theirNeed)
}
