package fetch

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/restic/chunker"
)

const (
	// maxChunks lets one question name any choice of them.
	maxChunks     = 7168
	smallestChunk = 128
	// polynomial is irreducible, as Rabin fingerprints need. Both sides must cut alike.
	polynomial = 0x3da3358b4dc173
)

var errChecksum = errors.New("what was rebuilt does not have the peer's checksum")

type digest [digestSize]byte

func shorten(hash uint64) digest {
	return digest(binary.LittleEndian.AppendUint64(nil, hash)[:digestSize])
}

// leastChunk is the least length of a chunk, for a document of a length. They average twice that.
func leastChunk(length int) int { return max(smallestChunk, 1<<bits.Len(uint(length/maxChunks))) }

// document is the redacted text of one tick.
type document struct {
	text []byte
	// chunks are the latest cut, which was for least.
	chunks []chunk
	least  int
	sum    []byte
}

type chunk struct {
	text []byte
	digest
}

// cut splits by content, so that an insertion changes only the chunks around it.
func (d *document) cut(least int) []chunk {
	if d.least == least {
		return d.chunks
	}
	d.chunks, d.least = nil, least
	cutter := chunker.NewBase(polynomial, chunker.WithBaseBoundaries(uint(least), 8*uint(least)), chunker.WithBaseAverageBits(bits.Len(uint(least))-1))
	for rest := d.text; len(rest) > 0; {
		n := cutter.NextSplitPoint(rest)
		if n < 0 {
			n = len(rest)
		}
		d.chunks, rest = append(d.chunks, chunk{rest[:n], shorten(xxhash.Sum64(rest[:n]))}), rest[n:]
	}
	return d.chunks
}

func (d *document) appendManifest(out []byte) []byte {
	if d.sum == nil {
		d.sum = new(sha256.Sum256(d.text))[:]
	}
	out = binary.AppendUvarint(append(out, d.sum...), uint64(len(d.text)))
	for _, chunk := range d.cut(leastChunk(len(d.text))) {
		out = append(out, chunk.digest[:]...)
	}
	return out
}

func (d *document) chosenChunks(chosen []byte) (out []byte) {
	for i, chunk := range d.cut(leastChunk(len(d.text))) {
		if i/8 < len(chosen) && chosen[i/8]>>(i%8)&1 != 0 {
			out = append(binary.AppendUvarint(out, uint64(len(chunk.text))), chunk.text...)
		}
	}
	return out
}

type manifest struct {
	sum     []byte
	length  int
	digests []byte
}

func (r *reader) manifest() (manifest, error) {
	sum, length := r.bytes(sha256.Size), r.number()
	if r.err != nil || len(r.rest)%digestSize != 0 || len(r.rest) > maxChunks*digestSize {
		return manifest{}, errMalformed
	}
	if length > maxDocument {
		return manifest{}, fmt.Errorf("it is larger than the limit of %d MiB", maxDocument>>20)
	}
	return manifest{sum, int(length), r.rest}, nil
}

// rebuild takes from ours what it has of the manifest, and gets the rest from missing.
func (m manifest) rebuild(ours *document, missing func(chosen []byte) ([]byte, error)) ([]byte, error) {
	have := map[digest][]byte{}
	for _, chunk := range ours.cut(leastChunk(m.length)) {
		have[chunk.digest] = chunk.text
	}
	chunks := make([][]byte, len(m.digests)/digestSize)
	chosen := make([]byte, (len(chunks)+7)/8)
	for i := range chunks {
		if chunks[i] = have[digest(m.digests[i*digestSize:])]; chunks[i] == nil {
			chosen[i/8] |= 1 << (i % 8)
		}
	}
	var in reader
	if slices.ContainsFunc(chosen, func(bits byte) bool { return bits != 0 }) {
		if in.rest, in.err = missing(chosen); in.err != nil {
			return nil, in.err
		}
	}
	length := 0
	for i := range chunks {
		if chunks[i] == nil {
			chunks[i] = in.bytes(in.number())
		}
		if length += len(chunks[i]); length > m.length {
			return nil, errChecksum
		}
	}
	if in.err != nil {
		return nil, in.err
	}
	text := slices.Concat(chunks...)
	if sum := sha256.Sum256(text); !bytes.Equal(sum[:], m.sum) {
		return nil, errChecksum
	}
	return text, nil
}
