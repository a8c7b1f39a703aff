package path

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/wsxd/wsxd/internal/udp"
)

const (
	// linkVersion covers signals, probes, trailers and the stream's frames.
	linkVersion   = 1
	maxCandidates = 24
	// MaxSignal is the largest signal.
	MaxSignal = 4096
)

// Kinds of candidate, as ICE names them.
const (
	Host      = "host"
	Reflexive = "srflx"
	Relayed   = "relay"
)

// Signal is JSON, and says everything that its sender knows, so that any one of
// them may be lost. The leader offers a search and the other end answers each
// offer. Search 0 is the greeting by which the other end announces itself.
type Signal struct {
	Version    int         `json:"v"`
	Token      []byte      `json:"token"`
	Search     uint32      `json:"search"`
	Ufrag      string      `json:"ufrag,omitempty"`
	Password   string      `json:"pwd,omitempty"`
	Candidates []Candidate `json:"candidates,omitempty"`
	// Answers is the ufrag of the offer that this signal answers.
	Answers   string `json:"answers,omitempty"`
	RelayOnly bool   `json:"relayOnly,omitempty"`
	// DirectOnly marks a search for something better than a working relayed path.
	DirectOnly bool `json:"directOnly,omitempty"`
}

// Candidate is where a peer can try to reach us. It has no related address, which would tell what a relay hides.
type Candidate struct {
	Type    string         `json:"type"`
	Address netip.AddrPort `json:"address"`
}

func (s Signal) encode() []byte {
	s.Version = linkVersion
	encoded, _ := json.Marshal(s) // nothing in a signal can fail to encode
	return encoded
}

var errBadSignal = errors.New("the peer sent a malformed signal")

// ParseSignal leaves out the candidates that we cannot use.
func ParseSignal(encoded []byte) (Signal, error) {
	var s Signal
	if len(encoded) > MaxSignal {
		return Signal{}, errBadSignal
	}
	err := json.Unmarshal(encoded, &s)
	switch {
	case s.Version != linkVersion && s.Version != 0:
		return Signal{}, fmt.Errorf("the peer's links have version %d and ours %d: run the same release of wsxd", s.Version, linkVersion)
	case err != nil, s.Version == 0, len(s.Token) != len(token{}), s.Search != 0 && (s.Ufrag == "" || s.Password == ""):
		return Signal{}, errBadSignal
	}
	s.Candidates = slices.DeleteFunc(s.Candidates, func(c Candidate) bool {
		return c.priority() == 0 || c.Address.Port() == 0 || !udp.Usable(c.Address.Addr())
	})
	s.Candidates = s.Candidates[:min(len(s.Candidates), maxCandidates)]
	return s, nil
}

// priority follows RFC 8445's type preferences; it is 0 for an unknown type.
func (c Candidate) priority() uint32 {
	const lowBits = 1<<24 - 1
	switch c.Type {
	case Host:
		return 126<<24 | lowBits
	case Reflexive:
		return 100<<24 | lowBits
	case Relayed:
		return lowBits
	}
	return 0
}
