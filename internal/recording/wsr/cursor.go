package wsr

import (
	"bytes"
	"io"
)

// Cursor reads a recording tick by tick, in the memory of one chunk.
type Cursor struct {
	Header Header
	Setup  []byte
	// Marks are those read so far.
	Marks Marks

	// Tick and Input belong to the last successful Next. Input lasts until the next.
	Tick  Tick
	Input []byte

	scan       *scanner
	withInputs bool
	records    []byte
	nextTick   uint32
	inputs     []byte
}

// NewCursor reads up to the first tick. Inputs cost time, and are optional.
func NewCursor(src io.Reader, withInputs bool) (*Cursor, error) {
	scan, err := newScanner(src)
	if err != nil {
		return nil, err
	}
	c := &Cursor{Header: scan.header, scan: scan, withInputs: withInputs}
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
	return true
}

// Problem says, once Next has reported false, why the file is incomplete. It is
// "" for a finished file.
func (c *Cursor) Problem() string { return c.scan.problem() }

func (c *Cursor) nextChunk() bool {
	for s := c.scan; s.next(); {
		switch s.tag {
		case tagTicks:
			payload, _, _, ok := s.ticks()
			if ok {
				c.nextTick, c.records = le.Uint32(payload), payload[4:]
			}
			return ok
		case tagInputs:
			if !c.withInputs {
				continue
			}
			if payload, ok := s.payload(); ok && s.ok(eachInput(payload, func(Input) {})) {
				c.inputs = bytes.Clone(payload)
			}
		case tagSetup:
			payload, _ := s.payload()
			c.Setup = bytes.Clone(payload)
		case tagMarks:
			s.decode(&c.Marks)
		}
	}
	return false
}
