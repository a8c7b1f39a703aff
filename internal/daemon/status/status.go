// Package status is the daemon's account of itself: the JSON of /status and
// --result, and the source of its metrics. A snapshot is never changed once
// handed out. A list is never null; a number that is not known is.
package status

import "time"

// Verdicts of a match.
const (
	Idle            = "idle"
	NothingCompared = "nothing compared"
	InSync          = "in sync"
	// PartlyCompared means that what was compared agrees, but ticks were played that never reached the comparison.
	PartlyCompared = "partly compared"
	// NotComparing means that what was compared agrees, but the match runs on and no peer keeps up with it.
	NotComparing = "not comparing"
	// Checking means that hashes differ and the verdict waits for the ticks before.
	Checking = "checking"
	Desync   = "desync"
)

// Status is one snapshot.
type Status struct {
	Version string `json:"version"`
	Name    string `json:"name"`
	// ID is our member id, and empty outside a lobby.
	ID        string    `json:"id"`
	PID       int       `json:"pid"`
	StartedAt time.Time `json:"startedAt"`
	// Dev marks `wsxd dev`, whose Peers are its games, and whose Earlier may still be running.
	Dev bool `json:"dev,omitempty"`
	// Stopped marks the daemon's last report.
	Stopped bool   `json:"stopped"`
	Verdict string `json:"verdict"`
	// Summary is the verdict as a sentence; differing builds lead it.
	Summary  string   `json:"summary"`
	Warnings []string `json:"warnings"`
	Game     *Game    `json:"game"`
	Lobby    *Lobby   `json:"lobby"`
	// Match is the running match, or the last one until the next begins.
	Match *Match `json:"match"`
	Peers []Peer `json:"peers"`
	// Earlier holds the last few matches before Match, oldest first.
	Earlier []Match `json:"earlierMatches"`
	// Findings holds the latest desyncs of all matches, oldest first.
	Findings []Finding `json:"findings"`
	Uploads  *Uploads  `json:"uploads"`
	Totals   Totals    `json:"totals"`
}

// Game is the connected game, or the last one.
type Game struct {
	Name      string `json:"name"`
	Build     string `json:"build"`
	Connected bool   `json:"connected"`
}

// Lobby is the lobby that the daemon is in, or is trying to enter.
type Lobby struct {
	Name      string `json:"name"`
	Address   string `json:"address"`
	Hosting   bool   `json:"hosting"`
	Connected bool   `json:"connected"`
	// Invite is empty when it would show a secret.
	Invite string `json:"invite"`
	Error  string `json:"error"`
}

// Match sums up one match over all peers.
type Match struct {
	ID        string  `json:"id"`
	Serial    int     `json:"serial"`
	Running   bool    `json:"running"`
	FirstTick *uint32 `json:"firstTick"`
	LastTick  *uint32 `json:"lastTick"`
	Ticks     uint64  `json:"ticks"`
	Compared  uint64  `json:"compared"`
	Missed    uint64  `json:"missed"`
	// Lost counts the ticks that were played and never reached the comparison, those missed with extended peers included.
	Lost uint64 `json:"lost"`
	// Settled means that it ended and no comparison or bundle is outstanding.
	Settled      bool          `json:"settled"`
	Recording    string        `json:"recording"`
	FailedChecks []FailedCheck `json:"failedChecks"`
}

// FailedCheck is a failure of the game's own sync check.
type FailedCheck struct {
	Tick    uint32   `json:"tick"`
	Reasons []string `json:"reasons"`
	// TicksAfterDesync is how much earlier wsxd knew.
	TicksAfterDesync *int64 `json:"ticksAfterDesync"`
}

// Peer is another member. Its figures are those of Status.Match.
type Peer struct {
	// Slot is the small number that labels the peer's metrics.
	Slot  int    `json:"slot"`
	ID    string `json:"id"`
	Name  string `json:"name"`
	State string `json:"state"`
	// Reason explains State to a person.
	Reason string `json:"reason"`
	// Stale marks a peer whose comparison has stopped short of our game; Reason says why.
	Stale bool `json:"stale"`
	// Left marks a member that has gone; its figures stay for the match, its metrics do not.
	Left      bool   `json:"left"`
	Extended  bool   `json:"extended"`
	Spectator bool   `json:"spectator"`
	Authority bool   `json:"authority"`
	Version   string `json:"version"`
	Build     string `json:"build"`
	Compared  uint64 `json:"compared"`
	Missed    uint64 `json:"missed"`
	// Complete means that the peer was compared up to our last tick.
	Complete       bool    `json:"complete"`
	LastCommonTick *uint32 `json:"lastCommonTick"`
	// LagTicks is our newest tick minus the peer's: negative when it is ahead.
	LagTicks     *int64  `json:"lagTicks"`
	DivergedTick *uint32 `json:"divergedTick"`
	ApartTicks   *int64  `json:"apartTicks"`
	ModsCompared bool    `json:"modsCompared"`
	// ModsNote says why the mods hash is not compared.
	ModsNote string     `json:"modsNote"`
	Link     *Link      `json:"link"`
	Totals   PeerTotals `json:"totals"`
}

// Link is the network path to a peer; there is none when the game carries the packets.
type Link struct {
	Up      bool     `json:"up"`
	Relayed bool     `json:"relayed"`
	RTTMs   *float64 `json:"rttMs"`
	// Loss is the recent share of our packets that were lost, from 0 to 1.
	Loss          *float64 `json:"loss"`
	Reconnects    uint64   `json:"reconnects"`
	BytesSent     uint64   `json:"bytesSent"`
	BytesReceived uint64   `json:"bytesReceived"`
}

// PeerTotals count over all matches since the peer joined.
type PeerTotals struct {
	Compared uint64     `json:"compared"`
	Missed   uint64     `json:"missed"`
	Traffic  []Traffic  `json:"traffic"`
	Requests []Requests `json:"requests"`
}

// Traffic counts the packets of one kind.
type Traffic struct {
	Kind            string `json:"kind"`
	PacketsSent     uint64 `json:"packetsSent"`
	PacketsReceived uint64 `json:"packetsReceived"`
	BytesSent       uint64 `json:"bytesSent"`
	BytesReceived   uint64 `json:"bytesReceived"`
}

// Requests counts a peer's requests of one kind.
type Requests struct {
	Kind     string `json:"kind"`
	Answered uint64 `json:"answered"`
	Limited  uint64 `json:"limited"`
}

// Finding is one desync.
type Finding struct {
	// Game is whose it is, under `wsxd dev`.
	Game           string   `json:"game,omitempty"`
	Match          string   `json:"match"`
	Serial         int      `json:"serial"`
	Tick           uint32   `json:"tick"`
	Exact          bool     `json:"exact"`
	LastAgreedTick *uint32  `json:"lastAgreedTick"`
	Peers          []string `json:"peers"`
	Differing      []string `json:"differing"`
	Contrib        string   `json:"contrib"`
	Test           bool     `json:"test"`
	// TickAt is when the game handed over the tick, if that is still known.
	TickAt    *time.Time `json:"tickAt"`
	VerdictAt time.Time  `json:"verdictAt"`
	// The rest is filled in when the bundle has been written, or has failed.
	BundleAt *time.Time `json:"bundleAt"`
	Bundle   string     `json:"bundle"`
	Suspect  string     `json:"suspect"`
	Headline string     `json:"headline"`
	Error    string     `json:"error"`
}

// Uploads is the state of the queue to the hub.
type Uploads struct {
	Hub       string    `json:"hub"`
	Pending   int       `json:"pending"`
	Uploaded  uint64    `json:"uploaded"`
	LastError string    `json:"lastError"`
	Refused   []Refusal `json:"refused"`
	// Matches is there under --report-matches.
	Matches *MatchLines `json:"matches,omitempty"`
}

// MatchLines is the state of the queue of lines about matches.
type MatchLines struct {
	Pending   int    `json:"pending"`
	Sent      uint64 `json:"sent"`
	LastError string `json:"lastError"`
}

// Refusal is a bundle that the hub would not take.
type Refusal struct {
	Bundle string `json:"bundle"`
	Reason string `json:"reason"`
}

// Totals count since the daemon started, departed peers included.
type Totals struct {
	Matches       uint64 `json:"matches"`
	Ticks         uint64 `json:"ticks"`
	Compared      uint64 `json:"compared"`
	Missed        uint64 `json:"missed"`
	Desyncs       uint64 `json:"desyncs"`
	Bundles       uint64 `json:"bundles"`
	BundleErrors  uint64 `json:"bundleErrors"`
	BadLines      uint64 `json:"badLines"`
	FailedChecks  uint64 `json:"failedChecks"`
	WireBytesSent uint64 `json:"wireBytesSent"`
	// PacketsDropped and QueueDrops are keyed by reason. QueueDrops counts all
	// but packets: replies to the game, log lines, details, recorded ticks.
	PacketsDropped map[string]uint64 `json:"packetsDropped"`
	QueueDrops     map[string]uint64 `json:"queueDrops"`
	TimeToVerdict  Histogram         `json:"timeToVerdict"`
}

// VerdictBounds are the upper bounds of Histogram's buckets, in seconds.
var VerdictBounds = [...]float64{0.1, 0.25, 0.5, 1, 2, 3, 5, 10, 30}

// Histogram counts the times from a diverging tick to its verdict.
type Histogram struct {
	Count      uint64  `json:"count"`
	SumSeconds float64 `json:"sumSeconds"`
	// AtMost is cumulative, by VerdictBounds.
	AtMost [len(VerdictBounds)]uint64 `json:"atMost"`
}

// Observe adds one time.
func (h *Histogram) Observe(took time.Duration) {
	h.Count++
	h.SumSeconds += took.Seconds()
	for i, bound := range VerdictBounds {
		if took.Seconds() <= bound {
			h.AtMost[i]++
		}
	}
}
