package proto

import "encoding/binary"

const (
	headerSize     = 8
	magicPlain     = "WSX1"
	magicExtension = "WSXE"
)

var le = binary.LittleEndian

// writer appends one packet to a buffer.
type writer struct {
	buf   []byte
	start int
}

func begin(dst []byte, kind Kind) writer {
	magic := magicPlain
	if kind.Extended() {
		magic = magicExtension
	}
	return writer{append(append(dst, magic...), byte(kind&^extensionBit), Protocol, 0, 0), len(dst)}
}

// beginAt starts one of the many packets whose body opens with a key and a tick.
func beginAt(dst []byte, kind Kind, key uint64, tick uint32) writer {
	w := begin(dst, kind)
	w.u64(key)
	w.u32(tick)
	return w
}

func (w *writer) size() int    { return len(w.buf) - w.start }
func (w *writer) u8(v uint8)   { w.buf = append(w.buf, v) }
func (w *writer) u16(v uint16) { w.buf = le.AppendUint16(w.buf, v) }
func (w *writer) u32(v uint32) { w.buf = le.AppendUint32(w.buf, v) }
func (w *writer) u64(v uint64) { w.buf = le.AppendUint64(w.buf, v) }

// flags writes one byte, the first flag in its lowest bit.
func (w *writer) flags(flags ...bool) {
	var bits uint8
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	w.u8(bits)
}

// str8 cuts text to limit and replaces the bytes that a decoder would refuse.
func (w *writer) str8(text string, limit int) {
	text = text[:min(len(text), limit)]
	w.u8(uint8(len(text)))
	for i := range len(text) {
		if isControl(text[i]) {
			w.u8('?')
		} else {
			w.u8(text[i])
		}
	}
}

// chunk writes a u16 length and that much data.
func (w *writer) chunk(data []byte) {
	data = data[:min(len(data), ChunkSize)]
	w.u16(uint16(len(data)))
	w.buf = append(w.buf, data...)
}

func (w *writer) finish() []byte {
	le.PutUint16(w.buf[w.start+6:], uint16(w.size()))
	return w.buf
}

func isControl(b byte) bool { return b < 0x20 || b == 0x7f }

// reader takes a body apart. After the first fault it yields zeros.
type reader struct {
	rest []byte
	bad  bool
	// texts holds strings seen before, so that a repeated HELLO allocates nothing.
	texts map[string]string
}

const maxRememberedTexts = 1024

func (r *reader) require(ok bool) bool {
	if !ok {
		r.bad, r.rest = true, nil
	}
	return !r.bad
}

func (r *reader) take(n int) []byte {
	if !r.require(n <= len(r.rest)) {
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) u8() uint8 {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) u16() uint16 {
	if b := r.take(2); b != nil {
		return le.Uint16(b)
	}
	return 0
}

func (r *reader) u32() uint32 {
	if b := r.take(4); b != nil {
		return le.Uint32(b)
	}
	return 0
}

func (r *reader) u64() uint64 {
	if b := r.take(8); b != nil {
		return le.Uint64(b)
	}
	return 0
}

// flags reads one byte into flags, lowest bit first, and ignores further bits.
func (r *reader) flags(flags ...*bool) {
	bits := r.u8()
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

// count reads the u8 length of a list whose items take at least itemSize bytes.
func (r *reader) count(limit, itemSize int) int {
	n := int(r.u8())
	if !r.require(n <= limit && n*itemSize <= len(r.rest)) {
		return 0
	}
	return n
}

func (r *reader) str8(limit int) string {
	raw := r.take(r.count(limit, 1))
	for _, b := range raw {
		if !r.require(!isControl(b)) {
			return ""
		}
	}
	if text, ok := r.texts[string(raw)]; ok {
		return text
	}
	if r.texts == nil || len(r.texts) >= maxRememberedTexts {
		r.texts = map[string]string{}
	}
	text := string(raw)
	r.texts[text] = text
	return text
}

func (r *reader) chunk() []byte {
	n := int(r.u16())
	r.require(n <= ChunkSize)
	return r.take(n)
}
