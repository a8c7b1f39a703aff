package states

import (
	"bytes"

	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/record"
)

const (
	// longestRun bounds the patches that it takes to rebuild a state.
	longestRun = 64
	// A JSON text below smallText gains nothing from a patch.
	smallText = 128
	// JSON texts that have little in common are compared ever more rarely, down to once in longestRest.
	longestRest = 64
)

// chain decides how each of a series of states is kept: whole, as a key; as a
// patch for the one before; or, to start a new run, as a patch for the key.
type chain struct {
	key, last *State
	// run and runBytes count the patches since the key was last built on, and restartBytes those that did build on it.
	run, runBytes, restartBytes int
	differ                      patch.Differ
	scratch                     []byte
}

// add takes a text and, if there is one, its patch for the last. It copies what it keeps.
func (c *chain) add(text Text, change []byte) *State {
	size, base := len(text.Bytes), c.last
	switch {
	case base == nil || change == nil || len(change) > size/2 || c.runBytes > 2*size:
		base = nil
	case c.run < longestRun:
		c.run, c.runBytes = c.run+1, c.runBytes+len(change)
	default:
		c.scratch = c.differ.Make(c.scratch[:0], c.key.data, text.Bytes)
		base, change = c.key, c.scratch
		// A new key is due once doing without has cost as much.
		if c.run, c.runBytes, c.restartBytes = 0, 0, c.restartBytes+len(change); c.restartBytes > size {
			base = nil
		}
	}
	if base != nil {
		c.last = newState(text, base, bytes.Clone(change))
		return c.last
	}
	c.last = newState(text, nil, bytes.Clone(text.Bytes))
	c.key, c.run, c.runBytes, c.restartBytes = c.last, 0, 0, 0
	return c.last
}

// Stream makes States of what one connection sends. Its zero value is ready.
type Stream struct {
	records     chain
	base, spare []byte

	texts chain
	// lastText is that of texts.last, unless that is whole.
	lastText []byte
	change   []byte
	// resting counts down the texts that are kept whole untried, and nextRest is where it starts again.
	resting, nextRest int
}

// Base is the record that the next patch builds on. It is valid until then.
func (s *Stream) Base() []byte { return s.base }

// Patch moves the base on. After an error the base is empty. An empty record is no state.
func (s *Stream) Patch(change []byte) (*State, error) {
	next, err := patch.Apply(s.spare[:0], s.base, change, record.MaxSize)
	if err != nil || len(next) == 0 {
		s.Reset()
		return nil, err
	}
	s.base, s.spare = next, s.base
	return s.records.add(Text{Record: true, Bytes: next}, change), nil
}

// Reset empties the base.
func (s *Stream) Reset() { s.base, s.records.last = s.base[:0], nil }

// JSON copies what it keeps of strict JSON. It returns nil for nothing.
func (s *Stream) JSON(detail, watch []byte) *State {
	if detail == nil && watch == nil {
		return nil
	}
	text := TextOf(detail, watch)
	var change []byte
	if last := s.texts.last; s.resting > 0 {
		s.resting--
	} else if last != nil && len(text.Bytes) >= smallText {
		base := s.lastText
		if last.base == nil {
			base = last.data
		}
		s.change = s.texts.differ.Make(s.change[:0], base, text.Bytes)
		if change = s.change; len(change) > len(text.Bytes)/3 {
			s.resting, s.nextRest = s.nextRest, min(2*s.nextRest+1, longestRest-1)
		} else {
			s.nextRest = 0
		}
	}
	state := s.texts.add(text, change)
	if state.base != nil {
		s.lastText = append(s.lastText[:0], text.Bytes...)
	}
	return state
}
