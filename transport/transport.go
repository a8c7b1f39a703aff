// Package transport carries opaque packets to the members of a lobby, reliably
// or not.
//
// ICE finds a path to each peer, directly or through a TURN server, and QUIC
// runs over it: datagrams are the unreliable lane and one stream is the
// reliable one. Each end proves its member's Ed25519 key. Everything shares one
// UDP port. Signalling is needed only to find a path, so links outlive it.
package transport

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/wsxd/wsxd/transport/internal/path"
)

// Transport keeps a link to each peer. Its methods are safe for concurrent use,
// and none but Close blocks.
type Transport struct {
	config      Config
	certificate tls.Certificate
	network     *network
	drops       dropCounts

	mu        sync.RWMutex
	links     map[uint64]*link
	closed    bool
	running   sync.WaitGroup
	closeOnce sync.Once
}

// New opens the UDP port. Links start with SetPeers.
func New(config Config) (*Transport, error) {
	if len(config.Key) != ed25519.PrivateKeySize {
		return nil, errors.New("the transport needs an Ed25519 private key")
	}
	if err := config.Impair.validate(); err != nil {
		return nil, err
	}
	for _, server := range config.ICEServers {
		if _, err := server.parse(); err != nil {
			return nil, err
		}
	}
	t := &Transport{config: config.withDefaults(), links: map[uint64]*link{}}
	var err error
	if t.certificate, err = selfSigned(config.Key); err != nil {
		return nil, fmt.Errorf("making the link certificate: %w", err)
	}
	if t.network, err = openNetwork(t.config, &t.drops, t.wakeLinks); err != nil {
		return nil, err
	}
	t.SetICEServers(nil)
	return t, nil
}

// Port is the UDP port in use.
func (t *Transport) Port() int { return int(t.network.socket.port) }

// SetPeers replaces the set of members to keep links to. A link comes up when
// both ends list each other. A removed peer is still sent what was queued, and
// may cause a last few callbacks.
func (t *Transport) SetPeers(peers []Peer) {
	wanted := make(map[uint64]Peer, len(peers))
	for _, peer := range peers {
		if peer.ID != t.config.ID && len(peer.Key) == ed25519.PublicKeySize {
			wanted[peer.ID] = peer
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	for id, l := range t.links {
		if peer, ok := wanted[id]; !ok || !peer.Key.Equal(l.peer.Key) {
			l.stop()
			delete(t.links, id)
		}
	}
	for id, peer := range wanted {
		if t.links[id] == nil {
			ctx, stop := context.WithCancel(context.Background())
			l := newLink(&t.config, t.network, t.certificate, peer, stop)
			t.links[id] = l
			t.running.Go(func() { l.run(ctx) })
		}
	}
}

// SetICEServers replaces the servers that are used besides Config.ICEServers.
// New credentials for a known server keep its allocation. Invalid entries are
// logged and left out.
func (t *Transport) SetICEServers(servers []ICEServer) {
	t.network.setServers(slices.Concat(t.config.ICEServers, servers))
}

// HandleSignal takes what the peer's OnSignal gave out. It does not keep signal.
func (t *Transport) HandleSignal(from uint64, signal []byte) {
	l := t.link(from)
	if l == nil {
		// The peer saw us before we saw it. Our link will greet it when it starts.
		return
	}
	parsed, err := path.ParseSignal(signal)
	if err != nil {
		t.drops.badSignal.Add(1)
		l.setBadSignal(err.Error())
		return
	}
	select {
	case l.signals <- parsed:
	default:
		t.drops.signalQueueFull.Add(1)
	}
}

// Send queues a copy of packet, of 1 to MaxPacket bytes, and reports whether it
// did. Nothing is queued while the link is down. A full reliable queue (1 MiB a
// peer) refuses the packet; a full unreliable one drops its oldest.
func (t *Transport) Send(to uint64, packet []byte, reliable bool) bool {
	switch l := t.link(to); {
	case l == nil:
		t.drops.unknownPeer.Add(1)
	case len(packet) == 0 || len(packet) > MaxPacket:
		t.drops.badSize.Add(1)
	default:
		return l.outbox.put(packet, reliable)
	}
	return false
}

// Close spends at most about a second on sending what is queued, tells the
// peers and frees the port. No callback runs after it has returned.
func (t *Transport) Close() error {
	t.closeOnce.Do(func() {
		t.mu.Lock()
		t.closed = true
		for _, l := range t.links {
			l.stop()
		}
		clear(t.links)
		t.mu.Unlock()
		t.running.Wait()
		t.network.Close()
		t.network.socket.close()
	})
	return nil
}

func (t *Transport) link(id uint64) *link {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.links[id]
}

func (t *Transport) wakeLinks() {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, l := range t.links {
		notify(l.wake)
	}
}

// notify wakes the one goroutine that waits on a channel of capacity 1.
func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
