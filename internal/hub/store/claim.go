package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/wsxd/wsxd/internal/hub/blobs"
)

var errOtherZips = fmt.Errorf("%w: the newest bundles of the database are not where this hub keeps its zips; "+
	"give it the --blobs or --dir that has them, or if they are lost, start once with --reindex", blobs.ErrMisconfigured)

// claimBlobs takes the zips' store into use, at the start or else as soon as it answers.
func (s *Store) claimBlobs(ctx context.Context) (err error) {
	if s.claimed.Load() {
		return nil
	}
	if s.doubtsBlobs {
		err = s.findNewest(ctx)
	}
	if err == nil {
		err = s.blobs.Claim(ctx)
	}
	if err == nil {
		s.claimed.Store(true)
	}
	return err
}

// findNewest keeps a hub from working with the index of other zips.
func (s *Store) findNewest(ctx context.Context) error {
	newest, err := list(ctx, s.db, itself[string], "SELECT id FROM bundles ORDER BY received DESC LIMIT 10")
	if len(newest) == 0 {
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
