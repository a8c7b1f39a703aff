package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	pionnet "github.com/pion/transport/v3"

	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/udp"
)

// addressPlan says where allocations live. All share one address, IPv4 if there
// is one, so that any two clients can meet whatever family they came by.
type addressPlan struct {
	// inside is the address that their sockets have, and outside the one that clients are told.
	inside, outside netip.Addr
	// bound has the addresses that clients can ask, and own all that we know of this machine.
	bound, own []netip.Addr
}

func listenAddresses(config Config) ([]netip.Addr, uint16, error) {
	host, portText, _ := net.SplitHostPort(config.Listen)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, 0, errors.New("want HOST:PORT or :PORT")
	}
	if ip, err := netip.ParseAddr(host); host == "" || err == nil && ip.IsUnspecified() {
		ips := machineAddresses(config.Net)
		if len(ips) == 0 {
			return nil, 0, errors.New("cannot list this machine's addresses: name the one to listen on")
		}
		return ips, uint16(port), nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	ips, err := udp.Resolve(ctx, host)
	return ips, uint16(port), err
}

func machineAddresses(network pionnet.Net) []netip.Addr {
	return slices.DeleteFunc(udp.InterfaceAddresses(network), netip.Addr.IsLinkLocalUnicast)
}

func planAddresses(bound []netip.Addr, config Config) (addressPlan, error) {
	rank := func(ip netip.Addr) int {
		switch {
		case ip.IsLoopback() && ip.Is4():
			return 4
		case ip.IsLoopback():
			return 5
		case ip.Is4() && isPublic(ip):
			return 0
		case ip.Is4():
			return 1
		case isPublic(ip):
			return 2
		}
		return 3
	}
	inside := slices.MinFunc(bound, func(a, b netip.Addr) int { return cmp.Compare(rank(a), rank(b)) })
	plan := addressPlan{inside: inside, outside: inside, bound: bound, own: slices.Concat(bound, machineAddresses(config.Net))}
	for _, ip := range config.PublicIPs {
		if ip = ip.Unmap(); !ip.IsGlobalUnicast() && !ip.IsLoopback() {
			return plan, fmt.Errorf("%s cannot be a public address", ip)
		}
		if ip.Is4() == inside.Is4() {
			plan.outside = ip
		}
		plan.own = append(plan.own, ip)
	}
	return plan, nil
}

// notPublic has the ranges that netip takes for global, but that lead into
// somebody's own network, or wrap an IPv4 address that may.
var notPublic = lazy.Value[[]netip.Prefix]{Make: func() []netip.Prefix {
	return []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("::/3"),
		netip.MustParsePrefix("2001::/32"),
		netip.MustParsePrefix("2002::/16"),
		netip.MustParsePrefix("fec0::/10"),
	}
}}

func isPublic(ip netip.Addr) bool {
	ip = ip.Unmap()
	return ip.IsGlobalUnicast() && !ip.IsPrivate() &&
		!slices.ContainsFunc(notPublic.Get(), func(p netip.Prefix) bool { return p.Contains(ip) })
}

// mayReach reports whether clients may exchange packets with any port of ip.
func (s *Server) mayReach(ip netip.Addr) bool {
	if s.isBarred(ip) {
		return false
	}
	if s.config.AllowPrivate {
		return ip.IsGlobalUnicast() || ip.IsLoopback()
	}
	return isPublic(ip) && !slices.Contains(s.own, ip) && !s.isSiblings(ip)
}
