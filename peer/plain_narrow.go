package peer

import "time"

// search is the bisection, by COMPS?, of the gap before a mismatch with a plain peer.
type search struct {
	probing   bool
	probeTick uint32
	probeAt   time.Duration
	// floor is the lowest index worth asking for.
	floor     index
	abandoned bool
	accused   bool
}

func (p *plainPeer) pursue(m *mismatch) bool {
	if !m.doubted && !p.accused {
		p.accused = true
		p.flag(m)
		p.askCompsOnce(m)
		p.transfers.askDetail(m.Tick)
	}
	if m.doubted || m.ModsOnly() && m.known < withContributors {
		p.confirm(m)
		return false
	}
	p.askCompsOnce(m)
	sufficient := m.known == withContributors ||
		m.known == withComponents && (m.Ours.Mods == m.Theirs.Mods || !p.listsMatch)
	narrowed := p.narrow(m)
	return narrowed && (sufficient || p.d.due(m.seenAt+compsPatience))
}

func (p *plainPeer) askCompsOnce(m *mismatch) {
	if m.retry.tries == 0 && m.known < withContributors && p.askComps(m.Tick) {
		m.retry = backoff{at: p.d.now + compsRetry, tries: 1}
	}
}

// confirm asks twice for a mismatch that is no desync without its COMPS.
func (p *plainPeer) confirm(m *mismatch) {
	d := p.d
	switch {
	case !d.due(max(m.retry.at, p.askAt)):
	case m.retry.tries >= 2 && m.doubted:
		p.refute(m.index)
	case m.retry.tries >= 2:
		p.dispute.giveUpOnMods()
	case !p.askComps(m.Tick):
		d.wakeAt(d.now + p.member.compsAsked.Wait(d.now))
	default:
		m.retry.at = d.now + []time.Duration{compsRetry, compsGiveUp}[m.retry.tries]
		m.retry.tries++
		d.wakeAt(m.retry.at)
	}
}

// accuse sends what WSX1 sends on a mismatch, if the tick has moved since.
func (p *plainPeer) accuse(m *mismatch) {
	p.flag(m)
	p.transfers.askDetail(m.Tick)
}

func (p *plainPeer) flag(m *mismatch) {
	if !p.withholding() {
		p.dispute.sendFlag(m)
	}
}

// narrow reports whether the gap before a mismatch is as small as it will get.
func (p *plainPeer) narrow(m *mismatch) bool {
	d := p.d
	if p.probing {
		if !d.due(p.probeAt + compsGiveUp) {
			return false
		}
		p.probing, p.abandoned = false, true
	}
	if p.abandoned {
		return true
	}
	tick, found := p.nextProbe(m)
	if !found || !p.askComps(tick) {
		return true
	}
	p.probing, p.probeTick, p.probeAt = true, tick, d.now
	d.wakeAt(d.now + compsGiveUp)
	return false
}

// nextProbe picks the middle of the gap, or better, a tick in it that other
// peers point to.
func (p *plainPeer) nextProbe(m *mismatch) (uint32, bool) {
	h := &p.match.history
	from := max(p.floor, h.base)
	if last := p.dispute.likelyLastAgreed(m); last != nil {
		from = max(from, h.search(uint64(*last)+1))
	}
	if p.theirs.firstKnown {
		from = max(from, h.search(uint64(p.theirs.first)))
	}
	var gap []uint32
	for i := p.marks.nextOpen(from, m.index); i < m.index; i = p.marks.nextOpen(i+1, m.index) {
		if m.NarrowedBy(h.tick(i), new(h.state(i))) {
			gap = append(gap, h.tick(i))
		}
	}
	for n, tick := range gap {
		if p.match.voteAt(tick) != nil || n == len(gap)-1 && p.match.voteAt(m.Tick) != nil {
			return tick, true
		}
	}
	if len(gap) == 0 {
		return 0, false
	}
	return gap[len(gap)/2], true
}

func (p *plainPeer) endProbe(tick uint32, have bool) {
	if !p.probing || tick != p.probeTick {
		return
	}
	p.probing = false
	if i, found := p.match.history.find(tick); found && !have && p.marks.get(i) == open {
		p.marks.set(i, absent)
		if !p.agreedAny {
			p.floor = i // most likely the peer started later
		}
	}
}
