package proto

// Claim gives an extended peer the sender's whole state at a disputed tick. It
// is sent unasked, which saves the round trip of a CompsRequest:
//
//	u64 matchKey, u32 tick, u8 flags (1 have, 2 reply), u64 engine, u64 mods,
//	6 × u64 component, u8 n, n × u64 contributor, and unless it is 0, u64 steps
type Claim struct {
	MatchKey uint64
	Tick     uint32
	// Have is false if the sender skipped the tick or no longer keeps it.
	Have bool
	// Reply asks for the receiver's Claim for that tick.
	Reply bool
	State State
}

// Kind implements Packet.
func (*Claim) Kind() Kind { return KindClaim }

// Key implements Packet.
func (p *Claim) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Claim) Append(dst []byte) []byte {
	w := beginAt(dst, KindClaim, p.MatchKey, p.Tick)
	w.flags(p.Have, p.Reply)
	w.components(&p.State)
	w.contributors(&p.State)
	if p.State.Steps != 0 {
		w.u64(p.State.Steps)
	}
	return w.finish()
}

func (p *Claim) parse(r *reader) {
	p.MatchKey, p.Tick = r.u64(), r.u32()
	r.flags(&p.Have, &p.Reply)
	r.components(&p.State)
	r.contributors(&p.State)
	if p.State.Steps = 0; len(r.rest) >= 8 {
		p.State.Steps = r.u64()
	}
}
