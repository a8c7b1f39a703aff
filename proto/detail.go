package proto

// DetailRequest (DETAIL?) asks for the detail record of a tick:
//
//	u64 matchKey, u32 tick
type DetailRequest struct {
	MatchKey uint64
	Tick     uint32
}

// Kind implements Packet.
func (*DetailRequest) Kind() Kind { return KindDetailRequest }

// Key implements Packet.
func (p *DetailRequest) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *DetailRequest) Append(dst []byte) []byte {
	w := beginAt(dst, KindDetailRequest, p.MatchKey, p.Tick)
	return w.finish()
}

func (p *DetailRequest) parse(r *reader) { p.MatchKey, p.Tick = r.u64(), r.u32() }

// Detail is one chunk of a detail record:
//
//	u64 matchKey, u32 tick, u16 index, u16 count, u32 total, u16 len, bytes
//
// Decoding checks each number's range; whether they agree is left to reassembly.
type Detail struct {
	MatchKey     uint64
	Tick         uint32
	Index, Count uint16
	Total        uint32
	Data         []byte
}

// Kind implements Packet.
func (*Detail) Kind() Kind { return KindDetail }

// Key implements Packet.
func (p *Detail) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Detail) Append(dst []byte) []byte {
	w := beginAt(dst, KindDetail, p.MatchKey, p.Tick)
	w.u16(p.Index)
	w.u16(p.Count)
	w.u32(p.Total)
	w.chunk(p.Data)
	return w.finish()
}

func (p *Detail) parse(r *reader) {
	p.MatchKey, p.Tick, p.Index, p.Count, p.Total = r.u64(), r.u32(), r.u16(), r.u16(), r.u32()
	p.Data = r.chunk()
	r.require(p.Index < p.Count && p.Count <= MaxDetail/ChunkSize && p.Total >= 1 && p.Total <= MaxDetail)
}
