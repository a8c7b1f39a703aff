package store

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/wsxd/wsxd/internal/hub/index"
)

const (
	saltSize = 16
	keySize  = saltSize + sha256.Size
	// maxReplaced is how many earlier admin tokens are remembered.
	maxReplaced = 256
)

// ErrReplaced is for an admin token that another has taken the place of.
var ErrReplaced = errors.New("this admin token was replaced")

// AdminKey recognises the admin token: a random salt, then the token's HMAC-SHA-256 under it.
// Each change of the token makes a key that there never was before.
type AdminKey []byte

// NewAdminKey returns a key with a fresh salt.
func NewAdminKey(token string) AdminKey {
	salt := make([]byte, saltSize)
	rand.Read(salt)
	return saltedKey(salt, token)
}

func saltedKey(salt []byte, token string) AdminKey {
	mac := hmac.New(sha256.New, salt)
	mac.Write([]byte(token))
	return mac.Sum(salt[:saltSize:saltSize])
}

// Fits takes the same time for every wrong token of one length.
func (k AdminKey) Fits(token string) bool {
	return len(k) > saltSize && hmac.Equal(k, saltedKey(k[:saltSize], token))
}

// SetAdminToken makes it the token of all hubs. It writes nothing if it is that already. With
// onlyNew, a token that was replaced gets ErrReplaced, and the key in force is returned too.
func (s *Store) SetAdminToken(ctx context.Context, token string, onlyNew bool) (AdminKey, error) {
	key, err := s.OfferAdminToken(ctx, token)
	if err != nil || key.Fits(token) {
		return key, err
	}
	err = s.write(ctx, index.Mode{Lock: "admin"}, func(t *transaction) {
		secret := func(name string) []byte {
			return slices.Concat(read(t, itself[[]byte], "SELECT value FROM secrets WHERE name = ?", name)...)
		}
		// Of two hubs that start with one new token, the second must not end the first one's sessions.
		if key = secret("admin"); key.Fits(token) {
			return
		}
		replaced := secret("replaced admins")
		for old := range slices.Chunk(replaced, keySize) {
			if onlyNew && AdminKey(old).Fits(token) {
				t.refuse(ErrReplaced)
				return
			}
		}
		replaced = slices.Concat(key, replaced[:min(len(replaced), (maxReplaced-1)*keySize)])
		key = NewAdminKey(token)
		t.exec("UPDATE secrets SET value = ? WHERE name = 'admin'", []byte(key))
		t.exec("INSERT INTO secrets (name, value) VALUES ('replaced admins', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", replaced)
	})
	return key, err
}

// OfferAdminToken sets the token only if there is none, and returns the key in force.
func (s *Store) OfferAdminToken(ctx context.Context, token string) (AdminKey, error) {
	return s.offerSecret(ctx, "admin", NewAdminKey(token))
}

func (s *Store) secret(ctx context.Context, name string) ([]byte, error) {
	return first(list(ctx, s.db, itself[[]byte], "SELECT value FROM secrets WHERE name = ?", name))
}

// offerSecret returns the first value that any hub has offered.
func (s *Store) offerSecret(ctx context.Context, name string, value []byte) ([]byte, error) {
	if kept, err := s.secret(ctx, name); !errors.Is(err, ErrNotFound) {
		return kept, err
	}
	err := s.write(ctx, index.Mode{}, func(t *transaction) {
		t.exec("INSERT INTO secrets (name, value) VALUES (?, ?) ON CONFLICT DO NOTHING", name, value)
	})
	if err != nil {
		return nil, err
	}
	return s.secret(ctx, name)
}
