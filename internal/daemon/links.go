package daemon

import (
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/transport"
)

func (d *Daemon) shareICEServers() {
	n := &d.network
	if n.transport == nil || !n.view.Connected {
		return
	}
	servers := make([]transport.ICEServer, len(n.view.ICEServers))
	for i, server := range n.view.ICEServers {
		servers[i] = transport.ICEServer(server)
	}
	n.transport.SetICEServers(servers)
}

// openTransport makes sure of a transport that suits the lobby: on loopback
// alone if the lobby's server is there.
func (d *Daemon) openTransport() (err error) {
	n := &d.network
	loopback := n.invite.Loopback()
	switch {
	case d.cfg.NoExchange, n.replacing, n.transport != nil && n.loopback == loopback:
		return nil
	case n.transport != nil:
		d.replaceTransport()
		return nil
	}
	n.transport, err = transport.New(transport.Config{
		Key: d.identity.PrivateKey(), ID: d.identity.ID(), Port: d.cfg.UDPPort, LoopbackOnly: loopback,
		ICEServers: d.cfg.ICEServers, RelayOnly: d.cfg.RelayOnly, Impair: d.cfg.Impair, Logger: d.log,
		OnSignal: d.forwardSignal,
		OnLink:   func(id uint64, up bool) { d.post(func() { d.linkChanged(id, up) }) },
		OnPacket: func(from uint64, data []byte, _ bool) {
			select {
			case d.packets <- inbound{from, data}:
			case <-d.stopped:
			}
		},
	})
	if err != nil {
		return err
	}
	n.loopback = loopback
	if loopback {
		d.detector.SetHashRate(0)
	} else {
		d.detector.SetHashRate(peer.DefaultHashRate)
	}
	d.shareICEServers()
	d.publishRoster()
	return nil
}

// forwardSignal may drop a signal: the transport repeats them.
func (d *Daemon) forwardSignal(to uint64, signal []byte) {
	select {
	case d.calls <- func() {
		if d.network.client != nil {
			d.network.client.Signal(to, signal)
		}
	}:
	default:
	}
}

func (d *Daemon) replaceTransport() {
	n := &d.network
	old := n.transport
	n.retired, n.transport, n.replacing = n.stats(), nil, true
	d.background.Go(func() {
		_ = old.Close() // nothing is left to do about a failure
		d.post(func() {
			n.replacing = false
			if err := d.openTransport(); err != nil {
				d.trouble("no links to peers", err)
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
