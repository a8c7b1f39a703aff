package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/hub/relay"
	"github.com/wsxd/wsxd/internal/hub/store"
)

// Silence is counted in our own roll calls and not by a clock. So hubs' clocks may
// differ, and an outage of the database, which silences all, counts against none.
const (
	callEvery   = 500 * time.Millisecond
	callTimeout = 2 * time.Second
	// A hub is struck off after missing so many calls: soon if its link is gone too.
	missedUnlinked = 3
	missedLinked   = 20
	// blindAfter failed calls, the roll that we know may be out of date.
	blindAfter = 3
)

// Roll is the list of hubs in the database.
type Roll interface {
	// CallRoll enters or renews one hub, and returns all by their ids.
	CallRoll(ctx context.Context, self store.Hub) ([]store.Hub, error)
	// StrikeHub removes a hub unless it has gone beyond that count of beats.
	StrikeHub(ctx context.Context, id string, beats int64) error
}

// card is what a hub says of itself on the roll. Members may be added, as hubs are upgraded in turn.
type card struct {
	URLs     []string    `json:"urls"`
	Relay    *relay.Site `json:"relay,omitempty"`
	Draining bool        `json:"draining,omitempty"`
}

type listed struct {
	id string
	card
	beats  int64
	missed int
	// seenAlive is never so for a row that came with a copy of another cluster's database.
	seenAlive bool
}

// rollCall is locked for the length of one.
type rollCall struct {
	sync.Mutex
	card     card
	beats    int64
	failures int
}

func (c *Cluster) keepCalling() {
	for due := time.After(callEvery); ; {
		select {
		case <-c.ctx.Done():
			return
		case <-c.look:
			_ = c.callRoll(false) // it logs
		case <-due:
			_ = c.callRoll(true)
			due = time.After(callEvery)
		}
	}
}

// callRoll shows that this hub lives, and learns of the others. Only a regular call can be missed.
func (c *Cluster) callRoll(regular bool) error {
	c.call.Lock()
	defer c.call.Unlock()
	// Not c.ctx: a call that Close broke off might enter the hub after it has left.
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	c.call.beats++
	ours, _ := json.Marshal(c.call.card) // strings and addresses
	rows, err := c.config.Roll.CallRoll(ctx, store.Hub{ID: c.id, Card: string(ours), Beats: c.call.beats})
	if err != nil {
		c.missCall(err)
		return err
	}
	if c.call.failures >= blindAfter {
		c.config.Log.Info("the database is back")
	}
	c.call.failures = 0
	for _, silent := range c.takeRoll(rows, regular) {
		c.config.Log.Warn("a hub has fallen silent; its lobbies pass to the others", zap.Strings("hub", silent.URLs))
		if c.config.Roll.StrikeHub(ctx, silent.id, silent.beats) == nil {
			nudge(c.look)
		}
	}
	return nil
}

func (c *Cluster) missCall(err error) {
	if c.call.failures++; c.call.failures == blindAfter {
		c.config.Log.Warn("the database is away; lobbies keep their members, but nobody can join", zap.Error(err))
	}
	c.mu.Lock()
	c.blind = c.call.failures >= blindAfter
	for i := range c.hubs {
		c.hubs[i].missed = 0
	}
	c.mu.Unlock()
	c.chooseHomes()
}

// takeRoll returns the hubs that have missed too many calls.
func (c *Cluster) takeRoll(rows []store.Hub, regular bool) (silent []listed) {
	c.mu.Lock()
	hubs := make([]listed, len(rows))
	for i, row := range rows {
		hub := listed{id: row.ID, beats: row.Beats}
		_ = json.Unmarshal([]byte(row.Card), &hub.card) // without URLs it is a hub out of reach, and is logged as that
		before, known := c.find(hub.id)
		hub.seenAlive = known && (before.seenAlive || before.beats != hub.beats)
		if known && before.beats == hub.beats {
			if hub.missed = before.missed; regular {
				hub.missed++
			}
		}
		if hub.missed >= missedLinked || hub.missed >= missedUnlinked && c.links[hub.id] == nil {
			silent = append(silent, hub)
		}
		hubs[i] = hub
	}
	changed := !slices.EqualFunc(c.hubs, hubs, func(a, b listed) bool { return a.id == b.id && a.Draining == b.Draining })
	c.hubs, c.blind = hubs, false
	c.dialOlderHubs()
	c.mu.Unlock()
	if changed {
		c.Tell(Key{Kind: rollChanged}, 1)
		c.meetRelays()
	}
	c.chooseHomes()
	return silent
}

// find and others need mu.
func (c *Cluster) find(id string) (hub listed, known bool) {
	if at := slices.IndexFunc(c.hubs, func(hub listed) bool { return hub.id == id }); at >= 0 {
		return c.hubs[at], true
	}
	return hub, false
}

// others are the hubs but this one that take lobbies.
func (c *Cluster) others() []listed {
	return slices.DeleteFunc(slices.Clone(c.hubs), func(hub listed) bool { return hub.id == c.id || hub.Draining })
}
