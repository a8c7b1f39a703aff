package store

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/index"
)

func (s *Store) start(ctx context.Context, config Config) error {
	err := s.queueOutdated(ctx)
	if err == nil && config.Reindex {
		err = s.clearIndex(ctx)
	}
	if err == nil {
		err = s.reconcile(ctx)
	}
	if err != nil {
		return err
	}
	if config.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, config.Patience)
		defer cancel()
	}
	if err = s.CatchUp(ctx); errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// CatchUp indexes and regroups what is left, and forgets addresses that lead nowhere. The
// store serves meanwhile. It may be stopped at any point, and must not run twice at once.
func (s *Store) CatchUp(ctx context.Context) error {
	for ; len(s.unindexed) > 0; s.unindexed = s.unindexed[1:] {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if len(s.unindexed)%5000 == 0 {
			s.log.Info("indexing zips", zap.Int("left", len(s.unindexed)))
		}
		row := s.unindexed[0]
		if err := s.indexStored(ctx, row); errors.Is(err, bundle.ErrInvalid) || errors.Is(err, bundle.ErrTooLarge) || errors.Is(err, fs.ErrPermission) {
			s.log.Warn("a stored zip cannot be read and stays out of the index", zap.String("bundle", row.id), zap.Error(err))
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	s.unindexed = nil
	err := s.write(ctx, recoverable, func(t *transaction) { t.exec("DELETE FROM former_incidents") })
	if err == nil {
		err = s.regroup(ctx)
	}
	if err == nil {
		err = s.sweep(ctx)
	}
	return err
}

func (s *Store) clearIndex(ctx context.Context) error {
	return s.write(ctx, recoverable, func(t *transaction) {
		t.exec("INSERT OR IGNORE INTO former_incidents SELECT id, incident FROM bundles")
		for _, table := range []string{"listings", "incidents", "bundles", "bug_counts", "hour_counts", "trait_counts", "terms", "texts", "test_bugs"} {
			t.exec("DELETE FROM " + table)
		}
		t.exec("UPDATE totals SET bundles = 0, bytes = 0")
	})
}

// reconcile lists the zips that the index lacks and forgets those that are gone.
func (s *Store) reconcile(ctx context.Context) error {
	ids, err := list(ctx, s.db, itself[string], "SELECT id FROM bundles")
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
			unindexed = append(unindexed, indexed{id: id, received: s.arrival(ctx, id)})
		}
		delete(unseen, id)
		return nil
	})
	if err != nil {
		return err
	}
	for id := range unseen {
		if err := s.unindex(ctx, id); err != nil {
			return err
		}
	}
	slices.SortFunc(unindexed, byArrival) // The first desync to arrive has the id that it reports.
	if s.unindexed = unindexed; len(unindexed) > 0 {
		s.log.Info("indexing zips", zap.Int("left", len(unindexed)))
	}
	return nil
}

// arrival is when a zip came: as noted with its sender, or else by its file.
func (s *Store) arrival(ctx context.Context, id string) time.Time {
	received, err := first(list(ctx, s.db, func(at *time.Time) []any { return []any{asTime(at)} }, "SELECT received FROM senders WHERE bundle = ?", id))
	if err != nil {
		if blob, err := s.blobs.Open(id); err == nil { // Else indexing it will fail, and say why.
			defer blob.Close()
			return blob.Stored
		}
	}
	return received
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
	err = s.db.Query(ctx, func(r index.Row) error { return r.Scan(&row.tester, &row.former, &row.formerBug) },
		"SELECT "+senderName+", "+formerPlace+" FROM (SELECT ? AS id) AS b "+senderJoin, row.id)
	if err != nil {
		return err
	}
	if row.formerBug != "" { // Regrouping analyses it, once every incident is back.
		row.summary = summarize(zip.Report, row.received)
	} else {
		row.summary = s.summarizeAfresh(zip.Bundle, row.received)
	}
	defer s.lockIncident(row.summary.Incident)()
	if _, err = s.incidentOf(ctx, row.id); errors.Is(err, ErrNotFound) { // Else it was uploaded again meanwhile.
		_, err = s.index(ctx, row, nil)
	}
	return err
}
