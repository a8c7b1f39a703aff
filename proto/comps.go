package proto

// CompsRequest (COMPS?) asks for the state at a tick:
//
//	u64 matchKey, u32 tick
type CompsRequest struct {
	MatchKey uint64
	Tick     uint32
}

// Kind implements Packet.
func (*CompsRequest) Kind() Kind { return KindCompsRequest }

// Key implements Packet.
func (p *CompsRequest) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *CompsRequest) Append(dst []byte) []byte {
	w := beginAt(dst, KindCompsRequest, p.MatchKey, p.Tick)
	return w.finish()
}

func (p *CompsRequest) parse(r *reader) { p.MatchKey, p.Tick = r.u64(), r.u32() }

// Comps answers a CompsRequest:
//
//	u64 matchKey, u32 tick, u8 have, u64 engine, u64 mods, 6 × u64 component,
//	u8 n, n × u64 contributor
type Comps struct {
	MatchKey uint64
	Tick     uint32
	// Have is false if the sender does not know the tick.
	Have  bool
	State State
}

// Kind implements Packet.
func (*Comps) Kind() Kind { return KindComps }

// Key implements Packet.
func (p *Comps) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Comps) Append(dst []byte) []byte {
	w := beginAt(dst, KindComps, p.MatchKey, p.Tick)
	w.flags(p.Have)
	w.components(&p.State)
	w.contributors(&p.State)
	return w.finish()
}

func (p *Comps) parse(r *reader) {
	p.MatchKey, p.Tick, p.Have = r.u64(), r.u32(), r.u8() != 0
	r.components(&p.State)
	r.contributors(&p.State)
}

func (w *writer) components(s *State) {
	w.u64(s.Engine)
	w.u64(s.Mods)
	for _, c := range s.Components {
		w.u64(c)
	}
}

func (r *reader) components(s *State) {
	s.Engine, s.Mods = r.u64(), r.u64()
	for i := range s.Components {
		s.Components[i] = r.u64()
	}
}

func (w *writer) contributors(s *State) {
	n := min(len(s.Contributors), MaxContributors)
	w.u8(uint8(n))
	for _, c := range s.Contributors[:n] {
		w.u64(c)
	}
}

func (r *reader) contributors(s *State) {
	s.Contributors = s.Contributors[:0]
	for range r.count(MaxContributors, 8) {
		s.Contributors = append(s.Contributors, r.u64())
	}
}
