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
type Report = analysis.Report

// Difference is one differing field: its path, both values as text, its kind and notes.
type Difference = diff.Change

// StepDifference is the first place at which two traces, or two lists of inputs, part.
type StepDifference = analysis.StepDifference

// HashPair is one hash on both sides. A side that is not known is nil.
type HashPair = model.HashPair

// ModsPair is the mods hash, which is compared only between equal lists of contributors.
type ModsPair = model.ModsPair

// ComponentPair is one component of the engine hash.
type ComponentPair = analysis.ComponentPair

// ContributorPair is one contributor to the mods hash.
type ContributorPair = analysis.ContributorPair

// Peer is a Member as the report shows it.
type Peer = analysis.Peer

// Details says which states the bundle holds.
type Details = analysis.Details

// Absence explains an entry that is missing or was cut.
type Absence = analysis.Absence

// Hash is written as 16 hex digits.
type Hash = model.Hash
