package lobby

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
)

// Identity is a member's key pair.
type Identity struct{ key ed25519.PrivateKey }

// NewIdentity makes a random identity.
func NewIdentity() Identity {
	return Identity{ed25519.NewKeyFromSeed(randomBytes(ed25519.SeedSize))}
}

// DeriveIdentity returns the identity that the holder of a random secret has in
// one lobby. Without the secret nobody can link it to the identity on another
// server, under another lobby's name, or behind another lobby's secret.
func DeriveIdentity(secret []byte, in Invite) Identity {
	lobbySecret, strong := madeUp(cleanText(in.Secret))
	if !strong {
		lobbySecret = []byte(cleanText(in.Secret))
	}
	place := transcript("wsxd identity 1", []byte(in.Address()), []byte(cmp.Or(cleanText(in.Lobby), DefaultName)), lobbySecret)
	return Identity{ed25519.NewKeyFromSeed(mac(secret, place))}
}

// ID is the member id, which derives from the public key.
func (i Identity) ID() uint64 { return memberID(i.public()) }

// PrivateKey lets a transport prove that it is this member.
func (i Identity) PrivateKey() ed25519.PrivateKey { return i.key }

func (i Identity) public() []byte { return i.key[ed25519.SeedSize:] }

// ID derives a lobby's id from its name.
func ID(name string) uint64 { return deriveID("wsxd lobby id", []byte(cleanText(name))) }

func memberID(publicKey []byte) uint64 { return deriveID("wsxd member id", publicKey) }

// deriveID yields 19 digits, so that redaction can tell an id from a game's
// small numbers, and stays within a signed 64-bit integer.
func deriveID(purpose string, from []byte) uint64 {
	sum := sha256.Sum256(transcript(purpose, from))
	return binary.LittleEndian.Uint64(sum[:])>>2 | 1<<62
}

// transcript joins fields so that no two lists of them give the same bytes.
func transcript(purpose string, fields ...[]byte) []byte {
	out := append([]byte(purpose), 0)
	for _, field := range fields {
		out = binary.LittleEndian.AppendUint32(out, uint32(len(field)))
		out = append(out, field...)
	}
	return out
}

func randomBytes(n int) []byte {
	out := make([]byte, n)
	rand.Read(out)
	return out
}
