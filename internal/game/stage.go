package game

import (
	"maps"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const (
	// ReconnectGrace is how long a recording, and a request for a detail, wait for a game that lost its connection.
	ReconnectGrace = 3 * time.Second
	// lastCheckGrace keeps a recording open for the check that a game may run after end.
	lastCheckGrace = 500 * time.Millisecond
)

// Stage is how far a match is from being finished. A match may fall back to an earlier one.
type Stage int

// The stages, in order.
const (
	// Playing means that the match has not ended.
	Playing Stage = iota
	// Deciding means that a mismatch has been seen whose verdict is not out.
	Deciding
	// Working means that ticks are yet to be compared, or evidence to be sent or written.
	Working
	// Expecting means that nothing is outstanding, but a late peer, a last check or the game itself may yet come.
	Expecting
	// Finished means that nothing more is to be waited for.
	Finished
)

// Stage is the one place that decides whether a match is finished.
func (s *Session) Stage(m *Match) Stage {
	if m.EndReason == "" {
		return Playing
	}
	stage := Finished
	if !m.released {
		stage = s.comparer.Stage(m)
	}
	mayCheck := m == s.Latest() && s.conn != nil && !s.stopped && s.cfg.Now()-m.EndedAt < lastCheckGrace
	switch {
	case m.Writing():
		return min(stage, Working)
	case mayCheck || s.mayResume(m):
		return min(stage, Expecting)
	}
	return stage
}

// Writing reports whether a desync was announced whose bundle is still to come.
func (m *Match) Writing() bool { return m.unwritten > 0 }

// Finished reports whether all matches are.
func (s *Session) Finished() bool {
	return !slices.ContainsFunc(s.Matches, func(m *Match) bool { return s.Stage(m) != Finished })
}

// mayResume reports whether the game lost its connection so recently that it could be back.
func (s *Session) mayResume(m *Match) bool {
	return m == s.Latest() && m.EndReason == wsr.EndCrash && !s.stopped && s.cfg.Now()-m.EndedAt < ReconnectGrace
}

// Release is how the Comparer says that it compares a match no more, and needs none of its evidence.
func (s *Session) Release(m *Match) {
	m.released = true
	maps.DeleteFunc(m.pins, func(_ model.Tick, p *Pin) bool { return !p.pulling })
	s.Kept.Hold(m.Serial, 0, false)
	// A game that lost its connection may yet resume, and peers may then ask for earlier ticks.
	if m.EndReason != wsr.EndCrash {
		s.Kept.Forget(m.Serial)
	}
}

// retireMatches ends the recordings of finished matches, and forgets the earlier ones that were released too.
func (s *Session) retireMatches() {
	for i := 0; i < len(s.Matches); i++ {
		m := s.Matches[i]
		gone := m.released && m != s.Latest()
		if !gone && !m.recording || s.Stage(m) != Finished {
			continue
		}
		if s.endRecording(m); gone {
			s.Kept.Forget(m.Serial)
			s.comparer.Forget(m)
			s.Matches = slices.Delete(s.Matches, i, i+1)
			i--
		}
	}
}
