package peer

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
)

// vote gathers every member's state at one diverging tick, and one member's
// evidence for each state that is not ours.
type vote struct {
	match    *match
	index    index
	tick     uint32
	ours     proto.State
	openedAt time.Duration
	// first is the peer whose finding opened it.
	first   *remote
	ballots map[*remote]*ballot

	// A vote that is reported without having been announced was dropped.
	announced, reported bool
}

// ballot is what we asked one member for the vote, and what it said.
type ballot struct {
	// awaited says that the member could be reached while its hashes were not known.
	awaited, answered bool
	// state is nil if the member does not have the tick.
	state *model.Hashes
	retry backoff
}

// voteAt returns the vote on a tick, while it is open.
func (m *match) voteAt(tick uint32) *vote {
	for _, v := range m.votes {
		if v.tick == tick && !v.reported {
			return v
		}
	}
	return nil
}

// openVote opens a vote on a finding's tick, unless there has been one.
func (m *match) openVote(p *remote) {
	found := p.dispute.finding
	if !slices.ContainsFunc(m.votes, func(v *vote) bool { return v.tick == found.Tick }) {
		m.votes = append(m.votes, &vote{
			match: m, index: found.index, tick: found.Tick, ours: found.Ours, openedAt: m.d.now,
			first: p, ballots: map[*remote]*ballot{},
		})
	}
	m.d.wakeAt(m.d.now)
}

func (m *match) serviceVotes() {
	for _, v := range m.votes {
		if !v.reported {
			v.service()
		}
	}
	m.votes = slices.DeleteFunc(m.votes, func(v *vote) bool { return v.reported && !v.announced })
}

func (v *vote) ballotOf(p *remote) *ballot {
	if v.ballots[p] == nil {
		v.ballots[p] = new(ballot)
	}
	return v.ballots[p]
}

func (v *vote) hear(p *remote, state *model.Hashes) {
	if b := v.ballotOf(p); b.state == nil {
		b.answered, b.state = true, state
	}
}

// hashesOf returns a member's hashes at the tick, or nil if it has none. Settled
// is false while they are unknown, or the member's own verdict is pending.
func (v *vote) hashesOf(p *remote) (state *model.Hashes, settled bool) {
	mismatch := p.dispute.pending()
	pending := mismatch != nil && mismatch.Tick <= v.tick
	settled = !pending && p.dialect.roleKnown()
	if m := p.dispute.at(v.tick); m != nil {
		return new(model.HashesOf(&m.Theirs)), settled
	}
	mark := p.marks.get(v.index)
	partedEarlier := pending || p.dispute.finding != nil && p.dispute.finding.Tick < v.tick
	if mark == agreed && !v.overSteps() && (!partedEarlier || !p.modsCompared()) {
		return new(model.HashesOf(&v.ours)), settled
	}
	if b := v.ballots[p]; b != nil && b.answered {
		return b.state, settled
	}
	return nil, settled && (mark == absent || p.theirs.endedBefore(v.tick) || p.theirs.startsAfter(v.tick))
}

// overSteps reports whether a dissenter differs by its steps but not its engine hash.
// One that agreed with us may then have sent no steps, and be on either side.
func (v *vote) overSteps() bool {
	bySteps := func(p *remote) bool {
		m := p.dispute.at(v.tick)
		return m != nil && m.Ours.Engine == m.Theirs.Engine && !m.ModsOnly()
	}
	return v.ours.Steps != 0 && (bySteps(v.first) || slices.ContainsFunc(v.match.remotes, bySteps))
}

// mayHavePlayed reports whether a member's game may have run the tick, or be about to.
func (v *vote) mayHavePlayed(p *remote) bool {
	if p.theirs.endedBefore(v.tick) || p.theirs.startsAfter(v.tick) && !p.theirs.resumed {
		return false
	}
	b := v.ballots[p]
	return v.awaits(p) || b != nil && b.awaited || p.theirs.started && p.theirs.newest >= v.tick
}

// awaits reports whether the vote waits for a member's hashes.
func (v *vote) awaits(p *remote) bool {
	state := p.state()
	if _, settled := v.hashesOf(p); settled || !p.live() {
		return false
	}
	// An extended peer that has begun its next match still answers for this one.
	return p.established && p.member.extended || state == Exchanging || state == Diverged || state == Waiting
}

func (v *vote) service() {
	d := v.match.d
	voted, gathered := true, true
	for _, p := range v.match.remotes {
		if v.awaits(p) {
			voted, gathered = false, gathered && !p.established
			v.poll(p)
		}
	}
	if !v.announced && v.mayRepeat() {
		// A repeat needs no evidence, but a long wait to know must not leave a real desync without.
		if !d.due(v.openedAt + repeatPatience) {
			return
		}
	} else if (gathered || d.due(v.openedAt+gatherFor)) && !v.announce() {
		return
	}
	complete, deadline := voted, v.openedAt+reportWait
	for _, c := range v.groups()[1:] {
		complete = v.collect(c) && complete
		for _, p := range c.members {
			if t := p.transfers.download(evidenceItem(v.tick)); t != nil {
				deadline = max(deadline, d.awaitedUntil(t, v.openedAt))
			}
		}
	}
	if complete || d.due(deadline) {
		v.report()
	}
}

// poll asks a member for its state at the tick.
func (v *vote) poll(p *remote) {
	b := v.ballotOf(p)
	b.awaited = true
	if state, _ := v.hashesOf(p); p.established && state == nil && !b.answered && p.d.due(b.retry.at) && p.dialect.askState(v.tick, &b.retry) {
		p.d.wakeAt(b.retry.at)
	}
}

// collect sees to a group's evidence, and reports whether there is no more to wait for.
func (v *vote) collect(c *stateGroup) bool {
	d, item := v.match.d, evidenceItem(v.tick)
	if from := c.supplier(item); from != nil {
		for _, p := range c.members {
			p.transfers.cancelDownload(item)
		}
		return !from.transfers.awaitingProfile()
	}
	waiting, patientUntil := false, time.Duration(0)
	var unasked *remote
	for _, p := range c.members {
		switch t := p.transfers.download(item); {
		case t == nil && unasked == nil && p.live():
			unasked = p
		case t != nil && t.active():
			waiting, patientUntil = true, max(patientUntil, d.aloneUntil(t))
		}
	}
	if unasked != nil && d.due(patientUntil) {
		unasked.dialect.askEvidence(v.tick)
		d.wakeAt(d.now + holderPatience)
	}
	return !waiting && unasked == nil
}
