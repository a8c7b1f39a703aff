package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/index"
)

// IsFull reports whether an error comes of a full disk.
func IsFull(err error) bool { return index.IsFull(err) || blobs.IsFull(err) }

const (
	// The reserve grows in steps, by more for each bundle than that adds to the database.
	reserveStep      = 256 << 10
	reservePerBundle = 32 << 10
	maxReserve       = 8 << 20
)

// reserve is a file that keeps room for SQLite, which needs some even to open or to delete.
// It is given up when the disk is full, and no upload is taken until it is back.
type reserve struct {
	// path is empty for a hub on PostgreSQL, which needs none.
	path string
	mu   sync.Mutex
}

func (s *Store) keepReserve(ctx context.Context) error {
	if s.reserve.path == "" {
		return nil
	}
	bundles, _, err := s.Totals(ctx)
	if err != nil {
		return err
	}
	return s.reserve.growFor(s.db, bundles)
}

func (r *reserve) growFor(db index.Index, bundles int64) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var size int64
	if info, err := os.Stat(r.path); err == nil {
		size = info.Size()
	}
	lacking := min(maxReserve, (bundles*reservePerBundle/reserveStep+1)*reserveStep) - size
	if lacking <= 0 {
		return nil
	}
	index.EmptyLog(db) // It may hold all the room that pruning has made, and nothing else would take that from it.
	defer func() { index.KeepLogShort(db, err != nil) }()
	file, err := os.OpenFile(r.path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, lacking) // Some file systems would pack zeros.
	return errors.Join(err, file.Close())         // A part of it is better than none.
}

// release reports whether there was any.
func (r *reserve) release(db index.Index) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	index.KeepLogShort(db, true)
	return r.path != "" && os.Remove(r.path) == nil
}

// openMakingRoom opens the index, on a full disk too. SQLite has locked the folder before it runs out of room.
func (s *Store) openMakingRoom(ctx context.Context, config Config) (err error) {
	if config.Database == "" {
		s.reserve.path = filepath.Join(config.Dir, "hub.reserve")
	}
	for {
		if s.db, err = openIndex(ctx, config); err == nil {
			index.EmptyLog(s.db) // The reserve does not cover what migrations wrote.
			return nil
		} else if !index.IsFull(err) {
			return err
		}
		s.db = nil
		if !s.reserve.release(nil) && !s.dropAbandoned(0) && !s.deleteBeyond(ctx, time.Now(), config.Retention, maxReserve) {
			return errors.Join(err, errors.New("the disk is full; a smaller --max-size or --keep-days lets the hub make room"))
		}
	}
}

// noteFull gives SQLite the room to go on after a write that found none.
func (s *Store) noteFull() {
	s.reserve.release(s.db)
	index.EmptyLog(s.db)
	s.wasFull.Store(true)
}

// pruneAhead deletes, once the disk was full, the zips that pruning would come to. Pruning itself
// needs room for each one's transaction, and does not count zips that could not be indexed.
func (s *Store) pruneAhead(ctx context.Context, now time.Time, limits Retention) {
	if s.wasFull.Swap(false) && s.deleteBeyond(ctx, now, limits, math.MaxInt64) {
		index.EmptyLog(s.db) // Or the log would take the new room, and never fit into the database.
	}
}

// deleteBeyond deletes the oldest zips while they are beyond a limit, until it has freed
// enough, and reports whether it deleted any. It writes nothing, and works without the index.
func (s *Store) deleteBeyond(ctx context.Context, now time.Time, limits Retention, enough int64) bool {
	if _, onThisDisk := s.blobs.(blobs.Folder); !onThisDisk {
		return false
	}
	var zips []blobs.Info
	var total, freed int64
	err := s.blobs.Each(ctx, func(zip blobs.Info) error {
		if s.db != nil {
			arrived, err := s.arrivalOf(ctx, zip)
			if zip.Stored = arrived.received; err != nil {
				return err
			}
		}
		zips, total = append(zips, zip), total+zip.Size
		return nil
	})
	slices.SortFunc(zips, func(a, b blobs.Info) int { return a.Stored.Compare(b.Stored) })
	for ; err == nil && len(zips) > 0 && freed < enough && limits.exceeded(now.Sub(zips[0].Stored), int64(len(zips)), total-freed); zips = zips[1:] {
		if err = s.blobs.Delete(ctx, zips[0].ID); err == nil {
			freed += zips[0].Size
		}
	}
	if freed > 0 || err != nil {
		s.log.Warn("the disk is full, so old zips were removed ahead of the index", zap.Int64("bytes", freed), zap.Error(err))
	}
	return freed > 0
}
