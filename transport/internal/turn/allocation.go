package turn

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"time"

	"github.com/pion/stun/v2"
)

// allocationLife is short, so that a server soon forgets a client that was killed.
const allocationLife = 3 * time.Minute

var (
	relayUDP    = stun.RawAttribute{Type: stun.AttrRequestedTransport, Value: []byte{17, 0, 0, 0}}
	relayOnIPv6 = stun.RawAttribute{Type: stun.AttrRequestedAddressFamily, Value: []byte{2, 0, 0, 0}}
)

func lifetime(d time.Duration) stun.RawAttribute {
	return stun.RawAttribute{Type: stun.AttrLifetime, Value: binary.BigEndian.AppendUint32(nil, uint32(d.Seconds()))}
}

func (c *Client) keepAllocation(ctx context.Context) error {
	if c.allocation.Load() != nil {
		_, err := c.request(ctx, stun.MethodRefresh, lifetime(allocationLife))
		if err == nil || ctx.Err() != nil {
			return err
		}
		// Silence proves nothing, but some servers say nothing about an allocation that they lost.
		if !errors.Is(err, errNoAnswer) {
			c.setAllocation(nil)
		}
	}
	err := c.allocate(ctx)
	if !errors.Is(err, refusal{stun.CodeAllocMismatch}) {
		return err
	}
	if c.allocation.Load() != nil {
		return nil
	}
	// One is left over from an earlier run on this port, or from an answer that was lost.
	_, _ = c.request(ctx, stun.MethodRefresh, lifetime(0))
	return c.allocate(ctx)
}

func (c *Client) allocate(ctx context.Context) error {
	response, err := c.request(ctx, stun.MethodAllocate, relayUDP, lifetime(allocationLife))
	if errors.Is(err, refusal{stun.CodeAddrFamilyNotSupported}) {
		response, err = c.request(ctx, stun.MethodAllocate, relayUDP, lifetime(allocationLife), relayOnIPv6)
	}
	if err != nil {
		return err
	}
	address, err := addressAttribute(response, stun.AttrXORRelayedAddress)
	if err != nil {
		return err
	}
	if mapped, err := addressAttribute(response, stun.AttrXORMappedAddress); err == nil && !c.url.TCP {
		c.setMapped(mapped)
	}
	a := &allocation{address: address, byPeer: map[netip.AddrPort]*channel{}, byNumber: map[uint16]*channel{}}
	a.ctx, a.end = context.WithCancel(ctx)
	c.setAllocation(a)
	c.pool.OnChange()
	return nil
}

// release frees the allocation without waiting to hear of it.
func (c *Client) release() {
	if c.allocation.Load() == nil {
		return
	}
	if request, _, err := c.credentials.sign(stun.MethodRefresh, lifetime(0)); err == nil {
		_ = c.conn.Load().send(request.Raw)
	}
}

func (c *Client) setAllocation(a *allocation) {
	if old := c.allocation.Swap(a); old != nil {
		old.close()
	}
}
