package game

import (
	"slices"

	"github.com/wsxd/wsxd/internal/bounded"
	"github.com/wsxd/wsxd/internal/model"
)

const (
	// A game that has kept one pace for steadySteps, and then leaps over more than that many steps, has loaded.
	steadySteps = 8
)

// loads finds where a game took its state from elsewhere than its own last tick. A
// reconnection proves nothing, and so needs a sign: see restarted.
type loads struct {
	ticks []model.Tick
	// undecided is set from a resume until the game is past its old ticks, and
	// resumedAt is its first tick since.
	undecided, proven bool
	resumedAt         *model.Tick
	// pace is the step between final ticks, kept for steady steps so far. An
	// erratic game skips ticks as it likes, so its leaps mean nothing.
	pace    uint32
	steady  int
	erratic bool
}

func (l *loads) resume() {
	// A game may lose its connection again before it has sent a tick.
	l.undecided, l.proven, l.resumedAt = true, l.proven && l.resumedAt == nil, nil
}

// restarted takes a sign that the game which resumed is not just going on: it is
// another process, never lost its connection, or has other hashes for a final tick.
func (l *loads) restarted() {
	if l.undecided {
		l.proven = true
		l.decide()
	}
}

// arrive takes the tick of each line.
func (l *loads) arrive(tick model.Tick) {
	if l.undecided && l.resumedAt == nil {
		l.resumedAt = new(tick)
		l.decide()
	}
}

func (l *loads) decide() {
	if l.proven && l.resumedAt != nil {
		l.add(*l.resumedAt)
		l.undecided, l.proven = false, false
	}
}

func (l *loads) add(tick model.Tick) {
	if !slices.Contains(l.ticks, tick) {
		l.ticks = bounded.Append(l.ticks, tick, model.MaxLoads)
	}
}

// step takes a final tick that lies gap after the last, with no line lost in between.
func (l *loads) step(tick model.Tick, gap uint32) {
	switch {
	case l.pace == 0 || gap == l.pace:
		l.pace, l.steady = gap, l.steady+1
	case !l.erratic && l.steady >= steadySteps && gap/steadySteps > l.pace:
		l.add(tick)
		l.steady = 0
	default:
		l.erratic = true
	}
}

// course is how the game came to a final tick.
func (m *Match) course(tick model.Tick) *model.Course {
	if m.firstTick == nil {
		return nil
	}
	course := &model.Course{RollbacksFrom: *m.firstTick}
	for _, load := range m.loads.ticks {
		if load <= tick && load != *m.firstTick {
			course.Loads = append(course.Loads, load)
		}
	}
	slices.Sort(course.Loads)
	if m.Begin.Rollback {
		list, from := m.rollbacks.upTo(tick)
		course.Rollbacks, course.RollbacksFrom = list, max(from, course.RollbacksFrom)
	}
	return course
}
