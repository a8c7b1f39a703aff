package peer

import (
	"cmp"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
)

// early is a peer's word on a tick that our game has not reached.
type early struct {
	tick    uint32
	skipped bool
	pair    model.Hashes
}

// ahead queues such ticks in rising order. What does not fit is fetched again
// from an extended peer, and is missed with a plain one.
type ahead struct {
	queue []early
	head  int
}

func (a *ahead) size() int { return len(a.queue) - a.head }

// position returns where tick is, or would go.
func (a *ahead) position(tick uint32) (int, bool) {
	if last := len(a.queue) - 1; last >= a.head {
		// Unless the game skips ticks, this guess is right.
		if back := a.queue[last].tick - tick; uint64(back) <= uint64(last-a.head) && a.queue[last-int(back)].tick == tick {
			return last - int(back), true
		}
	}
	n, found := slices.BinarySearchFunc(a.queue[a.head:], tick, func(e early, tick uint32) int { return cmp.Compare(e.tick, tick) })
	return a.head + n, found
}

// add keeps at most limit ticks. A second word on a tick replaces the first.
func (a *ahead) add(e early, limit int) {
	if a.size() > 0 && e.tick <= a.queue[len(a.queue)-1].tick {
		at, found := a.position(e.tick)
		if found && !e.skipped {
			a.queue[at] = e
		} else if !found && a.size() < limit {
			a.queue = slices.Insert(a.queue, at, e)
		}
		return
	}
	if a.size() >= limit {
		return
	}
	if len(a.queue) == cap(a.queue) && a.head > len(a.queue)/4 {
		a.queue, a.head = a.queue[:copy(a.queue, a.queue[a.head:])], 0
	}
	a.queue = append(a.queue, e)
}

// take returns the word on tick, if any, and forgets everything up to it.
func (a *ahead) take(tick uint32) (e early, found bool) {
	for a.head < len(a.queue) && a.queue[a.head].tick <= tick {
		e = a.queue[a.head]
		found = e.tick == tick
		a.head++
	}
	if a.head == len(a.queue) {
		a.clear()
	}
	return e, found
}

func (a *ahead) clear() { a.queue, a.head = a.queue[:0], 0 }
