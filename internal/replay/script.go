package replay

import (
	"bytes"
	"math"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// plan says what one launch of a synctest does. Without from, shelf and depth that is plain play.
type plan struct {
	// from, if not nil, is loaded before any tick.
	from *save
	// to is the last tick, and length, unless it is 0, the most ticks.
	to     uint32
	length int
	// Each tick from firstSave to lastSave is saved: for the shelf if that wants it, or to be loaded depth ticks later.
	firstSave, lastSave uint32
	shelf               *shelf
	depth               int
	// stop, if not nil, ends the script early, so that the game still has that version of the tick.
	stop *moment
}

// moment names one version of a tick, by the number of loads before it.
type moment struct {
	loads int64
	tick  uint32
}

// step is a recorded tick, with the hashes that it had in plain play. Its save's data comes later, if at all.
type step struct {
	save
	input []byte
	plain model.State
	// toLoad says that the script comes back to it, and saved that the data is in.
	toLoad, saved bool
}

type orderKind int

const (
	orderInput orderKind = iota
	orderSave
	orderLoad
)

// order is one message for the game.
type order struct {
	kind orderKind
	*step
	// loads counts those before it, and newest is the highest tick so far.
	loads  int64
	newest uint32
	// backTo is what is loaded right after a save, and last marks the save that ends the script.
	backTo        *step
	last, shelved bool
}

// script turns a plan into orders, in the memory of depth ticks.
type script struct {
	plan
	inputs, hashes *wsr.Cursor
	orders         []order
	// start is the step of the plan's from, and open has those from the next one to be loaded on.
	start, latest *step
	open          []*step
	read          int
	loads         int64
	complete      bool
}

func newScript(p plan, inputs, hashes *wsr.Cursor) *script {
	s := &script{plan: p, inputs: inputs, hashes: hashes}
	if p.from != nil {
		for inputs.Next() && inputs.Tick.Tick < p.from.tick {
			continue
		}
		s.start = s.stepAtCursor()
		s.start.data, s.start.saved, s.latest = p.from.data, true, s.start
		s.add(orderLoad, s.start)
	}
	return s
}

func (s *script) stepAtCursor() *step {
	tick := s.inputs.Tick.Tick
	for s.hashes.Next() && s.hashes.Tick.Tick < tick { // plain play had every recorded tick, and perhaps more
		continue
	}
	st := &step{save: save{tick: tick}, input: bytes.Clone(s.inputs.Input), plain: s.hashes.Tick.State}
	st.plain.Contributors = slices.Clone(st.plain.Contributors)
	return st
}

// next returns the order to send, or nil after the last.
func (s *script) next() *order {
	for len(s.orders) == 0 && !s.complete {
		s.extend()
	}
	if len(s.orders) == 0 {
		return nil
	}
	return &s.orders[0]
}

func (s *script) sent() { s.orders[0], s.orders = order{}, s.orders[1:] }

func (s *script) add(kind orderKind, st *step) *order {
	if s.complete {
		return new(order)
	}
	s.orders = append(s.orders, order{kind: kind, step: st, loads: s.loads, newest: s.latest.tick})
	if kind == orderLoad {
		s.loads++
	}
	return &s.orders[len(s.orders)-1]
}

func (s *script) play(st *step) {
	if s.add(orderInput, st); s.stop != nil && *s.stop == (moment{s.loads, st.tick}) {
		s.finish(st)
	}
}

// finish ends with a save, whose answer shows that the game has sent all its ticks.
func (s *script) finish(st *step) {
	if st != nil {
		s.add(orderSave, st).last = true
	}
	s.complete = true
}

func (s *script) extend() {
	if s.length > 0 && s.read == s.length || !s.inputs.Next() || s.inputs.Tick.Tick > s.to {
		if s.length = max(s.read, 1); len(s.open) > 1 { // reads no further
			s.goBack(s.add(orderSave, s.latest))
		} else {
			s.finish(s.latest)
		}
		return
	}
	st := s.stepAtCursor()
	s.latest, s.read = st, s.read+1
	s.play(st)
	wanted := st.tick >= s.firstSave && st.tick <= s.lastSave
	if st.toLoad = wanted && s.depth > 0; st.toLoad || len(s.open) > 0 {
		s.open = append(s.open, st)
	}
	switch {
	case len(s.open) > s.depth:
		s.goBack(s.add(orderSave, st))
	case st.toLoad:
		s.add(orderSave, st)
	case wanted && s.shelf != nil && s.shelf.due(st.tick):
		s.shelf.ask(st.tick)
		s.add(orderSave, st).shelved = true
	}
}

// goBack follows a save, which marks the load's place among the game's lines.
func (s *script) goBack(marker *order) {
	marker.backTo = s.open[0]
	s.add(orderLoad, s.open[0])
	s.open[0], s.open = nil, s.open[1:]
	for _, st := range s.open {
		s.play(st)
	}
	if !s.open[0].toLoad {
		s.open = nil
	}
}

// everySave goes back to each tick's save.
func everySave(depth int, to uint32) plan {
	return plan{to: to, depth: depth, lastSave: math.MaxUint32}
}
