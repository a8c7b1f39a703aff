package transport

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

const (
	// linkVersion covers signals, probes, trailers and the stream's frames.
	linkVersion   = 1
	maxCandidates = 24
)

// Kinds of candidate, as ICE names them.
const (
	hostCandidate      = "host"
	reflexiveCandidate = "srflx"
	relayCandidate     = "relay"
)

// signal is JSON, and says everything that its sender knows, so that any one of
// them may be lost. The leader offers a search and the other end answers each
// offer. Search 0 is the greeting by which the other end announces itself.
type signal struct {
	Version    int         `json:"v"`
	Token      []byte      `json:"token"`
	Search     uint32      `json:"search"`
	Ufrag      string      `json:"ufrag,omitempty"`
	Password   string      `json:"pwd,omitempty"`
	Candidates []candidate `json:"candidates,omitempty"`
	// Answers is the ufrag of the offer that this signal answers.
	Answers   string `json:"answers,omitempty"`
	RelayOnly bool   `json:"relayOnly,omitempty"`
	// DirectOnly marks a search for something better than a working relayed path.
	DirectOnly bool `json:"directOnly,omitempty"`
}

// candidate has no related address, which would tell what a relay hides.
type candidate struct {
	Type    string         `json:"type"`
	Address netip.AddrPort `json:"address"`
}

func (s signal) encode() []byte {
	s.Version = linkVersion
	encoded, _ := json.Marshal(s) // nothing in a signal can fail to encode
	return encoded
}

var errBadSignal = errors.New("the peer sent a malformed signal")

// parseSignal leaves out the candidates that we cannot use.
func parseSignal(encoded []byte) (signal, error) {
	var s signal
	if len(encoded) > MaxSignal {
		return signal{}, errBadSignal
	}
	err := json.Unmarshal(encoded, &s)
	switch {
	case s.Version != linkVersion && s.Version != 0:
		return signal{}, fmt.Errorf("the peer's links have version %d and ours %d: run the same release of wsxd", s.Version, linkVersion)
	case err != nil, s.Version == 0, len(s.Token) != len(token{}), s.Search != 0 && (s.Ufrag == "" || s.Password == ""):
		return signal{}, errBadSignal
	}
	s.Candidates = slices.DeleteFunc(s.Candidates, func(c candidate) bool {
		return c.priority() == 0 || c.Address.Port() == 0 || !usableAddress(c.Address.Addr())
	})
	s.Candidates = s.Candidates[:min(len(s.Candidates), maxCandidates)]
	return s, nil
}

// priority follows RFC 8445's type preferences; it is 0 for an unknown type.
func (c candidate) priority() uint32 {
	const lowBits = 1<<24 - 1
	switch c.Type {
	case hostCandidate:
		return 126<<24 | lowBits
	case reflexiveCandidate:
		return 100<<24 | lowBits
	case relayCandidate:
		return lowBits
	}
	return 0
}

// candidates lists where peers can try to reach us now.
func (t *Transport) candidates() []candidate {
	var found []candidate
	add := func(kind string, address netip.AddrPort) {
		known := slices.ContainsFunc(found, func(c candidate) bool { return c.Address == address })
		if address.IsValid() && !known && (kind == relayCandidate || !t.config.RelayOnly) {
			found = append(found, candidate{kind, address})
		}
	}
	for _, ip := range t.socket.hostAddresses() {
		add(hostCandidate, netip.AddrPortFrom(ip, t.socket.port))
	}
	for _, s := range t.servers.list() {
		mapped, relayed := s.addresses()
		add(reflexiveCandidate, mapped)
		add(relayCandidate, relayed)
	}
	return found
}
