package turn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/stun/v2"
)

// A request is repeated without back-off, to get through 50% loss each way 99 times in 100.
const (
	requestEvery = 250 * time.Millisecond
	requestTries = 16
	// glanceTries is for plain STUN to a TURN server, which may never answer it.
	glanceTries = 4
)

var errNoAnswer = errors.New("no answer")

// conn is the way to one address of a server, and the requests that are out on
// it. The zero conn carries nothing.
type conn struct {
	address netip.AddrPort
	socket  Socket
	// stream takes the socket's place for TCP and TLS.
	stream *stream
	// pending maps a transaction's id to the transaction.
	pending sync.Map
}

func (c *conn) usable() bool {
	return c.address.IsValid() && (c.stream == nil || c.stream.ctx.Err() == nil)
}

func (c *conn) send(packet []byte) error {
	switch {
	case !c.address.IsValid():
		return net.ErrClosed
	case c.stream != nil:
		return c.stream.send(packet)
	}
	return c.socket.Send(c.address, packet)
}

// transaction is a request that awaits its answer.
type transaction struct {
	request *stun.Message
	// key signed the request, unless it is nil.
	key      stun.MessageIntegrity
	answer   chan *stun.Message
	doubtful atomic.Bool
}

// exchange sends request until it is answered, for as long as so many tries take.
func (c *conn) exchange(ctx context.Context, request *stun.Message, key stun.MessageIntegrity, tries int) (*stun.Message, error) {
	t := &transaction{request: request, key: key, answer: make(chan *stun.Message, 1)}
	c.pending.Store(request.TransactionID, t)
	defer c.pending.Delete(request.TransactionID)
	repeat := time.Tick(requestEvery)
	for try := range tries {
		if try == 0 || c.stream == nil {
			if err := c.send(request.Raw); err != nil {
				return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
			}
		}
		select {
		case response := <-t.answer:
			return response, nil
		case <-repeat:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if t.doubtful.Load() {
		return nil, fmt.Errorf("%w that passes the integrity check", errNoAnswer)
	}
	return nil, errNoAnswer
}

// answer ends the exchange that awaits response, if any does. A forged one leaves it waiting.
func (c *conn) answer(response *stun.Message) {
	waiting, _ := c.pending.Load(response.TransactionID)
	switch t, _ := waiting.(*transaction); {
	case t == nil || response.Type.Method != t.request.Type.Method:
	case t.key != nil && !authenticate(response, t.key):
		t.doubtful.Store(true)
	case c.pending.CompareAndDelete(response.TransactionID, t):
		t.answer <- response
	}
}
