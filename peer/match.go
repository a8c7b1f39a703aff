package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// match is one match of our game: running, then ended but lingering, then closed.
type match struct {
	d *Detector
	Match
	serial                     int
	extendedKey                uint64
	listHash, extendedListHash uint64
	profile                    *blob

	ended, interrupted, closed, lossy bool
	endedAt                           time.Duration

	history history
	stream  stream
	remotes []*remote
	// No peer has told of a tick at or beyond peersReach, and no plain peer's batch
	// is complete before plainDue. Most new ticks thus concern no peer.
	peersReach, plainDue uint64
	// aheadLimit is each remote's share of aheadTicks.
	aheadLimit int
	// forgotten sums up the members that left and are no longer in remotes.
	forgotten Summary

	pinned []uint32
	votes  []*vote
	blobs  []*blob
}

func (d *Detector) latest() *match {
	if len(d.matches) == 0 {
		return nil
	}
	return d.matches[len(d.matches)-1]
}

func (d *Detector) matchOf(serial int) *match {
	for _, m := range d.matches {
		if m.serial == serial {
			return m
		}
	}
	return nil
}

// Begin ends a running match and starts the next. It returns the new match's
// serial, counted from 1.
func (d *Detector) Begin(now time.Duration, begun Match) (serial int) {
	d.End(now)
	if len(d.matches) > maxLingering {
		d.matches[0].close()
	}
	if previous := d.latest(); previous != nil {
		previous.supersede()
	}
	d.serial++
	begun.Contributors = slices.Clone(begun.Contributors[:min(len(begun.Contributors), proto.MaxContributors)])
	profile := proto.Profile{Contributors: begun.Contributors}
	if len(begun.Environment) <= MaxEnvironment {
		profile.Environment = begun.Environment
	}
	m := &match{
		d:                d,
		Match:            begun,
		serial:           d.serial,
		extendedKey:      proto.ExtendedMatchKey(begun.LobbyKey, begun.ID),
		listHash:         proto.ContributorListHash(begun.Contributors),
		extendedListHash: proto.ExtendedListHash(begun.Contributors),
		profile:          new(blob),
		history:          history{width: len(begun.Contributors)},
	}
	m.profile.fill(profile.Append(nil))
	d.matches = append(d.matches, m)
	m.enroll()
	d.serviceAll()
	return m.serial
}

// supersede frees what only a match that can take more ticks needs.
func (m *match) supersede() {
	m.aheadLimit, m.interrupted = 0, false
	for _, p := range m.remotes {
		p.ahead = ahead{}
	}
}

// Rekey moves the latest match to another lobby.
func (d *Detector) Rekey(now time.Duration, lobbyKey uint64) {
	d.now = now
	m := d.latest()
	if m == nil || m.LobbyKey == lobbyKey {
		return
	}
	m.LobbyKey, m.extendedKey = lobbyKey, proto.ExtendedMatchKey(lobbyKey, m.ID)
	for _, p := range m.remotes {
		p.startOver()
	}
	d.serviceAll()
}

// LeaveLobby closes the matches that were played out in the lobby, and takes a
// new random Config.Instance. In the next lobby the same players have other ids,
// so they would count twice there, and we could be recognised.
func (d *Detector) LeaveLobby(now time.Duration, instance uint32) {
	d.now = now
	for _, m := range d.matches {
		if m.ended && m.summary().Compared > 0 {
			m.close()
		}
	}
	d.config.Instance, d.sequence = instance, 0
}

// MissedStart sets Match.Resumed for the latest match, when it turns out that
// ticks were lost before the first that we will see.
func (d *Detector) MissedStart(now time.Duration) {
	d.now = now
	if m := d.latest(); m != nil {
		m.Resumed = true
	}
}

// LostTicks says that the running match has lost ticks that the game played, so
// that extended peers do not take its gaps for the game's own choice.
func (d *Detector) LostTicks(now time.Duration) {
	d.now = now
	if m := d.latest(); m != nil {
		m.lossy = true
	}
}

// Tick takes a tick that is final, and copies its state. It returns false and
// does nothing if no match is running or the tick is not above the last.
func (d *Detector) Tick(now time.Duration, tick uint32, state *proto.State) bool {
	d.now = now
	m := d.latest()
	if m == nil || m.ended || m.history.started() && tick <= m.history.newest {
		return false
	}
	if m.history.chunkFull() {
		d.makeRoom()
	}
	i := m.history.end
	m.history.append(tick, state)
	m.streamTick(i, tick)
	if uint64(tick) < m.peersReach {
		for _, p := range m.remotes {
			if p.theirs.started && tick <= p.theirs.newest {
				p.catchUp(i, tick)
			}
		}
	}
	if uint64(tick) >= m.plainDue {
		m.sendPlainBatches()
	}
	return true
}

// End ends the running match, which then lingers.
func (d *Detector) End(now time.Duration) {
	d.now = now
	if m := d.latest(); m != nil && !m.ended {
		m.ended, m.endedAt, d.stallAt = true, now, Never
		m.sendBatch()
		d.serviceAll()
	}
}

// Interrupt is End for a game that has gone without a word. Extended peers with
// later ticks then stay for their linger, in case it resumes.
func (d *Detector) Interrupt(now time.Duration) {
	if m := d.latest(); m != nil && !m.ended {
		m.interrupted = true
	}
	d.End(now)
}

// Resume lets the latest match run again after End, even if it has been closed.
func (d *Detector) Resume(now time.Duration) {
	d.now = now
	if m := d.latest(); m != nil && m.ended {
		m.ended, m.interrupted, m.closed = false, false, false
		m.enroll()
		for _, p := range m.remotes {
			p.repeatNow()
		}
		d.serviceAll()
	}
}

// Close ends and closes every match at once. Verdicts and reports that were
// still waiting come out with what there is.
func (d *Detector) Close(now time.Duration) {
	d.End(now)
	for _, m := range d.matches {
		m.close()
	}
	d.serviceAll()
}

// enroll gives each present member a remote, and bounds those that left.
func (m *match) enroll() {
	if m.closed {
		return
	}
	for _, member := range m.d.present {
		if !slices.ContainsFunc(member.remotes, func(p *remote) bool { return p.match == m }) {
			p := newRemote(m, member)
			m.remotes, member.remotes = append(m.remotes, p), append(member.remotes, p)
			slices.SortFunc(member.remotes, func(a, b *remote) int { return a.match.serial - b.match.serial })
		}
	}
	m.plainDue = 0
	if m == m.d.latest() {
		m.aheadLimit = max(minAheadTicks, aheadTicks/max(1, len(m.remotes)))
	}
	for len(m.remotes) > len(m.d.present)+maxLeftPerMatch {
		at := slices.IndexFunc(m.remotes, func(p *remote) bool { return !p.member.present })
		m.forgotten.add(m.remotes[at])
		m.remotes[at].forget()
		m.remotes = slices.Delete(m.remotes, at, at+1)
	}
}

func (m *match) service() {
	if m.closed {
		return
	}
	for _, p := range m.remotes {
		p.service()
	}
	m.serviceVotes()
	m.sweepBlobs()
	if m.ended && m.d.due(m.closingTime()) {
		m.close()
	}
}

func (m *match) close() {
	if m.closed {
		return
	}
	for _, p := range m.remotes {
		p.dispute.giveUp()
	}
	for _, v := range m.votes {
		v.report()
	}
	m.closed, m.blobs = true, nil
	for _, p := range m.remotes {
		p.dialect.close()
		p.tally(true)
		p.release()
	}
	m.d.emit(Closed{m.serial, m.summary(), m.statuses()})
}

// forgetClosed drops closed matches, except the latest, whose figures are still
// shown, and the one before, by which a plain peer's old packets are known.
func (d *Detector) forgetClosed() {
	d.matches = slices.DeleteFunc(d.matches, func(m *match) bool {
		gone := m.closed && m.serial < d.serial-1
		if gone {
			for _, p := range m.remotes {
				p.forget()
			}
		}
		return gone
	})
}

// makeRoom holds all matches together to the limits, at the cost of the oldest.
func (d *Detector) makeRoom() {
	ticks, rowBytes := 0, 0
	for _, m := range d.matches {
		ticks += m.history.size()
		rowBytes += m.history.rowBytes
	}
	for _, m := range d.matches {
		h := &m.history
		rowBytes -= h.rowBytes
		for h.size() > 0 && ticks-int(h.oldestChunkEnd()-h.base) >= d.config.HistoryTicks {
			ticks -= int(h.oldestChunkEnd() - h.base)
			for _, p := range m.remotes {
				p.dropBefore(h.oldestChunkEnd())
			}
			h.dropOldest()
		}
		for h.rowBytes > 0 && rowBytes+h.rowBytes > contributorBytes {
			h.dropOldestContributors()
		}
		if rowBytes += h.rowBytes; m != d.latest() {
			h.spare, h.spareRows = nil, nil
		}
	}
}
