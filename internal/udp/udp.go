// Package udp holds what the transport and the hub's relay both need to read a
// socket: addresses, and the outline of STUN and TURN packets.
package udp

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	pionnet "github.com/pion/transport/v3"
	"github.com/pion/transport/v3/stdnet"
)

// Conn fails to read only once it is closed. Other errors pass: a network goes
// away and returns, and on Windows anyone can cause one with an oversized packet.
type Conn struct {
	pionnet.UDPConn
	pause  time.Duration
	closed atomic.Bool
}

// Listen opens a socket that waits for pause after each failed read. A nil network is the machine's.
func Listen(network pionnet.Net, ip netip.Addr, port uint16, pause time.Duration) (*Conn, error) {
	if network == nil {
		network = &stdnet.Net{}
	}
	conn, err := network.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip, port)))
	if err != nil {
		return nil, err
	}
	return &Conn{UDPConn: conn, pause: pause}, nil
}

// ReadFrom implements net.PacketConn.
func (c *Conn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for {
		n, from, err := c.UDPConn.ReadFrom(buffer)
		if err == nil || c.closed.Load() {
			return n, from, err
		}
		time.Sleep(c.pause)
	}
}

// Close implements net.PacketConn.
func (c *Conn) Close() error {
	c.closed.Store(true)
	return c.UDPConn.Close()
}

// InterfaceAddresses lists the addresses of the interfaces that are up; a sandbox
// may hide them all. A nil network is the machine's.
func InterfaceAddresses(network pionnet.Net) (ips []netip.Addr) {
	if network == nil {
		var err error
		if network, err = stdnet.NewNet(); err != nil {
			return nil
		}
	}
	interfaces, _ := network.Interfaces()
	for _, nic := range interfaces {
		addresses, _ := nic.Addrs()
		for _, address := range addresses {
			prefix, _ := netip.ParsePrefix(address.String())
			if ip := prefix.Addr().Unmap(); nic.Flags&net.FlagUp != 0 && Usable(ip) && !slices.Contains(ips, ip) {
				ips = append(ips, ip)
			}
		}
	}
	return ips
}

// Usable rules out what no peer can have. Link-local IPv6 needs a zone, which
// means nothing on another machine; link-local IPv4 is a LAN without DHCP.
func Usable(ip netip.Addr) bool {
	return ip.Zone() == "" && !ip.Is4In6() &&
		(ip.IsGlobalUnicast() || ip.IsLoopback() || ip.Is4() && ip.IsLinkLocalUnicast())
}

// ValidHost reports whether host is a usable address, or a name in lower case.
func ValidHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return Usable(ip)
	}
	return host != "" && len(host) <= 253 && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

// Resolve returns a host's addresses, IPv4 first.
func Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i := range ips {
		ips[i] = ips[i].Unmap()
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.Compact(ips), err
}

// AddrPort gives an IPv4 address one form, whichever kind of socket it came from.
func AddrPort(address net.Addr) netip.AddrPort {
	either, ok := address.(interface{ AddrPort() netip.AddrPort })
	if !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(either.AddrPort().Addr().Unmap(), either.AddrPort().Port())
}
