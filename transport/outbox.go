package transport

import (
	"bytes"
	"sync"
)

const (
	unreliableQueue = 256     // packets
	reliableQueue   = 1 << 20 // bytes
	// packetOverhead is what a queued packet costs in memory beyond its bytes.
	packetOverhead = 32
	// batchSize is about how much goes to QUIC at once.
	batchSize = 16 << 10
)

// outbox holds what waits to go to one peer. A reliable packet stays until the
// peer has delivered it, so that the next connection can send it again.
type outbox struct {
	drops     *dropCounts
	datagrams chan []byte
	// writable wakes the stream's writer; drained is signalled when the last reliable packet is acknowledged.
	writable, drained chan struct{}

	mu     sync.Mutex
	isOpen bool
	// reliable starts with packet number first. The first written of them have gone to the current connection.
	reliable [][]byte
	first    uint64
	written  int
	size     int
}

func newOutbox(drops *dropCounts) *outbox {
	return &outbox{
		drops:     drops,
		datagrams: make(chan []byte, unreliableQueue),
		writable:  make(chan struct{}, 1),
		drained:   make(chan struct{}, 1),
	}
}

func (o *outbox) put(packet []byte, reliable bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case !o.isOpen:
		o.drops.linkDown.Add(1)
		return false
	case !reliable:
		o.putDatagram(bytes.Clone(packet))
		return true
	case o.size+len(packet)+packetOverhead > reliableQueue && len(packet) > 0:
		o.drops.reliableQueueFull.Add(1)
		return false
	}
	o.reliable = append(o.reliable, bytes.Clone(packet))
	o.size += len(packet) + packetOverhead
	notify(o.writable)
	return true
}

// putDatagram cannot block, because the lock makes it the only sender.
func (o *outbox) putDatagram(packet []byte) {
	if len(o.datagrams) == cap(o.datagrams) {
		select {
		case <-o.datagrams:
			o.drops.unreliableQueueFull.Add(1)
		default:
		}
	}
	o.datagrams <- packet
}

func (o *outbox) empty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.reliable) == 0
}

func (o *outbox) open() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.isOpen = true
}

// rewind prepares for a new connection, and returns the number of its first packet.
func (o *outbox) rewind() uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.written = 0
	return o.first
}

// take appends the next packets to batch as frames.
func (o *outbox) take(batch []byte) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; o.written < len(o.reliable) && len(batch) < batchSize; o.written++ {
		batch = appendPacketFrame(batch, o.reliable[o.written])
	}
	return batch
}

// acknowledge forgets the written packets whose numbers are below count.
func (o *outbox) acknowledge(count uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; o.first < count && o.written > 0; o.first, o.written = o.first+1, o.written-1 {
		o.size -= len(o.reliable[0]) + packetOverhead
		o.reliable[0] = nil
		o.reliable = o.reliable[1:]
	}
	if len(o.reliable) == 0 {
		o.reliable = nil
		notify(o.drained)
	}
}

// discard drops everything, and refuses packets until the next open. No connection may be running.
func (o *outbox) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.drops.linkDown.Add(uint64(len(o.reliable) + len(o.datagrams)))
	for len(o.datagrams) > 0 {
		<-o.datagrams
	}
	o.first += uint64(len(o.reliable))
	o.isOpen, o.reliable, o.written, o.size = false, nil, 0, 0
}
