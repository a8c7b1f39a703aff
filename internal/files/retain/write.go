// Package retain writes files whole and keeps a folder within an age and a size.
package retain

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/wsxd/wsxd/internal/files/private"
)

const tempPattern = ".wsxd-*.tmp"

// WriteNew makes path appear whole and synced, or not at all, readable only by
// the user. It never overwrites: if path exists, the error is fs.ErrExist.
func WriteNew(path string, write func(io.Writer) error) error {
	return writeThen(path, write, MoveNew, true)
}

// Replace is WriteNew for a file that may exist.
func Replace(path string, content []byte) error {
	return writeThen(path, writing(content), os.Rename, true)
}

// ReplaceUnsynced does not wait for the disk, so a power cut may lose or damage the file.
func ReplaceUnsynced(path string, content []byte) error {
	return writeThen(path, writing(content), os.Rename, false)
}

func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// Temp creates a file in dir that Prune removes if a crash leaves it behind.
func Temp(dir string) (*os.File, error) {
	if err := private.MkdirAll(dir); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, tempPattern)
	if err == nil {
		_ = private.Restrict(file.Name()) // FAT has no owners
	}
	return file, err
}

// TempDir is Temp for a folder.
func TempDir(dir string) (string, error) {
	if err := private.MkdirAll(dir); err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, tempPattern)
}

// IsTemp reports whether Temp made a file of this name.
func IsTemp(name string) bool {
	prefix, suffix, _ := strings.Cut(tempPattern, "*")
	return strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
}

// SyncDir makes the names in dir durable where the system offers that; Windows
// and some network file systems do not.
func SyncDir(dir string) {
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}

func writeThen(path string, write func(io.Writer) error, move func(from, to string) error, synced bool) error {
	temp, err := Temp(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	buffered := bufio.NewWriterSize(temp, 64<<10)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err == nil && synced {
		err = temp.Sync()
	}
	if err = errors.Join(err, temp.Close()); err != nil {
		return err
	}
	if err := move(temp.Name(), path); err != nil {
		return err
	}
	if synced {
		SyncDir(filepath.Dir(path))
	}
	return nil
}

// MoveNew gives a finished file its name, or fails with fs.ErrExist. The old name may remain.
func MoveNew(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	if _, err := os.Lstat(to); err == nil {
		return &fs.PathError{Op: "create", Path: to, Err: fs.ErrExist}
	}
	// FAT and some shared folders have no hard links.
	return os.Rename(from, to)
}
