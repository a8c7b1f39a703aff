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
	outbox  *outbox
	deliver func(packet []byte, reliable bool)
	// received counts the peer's reliable packets that were delivered.
	received atomic.Uint64
	ackDue   atomic.Bool
	// flushing is closed to have the unreliable lane emptied.
	flushing, flushed chan struct{}
	running           sync.WaitGroup
}

// startLanes goes on from the count of reliable packets that earlier connections delivered.
func startLanes(c *connection, out *outbox, received uint64, deliver func(packet []byte, reliable bool)) *lanes {
	n := &lanes{connection: c, outbox: out, deliver: deliver, flushing: make(chan struct{}), flushed: make(chan struct{})}
	n.received.Store(received)
	first := out.rewind()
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
	n.outbox.put(nil, true)
	for !n.outbox.empty() && ctx.Err() == nil {
		select {
		case <-n.outbox.drained:
		case <-ctx.Done():
		}
	}
}

func (n *lanes) sendDatagrams() {
	defer close(n.flushed)
	queue := n.outbox.datagrams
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
			n.outbox.drops.sendFailed.Add(1)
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
			n.outbox.drops.badSize.Add(1)
		default:
			n.deliver(packet, false)
		}
	}
}

func (n *lanes) writeStream(first uint64) {
	batch := appendNumberFrame(nil, frameResume, first)
	for {
		if n.ackDue.Swap(false) {
			batch = appendNumberFrame(batch, frameAck, n.received.Load())
		}
		if batch = n.outbox.take(batch); len(batch) > 0 {
			if _, err := n.stream.Write(batch); err != nil {
				n.close(codeReplaced)
				return
			}
			batch = batch[:0]
			continue
		}
		select {
		case <-n.outbox.writable:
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
				n.outbox.drops.badSize.Add(1)
			}
			return
		}
		switch f.kind {
		case frameResume:
			next = f.number
		case frameAck:
			n.outbox.acknowledge(f.number)
		default:
			// An earlier connection may have delivered it.
			if next++; next > n.received.Load() {
				if len(f.packet) > 0 {
					n.deliver(f.packet, true)
				}
				n.received.Store(next)
			}
			unacknowledged += len(f.packet) + packetOverhead
		}
		if unacknowledged > 0 && (stream.Buffered() == 0 || unacknowledged > batchSize) {
			unacknowledged = 0
			n.ackDue.Store(true)
			notify(n.outbox.writable)
		}
	}
}
