package proto

import "errors"

// The refusals of Decode.
var (
	// ErrNotOurs is a packet of the wrong size or magic.
	ErrNotOurs = errors.New("not a WSX1 packet")
	// ErrBadProtocol is a packet with another protocol number.
	ErrBadProtocol = errors.New("another protocol version")
	// ErrMalformed is any other fault, a trailing byte included.
	ErrMalformed = errors.New("malformed packet")
	// ErrUnknownKind is a packet from a later version of the extension.
	ErrUnknownKind = errors.New("unknown kind of extension packet")
)

// Decoder decodes packets without allocating. The zero value is ready.
type Decoder struct {
	reader        reader
	hello         Hello
	hashes        Hashes
	compsRequest  CompsRequest
	comps         Comps
	detailRequest DetailRequest
	detail        Detail
	flag          Flag
	progress      Progress
	fetch         Fetch
	sparse        Sparse
	claim         Claim
	get           Get
	piece         Piece
	refusal       Refusal
}

// Decode returns the packet in data. It is valid until the next call, and may
// refer to data.
func (d *Decoder) Decode(data []byte) (Packet, error) {
	if len(data) < headerSize || len(data) > MaxPacket {
		return nil, ErrNotOurs
	}
	extended := string(data[:4]) == magicExtension
	switch {
	case !extended && string(data[:4]) != magicPlain:
		return nil, ErrNotOurs
	case ProtocolOf(data) != Protocol:
		return nil, ErrBadProtocol
	case int(le.Uint16(data[6:])) != len(data):
		return nil, ErrMalformed
	}
	kind := Kind(data[4])
	var packet Packet
	if !kind.Extended() {
		if extended {
			kind |= extensionBit
		}
		packet = d.packetOf(kind)
	}
	switch {
	case packet == nil && extended:
		return nil, ErrUnknownKind
	case packet == nil:
		return nil, ErrMalformed
	}
	r := &d.reader
	r.rest, r.bad = data[headerSize:], false
	packet.parse(r)
	// Later versions of the extension may add fields at the end.
	if !r.require(extended || len(r.rest) == 0) {
		return nil, ErrMalformed
	}
	return packet, nil
}

// ProtocolOf returns the protocol number in a packet's header, or 0 if data is
// too short to have one.
func ProtocolOf(data []byte) int {
	if len(data) < headerSize {
		return 0
	}
	return int(data[5])
}

func (d *Decoder) packetOf(kind Kind) Packet {
	switch kind {
	case KindHello:
		return &d.hello
	case KindHashes:
		return &d.hashes
	case KindCompsRequest:
		return &d.compsRequest
	case KindComps:
		return &d.comps
	case KindDetailRequest:
		return &d.detailRequest
	case KindDetail:
		return &d.detail
	case KindFlag:
		return &d.flag
	case KindProgress:
		return &d.progress
	case KindFetch:
		return &d.fetch
	case KindSparse:
		return &d.sparse
	case KindClaim:
		return &d.claim
	case KindGet:
		return &d.get
	case KindPiece:
		return &d.piece
	case KindRefusal:
		return &d.refusal
	}
	return nil
}
