package dev

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/wsxd/wsxd/internal/model"
)

const (
	// maxHashBytes bounds one seat's: about 80 minutes at 60 ticks a second.
	maxHashBytes = 32 << 20
	// comparedKept is how many ticks stay, for a game that starts later, once all who are there have passed them.
	comparedKept = 1 << 14
)

// span is some ticks, with both ends. Its zero value is none.
type span struct {
	from, to model.Tick
	any      bool
}

func (s span) has(tick model.Tick) bool { return s.any && s.from <= tick && tick <= s.to }

func (s *span) add(tick model.Tick) {
	if !s.any {
		*s = span{tick, tick, true}
	}
	s.from, s.to = min(s.from, tick), max(s.to, tick)
}

// end is nil for none.
func (s span) end() *model.Tick {
	if !s.any {
		return nil
	}
	return &s.to
}

type hashed struct {
	tick model.Tick
	model.State
}

// hashes is one seat's final ticks, rising.
type hashes struct {
	list []hashed
	// room is how many fit.
	room int
	// Ticks are dropped once passed, or from the middle when there are too many.
	passed, crowded span
}

func (h *hashes) add(tick model.Tick, state *model.State) {
	h.room = maxHashBytes / (int(unsafe.Sizeof(hashed{})) + 8*len(state.Contributors))
	// The oldest are for a game that stands at a breakpoint, and the newest for one that joins.
	if len(h.list) >= h.room {
		from, to := h.room/2, h.room/4*3
		h.crowded.add(h.list[from].tick)
		h.crowded.add(h.list[to-1].tick)
		h.list = slices.Delete(h.list, from, to)
	}
	kept := hashed{tick, *state}
	kept.Contributors = slices.Clone(state.Contributors)
	h.list = append(h.list, kept)
}

func (h *hashes) index(tick model.Tick) (at int, found bool) {
	// Most games skip no tick.
	if n := len(h.list); n > 0 {
		if back := h.list[n-1].tick - tick; uint64(back) < uint64(n) && h.list[n-1-int(back)].tick == tick {
			return n - 1 - int(back), true
		}
	}
	return slices.BinarySearchFunc(h.list, tick, func(kept hashed, tick model.Tick) int { return cmp.Compare(kept.tick, tick) })
}

// at returns a state that is valid until the next change, or else whether the tick may have been dropped.
func (h *hashes) at(tick model.Tick) (state *model.State, dropped bool) {
	if at, found := h.index(tick); found {
		return &h.list[at].State, false
	}
	return nil, h.passed.has(tick) || h.crowded.has(tick)
}

// pass says that nobody who is there needs the ticks before this one.
func (h *hashes) pass(tick model.Tick) {
	at, _ := h.index(tick)
	if h.drop(at - comparedKept); cap(h.list) > 4*max(len(h.list), comparedKept) {
		h.list = slices.Clone(h.list)
	}
}

func (h *hashes) drop(oldest int) {
	if oldest > 0 {
		h.passed.add(h.list[0].tick)
		h.passed.add(h.list[oldest-1].tick)
		h.list = h.list[oldest:]
	}
}

func (h *hashes) clear() {
	h.drop(len(h.list))
	h.list = nil
}

// lacksRoom reports whether so many more ticks would push some out.
func (h *hashes) lacksRoom(ticks int) bool { return h.room > 0 && len(h.list)+ticks > h.room }
