// Package turn is a client of STUN and TURN servers (RFC 8656) on a socket that
// it shares. pion/turn's client cannot serve: it blocks its caller while it asks
// for a permission, speaks IPv4 only, and does not recover a lost allocation.
package turn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/stun/v2"
	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/udp"
)

const (
	// checkEvery also keeps a NAT's mapping open.
	checkEvery = 15 * time.Second
	// checkGap is the least time between two checks.
	checkGap = time.Second
	// abandonAfter is the silence that costs an allocation. Links ride out as much.
	abandonAfter = 45 * time.Second
	// maxWarnings is for one spell of trouble, whose wording may change each time.
	maxWarnings  = 3
	maxRedirects = 3
	// udpHeadStart is how long a server is tried over UDP alone.
	udpHeadStart = 2 * time.Second
)

// Client keeps our public address, and an allocation, on one server.
type Client struct {
	pool    *Pool
	url     URL
	stop    context.CancelFunc
	wake    chan struct{}
	helpers sync.WaitGroup

	credentials credentials
	conn        atomic.Pointer[conn]       // never nil
	allocation  atomic.Pointer[allocation] // may be nil

	// These belong to run.
	attempts, warnings int
	heardAt            time.Time
	servesSTUN         bool

	mu      sync.Mutex
	mapped  netip.AddrPort
	problem string
}

// Relays reports whether the server is a TURN server.
func (c *Client) Relays() bool { return c.url.TURN }

// Addresses returns ours as the server sees it, and the one that it relays; either may be invalid.
func (c *Client) Addresses() (mapped, relayed netip.AddrPort) {
	if a := c.allocation.Load(); a != nil {
		relayed = a.address
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.mapped, relayed
}

func (c *Client) run(ctx context.Context) {
	c.standBy(ctx)
	retry := checkGap
	for ctx.Err() == nil {
		pause := checkEvery
		if err := c.check(ctx); err != nil && ctx.Err() == nil {
			c.setProblem(err.Error())
			pause, retry = retry, min(2*retry, checkEvery)
		} else {
			c.setProblem("")
			retry = checkGap
		}
		sleep(ctx, checkGap, nil)
		sleep(ctx, pause-checkGap, c.wake)
	}
	c.release()
	c.disconnect()
	c.helpers.Wait()
}

// standBy keeps a stream unused while UDP serves: on TCP one lost packet holds up
// all behind it, and a second allocation costs the server a port.
func (c *Client) standBy(ctx context.Context) {
	if !c.isSpare(func(*Client) bool { return true }) {
		return
	}
	sleep(ctx, udpHeadStart, nil)
	for ctx.Err() == nil && c.isSpare((*Client).working) {
		sleep(ctx, checkGap, nil)
	}
}

// isSpare reports whether c is a stream, and a UDP client with its credentials is as wanted.
func (c *Client) isSpare(wanted func(*Client) bool) bool {
	// The lock keeps us from seeing credentials half renewed.
	c.pool.mu.RLock()
	defer c.pool.mu.RUnlock()
	return c.url.TCP && slices.ContainsFunc(c.pool.clients, func(other *Client) bool {
		return other.url.TURN && !other.url.TCP && other.credentials.get() == c.credentials.get() && wanted(other)
	})
}

func (c *Client) working() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.problem == ""
}

func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(duration):
	case <-wake:
	case <-ctx.Done():
	}
}

func (c *Client) checkSoon() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// check follows the server's redirects. After a failure it starts again from the URL.
func (c *Client) check(ctx context.Context) error {
	if !c.conn.Load().usable() {
		if err := c.connect(ctx); err != nil {
			return err
		}
	}
	for followed := 0; ; followed++ {
		err := c.checkHere(ctx)
		next, redirected := errors.AsType[redirect](err)
		if !redirected {
			if err != nil && followed > 0 {
				c.disconnect()
			}
			return err
		}
		from := c.conn.Load().address.Addr()
		c.disconnect()
		switch {
		case followed == maxRedirects:
			return fmt.Errorf("%w, after %d redirects", err, followed)
		case !reaches(from, next.to.Addr()):
			// This keeps a loopback-only daemon on its machine, and a public server out of the player's LAN.
			return fmt.Errorf("%w, which is in another kind of network", err)
		}
		if err := c.connectTo(ctx, next.to); err != nil {
			return err
		}
	}
}

// checkHere learns our public address, and gets or keeps an allocation.
func (c *Client) checkHere(ctx context.Context) (err error) {
	if !c.url.TCP {
		err = c.askAddress(ctx)
	}
	// A TURN server may ignore or refuse plain STUN, and still relay.
	if c.url.TURN && (err == nil || !c.servesSTUN) {
		if err = c.keepAllocation(ctx); !errors.Is(err, errNoAnswer) {
			c.heardAt = time.Now()
			return err
		} else if c.servesSTUN {
			return err
		}
	}
	// An allocation is worth waiting for; otherwise try the name's next address.
	if err != nil && (c.url.TCP || c.allocation.Load() == nil || time.Since(c.heardAt) > abandonAfter) {
		c.disconnect()
	}
	return err
}

// connect takes the name's addresses in turn, IPv4 first: that is where a NAT needs STUN.
func (c *Client) connect(ctx context.Context) error {
	c.disconnect()
	ips, err := c.pool.Socket.Resolve(ctx, c.url.Host)
	if err != nil {
		return err
	}
	ip := ips[c.attempts%len(ips)]
	c.attempts++
	return c.connectTo(ctx, netip.AddrPortFrom(ip, c.url.Port))
}

func (c *Client) connectTo(ctx context.Context, address netip.AddrPort) (err error) {
	next := &conn{address: address, socket: c.pool.Socket}
	if c.url.TCP {
		if next.stream, err = dialStream(ctx, c.url, next.address); err != nil {
			return err
		}
		c.helpers.Go(next.stream.write)
		c.helpers.Go(func() {
			next.stream.read(c.receive)
			c.checkSoon()
		})
	}
	c.conn.Store(next)
	return nil
}

func (c *Client) disconnect() {
	c.setAllocation(nil)
	c.setMapped(netip.AddrPort{})
	c.servesSTUN = false
	c.credentials.forgetNonce()
	if old := c.conn.Swap(new(conn)); old.stream != nil {
		old.stream.close()
	}
}

func (c *Client) askAddress(ctx context.Context) error {
	tries := requestTries
	if c.url.TURN && !c.servesSTUN {
		tries = glanceTries
	}
	response, err := c.conn.Load().exchange(ctx, stun.MustBuild(stun.TransactionID, stun.BindingRequest, stun.Fingerprint), nil, tries)
	if err != nil {
		return err
	}
	mapped, err := addressAttribute(response, stun.AttrXORMappedAddress)
	if c.heardAt, c.servesSTUN = time.Now(), err == nil; err != nil {
		return err
	}
	if c.setMapped(mapped) {
		// An allocation belongs to the address that asked for it.
		c.setAllocation(nil)
		c.pool.OnChange()
	}
	return nil
}

func (c *Client) setMapped(mapped netip.AddrPort) (moved bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	moved, c.mapped = mapped != c.mapped, mapped
	return moved
}

// receive does not keep packet.
func (c *Client) receive(packet []byte) {
	a := c.allocation.Load()
	if number, data, ok := udp.CutChannelData(packet); ok {
		if from, known := a.heardOn(number); known {
			c.pool.OnPacket(c, from, data)
		}
		return
	}
	switch message := (&stun.Message{Raw: bytes.Clone(packet)}); {
	case message.Decode() != nil || message.Type.Class == stun.ClassRequest:
	case message.Type == stun.NewType(stun.MethodData, stun.ClassIndication):
		// It is from a permitted host's port that has no channel yet.
		from, err := addressAttribute(message, stun.AttrXORPeerAddress)
		if data, _ := message.Get(stun.AttrData); err == nil && a != nil {
			c.pool.OnPacket(c, from, data)
		}
	default:
		c.conn.Load().answer(message)
	}
}

func (c *Client) setProblem(problem string) {
	c.mu.Lock()
	changed := problem != c.problem
	c.problem = problem
	c.mu.Unlock()
	if problem == "" {
		c.warnings = 0
	} else if changed && c.warnings < maxWarnings {
		c.warnings++
		c.pool.Logger.Warn("cannot use an ICE server", zap.Stringer("server", c.url), zap.String("reason", problem))
	}
}

func (c *Client) lastProblem() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.url.String() + ": " + cmp.Or(c.problem, "no allocation yet")
}
