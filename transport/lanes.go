package transport

import (
	"bufio"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
)

// lanes moves packets between a link and one connection. Each direction of each
// lane has a goroutine, since any of them can block for long.
type lanes struct {
	*connection
	l *link
	// received counts the peer's reliable packets that were delivered.
	received atomic.Uint64
	ackDue   atomic.Bool
	// flushing is closed to have the unreliable lane emptied.
	flushing, flushed chan struct{}
	running           sync.WaitGroup
}

func startLanes(l *link, c *connection) *lanes {
	n := &lanes{connection: c, l: l, flushing: make(chan struct{}), flushed: make(chan struct{})}
	n.received.Store(l.received)
	first := l.outbox.rewind()
	for _, lane := range []func(){n.sendDatagrams, n.receiveDatagrams, func() { n.writeStream(first) }, n.readStream} {
		n.running.Go(lane)
	}
	return n
}

// stop closes the connection and returns how many reliable packets were delivered.
func (n *lanes) stop(code quic.ApplicationErrorCode) uint64 {
	n.close(code)
	n.running.Wait()
	return n.received.Load()
}

// flush waits until the peer has what was queued.
func (n *lanes) flush(limit time.Duration) {
	ctx, cancel := context.WithTimeout(n.Context(), limit)
	defer cancel()
	close(n.flushing)
	select {
	case <-n.flushed:
	case <-ctx.Done():
		return
	}
	// The round trip of an empty packet gives the last datagrams time to leave.
	n.l.outbox.put(nil, true)
	for !n.l.outbox.empty() && ctx.Err() == nil {
		select {
		case <-n.l.outbox.drained:
		case <-ctx.Done():
		}
	}
}

func (n *lanes) sendDatagrams() {
	defer close(n.flushed)
	queue := n.l.outbox.datagrams
	for {
		var packet []byte
		select {
		case packet = <-queue:
		case <-n.Context().Done():
			return
		case <-n.flushing:
			select {
			case packet = <-queue:
			default:
				return
			}
		}
		if n.SendDatagram(packet) != nil {
			n.l.t.drops.add(dropSendFailed)
		}
	}
}

func (n *lanes) receiveDatagrams() {
	for {
		packet, err := n.ReceiveDatagram(context.Background())
		switch {
		case err != nil:
			return
		case len(packet) == 0 || len(packet) > MaxPacket:
			n.l.t.drops.add(dropBadSize)
		default:
			n.l.t.config.OnPacket(n.l.peer.ID, packet, false)
		}
	}
}

func (n *lanes) writeStream(first uint64) {
	batch := appendNumberFrame(nil, frameResume, first)
	for {
		if n.ackDue.Swap(false) {
			batch = appendNumberFrame(batch, frameAck, n.received.Load())
		}
		if batch = n.l.outbox.take(batch); len(batch) > 0 {
			if _, err := n.stream.Write(batch); err != nil {
				n.close(codeReplaced)
				return
			}
			batch = batch[:0]
			continue
		}
		select {
		case <-n.l.outbox.writable:
		case <-n.Context().Done():
			return
		}
	}
}

func (n *lanes) readStream() {
	defer n.close(codeReplaced)
	stream := bufio.NewReader(n.stream)
	var next uint64
	unacknowledged := 0
	for {
		f, err := readFrame(stream)
		if err != nil {
			if f.kind > MaxPacket && f.kind < frameResume {
				n.l.t.drops.add(dropBadSize)
			}
			return
		}
		switch f.kind {
		case frameResume:
			next = f.number
		case frameAck:
			n.l.outbox.acknowledge(f.number)
		default:
			// An earlier connection may have delivered it.
			if next++; next > n.received.Load() {
				n.deliver(f.packet)
				n.received.Store(next)
			}
			unacknowledged += len(f.packet) + packetOverhead
		}
		if unacknowledged > 0 && (stream.Buffered() == 0 || unacknowledged > batchSize) {
			unacknowledged = 0
			n.ackDue.Store(true)
			notify(n.l.outbox.writable)
		}
	}
}

func (n *lanes) deliver(packet []byte) {
	if len(packet) > 0 {
		n.l.t.config.OnPacket(n.l.peer.ID, packet, true)
	}
}
