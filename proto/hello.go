package proto

// Hello introduces a member and its match:
//
//	u32 hashVersion, u64 matchKey, u32 firstTick, u64 listHash,
//	u8 flags (1 seen, 2 cut), str8 version, str8 content,
//	u8 n, n × {str8 name, u32 version}
type Hello struct {
	HashVersion uint32
	MatchKey    uint64
	// FirstTick is 0 before the sender's first tick.
	FirstTick uint32
	// ListHash covers all contributors, also those that were cut.
	ListHash uint64
	// Seen says that the sender has the receiver's Hello.
	Seen bool
	// Cut says that contributors were left out. Append sets it when it does so.
	Cut          bool
	Version      string
	Content      string
	Contributors []Contributor
}

// Kind implements Packet.
func (*Hello) Kind() Kind { return KindHello }

// Key implements Packet.
func (p *Hello) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Hello) Append(dst []byte) []byte {
	const fixedSize = headerSize + 4 + 8 + 4 + 8 + 1 + 3
	room := MaxPacket - fixedSize - min(len(p.Version), MaxVersion) - min(len(p.Content), MaxContent)
	fitting := 0
	for _, c := range p.Contributors {
		if room -= 1 + min(len(c.Name), MaxName) + 4; room < 0 {
			break
		}
		fitting++
	}
	w := begin(dst, KindHello)
	w.u32(p.HashVersion)
	w.u64(p.MatchKey)
	w.u32(p.FirstTick)
	w.u64(p.ListHash)
	w.flags(p.Seen, p.Cut || fitting < len(p.Contributors))
	w.str8(p.Version, MaxVersion)
	w.str8(p.Content, MaxContent)
	w.u8(uint8(fitting))
	for _, c := range p.Contributors[:fitting] {
		w.str8(c.Name, MaxName)
		w.u32(c.Version)
	}
	return w.finish()
}

func (p *Hello) parse(r *reader) {
	p.HashVersion, p.MatchKey, p.FirstTick, p.ListHash = r.u32(), r.u64(), r.u32(), r.u64()
	r.flags(&p.Seen, &p.Cut)
	p.Version, p.Content = r.str8(MaxVersion), r.str8(MaxContent)
	p.Contributors = p.Contributors[:0]
	for range r.count(255, 1+4) {
		p.Contributors = append(p.Contributors, Contributor{Name: r.str8(MaxName), Version: r.u32()})
	}
}
