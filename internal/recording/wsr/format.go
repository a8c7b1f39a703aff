// Package wsr reads and writes .wsr recordings.
//
// Integers are little-endian. A file is
//
//	"WSR1"
//	chunks:  tag[4], u32 flags (1: raw deflate), u32 rawLen, u32 storedLen,
//	         u32 CRC-32 of the stored bytes, the stored bytes
//	INDX:    a chunk with tag[4], u64 offset, u32 tickFrom, u32 tickTo for each earlier one
//	trailer: u64 offset of INDX, "WSRE"
//
// The container and most chunks are Melange's. docs/recordings.md lists the payloads.
package wsr

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/wsxd/wsxd/internal/model"
)

// Magic opens every recording.
const Magic = "WSR1"

const (
	endMagic      = "WSRE"
	formatVersion = 1
	flagDeflate   = 1

	chunkHeaderSize = 20
	indexEntrySize  = 20
	trailerSize     = 12

	maxChunkSize = 64 << 20
	// MaxFileSize is the container's limit.
	MaxFileSize = 1 << 30
)

const (
	tagHeader       = "HEAD"
	tagSetup        = "SETP"
	tagTicks        = "TICK"
	tagContributors = "CTRB"
	tagDivergence   = "DVRG"
	tagCheck        = "ENGV"
	tagEnding       = "NOTE"
	tagIndex        = "INDX"

	// wsxd's own. No checksum covers a tag, so a new one must differ from all
	// others in two letters or more: see isDamagedTag.
	tagInputs = "WINP"
	tagDetail = "WDET"
	tagMarks  = "WMRK"
	tagStates = "WSTA"

	// Melange's, which are only counted.
	tagSeeds         = "SEED"
	tagDraws         = "PDRW"
	tagMelangeInputs = "INPT"
)

var knownTags = []string{
	tagTicks, tagInputs, tagContributors, tagDetail, tagHeader, tagSetup, tagDivergence, tagCheck, tagEnding,
	tagIndex, tagMarks, tagStates, tagSeeds, tagDraws, tagMelangeInputs, "DETL", "RMTI", "DISP",
}

var le = binary.LittleEndian

// Header is the HEAD chunk. The members from Wsxd on are wsxd's own.
type Header struct {
	Format       int          `json:"format"`
	HashVersion  uint32       `json:"engineHash"`
	Build        string       `json:"exeBuild"`
	StartUnix    int64        `json:"startUnix"`
	Online       bool         `json:"online"`
	Content      string       `json:"contentHash"`
	TickMs       float64      `json:"tickMs"`
	Contributors Contributors `json:"contributors"`
	Melange      string       `json:"melange,omitempty"`

	Wsxd       string            `json:"wsxd,omitempty"`
	Game       string            `json:"game,omitempty"`
	Match      string            `json:"match,omitempty"`
	Player     string            `json:"player,omitempty"`
	Components []string          `json:"components,omitempty"`
	Spectator  bool              `json:"spectator,omitempty"`
	Authority  bool              `json:"authority,omitempty"`
	Rollback   bool              `json:"rollback,omitempty"`
	Resumed    bool              `json:"resumed,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	FieldTypes json.RawMessage   `json:"fieldTypes,omitempty"`
	Compare    []string          `json:"compare,omitempty"`
	Redacted   bool              `json:"redacted,omitempty"`
}

// Contributors is the header's list of them.
type Contributors []model.Contributor

// MarshalJSON spells the members as Melange does. Reading ignores their case.
func (list Contributors) MarshalJSON() ([]byte, error) {
	type spelled struct {
		Name    string `json:"name"`
		Version uint32 `json:"version"`
		Every   uint32 `json:"every,omitempty"`
	}
	members := make([]spelled, len(list))
	for i, c := range list {
		members[i] = spelled(c)
	}
	return json.Marshal(members)
}

// Tick is one final tick's hashes.
type Tick struct {
	Tick model.Tick
	model.State
}

// Input is what the game applied at a tick, as JSON.
type Input struct {
	Tick  uint32
	Value []byte
}

// Detail is the state at the end of a tick and the trace of that tick, as
// JSON. Either may be nil.
type Detail struct {
	Tick         uint32
	State, Trace []byte
}

// Divergence is a DVRG chunk: a desync seen while the match was recorded.
type Divergence struct {
	Source string `json:"source"`
	model.Window
	Peers     []string `json:"peers,omitempty"`
	Differing []string `json:"differing,omitempty"`
	Contrib   string   `json:"contrib"`
	Test      bool     `json:"test,omitempty"`
}

// How a match ended.
const (
	EndMatch    = "match-end" // the game said so
	EndCrash    = "crash"     // the game went away without a word
	EndReplaced = "replaced"  // the game began another match
	EndStopped  = "stopped"   // the daemon was stopped
)

// ending is the NOTE chunk.
type ending struct {
	Reason string `json:"reason"`
}

// Marks say in what way a recording is less than the match. Each is written
// before what it concerns, so a cut file keeps the marks that apply to it.
type Marks struct {
	SetupRedacted bool `json:"setupRedacted,omitempty"`
	// InputsRedactedFrom is the first tick whose input redaction changed.
	InputsRedactedFrom *uint32 `json:"inputsRedactedFrom,omitempty"`
	// LostFrom is the first tick that may have been played and not recorded, as when
	// its line was refused or the disk was too slow. A later mark may lower it.
	LostFrom *uint32 `json:"lostFrom,omitempty"`
	// Cut means that the match went on beyond a limit on the file's size.
	Cut bool `json:"cut,omitempty"`
	// StatesMissing means that the file was to keep every state, and lacks some.
	StatesMissing bool `json:"statesMissing,omitempty"`
	// SourceDamaged marks a whole copy of what was left of a damaged file.
	SourceDamaged bool `json:"sourceDamaged,omitempty"`
}

// MendLosses is the advice for a recording with LostFrom.
const MendLosses = "Record the match again, with `wsxd run --check`: it waits for the disk, and tells of ticks that are refused, shed or never confirmed."

// Caveats words the marks for someone who is about to rely on the recording.
func (m Marks) Caveats() (caveats []string) {
	const unfaithful = " If the game depends on what was replaced, a replay parts from the recording for that reason alone."
	if m.SetupRedacted {
		caveats = append(caveats, "The recording's setup was redacted."+unfaithful)
	}
	if m.InputsRedactedFrom != nil {
		caveats = append(caveats, fmt.Sprintf("The recording's inputs were redacted, first at tick %d.%s", *m.InputsRedactedFrom, unfaithful))
	}
	if m.LostFrom != nil {
		caveats = append(caveats, fmt.Sprintf("The recording lost ticks from %d on (refused, shed or unconfirmed, or the disk was too slow). A replay ends before a hole.", *m.LostFrom))
	}
	if m.Cut {
		caveats = append(caveats, "The recording stops before its match did, at a size limit.")
	}
	if m.StatesMissing {
		caveats = append(caveats, "The recording has the states of only some ticks, for lack of room or time.")
	}
	if m.SourceDamaged {
		caveats = append(caveats, "The recording is incomplete: it is a copy of a damaged file.")
	}
	return caveats
}
