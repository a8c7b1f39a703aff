package peer

import (
	"slices"
	"time"
)

// This file says how long evidence is waited for. WSX1 waits only while bytes arrive.
// A host that takes questions also waits for an extended peer that gives signs of life.

// patientWith reports whether a download gets that longer wait.
func (d *Detector) patientWith(t *download) bool { return d.config.Questions && !t.bare }

func (t *download) movingUntil() time.Duration {
	if !t.active() || len(t.data) == 0 && t.dataAt == 0 || t.item == profileItem {
		return 0
	}
	return t.dataAt + movingFor
}

// awaitedUntil returns how long a download is waited for, by one who began to wait at since.
func (d *Detector) awaitedUntil(t *download, since time.Duration) time.Duration {
	switch {
	case !t.active() || t.item == profileItem:
		return 0
	case !d.patientWith(t):
		return min(t.movingUntil(), since+longestWait)
	case t.withHost():
		return since + longestTransfer
	}
	return min(t.signAt+transferPatience, since+longestTransfer)
}

// aloneUntil returns when another member with the same state is worth asking too.
func (d *Detector) aloneUntil(t *download) time.Duration {
	if t.withHost() {
		return Never
	}
	until := max(t.askedAt+holderPatience, t.movingUntil())
	if d.patientWith(t) && t.signAt > t.askedAt {
		until = max(until, t.askedAt+reportWait)
	}
	return min(until, t.askedAt+longestWait)
}

// EvidenceMoving reports whether a transfer of evidence, in either direction, is
// unfinished and has moved in the last few seconds. With Config.Questions it also
// counts one that is still waited for, or that a peer is about to ask for.
func (d *Detector) EvidenceMoving(now time.Duration) bool {
	return slices.ContainsFunc(d.matches, func(m *match) bool { return !m.closed && now < m.heldUntil(now) })
}

// closingTime is the end of the linger, put off for evidence.
func (m *match) closingTime() time.Duration {
	return max(m.endedAt+m.d.config.Linger, m.heldUntil(m.endedAt))
}

// heldUntil returns how long evidence keeps the match open, for one who began to wait at since.
func (m *match) heldUntil(since time.Duration) (until time.Duration) {
	d := m.d
	for _, p := range m.remotes {
		for _, t := range p.transfers.downloads {
			until = max(until, d.awaitedUntil(t, since))
		}
		for _, u := range p.transfers.uploads {
			switch {
			case u.item == profileItem:
			case d.config.Questions && !u.bare && len(m.pinned) > 0:
				until = max(until, min(u.activeAt+transferPatience, since+longestTransfer))
			case u.admitted:
				until = max(until, min(u.activeAt+movingFor, since+longestWait))
			}
		}
		if p, ok := p.dialect.(*extendedPeer); ok && d.config.Questions && p.live() {
			until = max(until, min(p.expectedUntil(), since+longestTransfer))
		}
	}
	return until
}

// expectedUntil returns how long a peer is waited for between transfers: while a
// mismatch with it is open on either side, or it plays on toward a known desync.
func (p *extendedPeer) expectedUntil() time.Duration {
	g := &p.progress
	nearing := func(v *vote) bool { return g.theirNeed <= uint64(v.tick) && !p.theirs.endedBefore(v.tick) }
	switch {
	case !g.heard:
		return 0
	case p.dispute.pending() != nil || g.theyAreBusy && len(p.match.votes) > 0:
		return g.heardAt + transferPatience
	case slices.ContainsFunc(p.match.votes, nearing):
		return g.needAt + transferPatience
	}
	return 0
}
