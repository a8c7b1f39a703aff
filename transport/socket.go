package transport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pionnet "github.com/pion/transport/v3"
	"github.com/pion/transport/v3/stdnet"
)

const (
	socketBuffer = 2 << 20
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
	v4, v6    net.PacketConn
	port      uint16
	impairer  *impairer // nil without impairment
	bytesSent atomic.Uint64
	closed    atomic.Bool
	readers   sync.WaitGroup

	mu          sync.Mutex
	addresses   []netip.Addr
	addressesAt time.Time
}

func openSocket(config Config, drops *dropCounts) (*socket, error) {
	if config.Port < 0 || config.Port > 65535 {
		return nil, fmt.Errorf("UDP port %d is not between 0 and 65535", config.Port)
	}
	s := &socket{network: config.Net, loopbackOnly: config.LoopbackOnly}
	first := net.IPv4zero
	if s.loopbackOnly {
		first = loopback4.AsSlice()
	}
	var err error
	if s.v4, err = s.listen(first, config.Port); err != nil {
		return nil, fmt.Errorf("opening UDP port %d: %w", config.Port, err)
	}
	s.port = addrPortOf(s.v4.LocalAddr()).Port()
	s.v6 = s.v4
	if s.loopbackOnly {
		// Only a server on ::1 needs this one, so it is no error to go without.
		s.v6, _ = s.listen(net.IPv6loopback, int(s.port))
	}
	if config.Impair.active() {
		s.impairer = newImpairer(config.Impair, s.write, drops)
	}
	return s, nil
}

func (s *socket) listen(ip net.IP, port int) (net.PacketConn, error) {
	network := s.network
	if network == nil {
		network = &stdnet.Net{}
	}
	conn, err := network.ListenUDP("udp", &net.UDPAddr{IP: ip, Port: port})
	if err != nil {
		return nil, err
	}
	// A smaller buffer than asked for costs only speed.
	_ = conn.SetReadBuffer(socketBuffer)
	return conn, nil
}

func (s *socket) conns() []net.PacketConn {
	if s.v6 == nil || s.v6 == s.v4 {
		return []net.PacketConn{s.v4}
	}
	return []net.PacketConn{s.v4, s.v6}
}

// start calls receive for each packet, which is valid only during the call.
func (s *socket) start(receive func(from netip.AddrPort, packet []byte)) {
	for _, conn := range s.conns() {
		s.readers.Go(func() {
			buffer := make([]byte, 64<<10)
			for !s.closed.Load() {
				if n, from, err := conn.ReadFrom(buffer); err == nil {
					receive(addrPortOf(from), buffer[:n])
				} else if !s.closed.Load() {
					// Errors pass, as when a network goes away and returns.
					time.Sleep(10 * time.Millisecond)
				}
			}
		})
	}
}

// reaches reports whether packets may be sent to ip.
func (s *socket) reaches(ip netip.Addr) bool { return !s.loopbackOnly || ip.IsLoopback() }

// send does not keep packet.
func (s *socket) send(to netip.AddrPort, packet []byte) error {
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
	network := s.network
	if network == nil {
		current, err := stdnet.NewNet()
		if err != nil {
			return nil
		}
		network = current
	}
	interfaces, _ := network.Interfaces()
	var v4, v6 []netip.Addr
	for _, nic := range interfaces {
		addresses, _ := nic.Addrs()
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			switch ip := prefix.Addr().Unmap(); {
			case err != nil || nic.Flags&net.FlagUp == 0 || ip.IsLoopback() || !usableAddress(ip):
			case ip.Is4():
				v4 = append(v4, ip)
			default:
				v6 = append(v6, ip)
			}
		}
	}
	return slices.Concat(v4[:min(len(v4), maxAddresses)], v6[:min(len(v6), maxAddresses)])
}

func (s *socket) close() {
	if s.impairer != nil {
		s.impairer.close()
	}
	s.closed.Store(true)
	for _, conn := range s.conns() {
		_ = conn.Close()
	}
	s.readers.Wait()
}

// usableAddress rules out what no peer can have. Link-local IPv6 needs a zone,
// which means nothing on another machine; link-local IPv4 is a LAN without DHCP.
func usableAddress(ip netip.Addr) bool {
	return ip.Zone() == "" && !ip.Is4In6() &&
		(ip.IsGlobalUnicast() || ip.IsLoopback() || ip.Is4() && ip.IsLinkLocalUnicast())
}

func addrPortOf(address net.Addr) netip.AddrPort {
	udp, ok := address.(*net.UDPAddr)
	if !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(udp.AddrPort().Addr().Unmap(), udp.AddrPort().Port())
}
