package proto

// MaxSteps is the most ticks in a Sparse that has Steps.
const MaxSteps = 38

// Sparse is Hashes for a game that skips ticks. It lists every tick that the
// sender has in a range, in rising order:
//
//	u64 matchKey, u32 from, u32 to, u8 n, n × {u32 tick, u64 engine, u64 mods},
//	and if there are any, n × u64 steps
type Sparse struct {
	MatchKey uint64
	Range    Range
	// Ticks and Pairs run in parallel.
	Ticks []uint32
	Pairs []Pair
	// Steps, as in State, does so too, or is empty.
	Steps []uint64
}

// Kind implements Packet.
func (*Sparse) Kind() Kind { return KindSparse }

// Key implements Packet.
func (p *Sparse) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Sparse) Append(dst []byte) []byte {
	n, to := min(len(p.Ticks), len(p.Pairs), MaxHashes), p.Range.To
	if len(p.Steps) > 0 {
		n = min(n, len(p.Steps), MaxSteps)
	}
	if n < len(p.Ticks) {
		to = p.Ticks[n] - 1 // what was cut must not read as skipped
	}
	w := beginAt(dst, KindSparse, p.MatchKey, p.Range.From)
	w.u32(to)
	w.u8(uint8(n))
	for i, tick := range p.Ticks[:n] {
		w.u32(tick)
		w.u64(p.Pairs[i].Engine)
		w.u64(p.Pairs[i].Mods)
	}
	for _, steps := range p.Steps[:min(n, len(p.Steps))] {
		w.u64(steps)
	}
	return w.finish()
}

func (p *Sparse) parse(r *reader) {
	p.MatchKey, p.Range = r.u64(), Range{r.u32(), r.u32()}
	r.require(p.Range.From <= p.Range.To)
	p.Ticks, p.Pairs = p.Ticks[:0], p.Pairs[:0]
	lowest := uint64(p.Range.From)
	for range r.count(MaxHashes, 20) {
		tick := r.u32()
		r.require(uint64(tick) >= lowest && tick <= p.Range.To)
		lowest = uint64(tick) + 1
		p.Ticks = append(p.Ticks, tick)
		p.Pairs = append(p.Pairs, Pair{r.u64(), r.u64()})
	}
	if p.Steps = p.Steps[:0]; len(p.Pairs) <= MaxSteps && len(r.rest) >= 8*len(p.Pairs) {
		for range p.Pairs {
			p.Steps = append(p.Steps, r.u64())
		}
	}
}
