package daemon

import (
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/transport"
)

func (n *network) shareICEServers() {
	if n.transport == nil || !n.view.Connected {
		return
	}
	servers := make([]transport.ICEServer, len(n.view.ICEServers))
	for i, server := range n.view.ICEServers {
		servers[i] = transport.ICEServer(server)
	}
	n.transport.SetICEServers(servers)
}

// openTransport makes sure of a transport that suits the lobby: with our key
// in it, and on loopback alone if the lobby's server is there.
func (n *network) openTransport() (err error) {
	loopback, identity := n.invite.Loopback(), n.self.shown.Load().identity
	switch {
	case n.cfg.NoExchange, n.replacing, n.transport != nil && n.loopback == loopback && n.linkedAs == identity.ID():
		return nil
	case n.transport != nil:
		n.replaceTransport()
		return nil
	}
	n.transport, err = transport.New(transport.Config{
		Key: identity.PrivateKey(), ID: identity.ID(), Port: n.cfg.UDPPort, LoopbackOnly: loopback,
		ICEServers: n.cfg.ICEServers, RelayOnly: n.cfg.RelayOnly, Impair: n.cfg.Impair, Logger: n.log,
		OnSignal: n.forwardSignal,
		OnLink:   func(id uint64, up bool) { n.loop.post(func() { n.linkChanged(id, up) }) },
		OnPacket: func(from uint64, data []byte, _ bool) {
			select {
			case n.packets <- inbound{from, data}:
			case <-n.loop.stopped:
			}
		},
	})
	if err != nil {
		return err
	}
	n.loopback, n.linkedAs = loopback, identity.ID()
	if loopback {
		n.detector.SetHashRate(0)
	} else {
		n.detector.SetHashRate(peer.DefaultHashRate)
	}
	n.shareICEServers()
	n.publishRoster()
	return nil
}

// forwardSignal may drop a signal: the transport repeats them.
func (n *network) forwardSignal(to uint64, signal []byte) {
	select {
	case n.loop.calls <- func() {
		if n.client != nil {
			n.client.Signal(to, signal)
		}
	}:
	default:
	}
}

func (n *network) replaceTransport() {
	old := n.transport
	n.retired, n.transport, n.replacing = n.stats(), nil, true
	n.loop.background.Go(func() {
		_ = old.Close() // nothing is left to do about a failure
		n.loop.post(func() {
			n.replacing = false
			if err := n.openTransport(); err != nil {
				n.troubles.add("no links to peers", err)
			}
		})
	})
}

// stats returns the live links, and counters that never fall.
func (n *network) stats() transport.Stats {
	stats := transport.Stats{Dropped: map[string]uint64{}}
	if n.transport != nil {
		stats = n.transport.Stats()
	}
	stats.BytesSent += n.retired.BytesSent
	for reason, count := range n.retired.Dropped {
		stats.Dropped[reason] += count
	}
	return stats
}
