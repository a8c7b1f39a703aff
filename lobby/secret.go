package lobby

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

// A made-up secret is the prefix, then randomness and its checksum in base32.
// The checksum keeps a typed secret from skipping the stretch by accident.
const (
	secretPrefix    = "ws1-"
	secretRandomLen = 16
	secretCheckLen  = 4
)

// Argon2id's cost: little memory, as the daemon shares a machine with a game,
// made up for by passes.
const (
	stretchPasses = 8
	stretchKiB    = 12 << 10
)

var secretEncoding = base32.StdEncoding.WithPadding(base32.NoPadding)

// NewSecret makes up a secret of 128 random bits.
func NewSecret() string {
	random := randomBytes(secretRandomLen)
	return secretPrefix + strings.ToLower(secretEncoding.EncodeToString(append(random, secretCheck(random)...)))
}

func secretCheck(random []byte) []byte {
	sum := sha256.Sum256(transcript("wsxd secret check", random))
	return sum[:secretCheckLen]
}

// madeUp returns the randomness of a secret from NewSecret, in any letter case.
func madeUp(secret string) ([]byte, bool) {
	encoded, ok := strings.CutPrefix(strings.ToUpper(secret), strings.ToUpper(secretPrefix))
	raw, err := secretEncoding.DecodeString(encoded)
	if !ok || err != nil || len(raw) != secretRandomLen+secretCheckLen {
		return nil, false
	}
	random := raw[:secretRandomLen]
	return random, bytes.Equal(raw[secretRandomLen:], secretCheck(random))
}

// cleanText undoes what pasting and keyboards do to text that two people must
// both enter: surrounding space, a BOM, and composed or decomposed accents.
func cleanText(text string) string {
	return norm.NFC.String(strings.Trim(text, " \t\r\n\u00a0\ufeff"))
}

// lobbyKeys is what a lobby's name and secret yield.
type lobbyKeys struct {
	// door signs a request to enter. The server sees its public half only.
	door ed25519.PrivateKey
	// seal goes into every key between two members, and never to the server.
	seal []byte
}

// deriveKeys is slow for a typed secret, on purpose.
func deriveKeys(name, secret string) lobbyKeys {
	salt := transcript("wsxd lobby 1", []byte(name))
	root, strong := madeUp(secret)
	if !strong && secret != "" {
		root = argon2.IDKey([]byte(secret), salt, stretchPasses, stretchKiB, 1, 32)
	}
	master := mac(salt, root)
	return lobbyKeys{
		door: ed25519.NewKeyFromSeed(mac(master, []byte("door"))),
		seal: mac(master, []byte("seal")),
	}
}

func (k lobbyKeys) doorPublic() []byte { return k.door[ed25519.SeedSize:] }

func mac(key, message []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(message)
	return h.Sum(nil)
}
