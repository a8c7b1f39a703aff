package transport

import (
	"bytes"
	"cmp"
	"container/heap"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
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
	drops   *dropCounts
	started time.Time
	wake    chan struct{}
	done    chan struct{}

	mu      sync.Mutex
	random  *rand.Rand
	inBurst bool
	delayed delayQueue
	serial  uint64
	// held has, for each destination, the packet that waits to be overtaken.
	held    map[netip.AddrPort]*delayedPacket
	closeBy time.Time
}

func newImpairer(m Impairment, write func(netip.AddrPort, []byte) error, drops *dropCounts) *impairer {
	i := &impairer{
		Impairment: m,
		write:      write,
		drops:      drops,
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
		i.drops.add(dropImpaired)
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
	i.serial += 2
	next := &delayedPacket{to: to, packet: bytes.Clone(packet), due: now.Add(delay), serial: i.serial}
	hold := i.chance(i.Reorder)
	if waiting := i.held[to]; waiting != nil {
		delete(i.held, to)
		waiting.due, waiting.serial = next.due, next.serial+1
		heap.Fix(&i.delayed, waiting.index)
	} else if hold {
		next.due = next.due.Add(reorderWait)
		i.held[to] = next
	}
	heap.Push(&i.delayed, next)
	if next.index == 0 {
		notify(i.wake)
	}
}

func (i *impairer) run() {
	defer close(i.done)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		wait, finished := i.sendDue()
		if finished {
			return
		}
		timer.Reset(wait)
		select {
		case <-timer.C:
		case <-i.wake:
		}
	}
}

func (i *impairer) sendDue() (wait time.Duration, finished bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for len(i.delayed) > 0 && !i.delayed[0].due.After(time.Now()) {
		next := heap.Pop(&i.delayed).(*delayedPacket)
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
	// serial orders the packets that are due together.
	serial uint64
	index  int
}

// delayQueue is a container/heap with the earliest packet first.
type delayQueue []*delayedPacket

func (q delayQueue) Len() int { return len(q) }

func (q delayQueue) Less(a, b int) bool {
	return cmp.Or(q[a].due.Compare(q[b].due), cmp.Compare(q[a].serial, q[b].serial)) < 0
}

func (q delayQueue) Swap(a, b int) {
	q[a], q[b] = q[b], q[a]
	q[a].index, q[b].index = a, b
}

func (q *delayQueue) Push(item any) {
	packet := item.(*delayedPacket)
	packet.index = len(*q)
	*q = append(*q, packet)
}

func (q *delayQueue) Pop() any {
	last := len(*q) - 1
	packet := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	return packet
}
