package wsr

import (
	"bytes"
	"math/bits"
)

// inflater unpacks raw deflate (RFC 1951) from one buffer into another of known
// length. Hashes deflate to almost nothing but literals, on which the streaming
// decoders spend most of a comparison; this one takes several for each read.
type inflater struct {
	src, dst      []byte
	read, written int    // read may pass the end of src, after which all bits are 0
	bits          uint64 // the next bits, the first lowest
	held          uint   // how many of them count as read

	literals, distances huffman
}

const (
	endOfBlock    = 256
	literalCodes  = 286
	distanceCodes = 30
	longestCode   = 15
	// refilled is enough bits for a length and a distance with their extra bits.
	refilled  = 56
	tableBits = 11
	// noSymbol is greater than any symbol.
	noSymbol = 1<<16 - 1
)

// inflate reports whether src unpacks to exactly len(dst) bytes.
func (f *inflater) inflate(dst, src []byte) bool {
	f.src, f.dst, f.read, f.written, f.bits, f.held = src, dst, 0, 0, 0, 0
	for last := false; !last; {
		f.refill()
		last = f.take(1) == 1
		ok := false
		switch f.take(2) {
		case 0:
			ok = f.storedBlock()
		case 1:
			ok = f.literals.build(fixedLiterals) && f.distances.build(fixedDistances) && f.codedBlock()
		case 2:
			ok = f.readCodes() && f.codedBlock()
		}
		if !ok || f.nextByte() > len(src) {
			return false
		}
	}
	return f.written == len(dst)
}

func (f *inflater) nextByte() int { return f.read - int(f.held/8) }

func (f *inflater) refill() {
	if f.read+8 <= len(f.src) {
		f.bits |= le.Uint64(f.src[f.read:]) << (f.held & 63)
		f.read, f.held = f.read+int(63-f.held)/8, f.held|refilled
		return
	}
	for ; f.held < refilled; f.read, f.held = f.read+1, f.held+8 {
		if f.read < len(f.src) {
			f.bits |= uint64(f.src[f.read]) << f.held
		}
	}
}

func (f *inflater) take(n uint) int {
	value := f.bits & (1<<(n&63) - 1)
	f.bits, f.held = f.bits>>(n&63), f.held-n
	return int(value)
}

func (f *inflater) symbol(h *huffman) int {
	entry := h.table[f.bits%(1<<tableBits)]
	if entry.symbol() == noSymbol {
		entry = h.search(f.bits)
	}
	f.take(entry.length())
	return entry.symbol()
}

func (f *inflater) storedBlock() bool {
	start := f.nextByte() + 4
	if start > len(f.src) {
		return false
	}
	n, complement := le.Uint16(f.src[start-4:]), le.Uint16(f.src[start-2:])
	if n != ^complement || int(n) > min(len(f.src)-start, len(f.dst)-f.written) {
		return false
	}
	f.read, f.bits, f.held = start+int(n), 0, 0
	f.written += copy(f.dst[f.written:], f.src[start:f.read])
	return true
}

var (
	fixedLiterals   = bytes.Join([][]byte{codesOf(8, 144), codesOf(9, 112), codesOf(7, 24), codesOf(8, 8)}, nil)
	fixedDistances  = codesOf(5, distanceCodes)
	codeLengthOrder = [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
)

func codesOf(length byte, count int) []byte { return bytes.Repeat([]byte{length}, count) }

// readCodes reads the code lengths that open a dynamic block.
func (f *inflater) readCodes() bool {
	literals := 257 + f.take(5)
	all := literals + 1 + f.take(5)
	var lengths [literalCodes + distanceCodes]byte
	for _, symbol := range codeLengthOrder[:4+f.take(4)] {
		f.refill()
		lengths[symbol] = byte(f.take(3))
	}
	lengthCode := &f.distances // free until the end
	if literals > literalCodes || all-literals > distanceCodes || !lengthCode.build(lengths[:len(codeLengthOrder)]) {
		return false
	}
	for i := 0; i < all; {
		f.refill()
		length, count := byte(0), 1
		switch symbol := f.symbol(lengthCode); {
		case symbol <= longestCode:
			length = byte(symbol)
		case symbol == 16 && i > 0:
			length, count = lengths[i-1], 3+f.take(2)
		case symbol == 17:
			count = 3 + f.take(3)
		case symbol == 18:
			count = 11 + f.take(7)
		default:
			return false
		}
		if count > all-i {
			return false
		}
		for range count {
			lengths[i], i = length, i+1
		}
	}
	return f.literals.build(lengths[:literals]) && f.distances.build(lengths[literals:all])
}

func (f *inflater) codedBlock() bool {
	for {
		f.literalRun()
		f.refill()
		switch symbol := f.symbol(&f.literals); {
		case symbol == endOfBlock:
			return true
		case symbol < endOfBlock && f.written < len(f.dst):
			f.dst[f.written] = byte(symbol)
			f.written++
		case symbol < endOfBlock || symbol >= literalCodes || !f.repeat(symbol-endOfBlock-1):
			return false
		}
	}
}

// literalRun is the hot loop: refill, symbol and take, with their state in
// registers. It leaves long codes and the ends of both buffers to its caller.
func (f *inflater) literalRun() {
	const perRefill = refilled / tableBits
	table, src, dst := &f.literals.table, f.src, f.dst
	next, held, read, written := f.bits, f.held, f.read, f.written
	// In noise nearly all codes have eight bits. The processor predicts a branch
	// on that, and need not wait for one look-up before it starts the next.
	const mostCodes = 224
	usual := undecoded | 1
	if f.literals.counts[8] >= mostCodes {
		usual = 8
	}
run:
	for read+8 <= len(src) && written+perRefill <= len(dst) {
		next |= le.Uint64(src[read:]) << (held & 63)
		read, held = read+int((63-held)/8), held|refilled
		for range perRefill {
			entry := table[next%(1<<tableBits)]
			if entry&^(0xff<<8) == usual {
				dst[written] = byte(entry.symbol())
				next, held, written = next>>8, held-8, written+1
				continue
			}
			if entry.symbol() >= endOfBlock {
				break run
			}
			dst[written] = byte(entry.symbol())
			next, held, written = next>>entry.length(), held-entry.length(), written+1
		}
	}
	f.bits, f.held, f.read, f.written = next, held, read, written
}

// repeat copies earlier output, given the number of its length code.
func (f *inflater) repeat(code int) bool {
	const longestRepeat = 258
	length := 3 + code
	if code == literalCodes-endOfBlock-2 {
		length = longestRepeat
	} else if code >= 8 {
		extra := uint(code/4 - 1)
		length = 3 + (4+code%4)<<extra + f.take(extra)
	}
	code = f.symbol(&f.distances)
	distance := 1 + code
	if code >= distanceCodes {
		return false
	} else if code >= 4 {
		extra := uint(code/2 - 1)
		distance = 1 + (2+code%2)<<extra + f.take(extra)
	}
	from, end := f.written-distance, f.written+length
	if from < 0 || end > len(f.dst) {
		return false
	}
	for f.written < end {
		f.written += copy(f.dst[f.written:end], f.dst[from:f.written])
	}
	return true
}

// decoded is a symbol above the length of its code.
type decoded uint32

const undecoded decoded = noSymbol << 8

func (d decoded) symbol() int  { return int(d >> 8) }
func (d decoded) length() uint { return uint(d & 63) }

// huffman is a canonical code: a table for the short codes, and a search for the rest.
type huffman struct {
	table   [1 << tableBits]decoded
	counts  [longestCode + 1]int // of codes, by length
	symbols [literalCodes + 2]uint16
}

// build takes each symbol's code length, and reports whether there is room for all.
func (h *huffman) build(lengths []byte) bool {
	h.counts = [longestCode + 1]int{}
	for _, length := range lengths {
		h.counts[length]++
	}
	var offsets [longestCode + 2]int
	for length, room := 1, 1; length <= longestCode; length++ {
		if room = 2*room - h.counts[length]; room < 0 {
			return false
		}
		offsets[length+1] = offsets[length] + h.counts[length]
	}
	for symbol, length := range lengths {
		if length > 0 {
			h.symbols[offsets[length]] = uint16(symbol)
			offsets[length]++
		}
	}
	// The table doubles with each length, since shorter codes ignore the new bit.
	h.table[0] = undecoded
	code, symbols := uint16(0), h.symbols[:]
	for length := 1; length <= tableBits; length, code = length+1, code*2 {
		copy(h.table[1<<(length-1):], h.table[:1<<(length-1)])
		for _, symbol := range symbols[:h.counts[length]] {
			h.table[bits.Reverse16(code)>>(16-length)] = decoded(symbol)<<8 | decoded(length)
			code++
		}
		symbols = symbols[h.counts[length]:]
	}
	return true
}

func (h *huffman) search(next uint64) decoded {
	// rank is the code so far, less the first code of its length.
	rank, shorter := 0, 0
	for length := 1; length <= longestCode; length, next = length+1, next>>1 {
		if rank = 2*rank + int(next&1); rank < h.counts[length] {
			return decoded(h.symbols[shorter+rank])<<8 | decoded(length)
		}
		rank, shorter = rank-h.counts[length], shorter+h.counts[length]
	}
	return undecoded
}
