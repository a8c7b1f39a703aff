package wsr

import (
	"bytes"
	"io"
	"slices"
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
