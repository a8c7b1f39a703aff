package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/index"
	"github.com/wsxd/wsxd/internal/lazy"
)

var errOtherZips error = &lazy.Error{Make: func() error {
	return fmt.Errorf("%w: the bundles of the database are not where this hub keeps its zips; "+
		"give it the --blobs or --dir that has them, or if they are lost, start once with --reindex", blobs.ErrMisconfigured)
}}

// hasStore is among the secrets of a shared database once any of its hubs has claimed a store.
const hasStore = "store"

// claimBlobs takes the zips' store into use, at the start or else as soon as it answers.
func (s *Store) claimBlobs(ctx context.Context) error {
	if s.claimed.Load() {
		return nil
	}
	return s.db.Hold(ctx, "claim", func(ctx context.Context) (err error) {
		if s.claimed.Load() { // by an upload that was ahead in the queue
			return nil
		}
		if s.doubtsBlobs {
			err = s.findNewest(ctx)
		}
		if err == nil {
			err = s.blobs.Claim(ctx)
		}
		if err == nil && s.db.Shared() {
			_, err = s.offerSecret(ctx, hasStore, []byte{1})
		}
		if err == nil {
			s.claimed.Store(true)
		}
		return err
	})
}

// findNewest keeps a hub from working with the index of other zips.
func (s *Store) findNewest(ctx context.Context) error {
	newest, err := list(ctx, s.db, itself[string], "SELECT id FROM bundles ORDER BY received DESC LIMIT 10")
	if err == nil && len(newest) == 0 {
		if err = s.blobs.Check(ctx); !errors.Is(err, blobs.ErrUnclaimed) {
			return err
		}
		// The index may only have been emptied.
		newest, err = list(index.Patient(ctx), s.db, itself[string], "SELECT bundle FROM senders ORDER BY received DESC LIMIT 10")
	}
	if err == nil && len(newest) == 0 {
		if _, err = s.secret(ctx, hasStore); errors.Is(err, ErrNotFound) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	for _, id := range newest {
		if _, err = s.blobs.Stat(ctx, id); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, blobs.ErrUnclaimed) {
			return err
		}
	}
	if len(newest) == 1 && errors.Is(err, fs.ErrNotExist) { // It may have been half pruned.
		return nil
	}
	return errOtherZips
}

// CheckBlobs reports whether the zips' store is there.
func (s *Store) CheckBlobs(ctx context.Context) error {
	if err := s.claimBlobs(ctx); err != nil {
		return err
	}
	return s.blobs.Check(ctx)
}
