package store

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

var errStopped = errors.New("stopped")

// stopping ends a start after some zips. Each is indexed in a transaction of its own, so this leaves what a kill would.
type stopping struct {
	blobs.Store
	left int
}

func (s *stopping) Open(ctx context.Context, id string) (*blobs.Blob, error) {
	if s.left--; s.left < 0 {
		return nil, errStopped
	}
	return s.Store.Open(ctx, id)
}

func startAndStop(t *testing.T, config Config, zips int) {
	config.Database = indextest.For(t, config.Dir)
	config.Blobs = &stopping{blobs.Folder(filepath.Join(config.Dir, "bundles")), zips}
	if _, err := Open(ctx, config); !errors.Is(err, errStopped) {
		t.Fatalf("the start ended with %v", err)
	}
}

func TestAnInterruptedReindexKeepsIncidentIDs(t *testing.T) {
	dir := t.TempDir()
	s := twoRunsOfThree(t, dir)
	before := placements(t, s)
	for zips := range len(before) {
		s.Close()
		startAndStop(t, Config{Dir: dir, Reindex: true}, zips)
		s = open(t, Config{Dir: dir, Reindex: zips%2 == 1})
		if after := placements(t, s); !maps.Equal(before, after) {
			t.Fatalf("stopped after %d zips: before %v, after %v", zips, before, after)
		}
	}
}

func TestAnInterruptedMigrationLosesNothing(t *testing.T) {
	onlySQLite(t)
	contents := func(stops ...int) []any {
		dir := t.TempDir()
		must(0, os.CopyFS(dir, os.DirFS("testdata/schema-1")))
		for _, zips := range stops {
			startAndStop(t, Config{Dir: dir}, zips)
		}
		s := open(t, Config{Dir: dir})
		count, size, err := s.Totals(ctx)
		return []any{must(count, err), size, incidentsOf(s), bugsOf(s, Filter{}), must(s.Testers(ctx))}
	}
	want := contents()
	for _, stops := range [][]int{{0}, {1}, {2}, {1, 1}} {
		if got := contents(stops...); !reflect.DeepEqual(got, want) {
			t.Errorf("stopped after %v zips:\n got %+v\nwant %+v", stops, got, want)
		}
	}
}

func TestNoTimeOfWritingKeepsTheHubFromStarting(t *testing.T) {
	dir, players := t.TempDir(), hubtest.Desync{}.Bundles(t)
	s := open(t, Config{Dir: dir})
	times := []string{time.Now().AddDate(0, 0, -2).Format("2006-01-02T15:04:05") + "+24:00", "0000-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00", ""}
	for _, created := range times {
		add(s, hubtest.Vary(t, players[0], 0, func(r *bundle.Report) { r.Created = created }))
	}
	s.Close()
	if placed := placements(t, open(t, Config{Dir: dir, Reindex: true})); len(placed) != len(times) {
		t.Errorf("got %v", placed)
	}
}
