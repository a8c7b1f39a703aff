package game

import (
	"math"
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/states"
)

const (
	// keepEvery paces the keep replies.
	keepEvery = 500 * time.Millisecond
	// mismatchHeld is how long the ticks around a mismatch are held for peers to fetch.
	mismatchHeld = 5 * time.Minute
)

// Key names a tick of one of a daemon's matches.
type Key = states.Key

// holds is what a match's history is to keep before anything else.
type holds struct {
	// from is the oldest tick that may be disputed, while open is set.
	from model.Tick
	open bool
	// told is the tick of the latest keep, which went at toldAt.
	told   *model.Tick
	toldAt time.Duration
	// relaxAt is set while the ticks around a mismatch are held.
	relaxAt time.Duration
}

// History returns what is kept of a match.
func (s *Session) History(m *Match) states.Span { return s.Kept.Span(m.Serial, 0, math.MaxUint32) }

// Hold is how the Comparer says from which tick on a match may still be disputed, if at all.
func (s *Session) Hold(m *Match, from model.Tick, open bool) {
	if !m.released {
		m.holds.from, m.holds.open = from, open
		s.Kept.Hold(m.Serial, from, open)
	}
}

// Held returns the last that Hold was given.
func (m *Match) Held() (from model.Tick, open bool) { return m.holds.from, m.holds.open }

// Secure pins a mismatch and the tick that agreed before it, writes both to the recording, and
// holds the history around them. It returns an empty pin for an agreed tick that there is not.
func (s *Session) Secure(m *Match, tick model.Tick, lastAgreed *model.Tick) (differing, agreed *Pin) {
	s.Kept.HoldAround(Key{Serial: m.Serial, Tick: tick})
	m.holds.relaxAt = s.cfg.Now() + mismatchHeld
	differing, agreed = s.Pin(m, tick), new(Pin)
	differing.keepOnRecord(m)
	if lastAgreed != nil {
		agreed = s.Pin(m, *lastAgreed)
		agreed.keepOnRecord(m)
	}
	return differing, agreed
}

func (s *Session) tendHolds() {
	now := s.cfg.Now()
	for _, m := range s.Matches {
		if at := m.holds.relaxAt; at > 0 && now >= at && !m.Writing() {
			m.holds.relaxAt = 0
			s.Kept.Relax(m.Serial)
		}
	}
	m := s.Running()
	if m == nil || !m.Begin.Pull {
		return
	}
	h, from := &m.holds, m.holds.from
	if !h.open {
		from = m.last
	}
	if h.told == nil && !h.open || h.told != nil && (*h.told == from || now-h.toldAt < keepEvery) {
		return
	}
	if s.Send(gamesock.Keep{Tick: from}) {
		h.told, h.toldAt = new(from), now
	}
}
