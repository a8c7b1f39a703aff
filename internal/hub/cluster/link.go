package cluster

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/lobbylink"
)

const (
	// A link says something each reportEvery, and is dead after linkSilence.
	reportEvery = time.Second
	linkSilence = 5 * time.Second
	// reportGap lets a busy hub's news gather into few writes.
	reportGap = 10 * time.Millisecond
	// window bounds the bytes of lobby messages under way. The rest wait where members
	// take turns, and not in the sockets' buffers, where all would wait for one.
	window = 256 << 10
	// maxReport has room for all levels too.
	maxReport = 32 << 20
)

// report is one line of JSON on a link. Unknown members and kinds are ignored.
type report struct {
	Lobbies []json.RawMessage `json:"lobbies,omitempty"`
	// Sent counts the bytes of all lobby messages so far, and Took is the last Sent that was dealt with.
	Sent int64 `json:"sent,omitempty"`
	Took int64 `json:"took,omitempty"`
	// Levels are the sender's that have changed; at first, all.
	Levels []count `json:"levels,omitempty"`
	Events []count `json:"events,omitempty"`
	// Struck says that the receiver is not on the sender's roll.
	Struck bool `json:"struck,omitempty"`
}

// link is the connection to one other hub.
type link struct {
	hub     string
	lobbies lobbylink.Link
	end     context.CancelFunc
	wake    chan struct{}
	// sent is the writer's own. The reader notes how much of it they took, and how much of theirs we did.
	sent             int64
	theyTook, weTook atomic.Int64

	// The cluster's mu guards the rest. These are to be sent:
	changed map[Key]bool
	events  map[Key]int64
	// and these were received.
	levels   map[Key]int64
	struckUs bool
}

func (c *Cluster) newLink(hub string, end context.CancelFunc) *link {
	l := &link{hub: hub, end: end, wake: make(chan struct{}, 1), changed: map[Key]bool{}, events: map[Key]int64{}, levels: map[Key]int64{}}
	l.lobbies = c.lobbies.NewLink(func() { nudge(l.wake) })
	return l
}

// runLink returns when the link has ended. end must break conn.
func (c *Cluster) runLink(ctx context.Context, end context.CancelFunc, hub string, conn net.Conn) {
	l := c.newLink(hub, end)
	c.attach(l)
	var writer sync.WaitGroup
	writer.Go(func() {
		defer end()
		c.writeReports(ctx, l, conn)
	})
	err := c.readReports(l, conn)
	end()
	writer.Wait()
	c.detach(l)
	c.config.Log.Debug("a link to a hub ended", zap.String("hub", hub), zap.Error(err))
}

func (c *Cluster) attach(l *link) {
	c.mu.Lock()
	if old := c.links[l.hub]; old != nil {
		old.end()
	}
	c.links[l.hub] = l
	for key := range c.levels {
		l.changed[key] = true
	}
	c.mu.Unlock()
	nudge(c.look) // it may be new on the roll
	c.chooseHomes()
}

func (c *Cluster) detach(l *link) {
	c.mu.Lock()
	if c.links[l.hub] == l {
		delete(c.links, l.hub)
	}
	c.mu.Unlock()
	l.lobbies.Close()
	c.chooseHomes()
}

func (c *Cluster) writeReports(ctx context.Context, l *link, conn net.Conn) {
	for lines := json.NewEncoder(conn); ; {
		next := c.nextReport(l)
		_ = conn.SetWriteDeadline(time.Now().Add(linkSilence))
		if ctx.Err() != nil || lines.Encode(next) != nil {
			return
		}
		time.Sleep(reportGap)
		select {
		case <-ctx.Done():
		case <-l.wake:
		case <-time.After(reportEvery):
		}
	}
}

func (c *Cluster) nextReport(l *link) report {
	var messages []json.RawMessage
	if room := window - (l.sent - l.theyTook.Load()); room > 0 {
		messages = l.lobbies.Take(int(room))
	}
	for _, message := range messages {
		l.sent += int64(len(message))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, known := c.find(l.hub)
	next := report{Lobbies: messages, Sent: l.sent, Took: l.weTook.Load(), Struck: !known}
	for key := range l.changed {
		next.Levels = append(next.Levels, count{key, c.levels[key]})
	}
	for key, times := range l.events {
		next.Events = append(next.Events, count{key, times})
	}
	l.changed, l.events = map[Key]bool{}, map[Key]int64{}
	return next
}

func (c *Cluster) readReports(l *link, conn net.Conn) error {
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxReport)
	for conn.SetReadDeadline(time.Now().Add(linkSilence)) == nil && lines.Scan() {
		if err := c.takeReport(l, lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (c *Cluster) takeReport(l *link, line []byte) error {
	var news report
	if err := json.Unmarshal(line, &news); err != nil {
		return err
	}
	c.mu.Lock()
	for _, level := range news.Levels {
		setLevel(l.levels, level.Key, level.N)
	}
	l.struckUs = news.Struck // the next roll call acts on it
	c.mu.Unlock()
	for _, event := range news.Events {
		c.hear(event)
	}
	for _, message := range news.Lobbies {
		if err := l.lobbies.Receive(message); err != nil {
			return err
		}
	}
	l.weTook.Store(news.Sent)
	if room := l.theyTook.Swap(news.Took) != news.Took; room || len(news.Lobbies) > 0 {
		nudge(l.wake)
	}
	return nil
}
