package turn

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/wsxd/wsxd/internal/udp"
)

const (
	streamQueue     = 256
	streamDialTime  = 10 * time.Second
	streamCloseTime = 100 * time.Millisecond
)

// stream reaches a TURN server over TCP or TLS, for networks that block UDP.
type stream struct {
	conn  net.Conn
	queue chan []byte
	// ctx ends when reading fails.
	ctx context.Context
	end context.CancelFunc
}

func dialStream(ctx context.Context, url URL, address netip.AddrPort) (*stream, error) {
	ctx, cancel := context.WithTimeout(ctx, streamDialTime)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if url.TLS {
		dial = (&tls.Dialer{Config: &tls.Config{ServerName: url.Host, MinVersion: tls.VersionTLS12}}).DialContext
	}
	conn, err := dial(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	s := &stream{conn: conn, queue: make(chan []byte, streamQueue)}
	s.ctx, s.end = context.WithCancel(context.Background())
	return s, nil
}

func (s *stream) read(receive func(packet []byte)) {
	defer s.end()
	frames := bufio.NewReader(s.conn)
	buffer := make([]byte, 128<<10) // more than any frame
	for {
		n, err := udp.ReadFrame(frames, buffer)
		if err != nil {
			return
		}
		receive(buffer[:n])
	}
}

func (s *stream) write() {
	defer s.conn.Close()
	for {
		select {
		case packet := <-s.queue:
			if _, err := s.conn.Write(packet); err != nil {
				return
			}
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *stream) send(packet []byte) error {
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

// close gives the last packets a moment; both goroutines then fail and end.
func (s *stream) close() { _ = s.conn.SetDeadline(time.Now().Add(streamCloseTime)) }
