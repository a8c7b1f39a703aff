package live

import (
	"time"

	"github.com/wsxd/wsxd/internal/game"
)

// arrivalsKept times cover some 80 s of a game at 50 ticks a second.
const arrivalsKept = 4096

// arrivals is a ring of the times at which ticks came, for the time to a verdict.
type arrivals struct {
	ring   []arrival
	newest int
}

// arrival is a run of ticks that came at once.
type arrival struct {
	from game.Key
	upTo uint32
	at   time.Duration
}

func (a *arrivals) note(key game.Key, now time.Duration) {
	switch next := (arrival{key, key.Tick, now}); {
	case len(a.ring) > 0 && a.ring[a.newest].at == now && a.ring[a.newest].from.Serial == key.Serial:
		a.ring[a.newest].upTo = key.Tick
	case len(a.ring) < arrivalsKept:
		a.newest, a.ring = len(a.ring), append(a.ring, next)
	default:
		a.newest = (a.newest + 1) % arrivalsKept
		a.ring[a.newest] = next
	}
}

// ArrivedAt returns when the game handed over a tick, if that is still known.
func (c *Comparer) ArrivedAt(key game.Key) (time.Duration, bool) {
	for _, a := range c.arrivals.ring {
		if a.from.Serial == key.Serial && a.from.Tick <= key.Tick && key.Tick <= a.upTo {
			return a.at, true
		}
	}
	return 0, false
}
