package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/pion/turn/v3"
)

const (
	streamQueue     = 256
	streamDialTime  = 10 * time.Second
	streamCloseTime = 100 * time.Millisecond
)

// serverStream reaches a TURN server over TCP or TLS, for networks that block UDP.
type serverStream struct {
	conn  net.Conn
	queue chan []byte
	// ended is closed when reading fails.
	ended chan struct{}
}

func dialStream(ctx context.Context, s *server, address netip.AddrPort) (*serverStream, error) {
	ctx, cancel := context.WithTimeout(ctx, streamDialTime)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if s.target.tls {
		dial = (&tls.Dialer{Config: &tls.Config{ServerName: s.target.host, MinVersion: tls.VersionTLS12}}).DialContext
	}
	conn, err := dial(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	stream := &serverStream{conn: conn, queue: make(chan []byte, streamQueue), ended: make(chan struct{})}
	s.helpers.Go(stream.write)
	s.helpers.Go(func() {
		stream.read(s.receive)
		notify(s.wake)
	})
	return stream, nil
}

func (s *serverStream) read(receive func(packet []byte)) {
	defer close(s.ended)
	frames := turn.NewSTUNConn(s.conn)
	buffer := make([]byte, 128<<10) // more than any frame
	for {
		n, _, err := frames.ReadFrom(buffer)
		if err != nil || n == 0 {
			return
		}
		receive(buffer[:n])
	}
}

func (s *serverStream) write() {
	defer s.conn.Close()
	for {
		select {
		case packet := <-s.queue:
			if _, err := s.conn.Write(packet); err != nil {
				return
			}
		case <-s.ended:
			return
		}
	}
}

func (s *serverStream) send(packet []byte) error {
	// On a stream, frames are padded to four bytes.
	padded := make([]byte, (len(packet)+3)&^3)
	copy(padded, packet)
	select {
	case s.queue <- padded:
		return nil
	default:
		return errors.New("the connection to the TURN server is stalled")
	}
}

func (s *serverStream) broken() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// close gives the last packets a moment; both goroutines then fail and end.
func (s *serverStream) close() { _ = s.conn.SetDeadline(time.Now().Add(streamCloseTime)) }
