package hub

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/store"
)

type listing struct {
	blobs.Store
	list func() error
}

func (l listing) Each(context.Context, func(blobs.Info) error) error { return l.list() }

func TestACatchUpThatKeepsFailingListsTheZipsEverLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var minutes []int
		start := time.Now()
		s, err := store.Open(t.Context(), store.Config{Dir: t.TempDir(), Blobs: listing{blobs.Folder(t.TempDir()), func() error {
			if minutes = append(minutes, int(time.Since(start).Minutes())); minutes[len(minutes)-1] == 183 {
				return nil
			}
			return blobs.ErrUnavailable
		}}})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 1625*time.Minute)
		defer cancel()
		(&Hub{store: s, log: zap.NewNop()}).keepCaughtUp(ctx)
		if want := []int{0, 0, 1, 3, 7, 15, 31, 63, 123, 183, 1623, 1624}; !slices.Equal(minutes, want) {
			t.Errorf("listed in the minutes %v, want %v", minutes, want)
		}
	})
}
