package client

import (
	"encoding/binary"
	"math"

	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/record"
)

// A label stands before and after each entry of the history, so that it can be walked both ways.
type label struct {
	tick         uint32
	patch, trace int // their sizes
	traced       bool
}

const (
	labelSize   = 13
	noKeep      = math.MaxInt64
	minimumRing = 64 << 10
	// A search copies the state once for each tick that it goes back. After this
	// many bytes it rests until the next Poll, so that the game's frame goes on.
	searchBytes = 32 << 20
	// maxSearch bounds the copying for the oldest tick, so that it is found before the daemon gives up.
	maxSearch = math.MaxInt32
	maxWanted = 64
)

func (l label) entrySize() int { return l.patch + l.trace + 2*labelSize }

// history keeps states for pulled details: the newest whole, and each older one
// as its trace and a patch from the one after it. So the oldest can simply go.
type history struct {
	maxTicks, maxBytes int
	keepFrom           int64 // the daemon may still ask for the ticks from here on
	full               bool  // of such ticks, until keepFrom moves
	used               bool  // the game leaves its states to the client

	tick   uint32
	newest evidence // without a record if there is none
	older  ring
	count  int // of the older ones

	wanted []uint32 // ticks that the daemon waits for
	cursor int      // in older: where the search for the first of them rests, or 0

	differ       patch.Differ
	entry        []byte
	found, spare []byte // records
}

func (h *history) labelAt(offset int) label {
	var buffer [labelSize]byte
	b, order := h.older.read(buffer[:0], offset, labelSize), binary.LittleEndian
	return label{order.Uint32(b), int(order.Uint32(b[4:])), int(order.Uint32(b[8:])), b[12] != 0}
}

func (h *history) pushLabel(l label) {
	var b [labelSize]byte
	binary.LittleEndian.PutUint32(b[:], l.tick)
	binary.LittleEndian.PutUint32(b[4:], uint32(l.patch))
	binary.LittleEndian.PutUint32(b[8:], uint32(l.trace))
	if l.traced {
		b[12] = 1
	}
	h.older.push(b[:])
}

// before reads the entry that ends at an offset. Its patch and evidence hold until the next call.
func (h *history) before(end int) (l label, changes []byte, e evidence) {
	l = h.labelAt(end - labelSize)
	h.entry = h.older.read(h.entry[:0], end-l.entrySize()+labelSize, l.patch+l.trace)
	return l, h.entry[:l.patch], evidence{trace: h.entry[l.patch:], traced: l.traced}
}

// undo turns a record into the one before it.
func (h *history) undo(state, changes []byte) []byte {
	earlier, _ := patch.Reapply(h.spare[:0], state, changes, record.MaxSize) // an error would give no state
	h.spare = state
	return earlier
}

func (h *history) setNewest(tick uint32, e evidence) {
	h.tick, h.newest.trace, h.newest.traced = tick, append(h.newest.trace[:0], e.trace...), e.traced
}

func (h *history) forgetFrom(tick int64) {
	for len(h.newest.record) > 0 && int64(h.tick) >= tick {
		if h.count == 0 || int64(h.labelAt(0).tick) >= tick {
			h.newest.record, h.older.size, h.count, h.cursor = h.newest.record[:0], 0, 0, 0
			return
		}
		l, changes, e := h.before(h.older.size)
		h.newest.record = h.undo(h.newest.record, changes)
		h.setNewest(l.tick, e)
		if h.older.size -= l.entrySize(); h.older.size < h.cursor {
			h.cursor = 0
		}
		h.count--
	}
}

// keep stores a copy of e, and forgets the versions that a rollback has undone.
// It reports whether e must be pushed instead, since the states that the daemon may ask for leave no room.
func (h *history) keep(tick uint32, e evidence) (push bool) {
	h.forgetFrom(int64(tick))
	if len(e.record) == 0 || len(e.record) > record.MaxSize {
		return false
	}
	if len(h.newest.record) > 0 && !h.full {
		h.entry = h.differ.Make(h.entry[:0], e.record, h.newest.record)
		h.pushOlder(label{h.tick, len(h.entry), len(h.newest.trace), h.newest.traced}, e)
	}
	if h.full {
		return true
	}
	h.used, h.newest.record = true, append(h.newest.record[:0], e.record...)
	h.setNewest(tick, e)
	return false
}

func (h *history) pushOlder(l label, next evidence) {
	room := h.maxBytes - len(next.record) - len(next.trace) - l.entrySize()
	fits := func() bool { return h.older.size <= room && h.count < maxSearch/len(next.record) }
	for h.count > 0 {
		oldest := h.labelAt(0)
		if fits() && h.count+2 <= h.maxTicks || int64(oldest.tick) >= h.keepFrom {
			break
		}
		h.older.discard(oldest.entrySize())
		h.cursor = max(h.cursor-oldest.entrySize(), 0)
		h.count--
	}
	if !fits() {
		h.full = int64(h.tick) >= h.keepFrom
		return
	}
	if size := h.older.size + l.entrySize(); size > len(h.older.bytes) {
		h.older.grow(min(max(2*size, minimumRing), h.maxBytes))
	}
	h.pushLabel(l)
	h.older.push(h.entry)
	h.older.push(h.newest.trace)
	h.pushLabel(l)
	h.count++
}

// search goes on looking for a tick. When done, it has no evidence for one that is not kept.
func (h *history) search(tick uint32, budget *int) (e evidence, done bool) {
	if tick >= h.tick || h.count == 0 || tick < h.labelAt(0).tick {
		if h.cursor = 0; tick == h.tick {
			e = h.newest
		}
		return e, true
	}
	if h.cursor == 0 {
		h.found, h.cursor = append(h.found[:0], h.newest.record...), h.older.size
	}
	for ; *budget > 0; *budget -= len(h.found) {
		l, changes, e := h.before(h.cursor)
		h.found, h.cursor = h.undo(h.found, changes), h.cursor-l.entrySize()
		if l.tick <= tick {
			if h.cursor = 0; l.tick == tick {
				e.record = h.found
			}
			return e, true
		}
	}
	return evidence{}, false
}
