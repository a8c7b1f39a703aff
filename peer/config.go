// Package peer is the desync detector. It keeps the hashes of a game's ticks,
// exchanges them with the other members of a lobby, and decides where and
// between whom the games parted.
//
// It is pure: it has no goroutine, clock, socket, file or logger. Every input
// is given the time, as a duration on a monotonic clock that starts at or above
// zero, and every effect comes back as data. One goroutine drives it:
//
//	d.Receive(now, from, packet) // or any other input
//	d.Advance(now)
//	send(d.Packets())
//	handle(d.Events())
//	sleepUntil(d.Deadline())
package peer

import (
	"math"
	"time"

	"github.com/wsxd/wsxd/proto"
)

// Defaults and limits.
const (
	DefaultBatchTicks   = 25
	DefaultHistoryTicks = 360_000
	// DefaultHashRate suits a home connection: it leaves room for the game, and
	// for more than 11,000 repaired ticks a second.
	DefaultHashRate     = 256 << 10
	DefaultEvidenceRate = 256 << 10
	// MaxEnvironment is the largest Match.Environment that is sent.
	MaxEnvironment = 64 << 10
	// MaxEvidence is the largest packed evidence that is sent or accepted.
	MaxEvidence = 24 << 20
	// Never is the Deadline of a detector that waits for nothing.
	Never = time.Duration(math.MaxInt64)
)

// Config is fixed for the life of a Detector.
type Config struct {
	// Self is our member id. It only spreads requests for evidence over the
	// members that could answer them, and may be 0.
	Self uint64
	// Instance must be random for each start: it tells peers that we restarted.
	Instance uint32
	// Version is our version, for peers to display.
	Version string
	// BatchTicks is how many ticks go to extended peers at a time. Fewer give an
	// earlier verdict for more packets. Zero means DefaultBatchTicks.
	BatchTicks int
	// QuickBatches sends a batch about ten times a second, where that is sooner,
	// unless the lobby is large or many batches are lost.
	QuickBatches bool
	// HistoryTicks is how many ticks are kept, over all matches: 8 bytes for
	// each hash, but none for an engine hash that is the fold of its components. It is
	// how far a peer can lag and still be compared in full.
	// Zero means DefaultHistoryTicks.
	HistoryTicks int
	// HashRate caps the bytes a second of hashes to all peers together. Zero is
	// for loopback and caps nothing.
	HashRate int
	// EvidenceRate caps the bytes a second of evidence to all extended peers
	// together. Zero means DefaultEvidenceRate.
	EvidenceRate int
	// LinkRate caps the bytes in any one second to each peer, of all kinds together,
	// for a link that is shared with the game. Zero caps nothing.
	LinkRate int
	// Linger is how long an ended match is still compared and served. Zero means
	// not at all, which loses the last ticks of slower peers.
	Linger time.Duration
	// Questions says that the host answers a Want with a Question, and takes the
	// events Fetch and Answer. They occur only between two such hosts. Such a host
	// is also patient: evidence that is being packed, or whose link is down for a while,
	// is waited for beyond Linger, with any extended peer and for 30 minutes at most.
	Questions bool
}

// Member is another member of the lobby.
type Member struct {
	ID   uint64
	Keys map[string]string
}

// Match describes a match as it begins.
type Match struct {
	// ID is the game's id of the match, the same on all machines.
	ID string
	// LobbyKey is the lobby's proto.MatchKey.
	LobbyKey    uint64
	HashVersion uint32
	// Content is the hash of the game's content, for peers to display.
	Content      string
	Contributors []proto.Contributor
	// Spectator says that we are compared but do not vote.
	Spectator bool
	// Authority says that we are right by definition. Only extended peers are told.
	Authority bool
	// Resumed says that the game's match began before the first tick that we will see.
	Resumed bool
	// Environment is opaque, and is handed to every extended peer.
	Environment []byte
}
