// Package gamesock serves the game's socket: JSON Lines, from one game or from many.
// It knows each line's syntax; rules that span lines are package game's.
package gamesock

import (
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/states"
)

// Protocol is the version that hello and welcome name.
const Protocol = 1

// Limits of a game's input.
const (
	MaxLine         = 24 << 20
	MaxDetail       = 16 << 20
	MaxComponents   = 6
	MaxContributors = 120
	MaxMembers      = 32
	// MaxSnapshot is what fits a line as base64, in either direction.
	MaxSnapshot = (MaxLine - 64) / 4 * 3

	// maxHelloLine bounds what a connection costs before it has shown its token.
	maxHelloLine = 1 << 20
	maxText      = 4096
	maxName      = 255
	maxReasons   = 256
)

// Message is a pointer to one of the types that embed Origin.
type Message interface{ LineNumber() uint64 }

// Origin says where a message came from.
type Origin struct {
	// Line counts from 1 in each connection, blank lines included.
	Line uint64
}

// LineNumber returns Line.
func (o Origin) LineNumber() uint64 { return o.Line }

// Hello opens a connection. Its welcome is already on the way.
type Hello struct {
	Origin
	Game, Build string
	// Env has values that are not strings as their JSON text.
	Env map[string]string
	// Process is the game's id, or 0 if the system does not tell.
	Process int
	// Can lists what the game offers, such as CanSnapshots, in lower case.
	Can []string

	token string
}

// The words of Hello.Can.
const (
	CanSnapshots = "snapshots"
	CanBreak     = "break"
)

// BadLine is a line, or a part of one, that could not be used. The receiver
// answers it with Conn.Reject, so that all errors reach the game in line order.
type BadLine struct {
	Origin
	Err error
	// Type and Tick are the line's, as far as they could be read. With
	// rollback, a lost new version must not leave the old one to be confirmed.
	Type string
	Tick *uint32
	// Partial means that the rest of the line follows as the next message.
	Partial bool
}

// Closed says that the game closed its sending side, or that the connection
// broke. The receiver then calls Conn.Close.
type Closed struct {
	Origin
	Err error
}

// Join asks for another lobby.
type Join struct {
	Origin
	Lobby, Secret, Server string
}

// Leave asks to leave the lobby.
type Leave struct{ Origin }

// Begin starts or resumes a match. Defaults are filled in.
type Begin struct {
	Origin
	Match       string
	Resume      bool
	HashVersion uint32
	TickMs      float64
	Content     string
	Components  []string
	// Contributors have unique names, which may be longer than WSX1's 63 bytes, and an Every of at least 1.
	Contributors []model.Contributor
	// ModList, Setup and FieldTypes are strict JSON, or nil.
	ModList, Setup, FieldTypes     []byte
	Rollback, Spectator, Authority bool
	// Compare holds some of model.StepParts, in their order.
	Compare []string
	// Pull is detailMode "pull".
	Pull             bool
	OwnerID, LobbyID *uint64
}

// Tick has an engine hash, components, or both.
type Tick struct {
	Origin
	Tick               uint32
	Engine, Mods       uint64
	HasEngine, HasMods bool
	// EngineFromDetail means that Engine is the hash of the detail.
	EngineFromDetail bool
	NumComponents    int
	Components       [MaxComponents]uint64
	Contributors     []uint64
	// State takes the place of Detail and Watch in what a Server delivers.
	State *states.State
	// Detail, Watch, Trace and Input are strict JSON, each its own allocation, or nil
	// if absent, null or bad. Trace is an array.
	Detail, Watch, Trace, Input []byte
	// DetailError says why there is no detail although the game sent one.
	DetailError string
	// Partial says that Trace or Input may be less than the game had.
	Partial bool
	// Shed counts the ticks of this match that the client has had to drop so far.
	Shed uint64
}

// Confirm makes all ticks up to Tick final.
type Confirm struct {
	Origin
	Tick uint32
}

// Detail answers WantDetail. Its fields are as in Tick.
type Detail struct {
	Origin
	Tick                 uint32
	State                *states.State
	Detail, Watch, Trace []byte
	DetailError          string
}

// Snapshot answers Save. It cannot be redacted, so it belongs in no bundle, recording or log.
type Snapshot struct {
	Origin
	// Tick is the game's latest. It may be 0 beside an Error.
	Tick uint32
	// Data is its own allocation, of at most MaxSnapshot bytes.
	Data []byte
	// Error is the game's reason for not saving. There is then no Data.
	Error string
}

// Check is the result of the game's own sync check. A numeric code arrives as its digits.
type Check struct {
	Origin
	model.Check
}

// Log is text for the game's log. It has a Shed, as in Tick, if a client closes in mid-match.
type Log struct {
	Origin
	Text string
	Shed uint64
}

// End ends the match. Shed is as in Tick.
type End struct {
	Origin
	Shed uint64
}

// Members is the lobby of a game that carries the packets.
type Members struct {
	Origin
	Self uint64
	// Members holds neither Self nor any id twice.
	Members []Member
}

// Member is another player in the game's lobby.
type Member struct {
	ID   uint64
	Name string
	Keys map[string]string
}

// Packet is what the game received from a peer, unchecked.
type Packet struct {
	Origin
	Peer uint64
	Data []byte
}
