package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"go.uber.org/zap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/hub/store"
)

// AdminTokenIn returns the token kept in a hub's folder, making one up at the first start.
func AdminTokenIn(dir string) (token, path string, err error) {
	path = filepath.Join(dir, "admin-token")
	if token, err = ReadAdminToken(dir); err == nil { // The disk may be too full to try a new one.
		return token, path, nil
	}
	err = retain.WriteNew(path, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, rand.Text())
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", path, err
	}
	token, err = ReadAdminToken(dir)
	return token, path, err
}

// ReadAdminToken returns the token that AdminTokenIn made up.
func ReadAdminToken(dir string) (string, error) {
	content, err := os.ReadFile(filepath.Join(dir, "admin-token"))
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	token := strings.TrimSpace(string(content))
	if err == nil && (token == "" || !utf8.ValidString(token) || strings.Contains(token, "\x00")) {
		return "", errors.New("the file admin-token is empty or not in UTF-8; save it as that, or delete it to get a new token")
	}
	return token, err
}

// settleAdminToken gives all hubs of a database one admin token: the last new
// one that any was started with, or else the first that one made up.
func (h *Hub) settleAdminToken(ctx context.Context) (key store.AdminKey, err error) {
	token, dir := h.config.AdminToken, h.config.Store.Dir
	if token == "" {
		_, absent := ReadAdminToken(dir)
		var path string
		if token, path, err = AdminTokenIn(dir); err != nil {
			return nil, fmt.Errorf("cannot keep an admin token in %s: %w", dir, err)
		}
		if h.shared() {
			if key, err = h.store.OfferAdminToken(ctx, token); err != nil {
				return nil, err
			}
		}
		switch {
		case key == nil || key.Fits(token):
			h.log.Info("sign in with the admin token", zap.String("file", path))
		case absent != nil:
			h.log.Info("sign in with the admin token that another hub made up or was given; --admin-token sets a new one for all")
			_ = os.Remove(path) // it opens nothing, and would mislead
			return key, nil
		default:
			h.log.Warn("this file's admin token is not the database's, which another hub made up or was given; --admin-token sets a new one for all", zap.String("file", path))
			return key, nil
		}
	}
	// A hub that restarts with its old settings must not bring back a token that may have leaked.
	switch key, err = h.store.SetAdminToken(ctx, token, h.shared()); {
	case errors.Is(err, store.ErrReplaced):
		h.log.Warn("this --admin-token was replaced and opens nothing; sign in with the present one, or start a hub with one that was never used")
		return key, nil
	case err != nil && !h.shared():
		// A hub on a full disk must start, to make room.
		h.log.Warn("cannot note the admin token, so sessions will end with this hub", zap.Error(err))
		return store.NewAdminKey(token), nil
	}
	return key, err
}

func (h *Hub) adminKey() store.AdminKey { return *h.admin.Load() }

// adminTokenDir is the hub's folder if its admin token is kept there, and else empty.
func (h *Hub) adminTokenDir() string {
	if kept, err := ReadAdminToken(h.config.Store.Dir); err != nil || !h.adminKey().Fits(kept) {
		return ""
	}
	dir, _ := filepath.Abs(h.config.Store.Dir)
	return dir
}
