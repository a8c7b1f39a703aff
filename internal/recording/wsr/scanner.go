package wsr

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
)

// ErrNotRecording is the error for a file of another kind.
var ErrNotRecording = errors.New("not a recording: it does not start with " + Magic)

// deflate cannot shrink data by more than this factor.
const maxInflation = 1032

var errCutShort = errors.New("cut short")

// scanner steps through the whole chunks of a recording, up to the first bad one.
type scanner struct {
	header Header

	tag   string
	at    int64  // the current chunk's offset
	whole []byte // and its bytes, with their header

	src      *bufio.Reader
	nextAt   int64
	nextTick int64
	run      run    // of WSTA
	listed   uint32 // CRC of the tags and offsets that the index must list
	stored   bytes.Reader
	inflater io.ReadCloser
	raw      []byte

	done   bool
	damage error // nil at the end of a finished file, and of one that is still growing
	closed bool  // the index and the trailer are there
}

func newScanner(src io.Reader) (*scanner, error) {
	s := &scanner{src: bufio.NewReaderSize(src, 64<<10), nextAt: int64(len(Magic)), inflater: flate.NewReader(nil)}
	magic := make([]byte, len(Magic))
	if _, err := io.ReadFull(s.src, magic); err != nil && !isEOF(err) {
		return nil, err
	} else if string(magic) != Magic {
		return nil, ErrNotRecording
	}
	if !s.next() || s.tag != tagHeader || !s.decode(&s.header) {
		if s.damage == nil {
			s.damage = errors.New("there is no HEAD chunk")
		}
		return nil, fmt.Errorf("the recording's header is unreadable: %w", s.damage)
	}
	if s.header.Format != formatVersion {
		return nil, fmt.Errorf("the recording has format %d, and this wsxd reads format %d", s.header.Format, formatVersion)
	}
	return s, nil
}

func isEOF(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// fail ends the scan at the current chunk, and returns false.
func (s *scanner) fail(cause error) bool {
	s.done, s.damage = true, fmt.Errorf("the chunk at byte %d is bad: %w", s.at, cause)
	if errors.Is(cause, errCutShort) {
		s.damage = fmt.Errorf("it is %w, inside the chunk at byte %d", cause, s.at)
	}
	return false
}

// ok ends the scan if err is set.
func (s *scanner) ok(err error) bool { return err == nil || s.fail(err) }

// problem says why a file that was scanned to its end is incomplete, or is "".
func (s *scanner) problem() string {
	switch {
	case s.damage != nil:
		return s.damage.Error()
	case !s.closed:
		return "it has no index: it is still being written, or its writer was killed"
	}
	return ""
}

// hidesRest reports whether the scan ended at damage that the file goes on beyond.
func (s *scanner) hidesRest() bool {
	return s.damage != nil && !errors.Is(s.damage, errCutShort) && s.tag != tagIndex
}

func (s *scanner) ticksFollow() bool {
	tag, _ := s.src.Peek(len(tagTicks))
	return string(tag) == tagTicks
}

func (s *scanner) next() bool {
	if s.done {
		return false
	}
	s.at, s.whole = s.nextAt, s.whole[:0]
	if _, err := s.src.Peek(1); errors.Is(err, io.EOF) {
		s.done = true
		return false
	}
	if !s.ok(s.read(chunkHeaderSize)) {
		return false
	}
	s.tag = string(s.whole[:4])
	flags, rawLen, storedLen := le.Uint32(s.whole[4:]), int64(le.Uint32(s.whole[8:])), int64(le.Uint32(s.whole[12:]))
	s.nextAt += chunkHeaderSize + storedLen
	switch {
	case isDamagedTag(s.tag), flags > flagDeflate, flags == 0 && rawLen != storedLen, rawLen > storedLen*maxInflation:
		return s.fail(errors.New("its header is damaged"))
	case max(rawLen, storedLen) > maxChunkSize:
		return s.fail(errors.New("it exceeds the limit of 64 MiB for a chunk"))
	case s.nextAt > MaxFileSize:
		return s.fail(errors.New("it exceeds the limit of 1 GiB for a file"))
	case !s.ok(s.read(int(storedLen))):
		return false
	case crc32.ChecksumIEEE(s.whole[chunkHeaderSize:]) != le.Uint32(s.whole[16:]):
		return s.fail(errors.New("its checksum is wrong"))
	case s.tag == tagIndex:
		s.done, s.closed = true, s.ok(s.checkIndex())
		return false
	}
	s.listed = crc32.Update(s.listed, crc32.IEEETable, le.AppendUint64([]byte(s.tag), uint64(s.at)))
	return true
}

// read appends n bytes to s.whole, allocating only for bytes that exist.
func (s *scanner) read(n int) error {
	for n > 0 {
		have := len(s.whole)
		step := min(n, max(have, keptBuffer))
		s.whole = slices.Grow(s.whole, step)[:have+step]
		if _, err := io.ReadFull(s.src, s.whole[have:]); isEOF(err) {
			return errCutShort
		} else if err != nil {
			return err
		}
		n -= step
	}
	return nil
}

// isDamagedTag tells a known tag with one wrong byte from a later version's
// tag. Skipping such a chunk would give ticks the wrong inputs.
func isDamagedTag(tag string) bool {
	return !slices.Contains(knownTags, tag) && slices.ContainsFunc(knownTags, func(known string) bool {
		same := 0
		for i := range len(known) {
			if known[i] == tag[i] {
				same++
			}
		}
		return same == len(known)-1
	})
}

func (s *scanner) checkIndex() error {
	const tagAndOffset = 12
	var listed uint32
	for entry := range slices.Chunk(s.whole[chunkHeaderSize:], indexEntrySize) {
		listed = crc32.Update(listed, crc32.IEEETable, entry[:min(len(entry), tagAndOffset)])
	}
	if listed != s.listed || le.Uint32(s.whole[4:]) != 0 {
		return errors.New("the index does not list the file's chunks")
	}
	s.whole = s.whole[:0]
	if s.read(trailerSize) != nil || le.Uint64(s.whole) != uint64(s.at) || string(s.whole[8:]) != endMagic {
		return errors.New("the trailer after it is missing or damaged")
	}
	return nil
}

// payload returns the current chunk's content, which lasts until the next chunk.
func (s *scanner) payload() ([]byte, bool) {
	stored := s.whole[chunkHeaderSize:]
	if le.Uint32(s.whole[4:]) != flagDeflate {
		return stored, true
	}
	rawLen := int(le.Uint32(s.whole[8:]))
	s.raw = slices.Grow(s.raw[:0], rawLen)[:rawLen]
	s.stored.Reset(stored)
	_ = s.inflater.(flate.Resetter).Reset(&s.stored, nil) // cannot fail
	_, err := io.ReadFull(s.inflater, s.raw)
	if n, end := s.inflater.Read(make([]byte, 1)); err != nil || n > 0 || !errors.Is(end, io.EOF) {
		return nil, s.fail(errors.New("it does not unpack to its stated length"))
	}
	return s.raw, true
}

// decode reads a JSON chunk. A member of an unexpected type is skipped, since
// another writer's chunks need not have the shape of ours.
func (s *scanner) decode(into any) bool {
	payload, ok := s.payload()
	if !ok {
		return false
	}
	var otherShape *json.UnmarshalTypeError
	err := json.Unmarshal(payload, into)
	return errors.As(err, &otherShape) || s.ok(err)
}

// ticks returns a validated TICK payload.
func (s *scanner) ticks() (payload []byte, span tickRange, count int64, ok bool) {
	if payload, ok = s.payload(); !ok {
		return nil, span, 0, false
	}
	span, count, err := checkTicks(payload, s.nextTick)
	if count > 0 {
		s.nextTick = int64(span.to) + 1
	}
	return payload, span, count, s.ok(err)
}

func (s *scanner) inputs(visit func(Input)) bool {
	payload, ok := s.payload()
	return ok && s.ok(eachInput(payload, visit))
}

func (s *scanner) detail() (Detail, bool) {
	payload, ok := s.payload()
	if !ok {
		return Detail{}, false
	}
	detail, err := parseDetail(payload)
	return detail, s.ok(err)
}
