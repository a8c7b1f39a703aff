package peer

import (
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
)

func (p *plainPeer) onFlag(flag *proto.Flag) {
	theirs := model.HashesOf(&flag.State)
	if !p.acceptState(flag.Tick, theirs) {
		return
	}
	p.activeAt = p.d.now
	p.takeState(flag.Tick, &flag.State, withComponents, !p.isOldFlag(flag.Tick, theirs))
}

// askComps sends a COMPS? unless the peer's limit would swallow it.
func (p *plainPeer) askComps(tick uint32) bool {
	const remembered = 2 * compsPerSpan
	if !p.member.compsAsked.Allow(p.d.now) {
		return false
	}
	p.asked = append(p.asked[max(0, len(p.asked)+1-remembered):], tick)
	p.send(reliable, &proto.CompsRequest{MatchKey: p.key(), Tick: tick})
	return true
}

// answered crosses a tick off those asked for, and reports whether it was one.
func (p *plainPeer) answered(tick uint32) bool {
	at := slices.Index(p.asked, tick)
	if at >= 0 {
		p.asked = slices.Delete(p.asked, at, at+1)
	}
	return at >= 0
}

func (p *plainPeer) onComps(comps *proto.Comps) {
	// The lane is ordered, so what the previous match asked for comes first.
	if old := p.previous(); old != nil && old.answered(comps.Tick) || !p.answered(comps.Tick) {
		p.d.dropped[dropUnasked]++
		return
	}
	p.endProbe(comps.Tick, comps.Have)
	i, found := p.match.history.find(comps.Tick)
	if !comps.Have {
		if found {
			p.refute(i)
		}
		if p.theirs.started && p.theirs.newest >= comps.Tick {
			p.takeAbsence(comps.Tick)
		}
		return
	}
	theirs := model.HashesOf(&comps.State)
	if found && !p.movedOn {
		p.retract(i, theirs)
	}
	if p.acceptState(comps.Tick, theirs) {
		p.takeState(comps.Tick, &comps.State, withContributors, !found || !p.isOldAnswer(i, theirs))
	}
	if found {
		p.refute(i) // if it is still doubted, the answer did not bear it out
	}
}

func (p *plainPeer) roleKnown() bool { return true }

func (p *plainPeer) askEvidence(tick uint32) { p.transfers.askDetail(tick) }

func (p *plainPeer) askState(tick uint32, retry *backoff) bool {
	const tries = 3
	switch {
	case retry.tries >= tries:
		return false
	case p.theirs.newest < tick && retry.at == 0:
		retry.at = p.d.now + compsPatience // its next batch will probably tell, and its answers are few
	default:
		p.askComps(tick)
		retry.arm(p.d.now, compsGiveUp, compsGiveUp)
	}
	return true
}
