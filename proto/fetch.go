package proto

// MaxRanges is the most ranges in one Fetch.
const MaxRanges = 64

// Range is the ticks from From to To, both included.
type Range struct {
	From, To uint32
}

// Fetch asks an extended peer for ticks:
//
//	u64 matchKey, u16 serial, u8 n, n × {u32 from, u32 to}
//
// The answer is Hashes and Sparse packets, and then a Progress that names the
// serial, all on the reliable lane. Serial 0 asks for the unreliable lane.
type Fetch struct {
	MatchKey uint64
	Serial   uint16
	Ranges   []Range
}

// Kind implements Packet.
func (*Fetch) Kind() Kind { return KindFetch }

// Key implements Packet.
func (p *Fetch) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Fetch) Append(dst []byte) []byte {
	n := min(len(p.Ranges), MaxRanges)
	w := begin(dst, KindFetch)
	w.u64(p.MatchKey)
	w.u16(p.Serial)
	w.u8(uint8(n))
	for _, span := range p.Ranges[:n] {
		w.u32(span.From)
		w.u32(span.To)
	}
	return w.finish()
}

func (p *Fetch) parse(r *reader) {
	p.MatchKey, p.Serial, p.Ranges = r.u64(), r.u16(), p.Ranges[:0]
	for range r.count(MaxRanges, 8) {
		span := Range{r.u32(), r.u32()}
		r.require(span.From <= span.To)
		p.Ranges = append(p.Ranges, span)
	}
}
