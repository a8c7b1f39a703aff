package path

import (
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/pion/transport/v3/deadline"

	"github.com/wsxd/wsxd/internal/udp"
)

// mailbox is the net.PacketConn that QUIC and ICE get in place of a socket.
type mailbox struct {
	local     *net.UDPAddr
	write     func(to netip.AddrPort, packet []byte)
	letters   chan letter
	deadline  *deadline.Deadline
	closed    chan struct{}
	closeOnce sync.Once
}

type letter struct {
	from   *net.UDPAddr
	packet []byte
}

func newMailbox(capacity int, local *net.UDPAddr, write func(netip.AddrPort, []byte)) *mailbox {
	return &mailbox{
		local:    local,
		write:    write,
		letters:  make(chan letter, capacity),
		deadline: deadline.New(),
		closed:   make(chan struct{}),
	}
}

// post keeps packet for a reader, and reports whether there was room.
func (m *mailbox) post(from *net.UDPAddr, packet []byte) bool {
	select {
	case m.letters <- letter{from, packet}:
		return true
	default:
		return false
	}
}

func (m *mailbox) ReadFrom(buffer []byte) (int, net.Addr, error) {
	select {
	case next := <-m.letters:
		return copy(buffer, next.packet), next.from, nil
	case <-m.deadline.Done():
		return 0, nil, os.ErrDeadlineExceeded
	case <-m.closed:
		return 0, nil, net.ErrClosed
	}
}

// WriteTo never fails: to the layers above, a packet that cannot leave is a lost one.
func (m *mailbox) WriteTo(packet []byte, to net.Addr) (int, error) {
	m.write(udp.AddrPort(to), packet)
	return len(packet), nil
}

// Close ends reading, now and in future.
func (m *mailbox) Close() error {
	m.closeOnce.Do(func() { close(m.closed) })
	return nil
}

func (m *mailbox) SetReadDeadline(at time.Time) error {
	m.deadline.Set(at)
	return nil
}

func (m *mailbox) LocalAddr() net.Addr              { return m.local }
func (m *mailbox) SetDeadline(at time.Time) error   { return m.SetReadDeadline(at) }
func (m *mailbox) SetWriteDeadline(time.Time) error { return nil }

// Without these two, quic-go warns on standard error about buffer sizes.
func (m *mailbox) SetReadBuffer(int) error  { return nil }
func (m *mailbox) SetWriteBuffer(int) error { return nil }
