package patch

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"
)

// The C and C# clients take the same steps, and client/conformance/stream.txt pins them.
const (
	nearby     = 20   // how far a changed value is followed, on each side
	window     = 8    // the bytes of an entry of the index
	stride     = 4    // the distance between entries
	debtLimit  = 128  // the index is built once changes have cost this much more than matches repaid
	entitySize = 1024 // a match of up to this size repays nothing: it may be with a neighbour that differs by its id
	repayment  = 8    // beyond that, this many matching bytes repay one
	reach      = 16   // the index covers this many bytes on each side for each byte of debt
	probeGap   = 24   // the least distance between two searches of the index
	idleProbes = 8192 // searches that find nothing spread out, to about this many: in a large index each is slow
	sample     = 32   // the bytes over which two places are compared
	stepWorth  = 6    // a step is worth its time if it copies this much more than it inserts
	wasteLimit = 256  // once steps have fallen short by this much, a stretch is passed over
)

// Differ makes patches, and keeps its memory from one to the next.
//
// It walks base and target side by side, and after a changed value looks for
// the nearest place where they agree again. That alone would pair each entity
// with its neighbour once one has come or gone, since their names agree. So
// where changes are dense it indexes the base, and moves to a place that fits better.
type Differ struct {
	base, target []byte
	table        []int32 // positions in the base, by the hash of their window
	shift        int
	indexed      int // where the index ends
}

var differs = sync.Pool{New: func() any { return new(Differ) }}

// Make appends to dst a patch that turns base into target. It takes linear time.
func Make(dst, base, target []byte) []byte {
	d := differs.Get().(*Differ)
	defer differs.Put(d)
	return d.Make(dst, base, target)
}

// Make is the function Make.
func (d *Differ) Make(dst, base, target []byte) []byte {
	d.base, d.target, d.indexed = base, target, 0
	w := NewWriter(dst, target)
	var written, t, b, debt, nextProbe, misses, waste, wasteFrom int
	for len(base) > 0 && t < len(target) {
		if n := commonPrefix(target[t:], base[b:]); n > 0 {
			w.step(target[written:t], b, n)
			debt = max(debt+t-written+2-max(n-entitySize, 0)/repayment, 0)
			waste += min(t-written, nearby) + stepWorth - n
			t, b, written = t+n, b+n, t+n
		}
		if waste <= 0 {
			waste, wasteFrom = 0, t
		} else if waste > wasteLimit {
			// Nearly everything changes. Passing over as much again at most doubles the cost.
			t, b, waste = min(2*t-wasteFrom, len(target)), min(b+t-wasteFrom, len(base)), wasteLimit/2
		}
		nextT, nextB, found := d.realign(t, b)
		if debt > debtLimit {
			d.index(b, debt)
		}
		if found && b < d.indexed && t >= nextProbe {
			misses = min(misses+1, len(base)/idleProbes)
			if from := d.probe(t); from >= 0 && d.likeness(t, from) > d.likeness(t, nextB-(nextT-t))+1 {
				nextT, nextB, misses = t, from, 0
			}
			nextProbe = t + probeGap + misses
		}
		if !found {
			nextT, nextB = d.scan(t, b, debt)
		}
		t, b = nextT, nextB
	}
	d.base, d.target = nil, nil
	return w.finish(target[written:])
}

func commonPrefix(a, b []byte) int {
	size, n := min(len(a), len(b)), 0
	for ; n+8 <= size; n += 8 {
		if x := load64(a, n) ^ load64(b, n); x != 0 {
			return n + bits.TrailingZeros64(x)/8
		}
		for n >= 64 && n+264 <= size && string(a[n+8:n+264]) == string(b[n+8:n+264]) {
			n += 256
		}
		for n >= 64 && n+72 <= size && [64]byte(a[n+8:]) == [64]byte(b[n+8:]) {
			n += 64
		}
	}
	for n < size && a[n] == b[n] {
		n++
	}
	return n
}

func load32(data []byte, at int) uint32 { return binary.LittleEndian.Uint32(data[at : at+4 : at+4]) }
func load64(data []byte, at int) uint64 { return binary.LittleEndian.Uint64(data[at : at+8 : at+8]) }

// realign finds four equal bytes nearby: after a value of the same length, or else of another.
func (d *Differ) realign(t, b int) (nextT, nextB int, found bool) {
	target, base := d.target[t:], d.base[b:]
	last := min(nearby, len(target)-4, len(base)-4)
	for i := 1; i <= last; i++ {
		if load32(target, i) == load32(base, i) {
			return t + i, b + i, true
		}
	}
	for i := 1; i <= last; i++ {
		ours, theirs := load32(target, i), load32(base, i)
		for j := i - 1; j >= 0; j-- {
			if ours == load32(base, j) {
				return t + i, b + j, true
			}
			if theirs == load32(target, j) {
				return t + j, b + i, true
			}
		}
	}
	return 0, 0, false
}

// scan passes over new bytes, ever faster, until a window is found in the base.
func (d *Differ) scan(start, b, debt int) (nextT, nextB int) {
	target, base := d.target, d.base
	// The steps are odd, so that they meet the index's stride.
	for t := start; t+window <= len(target); t += 1 + (t-start)/256*2 {
		word, from := load64(target, t), b+t-start
		if from+window > len(base) || load64(base, from) != word {
			d.index(b, debt+t-start+debtLimit)
			from = int(d.table[d.slot(word)])
		}
		if from+window <= len(base) && load64(base, from) == word {
			for t > start && from > 0 && target[t-1] == base[from-1] {
				t, from = t-1, from-1
			}
			return t, from
		}
	}
	return len(target), b
}

// index extends the index around b.
func (d *Differ) index(b, debt int) {
	if d.indexed == 0 {
		size := max(bits.Len(uint(len(d.base)/8)), 8)
		d.table, d.shift = slices.Grow(d.table[:0], 1<<size)[:1<<size], 32-size
		clear(d.table)
	}
	base, table := d.base, d.table
	span := min(debt, len(base)/reach+1) * reach
	at, end := max(d.indexed, (b-span)&^(stride-1)), min(b+span, len(base)-window)
	for ; at <= end; at += stride {
		table[d.slot(load64(base, at))] = int32(at)
	}
	d.indexed = max(at, stride)
}

func (d *Differ) slot(word uint64) uint32 {
	return (uint32(word)*prime1 + uint32(word>>32)) * prime2 >> (d.shift & 31)
}

// probe looks up the windows that hold the changed byte at t. It returns that
// byte's place in the most alike stretch of the base, or -1.
func (d *Differ) probe(t int) int {
	best, most := -1, 0
	for at := max(t-window+1, 0); at <= t && at+window <= len(d.target); at++ {
		word := load64(d.target, at)
		from := int(d.table[d.slot(word)])
		if from+window <= len(d.base) && load64(d.base, from) == word {
			if n := d.likeness(t, from+t-at); n > most {
				best, most = from+t-at, n
			}
		}
	}
	return best
}

// likeness counts the equal bytes in a sample. Near the ends it is 0.
func (d *Differ) likeness(t, b int) (equal int) {
	if b < 0 || b+sample > len(d.base) || t+sample > len(d.target) {
		return 0
	}
	const low = 0x7f7f7f7f7f7f7f7f
	for i := 0; i < sample; i += 8 {
		x := load64(d.target, t+i) ^ load64(d.base, b+i)
		equal += bits.OnesCount64(^(x&low + low | x | low))
	}
	return equal
}
