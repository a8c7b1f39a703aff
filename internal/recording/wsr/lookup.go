package wsr

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/states"
)

// leadingInputs is how many inputs a Moment holds.
const leadingInputs = 64

// Moment is what a recording knows around one tick.
type Moment struct {
	// Inputs lead up to the tick, and include its own.
	Inputs []Input
	// DetailTicks lists, in order, the ticks of the whole file that have a state. Of
	// those that were kept of every tick, it has only the next maxListed.
	DetailTicks []uint32
}

// Lookup finds the moment around a tick that the recording has.
func Lookup(src io.Reader, tick uint32) (*Moment, error) {
	s, err := newScanner(src)
	if err != nil {
		return nil, err
	}
	m := &Moment{}
	var inputsPassed bool
	var listed [maxListed]bool
	var inputChunks [][]byte // the last two are enough, and copying each input would be slow
	for s.next() {
		switch {
		case s.tag == tagInputs && !inputsPassed:
			payload, _ := s.payload()
			first, _, ok := cutInput(payload)
			if inputsPassed = !ok || first.Tick > tick; !inputsPassed {
				inputChunks = append(inputChunks[max(0, len(inputChunks)-1):], bytes.Clone(payload))
			}
		case s.tag == tagStates:
			s.eachState(func(state *storedState) error {
				if after := int64(state.tick) - int64(tick); state.hasDetail() && after >= 0 && after < maxListed && !listed[after] {
					m.DetailTicks, listed[after] = append(m.DetailTicks, state.tick), true
				}
				return nil
			})
		case s.tag == tagDetail:
			if detail, ok := s.detail(); ok && detail.State != nil {
				m.DetailTicks = append(m.DetailTicks, detail.Tick)
			}
		}
	}
	for _, chunk := range inputChunks {
		s.ok(eachInput(chunk, func(input Input) {
			if input.Tick <= tick {
				m.Inputs = append(m.Inputs[max(0, len(m.Inputs)+1-leadingInputs):], input)
			}
		}))
	}
	slices.Sort(m.DetailTicks)
	m.DetailTicks = slices.Compact(m.DetailTicks)
	return m, nil
}

// Details returns the states and traces of those of the ticks that have one.
func Details(src io.Reader, ticks ...uint32) (map[uint32]Detail, error) {
	s, err := newScanner(src)
	if err != nil {
		return nil, err
	}
	found := map[uint32]Detail{}
	wanted := func(tick uint32) bool { return slices.Contains(ticks, tick) && found[tick].State == nil }
	var reader stateReader
	tried := map[uint32]bool{}
	readState := func(stored *storedState) error {
		if reader.take(stored); !stored.hasDetail() || !wanted(stored.tick) || tried[stored.tick] {
			return nil
		}
		tried[stored.tick] = true
		text, err := reader.rebuild(stored)
		if state, _, _ := text.JSON(); state != nil { // a record that the game wrote badly is no state
			found[stored.tick] = Detail{stored.tick, state, bytes.Clone(stored.trace)}
		}
		return err
	}
	for slices.ContainsFunc(ticks, wanted) && s.next() {
		switch s.tag {
		case tagStates:
			s.eachState(readState)
		case tagDetail:
			if d, ok := s.detail(); ok && wanted(d.Tick) {
				found[d.Tick] = Detail{d.Tick, bytes.Clone(d.State), bytes.Clone(d.Trace)}
			}
		}
	}
	return found, nil
}

// RunUp returns, rising, the states that were kept of every tick from one to another.
// Beyond about maxBytes of JSON it leaves out the earliest.
func RunUp(src io.Reader, from, to uint32, maxBytes int) ([]model.Moment, error) {
	s, err := newScanner(src)
	if err != nil {
		return nil, err
	}
	var (
		reader  stateReader
		moments []model.Moment
	)
	// A tick's detail and watch may have come on two lines. A file that has more, or more to unpack than a run, is not read on.
	left, size := 2*(int64(to)-int64(from)+1), 0
	weigh := func(m model.Moment) int { return len(m.Detail) + len(m.Watch) + len(m.Trace) }
	readState := func(stored *storedState) error {
		if reader.take(stored); stored.tick > to && len(moments) > 0 || reader.unpacked > longestRun*states.MaxText {
			left = 0
		}
		if left <= 0 || stored.tick < from || stored.tick > to || int64(to-stored.tick)*int64(reader.size) > int64(maxBytes) {
			return nil
		}
		left--
		text, err := reader.rebuild(stored)
		detail, watch, _ := text.JSON() // a record that the game wrote badly is no state
		at, found := slices.BinarySearchFunc(moments, stored.tick, func(m model.Moment, tick uint32) int { return cmp.Compare(m.Tick, tick) })
		if !found {
			moments = slices.Insert(moments, at, model.Moment{Tick: stored.tick})
		}
		m := &moments[at]
		size -= weigh(*m)
		m.Detail, m.Watch, m.Trace = either(m.Detail, detail), either(m.Watch, watch), either(m.Trace, bytes.Clone(stored.trace))
		for size += weigh(*m); size > maxBytes && len(moments) > 1; moments = slices.Delete(moments, 0, 1) {
			size -= weigh(moments[0])
		}
		return err
	}
	for left > 0 && s.next() {
		if s.tag == tagStates {
			s.eachState(readState)
		}
	}
	return moments, nil
}

func either(first, second []byte) []byte {
	if first != nil {
		return first
	}
	return second
}
