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

// pursuePlain reports whether the mismatch is ripe for a verdict.
func (p *pair) pursuePlain(m *mismatch) bool {
	if !m.doubted && !p.plain.accused {
		p.plain.accused = true
		p.sendFlag(m)
		p.askCompsOnce(m)
		p.askDetail(m.tick)
	}
	if m.doubted || m.modsOnly() && m.known < withContributors {
		p.confirm(m)
		return false
	}
	p.askCompsOnce(m)
	sufficient := m.known == withContributors ||
		m.known == withComponents && (m.ours.Mods == m.theirs.Mods || !p.listsMatch)
	narrowed := p.narrow(m)
	return narrowed && (sufficient || p.d.due(m.seenAt+compsPatience))
}

func (p *pair) askCompsOnce(m *mismatch) {
	if m.retry.tries == 0 && m.known < withContributors && p.askComps(m.tick) {
		m.retry = backoff{at: p.d.now + compsRetry, tries: 1}
	}
}

// confirm asks twice for a mismatch that is no desync without its COMPS.
func (p *pair) confirm(m *mismatch) {
	d := p.d
	switch {
	case !d.due(max(m.retry.at, p.plain.askAt)):
	case m.retry.tries >= 2 && m.doubted:
		p.refute(m.index)
	case m.retry.tries >= 2:
		p.giveUpOnMods()
	case !p.askComps(m.tick):
		d.wakeAt(d.now + p.member.compsAsked.Wait(d.now))
	default:
		m.retry.at = d.now + []time.Duration{compsRetry, compsGiveUp}[m.retry.tries]
		m.retry.tries++
		d.wakeAt(m.retry.at)
	}
}

// accusePlain sends what WSX1 sends on a mismatch, if the tick has moved since.
func (p *pair) accusePlain(m *mismatch) {
	p.sendFlag(m)
	p.askDetail(m.tick)
}

// narrow reports whether the gap before a mismatch is as small as it will get.
func (p *pair) narrow(m *mismatch) bool {
	s, d := &p.plain, p.d
	if s.probing {
		if !d.due(s.probeAt + compsGiveUp) {
			return false
		}
		s.probing, s.abandoned = false, true
	}
	if s.abandoned {
		return true
	}
	tick, found := p.nextProbe(m)
	if !found || !p.askComps(tick) {
		return true
	}
	s.probing, s.probeTick, s.probeAt = true, tick, d.now
	d.wakeAt(d.now + compsGiveUp)
	return false
}

// nextProbe picks the middle of the gap, or better, a tick in it that other
// peers point to.
func (p *pair) nextProbe(m *mismatch) (uint32, bool) {
	h := &p.match.history
	from := max(p.lastAgreed(m)+1, p.plain.floor, h.base)
	if p.theirs.firstKnown {
		from = max(from, h.search(uint64(p.theirs.first)))
	}
	differing := m.differingContributors()
	var gap []uint32
	for i := p.marks.nextOpen(from, m.index); i < m.index; i = p.marks.nextOpen(i+1, m.index) {
		if p.witnesses(i, m, differing) {
			gap = append(gap, h.tick(i))
		}
	}
	for n, tick := range gap {
		if p.match.inquiryAt(tick) != nil || n == len(gap)-1 && p.match.inquiryAt(m.tick) != nil {
			return tick, true
		}
	}
	if len(gap) == 0 {
		return 0, false
	}
	return gap[len(gap)/2], true
}

func (p *pair) endProbe(tick uint32, have bool) {
	s := &p.plain
	if !s.probing || tick != s.probeTick {
		return
	}
	s.probing = false
	if i, found := p.match.history.find(tick); found && !have && p.marks.get(i) == open {
		p.marks.set(i, absent)
		if !s.agreedAny {
			s.floor = i // most likely the peer started later
		}
	}
}
