// Package patch describes bytes by how they differ from other bytes, the base.
// docs/state-stream.md has the layout. The Go client links it.
package patch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

const version = 1

var (
	errDamaged  = errors.New("the patch is damaged or cut short")
	errMismatch = errors.New("the patch is damaged, or was made from another base")
)

// Writer builds a patch from steps that the caller knows. They must add up to the target.
type Writer struct {
	out     []byte
	cursor  int    // in the base
	literal []byte // not yet written
}

// NewWriter starts a patch at the end of dst.
func NewWriter(dst, target []byte) Writer {
	dst = binary.AppendUvarint(append(dst, version), uint64(len(target)))
	return Writer{out: binary.LittleEndian.AppendUint32(dst, checksum(target))}
}

// Insert adds bytes that the base lacks.
func (w *Writer) Insert(data []byte) { w.literal = append(w.literal, data...) }

// Copy adds n bytes of the base.
func (w *Writer) Copy(from, n int) {
	if n > 0 {
		w.step(w.literal, from, n)
		w.literal = w.literal[:0]
	}
}

// Finish returns dst with the patch.
func (w *Writer) Finish() []byte { return w.finish(w.literal) }

func (w *Writer) finish(literal []byte) []byte {
	if len(literal) > 0 {
		w.step(literal, w.cursor+len(literal), 0)
	}
	return w.out
}

// step needs no seek where the literal replaces as many bytes of the base.
func (w *Writer) step(literal []byte, from, n int) {
	seek, head := from-w.cursor-len(literal), uint64(len(literal))<<1
	if seek != 0 {
		head++
	}
	out := append(binary.AppendUvarint(w.out, head), literal...)
	if seek != 0 {
		out = binary.AppendVarint(out, int64(seek))
	}
	w.out, w.cursor = binary.AppendUvarint(out, uint64(n)), from+n
}

// Apply appends the patch's target to dst, which must not overlap base. A
// target of more than limit bytes is refused. After an error dst is as it was.
func Apply(dst, base, patch []byte, limit int) ([]byte, error) {
	out, sum, err := rebuild(dst, base, patch, limit)
	if err == nil && checksum(out[len(dst):]) != sum {
		err = errMismatch
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

// Reapply is Apply without the checksum, which is most of its cost. It is for a
// patch that was made from this base or applied to it, and has not left memory.
func Reapply(dst, base, patch []byte, limit int) ([]byte, error) {
	out, _, err := rebuild(dst, base, patch, limit)
	if err != nil {
		return dst, err
	}
	return out, nil
}

func rebuild(dst, base, patch []byte, limit int) (out []byte, sum uint32, err error) {
	if len(patch) == 0 {
		return nil, 0, errDamaged
	}
	if patch[0] != version {
		return nil, 0, fmt.Errorf("the patch has version %d, and this wsxd reads version %d", patch[0], version)
	}
	size, at := number(patch, 1)
	if at+4 > len(patch) {
		return nil, 0, errDamaged
	}
	if size > int64(limit) {
		return nil, 0, fmt.Errorf("the patch unpacks to %d bytes, beyond the limit of %d", size, limit)
	}
	// A few bytes may claim any size, so only a likely one is reserved.
	out = slices.Grow(dst, min(int(size), len(base)+len(patch)))
	sum, at = binary.LittleEndian.Uint32(patch[at:]), at+4
	for cursor := int64(0); size > 0; {
		var head, seek, n int64
		head, at = number(patch, at)
		literal := head >> 1
		if literal > size || literal > int64(len(patch)-at) {
			return nil, 0, errDamaged
		}
		out = append(out, patch[at:at+int(literal)]...)
		if at += int(literal); head&1 != 0 {
			seek, at = number(patch, at)
		}
		n, at = number(patch, at)
		cursor, size = cursor+literal+(seek>>1^-(seek&1)), size-literal-n
		if at > len(patch) || size < 0 || literal+n == 0 {
			return nil, 0, errDamaged
		}
		if n > 0 {
			if cursor < 0 || cursor+n > int64(len(base)) {
				return nil, 0, errMismatch
			}
			out = append(out, base[cursor:cursor+n]...)
			cursor += n
		}
	}
	if at != len(patch) {
		return nil, 0, errDamaged
	}
	return out, sum, nil
}

// number reads a varint of up to five bytes. If there is none, next is beyond the end.
func number(patch []byte, at int) (value int64, next int) {
	for shift := 0; shift < 35 && at < len(patch); shift += 7 {
		b := patch[at]
		value |= int64(b&0x7f) << shift
		if at++; b < 0x80 {
			return value, at
		}
	}
	return 0, len(patch) + 1
}
