package dev

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/rules"
)

// play is the games that are in one match at one time.
type play struct {
	desk   *desk
	id     string
	number int
	// key makes its incidents unlike those of other plays.
	key   uint64
	seats []*seat
	// incidents are those whose bundles have not all gone to be written.
	incidents []*incident
	// desync describes the earliest, which was at desyncTick.
	desync     string
	desyncTick model.Tick
	// announced and shown hold the ticks whose verdicts and whose findings were printed.
	announced, shown []model.Tick
	// hurried is set once it waits for no instance.
	hurried, concluded bool
}

// seat is one game's match.
type seat struct {
	*game.Match
	client *client
	// play is nil while it is not known which it belongs to.
	play                 *play
	begunAt, connectedAt time.Duration
	pairs                []*pair
	hashes               hashes

	// ticks counts the final ones, from first to last, which came at tickAt.
	ticks       uint64
	first, last model.Tick
	tickAt      time.Duration
	// common spans the ticks that were compared with anyone, the latest when the game had played for comparedAt.
	common     span
	comparedAt time.Duration
	// reported holds the ticks of the desyncs that the game is told of.
	reported []model.Tick

	holding
	released bool
	// shown is how it stood when its play was concluded.
	shown *status.Peer
}

// pair is the comparison of two seats with the same hash version. The first is the Comparison's ours.
type pair struct {
	rules.Comparison
	seats [2]*seat
	// common spans the ticks compared, and missed counts those that one side no longer had.
	common span
	missed uint64
}

func (p *pair) other(s *seat) *seat {
	if p.seats[0] == s {
		return p.seats[1]
	}
	return p.seats[0]
}

func (s *seat) pairWith(other *seat) *pair {
	if at := slices.IndexFunc(s.pairs, func(p *pair) bool { return p.other(s) == other }); at >= 0 {
		return s.pairs[at]
	}
	return nil
}

func (s *seat) running() bool    { return s.EndReason == "" }
func (s *seat) hasLeft() bool    { return !s.running() && s.ticks > 0 }
func (s *seat) inOpenPlay() bool { return s.play != nil && !s.play.concluded }

func (p *play) String() string { return fmt.Sprintf("play %d of %.80q", p.number, p.id) }
func (p *play) running() bool  { return slices.ContainsFunc(p.seats, (*seat).running) }

func (p *play) names(chosen func(*seat) bool) string {
	var names []string
	for _, s := range p.seats {
		if chosen(s) {
			names = append(names, s.client.name)
		}
	}
	return listNames(names)
}

func listNames(names []string) string {
	const most = 4
	if len(names) > most {
		return fmt.Sprintf("%s and %d others", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}

// add takes a seat that has had no tick.
func (p *play) add(s *seat) {
	s.client.tell("%s began %s.", s.client.name, p)
	var otherVersion, otherMods *seat
	for _, other := range p.seats {
		if other.Begin.HashVersion != s.Begin.HashVersion {
			otherVersion = other
			continue
		}
		both := &pair{seats: [2]*seat{other, s}}
		both.List, both.Components = other.Begin.Contributors, other.Begin.Components
		if both.WithMods = compare.SameContributors(other.Begin.Contributors, s.Begin.Contributors); !both.WithMods {
			otherMods = other
		}
		if other.ticks > 0 && !other.MissedStart {
			both.Starts = []model.Tick{other.first}
		}
		other.pairs, s.pairs = append(other.pairs, both), append(s.pairs, both)
	}
	if otherVersion != nil {
		s.client.tell("%s has hash version %d and %s has %d, so they are not compared.", s.client.name, s.Begin.HashVersion, otherVersion.client.name, otherVersion.Begin.HashVersion)
	}
	if otherMods != nil {
		s.client.tell("%s and %s list other contributors, so their mods hashes are not compared.", s.client.name, otherMods.client.name)
	}
	p.seats, s.play, s.client.lastPlay = append(p.seats, s), p, p.number
}

// take compares a tick with all who had it first, so that each pair sees its common ticks rising.
func (s *seat) take(frame *game.Frame) {
	tick := frame.Tick
	if s.ticks++; s.ticks == 1 {
		s.start(tick)
	}
	s.last, s.tickAt = tick, s.client.desk.now()
	s.hashes.add(tick, &frame.State)
	for _, p := range s.pairs {
		if other := p.other(s); other.ticks > 0 && other.last >= tick {
			p.compare(tick, s, &frame.State)
		}
	}
	for _, open := range s.play.incidents {
		if open.tick == tick {
			open.hear(s)
		}
	}
	s.noteState(frame.Sent.State)
}

func (s *seat) start(tick model.Tick) {
	s.first = tick
	s.client.desk.notePlayed(s.client)
	for _, p := range s.pairs {
		if !s.MissedStart {
			p.Starts = append(p.Starts, tick)
		}
	}
}

func (p *pair) compare(tick model.Tick, s *seat, state *model.State) {
	other, totals := p.other(s), &s.client.desk.ledger
	theirs, dropped := other.hashes.at(tick)
	if theirs == nil {
		if dropped {
			p.missed++
			totals.missed++
			s.client.missed++
			other.client.missed++
		}
		return
	}
	if s != p.seats[0] {
		state, theirs = theirs, state
	}
	before := p.common
	p.common.add(tick)
	totals.compared++
	for _, side := range p.seats {
		side.common.add(tick)
		side.comparedAt = side.Played
		side.client.compared++
	}
	if p.Add(tick, state, theirs) {
		s.play.part(p, before)
	}
}

func (p *play) advance() {
	p.incidents = slices.DeleteFunc(p.incidents, (*incident).advance)
	needed, resumeWithin := len(p.incidents) > 0, game.ReconnectGrace
	if p.running() {
		resumeWithin = crashKept
	}
	for _, s := range p.seats {
		if s.running() || !s.released && (len(p.incidents) > 0 || s.crashedWithin(resumeWithin) || s.ahead() || p.mayGrow(s)) {
			needed = true
		} else {
			s.release()
		}
	}
	if !needed {
		p.conclude()
	}
}

func (s *seat) crashedWithin(limit time.Duration) bool {
	d := s.client.desk
	return s.EndReason == wsr.EndCrash && !d.stopped && d.now()-s.EndedAt < limit
}

// release frees what was kept for comparing. Its figures stay.
func (s *seat) release() {
	if !s.released {
		s.released = true
		s.hashes.clear()
		s.client.session.Release(s.Match)
	}
}

// evict releases a seat that is over a bound. Those who come to its ticks count them as missed.
func (s *seat) evict() {
	if s.play == nil || len(s.play.incidents) == 0 {
		s.release()
	}
}

func (p *play) conclude() {
	p.concluded = true
	if slices.ContainsFunc(p.seats, func(s *seat) bool { return s.TickLines > 0 }) {
		done := p.account()
		p.desk.enter(done)
		p.seats[0].client.tell("End of %s. %s", p, done.summary)
	}
	// A game's latest seat would otherwise keep all the others' sessions in memory.
	for _, s := range p.seats {
		s.shown, s.pairs = new(s.describe()), nil
	}
	p.seats = nil
}
