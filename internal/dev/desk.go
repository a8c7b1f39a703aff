// Package dev compares any number of games on one machine. Each has a game.Session, whose
// back end is here. A play is the games that are in one match at one time, and a seat is one game's part in it.
//
// All but Dev's methods run on the loop of a daemon.Host.
package dev

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/ratelimit"
)

const (
	// MaxGames bounds those that are connected.
	MaxGames = 128
	// maxClients also counts the games that have gone, and whose ticks others have yet to reach.
	maxClients = 4 * MaxGames
	// maxPlays bounds those that wait for an instance.
	maxPlays = 1024
	// fullShares is how many games get the whole of the memory for details. More share that much.
	fullShares = 4
	// Comings and goings are printed within this rate, which leaves the terminal's queue to findings.
	newsPerSecond, newsBurst = 50, 4 * MaxGames
	// One game gets this part of that.
	newsShare = 8
)

// host is what a desk needs of a daemon.Host.
type host interface {
	Address() userdir.Address
	Print(line string)
	Keep(build string)
	Redactor() *redact.Redactor
	Announce(*status.Finding)
	Backlogged() bool
	Write(session *game.Session, m *game.Match, draft *game.Draft, complete func(), written func(string, *bundle.Report))
}

// conn is a *gamesock.Conn.
type conn interface {
	game.Conn
	Instance() int
	Pause(bool)
}

// desk is all the games.
type desk struct {
	host    host
	session game.Config
	now     func() time.Duration
	// check holds a game back rather than lose what it sends.
	check bool
	news  *ratelimit.Bucket

	byConn    map[conn]*client
	clients   []*client
	instances []instance
	newest    *gamesock.Hello
	// plays holds the open ones, the oldest first.
	plays []*play
	// Games, plays and seats are each numbered from 1.
	lastClient, lastPlay, lastSerial int
	stopped                          bool
	// outOfStep holds the ids of which instances have played so many more than others that they no longer pair up.
	outOfStep []string

	ledger
	// closing waits for the recordings of games that have gone.
	closing sync.WaitGroup
}

func newDesk(h host, session game.Config, check bool, instances int) *desk {
	d := &desk{
		host: h, session: session, now: session.Now, check: check, news: ratelimit.NewBucket(newsPerSecond, newsBurst),
		byConn: map[conn]*client{}, instances: make([]instance, instances), lastClient: instances,
	}
	d.session.ReuseIDs = true
	d.session.NextSerial = func() int { d.lastSerial++; return d.lastSerial }
	return d
}

func (d *desk) tell(format string, args ...any) {
	if d.news.Take(d.now(), 1) {
		d.host.Print(fmt.Sprintf(format, args...))
	}
}

// Handle implements daemon.Guest.
func (d *desk) Handle(from *gamesock.Conn, messages []gamesock.Message) { d.handle(from, messages) }

func (d *desk) handle(from conn, messages []gamesock.Message) {
	c := d.byConn[from]
	for _, message := range messages {
		switch message := message.(type) {
		case *gamesock.Hello:
			c = d.welcome(from, message)
		case *gamesock.Begin:
			c = d.reunite(c, message)
		}
		c.session.Handle(from, message)
		if _, closed := message.(*gamesock.Closed); closed {
			delete(d.byConn, from)
			c.conn, c.pause = nil, pause{}
			d.tell("%s disconnected.", c.name)
		}
	}
	if d.check {
		for _, other := range d.byConn {
			if other == c || other.pause.holding {
				other.pace()
			}
		}
	}
}

// Advance implements daemon.Guest.
func (d *desk) Advance() (busy bool) {
	for i, p := range d.plays {
		if len(d.plays)-i > maxPlays {
			p.stopAwaiting()
		}
		p.advance()
	}
	d.plays = slices.DeleteFunc(d.plays, func(p *play) bool { return p.concluded })
	share := d.session.DetailMemory
	if keeping := count(d.clients, func(c *client) bool { return c.session.Kept.Bytes() > 0 }); keeping > fullShares {
		share = share / keeping * fullShares
	}
	for i, c := range d.clients {
		c.advance(share, len(d.clients)-i > maxClients)
	}
	d.clients = slices.DeleteFunc(d.clients, func(c *client) bool {
		gone := c.conn == nil && !c.session.Connected() && c.session.Finished() && !slices.ContainsFunc(c.seats, (*seat).inOpenPlay)
		if gone {
			d.retire(c)
		}
		return gone
	})
	return len(d.plays) > 0 || slices.ContainsFunc(d.clients, func(c *client) bool { return c.conn == nil })
}

func (d *desk) retire(c *client) {
	d.departed.add(c)
	d.closing.Go(c.session.Close)
}

// stop ends all play. What has been found is then written as soon as its evidence is in.
func (d *desk) stop() {
	d.stopped = true
	for _, c := range d.clients {
		c.session.Stop()
	}
}

func (d *desk) abandonPulls() {
	for _, c := range d.clients {
		c.session.AbandonPulls("wsxd was stopped before the game answered want-detail")
	}
}

// written reports whether no verdict or bundle is outstanding.
func (d *desk) written() bool {
	return !slices.ContainsFunc(d.plays, func(p *play) bool { return len(p.incidents) > 0 }) &&
		!slices.ContainsFunc(d.clients, func(c *client) bool { return slices.ContainsFunc(c.session.Matches, (*game.Match).Writing) })
}

// close waits for the disk.
func (d *desk) close() {
	for _, p := range d.plays {
		p.conclude()
	}
	d.plays = nil
	for _, c := range d.clients {
		d.closing.Go(c.session.Close)
	}
	d.closing.Wait()
}

func count[T any](list []T, holds func(T) bool) (n int) {
	for _, item := range list {
		if holds(item) {
			n++
		}
	}
	return n
}
