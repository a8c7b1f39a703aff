// Package proto is the WSX1 wire protocol and wsxd's extension of it: packets
// as bytes, and the hashes and constants that both ends must share.
//
// Integers are little-endian, and a str8 is a length byte and that many bytes.
// Every packet starts with
//
//	4 bytes  magic: "WSX1", or "WSXE" for the extension
//	u8       kind
//	u8       protocol (1)
//	u16      length of the whole packet
//
// The layout of each body opens the file that implements it.
package proto

// Lobby member keys.
const (
	// MemberKey is set by a member that speaks WSX1.
	MemberKey = "mlg.ws"
	// ExtensionKey is set by a member that also speaks the extension.
	ExtensionKey = "wsxd.ext"
	// MemberKeyValue is the value of both keys in this version.
	MemberKeyValue = "1"
)

// Constants and limits of the protocol. Sizes are in bytes.
const (
	Protocol        = 1
	MaxPacket       = 1100
	MaxVersion      = 23
	MaxContent      = 16
	MaxName         = 63
	MaxContributors = 120
	NumComponents   = 6
	// MaxHashes is the most ticks in one Hashes or Sparse packet.
	MaxHashes = 50
	// MaxDetail is the largest record that Detail packets carry.
	MaxDetail = 65536
	// ChunkSize is the most data in one Detail or Piece packet.
	ChunkSize = 1024
)

// Melange's values, for games that declare none.
const (
	DefaultHashVersion = 1
	DefaultTickMs      = 20
)

// DefaultComponents returns the names of Melange's components.
func DefaultComponents() [NumComponents]string {
	return [NumComponents]string{"time+rng", "turn", "worms", "tasks", "projectiles", "teams"}
}

// Contributor is one named part of the mods hash.
type Contributor struct {
	Name    string
	Version uint32
	// Every above 1 says that it is computed only on multiples of Every. WSX1
	// does not carry it.
	Every uint32
}

// State is everything that was hashed at one tick.
type State struct {
	Engine, Mods uint64
	Components   [NumComponents]uint64
	// Contributors is in the order of the contributor list, or empty if they are
	// not known. A hash of 0 means "not computed at this tick".
	Contributors []uint64
	// Steps has the hash of the tick's trace in its low half and that of its input in
	// the high one, each 0 if it does not count. Only Sparse and Claim carry it.
	Steps uint64
}

// Pair returns the two hashes that are exchanged for every tick.
func (s *State) Pair() Pair { return Pair{Engine: s.Engine, Mods: s.Mods} }

// Kind tells packets apart. The kinds of the extension have their top bit set
// here, though not on the wire, where the magic separates them.
type Kind uint8

const extensionBit Kind = 0x80

// The kinds of WSX1.
const (
	KindHello Kind = 1 + iota
	KindHashes
	KindCompsRequest
	KindComps
	KindDetailRequest
	KindDetail
	KindFlag
)

// The kinds of the extension.
const (
	KindProgress Kind = extensionBit + 1 + iota
	KindFetch
	KindSparse
	KindClaim
	KindGet
	KindPiece
	KindRefusal
)

var kindNames = map[Kind]string{
	KindHello: "hello", KindHashes: "hashes", KindCompsRequest: "comps_request", KindComps: "comps",
	KindDetailRequest: "detail_request", KindDetail: "detail", KindFlag: "flag",
	KindProgress: "progress", KindFetch: "fetch", KindSparse: "sparse", KindClaim: "claim",
	KindGet: "get", KindPiece: "piece", KindRefusal: "refusal",
}

// String returns the kind's name in lower case, fit for a metric's label.
func (k Kind) String() string {
	if name, ok := kindNames[k]; ok {
		return name
	}
	return "unknown"
}

// Extended reports whether the kind belongs to the extension.
func (k Kind) Extended() bool { return k&extensionBit != 0 }

// Packet is a pointer to one of this package's packet types.
type Packet interface {
	// Kind returns the packet's kind.
	Kind() Kind
	// Key returns the matchKey, which every packet carries.
	Key() uint64
	// Append appends the packet's bytes to dst. Text is cleaned, and text and
	// lists are cut to their limits, so the result is never above MaxPacket.
	Append(dst []byte) []byte

	parse(r *reader)
}
