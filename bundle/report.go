package bundle

import (
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

// Format is the version of report.json that this package writes and reads.
const Format = 1

// DefaultEpsilon is the usual value of Evidence.Epsilon.
const DefaultEpsilon = diff.DefaultEpsilon

// Names of entries. Further states are detail-peer-2.json and on; logs are under logs/.
const (
	EntryReport       = "report.json"
	EntryDiff         = "diff.txt"
	EntryDetailLocal  = "detail-local.json"
	EntryDetailPeer   = "detail-peer.json"
	EntryDetailAgreed = "detail-agreed.json"
	EntryTraceLocal   = "trace-local.jsonl"
	EntryTracePeer    = "trace-peer.jsonl"
	EntryInputsLocal  = "inputs-local.jsonl"
	EntryInputsPeer   = "inputs-peer.jsonl"
	EntryRecording    = "match.wsr"
	EntryMods         = "mods.json"
	EntrySysinfo      = "sysinfo.txt"
)

// Report is report.json. One that was read from a file is outside text.
// [analysis.Report] gives each field's type and key.
//
//   - The finding: Headline, Leads, Hints, Cause, Signature (equal for the same bug), Akin, Incident (equal for the same desync).
//   - The run: Format, Source, Game, Build, Version, Created, Match, Serial, Test, Rollback, Spectator, Authority, Environment.
//   - What the game declared and did: FieldTypes, Compare, Course.
//   - The tick: Tick, TimeMs, Exact, LastAgreedTick, FirstTick, StepsFrom.
//   - The vote: Suspect, Groups, Unheard, and the members in Peers. Self and Peer are the two sides' tokens.
//   - The hashes: HashVersion, Engine, Mods, Components, CompMask, Differing, Contributors, Contrib, ContributorsMatch.
//   - The states: Differences (the first of DifferenceCount), Hidden (the first of HiddenCount), Epsilon, Origin, MetAgain, Trace, Input.
//   - The game's own check: Checks, Correlation.
//   - The other entries: Detail, Recording, History, Absent.
type Report = analysis.Report

// Difference is one differing field: its Path, its IDPath if it has ids for indexes, the values Ours, Theirs and
// Agreed as text, its Kind, Trait, Notes, Pattern and Type, its Entity and whether that is New,
// whether it is AtLimit, Where bytes or text first differ, the Offset of renumbered ids, and the OtherList of a move. See [diff.Change].
type Difference = diff.Change

// StepDifference is the first place at which two traces, or two lists of inputs, part:
// its Tick, Index, Site, Scope, Entity and System, the texts Ours, Theirs and After, OnlyOn and Routine. See [analysis.StepDifference].
type StepDifference = analysis.StepDifference

// HashPair is one hash on both sides, Ours and Theirs, and whether it Differs. A side that is not known is nil.
type HashPair = model.HashPair

// ModsPair is the HashPair of the mods hash, which is Compared only between equal lists of contributors.
type ModsPair = model.ModsPair

// ComponentPair is the Name and HashPair of one component of the engine hash.
type ComponentPair = analysis.ComponentPair

// ContributorPair is the Name, Version, Every and HashPair of one contributor to the mods hash.
type ContributorPair = analysis.ContributorPair

// Peer is a [Member] as the report shows it. Peer and Name are tokens, Engine and
// Mods its hashes, and Detail the entry with its state. It also has State, Protocol,
// Version, Content, ContributorsMatch, Compared, LastCommonTick, TheirTick, DivergedTick,
// FirstTick, StepsFrom, LeftAtTick, Spectator, Authority, Course, Differs, Environment and Link. See [analysis.Peer].
type Peer = analysis.Peer

// Details says whether the bundle holds the Local state and that of the Peer.
type Details = analysis.Details

// Absence gives the Reason why an Entry is missing or was cut.
type Absence = analysis.Absence

// Hash is a uint64 that is printed and marshalled as 16 hex digits.
type Hash = model.Hash
