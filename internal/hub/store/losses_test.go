package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/blobs"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

func idOfZip(zip []byte) string { return fmt.Sprintf("%x", sha256.Sum256(zip)) }

// watched calls before as each zip is opened, and fails if that does.
type watched struct {
	blobs.Store
	before func(id string) error
}

func (w watched) Open(ctx context.Context, id string) (*blobs.Blob, error) {
	if err := w.before(id); err != nil {
		return nil, err
	}
	return w.Store.Open(ctx, id)
}

func TestZipsThatComeBackHaveTheirSendersAndIncidents(t *testing.T) {
	onlySQLite(t)
	dir := t.TempDir()
	s, zips := twoRunsOfThree(t, dir), filepath.Join(dir, "bundles")
	before := contentsOf(s)
	s.Close()
	must(0, os.Rename(zips, zips+"-away"))
	if s = open(t, Config{Dir: dir, Retention: Retention{MaxAge: 100 * 365 * 24 * time.Hour}}); len(incidentsOf(s)) > 0 {
		t.Errorf("listed without their zips: %v", incidentsOf(s))
	}
	s.Close()
	must(0, os.Rename(zips+"-away", zips))
	if s = open(t, Config{Dir: dir}); contentsOf(s) != before {
		t.Errorf("before %s\nafter %s", before, contentsOf(s))
	}
}

func TestWhatIsKeptOfALostZipGoesWhenThatWouldHave(t *testing.T) {
	dir, zips := t.TempDir(), hubtest.Desync{}.Bundles(t)
	s := open(t, Config{Dir: dir})
	for i, age := range []time.Duration{2 * time.Hour, 2 * time.Hour, 0} {
		must(s.Add(ctx, Admin, strings.NewReader(string(zips[i])), time.Now().Add(-age)))
	}
	must(0, errors.Join(s.blobs.Delete(ctx, idOfZip(zips[1])), s.blobs.Delete(ctx, idOfZip(zips[2])), s.Close()))
	s = open(t, Config{Dir: dir, Reindex: true, Retention: Retention{MaxAge: time.Hour}})
	for table, want := range map[string][]string{"senders": {idOfZip(zips[0]), idOfZip(zips[2])}, "former_incidents": {idOfZip(zips[2])}} {
		slices.Sort(want)
		if got := must(list(ctx, s.db, itself[string], "SELECT bundle FROM "+table+" ORDER BY 1")); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", table, got, want)
		}
	}
}

func TestAZipThatAlwaysFailsHoldsUpNoOther(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	bad := hubtest.Desync{Match: "first"}.Bundles(t)[0]
	add(s, bad)
	add(s, hubtest.Desync{Match: "later"}.Bundles(t)...)
	before, sound := contentsOf(s), s.blobs
	must(0, s.clearIndex(ctx))
	s.blobs = watched{sound, func(id string) error {
		if id == idOfZip(bad) {
			return blobs.ErrUnavailable
		}
		return nil
	}}
	if err := s.CatchUp(ctx); !errors.Is(err, blobs.ErrUnavailable) || !strings.Contains(err.Error(), idOfZip(bad)) || len(placements(t, s)) != 3 {
		t.Errorf("got %v, and %v", err, placements(t, s))
	}
	s.blobs = sound
	if must(0, s.CatchUp(ctx)); contentsOf(s) != before {
		t.Errorf("before %s\nafter %s", before, contentsOf(s))
	}
}

func TestAZipThatAlwaysFailsHoldsUpNoRegrouping(t *testing.T) {
	onlySQLite(t)
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/schema-1")))
	folder, bad := blobs.Folder(filepath.Join(dir, "bundles")), hubtest.Desync{Match: "bad"}.Bundles(t)[0]
	file := filepath.Join(dir, "zip")
	must(0, errors.Join(os.WriteFile(file, bad, 0o600), folder.Put(ctx, idOfZip(bad), file)))
	bugs := bugsOf(open(t, Config{Dir: dir, Blobs: watched{folder, func(id string) error {
		if id == idOfZip(bad) {
			return blobs.ErrMisconfigured // The 403 of an archived object.
		}
		return nil
	}}}), Filter{})
	if len(bugs) != 1 || !analysis.IsCurrent(bugs[0].Signature) {
		t.Errorf("got %+v", bugs)
	}
}

func TestAZipThatAlwaysFailsHoldsUpNoPruning(t *testing.T) {
	s, zips := open(t, Config{Dir: t.TempDir()}), hubtest.Desync{OneSided: true}.Bundles(t)
	add(s, zips[1], zips[0], zips[2])
	opened := false
	s.blobs = watched{s.blobs, func(string) error {
		opened = true
		return blobs.ErrUnavailable
	}}
	if removed, err := s.PruneOne(ctx, time.Now(), Retention{MaxBytes: 1}); !removed || err != nil || !opened || len(placements(t, s)) != 2 {
		t.Errorf("got %v, %v; a zip was opened: %v", removed, err, opened)
	}
}

func TestTheLogTakesLittleRoomWhileTheReserveIsGone(t *testing.T) {
	onlySQLite(t)
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	logOf := func(commits int) int64 {
		for i := range commits {
			must(0, s.write(ctx, recoverable, func(t *transaction) { t.exec("UPDATE totals SET bytes = ?", i+1) }))
		}
		return must(os.Stat(filepath.Join(dir, "hub.db-wal"))).Size()
	}
	s.noteFull()
	if one, ten := logOf(1), logOf(10); one == 0 || ten > one {
		t.Errorf("without the reserve it grew from %d bytes to %d", one, ten)
	}
	must(0, s.keepReserve(ctx))
	if none, one, ten := logOf(0), logOf(1), logOf(10); none > 0 || ten <= one {
		t.Errorf("with the reserve it had %d, %d and %d bytes", none, one, ten)
	}
}

func TestAHubThatLostItsLockPrunesNoZip(t *testing.T) {
	onlyPostgres(t)
	dir, zips := t.TempDir(), hubtest.Desync{OneSided: true}.Bundles(t)
	gate := indextest.NewGate(t, indextest.For(t, dir))
	slow, other := open(t, Config{Dir: dir, Database: gate.URL}), open(t, Config{Dir: dir})
	add(other, zips[1], zips[0], zips[2])
	var meanwhile sync.Once
	slow.blobs = watched{slow.blobs, func(string) error {
		meanwhile.Do(func() {
			gate.Cut()
			must(other.PruneOne(ctx, time.Now(), Retention{MaxBytes: 1}))
			add(other, zips[1])
		})
		return nil
	}}
	if removed, err := slow.PruneOne(ctx, time.Now(), Retention{MaxBytes: 1}); removed || err == nil {
		t.Errorf("got %v, %v", removed, err)
	}
	if _, err := other.blobs.Stat(ctx, idOfZip(zips[1])); err != nil {
		t.Errorf("the zip that came again: %v", err)
	}
}

func TestOfConcurrentNewHubsWithTheirOwnZipsOnlyOneStarts(t *testing.T) {
	onlyPostgres(t)
	database, failures := indextest.Database(t), make(chan error)
	for range 2 {
		dir := t.TempDir()
		go func() {
			s, err := Open(ctx, Config{Dir: dir, Database: database})
			if err == nil {
				s.Close()
			}
			failures <- err
		}()
	}
	if one, other := <-failures, <-failures; (one == nil) == (other == nil) || !strings.Contains(errors.Join(one, other).Error(), "--blobs") {
		t.Errorf("got %v and %v", one, other)
	}
}

// A migration empties the index, which then cannot say whose zips these are.
func TestAnUpgradeTakesNoEmptyStoreForItsOwn(t *testing.T) {
	onlySQLite(t)
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/schema-1")))
	if _, err := Open(ctx, Config{Dir: dir, Blobs: must(blobs.New(blobs.Config{Location: t.TempDir()}))}); !errors.Is(err, errOtherZips) {
		t.Errorf("got %v", err)
	}
	if s := open(t, Config{Dir: dir, Blobs: must(blobs.New(blobs.Config{Location: filepath.Join(dir, "bundles")}))}); len(placements(t, s)) != 3 {
		t.Errorf("got %v", placements(t, s))
	}
}
