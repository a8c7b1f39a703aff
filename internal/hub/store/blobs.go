package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/files/retain"
)

// Blobs keeps the zips, each under its SHA-256 in hex. It is all that the store
// asks of a disk or of an object storage.
type Blobs interface {
	// Put takes over a closed local file. Once it returns, the blob survives a power cut.
	Put(id, localFile string) error
	// Open fails with fs.ErrNotExist for an unknown id.
	Open(id string) (*Blob, error)
	// Delete accepts an unknown id.
	Delete(id string) error
	// Each visits every id, and stops at visit's first error.
	Each(visit func(id string) error) error
}

// Blob is an open zip. Close it.
type Blob struct {
	io.ReaderAt
	io.Closer
	Size   int64
	Stored time.Time
}

var blobID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// folder keeps blobs as <first two digits>/<id>.zip.
type folder string

func (f folder) path(id string) string { return filepath.Join(string(f), id[:2], id+".zip") }

func (f folder) Put(id, localFile string) error {
	file, err := os.OpenFile(localFile, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	shard := filepath.Dir(f.path(id))
	if _, err := os.Stat(shard); err != nil {
		if err := os.MkdirAll(shard, 0o700); err != nil {
			return err
		}
		retain.SyncDir(string(f))
		retain.SyncDir(filepath.Dir(string(f)))
	}
	if err := os.Rename(localFile, f.path(id)); err != nil {
		return err
	}
	retain.SyncDir(shard)
	return nil
}

func (f folder) Open(id string) (*Blob, error) {
	if !blobID.MatchString(id) {
		return nil, fs.ErrNotExist
	}
	file, err := os.Open(f.path(id))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Blob{ReaderAt: file, Closer: file, Size: info.Size(), Stored: info.ModTime()}, nil
}

func (f folder) Delete(id string) error {
	if err := os.Remove(f.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f folder) Each(visit func(id string) error) error {
	shards, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, shard := range shards {
		if len(shard.Name()) != 2 {
			continue
		}
		files, err := os.ReadDir(filepath.Join(string(f), shard.Name()))
		if err != nil {
			return err
		}
		for _, file := range files {
			if id, isZip := strings.CutSuffix(file.Name(), ".zip"); isZip && blobID.MatchString(id) && id[:2] == shard.Name() {
				if err := visit(id); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
