package transport

import (
	"net/netip"
	"slices"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/transport/internal/path"
	"github.com/wsxd/wsxd/transport/internal/turn"
)

// network joins the socket and the TURN clients to the paths. It is their
// path.Network, and decides what relay-only forbids.
type network struct {
	*turn.Pool
	socket    *socket
	router    *path.Router
	drops     *dropCounts
	relayOnly bool
}

// openNetwork calls changed when the candidates have.
func openNetwork(config Config, drops *dropCounts, changed func()) (*network, error) {
	socket, err := openSocket(config, &drops.impaired)
	if err != nil {
		return nil, err
	}
	n := &network{socket: socket, router: path.NewRouter(), drops: drops, relayOnly: config.RelayOnly}
	n.Pool = &turn.Pool{Config: turn.Config{Socket: socket, Logger: config.Logger, OnPacket: n.receiveRelayed, OnChange: changed}}
	socket.start(n.receive)
	return n, nil
}

func (n *network) setServers(given []ICEServer) {
	var servers []turn.Server
	for _, next := range given {
		if server, err := next.parse(); err != nil {
			n.Logger.Warn("ignoring an ICE server", zap.Error(err))
		} else if server.TURN || !n.relayOnly {
			servers = append(servers, server)
		}
	}
	n.Set(servers)
}

func (n *network) receive(from netip.AddrPort, packet []byte) {
	if n.Receive(from, packet) {
		return
	}
	// When relay-only, an answer would give our address away.
	if n.relayOnly || !n.router.Deliver(n.socket, from, packet) {
		n.drops.unknownSource.Add(1)
	}
}

func (n *network) receiveRelayed(via *turn.Client, from netip.AddrPort, packet []byte) {
	if !n.router.Deliver(via, from, packet) {
		n.drops.unknownSource.Add(1)
	}
}

func (n *network) Exits() (exits []path.Exit) {
	if !n.relayOnly {
		exits = append(exits, n.socket)
	}
	for _, client := range n.Clients() {
		if client.Relays() {
			exits = append(exits, client)
		}
	}
	return exits
}

func (n *network) Candidates() (found []path.Candidate) {
	add := func(kind string, address netip.AddrPort) {
		known := slices.ContainsFunc(found, func(c path.Candidate) bool { return c.Address == address })
		if address.IsValid() && !known && (kind == path.Relayed || !n.relayOnly) {
			found = append(found, path.Candidate{Type: kind, Address: address})
		}
	}
	for _, ip := range n.socket.hostAddresses() {
		add(path.Host, netip.AddrPortFrom(ip, n.socket.port))
	}
	for _, client := range n.Clients() {
		mapped, relayed := client.Addresses()
		add(path.Reflexive, mapped)
		add(path.Relayed, relayed)
	}
	return found
}
