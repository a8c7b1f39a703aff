// Package content hashes a game's data files, and finds those in which machines differ.
package content

import (
	"cmp"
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

	"golang.org/x/text/unicode/norm"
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
	w := walker{set: Set{}}
	for _, path := range paths {
		root, err := filepath.EvalSymlinks(path)
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, path)
			continue
		}
		if err == nil {
			root, err = filepath.Abs(root)
		}
		if err == nil {
			err = w.walk(ctx, filepath.Base(path), root, nil)
		}
		if err != nil {
			return nil, missing, err
		}
	}
	return w.set, missing, nil
}

type walker struct {
	set Set
	// seen counts folders too, since links can make more of them than a disk holds.
	seen int
}

// walk takes a path without links, and the folders by which it was reached. It passes
// over what is neither file nor folder, such as a pipe, which might never end.
func (w *walker) walk(ctx context.Context, name, path string, above []string) error {
	if w.seen++; w.seen > maxFiles {
		return fmt.Errorf("there are more than %d files and folders; name fewer", maxFiles)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return w.set.add(ctx, name, path)
	case !info.IsDir() && above == nil:
		return fmt.Errorf("%s is neither a file nor a folder", path)
	case !info.IsDir() || slices.ContainsFunc(above, func(folder string) bool { return holds(path, folder) }):
		return nil
	}
	entries, err := os.ReadDir(path)
	if name += "/"; above == nil {
		name = ""
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		if inner, ok := follow(path, entries[i]); ok {
			err = cmp.Or(w.walk(ctx, name+entries[i].Name(), inner, append(above, path)), ctx.Err())
		}
	}
	return err
}

// follow resolves a link, since another machine may have a copy in its place. It is false for litter and for a link to nowhere.
func follow(folder string, entry fs.DirEntry) (path string, ok bool) {
	path = filepath.Join(folder, entry.Name())
	if slices.Contains(litter, strings.ToLower(entry.Name())) {
		return "", false
	} else if entry.IsDir() || entry.Type().IsRegular() {
		return path, true
	}
	target, err := filepath.EvalSymlinks(path)
	return cmp.Or(target, path), err == nil || errors.Is(err, fs.ErrPermission)
}

func holds(folder, path string) bool {
	within, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(within)
}

func idOf(name string) uint64 {
	digest := sha256.Sum256([]byte(name))
	return binary.LittleEndian.Uint64(digest[:])
}

func (s Set) add(ctx context.Context, name, path string) error {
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
	name = norm.NFC.String(strings.ToLower(name)) // macOS may spell accents apart
	id := idOf(name)
	// Files of one name in several folders count as one.
	s[id] = File{Name: name, ID: id, Hash: s[id].Hash + binary.LittleEndian.Uint64(digest.Sum(nil))}
	return ctx.Err()
}
