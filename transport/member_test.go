package transport

import (
	"crypto/ed25519"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// party is a lobby of transports with perfect signalling that a test can cut.
type party struct {
	t         testing.TB
	signalOff atomic.Bool

	mu      sync.Mutex
	members []*member
	signals [][]byte
}

type member struct {
	*Transport
	Peer

	mu       sync.Mutex
	arrivals []arrival
	events   []bool
}

type arrival struct {
	from     uint64
	packet   []byte
	reliable bool
	at       time.Time
}

// add starts a member with the next id, so earlier members lead.
func (p *party) add(config Config) *member {
	p.t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	m := &member{Peer: Peer{ID: uint64(len(p.members) + 1), Key: public}}
	config.ID, config.Key = m.ID, private
	config.OnSignal = func(to uint64, signal []byte) {
		p.mu.Lock()
		p.signals = append(p.signals, signal)
		receiver := p.members[to-1]
		p.mu.Unlock()
		if !p.signalOff.Load() {
			receiver.HandleSignal(m.ID, signal)
		}
	}
	if config.OnPacket == nil {
		config.OnPacket = func(from uint64, packet []byte, reliable bool) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.arrivals = append(m.arrivals, arrival{from, packet, reliable, time.Now()})
		}
	}
	config.OnLink = func(_ uint64, up bool) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.events = append(m.events, up)
	}
	var err error
	if m.Transport, err = New(config); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { m.Close() })
	p.members = append(p.members, m)
	return m
}

func introduce(members ...*member) {
	var peers []Peer
	for _, m := range members {
		peers = append(peers, m.Peer)
	}
	for _, m := range members {
		m.SetPeers(peers)
	}
}

func (p *party) connect(members ...*member) {
	p.t.Helper()
	introduce(members...)
	for _, a := range members {
		for _, b := range members {
			if a != b && !eventually(time.Minute, func() bool { return a.to(b).Up }) {
				p.t.Fatalf("no link from %d to %d: %s", a.ID, b.ID, a.to(b).Problem)
			}
		}
	}
}

func (m *member) to(other *member) LinkStats { return m.Stats().Links[other.ID] }

func (m *member) got(reliable bool) []arrival {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.arrivals), func(a arrival) bool { return a.reliable != reliable })
}

func (m *member) linkEvents() []bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.events)
}

func eventually(limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func numbered(number, size int) []byte {
	return binary.BigEndian.AppendUint32(make([]byte, 0, size), uint32(number))[:size]
}

func (a arrival) number() int { return int(binary.BigEndian.Uint32(a.packet)) }

// expectSequence waits for the reliable packets 0 to count-1, each once and in order.
func expectSequence(t testing.TB, m *member, count int, limit time.Duration) {
	t.Helper()
	eventually(limit, func() bool { return len(m.got(true)) >= count })
	got := m.got(true)
	if len(got) != count {
		t.Fatalf("got %d reliable packets, want %d", len(got), count)
	}
	for i, a := range got {
		if a.number() != i {
			t.Fatalf("reliable packet %d arrived in place %d", a.number(), i)
		}
	}
}

// expectTraffic checks that both lanes carry a full packet each way within limit.
func expectTraffic(t testing.TB, a, b *member, limit time.Duration) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for _, ends := range [][2]*member{{a, b}, {b, a}} {
		from, to := ends[0], ends[1]
		for _, reliable := range []bool{false, true} {
			before, queued := len(to.got(reliable)), false
			if !eventually(time.Until(deadline), func() bool {
				if len(to.got(reliable)) > before {
					return true
				}
				if !reliable || !queued {
					queued = from.Send(to.ID, numbered(0, MaxPacket), reliable)
				}
				return false
			}) {
				t.Fatalf("nothing from %d to %d (reliable: %v) within %v: %+v", from.ID, to.ID, reliable, limit, from.to(to))
			}
		}
	}
}
