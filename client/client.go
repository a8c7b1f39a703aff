// Package client connects a Go game to the wsxd daemon.
//
// A game opens one [Client], calls [Client.Begin] for each match, describes every
// tick through [Client.State], and calls [Client.Poll] once a frame. No call
// fails or waits for the daemon, and without a daemon every call does nothing.
// All calls must come from one goroutine at a time.
package client

import (
	"cmp"
	"fmt"
	"os"
	"time"
)

const (
	defaultBufferBytes = 8 << 20
	minBufferBytes     = 16 << 10
	closeTimeout       = 2 * time.Second
)

// Options configure a Client. Only Game is required.
type Options struct {
	// Game and Build name the game and its version.
	Game, Build string
	// Env holds what may differ between machines, such as compiler flags.
	// Bundles show the values that differ.
	Env map[string]string
	// Address is "unix:PATH" or "tcp:127.0.0.1:PORT", and Token is the socket's
	// token. Without an Address, both come from WSXD_SOCKET and
	// WSXD_SOCKET_TOKEN, or else from the daemon's address file.
	Address, Token string
	// BufferBytes bounds what is queued for a slow daemon. Details may fill
	// three quarters of it, and one large state may come on top. Zero means 8 MiB.
	BufferBytes int
	// Wait makes calls wait for a slow daemon instead of shedding, for headless
	// runs. An absent daemon is never waited for. A replay always waits.
	Wait bool
	// Save and Load, if both are set, offer snapshots to a replay. Poll and Next
	// call them between ticks. Save returns the whole state after the last tick
	// sent, and may reuse its buffer. Load restores the state after tick, perhaps
	// in a new process that has only called Begin. Neither may poll or begin a match.
	Save func() ([]byte, error)
	Load func(tick uint32, data []byte) error
}

// Stats counts what did not reach the daemon.
type Stats struct {
	// ShedTicks were dropped whole, for want of room or of a daemon.
	ShedTicks uint64
	// ShedDetails were dropped, with their traces, while the hashes went out.
	ShedDetails uint64
	// ShedOther counts log lines, checks and packets dropped for want of room.
	ShedOther uint64
	// LostBytes were still queued when a connection ended.
	LostBytes uint64
	// Connections counts the connections made.
	Connections uint64
	// QueuedBytes wait for the socket now.
	QueuedBytes int
}

// Client is a game's connection to its daemon. It reconnects by itself, once a
// second, and resumes the match.
type Client struct {
	options   Options
	replaying bool
	closed    bool

	link      *link // nil without a daemon
	writable  bool  // false once a write failed; the link's last events may be unread
	dialing   chan *link
	nextDial  time.Time
	queue     queue
	unflushed int
	line      []byte // scratch for the line being built
	own       []byte // scratch for the record of the game's own JSON
	stream    stream
	stats     Stats
	complaint string // a misuse that the next Poll reports

	// Sent again on each new connection.
	joinLine, membersLine []byte

	replay replay
	match  match
	state  State
	probe  State // for checkpoints, since the tick's own description may be under way
	scopes scopes
	sites  map[uintptr]string // call sites of Trace
}

// Open connects to the daemon, if there is one. It takes at most a quarter of a
// second, or five seconds with Options.Wait.
func Open(options Options) *Client {
	c := &Client{options: options, sites: map[uintptr]string{}, replaying: os.Getenv("WSXD_REPLAY") == "1"}
	c.options.Wait = options.Wait || c.replaying
	c.options.BufferBytes = max(cmp.Or(options.BufferBytes, defaultBufferBytes), minBufferBytes)
	c.state.client, c.probe.client, c.queue.capacity = c, c, c.options.BufferBytes
	timeout := 250 * time.Millisecond
	if c.options.Wait {
		timeout = 5 * time.Second
	}
	l, err := dial(c.options, timeout)
	if err != nil {
		c.complaint = err.Error()
	}
	c.attach(l)
	return c
}

// Connected reports whether there is a daemon, as of the last Poll.
func (c *Client) Connected() bool { return c.link != nil }

// Replaying reports whether "wsxd replay" launched the game, which should then
// take its setup from EventReplay and its inputs from EventInput.
func (c *Client) Replaying() bool { return c.replaying }

// Stats returns the counts so far.
func (c *Client) Stats() Stats {
	stats := c.stats
	stats.QueuedBytes = c.queue.size
	return stats
}

// Close hands over what is queued, for at most two seconds or, with
// Options.Wait, for as long as that takes. It returns an error if there was a
// daemon and ticks or queued lines did not reach it. It does not call End.
func (c *Client) Close() error {
	if c.closed {
		return nil
	}
	c.closed = true
	if c.dialing != nil {
		if l := <-c.dialing; l != nil {
			l.close()
		}
		c.dialing = nil
	}
	if c.link != nil {
		var deadline time.Time
		if !c.options.Wait {
			deadline = time.Now().Add(closeTimeout)
		}
		c.serve(maxSearch)
		if c.settleRollback(urgent) && c.match.open {
			c.handOver()
		}
		if c.match.open && c.match.shed > 0 {
			// No end will tell of the last ones, and a daemon of any version takes a log line.
			c.send(append(c.match.appendShed([]byte(`{"type":"log","text":"the wsxd client shed ticks"`)), lineEnd...), urgent)
		}
		c.drain(deadline)
		if c.writable {
			c.link.finish(deadline)
		}
		c.detach()
	}
	if c.stats.Connections > 0 && c.stats.ShedTicks+c.stats.LostBytes > 0 {
		return fmt.Errorf("wsxd: %d ticks and %d queued bytes did not reach the daemon", c.stats.ShedTicks, c.stats.LostBytes)
	}
	return nil
}

// attach starts using a new connection, or after a failed attempt (nil) plans the next.
func (c *Client) attach(l *link) {
	c.nextDial = time.Now().Add(time.Second)
	if l == nil {
		return
	}
	c.link, c.writable = l, true
	c.stats.Connections++
	c.replay = newReplay(c.replaying)
	c.queue.grow(c.queue.capacity)
	c.stream.offered, c.stream.base = false, c.stream.base[:0]
	c.sendControl(helloLine(c.options, l.token))
	c.sendControl(c.joinLine)
	c.sendControl(c.membersLine)
	if c.match.open {
		c.match.Resume = c.match.Resume || c.match.started
		c.announceMatch()
		c.match.traceLost = true // its start was not recorded
	}
	c.Flush()
}

// breakLink gives up writing. Poll detaches once it has read the link's last event.
func (c *Client) breakLink() {
	c.writable = false
	c.stats.LostBytes += uint64(c.queue.size)
	c.queue.discard(c.queue.size)
}

func (c *Client) detach() {
	c.breakLink()
	c.link.close()
	c.link = nil
	c.nextDial = time.Now().Add(time.Second)
}

// redial looks for a daemon off the game's goroutine.
func (c *Client) redial() {
	if c.dialing == nil {
		if c.closed || time.Until(c.nextDial) > 0 {
			return
		}
		c.dialing = make(chan *link, 1)
		go func(result chan<- *link) {
			l, _ := dial(c.options, 250*time.Millisecond) // Open has reported a bad address
			result <- l
		}(c.dialing)
	}
	select {
	case l := <-c.dialing:
		c.dialing = nil
		c.attach(l)
	default:
	}
}
