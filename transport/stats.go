package transport

import (
	"sync/atomic"
	"time"
)

// Stats is a snapshot of the transport.
type Stats struct {
	Links map[uint64]LinkStats
	// BytesSent is all UDP payload since New, before impairment, with path
	// finding and departed peers included.
	BytesSent uint64
	// Dropped counts packets and signals by reason. Every reason is present.
	Dropped map[string]uint64
}

// LinkStats describes the link to one peer.
type LinkStats struct {
	// Up is what OnLink last said. It stays true during a short outage.
	Up      bool
	Relayed bool
	// RTT is zero while unknown.
	RTT time.Duration
	// Loss is the recent share of our UDP packets that the peer did not get. It is known when RTT is.
	Loss float64
	// Silence is the time since the last round trip while Up. On a healthy link it stays near a second or below.
	Silence time.Duration
	// Reconnects counts the connections after the first.
	Reconnects               uint64
	BytesSent, BytesReceived uint64
	// Problem tells a person why the link is not up.
	Problem string
}

// dropCounts has the reasons that the paths do not count themselves.
type dropCounts struct {
	unknownPeer, unknownSource, badSize, linkDown, sendFailed, impaired atomic.Uint64
	unreliableQueueFull, reliableQueueFull, signalQueueFull, badSignal  atomic.Uint64
}

// Stats returns a snapshot that the caller owns.
func (t *Transport) Stats() Stats {
	ours, paths := &t.drops, &t.network.router.Dropped
	stats := Stats{
		Links:     map[uint64]LinkStats{},
		BytesSent: t.network.socket.bytesSent.Load(),
		Dropped: map[string]uint64{
			"unknown_peer":          ours.unknownPeer.Load(),
			"bad_size":              ours.badSize.Load() + paths.BadSize.Load(),
			"link_down":             ours.linkDown.Load(),
			"unreliable_queue_full": ours.unreliableQueueFull.Load(),
			"reliable_queue_full":   ours.reliableQueueFull.Load(),
			"receive_queue_full":    paths.QueueFull.Load(),
			"unknown_source":        ours.unknownSource.Load(),
			"bad_probe":             paths.BadProbe.Load(),
			"bad_signal":            ours.badSignal.Load(),
			"signal_queue_full":     ours.signalQueueFull.Load(),
			"send_failed":           ours.sendFailed.Load() + paths.SendFailed.Load(),
			"impaired":              ours.impaired.Load(),
		},
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	for id, l := range t.links {
		stats.Links[id] = l.stats()
	}
	return stats
}
