package transport

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxDelayed = 16384 // packets
	// reorderWait is how long a packet waits for another to overtake it.
	reorderWait = 250 * time.Millisecond
	// drainTime is how long close waits for delayed packets, among them the goodbyes.
	drainTime = 250 * time.Millisecond
)

// impairer applies an Impairment on the way to write.
type impairer struct {
	Impairment
	write   func(to netip.AddrPort, packet []byte) error
	dropped *atomic.Uint64
	started time.Time
	wake    chan struct{}
	done    chan struct{}

	mu      sync.Mutex
	random  *rand.Rand
	inBurst bool
	// delayed is in the order of sending.
	delayed []*delayedPacket
	// held has, for each destination, the packet that waits to be overtaken.
	held    map[netip.AddrPort]*delayedPacket
	closeBy time.Time
}

func newImpairer(m Impairment, write func(netip.AddrPort, []byte) error, dropped *atomic.Uint64) *impairer {
	i := &impairer{
		Impairment: m,
		write:      write,
		dropped:    dropped,
		started:    time.Now(),
		wake:       make(chan struct{}, 1),
		done:       make(chan struct{}),
		random:     rand.New(rand.NewPCG(cmp.Or(m.Seed, rand.Uint64()), 0)),
		held:       map[netip.AddrPort]*delayedPacket{},
	}
	go i.run()
	return i
}

// send does not keep packet.
func (i *impairer) send(to netip.AddrPort, packet []byte) {
	i.mu.Lock()
	defer i.mu.Unlock()
	now := time.Now()
	dark := slices.ContainsFunc(i.Blackouts, func(b Blackout) bool { return b.covers(now.Sub(i.started)) })
	if dark || i.loses() || len(i.delayed) >= maxDelayed {
		i.dropped.Add(1)
		return
	}
	i.schedule(to, packet, now)
	if i.chance(i.Duplicate) {
		i.schedule(to, packet, now)
	}
}

func (i *impairer) chance(share float64) bool { return i.random.Float64() < share }

// loses follows Gilbert's model: a burst ends after Burst packets on average,
// and begins often enough to make up Loss.
func (i *impairer) loses() bool {
	switch {
	case i.Burst == 0 || i.Loss == 1:
		return i.chance(i.Loss)
	case i.inBurst:
		i.inBurst = !i.chance(1 / i.Burst)
	default:
		i.inBurst = i.chance(i.Loss / (i.Burst * (1 - i.Loss)))
	}
	return i.inBurst
}

func (i *impairer) schedule(to netip.AddrPort, packet []byte, now time.Time) {
	delay := max(0, i.Delay-i.Jitter+time.Duration(i.random.Int64N(int64(2*i.Jitter)+1)))
	if delay == 0 && i.Reorder == 0 {
		_ = i.write(to, packet)
		return
	}
	next := &delayedPacket{to: to, packet: bytes.Clone(packet), due: now.Add(delay)}
	hold, overtaken := i.chance(i.Reorder), i.held[to]
	if overtaken == nil && hold {
		next.due = next.due.Add(reorderWait)
		i.held[to] = next
	}
	i.enqueue(next)
	if overtaken != nil {
		delete(i.held, to)
		i.delayed = slices.DeleteFunc(i.delayed, func(p *delayedPacket) bool { return p == overtaken })
		overtaken.due = next.due
		i.enqueue(overtaken)
	}
	if i.delayed[0] == next {
		notify(i.wake)
	}
}

// enqueue puts next behind those that are due no later.
func (i *impairer) enqueue(next *delayedPacket) {
	at := sort.Search(len(i.delayed), func(n int) bool { return i.delayed[n].due.After(next.due) })
	i.delayed = slices.Insert(i.delayed, at, next)
}

func (i *impairer) run() {
	defer close(i.done)
	for {
		wait, finished := i.sendDue()
		if finished {
			return
		}
		select {
		case <-time.After(wait):
		case <-i.wake:
		}
	}
}

func (i *impairer) sendDue() (wait time.Duration, finished bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for len(i.delayed) > 0 && !i.delayed[0].due.After(time.Now()) {
		next := i.delayed[0]
		i.delayed[0], i.delayed = nil, i.delayed[1:]
		if i.held[next.to] == next {
			delete(i.held, next.to)
		}
		_ = i.write(next.to, next.packet)
	}
	closing := !i.closeBy.IsZero()
	if len(i.delayed) == 0 {
		return time.Hour, closing
	}
	return time.Until(i.delayed[0].due), closing && i.delayed[0].due.After(i.closeBy)
}

func (i *impairer) close() {
	i.mu.Lock()
	i.closeBy = time.Now().Add(drainTime)
	i.mu.Unlock()
	notify(i.wake)
	<-i.done
}

type delayedPacket struct {
	to     netip.AddrPort
	packet []byte
	due    time.Time
}
