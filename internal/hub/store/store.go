// Package store keeps a hub's bundles. The zips are the truth. SQLite holds an
// index that can be rebuilt from them, and what they lack: testers, who sent
// what, and marks.
package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/files/private"
)

// ErrNotFound is for a bundle, incident, bug or tester that the store does not have.
var ErrNotFound = errors.New("not found")

// BadInput is a request that cannot be met, worded for whoever made it.
type BadInput string

func (b BadInput) Error() string { return string(b) }

// Config says where a store lives.
type Config struct {
	Dir string
	// Blobs keeps the zips; nil means Dir/bundles.
	Blobs Blobs
	// Reindex discards the index and reads every zip again.
	Reindex bool
	Log     *zap.Logger
}

// Store is safe for concurrent use.
type Store struct {
	db       *database
	lock     *sql.DB
	blobs    Blobs
	incoming string
	log      *zap.Logger
	// The bundles that report one incident change under one of these.
	incidentLocks [256]sync.Mutex
	// Unpacking and diffing need much memory, so few run at once.
	unpacking chan struct{}
	analysing sync.Mutex
}

// Open migrates the database and brings the index in line with the zips.
func Open(config Config) (*Store, error) {
	if err := private.MkdirAll(config.Dir); err != nil {
		return nil, err
	}
	lock, err := lockFolder(config.Dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		lock: lock, blobs: config.Blobs, log: cmp.Or(config.Log, zap.NewNop()),
		incoming: filepath.Join(config.Dir, "incoming"), unpacking: make(chan struct{}, 4),
	}
	if s.blobs == nil {
		s.blobs = folder(filepath.Join(config.Dir, "bundles"))
	}
	path := filepath.Join(config.Dir, "hub.db")
	if s.db, err = openDatabase(path); err != nil {
		lock.Close()
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	s.dropUnfinishedUploads()
	if config.Reindex {
		err = s.clearIndex()
	}
	if err == nil {
		err = s.reconcile()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close must come after every other call has returned.
func (s *Store) Close() error { return errors.Join(s.db.close(), s.lock.Close()) }

func (s *Store) lockIncident(id string) (unlock func()) {
	lock := &s.incidentLocks[byte(crc32.ChecksumIEEE([]byte(id)))]
	lock.Lock()
	return lock.Unlock
}

func (s *Store) clearIndex() error {
	return s.db.write(recoverable, func(t *transaction) {
		t.exec("INSERT OR IGNORE INTO former_incidents SELECT id, incident FROM bundles")
		for _, table := range []string{"listings", "incidents", "bundles", "bug_counts", "hour_counts", "trait_counts"} {
			t.exec("DELETE FROM " + table)
		}
		t.exec("UPDATE totals SET bundles = 0, bytes = 0")
	})
}

// reconcile indexes the zips that the index lacks and forgets those that are gone.
func (s *Store) reconcile() error {
	ids, err := list(s.db, itself[string], "SELECT id FROM bundles")
	if err != nil {
		return err
	}
	unseen := make(map[string]bool, len(ids))
	for _, id := range ids {
		unseen[id] = true
	}
	var unindexed []indexed
	err = s.blobs.Each(func(id string) error {
		if !unseen[id] {
			unindexed = append(unindexed, indexed{id: id, received: s.arrival(id)})
		}
		delete(unseen, id)
		return nil
	})
	if err != nil {
		return err
	}
	for id := range unseen {
		if err := s.unindex(id); err != nil {
			return err
		}
	}
	slices.SortFunc(unindexed, byArrival) // The first desync to arrive has the id that it reports.
	for i, row := range unindexed {
		if i%5000 == 0 {
			s.log.Info("indexing zips", zap.Int("done", i), zap.Int("of", len(unindexed)))
		}
		if err := s.indexStored(row); errors.Is(err, bundle.ErrInvalid) {
			s.log.Warn("a stored zip is damaged and stays out of the index", zap.String("bundle", row.id), zap.Error(err))
		} else if err != nil {
			return err
		}
	}
	return s.db.write(recoverable, func(t *transaction) { t.exec("DELETE FROM former_incidents") })
}

// arrival is when a zip came: as noted with its sender, or else by its file.
func (s *Store) arrival(id string) time.Time {
	received, err := first(list(s.db, func(at *time.Time) []any { return []any{asTime(at)} }, "SELECT received FROM senders WHERE bundle = ?", id))
	if err != nil {
		if blob, err := s.blobs.Open(id); err == nil { // Else indexing it will fail, and say why.
			defer blob.Close()
			return blob.Stored
		}
	}
	return received
}

func (s *Store) indexStored(row indexed) error {
	zip, err := s.OpenBundle(row.id)
	if err != nil {
		return err
	}
	defer zip.Close()
	row.size, row.summary = zip.Blob.Size, s.summarize(zip.Bundle, row.received)
	if row.fingerprint, err = fingerprint(zip.Blob, row.size); err != nil {
		return err
	}
	err = s.db.readers.QueryRow("SELECT "+senderName+", "+formerIncident+" FROM (SELECT ? AS id) AS b "+senderJoin, row.id).Scan(&row.tester, &row.former)
	if err == nil {
		_, err = s.index(row, nil)
	}
	return err
}

// Zip is a stored bundle, open for reading. Close it.
type Zip struct {
	*bundle.Bundle
	Blob *Blob
}

// Close closes the blob.
func (z *Zip) Close() error { return z.Blob.Close() }

// OpenBundle opens a stored bundle.
func (s *Store) OpenBundle(id string) (*Zip, error) {
	blob, err := s.blobs.Open(id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	read, err := bundle.Read(blob, blob.Size)
	if err != nil {
		return nil, errors.Join(err, blob.Close())
	}
	return &Zip{read, blob}, nil
}

// Totals says how much is stored.
func (s *Store) Totals() (bundles, bytes int64, err error) {
	err = s.db.readers.QueryRow("SELECT bundles, bytes FROM totals").Scan(&bundles, &bytes)
	return bundles, bytes, err
}

// Retention bounds the store. A zero limit is no limit.
type Retention struct {
	MaxAge   time.Duration
	MaxBytes int64
}

// PruneOne removes the oldest bundle if the store is beyond a limit, and reports
// whether it did. The last bundle is never removed for lack of space.
func (s *Store) PruneOne(now time.Time, limits Retention) (bool, error) {
	var id string
	var received time.Time
	var count, bytes int64
	err := s.db.readers.QueryRow("SELECT id, received, totals.bundles, bytes FROM bundles, totals ORDER BY received LIMIT 1").
		Scan(&id, asTime(&received), &count, &bytes)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	tooOld := limits.MaxAge > 0 && now.Sub(received) > limits.MaxAge
	tooMuch := limits.MaxBytes > 0 && bytes > limits.MaxBytes && count > 1
	if err != nil || !tooOld && !tooMuch {
		return false, err
	}
	err = s.unindex(id)
	return err == nil, err
}
