package dev

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// This file decides who is compared with whom. An id proves nothing, since every Play has the
// same; so once a game has left a play, any newcomer may be that game again, with other inputs or code.

const (
	// sameBreath is how much later than one game's end another's begin may be read, and still have come first.
	sameBreath = time.Second
	// maxSeats bounds one play, those that have left included.
	maxSeats = 2 * MaxGames
)

// seatAtBegin leaves a seat without a play if only its first tick can tell a late joiner from a restart.
func (d *desk) seatAtBegin(s *seat) {
	inTurn := s.client.instance != 0 && !s.Begin.Resume
	if p := d.playAdmitting(s); p != nil {
		p.add(s)
	} else if inTurn || !slices.ContainsFunc(d.plays, func(p *play) bool { return p.mayBeJoinedLate(s) }) {
		d.openPlay(s)
	}
}

func (d *desk) seatAtFirstTick(s *seat, first model.Tick) {
	for _, p := range slices.Backward(d.plays) {
		passed := func(other *seat) bool { return other.hasLeft() && other.last >= first }
		if p.mayBeJoinedLate(s) && !slices.ContainsFunc(p.seats, passed) && p.seats[0].Environment[game.SetupKey] == s.Environment[game.SetupKey] {
			p.add(s)
			return
		}
	}
	d.openPlay(s)
}

func (d *desk) openPlay(s *seat) {
	d.lastPlay++
	p := &play{desk: d, id: s.Begin.Match, number: d.lastPlay, key: rand.Uint64()}
	p.add(s)
	for _, earlier := range d.plays {
		if still := earlier.names((*seat).running); earlier.id == p.id && still != "" && s.client.instance == 0 {
			s.client.tell("Still in %s, and not compared with the new one until started again: %s.", earlier, still)
		}
	}
	d.plays = append(d.plays, p)
	for _, c := range d.clients {
		if other := c.latest(); other != nil && other.play == nil && other.running() && p.admits(other) {
			p.add(other)
		}
	}
}

// playAdmitting takes plays in their order for a game that works through them, and else the newest that has company.
func (d *desk) playAdmitting(s *seat) (chosen *play) {
	for _, p := range d.plays {
		if p.admits(s) {
			if chosen = p; s.client.instance != 0 || s.client.lastPlay != 0 || len(p.seats) == 1 {
				break
			}
		}
	}
	return chosen
}

func (p *play) hasRoomFor(s *seat) bool {
	return p.id == s.Begin.Match && len(p.seats) < maxSeats && !slices.ContainsFunc(p.seats, func(other *seat) bool { return other.client == s.client })
}

// admits reports whether a seat cannot be one of the play's games starting again.
func (p *play) admits(s *seat) bool {
	if !p.hasRoomFor(s) || s.client.instance == 0 && !p.running() && (len(p.seats) > 1 || p.number < s.client.lastPlay) {
		return false
	}
	if s.client.instance != 0 && slices.Contains(p.desk.outOfStep, p.id) {
		return false
	}
	return !slices.ContainsFunc(p.seats, func(other *seat) bool {
		if s.client.instance != 0 && other.client.instance != 0 {
			return other.client.instance == s.client.instance && !other.running()
		}
		return other.hasLeft() && !other.overlapped(s.connectedAt, s.begunAt)
	})
}

// overlapped reports whether a game that connected and began at these times was there beside this one, which has left.
func (s *seat) overlapped(connectedAt, begunAt time.Duration) bool {
	return connectedAt < s.EndedAt && begunAt-s.EndedAt < sameBreath
}

func (p *play) mayBeJoinedLate(s *seat) bool { return p.hasRoomFor(s) && p.running() }

// mayGrow reports whether a game that is not in the play could yet need the ticks of a seat that has ended.
func (p *play) mayGrow(ended *seat) bool {
	d := p.desk
	if d.stopped {
		return false
	}
	return p.awaitedInstances() > 0 || (len(p.seats) == 1 || p.running()) && d.now()-ended.EndedAt < sameBreath && slices.ContainsFunc(d.clients, func(c *client) bool {
		return c.conn != nil && c.connectedAt < ended.EndedAt && !slices.ContainsFunc(p.seats, func(s *seat) bool { return s.client == c })
	})
}

// reunite returns the game that a new connection goes on with, if its first begin resumes one; else c.
func (d *desk) reunite(c *client, begin *gamesock.Begin) *client {
	if !begin.Resume || c.session.Latest() != nil {
		return c
	}
	hello := c.session.Hello
	var lost *seat
	rank := func(s *seat) (rank int) {
		was := s.client.session.Hello
		for _, merit := range []bool{was.Process == hello.Process, s.Begin.Authority == begin.Authority, s.Begin.Spectator == begin.Spectator, was.Build == hello.Build} {
			if rank *= 2; merit {
				rank++
			}
		}
		return rank
	}
	for _, old := range d.clients {
		s := old.latest()
		if old.conn != nil || old.instance != c.instance || s == nil || !s.inOpenPlay() || s.EndReason != wsr.EndCrash || s.Begin.Match != begin.Match {
			continue
		}
		// With nobody left to go on with, another process that resumes has loaded a save for a new play.
		goesOn := s.play.running() || old.session.Hello.Process == hello.Process || c.instance != 0
		if goesOn && (lost == nil || rank(s) > rank(lost) || rank(s) == rank(lost) && s.EndedAt > lost.EndedAt) {
			lost = s
		}
	}
	if lost == nil {
		return c
	}
	old := lost.client
	d.tell("%s is %s, which resumes %s.", c.name, old.name, lost.play)
	d.departed.add(c)
	d.clients = slices.DeleteFunc(d.clients, func(other *client) bool { return other == c })
	old.conn, old.slot, d.byConn[c.conn] = c.conn, c.slot, old
	old.session.Handle(old.conn, hello)
	return old
}
