package lobby

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/netutil"
)

// hostConnections leaves room for a full lobby that reconnects, and for strangers.
const hostConnections = 256

// host is the server that a Client runs for its own lobby.
type host struct {
	listener net.Listener
	web      *http.Server
	server   *Server
	stopped  chan struct{}
}

// Host serves the lobby of cfg.Invite on address and enters it as its owner.
// A port of 0 picks a free one. If the address reaches beyond loopback and
// there is no secret, Host makes one up; Client.Invite has it.
func Host(address string, cfg Config) (*Client, error) {
	address = cleanText(address)
	if _, _, err := net.SplitHostPort(address); err != nil || strings.ContainsAny(address, "@/") {
		// Not quoted, as it may be an invite that was meant for --join.
		return nil, errors.New("the address to host a lobby on must be host:port, such as 0.0.0.0:7777 for all networks or 127.0.0.1:7777 for this machine")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot host a lobby: %w", err)
	}
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	ours, theirs := bound.Addr().Unmap(), bound.Addr().Unmap()
	if ours.IsUnspecified() {
		ours, theirs = netip.AddrFrom4([4]byte{127, 0, 0, 1}), outwardAddress()
	}
	cfg.Token = ""
	cfg.Invite = Invite{
		Host:   netip.AddrPortFrom(theirs, bound.Port()).String(),
		Lobby:  cmp.Or(cleanText(cfg.Invite.Lobby), DefaultName),
		Secret: cleanText(cfg.Invite.Secret),
	}
	if cfg.Invite.Secret == "" && !bound.Addr().IsLoopback() {
		cfg.Invite.Secret = NewSecret()
	}
	client, err := newClient(cfg)
	if err != nil {
		listener.Close()
		return nil, err
	}
	client.server = Invite{Host: netip.AddrPortFrom(ours, bound.Port()).String()}
	client.host = serveLobby(listener, &hostedLobby{name: cfg.Invite.Lobby, owner: client.cfg.Identity.ID(), keys: client.keys})
	go client.run()
	return client, nil
}

func serveLobby(listener net.Listener, only *hostedLobby) *host {
	h := &host{
		listener: netutil.LimitListener(listener, hostConnections),
		server:   NewServer(ServerConfig{}),
		stopped:  make(chan struct{}),
	}
	h.server.only = only
	routes := http.NewServeMux()
	routes.Handle("GET "+Path, h.server)
	h.web = &http.Server{Handler: routes, ReadTimeout: entryTimeout, MaxHeaderBytes: 8 << 10, ErrorLog: log.New(io.Discard, "", 0)}
	h.web.SetKeepAlivesEnabled(false)
	go func() {
		defer close(h.stopped)
		_ = h.web.Serve(h.listener) // returns when Leave closes the listener
	}()
	return h
}

// stop first lets the host's own goodbye reach the members.
func (h *host) stop() {
	giveUp := time.AfterFunc(goodbyeTimeout, h.server.Close)
	defer giveUp.Stop()
	h.server.flush()
	h.web.Close()
	h.server.Close()
	<-h.stopped
}

// outwardAddress guesses the address at which other machines reach this one.
func outwardAddress() netip.Addr {
	best, bestRank := netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0
	interfaces, _ := net.Interfaces()
	for _, device := range interfaces {
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			if err != nil || device.Flags&net.FlagUp == 0 {
				continue
			}
			if rank := outwardRank(prefix.Addr()); rank > bestRank {
				best, bestRank = prefix.Addr(), rank
			}
		}
	}
	return best
}

// containerNetworks is where Docker and WSL put their bridges.
var containerNetworks = netip.MustParsePrefix("172.16.0.0/12")

func outwardRank(address netip.Addr) int {
	switch {
	case !address.IsGlobalUnicast():
		return 0
	case address.Is6():
		return 1
	case containerNetworks.Contains(address):
		return 2
	default:
		return 3
	}
}
