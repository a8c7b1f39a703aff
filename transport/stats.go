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

type dropReason int

const (
	dropUnknownPeer dropReason = iota
	dropBadSize
	dropLinkDown
	dropUnreliableQueueFull
	dropReliableQueueFull
	dropReceiveQueueFull
	dropUnknownSource
	dropBadProbe
	dropBadSignal
	dropSignalQueueFull
	dropSendFailed
	dropImpaired
	dropReasons
)

var dropNames = [dropReasons]string{
	dropUnknownPeer:         "unknown_peer",
	dropBadSize:             "bad_size",
	dropLinkDown:            "link_down",
	dropUnreliableQueueFull: "unreliable_queue_full",
	dropReliableQueueFull:   "reliable_queue_full",
	dropReceiveQueueFull:    "receive_queue_full",
	dropUnknownSource:       "unknown_source",
	dropBadProbe:            "bad_probe",
	dropBadSignal:           "bad_signal",
	dropSignalQueueFull:     "signal_queue_full",
	dropSendFailed:          "send_failed",
	dropImpaired:            "impaired",
}

type dropCounts [dropReasons]atomic.Uint64

func (d *dropCounts) add(reason dropReason) { d[reason].Add(1) }

// Stats returns a snapshot that the caller owns.
func (t *Transport) Stats() Stats {
	stats := Stats{
		Links:     map[uint64]LinkStats{},
		BytesSent: t.socket.bytesSent.Load(),
		Dropped:   make(map[string]uint64, dropReasons),
	}
	for reason, name := range dropNames {
		stats.Dropped[name] = t.drops[reason].Load()
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	for id, l := range t.links {
		stats.Links[id] = l.stats()
	}
	return stats
}
