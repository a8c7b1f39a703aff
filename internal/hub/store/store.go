// Package store keeps a hub's bundles. The zips are the truth. A database holds an
// index that can be rebuilt from them, and what they lack: testers, who sent
// what, marks, and where old signatures lead.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/private"
	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/index"
)

// ErrNotFound is for a bundle, incident, bug or tester that the store does not have.
var ErrNotFound = errors.New("not found")

// BadInput is a request that cannot be met, worded for whoever made it.
type BadInput string

func (b BadInput) Error() string { return string(b) }

// Config says where a store lives.
type Config struct {
	Dir string
	// Database is the URL of a PostgreSQL that other hubs may share; empty means Dir/hub.db.
	Database string
	// Blobs keeps the zips; nil means Dir/bundles.
	Blobs blobs.Store
	// Retention says what Open may delete if a full disk leaves no other way to start,
	// and for how long the sender of a lost zip is kept.
	Retention Retention
	// Reindex discards the index and reads every zip again.
	Reindex bool
	// Events queues new and reopened bugs for TakeEvent.
	Events bool
	// Patience is how long Open may index and regroup before it leaves the rest to CatchUp. Zero is no limit.
	Patience time.Duration
	Log      *zap.Logger
}

// Store is safe for concurrent use.
type Store struct {
	db    index.Index
	blobs blobs.Store
	// doubtsBlobs is set where the zips may be another hub's, or none.
	doubtsBlobs      bool
	claimed, wasFull atomic.Bool
	reserve          reserve
	maxAge           time.Duration
	// incoming and unpacked are the folders of uploads that are under way.
	incoming, unpacked string
	log                *zap.Logger
	// Unpacking and diffing need much memory, so few run at once.
	unpacking chan struct{}
	analysing sync.Mutex
	// unindexed are the zips that CatchUp has yet to index, in order of arrival.
	unindexed []arrival

	wantsEvents   bool
	droppedEvents atomic.Int64
	// listed says that Open has just found those.
	listed bool
}

// Open migrates the database and brings the index in line with the zips.
func Open(ctx context.Context, config Config) (_ *Store, err error) {
	if err := private.MkdirAll(config.Dir); err != nil {
		return nil, err
	}
	s := &Store{
		blobs: config.Blobs, doubtsBlobs: !config.Reindex && (config.Database != "" || config.Blobs != nil), log: cmp.Or(config.Log, zap.NewNop()), wantsEvents: config.Events,
		incoming: filepath.Join(config.Dir, "incoming"), unpacked: filepath.Join(config.Dir, "unpacking"), unpacking: make(chan struct{}, 4),
		maxAge: config.Retention.MaxAge,
	}
	if own := filepath.Join(config.Dir, "bundles"); s.blobs == nil && config.Database == "" {
		s.blobs = blobs.Folder(own)
	} else if s.blobs == nil { // It is not beside the database, so it has to be claimed.
		if s.blobs, err = blobs.New(blobs.Config{Location: own}); err != nil {
			return nil, err
		}
	}
	if err := s.openMakingRoom(ctx, config); err != nil {
		return nil, err
	}
	s.dropUnfinishedUploads()
	if err := s.start(ctx, config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close must come after every other call has returned.
func (s *Store) Close() error {
	_ = s.keepReserve(context.Background()) // If it was given up, the next start will need it.
	return s.db.Close()
}

// Zip is a stored bundle, open for reading. Close it.
type Zip struct {
	*bundle.Bundle
	Blob *blobs.Blob
}

// Close closes the blob.
func (z *Zip) Close() error { return z.Blob.Close() }

// OpenBundle opens a stored bundle.
func (s *Store) OpenBundle(ctx context.Context, id string) (*Zip, error) {
	blob, err := s.blobs.Open(ctx, id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("zip %s: %w", id, err)
	}
	read, err := bundle.Read(blob, blob.Size)
	if err != nil {
		return nil, errors.Join(cmp.Or(blob.Err(), err), blob.Close())
	}
	return &Zip{read, blob}, nil
}

// Totals says how much is stored.
func (s *Store) Totals(ctx context.Context) (bundles, bytes int64, err error) {
	err = s.db.Query(ctx, func(row index.Row) error { return row.Scan(&bundles, &bytes) }, "SELECT bundles, bytes FROM totals")
	return bundles, bytes, err
}

// Retention bounds the store. A zero limit is no limit.
type Retention struct {
	MaxAge   time.Duration
	MaxBytes int64
}

// exceeded reports whether the oldest of so many bundles must go.
func (r Retention) exceeded(age time.Duration, count, bytes int64) bool {
	return r.MaxAge > 0 && age > r.MaxAge || r.MaxBytes > 0 && bytes > r.MaxBytes && count > 1
}

// PruneOne removes the oldest bundle if the store is beyond a limit, and reports
// whether it did. The last bundle is never removed for lack of space.
func (s *Store) PruneOne(ctx context.Context, now time.Time, limits Retention) (removed bool, err error) {
	s.pruneAhead(ctx, now, limits)
	for fullBefore := false; ; {
		removed, err = s.pruneOldest(ctx, now, limits)
		if index.IsFull(err) && !fullBefore { // That has freed the reserve.
			fullBefore = true
			s.pruneAhead(ctx, now, limits)
		} else if !errors.Is(err, ErrNotFound) { // Else another hub was quicker.
			return removed, err
		}
	}
}

func (s *Store) pruneOldest(ctx context.Context, now time.Time, limits Retention) (bool, error) {
	var id string
	var received time.Time
	var count, bytes int64
	err := s.db.Query(ctx, func(row index.Row) error { return row.Scan(&id, asTime(&received), &count, &bytes) },
		"SELECT id, received, t.bundles, t.bytes FROM (SELECT id, received FROM bundles ORDER BY received, id LIMIT 1) AS oldest, totals t")
	if id == "" {
		return false, err
	}
	if err != nil || !limits.exceeded(now.Sub(received), count, bytes) {
		return false, err
	}
	err = s.unindex(ctx, arrival{id, received}, forgetOrigin)
	return err == nil, err
}
