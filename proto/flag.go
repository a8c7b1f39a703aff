package proto

// Flag says that the sender saw a mismatch, and gives its own side:
//
//	u64 matchKey, u32 tick, u64 engine, u64 mods, 6 × u64 component
type Flag struct {
	MatchKey uint64
	Tick     uint32
	// State travels without its Contributors.
	State State
}

// Kind implements Packet.
func (*Flag) Kind() Kind { return KindFlag }

// Key implements Packet.
func (p *Flag) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Flag) Append(dst []byte) []byte {
	w := beginAt(dst, KindFlag, p.MatchKey, p.Tick)
	w.components(&p.State)
	return w.finish()
}

func (p *Flag) parse(r *reader) {
	p.MatchKey, p.Tick = r.u64(), r.u32()
	r.components(&p.State)
}
