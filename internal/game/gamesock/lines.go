package gamesock

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
)

const (
	readBufferSize = 128 << 10
	// keptLine is the longest line whose memory serves the next.
	keptLine = 2 << 20
)

// line is valid until the next one is read.
type line struct {
	number uint64
	text   []byte
	// terminated is false for what precedes the end of the input.
	terminated bool
	// limit, if set, is the one that the line broke; text is then only its start.
	limit int
}

type lineReader struct {
	in    *bufio.Reader
	count uint64
	// skipping is set within a line that was already refused as too long.
	skipping bool
	long     []byte
}

// newLineReader waits for the first two bytes. In UTF-16 they are a BOM or,
// since a message starts with ASCII, hold a zero.
func newLineReader(source io.Reader) *lineReader {
	in := bufio.NewReaderSize(source, readBufferSize)
	switch head, err := in.Peek(2); {
	case err != nil: // it comes again with the first line
	case string(head) == "\xff\xfe" || head[0] != 0 && head[1] == 0:
		in = bufio.NewReader(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(in))
	case string(head) == "\xfe\xff" || head[0] == 0 && head[1] != 0:
		in = bufio.NewReader(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(in))
	}
	return &lineReader{in: in}
}

// ready reports whether next would return without waiting.
func (r *lineReader) ready() bool {
	buffered, _ := r.in.Peek(r.in.Buffered())
	return !r.skipping && bytes.IndexByte(buffered, '\n') >= 0
}

// next returns a line, which may be empty, even with an error. A line beyond
// limit is returned at once, without waiting for its end.
func (r *lineReader) next(limit int) (line, error) {
	for r.skipping {
		_, err := r.in.ReadSlice('\n')
		if r.skipping = errors.Is(err, bufio.ErrBufferFull); err != nil && !r.skipping {
			return line{}, err
		}
	}
	r.count++
	piece, err := r.in.ReadSlice('\n')
	text := piece
	if errors.Is(err, bufio.ErrBufferFull) {
		text, err = r.readLong(piece, limit)
	}
	read := line{number: r.count, text: text, terminated: err == nil}
	if read.terminated {
		read.text = bytes.TrimSuffix(text[:len(text)-1], []byte("\r"))
	}
	if r.skipping = errors.Is(err, bufio.ErrBufferFull); r.skipping {
		err = nil
	}
	if len(read.text) > limit {
		read = line{number: r.count, text: read.text[:maxText], limit: limit}
	}
	return read, err
}

// readLong joins the pieces of a line that is larger than the buffer.
func (r *lineReader) readLong(first []byte, limit int) ([]byte, error) {
	r.long = append(r.long[:0], first...)
	var pieces [][]byte
	size, err := len(first), bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) && size <= limit+len("\r") {
		var piece []byte
		piece, err = r.in.ReadSlice('\n')
		if size += len(piece); size <= keptLine {
			r.long = append(r.long, piece...)
		} else {
			pieces = append(pieces, bytes.Clone(piece))
		}
	}
	if pieces == nil {
		return r.long, err
	}
	return bytes.Join(slices.Insert(pieces, 0, r.long), nil), err
}
