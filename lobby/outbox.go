package lobby

import (
	"context"
	"sync"

	"github.com/coder/websocket"
)

const maxOutboxBytes = 512 << 10

// outbox sends messages in order without blocking its callers. Its goroutine
// exists only while there is something to send, as most connections are idle.
type outbox struct {
	conn *websocket.Conn
	// ctx ends with the connection, and hangUp ends it.
	ctx    context.Context
	hangUp context.CancelFunc

	mu     sync.Mutex
	queue  [][]byte
	bytes  int
	writer chan struct{} // closed when the running writer stops; nil without one
}

// send hangs up on a reader that has fallen too far behind: it then connects
// anew, whereas a dropped message would leave it wrong for good.
func (o *outbox) send(data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bytes+len(data) > maxOutboxBytes {
		o.hangUp()
	}
	if o.ctx.Err() != nil {
		return
	}
	o.queue = append(o.queue, data)
	o.bytes += len(data)
	if o.writer == nil {
		o.writer = make(chan struct{})
		go o.write()
	}
}

func (o *outbox) write() {
	for data := o.next(); data != nil; data = o.next() {
		if transmit(o.ctx, o.conn, data) != nil {
			o.hangUp()
		}
	}
}

func (o *outbox) next() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) == 0 || o.ctx.Err() != nil {
		close(o.writer)
		o.queue, o.bytes, o.writer = nil, 0, nil
		return nil
	}
	data := o.queue[0]
	o.queue, o.bytes = o.queue[1:], o.bytes-len(data)
	return data
}

// flush waits until all is sent or the connection has ended.
func (o *outbox) flush() {
	o.mu.Lock()
	writer := o.writer
	o.mu.Unlock()
	if writer != nil {
		<-writer
	}
}
