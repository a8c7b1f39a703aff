// Package blobs keeps a hub's zips, each under its SHA-256, in a folder or an S3 bucket.
// Both have one layout, ab/abcd….zip, so any tool that copies files can back them up.
package blobs

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wsxd/wsxd/internal/lazy"
)

var (
	// ErrUnavailable marks a failure of the store, which says nothing about any zip.
	ErrUnavailable = errors.New("the store of bundles is unavailable")
	// ErrMisconfigured is an ErrUnavailable that waiting will not end: a missing bucket, or refused keys.
	ErrMisconfigured error = &lazy.Error{Make: func() error { return ErrUnavailable }}
	// ErrUnclaimed is an ErrUnavailable for a store that answers, but lacks the mark of Claim.
	ErrUnclaimed error = &lazy.Error{Make: func() error { return ErrUnavailable }}
)

// Store is safe for concurrent use, also by several hubs. Only fs.ErrNotExist says that a zip is not there.
type Store interface {
	// Put stores a closed local file, and may take it away. Once it returns, the blob is as durable as the store makes it.
	Put(ctx context.Context, id, localFile string) error
	// Open's context also covers the reads.
	Open(ctx context.Context, id string) (*Blob, error)
	Stat(ctx context.Context, id string) (Info, error)
	// Delete accepts an unknown id.
	Delete(ctx context.Context, id string) error
	// Each visits every blob, and stops at visit's first error.
	Each(ctx context.Context, visit func(Info) error) error
	// Sweep removes what is left of each Put that broke off before that time.
	Sweep(ctx context.Context, before time.Time) error
	// Claim marks the store as a hub's. Without the mark it takes no zip and calls
	// none gone, since a disk that is not mounted looks just like an empty one.
	Claim(ctx context.Context) error
	// Check reports whether the store answers and is claimed.
	Check(ctx context.Context) error
	// String says where the store is, without credentials.
	String() string
}

// Info describes a blob.
type Info struct {
	ID     string
	Size   int64
	Stored time.Time
}

// Blob is an open zip. Close it.
type Blob struct {
	Info
	content interface {
		io.ReaderAt
		io.Closer
	}
	failure atomic.Pointer[error]
}

// ReadAt fails with an *fs.PathError if the store does, so that readers of zips do not take it for damage.
func (b *Blob) ReadAt(p []byte, offset int64) (int, error) {
	n, err := b.content.ReadAt(p, offset)
	if errors.Is(err, ErrUnavailable) {
		failure := err
		b.failure.CompareAndSwap(nil, &failure)
	}
	return n, err
}

// Err is the first failure of the store during a read. Whoever makes do without
// an entry that cannot be read must ask for it before keeping the result.
func (b *Blob) Err() error {
	if failure := b.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Close releases the blob.
func (b *Blob) Close() error { return b.content.Close() }

// markName is the empty file that Claim writes.
const markName = "wsxd-hub"

func isID(id string) bool { return len(id) == 64 && strings.Trim(id, "0123456789abcdef") == "" }

func nameOf(id string) string { return id[:2] + "/" + id + ".zip" }

// idOf is empty for a name that is not a blob's.
func idOf(name string) string {
	_, file, _ := strings.Cut(name, "/")
	if id := strings.TrimSuffix(file, ".zip"); isID(id) && name == nameOf(id) {
		return id
	}
	return ""
}
