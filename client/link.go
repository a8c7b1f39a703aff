package client

import (
	"bufio"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	maxLine       = 24 << 20
	unreadEvents  = 256
	readChunkSize = 64 << 10
)

type socket interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
	SetWriteBuffer(int) error
}

// link is one connection. A goroutine reads and parses. The game's goroutine
// writes, so that a crash of the game loses nothing that it flushed.
type link struct {
	socket  socket
	token   string
	events  chan Event // closed when the connection has ended
	done    chan struct{}
	streams atomic.Bool // the daemon offers the state stream

	// The arguments and results of attempt, kept here so that a write allocates nothing.
	raw      syscall.RawConn
	attempt  func(fd uintptr)
	pending  []byte
	written  int
	writeErr error
}

// dial returns nil and no error when there is no daemon.
func dial(options Options, timeout time.Duration) (*link, error) {
	address, fallback, token := findDaemon(options)
	l, err := dialAt(address, token, options, timeout)
	if l == nil && err == nil {
		return dialAt(fallback, token, options, timeout)
	}
	return l, err
}

func dialAt(address, token string, options Options, timeout time.Duration) (*link, error) {
	if address == "" {
		return nil, nil
	}
	network, target, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialTimeout(network, target, timeout)
	if err != nil {
		return nil, nil
	}
	l := &link{token: token, events: make(chan Event, unreadEvents), done: make(chan struct{})}
	if err := l.adopt(conn); err != nil {
		conn.Close()
		return nil, err
	}
	if !options.Wait {
		_ = l.socket.SetWriteBuffer(options.BufferBytes / 2) // a wish: the system caps it
	}
	go l.read()
	return l, nil
}

func (l *link) adopt(conn net.Conn) (err error) {
	var ok bool
	if l.socket, ok = conn.(socket); !ok {
		return errors.ErrUnsupported
	}
	if l.raw, err = l.socket.SyscallConn(); err != nil {
		return err
	}
	l.attempt = func(fd uintptr) { l.written, l.writeErr = writeNow(fd, l.pending) }
	return makeNonblocking(l.raw)
}

func (l *link) read() {
	defer close(l.events)
	lines := bufio.NewScanner(l.socket)
	lines.Buffer(make([]byte, readChunkSize), maxLine)
	for lines.Scan() {
		event, ok := parseEvent(lines.Bytes())
		if !ok {
			continue
		}
		if event.Kind == EventConnected {
			l.streams.Store(offersStream(event.Line))
		}
		select {
		case l.events <- event:
		case <-l.done:
			return
		}
	}
}

// tryWrite writes what the socket takes at once, which may be nothing.
func (l *link) tryWrite(data []byte) (int, error) {
	l.pending = data
	if err := l.raw.Control(l.attempt); err != nil {
		return 0, err
	}
	return l.written, l.writeErr
}

// write waits until the deadline, or for ever if that is zero.
func (l *link) write(data []byte, deadline time.Time) (int, error) {
	if err := l.socket.SetWriteDeadline(deadline); err != nil {
		return 0, err
	}
	return l.socket.Write(data)
}

// finish waits for the daemon to read everything and close. Closing a TCP
// socket with unread replies would reset it and could lose the last lines.
func (l *link) finish(deadline time.Time) {
	if l.socket.CloseWrite() != nil || l.socket.SetReadDeadline(deadline) != nil {
		return
	}
	for open := true; open; {
		_, open = <-l.events
	}
}

func (l *link) close() {
	close(l.done)
	l.socket.Close()
}
