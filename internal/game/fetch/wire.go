// Package fetch gets a peer's evidence for the price of what differs from ours,
// and answers peers that do the same. docs/protocol.md has the questions. All that
// is hashed or sent has been redacted. Nothing here is safe for concurrent use, and all is slow.
package fetch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/wsxd/wsxd/internal/timeline"
)

// A question starts with its kind. One whose layout changes takes a new number.
const (
	askManifest = iota + 1
	askChunks
	askDigests
	askBlindDigests
	askStretch
	askSums
)

// An answer is a refusal and its reason, or a grant and one zstd frame.
const (
	refused = iota
	granted
)

const (
	maxQuestion = 960
	maxDocument = timeline.MaxMoment
	// maxAnswer has room for the lengths of a document's chunks.
	maxAnswer = maxDocument + 1<<20
	// maxStretch is what a history may cost a peer's link, before compression.
	maxStretch = 1 << 20
	// sentRunUp is short, since the asker has mostly found the states before the first difference equal to its own.
	sentRunUp  = 10
	digestSize = 6
)

var errMalformed = errors.New("it is malformed")

// compressor is made at the first desync. Its small window spares a player's memory.
var compressor = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true)) // the options are valid
	return encoder
})

// Compress appends a zstd frame.
func Compress(dst, content []byte) []byte { return compressor().EncodeAll(content, dst) }

// Decompress unpacks no more than limit bytes.
func Decompress(frame []byte, limit int) ([]byte, error) {
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(limit)))
	if err != nil {
		return nil, err
	}
	defer decompressor.Close()
	content, err := decompressor.DecodeAll(frame, nil)
	if err != nil {
		return nil, fmt.Errorf("it is damaged, or unpacks to more than the limit of %d MiB: %w", limit>>20, err)
	}
	return content, nil
}

func openAnswer(answer []byte) ([]byte, error) {
	switch {
	case len(answer) == 0 || answer[0] > granted:
		return nil, errMalformed
	case answer[0] == refused:
		return nil, fmt.Errorf("on the peer's machine, %.300s", answer[1:])
	}
	return Decompress(answer[1:], maxAnswer)
}

func question(kind byte, tick uint32) []byte { return binary.AppendUvarint([]byte{kind}, uint64(tick)) }

// reader yields zeros after a fault.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) number() uint32 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 || value > math.MaxUint32 {
		r.rest, r.err = nil, errMalformed
		return 0
	}
	r.rest = r.rest[n:]
	return uint32(value)
}

func (r *reader) bytes(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.rest, r.err = nil, errMalformed
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

// appendTicks writes rising ticks as runs of a step and a count, as many as fit a question.
func appendTicks(question []byte, ticks []uint32) (longer []byte, count int) {
	for last := uint32(0); count < len(ticks) && len(question)+2*binary.MaxVarintLen32 <= maxQuestion; {
		step, run := ticks[count]-last, 0
		for ; count < len(ticks) && ticks[count]-last == step; count++ {
			last, run = ticks[count], run+1
		}
		question = binary.AppendUvarint(binary.AppendUvarint(question, uint64(step)), uint64(run))
	}
	return question, count
}

func (r *reader) ticks() (ticks []uint32) {
	for last := uint32(0); len(r.rest) > 0; {
		step, run := r.number(), r.number()
		if run > uint32(maxCompared-len(ticks)) {
			r.err = errMalformed
			return nil
		}
		for range run {
			last += step
			ticks = append(ticks, last)
		}
	}
	return ticks
}
