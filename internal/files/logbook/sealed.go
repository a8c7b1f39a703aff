package logbook

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/wsxd/wsxd/internal/files/retain"
)

// A game may put a secret into what is recorded, so an export must know the
// launch's secrets. They are sealed under a key that lies outside the logs
// folder, which people do pass around.
func keyPath(folder string) string { return filepath.Join(folder, "..", "..", "export.key") }

func seal(folder string, secrets []string) ([]byte, error) {
	key, err := os.ReadFile(keyPath(folder))
	if err != nil {
		err = retain.WriteNew(keyPath(folder), func(w io.Writer) error {
			_, err := io.CopyN(w, rand.Reader, chacha20poly1305.KeySize)
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		key, _ = os.ReadFile(keyPath(folder))
	}
	cipher, err := chacha20poly1305.NewX(key)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it", keyPath(folder))
	}
	nonce := make([]byte, chacha20poly1305.NonceSizeX)
	_, _ = rand.Read(nonce)
	text, err := json.Marshal(secrets)
	return cipher.Seal(nonce, nonce, text, nil), err
}

// Secrets returns the secrets that the launch knew.
func (l *Launch) Secrets() (secrets []string, err error) {
	const nonceSize = chacha20poly1305.NonceSizeX
	if len(l.Sealed) < nonceSize {
		return nil, nil
	}
	key, _ := os.ReadFile(keyPath(l.folder))
	cipher, err := chacha20poly1305.NewX(key)
	var text []byte
	if err == nil {
		text, err = cipher.Open(nil, l.Sealed[:nonceSize], l.Sealed[nonceSize:], nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is missing or has changed, so the launch's secrets cannot be removed from its files; play once more", keyPath(l.folder))
	}
	err = json.Unmarshal(text, &secrets)
	return secrets, err
}
