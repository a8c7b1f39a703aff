package recorder

import (
	"math/bits"

	"github.com/wsxd/wsxd/internal/states"
)

const (
	// minStride is the shortest distance between kept details, in ticks.
	minStride = 256
	// stateBytesPerTick is what kept details may cost before compression.
	stateBytesPerTick = 64
)

// detail is a state on its way to the file.
type detail struct {
	tick  uint32
	state *states.State
	trace []byte
}

// sampler picks the pushed details to keep. Strides are powers of two, so the
// machines of a match share ticks even if their states differ in size.
type sampler struct {
	seen     bool
	previous uint32
	unkept   detail
}

func (s *sampler) wants(d detail) bool {
	if s.seen && d.tick < s.previous {
		return false
	}
	shift := bits.Len(uint(max(minStride, (d.state.Size()+len(d.trace))/stateBytesPerTick) - 1))
	keep := !s.seen || d.tick>>shift != s.previous>>shift
	s.seen, s.previous, s.unkept = true, d.tick, d
	if keep {
		s.unkept = detail{}
	}
	return keep
}

// takeLast returns the latest detail, unless it was kept already.
func (s *sampler) takeLast() (detail, bool) {
	last := s.unkept
	s.unkept = detail{}
	return last, last.state != nil
}

// thinner admits freeChecks events, and then one in every minStride ticks.
type thinner struct {
	count  int
	window uint32
}

func (t *thinner) admits(tick uint32) bool {
	if t.count >= freeChecks && tick/minStride == t.window {
		return false
	}
	t.count, t.window = t.count+1, tick/minStride
	return true
}
