package turn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/pion/stun/v2"
)

// A request is repeated without back-off, to get through 50% loss each way 99 times in 100.
const (
	requestEvery = 250 * time.Millisecond
	requestTries = 16
)

var errNoAnswer = errors.New("no answer")

// conn is the way to one address of a server, and the requests that are out on
// it. The zero conn carries nothing.
type conn struct {
	address netip.AddrPort
	socket  Socket
	// stream takes the socket's place for TCP and TLS.
	stream *stream
	// pending maps a transaction's id to the channel that awaits its answer.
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

// exchange sends request until it is answered.
func (c *conn) exchange(ctx context.Context, request *stun.Message) (*stun.Message, error) {
	answer := make(chan *stun.Message, 1)
	c.pending.Store(request.TransactionID, answer)
	defer c.pending.Delete(request.TransactionID)
	repeat := time.Tick(requestEvery)
	for try := range requestTries {
		if try == 0 || c.stream == nil {
			if err := c.send(request.Raw); err != nil {
				return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
			}
		}
		select {
		case response := <-answer:
			return response, nil
		case <-repeat:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, errNoAnswer
}

// answer ends the exchange that awaits response, if any does.
func (c *conn) answer(response *stun.Message) {
	if waiting, ok := c.pending.LoadAndDelete(response.TransactionID); ok {
		waiting.(chan *stun.Message) <- response
	}
}
