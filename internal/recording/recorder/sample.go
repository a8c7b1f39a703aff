package recorder

import (
	"math/bits"

	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const (
	// minStride is the shortest distance between kept details, in ticks.
	minStride = 256
	// stateBytesPerTick is what kept details may cost before compression.
	stateBytesPerTick = 64
)

// sampler picks the pushed details to keep. Strides are powers of two, so the
// machines of a match share ticks even if their states differ in size.
type sampler struct {
	seen     bool
	previous uint32
	unkept   wsr.Detail
}

func (s *sampler) wants(d wsr.Detail) bool {
	shift := bits.Len(uint(max(minStride, (len(d.State)+len(d.Trace))/stateBytesPerTick) - 1))
	keep := !s.seen || d.Tick>>shift != s.previous>>shift
	s.seen, s.previous, s.unkept = true, d.Tick, d
	if keep {
		s.unkept = wsr.Detail{}
	}
	return keep
}

// takeLast returns the latest detail, unless it was kept already.
func (s *sampler) takeLast() (wsr.Detail, bool) {
	last := s.unkept
	s.unkept = wsr.Detail{}
	return last, last.State != nil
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
