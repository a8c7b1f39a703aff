package store

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

func deliver(s *Store, now time.Time) (told []string) {
	for {
		event, err := s.TakeEvent(ctx, now)
		if errors.Is(err, ErrNotFound) {
			return told
		}
		told = append(told, fmt.Sprint(event.Kind, " ", event.Title, " ", event.Build))
		must(0, errors.Join(err, s.ReturnEvent(ctx, event, true, now)))
	}
}

// expectEvents delivers what is due after a while.
func expectEvents(t *testing.T, s *Store, after time.Duration, want ...string) {
	t.Helper()
	if got := deliver(s, time.Now().Add(after)); !slices.Equal(got, want) {
		t.Errorf("after %s: got %q, want %q", after, got, want)
	}
}

func TestABugIsNewOnceAndReopensOnceAMark(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir(), Events: true})
	gold := playOn(t, s, "1", "gold", "1.0", "1.0")
	playOn(t, s, "2", "gold", "1.1", "1.1")
	expectEvents(t, s, time.Hour, "bug.new gold differs 1.0")
	for must(s.PruneOne(ctx, time.Now().Add(time.Hour), Retention{MaxAge: 1})) {
	}
	playOn(t, s, "3", "gold", "1.0", "1.0")
	expectEvents(t, s, time.Hour)
	for _, fix := range []string{"2.0", "3.0"} {
		must(0, s.MarkFixedIn(ctx, gold, fix, time.Now()))
		playOn(t, s, fix+"a", "gold", "1.0", "1.0")
		expectEvents(t, s, time.Hour)
		playOn(t, s, fix+"b", "gold", fix, "1.0", "1.0")
		expectEvents(t, s, time.Hour, "bug.reopened gold differs "+fix)
		playOn(t, s, fix+"c", "gold", fix, fix)
		expectEvents(t, s, time.Hour)
	}
}

func TestTriageAndTestsCauseNoEvent(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir(), Events: true})
	drill := hubtest.Desync{Match: "drill"}.Bundles(t)
	add(s, drill[1], hubtest.Vary(t, drill[0], 0, func(r *bundle.Report) { r.Test = true }))
	expectEvents(t, s, time.Hour)
	gold, wind := playOn(t, s, "1", "gold", "1.0", "1.0"), playOn(t, s, "2", "wind", "2.0", "2.0")
	expectEvents(t, s, time.Hour, "bug.new gold differs 1.0", "bug.new wind differs 2.0")

	must(0, errors.Join(s.MarkFixedIn(ctx, gold, "1.5", time.Now()), s.Merge(ctx, wind, gold)))
	playOn(t, s, "3", "wind", "2.0", "2.0")
	expectEvents(t, s, time.Hour)
	must(0, errors.Join(s.Unmerge(ctx, wind), s.Ignore(ctx, gold, true)))
	playOn(t, s, "4", "wind", "2.0", "2.0")
	playOn(t, s, "5", "gold", "2.0", "2.0")
	must(0, errors.Join(
		s.Ignore(ctx, gold, false),
		s.Ignore(ctx, playOn(t, s, "6", "hp", "1.0", "1.0"), true),
		s.Merge(ctx, playOn(t, s, "7", "ammo", "1.0", "1.0"), wind),
	))
	expectEvents(t, s, time.Hour)
}

func TestABugOfAMomentIsNotTold(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir(), Events: true})
	zips := hubtest.Desync{Match: "1", OneSided: true}.Bundles(t)
	add(s, zips[0])
	passing := bugsOf(s, Filter{})[0]
	expectEvents(t, s, time.Minute)
	add(s, zips[1])
	expectEvents(t, s, time.Hour, "bug.new gold differs 1.0")
	add(s, hubtest.Desync{Match: "2", OneSided: true}.Bundles(t)[0])
	expectEvents(t, s, time.Hour, "bug.new "+passing.Title+" 1.0")
}

func TestOldBugsAreNoNews(t *testing.T) {
	t.Run("when events are turned on", func(t *testing.T) {
		dir := t.TempDir()
		s := open(t, Config{Dir: dir})
		playOn(t, s, "1", "gold", "1.0", "1.0")
		s.Close()
		s = open(t, Config{Dir: dir, Events: true})
		playOn(t, s, "2", "gold", "1.0", "1.0")
		playOn(t, s, "3", "wind", "1.0", "1.0")
		s.Close()
		expectEvents(t, open(t, Config{Dir: dir, Events: true, Reindex: true}), time.Hour, "bug.new wind differs 1.0")
	})
	t.Run("when an upload overtakes regrouping", func(t *testing.T) {
		dir := oldHub(t, []oldIncident{{"v1-x", "gold", ""}, {"v1-y", "hp", ""}})
		s := open(t, Config{Dir: dir, Events: true, Patience: time.Nanosecond})
		add(s, hubtest.Desync{Match: "a"}.Bundles(t)[0], hubtest.Desync{Match: "b", Field: "wind"}.Bundles(t)[0])
		must(0, s.CatchUp(ctx))
		add(s, hubtest.Desync{Match: "c", Field: "hp"}.Bundles(t)[0])
		expectEvents(t, s, time.Hour, "bug.new wind differs 1.0")
	})
	t.Run("when the index is new", func(t *testing.T) {
		old, dir := t.TempDir(), t.TempDir()
		playOn(t, open(t, Config{Dir: old}), "1", "gold", "1.0", "1.0")
		must(0, os.CopyFS(dir+"/bundles", os.DirFS(old+"/bundles")))
		s := open(t, Config{Dir: dir, Events: true})
		must(0, s.CatchUp(ctx))
		playOn(t, s, "2", "gold", "1.0", "1.0")
		expectEvents(t, s, time.Hour)
	})
}

func TestAnUploadThatAHubDiedInIsNewsAtItsSecondTry(t *testing.T) {
	dir, zip := t.TempDir(), hubtest.Desync{}.Bundles(t)[0]
	elsewhere := t.TempDir()
	add(open(t, Config{Dir: elsewhere}), zip)
	must(0, os.CopyFS(dir+"/bundles", os.DirFS(elsewhere+"/bundles")))
	s := open(t, Config{Dir: dir, Events: true})
	must(0, s.CatchUp(ctx))
	expectEvents(t, s, time.Hour)
	add(s, zip, zip)
	expectEvents(t, s, time.Hour, "bug.new gold differs 1.0")
}

func TestAZipThatAHubDiedInReopensABugOnce(t *testing.T) {
	dir, elsewhere, zip := t.TempDir(), t.TempDir(), hubtest.Desync{Match: "2", Build: "2.0"}.Bundles(t)[0]
	s := open(t, Config{Dir: dir, Events: true})
	gold := playOn(t, s, "1", "gold", "1.0", "1.0")
	expectEvents(t, s, time.Hour, "bug.new gold differs 1.0")
	must(0, s.MarkFixedIn(ctx, gold, "2.0", time.Now()))
	s.Close()
	add(open(t, Config{Dir: elsewhere}), zip)
	must(0, s.blobs.Put(ctx, idOfZip(zip), filesUnder(elsewhere)[0]))
	s = open(t, Config{Dir: dir, Events: true})
	must(0, s.CatchUp(ctx))
	expectEvents(t, s, time.Hour, "bug.reopened gold differs 2.0")
	add(s, zip)
	s.Close()
	s = open(t, Config{Dir: dir, Events: true, Reindex: true})
	must(0, s.CatchUp(ctx))
	expectEvents(t, s, time.Hour)
}

func TestConcurrentHubsAreLentAnEventOneAtATime(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Config{Dir: dir, Events: true})
	stores := []*Store{s}
	if s.db.Shared() {
		stores = append(stores, open(t, Config{Dir: dir, Events: true}))
	}
	playOn(t, s, "1", "gold", "1.0", "1.0")
	playOn(t, s, "2", "wind", "1.0", "1.0")
	now := time.Now().Add(time.Hour)
	taken := make(chan Event, 8)
	var hubs sync.WaitGroup
	for i := range cap(taken) {
		hubs.Go(func() {
			if event, err := stores[i%len(stores)].TakeEvent(ctx, now); !errors.Is(err, ErrNotFound) {
				taken <- must(event, err)
			}
		})
	}
	if hubs.Wait(); len(taken) != 1 {
		t.Fatalf("%d hubs have an event", len(taken))
	}
	now = now.Add(EventLease)
	late, again := <-taken, must(s.TakeEvent(ctx, now))
	must(0, s.ReturnEvent(ctx, late, false, now))
	if got := deliver(s, now); again.Bug != late.Bug || len(got) > 0 {
		t.Errorf("after a lease ended: %+v, then %q", again, got)
	}
	must(0, s.ReturnEvent(ctx, again, false, now.Add(time.Minute)))
	if early, got := deliver(s, now.Add(time.Second)), deliver(s, now.Add(time.Minute)); len(early) > 0 || len(got) != 2 || !strings.Contains(got[0], "gold") {
		t.Errorf("got %q in a pause, and %q after it", early, got)
	}
}

func TestTheEventQueueIsBoundedInLengthAndAge(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir(), Events: true})
	must(0, s.write(ctx, recoverable, func(tx *transaction) {
		for i := range maxEvents - 1 {
			tx.exec("INSERT INTO events VALUES (?, ?, '', '', ?, 0)", EventNew, fmt.Sprint(i), time.Now().UnixMicro())
		}
	}))
	for _, field := range []string{"gold", "wind"} {
		add(s, hubtest.Desync{Match: field, Field: field}.Bundles(t)[0])
	}
	if waiting := must(s.WaitingEvents(ctx)); waiting != maxEvents || s.DroppedEvents() != 1 {
		t.Errorf("%d wait, and %d were dropped", waiting, s.DroppedEvents())
	}
	if expectEvents(t, s, maxEventAge+time.Hour); s.DroppedEvents() != maxEvents+1 {
		t.Errorf("%d were dropped", s.DroppedEvents())
	}
}
