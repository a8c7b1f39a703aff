package transport

import (
	"crypto/ed25519"

	pionnet "github.com/pion/transport/v3"
	"go.uber.org/zap"

	"github.com/wsxd/wsxd/transport/internal/path"
)

const (
	// MaxPacket is the largest packet on either lane.
	MaxPacket = 1100
	// MaxSignal is the largest signal.
	MaxSignal = path.MaxSignal
)

// Config describes one member's end of its links. The callbacks run on the
// transport's goroutines, never inside one of its methods; any may be nil.
type Config struct {
	// Key proves to the peers that we are the member they know.
	Key ed25519.PrivateKey
	// ID is our member id.
	ID uint64
	// Port is the one UDP port for all peers and servers. Zero picks a free one.
	Port int
	// LoopbackOnly keeps every socket, candidate and packet on this machine.
	LoopbackOnly bool
	// ICEServers are used for as long as the transport runs. There is no default.
	ICEServers []ICEServer
	// RelayOnly hides our addresses from the peers, at the price of needing a TURN server.
	RelayOnly bool
	// Impair damages the UDP packets that we send. Its blackouts are timed from New.
	Impair Impairment
	// Logger may be nil.
	Logger *zap.Logger
	// Net is the network to use; nil means the machine's.
	Net pionnet.Net

	// OnSignal must get signal to the peer's HandleSignal, secret and unforged.
	// It must not block. It may lose signals, since they are repeated.
	OnSignal func(to uint64, signal []byte)
	// OnPacket owns packet. Blocking holds back that one peer, but it must
	// return once Close is called.
	OnPacket func(from uint64, packet []byte, reliable bool)
	// OnLink alternates between true, which precedes the link's first packet,
	// and false. A link goes down when the peer closes it or has been silent for
	// 45 s; shorter outages lose nothing on the reliable lane. Removing a peer
	// does not call it. It may block as OnPacket may.
	OnLink func(peer uint64, up bool)
}

// Peer is a member to keep a link to.
type Peer struct {
	ID  uint64
	Key ed25519.PublicKey
}

func (c Config) withDefaults() Config {
	if c.Logger == nil {
		c.Logger = zap.NewNop()
	}
	if c.OnSignal == nil {
		c.OnSignal = func(uint64, []byte) {}
	}
	if c.OnPacket == nil {
		c.OnPacket = func(uint64, []byte, bool) {}
	}
	if c.OnLink == nil {
		c.OnLink = func(uint64, bool) {}
	}
	return c
}
