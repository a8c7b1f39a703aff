package game

import "github.com/wsxd/wsxd/internal/model"

const (
	// repeatsKnown is how many final ticks can be recognised if they come again.
	repeatsKnown = 256
	// longestPrediction is far more ticks than rollback games run ahead of their confirms.
	longestPrediction = 128
)

// doubt is a reason to think that ticks are missing before the next one. A gap
// alone is none, since a game may send only some of its ticks.
type doubt struct {
	ticks uint64
	// from is the lowest tick that may be missing.
	from model.Tick
	// uncounted says that any number may be, as after a lost connection.
	uncounted bool
}

func (d *doubt) any() bool { return d.ticks > 0 || d.uncounted }

func (d *doubt) add(other doubt) {
	if !d.any() {
		*d = other
	} else if other.any() {
		*d = doubt{d.ticks + other.ticks, min(d.from, other.from), d.uncounted || other.uncounted}
	}
}

// losses counts what was played and never became a final tick, as far as the ticks so far show.
type losses struct {
	model.Coverage
	last    model.Tick
	started bool
	// stride is the shortest step between two ticks with no doubt between them, or 0.
	stride uint32
}

// step moves on to the next tick, and returns the first that is lost if there is room for what was doubted.
func (l *losses) step(tick model.Tick, d doubt) (lostFrom *model.Tick) {
	room := tick - min(d.from, tick)
	if l.started {
		gap := tick - l.last
		if !d.any() && (l.stride == 0 || gap < l.stride) {
			l.stride = gap
		}
		if room = min(room, gap-1); gap == l.stride && d.from <= l.last {
			room = 0
		}
	}
	l.last, l.started = tick, true
	if !d.any() || room == 0 {
		return nil
	}
	l.Lost += min(d.ticks, uint64(room))
	l.Cut = l.Cut || d.uncounted
	return new(tick - room)
}

// finalTick is what is remembered of one.
type finalTick struct {
	tick         model.Tick
	engine, mods uint64
	known        bool
}

// repeated returns the final version of a tick, if that is still known.
func (f *finalizer) repeated(tick model.Tick) (finalTick, bool) {
	had := f.recent[tick%repeatsKnown]
	return had, had.known && had.tick == tick
}

// takeShed notes a client's count of the ticks that it has shed in the match so far.
func (f *finalizer) takeShed(count uint64) {
	if count < f.shed {
		f.shed = 0 // another process has resumed the match
		f.loads.restarted()
	}
	f.doubt.add(doubt{ticks: count - f.shed})
	f.shed = count
}

// tail returns the losses as they stand if no further tick becomes final.
func (f *finalizer) tail() model.Coverage {
	l := f.losses
	for i := range f.unconfirmed {
		l.step(f.unconfirmed[i].Tick, f.unconfirmed[i].doubt)
	}
	l.Lost += f.doubt.ticks
	// A few ticks are predictions when a match ends. Many were played, and the game has stopped confirming them.
	if n := len(f.unconfirmed); n > longestPrediction {
		l.Lost += uint64(n)
	}
	return l.Coverage
}

// Coverage says what the game has played that never became a final tick. Its Compared is the Comparer's to set.
func (m *Match) Coverage() model.Coverage {
	coverage := m.losses.Coverage
	if m.EndReason != "" {
		coverage = m.finalCoverage
	}
	coverage.Lost += m.outOfPlace.ticks
	return coverage
}

// HasHoles reports losses that no later tick can make good.
func (m *Match) HasHoles() bool { return m.Lost > 0 || m.Cut || m.outOfPlace.any() }
