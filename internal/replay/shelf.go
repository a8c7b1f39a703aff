package replay

import "slices"

// The bounds of a shelf.
const (
	shelfSaves = 256
	shelfBytes = 128 << 20
)

// save is a game's snapshot after a tick. It stays in memory.
type save struct {
	tick uint32
	data []byte
}

// shelf keeps saves evenly spread over any number of ticks, by thinning them out.
type shelf struct {
	// stride is the least number of ticks between two saves.
	stride uint32
	saves  []*save
	bytes  int
	asked  *uint32
}

// due reports whether to save after a tick. ask follows if so.
func (s *shelf) due(tick uint32) bool {
	return s.asked == nil || tick > *s.asked && tick-*s.asked >= s.stride
}

func (s *shelf) ask(tick uint32) { s.asked = &tick }

// add takes saves by rising tick, and always keeps the first.
func (s *shelf) add(next *save) {
	if n := len(s.saves); n > 0 && next.tick-s.saves[n-1].tick < s.stride {
		return // asked for before the last thinning
	}
	s.saves, s.bytes = append(s.saves, next), s.bytes+len(next.data)
	for len(s.saves) > shelfSaves || s.bytes > shelfBytes && len(s.saves) > 1 {
		for i := 1; i < len(s.saves); i += 2 {
			s.bytes, s.saves[i] = s.bytes-len(s.saves[i].data), nil
		}
		s.saves, s.stride = slices.DeleteFunc(s.saves, func(kept *save) bool { return kept == nil }), 2*s.stride
	}
}

// before returns the latest save of an earlier tick, or nil.
func (s *shelf) before(tick uint32) *save {
	for _, kept := range slices.Backward(s.saves) {
		if kept.tick < tick {
			return kept
		}
	}
	return nil
}
