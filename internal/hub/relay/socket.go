package relay

import (
	"net"
	"sync/atomic"
	"time"
)

// socket fails to read only once it is closed. pion/turn gives up at the first
// error, and on Windows anyone can cause one with an oversized packet.
type socket struct {
	net.PacketConn
	closed atomic.Bool
}

func (s *socket) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		n, from, err := s.PacketConn.ReadFrom(buffer)
		if err == nil || s.closed.Load() {
			return n, from, err
		}
		time.Sleep(time.Millisecond)
	}
}

func (s *socket) Close() error {
	s.closed.Store(true)
	return s.PacketConn.Close()
}
