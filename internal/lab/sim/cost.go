package sim

import (
	"runtime"
	"slices"
	"time"

	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
)

// Mesh is a lobby of agreeing detectors that hand each other their packets
// directly, so that nearly all the time spent is theirs.
type Mesh struct {
	detectors []*peer.Detector
	now       time.Duration
	tick      uint32
	// states repeat, so that making them is not timed.
	states [251]proto.State
	// A lone detector's packets are copied here and come back to it.
	echoes []peer.Packet
	buffer []byte
}

// NewMesh returns a lobby in which each detector has that many peers of a kind, after
// their handshake. Its games have six components and two contributors.
//
// With echo there is only one detector, whose peers repeat what it sends. That
// keeps the other machines' memory out of the processor's cache.
func NewMesh(peers int, kind Kind, echo bool, config peer.Config) *Mesh {
	m := new(Mesh)
	for n := range m.states {
		hash := mix(1, uint64(n))
		components := [proto.NumComponents]uint64{hash}
		m.states[n] = proto.State{Engine: proto.FoldEngine(components), Mods: hash + 1, Components: components, Contributors: []uint64{hash + 2, 0}}
	}
	for n := range peers + 1 {
		var members []peer.Member
		for other := range peers + 1 {
			if other != n {
				members = append(members, peer.Member{ID: ID(other), Keys: kind.keys()})
			}
		}
		d := peer.New(config)
		d.SetMembers(0, members)
		d.Begin(0, peer.Match{ID: matchID(0), LobbyKey: lobbyKey, Contributors: []proto.Contributor{{Name: "a"}, {Name: "b"}}})
		if m.detectors = append(m.detectors, d); echo {
			break
		}
	}
	m.Play(200)
	return m
}

// Play runs ticks on every detector. The games are up to four ticks apart, so
// that each has peers both behind it and ahead of it.
func (m *Mesh) Play(ticks int) {
	for range ticks {
		m.now += baselinePace
		m.tick++
		for n, d := range m.detectors {
			if lag := uint32(n % 5); m.tick > lag {
				d.Tick(m.now, m.tick-lag, &m.states[int(m.tick-lag)%len(m.states)])
			}
			d.Advance(m.now)
			if len(m.detectors) == 1 {
				m.echo(d)
				continue
			}
			for _, packet := range d.Packets() {
				m.detectors[playerOf(packet.To)].Receive(m.now, ID(n), packet.Data)
			}
		}
	}
}

func (m *Mesh) echo(d *peer.Detector) {
	m.echoes, m.buffer = m.echoes[:0], m.buffer[:0]
	for _, packet := range d.Packets() {
		m.buffer = append(m.buffer, packet.Data...)
		m.echoes = append(m.echoes, peer.Packet{To: packet.To, Data: m.buffer[len(m.buffer)-len(packet.Data):]})
	}
	for _, packet := range m.echoes {
		d.Receive(m.now, packet.To, packet.Data)
	}
}

// Uncompared returns how many ticks the first detector has yet to compare with
// the peer that is furthest behind.
func (m *Mesh) Uncompared() (most uint64) {
	for _, s := range m.detectors[0].Peers(1) {
		most = max(most, uint64(m.tick)-s.Compared)
	}
	return most
}

// Cost is what a tick costs one detector, sending and receiving included.
type Cost struct {
	PerTick time.Duration
	// Allocations counts those of one detector in 1,000 ticks.
	Allocations float64
	// Bytes is the live heap of one detector.
	Bytes uint64
}

// MeasureCost plays that many ticks and then takes the median of 21 rounds. It
// must have the process to itself.
func MeasureCost(peers int, kind Kind, echo bool, ticks, historyTicks int) Cost {
	const rounds, ticksPerRound = 21, 1000
	var empty, before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&empty)
	mesh := NewMesh(peers, kind, echo, peer.Config{HistoryTicks: historyTicks, QuickBatches: true})
	mesh.Play(ticks)
	times := make([]time.Duration, rounds)
	runtime.GC()
	runtime.ReadMemStats(&before)
	for round := range times {
		start := time.Now()
		mesh.Play(ticksPerRound)
		times[round] = time.Since(start)
	}
	runtime.ReadMemStats(&after)
	slices.Sort(times)
	detectors := len(mesh.detectors)
	return Cost{
		PerTick:     times[rounds/2] / time.Duration(ticksPerRound*detectors),
		Allocations: float64(after.Mallocs-before.Mallocs) / float64(rounds*detectors),
		Bytes:       (before.HeapAlloc - empty.HeapAlloc) / uint64(detectors),
	}
}
