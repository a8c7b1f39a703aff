package lobby

// What one member relays to another is sealed: u64 counter, then
// ChaCha20-Poly1305 over a kind byte and a body. Each direction has a key of
// its own, from the lobby's secret and both seats' X25519 keys.

import (
	"crypto/cipher"
	"crypto/ecdh"
	"encoding/binary"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	kindCard    = 1 // JSON: the sender's name and member keys
	kindSignal  = 2
	kindGoodbye = 3

	counterSize = 8
	maxSealed   = counterSize + 1 + MaxSignal + chacha20poly1305.Overhead
)

// card is what members tell each other, and not the server, about themselves.
type card struct {
	Name string            `json:"name"`
	Keys map[string]string `json:"keys"`
}

// channel joins two seats. Each connection has a new seat, so nothing sealed
// for an earlier one opens; within a channel the counter stops replays.
type channel struct {
	outward, inward cipher.AEAD
	sent, received  uint64
}

func newChannel(keys lobbyKeys, exchange *ecdh.PrivateKey, ours, theirs seat) (*channel, error) {
	public, err := ecdh.X25519().NewPublicKey(theirs.Exchange)
	if err != nil {
		return nil, err
	}
	shared, err := exchange.ECDH(public)
	if err != nil {
		return nil, err
	}
	direction := func(from, to seat) (cipher.AEAD, error) {
		return chacha20poly1305.New(mac(keys.seal, transcript("wsxd channel 1", shared, from.Key, from.Exchange, to.Key, to.Exchange)))
	}
	c := new(channel)
	if c.outward, err = direction(ours, theirs); err != nil {
		return nil, err
	}
	c.inward, err = direction(theirs, ours)
	return c, err
}

func nonce(counter uint64) []byte {
	out := make([]byte, chacha20poly1305.NonceSize)
	binary.LittleEndian.PutUint64(out, counter)
	return out
}

func (c *channel) seal(kind byte, body []byte) []byte {
	c.sent++
	header := binary.LittleEndian.AppendUint64(nil, c.sent)
	return c.outward.Seal(header, nonce(c.sent), append([]byte{kind}, body...), nil)
}

func (c *channel) open(sealed []byte) (kind byte, body []byte, ok bool) {
	if len(sealed) < counterSize {
		return 0, nil, false
	}
	counter := binary.LittleEndian.Uint64(sealed)
	if counter <= c.received {
		return 0, nil, false
	}
	plain, err := c.inward.Open(nil, nonce(counter), sealed[counterSize:], nil)
	if err != nil || len(plain) == 0 {
		return 0, nil, false
	}
	c.received = counter
	return plain[0], plain[1:], true
}
