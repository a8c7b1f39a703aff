// Package content hashes a game's data files, and finds those in which machines differ.
package content

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxFiles = 200_000

// litter is what systems and tools leave in folders.
var litter = []string{".git", ".svn", ".ds_store", "thumbs.db", "desktop.ini"}

// File is one data file. Its Name is in lower case, and its ID is a hash of that.
type File struct {
	Name string `json:"name"`
	ID   uint64 `json:"id"`
	Hash uint64 `json:"hash"`
}

// Set is one machine's files, by ID.
type Set map[uint64]File

// Read hashes files, and those within folders. Names leave out the folder that was
// given, since each machine has its own. A missing path is one that this machine
// lacks; after any other error there is no set, since it would look like a difference.
func Read(ctx context.Context, paths []string) (set Set, missing []string, err error) {
	set = Set{}
	for _, path := range paths {
		root, err := filepath.EvalSymlinks(path)
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, path)
			continue
		}
		if err == nil {
			err = set.walk(ctx, root, filepath.Base(path))
		}
		if err != nil {
			return nil, missing, err
		}
	}
	return set, missing, nil
}

func (s Set) walk(ctx context.Context, root, base string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, path) // it lies within
		switch skipped := path != root && slices.Contains(litter, strings.ToLower(filepath.Base(path))); {
		case skipped && entry.IsDir():
			return fs.SkipDir
		case skipped:
			return nil
		case err != nil || entry.IsDir():
			return err
		case len(s) >= maxFiles:
			return fmt.Errorf("there are more than %d files; name fewer", maxFiles)
		case path == root:
			name = base
		}
		return s.add(ctx, strings.ToLower(filepath.ToSlash(name)), path)
	})
}

// add follows a link to a file. It passes over all else, such as a pipe, which might never end.
func (s Set) add(ctx context.Context, name, path string) error {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return err
	}
	nameDigest := sha256.Sum256([]byte(name))
	id := binary.LittleEndian.Uint64(nameDigest[:])
	// Files of one name in several folders count as one.
	s[id] = File{Name: name, ID: id, Hash: s[id].Hash + binary.LittleEndian.Uint64(digest.Sum(nil))}
	return ctx.Err()
}
