package store

import (
	"os"
	"path/filepath"
	"time"

	"github.com/wsxd/wsxd/internal/files/retain"
)

// abandonedAfter is longer than any upload may take.
const abandonedAfter = 3 * time.Hour

// Scratch makes a folder for one upload's files. The caller removes it, or else a later hub does.
func (s *Store) Scratch() (string, error) {
	if err := os.MkdirAll(s.unpacked, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.unpacked, "")
}

// dropUnfinishedUploads removes what a killed hub left. Hubs that share a database may share their folder too.
func (s *Store) dropUnfinishedUploads() {
	if s.db.Shared() {
		s.dropAbandoned(abandonedAfter)
	} else {
		s.dropAbandoned(0)
	}
}

// dropAbandoned reports whether it removed anything. An age of zero spares nothing.
func (s *Store) dropAbandoned(age time.Duration) (dropped bool) {
	for _, dir := range []string{s.incoming, s.unpacked} {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			info, err := file.Info()
			if err == nil && (dir == s.unpacked || retain.IsTemp(file.Name())) && (age == 0 || time.Since(info.ModTime()) > age) {
				dropped = os.RemoveAll(filepath.Join(dir, file.Name())) == nil || dropped
			}
		}
	}
	return dropped
}
