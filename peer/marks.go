package peer

import "math/bits"

// mark is what is known of one of our ticks against one peer.
type mark uint8

const (
	open mark = iota
	// absent: the peer does not have the tick.
	absent
	// differed and agreed are about the engine hash.
	differed
	agreed
)

func (m mark) compared() bool { return m >= differed }

// markWord holds the two bits of 64 marks.
type markWord struct{ low, high uint64 }

var allAgreed = markWord{^uint64(0), ^uint64(0)}

// marks keeps a mark for each index of a history. An index that was never set is open.
type marks struct {
	// base is the first word kept. Those from it up to inRing are allAgreed,
	// and take no room, so the ring stays small while every kept tick has agreed.
	base, inRing index
	ring         []markWord
}

func (m *marks) inAgreedRun(n index) bool { return m.base <= n && n < m.inRing }

func (m *marks) word(n index) markWord {
	switch {
	case uint64(n-m.inRing) < uint64(len(m.ring)):
		return *m.slot(n)
	case m.inAgreedRun(n):
		return allAgreed
	}
	return markWord{}
}

func (m *marks) slot(n index) *markWord { return &m.ring[int(n)&(len(m.ring)-1)] }

func (m *marks) get(i index) mark {
	w, shift := m.word(i>>6), uint(i)&63
	return mark(w.low>>shift&1 | w.high>>shift&1<<1)
}

// reach returns word n, which must not have been dropped.
func (m *marks) reach(n index) *markWord {
	if uint64(n-m.inRing) >= uint64(len(m.ring)) {
		m.makeRoom(n)
	}
	return m.slot(n)
}

func (m *marks) makeRoom(n index) {
	for m.inRing < n && m.word(m.inRing) == allAgreed {
		*m.slot(m.inRing) = markWord{}
		m.inRing++
	}
	if uint64(n-m.inRing) < uint64(len(m.ring)) {
		return
	}
	old, end := *m, m.inRing+index(len(m.ring))
	for end > m.inRing && m.word(end-1) == (markWord{}) {
		end--
	}
	m.inRing = min(n, m.inRing)
	m.ring = make([]markWord, max(64, 1<<bits.Len64(uint64(max(n, end-1)-m.inRing))))
	for kept := m.inRing; kept < end; kept++ {
		*m.slot(kept) = old.word(kept)
	}
}

func (m *marks) set(i index, to mark) {
	w, shift := m.reach(i>>6), uint(i)&63
	w.low = w.low&^(1<<shift) | uint64(to&1)<<shift
	w.high = w.high&^(1<<shift) | uint64(to>>1)<<shift
}

// within returns the bits of word n that lie in [from, to).
func within(n, from, to index) uint64 {
	mask := ^uint64(0)
	if from > n<<6 {
		mask <<= uint(from) & 63
	}
	if to < (n+1)<<6 {
		mask &= 1<<(uint(to)&63) - 1
	}
	return mask
}

// fill gives the open marks in [from, to) a value, and counts them.
func (m *marks) fill(from, to index, value mark) (filled uint64) {
	for n := from >> 6; from < to && n<<6 < to; n++ {
		if m.inAgreedRun(n) {
			continue
		}
		w := m.reach(n)
		opened := ^(w.low | w.high) & within(n, from, to)
		w.low |= opened * uint64(value&1)
		w.high |= opened * uint64(value>>1)
		filled += uint64(bits.OnesCount64(opened))
	}
	return filled
}

func (m *marks) countOpen(from, to index) (count uint64) {
	for n := from >> 6; from < to && n<<6 < to; n++ {
		w := m.word(n)
		count += uint64(bits.OnesCount64(^(w.low | w.high) & within(n, from, to)))
	}
	return count
}

// nextOpen returns the first open index in [from, to), or to.
func (m *marks) nextOpen(from, to index) index {
	for n := from >> 6; from < to && n<<6 < to; n++ {
		w := m.word(n)
		if found := ^(w.low | w.high) & within(n, from, to); found != 0 {
			return n<<6 + index(bits.TrailingZeros64(found))
		}
	}
	return to
}

// lastAgreed returns the last agreed index in [from, to), or noIndex.
func (m *marks) lastAgreed(from, to index) index {
	for n := (to - 1) >> 6; from < to && n >= from>>6; n-- {
		w := m.word(n)
		if found := w.low & w.high & within(n, from, to); found != 0 {
			return n<<6 + index(bits.Len64(found)-1)
		}
	}
	return noIndex
}

// dropBefore forgets the words that lie wholly before i.
func (m *marks) dropBefore(i index) {
	for n := m.inRing; n < min(i>>6, m.inRing+index(len(m.ring))); n++ {
		*m.slot(n) = markWord{}
	}
	m.base, m.inRing = i>>6, max(m.inRing, i>>6)
}
