package blobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"
)

const (
	defaultPatience = 10 * time.Second
	// slowestRate, in bytes a second, gives a large Put more time.
	slowestRate = 1 << 20
	// maxCalls bounds the calls that run, among them those that a dead mount never lets go.
	maxCalls = 256
)

// backend is a folder or a bucket, without the caution that remote adds.
type backend interface {
	Put(ctx context.Context, id, localFile string) error
	Open(ctx context.Context, id string) (*Blob, error)
	Stat(ctx context.Context, id string) (Info, error)
	Delete(ctx context.Context, id string) error
	Sweep(ctx context.Context, before time.Time) error
	String() string
	// walk also visits what is no blob, with an empty ID.
	walk(ctx context.Context, visit func(Info) error) error
	writeMark(ctx context.Context) error
	findMark(ctx context.Context) error
}

func blobsOnly(visit func(Info) error) func(Info) error {
	return func(info Info) error {
		if info.ID == "" {
			return nil
		}
		return visit(info)
	}
}

// remote is a store that can hang, or be away while it seems empty.
type remote struct {
	backend  backend
	patience time.Duration
	calls    chan struct{}
	// hung is when a call last ran out of time. For a moment after that calls fail at once,
	// or else each upload in a queue would wait its own turn.
	hung atomic.Pointer[time.Time]
	// claimed saves a bucket a request for each Put. Unlike a mount point, it is not replaced unnoticed.
	claimed atomic.Bool
}

func newRemote(patience time.Duration) *remote {
	return &remote{patience: cmp.Or(patience, defaultPatience), calls: make(chan struct{}, maxCalls)}
}

func (r *remote) String() string { return r.backend.String() }

func (r *remote) timedOut() error {
	return fmt.Errorf("%w: %s does not answer", ErrUnavailable, r)
}

func (r *remote) giveUp() error {
	r.hung.Store(new(time.Now()))
	return r.timedOut()
}

type outcome[T any] struct {
	value T
	err   error
}

// within waits for a call that moves about so many bytes. The call has a goroutine
// of its own, since one to a file system cannot be interrupted.
func within[T any](ctx context.Context, r *remote, bytes int64, call func(context.Context) (T, error)) (none T, _ error) {
	if hung := r.hung.Load(); hung != nil && time.Since(*hung) < r.patience/10 {
		return none, r.timedOut()
	}
	limited, cancel := context.WithTimeout(ctx, r.patience+time.Duration(bytes)*time.Second/slowestRate)
	defer cancel()
	done := make(chan outcome[T], 1)
	select {
	case r.calls <- struct{}{}:
		go func() {
			defer func() { <-r.calls }()
			value, err := call(limited)
			done <- outcome[T]{value, err}
		}()
	case <-limited.Done():
	}
	select {
	case result := <-done:
		if result.err == nil || limited.Err() == nil {
			return result.value, result.err
		}
	case <-limited.Done():
	}
	if ctx.Err() != nil {
		return none, failed(ctx.Err())
	}
	return none, r.giveUp()
}

func (r *remote) do(ctx context.Context, bytes int64, call func(context.Context) error) error {
	_, err := within(ctx, r, bytes, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}

func (r *remote) Claim(ctx context.Context) error {
	// Some servers would make a missing bucket for the mark.
	if err := r.Check(ctx); err != nil && !errors.Is(err, ErrUnclaimed) {
		return err
	}
	if err := r.do(ctx, 0, r.backend.writeMark); err != nil {
		return err
	}
	return r.Check(ctx)
}

func (r *remote) Check(ctx context.Context) error {
	err := r.do(ctx, 0, r.backend.findMark)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %s lacks the file %s that a hub leaves there; is it mounted?", ErrUnclaimed, r, markName)
	}
	_, isFolder := r.backend.(Folder)
	r.claimed.Store(err == nil && !isFolder)
	return err
}

// doubt lets an error say that a zip is not there, or not readable, only if the mark is.
func (r *remote) doubt(ctx context.Context, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return cmp.Or(r.Check(ctx), err)
	}
	return err
}

func (r *remote) change(ctx context.Context, bytes int64, call func(context.Context) error) error {
	if !r.claimed.Load() {
		if err := r.Check(ctx); err != nil {
			return err
		}
	}
	return r.do(ctx, bytes, call)
}

func (r *remote) Put(ctx context.Context, id, localFile string) error {
	info, err := os.Stat(localFile)
	if err != nil {
		return failed(err)
	}
	return r.change(ctx, info.Size(), func(ctx context.Context) error { return r.backend.Put(ctx, id, localFile) })
}

func (r *remote) Delete(ctx context.Context, id string) error {
	err := r.change(ctx, 0, func(ctx context.Context) error { return r.backend.Delete(ctx, id) })
	if errors.Is(err, fs.ErrNotExist) {
		return r.Check(ctx)
	}
	return err
}

func (r *remote) Sweep(ctx context.Context, before time.Time) error {
	return r.do(ctx, 0, func(ctx context.Context) error { return r.backend.Sweep(ctx, before) })
}

func (r *remote) Stat(ctx context.Context, id string) (Info, error) {
	info, err := within(ctx, r, 0, func(ctx context.Context) (Info, error) { return r.backend.Stat(ctx, id) })
	return info, r.doubt(ctx, err)
}

func (r *remote) Open(ctx context.Context, id string) (*Blob, error) {
	blob, err := within(ctx, r, 0, func(ctx context.Context) (*Blob, error) { return r.backend.Open(ctx, id) })
	if err != nil {
		return nil, r.doubt(ctx, err)
	}
	if object, ok := blob.content.(*object); ok {
		object.fetch = func(offset int64) (block, error) {
			return within(ctx, r, 0, func(ctx context.Context) (block, error) { return object.bucket.block(ctx, id, offset) })
		}
	}
	return blob, nil
}

// Each also lists an unclaimed store, and then fails: what it visited is there, but may not be all.
func (r *remote) Each(ctx context.Context, visit func(Info) error) error {
	walking, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := r.Check(ctx); err != nil && !errors.Is(err, ErrUnclaimed) {
		return err
	}
	found, done := make(chan Info), make(chan error, 1)
	go func() {
		done <- r.backend.walk(walking, func(info Info) error {
			select {
			case found <- info:
				return nil
			case <-walking.Done():
				return walking.Err()
			}
		})
	}()
	visit = blobsOnly(visit)
	for stalled := time.NewTimer(r.patience); ; stalled.Reset(r.patience) {
		select {
		case info := <-found:
			if err := visit(info); err != nil {
				return err
			}
		case err := <-done:
			if err != nil {
				return err
			}
			return r.Check(ctx)
		case <-ctx.Done():
			return ctx.Err()
		case <-stalled.C:
			return r.giveUp()
		}
	}
}
