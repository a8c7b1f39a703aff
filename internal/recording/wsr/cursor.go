package wsr

import (
	"bytes"
	"io"
	"math"
)

// Cursor reads a recording tick by tick, in the memory of one chunk.
type Cursor struct {
	Header Header
	Setup  []byte
	// Marks are those read so far.
	Marks Marks
	// Desyncs are the ticks of the desyncs on record so far.
	Desyncs []uint32

	// Tick and Input belong to the last successful Next. Input and the
	// contributors' hashes last until the next.
	Tick  Tick
	Input []byte

	scan     *scanner
	parts    Parts
	records  []byte
	nextTick uint32
	inputs   []byte
	// changes are the CTRB records that are still to be applied to contributors.
	changes      []byte
	contributors []uint64
	// contributorsLost says that the changes for the current ticks were not in the file.
	contributorsLost bool
}

// Parts says what a Cursor reads beside the hashes, at a cost in time.
type Parts uint8

// The optional parts of a tick.
const (
	Inputs Parts = 1 << iota
	ContributorHashes
)

// NewCursor reads up to the first tick.
func NewCursor(src io.Reader, parts Parts) (*Cursor, error) {
	scan, err := newScanner(src)
	if err != nil {
		return nil, err
	}
	c := &Cursor{Header: scan.header, scan: scan, parts: parts, contributors: make([]uint64, len(scan.header.Contributors))}
	c.nextChunk()
	return c, nil
}

// Next moves to the next tick, and reports false after the last readable one.
func (c *Cursor) Next() bool {
	for len(c.records) == 0 || c.records[0] == recordGap {
		if len(c.records) > 0 {
			c.nextTick, c.records = c.nextTick+le.Uint32(c.records[1:]), c.records[gapRecordSize:]
		} else if !c.nextChunk() {
			return false
		}
	}
	record := (*[hashesRecordSize]byte)(c.records)
	c.Tick.Tick, c.Tick.Engine, c.Tick.Mods = c.nextTick, le.Uint64(record[1:]), le.Uint64(record[9:])
	for i := range c.Tick.Components {
		c.Tick.Components[i] = le.Uint64(record[17+8*i:])
	}
	if len(c.Header.Compare) > 0 {
		c.Tick.Steps = le.Uint64(record[stepsAt:])
	}
	c.nextTick, c.records, c.Input = c.nextTick+1, c.records[hashesRecordSize:], nil
	for len(c.inputs) > 0 {
		input, rest, _ := cutInput(c.inputs)
		if input.Tick > c.Tick.Tick {
			break
		}
		if c.inputs = rest; input.Tick == c.Tick.Tick {
			c.Input = input.Value
		}
	}
	if c.parts&ContributorHashes != 0 {
		c.changes, _ = applyContributorChanges(c.changes, c.Tick.Tick, c.contributors)
		if c.Tick.Contributors = c.contributors; c.contributorsLost {
			c.Tick.Contributors = nil
		}
	}
	return true
}

// Damaged reports, once Next has reported false, whether damage hides later ticks.
func (c *Cursor) Damaged() bool { return c.scan.hidesRest() }

// Problem says, once Next has reported false, why the file is incomplete. It is
// "" for a finished file.
func (c *Cursor) Problem() string { return c.scan.problem() }

func (c *Cursor) nextChunk() bool {
	for s := c.scan; s.next(); {
		if s.tag != tagTicks {
			c.readOther()
			continue
		}
		payload, _, _, ok := s.ticks()
		if ok {
			c.nextTick, c.records = le.Uint32(payload), payload[4:]
			c.readLateContributors()
		}
		return ok
	}
	return false
}

// readOther takes a chunk that holds no ticks.
func (c *Cursor) readOther() {
	switch s := c.scan; s.tag {
	case tagContributors:
		c.readContributors()
	case tagInputs:
		if c.parts&Inputs == 0 {
			return
		}
		if payload, ok := s.payload(); ok && s.ok(eachInput(payload, func(Input) {})) {
			c.inputs = bytes.Clone(payload)
		}
	case tagSetup:
		payload, _ := s.payload()
		c.Setup = bytes.Clone(payload)
	case tagDivergence:
		var d Divergence
		if s.decode(&d) {
			c.Desyncs = appendBounded(c.Desyncs, d.Tick)
		}
	case tagMarks:
		s.decode(&c.Marks)
	}
}

func (c *Cursor) readContributors() {
	if c.parts&ContributorHashes == 0 || c.contributorsLost {
		return
	}
	payload, ok := c.scan.payload()
	_, err := applyContributorChanges(payload, math.MaxUint32, nil)
	if c.contributorsLost = !ok || !c.scan.ok(err) || len(c.changes) > maxChunkSize; !c.contributorsLost {
		c.changes = append(c.changes, payload...)
	}
}

// readLateContributors serves Melange, which writes contributors after their
// ticks, so that a cut can part them.
func (c *Cursor) readLateContributors() {
	if c.parts&ContributorHashes == 0 || c.Header.Wsxd != "" {
		return
	}
	c.records = bytes.Clone(c.records)
	for s := c.scan; !s.ticksFollow(); {
		if !s.next() {
			c.contributorsLost = c.contributorsLost || !s.closed
			return
		} else if c.readOther(); s.tag == tagContributors {
			return
		}
	}
}
