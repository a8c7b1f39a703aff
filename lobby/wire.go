package lobby

// The wire is a WebSocket with one JSON object in each message:
//
//	server: greeting   protocol, hub, challenge
//	client: enter      protocol, lobby, door, seat, doorProof, seatProof
//	server: refused    code, text; or
//	server: roster     seats (owner first), namesake; again at each change
//	server: ice        servers; before the first roster, and at each renewal
//	client: relay      peer (the receiver), sealed
//	server: relay      peer (the sender), sealed
//	both:   ping       code; the server echoes it
//
// Unknown types and members are ignored.

import (
	"context"
	"crypto/ecdh"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"time"

	"github.com/coder/websocket"
)

const (
	protocolVersion = 1
	maxMessage      = 16 << 10
	exchangeKeySize = 32

	entryTimeout = 10 * time.Second
	writeTimeout = 10 * time.Second
	pingInterval = 4 * time.Second
	// A client gives up sooner than a server, as it can try a new connection.
	serverSilence = 10 * time.Second
	clientSilence = 30 * time.Second
)

const (
	typeGreeting = "greeting"
	typeEnter    = "enter"
	typeRefused  = "refused"
	typeRoster   = "roster"
	typeICE      = "ice"
	typeRelay    = "relay"
	typePing     = "ping"

	codeWrongSecret = "wrong-secret"
	codeLast        = "last"
)

type message struct {
	Type      string      `json:"type"`
	Protocol  int         `json:"protocol,omitempty"`
	Hub       bool        `json:"hub,omitempty"`
	Challenge []byte      `json:"challenge,omitempty"`
	Lobby     string      `json:"lobby,omitempty"`
	Door      []byte      `json:"door,omitempty"`
	Seat      *seat       `json:"seat,omitempty"`
	DoorProof []byte      `json:"doorProof,omitempty"`
	SeatProof []byte      `json:"seatProof,omitempty"`
	Code      string      `json:"code,omitempty"`
	Text      string      `json:"text,omitempty"`
	Seats     []seat      `json:"seats,omitempty"`
	Namesake  bool        `json:"namesake,omitempty"`
	Servers   []ICEServer `json:"servers,omitempty"`
	Peer      uint64      `json:"peer,omitempty,string"`
	Sealed    []byte      `json:"sealed,omitempty"`

	// size is how many bytes a received message had.
	size int
}

// ICEServer is a STUN or TURN server that a hub offers its members.
type ICEServer struct {
	// URL is such as stun:host:port or turn:host:port?transport=udp.
	URL      string `json:"url"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
}

// seat is all that a server knows of a member: its public key, and an X25519
// key for this connection, signed with it.
type seat struct {
	Key       []byte `json:"key"`
	Exchange  []byte `json:"exchange"`
	Signature []byte `json:"signature"`
}

func newSignedSeat(identity Identity, exchange *ecdh.PrivateKey, keys lobbyKeys) seat {
	s := seat{Key: identity.public(), Exchange: exchange.PublicKey().Bytes()}
	s.Signature = ed25519.Sign(identity.key, s.signedText(keys.doorPublic()))
	return s
}

func (s seat) signedText(door []byte) []byte { return transcript("wsxd seat 1", door, s.Exchange) }

func (s seat) valid(door []byte) bool {
	return len(s.Exchange) == exchangeKeySize && verify(s.Key, s.signedText(door), s.Signature)
}

// entryText is what both proofs of an enter message sign.
func (m message) entryText(challenge []byte) []byte {
	return transcript("wsxd enter 1", challenge, []byte(m.Lobby), m.Door, m.Seat.Key, m.Seat.Exchange)
}

// proven reports whether the sender of an enter message holds the private
// halves of the door and of its seat.
func (m message) proven(challenge []byte) bool {
	return m.Seat != nil && m.Seat.valid(m.Door) &&
		verify(m.Door, m.entryText(challenge), m.DoorProof) &&
		verify(m.Seat.Key, m.entryText(challenge), m.SeatProof)
}

func verify(key, text, signature []byte) bool {
	return len(key) == ed25519.PublicKeySize && ed25519.Verify(key, text, signature)
}

var errMalformed = errors.New("a message was not in the lobby's format")

func decode(data []byte) (message, error) {
	m := message{size: len(data)}
	if json.Unmarshal(data, &m) != nil {
		return message{}, errMalformed
	}
	return m, nil
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // our own structs of strings, numbers and bytes
	return data
}

func receive(ctx context.Context, conn *websocket.Conn, within time.Duration) (message, error) {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	_, data, err := conn.Read(ctx)
	if err != nil {
		return message{}, err
	}
	return decode(data)
}

func transmit(ctx context.Context, conn *websocket.Conn, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return conn.Write(ctx, websocket.MessageText, data)
}
