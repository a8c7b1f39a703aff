package transport

import (
	"math"
	"time"
)

const (
	// lossMemory is the time in which a packet's weight falls to 1/e.
	lossMemory = 10 * time.Second
	// maxCountedGap keeps one outage from passing for lasting loss.
	maxCountedGap = 16

	// QUIC doubles its timeouts when acknowledgements go missing: at 50% loss
	// it stalls for up to a minute. So on a lossy path small packets and
	// handshakes are sent more than once. Data never is, since the loss may come
	// from a full line that the game needs.
	lossyFrom     = 0.15
	veryLossyFrom = 0.35
	smallPacket   = 100
)

// lossMeter estimates the share of a peer's recent packets that did not arrive.
type lossMeter struct {
	highest uint16
	// seen has bit i set when packet highest-i has arrived.
	seen          uint64
	sent, arrived float64
	at            time.Time
}

func (m *lossMeter) observe(number uint16, now time.Time) {
	fade := math.Exp(-float64(now.Sub(m.at)) / float64(lossMemory))
	m.sent, m.arrived, m.at = m.sent*fade, m.arrived*fade, now
	switch ahead := int(int16(number - m.highest)); {
	case ahead > 0:
		m.highest, m.seen = number, m.seen<<ahead|1
		m.sent += float64(min(ahead, maxCountedGap))
		m.arrived++
	case ahead <= -1024:
		// The numbers have wrapped during an outage.
		m.highest, m.seen = number, 1
	case ahead <= -64:
		m.arrived++
	case m.seen&(1<<-ahead) == 0:
		m.seen |= 1 << -ahead
		m.arrived++
	}
}

func (m *lossMeter) loss() float64 {
	if m.arrived >= m.sent {
		return 0
	}
	return 1 - m.arrived/m.sent
}

// extraCopies says how often to repeat a packet on a path that loses so much.
func extraCopies(loss float64, packet []byte) int {
	const longHeader = 0x80
	switch handshake := packet[0]&longHeader != 0; {
	case loss < lossyFrom, len(packet) >= smallPacket && !handshake:
		return 0
	case loss < veryLossyFrom:
		return 2
	}
	return 3
}
