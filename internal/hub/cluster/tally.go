package cluster

import (
	"net/netip"
	"strconv"

	"github.com/wsxd/wsxd/internal/hub/relay"
)

// maxEvents bounds the different ones that wait for a link.
const maxEvents = 16384

// Kind says what a Key counts.
type Kind string

// Levels rise and fall, and a hub's count for as long as its link lasts.
const (
	Uploads  Kind = "uploads"  // running, by account, and by account and network
	Arriving Kind = "arriving" // their bytes so far

	seats      Kind = "seats"      // connections to lobbies, by account
	allocation Kind = "allocation" // of the relay, by port
)

// Events are told once, to the hubs that are linked just then.
const (
	UploadBegun Kind = "upload" // by account
	MatchLines  Kind = "lines"  // by account
	WrongToken  Kind = "guess"  // by the client's network

	barred      Kind = "barred" // by host
	rollChanged Kind = "roll"
)

// Key names a level or an event.
type Key struct {
	Kind Kind   `json:"kind"`
	Of   string `json:"of,omitempty"`
}

type count struct {
	Key
	N int64 `json:"n"`
}

// Add changes this hub's share of a level, and returns the sum over all hubs.
// The others' shares are as old as their last word, usually some milliseconds.
func (c *Cluster) Add(key Key, change int64) (total int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	setLevel(c.levels, key, c.levels[key]+change)
	for _, l := range c.links {
		l.changed[key] = true
		nudge(l.wake)
	}
	return c.levels[key] + c.elsewhere(key)
}

func setLevel(levels map[Key]int64, key Key, level int64) {
	if levels[key] = level; level == 0 {
		delete(levels, key)
	}
}

func (c *Cluster) elsewhere(key Key) (sum int64) {
	for _, l := range c.links {
		sum += l.levels[key]
	}
	return sum
}

// Tell passes an event to the other hubs.
func (c *Cluster) Tell(key Key, times int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		if len(l.events) < maxEvents {
			l.events[key] += times
			nudge(l.wake)
		}
	}
}

func (c *Cluster) hear(event count) {
	switch event.Kind {
	case rollChanged:
		nudge(c.look)
	case barred:
		if host, err := netip.ParseAddr(event.Of); err == nil && c.config.Relay != nil {
			c.config.Relay.Bar(host)
		}
	default:
		c.config.OnEvent(event.Key, event.N)
	}
}

// CountConnections is for lobbylink.Cluster.
func (c *Cluster) CountConnections(account string, change int) {
	c.Add(Key{seats, account}, int64(change))
}

// ConnectionsElsewhere is for lobbylink.Cluster.
func (c *Cluster) ConnectionsElsewhere(account string) int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return int(c.elsewhere(Key{seats, account}))
}

func portKey(port uint16) Key { return Key{allocation, strconv.Itoa(int(port))} }

// Allocated is for relay.Witness.
func (c *Cluster) Allocated(port uint16) { c.Add(portKey(port), 1) }

// Freed is for relay.Witness.
func (c *Cluster) Freed(port uint16) { c.Add(portKey(port), -1) }

// Barred is for relay.Witness.
func (c *Cluster) Barred(host netip.Addr) { c.Tell(Key{barred, host.String()}, 1) }

// meetRelays tells our relay of the others. One without a link holds nothing, since its ports may be anyone's by now.
func (c *Cluster) meetRelays() {
	if c.config.Relay == nil {
		return
	}
	var siblings []relay.Sibling
	c.mu.RLock()
	for _, hub := range c.hubs {
		if hub.id == c.id || hub.Relay == nil {
			continue
		}
		siblings = append(siblings, relay.Sibling{Site: *hub.Relay, Holds: func(port uint16) bool {
			c.mu.RLock()
			defer c.mu.RUnlock()
			l := c.links[hub.id]
			return l != nil && l.levels[portKey(port)] > 0
		}})
	}
	c.mu.RUnlock()
	c.config.Relay.SetSiblings(siblings)
}
