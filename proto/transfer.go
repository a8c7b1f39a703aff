package proto

// Subject is what a transfer between extended peers carries.
type Subject uint8

// The subjects.
const (
	// SubjectProfile is an encoded Profile. Its tick is 0.
	SubjectProfile Subject = iota
	// SubjectEvidence is the detail, traces and inputs of a tick, packed.
	SubjectEvidence
	// SubjectAnswer is the answer to a question about a tick. It is only for
	// peers whose Progress has Questions.
	SubjectAnswer
)

// Item names one transfer within a match.
type Item struct {
	Tick    uint32
	Subject Subject
	// QuestionHash is the FNV of the question. It is a u64 after the subject,
	// for SubjectAnswer only.
	QuestionHash uint64
}

func beginItem(dst []byte, kind Kind, key uint64, item Item) writer {
	w := beginAt(dst, kind, key, item.Tick)
	w.u8(uint8(item.Subject))
	if item.Subject == SubjectAnswer {
		w.u64(item.QuestionHash)
	}
	return w
}

func (r *reader) item() Item {
	item := Item{Tick: r.u32(), Subject: Subject(r.u8())}
	if item.Subject == SubjectAnswer {
		item.QuestionHash = r.u64()
	}
	return item
}

// Get starts a transfer, or lets it go on:
//
//	u64 matchKey, u32 tick, u8 subject, u16 round, u32 have, u32 limit,
//	and for SubjectAnswer u16 len, question
type Get struct {
	MatchKey uint64
	Item     Item
	// Round rises when pieces were lost: the sender then goes back to Have.
	Round uint16
	// Have is how many bytes have arrived; the sender may send up to Limit.
	Have, Limit uint32
	// Question has at most ChunkSize bytes. A Get that only moves Limit leaves it out.
	Question string
}

// Kind implements Packet.
func (*Get) Kind() Kind { return KindGet }

// Key implements Packet.
func (p *Get) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Get) Append(dst []byte) []byte {
	w := beginItem(dst, KindGet, p.MatchKey, p.Item)
	w.u16(p.Round)
	w.u32(p.Have)
	w.u32(p.Limit)
	if p.Item.Subject == SubjectAnswer {
		w.chunk([]byte(p.Question))
	}
	return w.finish()
}

func (p *Get) parse(r *reader) {
	p.MatchKey, p.Item, p.Round, p.Have, p.Limit = r.u64(), r.item(), r.u16(), r.u32(), r.u32()
	if p.Question = ""; p.Item.Subject == SubjectAnswer {
		p.Question = string(r.chunk())
	}
	r.require(p.Have <= p.Limit && (p.Question == "" || FNV(p.Question) == p.Item.QuestionHash))
}

// Piece is a part of a transfer. One without data only shows how far the sender
// is, or with a total of 0 that it is still packing:
//
//	u64 matchKey, u32 tick, u8 subject, u16 round, u32 total, u32 checksum,
//	u32 offset, u16 len, bytes
type Piece struct {
	MatchKey uint64
	Item     Item
	Round    uint16
	// Total is the size of the whole, and Checksum its CRC-32 (IEEE).
	Total, Checksum uint32
	Offset          uint32
	Data            []byte
}

// Kind implements Packet.
func (*Piece) Kind() Kind { return KindPiece }

// Key implements Packet.
func (p *Piece) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Piece) Append(dst []byte) []byte {
	w := beginItem(dst, KindPiece, p.MatchKey, p.Item)
	w.u16(p.Round)
	w.u32(p.Total)
	w.u32(p.Checksum)
	w.u32(p.Offset)
	w.chunk(p.Data)
	return w.finish()
}

func (p *Piece) parse(r *reader) {
	p.MatchKey, p.Item, p.Round = r.u64(), r.item(), r.u16()
	p.Total, p.Checksum, p.Offset, p.Data = r.u32(), r.u32(), r.u32(), r.chunk()
	r.require(uint64(p.Offset)+uint64(len(p.Data)) <= uint64(p.Total))
}

// Refusal answers a Get that is not served:
//
//	u64 matchKey, u32 tick, u8 subject, u32 retryMs
type Refusal struct {
	MatchKey uint64
	Item     Item
	// RetryMs is how long a rate limit still holds, or 0 if the item is not to be had.
	RetryMs uint32
}

// Kind implements Packet.
func (*Refusal) Kind() Kind { return KindRefusal }

// Key implements Packet.
func (p *Refusal) Key() uint64 { return p.MatchKey }

// Append implements Packet.
func (p *Refusal) Append(dst []byte) []byte {
	w := beginItem(dst, KindRefusal, p.MatchKey, p.Item)
	w.u32(p.RetryMs)
	return w.finish()
}

func (p *Refusal) parse(r *reader) { p.MatchKey, p.Item, p.RetryMs = r.u64(), r.item(), r.u32() }
