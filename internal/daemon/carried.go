package daemon

import (
	"fmt"

	"github.com/wsxd/wsxd/internal/game/gamesock"
)

// This file is the network of a game that carries the packets itself.

const (
	// carriedHashRate is for all peers together, and only stops a flood.
	carriedHashRate = 1 << 20
	// carriedLinkRate is a quarter of what Steam sends on a connection, over all its channels.
	carriedLinkRate = 64 << 10
)

// linkRate keeps our packets from delaying the game's. A user who asks for faster evidence gets it.
func (c *Config) linkRate() int {
	if !c.GameCarriesPackets {
		return 0
	}
	return max(carriedLinkRate, c.EvidenceRate)
}

// gameConnected repeats what the game may have lost with its last connection.
func (n *network) gameConnected() {
	if n.cfg.GameCarriesPackets {
		for _, m := range n.roster.members {
			n.detector.LinkUp(n.loop.now, m.id)
		}
	}
}

func (n *network) needCarrier(messageType string) error {
	if n.cfg.GameCarriesPackets {
		return nil
	}
	return fmt.Errorf("%s is for a game that carries the packets; start wsxd with --transport game", messageType)
}

func (n *network) takeCarriedPacket(packet *gamesock.Packet) error {
	err := n.needCarrier("packet")
	if err == nil {
		n.detector.Receive(n.loop.now, packet.Peer, packet.Data)
		// The game's next line may take away the tick that this packet asks about.
		n.comparer.Drain()
	}
	return err
}

func (n *network) takeCarriedMembers(list *gamesock.Members) error {
	if err := n.needCarrier("members"); err != nil {
		return err
	}
	// What is due for the old members goes out before they are forgotten.
	n.comparer.Drain()
	n.move, n.carriedSelf = nil, list.Self
	n.privacy.noteMember(list.Self, "")
	listed := make([]listing, len(list.Members))
	for i, m := range list.Members {
		listed[i] = listing{id: m.ID, name: m.Name, keys: m.Keys}
	}
	n.updateRoster(listed, nil)
	return nil
}
