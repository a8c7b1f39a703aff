package path

import "time"

const (
	smallPacket = 100
	// stalledAfter is longer than the gap between two batches of hashes.
	stalledAfter = 750 * time.Millisecond
	// timeoutPackets is how many packets QUIC sends when it times out.
	timeoutPackets = 2
	longHeader     = 0x80
)

// repeater decides which packets to send more than once. QUIC doubles its
// timeout whenever a retry or its acknowledgement is lost, and so at 50% loss
// stalls for up to a minute. Repeating small packets, handshakes and the retries
// of a stalled connection prevents that. Flowing data is never repeated, since
// the loss may come from a full line that the game needs.
type repeater struct {
	lastLargeAt time.Time
	retries     int
}

func (r *repeater) extraCopies(packet []byte, loss float64, now time.Time) int {
	if len(packet) >= smallPacket && packet[0]&longHeader == 0 {
		if now.Sub(r.lastLargeAt) > stalledAfter {
			r.retries = timeoutPackets
		}
		r.lastLargeAt = now
		if r.retries == 0 {
			return 0
		}
		r.retries--
	}
	switch {
	case loss < 0.15:
		return 0
	case loss < 0.35:
		return 2
	case loss < 0.6:
		return 3
	}
	return 5
}
