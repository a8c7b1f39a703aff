// Package matchline is the line that a daemon sends a hub about each match, from which
// the hub counts the desync rate.
//
// A match has no key that all its members could work out alone: games use ids again, and
// clocks disagree. So a line carries tags, each made from a random number of one member,
// and lines that share a tag, directly or through others, are of one match.
package matchline

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/render/term"
)

// Format is the version of a Batch, and of a line that waits on disk.
const Format = 1

// Route is where a Batch is posted, under the hub's address.
const Route = "api/v1/matches"

// Limits on a line and a batch.
const (
	MaxTags   = 64
	MaxBuilds = 4
	// MaxName is the most bytes in the name of a game or build.
	MaxName  = nameKept + len("…")
	nameKept = 1024
	MaxLines = 500
	// MaxBody is the most bytes in a Batch.
	MaxBody = 1 << 20
	// MaxAge is how long a daemon keeps a line. A hub must remember a match for longer, or it would count again.
	MaxAge = 30 * 24 * time.Hour
)

// Outcome is what a reporter saw. Where lines of one match differ, the highest holds.
// Hubs store the numbers.
type Outcome int

// The outcomes, in order.
const (
	NothingCompared Outcome = iota + 1
	PartlyCompared
	InSync
	Desync
	// Test outranks Desync, since a peer that got no evidence cannot know that --desync-test did it.
	Test
)

var outcomeNames = [...]string{NothingCompared: "nothing compared", PartlyCompared: "partly compared", InSync: "in sync", Desync: "desync", Test: "test"}

func (o Outcome) String() string { return outcomeNames[o] }

// MarshalText implements encoding.TextMarshaler.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Outcome) UnmarshalText(text []byte) error {
	i := slices.Index(outcomeNames[:], string(text))
	if i < int(NothingCompared) {
		return fmt.Errorf("the outcome must be one of %q", outcomeNames[NothingCompared:])
	}
	*o = Outcome(i)
	return nil
}

// Tag is written as 16 hex digits.
type Tag uint64

// MarshalText implements encoding.TextMarshaler.
func (t Tag) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(t)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Tag) UnmarshalText(text []byte) error {
	raw, err := hex.DecodeString(string(text))
	if err != nil || len(raw) != 8 {
		return errors.New("a tag has 16 hex digits")
	}
	*t = Tag(binary.BigEndian.Uint64(raw))
	return nil
}

// Line is one reporter's account of one match. docs/what-is-sent.md lists every field.
type Line struct {
	Tags []Tag  `json:"tags"`
	Game string `json:"game"`
	// Builds has the reporter's, which may be empty, and then the differing ones with which it was compared.
	Builds  []string `json:"builds"`
	Outcome Outcome  `json:"outcome"`
	// Age is the seconds since the match began. Unlike a date, it is right on a wrong clock.
	Age uint32 `json:"age"`
}

// Name cuts the name of a game or build as a bundle's report does, so that a hub knows them for the same.
func Name(text string) string { return term.Clip(text, nameKept) }

// Check says what keeps a line from being counted.
func (l *Line) Check() error {
	switch {
	case len(l.Tags) == 0 || len(l.Tags) > MaxTags:
		return fmt.Errorf("a line has 1 to %d tags", MaxTags)
	case slices.Contains(l.Tags, 0): // which is also what null decodes to
		return errors.New("a tag cannot be 0")
	case l.Game == "" || len(l.Game) > MaxName:
		return fmt.Errorf("a line's game has 1 to %d bytes", MaxName)
	case len(l.Builds) == 0 || len(l.Builds) > MaxBuilds:
		return fmt.Errorf(`a line has 1 to %d builds, with "" for a game that declares none`, MaxBuilds)
	case slices.ContainsFunc(l.Builds, func(build string) bool { return len(build) > MaxName }):
		return fmt.Errorf("a build has at most %d bytes", MaxName)
	case l.Outcome == 0:
		return errors.New("a line needs an outcome")
	}
	return nil
}

// Batch is the body of a request.
type Batch struct {
	Format int    `json:"format"`
	Lines  []Line `json:"lines"`
}

// Receipt is a hub's word that it has counted every line of a Batch but the refused.
type Receipt struct {
	Accepted int       `json:"accepted"`
	Refused  []Refusal `json:"refused"`
}

// Refusal is a line that a hub did not count.
type Refusal struct {
	// Line is its place in the batch, from 0.
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}
