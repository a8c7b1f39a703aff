package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/hub/index"
)

func (s *Store) start(ctx context.Context, config Config) (err error) {
	if !config.Reindex && (s.db.Shared() || config.Blobs != nil) {
		err = s.checkBlobs(ctx)
	}
	if err == nil {
		err = s.queueOutdated(ctx)
	}
	if err == nil && config.Reindex {
		err = s.clearIndex(ctx)
	}
	if err == nil && !s.db.Shared() {
		err = s.reconcile(ctx)
	}
	if err != nil || s.db.Shared() && config.Patience > 0 {
		return err
	}
	if config.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, config.Patience)
		defer cancel()
	}
	if err = s.CatchUp(ctx); errors.Is(err, ctx.Err()) || errors.Is(err, index.ErrHeld) {
		return nil
	}
	return err
}

// checkBlobs keeps a hub from starting with the index of other zips. A single zip may be missing since it was being pruned.
func (s *Store) checkBlobs(ctx context.Context) error {
	newest, err := list(ctx, s.db, itself[string], "SELECT id FROM bundles ORDER BY received DESC LIMIT 10")
	if err != nil || len(newest) < 2 {
		return err
	}
	for _, id := range newest {
		blob, err := s.blobs.Open(id)
		if err == nil {
			return blob.Close()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil // A store that is away proves nothing.
		}
	}
	return errors.New("the newest bundles of the database are not where this hub keeps its zips; give it the --blobs or --dir that has them, " +
		"or if they are lost, start once with --reindex")
}

// CatchUp indexes and regroups what is left, and forgets addresses that lead nowhere. The store
// serves meanwhile. It may be stopped at any point, and fails with index.ErrHeld while any hub is at it.
func (s *Store) CatchUp(ctx context.Context) error {
	if s.db.Shared() {
		s.dropUnfinishedUploads()
	}
	return s.db.TryHold(ctx, "catch up", func(ctx context.Context) (err error) {
		if s.db.Shared() {
			err = s.reconcile(ctx)
		}
		if err == nil {
			err = s.indexTheRest(ctx)
		}
		if err == nil {
			err = s.regroup(ctx)
		}
		if err == nil {
			err = s.sweep(ctx)
		}
		return err
	})
}

func (s *Store) indexTheRest(ctx context.Context) error {
	for ; len(s.unindexed) > 0; s.unindexed = s.unindexed[1:] {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if len(s.unindexed)%5000 == 0 {
			s.log.Info("indexing zips", zap.Int("left", len(s.unindexed)))
		}
		zip := s.unindexed[0]
		if err := s.indexStored(ctx, indexed{id: zip.id, received: zip.received}); err != nil && !isDamage(err) {
			return err
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			s.log.Warn("a stored zip cannot be read and stays out of the index", zap.String("bundle", zip.id), zap.Error(err))
		}
	}
	s.unindexed = nil
	return nil
}

func (s *Store) clearIndex(ctx context.Context) error {
	return s.write(index.Patient(ctx), recoverable, func(t *transaction) {
		t.exec("INSERT INTO former_incidents SELECT id, incident FROM bundles WHERE true ON CONFLICT DO NOTHING")
		for _, table := range []string{"listings", "incidents", "bundles", "bug_counts", "hour_counts", "trait_counts", "terms", "texts", "test_bugs"} {
			t.exec("DELETE FROM " + table)
		}
		t.exec("UPDATE totals SET bundles = 0, bytes = 0")
	})
}

// reconcile lists the zips that the index lacks. A hub that is alone also forgets those that are gone.
func (s *Store) reconcile(ctx context.Context) error {
	// Digests take half the memory of ids.
	keyOf := func(id string) (key [sha256.Size]byte) {
		_, _ = hex.AppendDecode(key[:0], []byte(id))
		return key
	}
	unseen := map[[sha256.Size]byte]int64{}
	err := s.db.Query(index.Patient(ctx), func(row index.Row) error {
		var id string
		var received int64
		err := row.Scan(&id, &received)
		unseen[keyOf(id)] = received
		return err
	}, "SELECT id, received FROM bundles")
	if err != nil {
		return err
	}
	var unindexed []arrival
	err = s.blobs.Each(func(id string) error {
		if _, known := unseen[keyOf(id)]; known {
			delete(unseen, keyOf(id))
			return ctx.Err()
		}
		zip, err := s.arrivalOf(ctx, id)
		unindexed = append(unindexed, zip)
		return err
	})
	if err != nil {
		return err
	}
	if s.db.Shared() { // Another hub may have pruned them, and this one may be looking in the wrong place.
		clear(unseen)
	}
	for key, received := range unseen {
		if err := s.unindex(ctx, arrival{hex.EncodeToString(key[:]), time.UnixMicro(received)}); err != nil {
			return err
		}
	}
	// The first desync to arrive has the id that it reports.
	slices.SortFunc(unindexed, func(a, b arrival) int { return cmp.Or(a.received.Compare(b.received), cmp.Compare(a.id, b.id)) })
	if s.unindexed = unindexed; len(unindexed) > 0 {
		s.log.Info("indexing zips", zap.Int("left", len(unindexed)))
	}
	return nil
}

// arrival is a zip, and when it came.
type arrival struct {
	id       string
	received time.Time
}

// arrivalOf goes by what was noted with the sender, or else by the zip's file.
func (s *Store) arrivalOf(ctx context.Context, id string) (arrival, error) {
	received, err := first(list(ctx, s.db, func(at *time.Time) []any { return []any{asTime(at)} }, "SELECT received FROM senders WHERE bundle = ?", id))
	if !errors.Is(err, ErrNotFound) {
		return arrival{id, received}, err
	}
	if blob, err := s.blobs.Open(id); err == nil {
		defer blob.Close()
		received = blob.Stored
	} else if !errors.Is(err, fs.ErrNotExist) && !isDamage(err) { // Else indexing it will fail, and say why.
		return arrival{}, err
	}
	return arrival{id, received}, nil
}

func (s *Store) indexStored(ctx context.Context, row indexed) error {
	zip, err := s.OpenBundle(ctx, row.id)
	if err != nil {
		return err
	}
	defer zip.Close()
	row.size = zip.Blob.Size
	if row.fingerprint, err = fingerprint(zip.Blob, row.size); err != nil {
		return err
	}
	if err := s.recall(ctx, &row); err != nil || row.incident != "" {
		return err
	}
	if row.formerBug != "" { // Regrouping analyses it, once every incident is back.
		row.summary = summarize(zip.Report, row.received)
	} else {
		row.summary = s.summarizeAfresh(zip.Bundle, row.received)
	}
	return s.withIncident(ctx, row.summary.Incident, func(ctx context.Context) error {
		// Meanwhile its upload may have ended or been repeated, and another hub may even have pruned it.
		if err := s.recall(ctx, &row); err != nil || row.incident != "" || s.db.Shared() && !s.holds(ctx, row) {
			return err
		}
		_, err := s.index(ctx, recoverable, row, nil)
		return err
	})
}
