package peer

import (
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/proto"
)

// window places a mismatch among the ticks that have agreed. Agreement says
// something of a contributor only where both sides computed it; assume says
// whether the peer did at a tick for which its state has not been seen.
func (s *dispute) window(m *mismatch, assume func(tick uint32) bool) model.Window {
	p, h := s.peer, &s.peer.match.history
	theyComputed := func(source rules.Source, tick uint32) bool {
		if theirs, seen := s.earlier[tick]; seen {
			return theirs != nil && source.ComputedIn(m.List, tick, theirs)
		}
		return source == rules.Engine || assume(tick)
	}
	past := func(source rules.Source) *uint32 {
		for i := p.marks.lastAgreed(h.base, m.index); i != noIndex; i = p.marks.lastAgreed(h.base, i) {
			ours := proto.State{Mods: h.pair(i).Mods, Contributors: h.contributors(i)}
			if tick := h.tick(i); source.ComputedIn(m.List, tick, &ours) && theyComputed(source, tick) {
				return &tick
			}
		}
		return nil
	}
	theirsStarts := p.theirs.firstKnown && !p.theirs.resumed && p.theirs.first == m.Tick
	return m.Window(past, m.index == 0 && !p.match.Resumed || theirsStarts)
}

func (s *dispute) likelyLastAgreed(m *mismatch) *uint32 {
	return s.window(m, func(uint32) bool { return true }).LastAgreedTick
}

// prove asks for the peer's state at the ticks on which a window rests, one at a
// time. It reports whether there is no more to wait for.
func (s *dispute) prove(m *mismatch) bool {
	var needed *uint32
	s.window(m, func(tick uint32) bool {
		if needed == nil || tick > *needed {
			needed = &tick
		}
		return true
	})
	if needed == nil || len(s.earlier) == maxEarlierStates {
		return true
	}
	if *needed != m.proofOf {
		m.proofOf, m.proofRetry = *needed, backoff{}
	}
	d := s.peer.d
	if d.due(m.seenAt+gapDeadline) || d.due(m.proofRetry.at) && !s.peer.dialect.askState(*needed, &m.proofRetry) {
		return true
	}
	d.wakeAt(m.proofRetry.at)
	return false
}
