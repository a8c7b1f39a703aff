package client

import (
	"cmp"
	"slices"
	"strconv"
)

const (
	maxComponents   = 6
	maxContributors = 120
	maxKeptTicks    = 1 << 18
	noTick          = -1
)

// DetailMode says when the full state of a tick goes to the daemon.
type DetailMode int

const (
	// PushDetails sends it with every tick, so that it outlives a crash.
	PushDetails DetailMode = iota
	// PullDetails keeps recent states in the game, and sends one when the
	// daemon asks. It spares the daemon, but a crash loses them.
	PullDetails
	// NoDetails sends no state.
	NoDetails
)

// Match describes a match. Only ID is required.
type Match struct {
	// ID is the same on all machines, and new for each match or reload.
	ID string
	// Components name up to six parts of the state that are hashed apart.
	Components []string
	// Contributors are up to 120 further parts, such as mods.
	Contributors []Contributor
	// TickMs is the length of a tick. Zero means 20.
	TickMs float64
	// HashVersion changes with what is hashed; different versions are not compared. Zero means 1.
	HashVersion uint32
	// Content is a hash of the game's data files.
	Content string
	// ModList and Setup are JSON. Setup holds what a replay needs to start the match again.
	ModList, Setup []byte
	// Rollback lets a tick be sent again until Confirm covers it.
	Rollback bool
	// Spectator is compared, but has no vote on who is wrong.
	Spectator bool
	// Resume goes on with a match that an earlier process began.
	Resume bool
	// Details chooses how states reach the daemon.
	Details DetailMode
	// KeepTicks are kept for PullDetails, and beyond them all that the daemon
	// may still ask for, within KeepBytes; if those fill it, later states are
	// pushed. Zero means five seconds of ticks, and 64 MiB. KeepTicks is at most 262,144.
	KeepTicks, KeepBytes int
	// OwnerID and LobbyID are the platform's ids, for games that carry the packets themselves.
	OwnerID, LobbyID uint64
	// Authority says that this machine is right by definition, as a dedicated server is.
	Authority bool
	// CompareTrace and CompareInput make these count toward each tick's hash, so
	// that a difference raises the alarm.
	CompareTrace, CompareInput bool
	// FieldTypes say how fields are shown and read.
	FieldTypes []FieldType
}

// Contributor is a part of the state with a hash of its own.
type Contributor struct {
	Name string `json:"name"`
	// Version changes with what is hashed. Zero means 1.
	Version uint32 `json:"version,omitempty"`
	// Every marks a costly part that is hashed only on multiples of it. Zero means 1.
	Every uint32 `json:"every,omitempty"`
}

// match is the current match, and what the daemon knows of it.
type match struct {
	Match
	open    bool
	started bool   // the daemon heard of it, or missed a tick of it
	shed    uint64 // ticks, which the daemon is told of, since it cannot tell them from those that a game leaves out
	warned  bool   // of a tick too large for the queue

	fieldTypes                  []byte // JSON
	checkpointed, warnedOfTrace bool

	input     []byte // JSON, for the next tick
	watch     []byte // likewise
	trace     []byte // a record, for the next tick
	traced    bool   // the game traces, so an empty trace says something
	traceLost bool
	entries   int64 // of that trace, but for local ones
	history   history
	lastExtra int // the size of the last pushed trace and detail

	// Ticks, or noTick. See rollback.go.
	described, queued     int64
	confirmed, confirmOut int64
	final                 int64 // the last that was confirmed on any connection
	rewindTick            int64
	rewindLine            []byte
}

// Begin starts a match, and ends the last one if that is still open.
func (c *Client) Begin(m Match) {
	c.End()
	if len(m.Components) > maxComponents || len(m.Contributors) > maxContributors {
		c.complaint = "a match has at most 6 components and 120 contributors"
		return
	}
	m.Components, m.Contributors = slices.Clone(m.Components), slices.Clone(m.Contributors)
	m.ModList, m.Setup = slices.Clone(m.ModList), slices.Clone(m.Setup)
	if m.KeepTicks <= 0 {
		m.KeepTicks = max(int(5000/max(cmp.Or(m.TickMs, 20), 1)), 1)
	}
	m.KeepTicks = min(m.KeepTicks, maxKeptTicks)
	m.KeepBytes = cmp.Or(m.KeepBytes, 64<<20)
	c.match = match{Match: m, open: true, confirmed: noTick, final: noTick, fieldTypes: marshalFieldTypes(m.FieldTypes)}
	c.match.history = history{maxTicks: m.KeepTicks, maxBytes: m.KeepBytes, keepFrom: noKeep}
	c.state.active = false
	c.scopes.reset()
	c.announceMatch()
}

// announceMatch starts the match on this connection. The daemon holds no
// unconfirmed tick of an earlier one.
func (c *Client) announceMatch() {
	m := &c.match
	m.forgetUnconfirmed() // they may have been simulated again unseen
	m.described, m.queued, m.confirmed, m.confirmOut, m.rewindTick = noTick, noTick, noTick, noTick, noTick
	if c.writable {
		m.started = true
		c.sendControl(beginLine(m))
	}
}

func (m *match) forgetUnconfirmed() {
	if m.final = max(m.final, m.confirmed); m.Rollback {
		m.history.forgetFrom(m.final + 1)
	}
}

// End says that the match is over. Without it, the recording notes a crash.
// Ticks that were not confirmed are discarded. Keep calling Poll for a moment
// if the game answers EventWantDetail itself or carries the packets.
func (c *Client) End() {
	if !c.match.open {
		return
	}
	if !c.settleRollback(urgent) && c.writable {
		c.abandonLink()
	}
	c.handOver()
	c.match.open = false
	c.sendControl(append(c.match.appendShed([]byte(`{"type":"end"`)), lineEnd...))
	c.Flush()
}

// recording reports whether there is a match and a daemon to tell of it.
func (c *Client) recording() bool { return c.writable && c.match.open }

func (m *match) appendShed(line []byte) []byte {
	if m.shed == 0 {
		return line
	}
	return strconv.AppendUint(append(line, `,"shed":`...), m.shed, 10)
}
