package gamesock

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/segmentio/asm/base64"
)

// Reply is a line to the game: a value of one of the types in this file.
type Reply interface {
	// wire returns the line's type and a struct of its other members.
	wire() (kind string, members any)
}

func encode(reply Reply) ([]byte, error) {
	if load, ok := reply.(Load); ok {
		return load.line(), nil
	}
	kind, members := reply.wire()
	line := bytes.NewBufferString(`{"type":"` + kind + `"`)
	brace := line.Len()
	encoder := json.NewEncoder(line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(members); err != nil {
		return nil, err
	}
	if string(line.Bytes()[brace:]) == "{}\n" {
		return append(line.Bytes()[:brace], "}\n"...), nil
	}
	line.Bytes()[brace] = ','
	return line.Bytes(), nil
}

type welcome struct {
	Protocol int               `json:"protocol"`
	Version  string            `json:"version"`
	Keys     map[string]string `json:"keys"`
	Features []string          `json:"features"`
}

func (w welcome) wire() (string, any) {
	if w.Keys == nil {
		w.Keys = map[string]string{}
	}
	w.Features = []string{"stream", "watch", "compare", "bye"}
	return "welcome", w
}

// Error tells the game what was wrong with a line, and the remedy.
type Error struct {
	Line    uint64 `json:"line"`
	Message string `json:"message"`
}

func (e Error) wire() (string, any) { return "error", e }

// WantDetail asks for the state at the end of a tick.
type WantDetail struct {
	Tick uint32 `json:"tick"`
}

func (w WantDetail) wire() (string, any) { return "want-detail", w }

// wantWhole asks for a state that builds on nothing.
type wantWhole struct{}

func (w wantWhole) wire() (string, any) { return "want-whole", w }

// Keep tells a game that pulls from which tick on its states may still be asked for.
type Keep struct {
	Tick uint32 `json:"tick"`
}

func (k Keep) wire() (string, any) { return "keep", k }

// HashPair is one hash on both sides.
type HashPair struct{ Ours, Theirs uint64 }

// MarshalJSON writes hex strings, since many parsers round large integers.
func (p HashPair) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `{"ours":"%016x","theirs":"%016x"}`, p.Ours, p.Theirs), nil
}

// Desync announces a bundle to come.
type Desync struct {
	// Source is "peer" or "replay".
	Source         string   `json:"source"`
	Tick           uint32   `json:"tick"`
	Exact          bool     `json:"exact"`
	LastAgreedTick *uint32  `json:"lastAgreedTick"`
	Peers          []string `json:"peers"`
	PeerIDs        []uint64 `json:"-"`
	Engine         HashPair `json:"engine"`
	Mods           HashPair `json:"mods"`
	Differing      []string `json:"differing"`
	Contrib        string   `json:"contrib"`
	Message        string   `json:"message,omitempty"`
	// Authority is "us", "them" for one of Peers, or "both".
	Authority string `json:"authority,omitempty"`
	// Match tells which match it was, since a verdict can follow the next begin.
	Match string `json:"match"`
}

// Authority words which sides of a Desync have declared themselves one.
func Authority(ours, theirs bool) string {
	switch {
	case ours && theirs:
		return "both"
	case theirs:
		return "them"
	case ours:
		return "us"
	}
	return ""
}

func (d Desync) wire() (string, any) {
	d.Peers = append([]string{}, d.Peers...)
	d.Differing = append([]string{}, d.Differing...)
	ids := make([]string, len(d.PeerIDs))
	for i, id := range d.PeerIDs {
		ids[i] = strconv.FormatUint(id, 10)
	}
	return "desync", struct {
		Desync
		IDs []string `json:"peerIds"`
	}{d, ids}
}

// Bundle says that a bundle is on disk.
type Bundle struct {
	Tick    uint32 `json:"tick"`
	Path    string `json:"path"`
	Suspect string `json:"suspect"`
	Match   string `json:"match"`
}

func (b Bundle) wire() (string, any) { return "bundle", b }

// SendPacket asks the game to carry a packet to a peer.
type SendPacket struct {
	Peer     uint64 `json:"peer,string"`
	Reliable bool   `json:"reliable"`
	Data     []byte `json:"-"`
}

func (p SendPacket) wire() (string, any) {
	return "packet", struct {
		SendPacket
		Hex string `json:"data"`
	}{p, hex.EncodeToString(p.Data)}
}

// Replay asks the game to set up a recorded match.
type Replay struct {
	Match     string          `json:"match"`
	Setup     json.RawMessage `json:"setup"`
	FirstTick uint32          `json:"firstTick"`
	LastTick  uint32          `json:"lastTick"`
	TickMs    float64         `json:"tickMs"`
}

func (r Replay) wire() (string, any) {
	r.Setup = orNull(r.Setup)
	return "replay", r
}

// Input asks a replaying game to run one tick.
type Input struct {
	Tick  uint32          `json:"tick"`
	Input json.RawMessage `json:"input"`
}

func (i Input) wire() (string, any) {
	i.Input = orNull(i.Input)
	return "input", i
}

func orNull(value json.RawMessage) json.RawMessage {
	if len(value) == 0 {
		return nil
	}
	return value
}

// Save asks a replaying game for a Snapshot, once it has run the inputs before it.
type Save struct{}

func (s Save) wire() (string, any) { return "save", s }

// Load takes a replaying game to the state after Tick. It has no answer.
type Load struct {
	Tick uint32
	Data []byte
}

func (l Load) wire() (string, any) { return "load", l }

// line spares a large snapshot the encoder's copies.
func (l Load) line() []byte {
	size := base64.StdEncoding.EncodedLen(len(l.Data))
	line := fmt.Appendf(make([]byte, 0, size+64), `{"type":"load","tick":%d,"data":"`, l.Tick)
	base64.StdEncoding.Encode(line[len(line):len(line)+size], l.Data)
	return append(line[:len(line)+size], "\"}\n"...)
}

// Break stops a replaying game in its debugger. It must precede the Input of its tick.
type Break struct {
	Tick uint32 `json:"tick"`
	// Entry counts the tick's trace from 0, without local entries. Nil is the start of the tick.
	Entry *int `json:"entry,omitempty"`
}

func (b Break) wire() (string, any) { return "break", b }

// ReplayEnd follows the last Input.
type ReplayEnd struct{}

func (r ReplayEnd) wire() (string, any) { return "replay-end", r }
