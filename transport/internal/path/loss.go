package path

import (
	"math"
	"time"
)

const (
	// lossMemory is the time in which a packet's weight falls to 1/e.
	lossMemory = 10 * time.Second
	// maxCountedGap keeps one outage from passing for lasting loss.
	maxCountedGap = 16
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
