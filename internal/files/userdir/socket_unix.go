//go:build unix

package userdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxSocketPath is the longest path of a Unix socket on this system.
const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// DefaultSocket returns a fresh address, in the form of --socket, within a
// folder that only this user can enter.
func DefaultSocket() (string, error) {
	name := fmt.Sprintf("%d-%s.sock", os.Getpid(), strings.ToLower(rand.Text()[:6]))
	var problems []error
	for _, base := range []string{os.Getenv("XDG_RUNTIME_DIR"), os.TempDir(), "/tmp"} {
		path := filepath.Join(base, fmt.Sprintf("wsxd-%d", os.Getuid()), name)
		if !filepath.IsAbs(base) || len(path) > maxSocketPath {
			continue
		}
		err := makePrivate(filepath.Dir(path))
		if err == nil {
			return "unix:" + path, nil
		}
		problems = append(problems, err)
	}
	return "", fmt.Errorf("no private folder for the game's socket; name one with --socket: %w", errors.Join(problems...))
}

// makePrivate refuses a folder that another user put there first.
func makePrivate(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Getuid() {
		return fmt.Errorf("%s is not a folder of this user's", dir)
	}
	return os.Chmod(dir, 0o700)
}
