package triage

import (
	"io"
	"iter"

	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// tape is one machine's ticks with their inputs, rising. It is read from the
// bundles as needed, so that a long match takes no more memory than a short one.
type tape struct {
	first uint32
	ticks iter.Seq2[wsr.Tick, []byte]
}

// recordedTape ends before any ticks that the recording lost, since their inputs are lost too.
func recordedTape(recording *compare.Recording, summary *wsr.Summary) tape {
	lostFrom := summary.Marks.LostFrom
	return tape{summary.FirstTick, func(yield func(wsr.Tick, []byte) bool) {
		cursor, err := wsr.NewCursor(recording.Reader(), wsr.Inputs|wsr.ContributorHashes)
		for err == nil && cursor.Next() && (lostFrom == nil || cursor.Tick.Tick < *lostFrom || *lostFrom <= summary.FirstTick) {
			if !yield(cursor.Tick, cursor.Input) {
				return
			}
		}
	}}
}

// after puts in front the ticks of another tape that come before this one's.
func (t tape) after(earlier tape) tape {
	if earlier.first >= t.first {
		return t
	}
	return tape{earlier.first, func(yield func(wsr.Tick, []byte) bool) {
		for tick, input := range earlier.ticks {
			if tick.Tick >= t.first {
				break
			} else if !yield(tick, input) {
				return
			}
		}
		t.ticks(yield)
	}}
}

// with replaces the inputs of the ticks that are in the map. Those before the tape's first extend it, without hashes.
func (t tape) with(inputs map[uint32][]byte) tape {
	first := t.first
	for ; first > 0; first-- {
		if _, known := inputs[first-1]; !known {
			break
		}
	}
	return tape{first, func(yield func(wsr.Tick, []byte) bool) {
		for tick := first; tick < t.first; tick++ {
			if !yield(wsr.Tick{Tick: tick}, inputs[tick]) {
				return
			}
		}
		for tick, input := range t.ticks {
			if other, known := inputs[tick.Tick]; known {
				input = other
			}
			if !yield(tick, input) {
				return
			}
		}
	}}
}

// endingIn stops at that tick, and gives it those hashes.
func (t tape) endingIn(last wsr.Tick) tape {
	return tape{t.first, func(yield func(wsr.Tick, []byte) bool) {
		for tick, input := range t.ticks {
			if tick.Tick == last.Tick {
				tick = last
			}
			if tick.Tick > last.Tick || !yield(tick, input) {
				return
			}
		}
	}}
}

// at reports false if the tape lacks the tick.
func (t tape) at(wanted uint32) (wsr.Tick, bool) {
	for tick := range t.ticks {
		if tick.Tick >= wanted {
			return tick, tick.Tick == wanted
		}
	}
	return wsr.Tick{}, false
}

// tapeWriter writes a recording. Its first error ends the writing, and finish returns it.
type tapeWriter struct {
	file    *wsr.Writer
	encoder wsr.Encoder
	err     error
}

func newTapeWriter(dst io.Writer, header wsr.Header, setup []byte) *tapeWriter {
	w := &tapeWriter{}
	if w.file, w.err = wsr.NewWriter(dst, header, 0); w.err == nil && setup != nil {
		w.err = w.file.Setup(setup)
	}
	return w
}

func (w *tapeWriter) add(tick wsr.Tick, input []byte) {
	const batchSize = 256 << 10
	if w.encoder.Add(&tick, input); w.encoder.Size() >= batchSize {
		w.flush()
	}
}

func (w *tapeWriter) flush() {
	if batch := w.encoder.Take(); batch != nil && w.err == nil {
		w.err = w.file.Batch(batch)
	}
}

func (w *tapeWriter) finish(state wsr.Detail, marks wsr.Marks) error {
	if w.flush(); w.err == nil && state.State != nil {
		w.err = w.file.Detail(state)
	}
	if w.err != nil {
		return w.err
	}
	return w.file.Finish(marks, "")
}
