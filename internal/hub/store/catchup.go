package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/index"
)

// start leaves to CatchUp what a full disk or an outage of the zips' store keeps it from.
func (s *Store) start(ctx context.Context, config Config) error {
	err := s.queueOutdated(ctx)
	if err == nil {
		err = s.claimBlobs(ctx)
	}
	if config.Reindex && err == nil {
		err = s.clearIndex(ctx)
	}
	if config.Reindex && err != nil {
		return err
	}
	if err == nil {
		err = s.catchUpAtStart(ctx, config.Patience)
	}
	if IsFull(err) || errors.Is(err, blobs.ErrUnavailable) && !errors.Is(err, blobs.ErrMisconfigured) {
		s.log.Warn("starting without a whole index; uploads may have to wait", zap.Error(err))
		err = nil
	}
	_ = s.keepReserve(ctx) // Each upload tries again.
	return err
}

func (s *Store) catchUpAtStart(ctx context.Context, patience time.Duration) error {
	if !s.db.Shared() {
		if err := s.reconcile(ctx, true); err != nil {
			return err
		}
		s.listed = true
	} else if patience > 0 {
		return nil
	}
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	if err := s.CatchUp(ctx); !errors.Is(err, ctx.Err()) && !errors.Is(err, index.ErrHeld) {
		return err
	}
	return nil
}

// CatchUp indexes and regroups what is left, and forgets addresses that lead nowhere. The store
// serves meanwhile. It may be stopped at any point, and fails with index.ErrHeld while any hub is at it.
func (s *Store) CatchUp(ctx context.Context) error {
	if s.db.Shared() {
		s.dropUnfinishedUploads()
	}
	return s.db.TryHold(ctx, "catch up", func(ctx context.Context) (err error) {
		if err = s.claimBlobs(ctx); err == nil && !s.listed {
			err = s.reconcile(ctx, false)
		}
		if s.listed = false; err == nil {
			err = s.queueOutdated(ctx) // A full disk may have kept Open from it.
		}
		var left leftOver
		if err == nil {
			err = s.indexTheRest(ctx, &left)
		}
		if err == nil {
			err = s.regroup(ctx, &left)
		}
		if err == nil {
			err = s.refile(ctx) // A merge may have broken off.
		}
		if err == nil {
			err = s.blobs.Sweep(ctx, time.Now().Add(-abandonedAfter))
		}
		if err == nil && left.count > 0 { // What they lead to must not be swept.
			// One zip that is refused, as an archived one is, is no ErrMisconfigured to end a start with.
			err = fmt.Errorf("%w in part (failures: %d); the first: %s", blobs.ErrUnavailable, left.count, left.first.Error())
		}
		if err == nil {
			err = s.sweep(ctx)
		}
		if err == nil {
			err = s.sweepLost(ctx)
		}
		return err
	})
}

// leftOver is the work that a CatchUp has passed over.
type leftOver struct {
	count int
	first error
}

// failsAlone reports whether the failure is that of one zip, which then need not hold up the others.
func (s *Store) failsAlone(ctx context.Context, err error) bool {
	return errors.Is(err, blobs.ErrUnavailable) && ctx.Err() == nil && s.blobs.Check(ctx) == nil
}

func (s *Store) passOver(ctx context.Context, err error, left *leftOver) bool {
	if !s.failsAlone(ctx, err) {
		return false
	}
	left.count, left.first = left.count+1, cmp.Or(left.first, err)
	return true
}

func (s *Store) indexTheRest(ctx context.Context, left *leftOver) error {
	for ; len(s.unindexed) > 0; s.unindexed = s.unindexed[1:] {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if len(s.unindexed)%5000 == 0 {
			s.log.Info("indexing zips", zap.Int("left", len(s.unindexed)))
		}
		zip := s.unindexed[0]
		switch err := s.indexStored(ctx, indexed{id: zip.id, received: zip.received}); {
		case err == nil, errors.Is(err, ErrNotFound):
		case isDamage(err):
			s.log.Warn("a stored zip cannot be read and stays out of the index", zap.String("bundle", zip.id), zap.Error(err))
		default:
			if err = fmt.Errorf("bundle %s: %w", zip.id, err); !s.passOver(ctx, err, left) {
				return err
			}
		}
	}
	s.unindexed = nil
	return nil
}

func (s *Store) clearIndex(ctx context.Context) error {
	return s.write(index.Patient(ctx), recoverable, func(t *transaction) {
		t.exec("INSERT INTO former_incidents SELECT id, incident FROM bundles WHERE true ON CONFLICT DO NOTHING")
		for _, table := range []string{"listings", "incidents", "bundles", "bug_counts", "hour_counts", "trait_counts", "terms", "texts", "wordings", "worded", "test_bugs", "analyses", "incident_views"} {
			t.exec("DELETE FROM " + table)
		}
		t.exec("UPDATE totals SET bundles = 0, bytes = 0")
	})
}

// reconcile lists the zips that the index lacks, among them those of uploads that failed.
// Only a hub that is alone and does not serve yet may forget those that are gone.
func (s *Store) reconcile(ctx context.Context, forget bool) error {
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
	err = s.blobs.Each(ctx, func(stored blobs.Info) error {
		if _, known := unseen[keyOf(stored.ID)]; known {
			delete(unseen, keyOf(stored.ID))
			return ctx.Err()
		}
		zip, err := s.arrivalOf(ctx, stored)
		unindexed = append(unindexed, zip)
		return err
	})
	if err != nil {
		return err
	}
	if !forget { // Another hub may have pruned them, and this one may be looking in the wrong place.
		clear(unseen)
	}
	if len(unseen) > 0 {
		s.log.Warn("zips are missing, and are left out of the lists until they are back", zap.Int("bundles", len(unseen)), zap.Stringer("from", s.blobs))
	}
	for key, received := range unseen {
		zip := arrival{hex.EncodeToString(key[:]), time.UnixMicro(received)}
		_, err := s.blobs.Stat(ctx, zip.id) // A listing may lag, and unindex deletes.
		if errors.Is(err, fs.ErrNotExist) {
			err = s.unindex(ctx, zip, keepOrigin)
		}
		if err != nil {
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
func (s *Store) arrivalOf(ctx context.Context, zip blobs.Info) (arrival, error) {
	received, err := first(list(ctx, s.db, func(at *time.Time) []any { return []any{asTime(at)} }, "SELECT received FROM senders WHERE bundle = ?", zip.ID))
	if errors.Is(err, ErrNotFound) {
		return arrival{zip.ID, zip.Stored}, nil
	}
	return arrival{zip.ID, received}, err
}

func (s *Store) indexStored(ctx context.Context, row indexed) error {
	zip, err := s.OpenBundle(ctx, row.id)
	if err != nil {
		return err
	}
	defer zip.Close()
	row.size = zip.Blob.Size
	if row.fingerprint, err = fingerprint(zip.Blob, row.size); err != nil {
		return cmp.Or(zip.Blob.Err(), err)
	}
	if err := s.recall(ctx, &row); err != nil || row.incident != "" {
		return err
	}
	if row.formerBug != "" { // Regrouping analyses it, once every incident is back.
		row.summary = summarize(zip.Bundle, row.received)
	} else {
		row.summary = s.summarizeAfresh(zip.Bundle, row.received)
	}
	if err := zip.Blob.Err(); err != nil {
		return err
	}
	return s.withIncident(ctx, row.summary.Incident, func(ctx context.Context) error {
		// Meanwhile its upload may have ended or been repeated, and another hub may even have pruned it.
		if err := s.recall(ctx, &row); err != nil || row.incident != "" {
			return err
		}
		if held, err := s.holds(ctx, row); !held {
			return err
		}
		_, err := s.index(ctx, recoverable, row, nil)
		return err
	})
}
