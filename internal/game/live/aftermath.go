package live

import (
	"time"

	"github.com/wsxd/wsxd/internal/timeline"
)

const (
	// A verdict can come before the ticks that follow it are played. They are waited
	// for this long, unless the game stands still, as many do at a desync.
	aftermathPatience = time.Second
	standingStill     = 250 * time.Millisecond
)

// aftermath is a wait for the ticks that a history holds beyond a verdict's.
type aftermath struct {
	match *Match
	tick  uint32
	since time.Duration
	then  func()
}

// afterAftermath calls then once those ticks are in or not worth waiting for, and at the latest when the match ends.
func (c *Comparer) afterAftermath(m *Match, tick uint32, then func()) {
	if a := (aftermath{m, tick, c.now(), then}); c.awaits(a) {
		c.aftermaths = append(c.aftermaths, a)
	} else {
		then()
	}
}

func (c *Comparer) awaits(a aftermath) bool {
	if a.match.EndReason != "" || c.LastDetail == 0 || c.now()-a.since >= aftermathPatience {
		return false
	}
	newest := c.arrivals.ring[c.arrivals.newest]
	return uint64(newest.upTo) < uint64(a.tick)+timeline.Aftermath && c.now()-newest.at < standingStill
}

func (c *Comparer) tendAftermaths() {
	waiting := c.aftermaths
	c.aftermaths = nil
	for _, a := range waiting {
		if c.awaits(a) {
			c.aftermaths = append(c.aftermaths, a)
		} else {
			a.then()
		}
	}
}
