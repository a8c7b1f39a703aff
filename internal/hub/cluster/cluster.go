// Package cluster makes the hubs of one database act as one. The database says which hubs
// there are. Each two of them hold a link, which carries lobby members to their lobby's
// home, and tells what each hub's testers and relay are using.
package cluster

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/hub/relay"
	"github.com/wsxd/wsxd/internal/lobbylink"
)

// Config is what a hub joins with.
type Config struct {
	Roll Roll
	// Secret is the same for all hubs, and proves to each that the other is one.
	Secret []byte
	// URLs are where the others may find this hub's Route, best first.
	URLs []string
	// Relay may be nil.
	Relay *relay.Server
	// OnEvent hears what another hub has told.
	OnEvent func(key Key, times int64)
	Log     *zap.Logger
}

// Cluster is one hub's part in it. Until Join it stands for a hub that is alone.
type Cluster struct {
	id      string
	config  Config
	tls     *tls.Config
	lobbies lobbylink.Server
	homes   atomic.Pointer[[]home]

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// look asks for a roll call before the next is due.
	look chan struct{}
	call rollCall

	// The lobby server and the relay call in under their locks, so neither is called under mu.
	mu sync.RWMutex
	// hubs are those on the roll, this one too.
	hubs []listed
	// blind means that the database has been away for a while.
	blind   bool
	links   map[string]*link
	dialing map[string]bool
	levels  map[Key]int64
}

// New returns a cluster of one.
func New() *Cluster {
	c := &Cluster{
		// Ids rise with time, so that a new hub is the one to dial.
		id:   fmt.Sprintf("%012x-%s", time.Now().UnixMilli(), strings.ToLower(rand.Text()[:16])),
		look: make(chan struct{}, 1), links: map[string]*link{}, dialing: map[string]bool{}, levels: map[Key]int64{},
	}
	c.homes.Store(&[]home{{id: c.id, reachable: true}})
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Attach is for lobbylink.Cluster.
func (c *Cluster) Attach(lobbies lobbylink.Server) { c.lobbies = lobbies }

// Join puts this hub on the roll and keeps it there. Call it after Attach, and before serving Route.
func (c *Cluster) Join(config Config) (err error) {
	if c.tls, err = linkTLS(config.Secret); err != nil {
		return err
	}
	c.config, c.call.card = config, card{URLs: config.URLs}
	if config.Relay != nil {
		c.call.card.Relay = new(config.Relay.Site())
	}
	if err := c.callRoll(false); err != nil {
		return err
	}
	c.running.Go(c.keepCalling)
	return nil
}

// Drain passes this hub's lobbies to the others, and reports whether there are any.
// Its links stay, so that its relay and its running uploads still count.
func (c *Cluster) Drain() (others bool) {
	if c.config.Roll == nil {
		return false
	}
	c.call.Lock()
	c.call.card.Draining = true
	c.call.Unlock()
	_ = c.callRoll(false) // without the database, the others take over once they have it again
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.others()) > 0
}

// Close leaves the roll and ends the links.
func (c *Cluster) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.running.Wait()
	if c.config.Roll != nil {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		_ = c.config.Roll.StrikeHub(ctx, c.id, c.call.beats) // or else the others will
	}
}

// Counts returns how many hubs are on the roll, and to how many of them this one has a link.
func (c *Cluster) Counts() (hubs, linked int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, hub := range c.hubs {
		if c.links[hub.id] != nil {
			linked++
		}
	}
	return max(1, len(c.hubs)), linked
}

func nudge(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
