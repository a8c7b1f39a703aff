package dev

import (
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/states"
)

const (
	// A hold moves on every holdEvery, and after holdEveryBytes of states or holdEveryTicks.
	holdEvery      = 250 * time.Millisecond
	holdEveryBytes = 256 << 10
	holdEveryTicks = 1024
	// lonePatience is for how much play a lone game's first states go before its newest, which a late joiner needs.
	lonePatience = 2 * time.Minute
	// crashKept is how long a game that crashed keeps its states, in case it resumes.
	crashKept = 5 * time.Minute

	// longestPause bounds how long --check leaves a game's lines unread without progress.
	longestPause = 10 * time.Second
	// matchesAhead is how many a game may end under --check before the others have played them.
	matchesAhead = 8
)

// holding paces a seat's updateHold.
type holding struct {
	holdAt                    time.Duration
	bytesSince, lastStateSize int
}

func (s *seat) noteState(state *states.State) {
	if state != nil {
		s.bytesSince, s.lastStateSize = s.bytesSince+state.Weight(), state.Size()
	}
	if s.bytesSince > holdEveryBytes || s.ticks%holdEveryTicks == 0 {
		s.updateHold()
	}
}

func (s *seat) tend() {
	now := s.client.desk.now()
	if !s.released && now >= s.holdAt {
		s.updateHold()
	} else if s.released && now-s.EndedAt > crashKept {
		s.client.session.Kept.Forget(s.Serial)
	}
}

// mayPlayOn reports whether a seat may yet bring ticks.
func (s *seat) mayPlayOn() bool { return s.running() || s.crashedWithin(game.ReconnectGrace) }

// ahead reports whether a game that may yet disagree has not reached our last tick.
func (s *seat) ahead() bool {
	return s.ticks > 0 && (s.inOpenPlay() && s.play.awaitedInstances() > 0 || slices.ContainsFunc(s.pairs, func(p *pair) bool {
		other := p.other(s)
		return other.mayPlayOn() && (other.ticks == 0 || other.last < s.last)
	}))
}

// updateHold keeps all that another game has yet to reach, for however long that stands still.
func (s *seat) updateHold() {
	s.holdAt, s.bytesSince = s.client.desk.now()+holdEvery, 0
	awaited := s.play == nil || s.play.awaitedInstances() > 0
	// reached is the slowest game's tick, and agreed the lowest that a dispute could go back to.
	reached, agreed := s.last, s.last
	for _, p := range s.pairs {
		if other := p.other(s); other.mayPlayOn() {
			if reached = min(reached, other.last); p.Divergence == nil {
				agreed = min(agreed, other.last)
			}
		}
	}
	if s.common.any && !awaited {
		s.hashes.pass(reached)
	}
	if awaited || !s.common.any && s.Played < lonePatience {
		agreed = 0
	}
	s.client.session.Hold(s.Match, agreed-min(agreed, s.longestPeriod()), true)
}

// longestPeriod is how far before a mismatch its last agreement may lie.
func (s *seat) longestPeriod() (ticks model.Tick) {
	for _, c := range s.Begin.Contributors {
		ticks = max(ticks, c.Every)
	}
	return ticks
}

// pause is how --check holds one game back.
type pause struct {
	holding, gaveUp bool
	since           time.Duration
}

// pace stops reading from a game while its next lines would push out what has not been compared.
func (c *client) pace() {
	switch p, now := &c.pause, c.desk.now(); {
	case !c.wouldLose():
		p.holding, p.gaveUp = false, false
	case p.gaveUp:
	case !p.holding:
		p.holding, p.since = true, now
	case now-p.since > longestPause:
		p.holding, p.gaveUp = false, true
		c.desk.tell("%s is too far ahead to wait for the others; its ticks or states may now be dropped.", c.name)
	}
	c.conn.Pause(c.pause.holding)
}

func (c *client) wouldLose() bool {
	s := c.latest()
	if s == nil || c.desk.stopped {
		return false
	}
	awaited := count(c.seats, (*seat).ahead)
	if s.Recorder.Backlogged() || awaited > matchesAhead || c.unwritten() > matchesAhead {
		return true
	}
	full := func() bool {
		return s.hashes.lacksRoom(2*gamesock.MaxBatchMessages) || !c.session.Kept.MakeRoom(2*gamesock.MaxBatchBytes+s.lastStateSize)
	}
	if awaited == 0 || !full() {
		return false
	}
	s.updateHold()
	return full()
}
