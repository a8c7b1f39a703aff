package relay

import (
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/wsxd/wsxd/internal/udp"
)

// sockets are where clients reach the relay. Each address has its own, because a wildcard
// one may answer from another address than the one that was asked, which no NAT lets through.
type sockets struct {
	port uint16
	ips  []netip.Addr
	udp  []*listener
	tcp  map[netip.Addr]net.Listener
	// lacks says why some did not open that the relay can do without.
	lacks []error
}

// listen tries again if the system picked the port, since that is sure to be free only for the first socket.
func (s *Server) listen() (*sockets, error) {
	ips, port, err := listenAddresses(s.config)
	if err != nil {
		return nil, err
	}
	for tries := 1; ; tries++ {
		open, err := s.openSockets(ips, port)
		if port != 0 || tries == portTries || err == nil && len(open.lacks) == 0 {
			return open, err
		}
		if err == nil {
			open.close()
		}
	}
}

func (s *Server) openSockets(ips []netip.Addr, port uint16) (*sockets, error) {
	open := &sockets{port: port, tcp: map[netip.Addr]net.Listener{}}
	for _, ip := range ips {
		conn, err := s.listenUDP(ip, open.port)
		if err != nil && ip.Is4() {
			open.close()
			return nil, err
		} else if err != nil { // An IPv6 address may be listed but not yet usable.
			open.lacks = append(open.lacks, err)
			continue
		}
		_ = conn.SetReadBuffer(4 << 20) // a smaller one costs only speed
		open.port = udp.AddrPort(conn.LocalAddr()).Port()
		open.ips, open.udp = append(open.ips, ip), append(open.udp, newListener(s, conn, requestLimiters))
		if open.port == s.config.SharedPort || s.config.Net != nil { // A virtual network has no TCP.
			continue
		}
		if listener, err := net.Listen("tcp", netip.AddrPortFrom(ip, open.port).String()); err == nil {
			open.tcp[ip] = listener
		} else { // UDP serves most players.
			open.lacks = append(open.lacks, err)
		}
	}
	if len(open.udp) == 0 {
		return nil, errors.Join(open.lacks...)
	}
	return open, nil
}

// listenUDP opens a socket that hides passing errors, since pion/turn gives up at the first.
func (s *Server) listenUDP(ip netip.Addr, port uint16) (*udp.Conn, error) {
	return udp.Listen(s.config.Net, ip, port, time.Millisecond)
}

func (open *sockets) close() {
	for _, l := range open.udp {
		_ = l.Close()
	}
	for _, l := range open.tcp {
		_ = l.Close()
	}
}
