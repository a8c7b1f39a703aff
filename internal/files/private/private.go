// Package private keeps files from other users on Windows too, where a mode of 0700 means nothing.
package private

import (
	"os"
	"path/filepath"
)

// MkdirAll makes folders that only this user can enter, as far as their file
// system knows of users. Those that exist stay as they are.
func MkdirAll(path string) error {
	_, missing := os.Stat(path)
	if parent := filepath.Dir(path); missing != nil && parent != path {
		_ = MkdirAll(parent) // its failure shows below
	}
	err := os.MkdirAll(path, 0o700)
	if err == nil && missing != nil {
		_ = Restrict(path) // FAT has no owners
	}
	return err
}
