package proto

import (
	"math"
	"slices"
)

// Pair is the two hashes by which a tick is compared.
type Pair struct {
	Engine, Mods uint64
}

// Hashes carries consecutive ticks:
//
//	u64 matchKey, u32 firstTick, u8 n, u64 present, n × {u64 engine, u64 mods}
//
// firstTick+n must fit in a u32, so the last u32 is a tick it cannot carry.
type Hashes struct {
	MatchKey  uint64
	FirstTick uint32
	// Present has bit i set if the sender knows tick FirstTick+i.
	Present uint64
	Pairs   []Pair
}

// Kind implements Packet.
func (*Hashes) Kind() Kind { return KindHashes }

// Key implements Packet.
func (p *Hashes) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Hashes) Append(dst []byte) []byte {
	n := min(uint32(min(len(p.Pairs), MaxHashes)), math.MaxUint32-p.FirstTick)
	w := beginAt(dst, KindHashes, p.MatchKey, p.FirstTick)
	w.u8(uint8(n))
	w.u64(p.Present & (1<<n - 1))
	buf := w.buf
	for _, pair := range p.Pairs[:n] {
		buf = le.AppendUint64(le.AppendUint64(buf, pair.Engine), pair.Mods)
	}
	w.buf = buf
	return w.finish()
}

func (p *Hashes) parse(r *reader) {
	p.MatchKey, p.FirstTick = r.u64(), r.u32()
	n := r.count(MaxHashes, 16)
	p.Present = r.u64() & (1<<n - 1)
	raw := r.take(16 * n)
	if !r.require(uint64(p.FirstTick)+uint64(n) <= math.MaxUint32) {
		return
	}
	pairs := slices.Grow(p.Pairs[:0], n)[:n]
	for i := range pairs {
		pair := raw[16*i:][:16]
		pairs[i] = Pair{le.Uint64(pair), le.Uint64(pair[8:])}
	}
	p.Pairs = pairs
}
