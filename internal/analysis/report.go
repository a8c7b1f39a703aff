package analysis

import (
	"encoding/json"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

// Sources of a desync.
const (
	SourcePeer   = "peer"
	SourceReplay = "replay"
)

// The two sides of a report.
const (
	Ours   = "ours"
	Theirs = "theirs"
)

// Report is report.json. One that was read from a file is outside text.
// Package bundle releases this file's types, so they take no exported methods.
type Report struct {
	Format int `json:"format"`
	// Headline is the finding in one line.
	Headline string `json:"headline"`
	// Leads are the causes that the evidence suggests, the best first, and Hints their texts.
	Leads []Lead   `json:"leads"`
	Hints []string `json:"hints"`
	// Cause is a word for the kind of evidence behind Signature, such as "value", "drift" or "input".
	Cause string `json:"cause"`
	// Signature is equal for the same bug. It starts with the version of its rule.
	Signature string `json:"signature"`
	// Akin is the signature that the bug would have if its call moved a few lines, if that is another.
	Akin string `json:"akin,omitempty"`
	// Incident is equal in all players' bundles of one desync.
	Incident string `json:"incident"`

	Source         string        `json:"source"`
	Game           string        `json:"game"`
	Build          string        `json:"exeBuild"`
	Version        string        `json:"wsxd"`
	Created        string        `json:"created"` // RFC 3339, UTC
	Match          string        `json:"match"`
	Serial         int           `json:"serial"`
	Tick           uint32        `json:"tick"`
	TimeMs         uint64        `json:"timeMs"`
	Exact          bool          `json:"exact"`
	LastAgreedTick *uint32       `json:"lastAgreedTick"`
	FirstTick      *uint32       `json:"firstTick"`
	StepsFrom      *uint32       `json:"stepsFrom"` // the first tick that our traces and inputs cover
	Test           bool          `json:"test"`
	Rollback       bool          `json:"rollback"`
	Spectator      bool          `json:"spectator"`
	Authority      bool          `json:"authority"`
	Course         *model.Course `json:"course,omitempty"`
	Suspect        string        `json:"suspect"`
	Groups         []model.Group `json:"groups"`
	// Unheard counts the exchanging members that gave no hash for the tick.
	Unheard int `json:"unheard"`

	// Self and Peer are the tokens of this machine and of the member that "theirs" refers to.
	Self              string            `json:"self"`
	Peer              string            `json:"peer"`
	HashVersion       uint32            `json:"engineHash"`
	Engine            model.HashPair    `json:"engine"`
	Mods              model.ModsPair    `json:"mods"`
	CompMask          uint32            `json:"compMask"`
	Differing         []string          `json:"differing"`
	Components        []ComponentPair   `json:"components"`
	Contrib           string            `json:"contrib"`
	ContributorsMatch bool              `json:"contributorsMatch"`
	Contributors      []ContributorPair `json:"contributors"`
	Peers             []Peer            `json:"peers"`
	Environment       map[string]string `json:"environment"`

	// FieldTypes and Compare are as our game declared them.
	FieldTypes json.RawMessage `json:"fieldTypes,omitempty"`
	Compare    []string        `json:"compare,omitempty"`

	Checks []model.Check `json:"engineChecks"`
	// Correlation says how the game's own checks relate to the tick.
	Correlation string `json:"engineCorrelation"`

	// Differences holds the first of DifferenceCount differing fields.
	Differences     []diff.Change `json:"differences"`
	DifferenceCount int           `json:"differenceCount"`
	Epsilon         float64       `json:"epsilon"`
	// Hidden holds the first of HiddenCount fields in which redaction may hide a difference.
	Hidden      []string `json:"hidden,omitempty"`
	HiddenCount int      `json:"hiddenCount,omitempty"`
	// Origin is nil unless the kept states differ before Tick.
	Origin *Origin `json:"origin"`
	// MetAgain is the first tick after Tick at which the states were equal again, if one was kept.
	MetAgain *uint32 `json:"metAgain,omitempty"`
	// Trace and Input are the first differing trace entry and input.
	Trace *StepDifference `json:"trace"`
	Input *StepDifference `json:"input"`

	Detail    Details   `json:"detail"`
	Recording string    `json:"recording"`
	History   []History `json:"history,omitempty"`
	Absent    []Absence `json:"absent"`

	// unreadable is why Analyze could not compare two states. Those that wsxd packs are always valid.
	unreadable error
}

// StepDifference is the first place at which two traces, or two lists of inputs, part.
type StepDifference struct {
	Tick uint32 `json:"tick"`
	// Index counts the comparable trace entries before it in its tick.
	Index int `json:"index"`
	// Site is the call site of a trace entry, or the path within an input.
	Site string `json:"site"`
	// Scope and Entity are those of the entry at Site. The scope's names are parted by " > ", the outermost first.
	Scope  string `json:"scope,omitempty"`
	Entity string `json:"entity,omitempty"`
	// System is the first checkpoint of the tick that differs.
	System string `json:"system,omitempty"`
	// Ours and Theirs are text; a missing side is "(none)".
	Ours   string `json:"ours"`
	Theirs string `json:"theirs"`
	// After is the trace entry before it in its tick, which both sides had.
	After string `json:"after,omitempty"`
	// OnlyOn is "ours" or "theirs" if one side has an entry that the other lacks.
	OnlyOn string `json:"onlyOn"`
	// Routine means that the sides also differed on most ticks that agreed, so this may mean nothing.
	Routine bool `json:"routine"`
}

// ComponentPair is one component of the engine hash.
type ComponentPair struct {
	Name string `json:"name"`
	model.HashPair
}

// ContributorPair is one contributor to the mods hash.
type ContributorPair struct {
	Name    string `json:"name"`
	Version uint32 `json:"version"`
	Every   uint32 `json:"every,omitempty"`
	model.HashPair
}

// Peer is a member as the report shows it.
type Peer struct {
	Peer              string        `json:"peer"`
	Name              string        `json:"name"` // the token that stands for its name in logs and states
	State             string        `json:"state"`
	Protocol          int           `json:"protocol"`
	Version           string        `json:"melange"`
	Content           string        `json:"content"`
	ContributorsMatch bool          `json:"contributorsMatch"`
	Compared          uint64        `json:"compared"`
	LastCommonTick    *uint32       `json:"lastCommonTick"`
	TheirTick         *uint32       `json:"theirTick"`
	DivergedTick      *uint32       `json:"divergedTick"`
	FirstTick         *uint32       `json:"firstTick"`
	StepsFrom         *uint32       `json:"stepsFrom"`
	LeftAtTick        *uint32       `json:"leftAtTick"`
	Spectator         bool          `json:"spectator"`
	Authority         bool          `json:"authority"`
	Course            *model.Course `json:"course,omitempty"`
	Differs           bool          `json:"differs"`
	Engine            *model.Hash   `json:"engine"`
	Mods              *model.Hash   `json:"mods"`
	// Detail names the entry that holds its state, if one does.
	Detail      string            `json:"detail"`
	Environment map[string]string `json:"environment"`
	Link        *Link             `json:"link"`
}

// Details says which states the bundle holds.
type Details struct {
	Local bool `json:"local"`
	Peer  bool `json:"peer"`
}

// History describes an entry with one side's states over time.
type History struct {
	Entry string `json:"entry"`
	// Base is the entry from which its first change starts, or empty.
	Base string `json:"base"`
	// Ticks counts those that it holds, which may leave gaps between From and To.
	Ticks int        `json:"ticks"`
	From  model.Tick `json:"from"`
	To    model.Tick `json:"to"`
	// Search says where this side first differed from ours.
	Search *model.Search `json:"search,omitempty"`
}

// Absence explains an entry that is missing or was cut.
type Absence struct {
	Entry  string `json:"entry"`
	Reason string `json:"reason"`
}

// Link describes the network path to a member.
type Link struct {
	Up      bool     `json:"up"`
	Relayed bool     `json:"relayed"`
	RTTMs   *float64 `json:"rttMs"`
	// Loss is the recent share of lost packets, from 0 to 1.
	Loss          *float64 `json:"loss"`
	Reconnects    uint64   `json:"reconnects"`
	BytesSent     uint64   `json:"bytesSent"`
	BytesReceived uint64   `json:"bytesReceived"`
}

// PeerOf returns the member that the report calls its peer, or an empty one.
func PeerOf(r *Report) *Peer {
	for i := range r.Peers {
		if r.Peers[i].Peer == r.Peer {
			return &r.Peers[i]
		}
	}
	return new(Peer)
}

// StateReference marks the member that is another build, which a replay ran beside the game.
const StateReference = "reference"

// AgainstReference reports whether "theirs" is such a build.
func AgainstReference(r *Report) bool {
	return r.Source == SourceReplay && PeerOf(r).State == StateReference
}

// WindowOf returns where the report places the cause.
func WindowOf(r *Report) model.Window {
	return model.Window{Tick: r.Tick, Exact: r.Exact, LastAgreedTick: r.LastAgreedTick}
}

// PairOf pairs two hashes, either of which may be unknown.
func PairOf(ours, theirs *model.Hash) model.HashPair {
	return model.HashPair{Ours: ours, Theirs: theirs, Differs: ours != nil && theirs != nil && *ours != *theirs}
}

// SumUpHashes names the components, and the first contributor, whose pairs differ.
func SumUpHashes(r *Report) {
	r.CompMask, r.Differing, r.Contrib = 0, []string{}, ""
	for i, component := range r.Components {
		if component.Differs {
			r.CompMask |= 1 << i
			r.Differing = append(r.Differing, component.Name)
		}
	}
	for _, contributor := range slices.Backward(r.Contributors) {
		if contributor.Differs {
			r.Contrib = contributor.Name
		}
	}
}
