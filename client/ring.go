package client

// ring is a queue of bytes. Its user sees to it that there is room.
type ring struct {
	bytes       []byte
	start, size int
}

// grow makes the capacity at least n.
func (r *ring) grow(n int) {
	if n > len(r.bytes) {
		r.bytes, r.start = r.read(make([]byte, 0, n), 0, r.size)[:n], 0
	}
}

func (r *ring) index(offset int) int {
	at := r.start + offset
	if at >= len(r.bytes) {
		at -= len(r.bytes)
	}
	return at
}

func (r *ring) push(data []byte) {
	if n := copy(r.bytes[r.index(r.size):], data); n < len(data) {
		copy(r.bytes, data[n:])
	}
	r.size += len(data)
}

// read appends n bytes from an offset on.
func (r *ring) read(dst []byte, offset, n int) []byte {
	first := r.bytes[r.index(offset):]
	first = first[:min(n, len(first))]
	return append(append(dst, first...), r.bytes[:n-len(first)]...)
}

func (r *ring) front() []byte { return r.bytes[r.start:min(r.start+r.size, len(r.bytes))] }

func (r *ring) discard(n int) {
	r.start = r.index(n)
	if r.size -= n; r.size == 0 {
		r.start = 0 // so that a healthy connection touches few pages
	}
}
