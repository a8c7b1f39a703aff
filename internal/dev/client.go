package dev

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/ratelimit"
)

// maxOpenSeats bounds one game's matches that others have yet to play.
const maxOpenSeats = 256

// client is one game, and the game.Comparer of its session.
type client struct {
	desk    *desk
	session *game.Session
	name    string
	id      uint64
	// slot labels its metrics, and instance is 0 unless we launched it.
	slot, instance int
	// conn is nil once the game has sent its last line.
	conn        conn
	connectedAt time.Duration
	// seats are those of the session's matches.
	seats []*seat
	// lastPlay is the number of the latest play that it was in.
	lastPlay int
	pause    pause
	news     *ratelimit.Bucket
	// compared and missed count over all its matches, once for each other game.
	compared, missed uint64
}

func (d *desk) welcome(from conn, hello *gamesock.Hello) *client {
	c := &client{desk: d, id: rand.Uint64(), instance: from.Instance(), conn: from, connectedAt: d.now(), news: ratelimit.NewBucket(newsPerSecond/newsShare, newsBurst/newsShare)}
	for slices.ContainsFunc(d.clients, func(other *client) bool { return other.conn != nil && other.slot == c.slot }) {
		c.slot++
	}
	if c.instance == 0 {
		d.lastClient++
		c.name = fmt.Sprint("game-", d.lastClient)
	} else {
		c.name = d.instances[c.instance-1].nameConnection(c.instance)
	}
	cfg := d.session
	cfg.Player, cfg.Log = c.name, cfg.Log.With(zap.String("who", c.name))
	cfg.GameLog = func(text string) { d.session.GameLog(c.name + ": " + text) }
	c.session = game.NewSession(cfg, c)
	d.byConn[from], d.clients, d.newest = c, append(d.clients, c), hello
	d.host.Keep(hello.Build)
	about := strings.TrimSpace(fmt.Sprintf("%.80s %.80s", hello.Game, hello.Build))
	if hello.Process != 0 {
		about += fmt.Sprint(", pid ", hello.Process)
	}
	d.tell("%s connected: %s", c.name, about)
	return c
}

func (c *client) latest() *seat {
	if len(c.seats) == 0 {
		return nil
	}
	return c.seats[len(c.seats)-1]
}

func (c *client) seatOf(m *game.Match) *seat {
	at, _ := slices.BinarySearchFunc(c.seats, m.Serial, func(s *seat, serial int) int { return s.Serial - serial })
	return c.seats[at]
}

// tell keeps a game that floods from using up the others' lines.
func (c *client) tell(format string, args ...any) {
	if c.news.Take(c.desk.now(), 1) {
		c.desk.tell(format, args...)
	}
}

// Begin implements game.Comparer.
func (c *client) Begin(m *game.Match) {
	s := &seat{Match: m, client: c, begunAt: c.desk.now(), connectedAt: c.connectedAt}
	c.seats, m.Online = append(c.seats, s), true
	c.desk.seatAtBegin(s)
	s.updateHold()
}

// Tick implements game.Comparer.
func (c *client) Tick(_ *game.Match, frame *game.Frame) {
	s := c.latest()
	if s.play == nil {
		c.desk.seatAtFirstTick(s, frame.Tick)
	}
	s.take(frame)
}

// End implements game.Comparer.
func (c *client) End(m *game.Match) {
	switch s := c.seatOf(m); {
	case s.play == nil:
		s.release()
	case s.ticks > 0 && m.EndReason != wsr.EndStopped:
		c.tell("%s left %s after tick %d.", c.name, s.play, s.last)
	}
}

// Resume implements game.Comparer.
func (c *client) Resume(m *game.Match) {
	s := c.seatOf(m)
	if s.released = false; s.play != nil && s.play.concluded {
		*s, m.MissedStart = seat{Match: m, client: c, begunAt: c.desk.now(), connectedAt: c.desk.now()}, true
		c.desk.seatAtBegin(s)
	}
	s.updateHold()
}

// Stage implements game.Comparer.
func (c *client) Stage(m *game.Match) game.Stage {
	s := c.seatOf(m)
	// Only under --check may a game that is closing be kept for a verdict that slower ones could bring.
	if s.play != nil && (s.play.owesVerdict(s) || c.desk.check && !c.desk.stopped && s.ahead()) {
		return game.Deciding
	}
	return game.Expecting
}

// Forget implements game.Comparer.
func (c *client) Forget(m *game.Match) {
	c.seats = slices.DeleteFunc(c.seats, func(s *seat) bool { return s.Match == m })
}

// advance is given the memory for its details, and whether it is one game too many to remember.
func (c *client) advance(memory int, crowded bool) {
	c.session.Kept.SetLimit(memory)
	for i, s := range c.seats {
		if s.tend(); !s.running() && (crowded && c.conn == nil || len(c.seats)-i > maxOpenSeats) {
			s.evict()
		}
	}
	c.session.Advance()
	if c.desk.check && c.conn != nil {
		c.pace()
	}
}
