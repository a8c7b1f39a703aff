package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pionnet "github.com/pion/transport/v3"

	"github.com/wsxd/wsxd/internal/udp"
)

const (
	socketBuffer = 2 << 20
	// errorPause is the wait after a failed read.
	errorPause = 10 * time.Millisecond
	// addressesMaxAge spares the system a query for each peer.
	addressesMaxAge = time.Second
	// maxAddresses is for each family: hosts with many virtual interfaces must not crowd out the rest.
	maxAddresses = 6
)

var (
	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

	errBeyondLoopback = errors.New("the lobby is on loopback, so nothing is sent beyond this machine")
)

// socket is the transport's UDP port, in both IP families.
type socket struct {
	network      pionnet.Net // nil for the machine's
	loopbackOnly bool
	// v4 and v6 are the same dual-stack socket unless loopbackOnly. v6 may be nil.
	v4, v6    *udp.Conn
	port      uint16
	impairer  *impairer // nil without impairment
	bytesSent atomic.Uint64
	readers   sync.WaitGroup

	mu          sync.Mutex
	addresses   []netip.Addr
	addressesAt time.Time
}

func openSocket(config Config, impaired *atomic.Uint64) (*socket, error) {
	if config.Port < 0 || config.Port > 65535 {
		return nil, fmt.Errorf("UDP port %d is not between 0 and 65535", config.Port)
	}
	s := &socket{network: config.Net, loopbackOnly: config.LoopbackOnly}
	first := netip.IPv4Unspecified()
	if s.loopbackOnly {
		first = loopback4
	}
	var err error
	if s.v4, err = s.listen(first, uint16(config.Port)); err != nil {
		return nil, fmt.Errorf("opening UDP port %d: %w", config.Port, err)
	}
	s.port = udp.AddrPort(s.v4.LocalAddr()).Port()
	s.v6 = s.v4
	if s.loopbackOnly {
		// Only a server on ::1 needs this one, so it is no error to go without.
		s.v6, _ = s.listen(netip.IPv6Loopback(), s.port)
	}
	if config.Impair.active() {
		s.impairer = newImpairer(config.Impair, s.write, impaired)
	}
	return s, nil
}

func (s *socket) listen(ip netip.Addr, port uint16) (*udp.Conn, error) {
	conn, err := udp.Listen(s.network, ip, port, errorPause)
	if err != nil {
		return nil, err
	}
	// A smaller buffer than asked for costs only speed.
	_ = conn.SetReadBuffer(socketBuffer)
	return conn, nil
}

func (s *socket) conns() []*udp.Conn {
	if s.v6 == nil || s.v6 == s.v4 {
		return []*udp.Conn{s.v4}
	}
	return []*udp.Conn{s.v4, s.v6}
}

// start calls receive for each packet, which is valid only during the call.
func (s *socket) start(receive func(from netip.AddrPort, packet []byte)) {
	for _, conn := range s.conns() {
		s.readers.Go(func() {
			buffer := make([]byte, 64<<10)
			for {
				n, from, err := conn.ReadFrom(buffer)
				if err != nil {
					return
				}
				receive(udp.AddrPort(from), buffer[:n])
			}
		})
	}
}

// reaches reports whether packets may be sent to ip.
func (s *socket) reaches(ip netip.Addr) bool { return !s.loopbackOnly || ip.IsLoopback() }

// Resolve leaves out the addresses that we may not contact.
func (s *socket) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	ips, err := udp.Resolve(ctx, host)
	if ips = slices.DeleteFunc(ips, func(ip netip.Addr) bool { return !s.reaches(ip) }); len(ips) == 0 {
		return nil, cmp.Or(err, errBeyondLoopback)
	}
	return ips, nil
}

func (*socket) Relays() bool { return false }

// Send does not keep packet.
func (s *socket) Send(to netip.AddrPort, packet []byte) error {
	if !s.reaches(to.Addr()) {
		return errBeyondLoopback
	}
	s.bytesSent.Add(uint64(len(packet)))
	if s.impairer != nil {
		s.impairer.send(to, packet)
		return nil
	}
	return s.write(to, packet)
}

func (s *socket) write(to netip.AddrPort, packet []byte) error {
	conn := s.v4
	if to.Addr().Is6() {
		conn = s.v6
	}
	if conn == nil {
		return errors.New("this machine has no IPv6")
	}
	_, err := conn.WriteTo(packet, net.UDPAddrFromAddrPort(to))
	return err
}

// hostAddresses returns where the port can be reached without a NAT in between.
func (s *socket) hostAddresses() []netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.loopbackOnly && time.Since(s.addressesAt) > addressesMaxAge {
		s.addresses, s.addressesAt = s.interfaceAddresses(), time.Now()
	}
	if len(s.addresses) == 0 {
		return []netip.Addr{loopback4}
	}
	return s.addresses
}

func (s *socket) interfaceAddresses() []netip.Addr {
	var v4, v6 []netip.Addr
	for _, ip := range udp.InterfaceAddresses(s.network) {
		switch {
		case ip.IsLoopback():
		case ip.Is4():
			v4 = append(v4, ip)
		default:
			v6 = append(v6, ip)
		}
	}
	return slices.Concat(v4[:min(len(v4), maxAddresses)], v6[:min(len(v6), maxAddresses)])
}

func (s *socket) close() {
	if s.impairer != nil {
		s.impairer.close()
	}
	for _, conn := range s.conns() {
		_ = conn.Close()
	}
	s.readers.Wait()
}
