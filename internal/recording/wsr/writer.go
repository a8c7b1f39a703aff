package wsr

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/wsxd/wsxd/internal/model"
)

// ErrFull refuses a chunk that would exceed a limit. The file is unharmed and
// can still be finished.
var ErrFull = errors.New("the recording has reached its size limit")

const (
	// closingRoom is held back for the marks and the ending that close a full file.
	closingRoom = 512
	// maxChunks bounds the index, which stays in memory until the end.
	maxChunks = 1 << 18
	// keptBuffer is the most that is held between chunks.
	keptBuffer = 1 << 20
	// budgetPerTick is the most that a tick's hashes should take on disk.
	budgetPerTick = 80
	longRecording = 1 << 20
)

// Writer writes one recording, a chunk for each Write call on its destination.
type Writer struct {
	dst      io.Writer
	limit    int64
	size     int64
	index    []byte
	deflater *flate.Writer
	buffer   bytes.Buffer
	cut      bool

	states        stateWriter
	statesMissing bool
}

// NewWriter writes the header. The finished file has at most limit bytes, or
// MaxFileSize if limit is 0.
func NewWriter(dst io.Writer, header Header, limit int64) (*Writer, error) {
	if limit <= 0 || limit > MaxFileSize {
		limit = MaxFileSize
	}
	deflater, err := flate.NewWriter(nil, flate.BestSpeed)
	if err != nil {
		return nil, err
	}
	w := &Writer{dst: dst, limit: limit - closingRoom, deflater: deflater}
	header.Format = formatVersion
	if err := w.emit([]byte(Magic)); err != nil {
		return nil, err
	}
	return w, w.writeJSON(tagHeader, header)
}

// Size is the number of bytes written so far.
func (w *Writer) Size() int64 { return w.size }

// Setup writes the match's setup, which belongs before the first tick.
func (w *Writer) Setup(setup []byte) error { return w.write(tagSetup, tickRange{}, setup) }

// Batch writes ticks. Their inputs and contributors go first, so that a cut
// file has all that belongs to each tick it has. Ticks that do not fit mark the
// file as cut at once, since it may be copied, or never be finished.
func (w *Writer) Batch(b *Batch) error {
	err := w.writeBatch(b)
	if errors.Is(err, ErrFull) && !w.cut {
		w.cut = true
		return cmp.Or(w.emit(w.appendClosing(nil, tagMarks, Marks{Cut: true})), err)
	}
	return err
}

func (w *Writer) writeBatch(b *Batch) error {
	if len(b.inputs) > 0 {
		if err := w.write(tagInputs, b.span, b.inputs); err != nil {
			return err
		}
	}
	before := w.size
	if len(b.contributors) > 0 {
		if err := w.write(tagContributors, b.span, b.contributors); err != nil {
			return err
		}
	}
	// Hashes hardly shrink, and inflating them is most of the time that a long
	// recording takes to read. Those that fit the budget as they are stay so.
	plainSize := int(w.size-before) + len(b.ticks) + 2*(chunkHeaderSize+indexEntrySize)
	if w.size > longRecording && plainSize <= budgetPerTick*(len(b.ticks)/hashesRecordSize) {
		return w.writeDeflatedBelow(len(b.ticks)/2, tagTicks, b.span, b.ticks)
	}
	return w.write(tagTicks, b.span, b.ticks)
}

// Detail writes a state and its trace.
func (w *Writer) Detail(d Detail) error {
	head := le.AppendUint32(le.AppendUint32(nil, d.Tick), uint32(len(d.State)))
	return w.write(tagDetail, tickRange{d.Tick, d.Tick}, head, d.State, d.Trace)
}

// Divergence writes a desync.
func (w *Writer) Divergence(d Divergence) error { return w.writeJSON(tagDivergence, d) }

// Check writes a result of the game's own check.
func (w *Writer) Check(c model.Check) error { return w.writeJSON(tagCheck, c) }

// Mark adds to the file's marks.
func (w *Writer) Mark(m Marks) error { return w.writeJSON(tagMarks, m) }

// Finish writes last marks, the reason for the end (unless it is empty) and the
// index. It does not close the destination.
func (w *Writer) Finish(marks Marks, reason string) error {
	var tail []byte
	if marks != (Marks{}) {
		tail = w.appendClosing(tail, tagMarks, marks)
	}
	if reason != "" {
		tail = w.appendClosing(tail, tagEnding, ending{reason})
	}
	indexAt := w.size + int64(len(tail))
	tail = append(appendChunkHeader(tail, tagIndex, 0, len(w.index), w.index), w.index...)
	return w.emit(append(le.AppendUint64(tail, uint64(indexAt)), endMagic...))
}

func (w *Writer) appendClosing(tail []byte, tag string, value any) []byte {
	payload, _ := json.Marshal(value) // plain structs cannot fail
	w.addToIndex(tag, w.size+int64(len(tail)), tickRange{})
	return append(appendChunkHeader(tail, tag, 0, len(payload), payload), payload...)
}

func (w *Writer) writeJSON(tag string, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", tag, err)
	}
	return w.write(tag, tickRange{}, payload)
}

// write stores the concatenated parts as one chunk, deflated if that is smaller.
func (w *Writer) write(tag string, span tickRange, parts ...[]byte) error {
	return w.writeDeflatedBelow(maxChunkSize, tag, span, parts...)
}

func (w *Writer) writeDeflatedBelow(worthwhile int, tag string, span tickRange, parts ...[]byte) error {
	var header [chunkHeaderSize]byte
	w.buffer.Reset()
	w.buffer.Write(header[:])
	w.deflater.Reset(&w.buffer)
	rawLen, flags := 0, uint32(flagDeflate)
	for _, part := range parts {
		rawLen += len(part)
		if _, err := w.deflater.Write(part); err != nil {
			return err
		}
	}
	if err := w.deflater.Close(); err != nil {
		return err
	}
	if w.buffer.Len()-chunkHeaderSize >= min(rawLen, worthwhile) {
		flags = 0
		w.buffer.Truncate(chunkHeaderSize)
		for _, part := range parts {
			w.buffer.Write(part)
		}
	}
	whole := w.buffer.Bytes()
	if w.buffer.Cap() > keptBuffer {
		w.buffer = bytes.Buffer{}
	}
	if rawLen > maxChunkSize {
		return ErrFull
	}
	appendChunkHeader(whole[:0], tag, flags, rawLen, whole[chunkHeaderSize:])
	return w.writeWhole(tag, span, whole)
}

// writeWhole writes a chunk that already has its header.
func (w *Writer) writeWhole(tag string, span tickRange, whole []byte) error {
	finishedSize := w.size + int64(len(whole)+chunkHeaderSize+len(w.index)+indexEntrySize+trailerSize)
	if finishedSize > w.limit || len(w.index) >= maxChunks*indexEntrySize {
		return ErrFull
	}
	w.addToIndex(tag, w.size, span)
	return w.emit(whole)
}

func (w *Writer) addToIndex(tag string, offset int64, span tickRange) {
	w.index = le.AppendUint64(append(w.index, tag...), uint64(offset))
	w.index = le.AppendUint32(le.AppendUint32(w.index, span.from), span.to)
}

func (w *Writer) emit(data []byte) error {
	n, err := w.dst.Write(data)
	w.size += int64(n)
	return err
}

func appendChunkHeader(out []byte, tag string, flags uint32, rawLen int, stored []byte) []byte {
	out = le.AppendUint32(append(out, tag...), flags)
	out = le.AppendUint32(le.AppendUint32(out, uint32(rawLen)), uint32(len(stored)))
	return le.AppendUint32(out, crc32.ChecksumIEEE(stored))
}
