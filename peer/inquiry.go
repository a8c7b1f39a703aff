package peer

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// inquiry gathers every member's state at one diverging tick, and one member's
// evidence for each state that is not ours.
type inquiry struct {
	match    *match
	index    index
	tick     uint32
	ours     proto.State
	openedAt time.Duration
	// first is the peer whose finding opened it.
	first   *pair
	ballots map[*pair]*ballot

	announced, reported bool
}

// ballot is what we asked one member for the vote, and what it said.
type ballot struct {
	answered bool
	// state is nil if the member does not have the tick.
	state *proto.Pair
	retry backoff
}

// inquiryAt returns the inquiry into a tick, while it is open.
func (m *match) inquiryAt(tick uint32) *inquiry {
	for _, q := range m.inquiries {
		if q.tick == tick && !q.reported {
			return q
		}
	}
	return nil
}

// inquire opens an inquiry into a finding's tick, unless there has been one or
// the match has had its share.
func (m *match) inquire(p *pair) {
	found := p.finding
	if len(m.inquiries) < reportsPerMatch && !slices.ContainsFunc(m.inquiries, func(q *inquiry) bool { return q.tick == found.tick }) {
		m.inquiries = append(m.inquiries, &inquiry{
			match: m, index: found.index, tick: found.tick, ours: found.ours, openedAt: m.d.now,
			first: p, ballots: map[*pair]*ballot{},
		})
	}
	m.d.wakeAt(m.d.now)
}

func (m *match) serviceInquiries() {
	for _, q := range m.inquiries {
		if !q.reported {
			q.service()
		}
	}
}

func (q *inquiry) ballotOf(p *pair) *ballot {
	if q.ballots[p] == nil {
		q.ballots[p] = new(ballot)
	}
	return q.ballots[p]
}

func (q *inquiry) hear(p *pair, state *proto.Pair) {
	if b := q.ballotOf(p); b.state == nil {
		b.answered, b.state = true, state
	}
}

// stance returns a member's hashes at the tick, or nil if it has none. Settled
// is false while they are unknown, or the member's own verdict is pending.
func (q *inquiry) stance(p *pair) (state *proto.Pair, settled bool) {
	suspect := p.suspect()
	pending := suspect != nil && suspect.tick <= q.tick
	// Only its Progress says whether an extended peer is a spectator.
	settled = !pending && (p.progress.heard || !p.member.extended)
	for _, m := range []*mismatch{p.finding, p.engine, p.mods} {
		if m != nil && m.tick == q.tick && !m.doubted {
			return &proto.Pair{Engine: m.theirs.Engine, Mods: m.theirs.Mods}, settled
		}
	}
	mark := p.marks.get(q.index)
	partedEarlier := pending || p.finding != nil && p.finding.tick < q.tick
	if mark == agreed && (!partedEarlier || !p.modsCompared()) {
		return &proto.Pair{Engine: q.ours.Engine, Mods: q.ours.Mods}, settled
	}
	if b := q.ballots[p]; b != nil && b.answered {
		return b.state, settled
	}
	endedEarlier := p.theirs.ended && (!p.theirs.started || p.theirs.newest < q.tick)
	startedLater := p.theirs.firstKnown && p.theirs.first > q.tick
	return nil, settled && (mark == absent || endedEarlier || startedLater)
}

// awaits reports whether the inquiry waits for a member's hashes.
func (q *inquiry) awaits(p *pair) bool {
	state := p.state()
	if _, settled := q.stance(p); settled || !p.live() {
		return false
	}
	// An extended peer that has begun its next match still answers for this one.
	return p.established && p.member.extended || state == Exchanging || state == Diverged || state == Waiting
}

func (q *inquiry) service() {
	d := q.match.d
	voted, gathered := true, true
	for _, p := range q.match.pairs {
		if q.awaits(p) {
			voted, gathered = false, gathered && !p.established
			q.poll(p)
		}
	}
	if !q.announced && (gathered || d.due(q.openedAt+gatherFor)) {
		q.announce()
	}
	complete, deadline := voted, q.openedAt+reportWait
	for _, c := range q.camps()[1:] {
		complete = q.collect(c) && complete
		for _, p := range c.members {
			if t := p.download(evidenceItem(q.tick)); t != nil {
				deadline = max(deadline, min(t.movingUntil(), q.openedAt+longestWait))
			}
		}
	}
	if complete || d.due(deadline) {
		q.report()
	}
}

// poll asks a member for its state at the tick.
func (q *inquiry) poll(p *pair) {
	const plainTries = 3
	d, b := p.d, q.ballotOf(p)
	if state, _ := q.stance(p); !p.established || state != nil || b.answered || !d.due(b.retry.at) {
		return
	}
	switch {
	case p.member.extended:
		p.sendClaim(q.tick, &q.ours, true, b.retry.tries == 0)
		b.retry.arm(d.now, retryAfter, probeAfter)
	// Its next batch will probably tell, and its answers are few.
	case p.theirs.newest < q.tick && !d.due(q.openedAt+compsPatience):
		return
	case b.retry.tries < plainTries:
		p.askComps(q.tick)
		b.retry.arm(d.now, compsGiveUp, compsGiveUp)
	default:
		return
	}
	d.wakeAt(b.retry.at)
}

// collect sees to a camp's evidence, and reports whether there is no more to wait for.
func (q *inquiry) collect(c *camp) bool {
	d, item := q.match.d, evidenceItem(q.tick)
	if from := c.supplier(item); from != nil {
		for _, p := range c.members {
			p.cancelDownload(item)
		}
		return !from.awaitingProfile()
	}
	waiting, patientUntil := false, time.Duration(0)
	var unasked *pair
	for _, p := range c.members {
		switch t := p.download(item); {
		case t == nil && unasked == nil && p.live():
			unasked = p
		case t != nil && t.active():
			waiting, patientUntil = true, max(patientUntil, t.askedAt+holderPatience, t.movingUntil())
		}
	}
	if unasked != nil && d.due(patientUntil) {
		unasked.askEvidence(q.tick, q.openedAt+reportWait)
		d.wakeAt(d.now + holderPatience)
	}
	return !waiting && unasked == nil
}

// dissenters returns the peers that part from us at the tick, the one of which
// most is known first.
func (q *inquiry) dissenters() []*pair {
	peers := []*pair{q.first}
	for _, p := range q.match.pairs {
		if p != q.first && p.finding != nil && p.finding.tick == q.tick {
			peers = append(peers, p)
		}
	}
	rank := func(p *pair) (rank int) {
		t := p.download(evidenceItem(q.tick))
		for _, merit := range []bool{p.finding.exact, p.finding.known > hashesOnly, !p.spectator, t != nil && t.done} {
			if rank *= 2; merit {
				rank++
			}
		}
		return rank
	}
	slices.SortStableFunc(peers, func(a, b *pair) int { return rank(b) - rank(a) })
	return peers
}

func (q *inquiry) verdict() Verdict {
	peers := q.dissenters()
	p, m := peers[0], peers[0].finding
	v := Verdict{
		Serial: q.match.serial, Tick: q.tick, Exact: m.exact, LastAgreed: m.lastAgreed, FromStart: m.fromStart,
		Ours: m.ours, Theirs: m.theirs, ComponentsKnown: m.known > hashesOnly,
		ContributorsMatch: p.listsMatch, ModsCompared: p.modsCompared(),
	}
	for _, p := range peers {
		v.Peers = append(v.Peers, p.member.id)
	}
	for c, hash := range m.ours.Components {
		if v.ComponentsKnown && hash != m.theirs.Components[c] {
			v.ComponentMask |= 1 << c
		}
	}
	if differing := m.differingContributors(); v.ModsCompared && m.ours.Mods != m.theirs.Mods && len(differing) > 0 {
		v.Contributor = q.match.Contributors[differing[0]].Name
	}
	return v
}

func (q *inquiry) announce() {
	if !q.announced {
		q.announced = true
		q.match.d.emit(q.verdict())
	}
}

func (q *inquiry) report() {
	if q.reported {
		return
	}
	q.announce()
	m, camps := q.match, q.camps()
	r := Report{Verdict: q.verdict(), Incident: q.incident(), Members: m.statuses()}
	for _, c := range camps {
		r.Groups = append(r.Groups, c.group(q))
	}
	r.Suspect = suspectOf(r.Groups)
	for _, p := range m.pairs {
		if state, _ := q.stance(p); state == nil && q.awaits(p) {
			r.Unheard = append(r.Unheard, p.member.id)
		}
		p.dropDownload(evidenceItem(q.tick))
	}
	q.reported, q.ballots = true, nil
	m.d.emit(r)
	m.d.wakeAt(m.d.now) // the peers are to hear that we are no longer busy
}

// incident depends only on what every machine knows for certain.
func (q *inquiry) incident() string {
	text := binary.LittleEndian.AppendUint64([]byte("wsxd incident 1\x00"), q.match.LobbyKey)
	sum := sha256.Sum256(append(binary.LittleEndian.AppendUint32(text, q.tick), q.match.ID...))
	return hex.EncodeToString(sum[:8])
}
