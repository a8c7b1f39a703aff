// Package model is the vocabulary that the detector, recordings, bundles and the
// hub share. It holds types alone: package rules makes the judgements.
package model

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/proto"
)

// Tick numbers a step of the simulation. It is an alias, since the released
// packages spell it uint32.
type Tick = uint32

// State is all the hashes of one tick. Its Contributors are nil if they are not
// known, and 0 where one was not computed.
type State = proto.State

// Hashes are those of a State by which ticks are compared.
type Hashes struct{ Engine, Mods, Steps uint64 }

// HashesOf picks them.
func HashesOf(s *State) Hashes { return Hashes{s.Engine, s.Mods, s.Steps} }

// Contributor is a mod or a system that adds a hash of its own to the mods hash.
type Contributor = proto.Contributor

// Step is the trace and the input of one tick, as the JSON that the game sent.
type Step struct {
	Tick         Tick
	Trace, Input []byte
}

// StepParts are what a game may have count toward a tick's hash.
var StepParts = [...]string{"trace", "input"}

// Check is one result of the game's own sync check.
type Check struct {
	Tick    Tick     `json:"tick"`
	OK      bool     `json:"ok"`
	Reasons []Reason `json:"reasons"`
}

// Reason is why a Check failed.
type Reason struct {
	Code string `json:"code"`
	Text string `json:"text"`
}

// Hash is written as 16 hex digits.
type Hash uint64

func (h Hash) String() string { return fmt.Sprintf("%016x", uint64(h)) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint("0"+strings.TrimPrefix(strings.ToLower(string(text)), "0x"), 16, 64)
	if err != nil {
		return fmt.Errorf("%.40q is not a hash of up to 16 hex digits", text)
	}
	*h = Hash(value)
	return nil
}

// Moment is what one machine kept of one tick. Each text is strict JSON, or nil.
type Moment struct {
	Tick                        Tick
	Detail, Watch, Trace, Input []byte
	// NoDetail says why Detail is nil.
	NoDetail string
}
