package wsr

// WSTA holds states as their changes:
//
//	u8 version, then records of u8 flags, u32 tick, u32 length, a patch, u32 length, the trace's JSON
//
// A patch builds on the state of the record before it, also in an earlier chunk, unless it starts a run.

import (
	"bytes"
	"errors"
	"io"

	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/states"
)

const (
	statesVersion = 1

	flagStartsRun = 1
	flagRecord    = 2
	flagHasDetail = 4

	// A run ends at either limit, which bounds the work of reading one state.
	longestRun = 1024
	runBytes   = 32 << 20
	// statesChunk is the size at which states are written without waiting for FlushStates.
	statesChunk = 256 << 10

	// Excerpt keeps so many bytes of whole states before and after its tick.
	excerptBefore, excerptAfter = 32 << 20, 8 << 20
)

// run counts the patches since one that built on nothing, and their bytes.
type run struct{ patches, bytes int }

func (r run) full() bool { return r.patches >= longestRun || r.bytes >= runBytes }

// stateWriter is a Writer's part for WSTA.
type stateWriter struct {
	run
	last    []byte
	payload []byte
	span    tickRange
	written int64
	// cut is set once a chunk did not fit, since all later ones would build on it.
	cut bool
}

// State adds to the states that the file keeps of every tick, which may come in any order. They take at
// most half of it: once they do, the file is marked, and further ones are passed over.
func (w *Writer) State(tick uint32, text states.Text, trace []byte) error {
	s := &w.states
	if s.cut {
		return nil
	}
	var flags byte
	if s.patches == 0 || s.full() {
		flags, s.run, s.last = flagStartsRun, run{}, s.last[:0]
	}
	if text.Record {
		flags |= flagRecord
	}
	if text.HasDetail() {
		flags |= flagHasDetail
	}
	if len(s.payload) == 0 {
		s.payload, s.span = append(s.payload, statesVersion), tickRange{tick, tick}
	}
	s.span = tickRange{min(s.span.from, tick), max(s.span.to, tick)}
	s.payload = le.AppendUint32(le.AppendUint32(append(s.payload, flags), tick), 0)
	start := len(s.payload)
	s.payload = patch.Make(s.payload, s.last, text.Bytes)
	le.PutUint32(s.payload[start-4:], uint32(len(s.payload)-start))
	s.run, s.last = run{s.patches + 1, s.bytes + len(s.payload) - start}, append(s.last[:0], text.Bytes...)
	if s.payload = append(le.AppendUint32(s.payload, uint32(len(trace))), trace...); len(s.payload) >= statesChunk {
		return w.FlushStates()
	}
	return nil
}

// FlushStates writes the states that have been added.
func (w *Writer) FlushStates() error {
	s := &w.states
	if len(s.payload) == 0 {
		return nil
	}
	before, limit := w.size, w.limit
	w.limit = min(limit, w.size+limit/2-s.written)
	err := w.write(tagStates, s.span, s.payload)
	w.limit, s.written, s.payload = limit, s.written+w.size-before, s.payload[:0]
	if errors.Is(err, ErrFull) {
		*s = stateWriter{cut: true}
		return w.MarkStatesMissing()
	}
	return err
}

// MarkStatesMissing notes that the file lacks some of the states that it was to keep.
func (w *Writer) MarkStatesMissing() error {
	if w.statesMissing {
		return nil
	}
	w.statesMissing = true
	return w.emit(w.appendClosing(nil, tagMarks, Marks{StatesMissing: true}))
}

// StatesMissing reports whether the file has that mark.
func (w *Writer) StatesMissing() bool { return w.statesMissing }

// storedState is one record of WSTA.
type storedState struct {
	flags        byte
	tick         uint32
	patch, trace []byte
}

func (s *storedState) hasDetail() bool { return s.flags&flagHasDetail != 0 }

// eachState visits a chunk's records until visit fails. It passes over a later version's chunk.
func (s *scanner) eachState(visit func(*storedState) error) bool {
	payload, ok := s.payload()
	if !ok || len(payload) == 0 || payload[0] != statesVersion {
		return ok
	}
	for rest := payload[1:]; len(rest) > 0; {
		state := storedState{flags: rest[0]}
		head, after, ok := cutInput(rest[1:])
		if !ok || len(after) < 4 || uint64(le.Uint32(after)) > uint64(len(after)-4) {
			return s.fail(errMalformed)
		}
		end := 4 + int(le.Uint32(after))
		state.tick, state.patch, state.trace, rest = head.Tick, head.Value, nilIfEmpty(after[4:end]), after[end:]
		if state.flags&flagStartsRun != 0 {
			s.run = run{}
		} else if s.run.patches == 0 || s.run.full() {
			return s.fail(errMalformed)
		}
		s.run = run{s.run.patches + 1, s.run.bytes + len(state.patch)}
		if !s.ok(visit(&state)) {
			return false
		}
	}
	return true
}

// stateReader rebuilds only the states that are asked for. Its zero value is ready.
type stateReader struct {
	pending     [][]byte
	text, spare []byte
	// size is roughly that of the run's states.
	size int
	// unpacked counts the bytes of all that it has rebuilt.
	unpacked int64
}

// take must be given every record.
func (r *stateReader) take(s *storedState) {
	if s.flags&flagStartsRun != 0 {
		r.pending, r.text, r.size = nil, r.text[:0], len(s.patch)
	}
	r.pending = append(r.pending, bytes.Clone(s.patch))
}

// rebuild returns the state last taken, which lasts until the next call.
func (r *stateReader) rebuild(s *storedState) (states.Text, error) {
	for ; len(r.pending) > 0; r.pending = r.pending[1:] {
		next, err := patch.Apply(r.spare[:0], r.text, r.pending[0], states.MaxText)
		if err != nil {
			return states.Text{}, err
		}
		r.text, r.spare, r.unpacked = next, r.text, r.unpacked+int64(len(next))
	}
	r.size = len(r.text)
	return states.Text{Record: s.flags&flagRecord != 0, Bytes: r.text}, nil
}

// Excerpt copies a recording, unredacted, with only those of its every-tick states
// that lie near a tick. The copy has at most maxBytes.
func Excerpt(dst io.Writer, src io.Reader, tick uint32, maxBytes int64) error {
	s, err := newScanner(src)
	if err != nil {
		return err
	}
	w, err := NewWriter(dst, s.header, maxBytes)
	if err != nil {
		return err
	}
	var reader stateReader
	keep := func(stored *storedState) error {
		reader.take(stored)
		if offset := (int64(stored.tick) - int64(tick)) * int64(reader.size); offset < -excerptBefore || offset > excerptAfter {
			return w.MarkStatesMissing()
		}
		text, err := reader.rebuild(stored)
		if err != nil {
			return err
		}
		return w.State(stored.tick, text, stored.trace)
	}
	for err == nil && s.next() {
		if s.tag == tagStates {
			s.eachState(keep)
		} else {
			err = w.writeWhole(s.tag, tickRange{}, s.whole)
		}
	}
	cut := errors.Is(err, ErrFull)
	if err != nil && !cut {
		return err
	}
	if err := w.FlushStates(); err != nil {
		return err
	}
	return w.Finish(Marks{Cut: cut, SourceDamaged: s.damage != nil}, "")
}
