package gamesock

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A game that does not read loses errors and packets beyond sheddableQueue
	// bytes, which leaves room for its verdicts.
	sheddableQueue = 1 << 20
	maxQueue       = 4 << 20

	flushTime  = 5 * time.Second
	hangUpTime = 100 * time.Millisecond
)

// Conn is one game's connection. Its methods never block, are safe from any
// goroutine, and do nothing on a nil or closed Conn.
type Conn struct {
	socket net.Conn
	// process and joined are set before the Conn is among its server's games.
	instance, process int
	joined            time.Time
	// waiting is set while the reader has run out of input.
	waiting atomic.Bool
	// read closes when the last message has been handed over.
	read chan struct{}
	wake chan struct{}

	mu       sync.Mutex
	queue    []byte
	inFlight int
	closing  bool
	broken   bool
	// unpaused is set during a pause, and closes at its end.
	unpaused chan struct{}
}

func newConn(socket net.Conn) *Conn {
	return &Conn{socket: socket, read: make(chan struct{}), wake: make(chan struct{}, 1)}
}

// Send queues a reply. It returns false if that was dropped, because the
// connection is closed or the game is not reading.
func (c *Conn) Send(reply Reply) bool {
	if c == nil {
		return false
	}
	room := maxQueue
	switch reply.(type) {
	case Error, SendPacket, Keep, wantWhole:
		room = sheddableQueue
	}
	text, err := encode(reply)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || c.closing || c.broken || len(c.queue)+c.inFlight >= room {
		return false
	}
	c.queue = append(c.queue, text...)
	c.wakeWriter()
	return true
}

// Reject answers a line with an error.
func (c *Conn) Reject(line uint64, err error) bool {
	return c.Send(Error{Line: line, Message: err.Error()})
}

// Close closes the connection once the queued replies are written, or the game
// has left them unread for some seconds.
func (c *Conn) Close() { c.closeWithin(flushTime) }

func (c *Conn) closeWithin(limit time.Duration) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
	c.unpause()
	_ = c.socket.SetWriteDeadline(time.Now().Add(limit)) // fails only when closed
	c.wakeWriter()
}

func (c *Conn) wakeWriter() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// writeReplies runs until Close. A failed write leaves the socket open, since
// the last lines of a game that has gone are still to be read.
func (c *Conn) writeReplies() {
	for range c.wake {
		c.mu.Lock()
		replies, closing := c.queue, c.closing
		c.queue, c.inFlight = nil, len(replies)
		c.mu.Unlock()

		var err error
		if len(replies) > 0 {
			_, err = c.socket.Write(replies)
		}
		if closing {
			return
		}
		c.mu.Lock()
		c.inFlight, c.broken = 0, c.broken || err != nil
		c.mu.Unlock()
	}
}

// hangUp closes the sending side first and lets the game notice, since closing
// with input unread resets the connection, and may take the last reply with it.
func (c *Conn) hangUp() {
	defer c.socket.Close()
	select {
	case <-c.read:
	case <-time.After(hangUpTime): // closed while the game is still sending
		return
	}
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok && socket.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(hangUpTime))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

// source is the reading side of a Conn.
type source struct{ *Conn }

func (s *source) Read(buffer []byte) (int, error) {
	s.waiting.Store(true)
	defer s.waiting.Store(false)
	return s.socket.Read(buffer)
}
