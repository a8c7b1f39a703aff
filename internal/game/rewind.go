package game

import (
	"math"

	"github.com/wsxd/wsxd/internal/model"
)

// This file serves a replay that has the game save and load. It calls these when a snapshot
// arrives, since that answer stands between the ticks before a load and those after it.

// Settle makes the unconfirmed ticks final, which are no predictions if the game was given all their inputs.
func (s *Session) Settle() {
	if m := s.Running(); m != nil {
		s.takeFrames(m, m.confirm(math.MaxUint32))
		m.confirmed = nil
	}
}

// Rewind takes the ticks after this one as new again. The evidence of the match so far
// is dropped, so that none of it passes for theirs. A recording keeps each tick's first version.
func (s *Session) Rewind(tick model.Tick) {
	m := s.Running()
	if m == nil {
		return
	}
	s.AbandonPulls("the game had loaded a snapshot before it answered want-detail")
	clear(m.pins)
	s.Kept.Forget(m.Serial)
	m.discard(0)
	m.playedBefore = max(m.playedBefore, m.firstOpen())
	m.last, m.doubt, m.replayed, m.confirmed = tick, doubt{}, nil, nil
}
