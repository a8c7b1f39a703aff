package relay

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/udp"
)

const (
	// A connection has entryTime to get an allocation, and from then on counts as that.
	entryTime          = 10 * time.Second
	maxEntering        = 1024
	maxEnteringPerHost = 64
	// stalledTime is how long a client may take nothing. Its links ride out as much.
	stalledTime = 45 * time.Second
	// farewellTime lets the answer to a client's last request out.
	farewellTime = time.Second
	acceptPause  = 100 * time.Millisecond
)

// stream is a client's TCP or TLS connection, as the socket that pion/turn reads.
type stream struct {
	net.Conn
	frames *bufio.Reader
	// entered stops counting it as entering, and end closes it.
	entered, end func()
}

func (s *stream) ReadFrom(buffer []byte) (int, net.Addr, error) {
	n, err := udp.ReadFrame(s.frames, buffer)
	if err != nil {
		s.end()
	}
	return n, s.RemoteAddr(), err
}

// WriteTo may wait, which holds up this client alone.
func (s *stream) WriteTo(packet []byte, _ net.Addr) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(stalledTime))
	n, err := s.Write(packet)
	if err != nil {
		s.end()
	}
	return n, err
}

// endAt gives the connection the life of its allocation. A nil stream stands for UDP.
func (s *stream) endAt(at time.Time) {
	if s != nil {
		_ = s.SetReadDeadline(at)
	}
}

func (s *Server) acceptStreams(listener net.Listener) {
	context.AfterFunc(s.ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			go s.serveStream(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(acceptPause)
		}
	}
}

// serveStream gives a connection a pion/turn of its own, which frees the allocation when reading fails.
func (s *Server) serveStream(raw net.Conn) {
	ctx, end := context.WithCancel(s.ctx)
	defer end()
	context.AfterFunc(ctx, func() { _ = raw.Close() })
	entered, ok := s.enter(hostKey(udp.AddrPort(raw.RemoteAddr()).Addr()))
	if !ok {
		s.refused.connections.Add(1)
		return
	}
	defer entered()
	conn, err := s.open(raw)
	if err != nil {
		return
	}
	client := &stream{Conn: conn, frames: bufio.NewReader(conn), entered: entered, end: end}
	l := newListener(s, client, 1)
	l.stream = client
	if _, err := s.newTURN(l); err == nil {
		<-ctx.Done()
	}
}

// enter counts a connection without an allocation, until entered is called.
func (s *Server) enter(host netip.Addr) (entered func(), ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.enteringTotal >= maxEntering || s.entering[host] >= maxEnteringPerHost {
		return nil, false
	}
	s.enteringTotal++
	s.entering[host]++
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.enteringTotal--
		if s.entering[host]--; s.entering[host] == 0 {
			delete(s.entering, host)
		}
	}), true
}
