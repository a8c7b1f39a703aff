package cluster

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/wsxd/wsxd/internal/lobbylink"
)

// home is a hub that takes lobbies.
type home struct {
	id        string
	reachable bool
	// link is nil for this hub.
	link lobbylink.Link
}

// Home picks by rendezvous hashing: all hubs with one roll agree without asking, and a hub that
// comes or goes moves only its own share. Lobbies of one name share a home, whatever their
// secrets. A home that is out of reach is not replaced, since the others may still reach it.
//
// Hubs of different versions must agree, so this choice can never change.
func (c *Cluster) Home(name string) (link lobbylink.Link, known bool) {
	var best home
	var highest uint64
	for _, candidate := range *c.homes.Load() {
		if weight := xxhash.Sum64String(candidate.id + " " + name); weight >= highest {
			best, highest = candidate, weight
		}
	}
	return best.link, best.reachable
}

// chooseHomes follows each change of the roll or the links.
func (c *Cluster) chooseHomes() {
	c.mu.Lock()
	var homes []home
	for _, hub := range c.hubs {
		switch l := c.links[hub.id]; {
		case hub.Draining:
		case l != nil:
			homes = append(homes, home{id: hub.id, reachable: true, link: l.lobbies})
		default:
			homes = append(homes, home{id: hub.id, reachable: hub.id == c.id})
		}
	}
	if c.leftBehind() {
		homes = nil
	}
	before := c.homes.Swap(&homes)
	c.mu.Unlock()
	if !slices.Equal(*before, homes) {
		c.lobbies.Rehome()
	}
}

// leftBehind reports whether the database may be away for this hub alone. The others
// then give its lobbies new homes, and a member who stayed here would be split off.
func (c *Cluster) leftBehind() bool {
	if !c.blind {
		return false
	}
	for _, l := range c.links {
		if l.struckUs {
			return true
		}
	}
	others := c.others()
	return len(others) > 0 && !slices.ContainsFunc(others, func(hub listed) bool { return c.links[hub.id] != nil })
}
