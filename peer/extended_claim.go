package peer

import (
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/proto"
)

func (p *extendedPeer) weigh(i index, theirs model.Hashes, differ, _ bool) bool {
	if differ {
		p.dispute.note(i, theirs, false)
	}
	return true
}

func (p *extendedPeer) accuse(*mismatch) {}
func (p *extendedPeer) roleKnown() bool  { return p.progress.heard }

// pursue waits until the peer's state is in, and nothing before it is open.
func (p *extendedPeer) pursue(m *mismatch) bool {
	d := p.d
	p.dispute.sendFlag(m)
	if m.retry.tries == 0 || m.known < withContributors && d.due(m.retry.at) {
		p.sendClaim(m.Tick, &m.Ours, m.known < withContributors, m.retry.tries == 0)
		m.retry.arm(d.now, retryAfter, probeAfter)
		d.wakeAt(m.retry.at)
	}
	if m.mayBeReused() {
		// A silent link is no reason to stop comparing mods.
		if m.forgotten {
			p.dispute.giveUpOnMods()
		}
		return false
	}
	if (m.known == withContributors || m.forgotten) && p.frontier > m.index && p.progress.heard {
		return true
	}
	movedAt := m.seenAt
	if p.frontier < m.index {
		movedAt = max(movedAt, p.fetcher.movedAt)
	}
	return d.due(min(movedAt+gapPatience, m.seenAt+gapDeadline))
}

func (p *extendedPeer) askState(tick uint32, retry *backoff) bool {
	p.sendClaim(tick, p.match.history.stateAt(tick), true, retry.tries == 0)
	retry.arm(p.d.now, retryAfter, probeAfter)
	return true
}

// onFlag knows a FLAG from before our daemon's restart as the peer's reminder.
func (p *extendedPeer) onFlag(flag *proto.Flag) {
	if h := &p.match.history; p.match.Resumed && h.started() && flag.Tick < h.first {
		p.dispute.partedBeforeRestart = new(flag.Tick)
		return
	}
	// A FLAG lacks the steps, and so could pass for agreement. Its CLAIM follows.
	if !p.match.history.hasSteps {
		p.takeState(flag.Tick, &flag.State, withComponents, true)
	}
}

// sendClaim sends our state, or nil for none, within the limit on replies.
func (p *extendedPeer) sendClaim(tick uint32, state *proto.State, reply, bothLanes bool) bool {
	if !p.member.replies.Take(p.d.now, 1) {
		return false
	}
	claim := &proto.Claim{MatchKey: p.key(), Tick: tick, Have: state != nil, Reply: reply}
	if state != nil {
		claim.State = *state
	}
	if f := p.dispute.finding; f != nil && f.Tick < tick && (f.index != noIndex || p.theirs.resumed && p.theirs.first > f.Tick) {
		// The peer may have restarted and forgotten. On this lane it hears of the
		// old desync before it can conclude on a new one. If we have lost our own
		// state of that tick, only a peer that cannot compare it is told.
		p.send(reliable, &proto.Flag{MatchKey: p.key(), Tick: f.Tick, State: f.Ours})
		p.send(reliable, claim)
		return true
	}
	p.send(unreliable, claim)
	if bothLanes {
		p.send(reliable, claim)
	}
	return true
}

func (p *extendedPeer) onClaim(claim *proto.Claim) {
	if parted := p.dispute.partedBeforeRestart; parted != nil && *parted == claim.Tick {
		// That FLAG was no reminder: the peer is still asking, and may never have a verdict.
		p.dispute.partedBeforeRestart = nil
	}
	if claim.Have {
		p.takeState(claim.Tick, &claim.State, withContributors, true)
	} else {
		p.takeAbsence(claim.Tick)
	}
	h := &p.match.history
	if !claim.Reply || !h.started() || claim.Tick > h.newest {
		return
	}
	var ours *proto.State
	if i, found := h.find(claim.Tick); found {
		ours = new(h.state(i))
		if claim.Have && p.dispute.finding != nil && rules.Differ(model.HashesOf(ours), model.HashesOf(&claim.State), p.modsCompared()) {
			// The peer is taking a vote, and will want our evidence for it.
			p.dispute.pin(p.dispute.mismatchAt(i, claim.State), false)
		}
	}
	p.count(requestState, p.sendClaim(claim.Tick, ours, false, true))
}
