// Package bundle turns the evidence of a desync into a redacted zip that names
// its likely cause, and reads such zips back.
//
// Everything here may take seconds on large states: keep it off an event loop.
package bundle

import (
	"time"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/timeline"
)

// Sources of a desync.
const (
	SourcePeer   = analysis.SourcePeer
	SourceReplay = analysis.SourceReplay
)

// Suspects: the side that the vote singles out.
const (
	SuspectUs      = model.SuspectUs
	SuspectThem    = model.SuspectThem
	SuspectUnknown = model.SuspectUnknown
)

// Identities are the names, ids and secrets that must not appear in a bundle.
type Identities = redact.Identities

// Evidence is all that is known about one desync, not yet redacted. Whatever
// is not known stays zero. Write does not change it.
type Evidence struct {
	// At, PID, Serial and Tick name the file.
	At     time.Time
	PID    int
	Serial int
	Tick   uint32

	Source         string // SourcePeer if empty
	Exact          bool
	LastAgreedTick *uint32
	Test           bool   // our hash was corrupted on purpose
	Suspect        string // SuspectUnknown if empty
	Incident       string // derived from Match, Tick and the hashes if empty
	Groups         []Group
	// Unheard counts the exchanging members that gave no hash for the tick.
	Unheard int

	Version      string // of wsxd
	Game         string
	Build        string
	Match        string
	HashVersion  uint32
	TickMs       float64
	Rollback     bool
	Components   []string
	Contributors []Contributor
	ModList      []byte // JSON
	// FieldTypes, as JSON, and Compare are as the game declared them in its begin.
	FieldTypes []byte
	Compare    []string
	// Contrib names the first differing contributor. If empty, it is found from the hashes.
	Contrib string

	Local Side
	// Members lists every other member, also those that left during the match.
	// In a replay, the recording is the only member.
	Members []Member
	// Agreed is our state at LastAgreedTick, as JSON.
	Agreed []byte
	Checks []Check
	Logs   []Log
	// Recording is the .wsr file so far.
	Recording []byte
	// Reasons says, by entry name, why Agreed, Recording or a log is missing.
	// Entries that are missing without a reason are listed with a general one.
	Reasons map[string]string

	// Identities need not repeat the names and ids in Local and Members, nor
	// builds. Pass this machine's user and computer names, and all secrets.
	Identities Identities
	// Epsilon is the distance below which two floats count as drift. Zero
	// means that none do; DefaultEpsilon suits most games.
	Epsilon float64
}

// Side is what one machine had at the tick.
type Side struct {
	ID        uint64
	Name      string
	Spectator bool
	// Authority marks a machine that is right by definition.
	Authority bool
	// FirstTick is where its match started.
	FirstTick *uint32
	// Course is for wsxd's own commands to fill in.
	Course *model.Course
	// Hashes is nil if its hashes for the tick are not known.
	Hashes *Hashes
	// Detail is its state at the tick, as JSON. NoDetail says why there is none.
	Detail   []byte
	NoDetail string
	// Steps are the ticks leading up to the tick, rising, one for every tick
	// that was kept, even if it had neither trace nor input.
	Steps []Step
	// History is for wsxd's own commands to fill in. Without Local's, no other is stored.
	History *timeline.History
	// Environment has the keys build, content, mods, setup, args, files, os, arch, cpu,
	// locale, timezone and wsxd, data files as file.<name>, and the game's own as env.<key>.
	Environment map[string]string
}

// Hashes are one machine's hashes of one tick.
type Hashes struct {
	Engine, Mods uint64
	// Components and Contributors are nil if they are not known.
	Components, Contributors []uint64
}

// Step is the Trace and the Input of one Tick, as the JSON that the game sent.
type Step = model.Step

// Member is another machine in the match.
type Member struct {
	Side
	// Differs marks a member that disagreed with us at the tick. The first
	// such member with a Detail, else the first, is the bundle's "peer".
	Differs bool

	State             string // such as "exchanging"
	Protocol          int
	Version           string
	Content           string
	ContributorsMatch bool
	Compared          uint64
	LastCommonTick    *uint32
	TheirTick         *uint32
	DivergedTick      *uint32
	// LeftAtTick is our newest tick at the time that it left.
	LeftAtTick *uint32
	Link       *Link
}

// Contributor is a hash that a mod or a subsystem adds to the mods hash. It
// has a Name and a Version, and is computed Every so many ticks.
type Contributor = model.Contributor

// Group counts the Players and Spectators that shared the hashes Engine and Mods
// at the tick. Authorities counts those of them that are right by definition.
// Ours marks the one that this machine is in.
type Group = model.Group

// Link describes the network path to a member: Up, Relayed, RTTMs, Loss (from 0
// to 1), Reconnects, BytesSent and BytesReceived. See [analysis.Link].
type Link = analysis.Link

// Check says whether the game's own sync check was OK at a Tick, and else the Reasons.
type Check = model.Check

// Reason is why a Check failed, as a Code and a Text.
type Reason = model.Reason

// Log is the end of a log, in UTF-8, or UTF-16 with a BOM. It is stored as
// logs/<Name>; only the last element of a path is used.
type Log struct {
	Name string
	Text []byte
}
