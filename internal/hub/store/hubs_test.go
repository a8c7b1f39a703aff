package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

func onlyPostgres(t *testing.T) {
	if !indextest.OnPostgres() {
		t.Skip("it needs a shared database")
	}
}

// twoHubs are one and the same on SQLite.
func twoHubs(t *testing.T, dir string) [2]*Store {
	one := open(t, Config{Dir: dir})
	if !indextest.OnPostgres() {
		return [2]*Store{one, one}
	}
	return [2]*Store{one, open(t, Config{Dir: dir})}
}

// miscounts holds each kept count against the rows that it stands for.
func miscounts(s *Store) (wrong []string) {
	for _, pair := range [][2]string{
		{"SELECT concat_ws('|', bundles, bytes) FROM totals", "SELECT concat_ws('|', count(*), coalesce(sum(size), 0)) FROM bundles"},
		{"SELECT id FROM incidents", "SELECT DISTINCT incident FROM bundles"},
		{"SELECT bundle FROM senders", "SELECT id FROM bundles"},
		{"SELECT concat_ws('|', seen, incident) FROM worded", "SELECT concat_ws('|', seen, id) FROM incidents"},
		{"SELECT concat_ws('|', id, incidents) FROM wordings", "SELECT concat_ws('|', wording, count(*)) FROM worded GROUP BY wording"},
		{"SELECT concat_ws('|', seen, incident) FROM texts", "SELECT concat_ws('|', seen, id) FROM incidents"},
		{"SELECT concat_ws('|', seen, incident, bug) FROM terms WHERE kind = 'bug'", "SELECT concat_ws('|', seen, id, signature) FROM incidents"},
		{"SELECT concat_ws('|', scope, signature, incidents, first_seen, last_seen) FROM bug_counts",
			"SELECT concat_ws('|', scope, signature, count(*), min(seen), max(seen)) FROM listings GROUP BY scope, signature"},
		{"SELECT concat_ws('|', scope, signature, hour, incidents) FROM hour_counts",
			"SELECT concat_ws('|', scope, signature, seen / 3600000000, count(*)) FROM listings GROUP BY scope, signature, seen / 3600000000"},
		{"SELECT signature FROM test_bugs", "SELECT bug FROM terms WHERE kind = 'test' GROUP BY bug HAVING min(term) = 'true'"},
	} {
		kept, counted := must(list(ctx, s.db, itself[string], pair[0]+" ORDER BY 1")), must(list(ctx, s.db, itself[string], pair[1]+" ORDER BY 1"))
		if !slices.Equal(kept, counted) {
			wrong = append(wrong, fmt.Sprintf("%s:\n%q\n%q", pair[0], kept, counted))
		}
	}
	// What is left here in the end is kept without reason, or missing.
	sums := map[string]int{}
	addTrait := func(bug string, t Trait, sign int) {
		for i, n := range []int{t.Suspects, t.Others, t.Splits} {
			sums[fmt.Sprintln(bug, t.Key, t.Value, i)] += sign * n
		}
	}
	for _, f := range must(list(ctx, s.db, (*filing).columns, "SELECT "+filingColumns+" FROM incidents")) {
		for _, scope := range f.scopes {
			sums[fmt.Sprintf("%s|%s|%d|%s", scope, f.signature, f.seen, f.id)]++
			sums[fmt.Sprintf("%s||%d|%s", scope, f.seen, f.id)]++
		}
		for _, trait := range f.traits {
			addTrait(f.signature, trait, 1)
		}
	}
	for _, row := range must(list(ctx, s.db, itself[string], "SELECT scope || '|' || signature || '|' || seen || '|' || incident FROM listings")) {
		sums[row]--
	}
	for _, f := range must(list(ctx, s.db, func(f *filing) []any {
		f.traits = make([]Trait, 1)
		t := &f.traits[0]
		return []any{&f.signature, &t.Key, &t.Value, &t.Suspects, &t.Others, &t.Splits}
	}, "SELECT signature, name, setting, suspects, others, splits FROM trait_counts")) {
		addTrait(f.signature, f.traits[0], -1)
	}
	if maps.DeleteFunc(sums, func(_ string, n int) bool { return n == 0 }); len(sums) > 0 {
		wrong = append(wrong, fmt.Sprint(sums))
	}
	return wrong
}

func contentsOf(s *Store) string { return toJSON([]any{incidentsOf(s), bugsOf(s, Filter{})}) }

func TestCountsEqualARecountWhateverTwoConcurrentHubsDo(t *testing.T) {
	var pool [][]byte
	for i := range 8 {
		for _, zip := range (hubtest.Desync{
			Match: fmt.Sprint(i), Field: string(rune('a' + i%4)), Build: fmt.Sprint(i % 3), OneSided: i%3 == 0,
			Locales: []string{"sv", "en", "de", "fr"}[:2+i%3], At: time.Now().Add(-time.Duration(i+1) * time.Hour),
		}).Bundles(t) {
			pool = append(pool, hubtest.Vary(t, zip, 0, func(r *bundle.Report) { r.Test = i == 1 }))
		}
	}
	dir := t.TempDir()
	hubs := twoHubs(t, dir)
	step := func(s *Store, sender Tester, random *rand.Rand) (err error) {
		bugs := append(bugsOf(s, Filter{}), Bug{})
		switch kind := random.IntN(12); kind {
		case 0, 1, 2:
			_, err = s.PruneOne(ctx, time.Now(), Retention{MaxBytes: 1})
		case 3, 4:
			err = s.Merge(ctx, bugs[random.IntN(len(bugs))].Signature, bugs[random.IntN(len(bugs))].Signature)
		case 5:
			err = s.Unmerge(ctx, append(must(list(ctx, s.db, itself[string], "SELECT signature FROM merges")), "")[0])
		case 6:
			err = s.CatchUp(ctx)
		default:
			_, err = s.Add(ctx, sender, bytes.NewReader(pool[random.IntN(len(pool))]), time.Now())
		}
		if errors.As(err, new(BadInput)) || errors.Is(err, ErrNotFound) || errors.Is(err, index.ErrHeld) {
			return nil
		}
		return err
	}
	for seed := range uint64(3) {
		var workers sync.WaitGroup
		for worker := range uint64(6) {
			s, random := hubs[worker%2], rand.New(rand.NewPCG(seed, worker))
			sender, _, err := s.AddTester(ctx, fmt.Sprint("qa", worker), time.Now())
			must(0, err)
			workers.Go(func() {
				for range 15 {
					if err := step(s, sender, random); err != nil {
						t.Errorf("seed %d: %v", seed, err)
					}
				}
			})
		}
		workers.Wait()
		if wrong := miscounts(hubs[0]); len(wrong) > 0 || len(placements(t, hubs[1])) != len(filesUnder(dir)) {
			t.Fatalf("seed %d, with %d files: %s", seed, len(filesUnder(dir)), strings.Join(wrong, "\n"))
		}
		kept := contentsOf(hubs[0])
		must(0, hubs[1].start(ctx, Config{Reindex: true}))
		if rebuilt := contentsOf(hubs[0]); kept != rebuilt {
			t.Fatalf("seed %d kept:\n%s\nrebuilt:\n%s", seed, kept, rebuilt)
		}
	}
}

func TestTwoHubsPruneNoMoreThanOne(t *testing.T) {
	hubs, zip := twoHubs(t, t.TempDir()), hubtest.Desync{}.Bundles(t)[0]
	for i := range 20 {
		add(hubs[0], hubtest.Vary(t, zip, 0, func(r *bundle.Report) { r.Incident = fmt.Sprint(i + 10) }))
	}
	_, size, _ := hubs[0].Totals(ctx)
	var pruning sync.WaitGroup
	for _, s := range hubs {
		pruning.Go(func() {
			for must(s.PruneOne(ctx, time.Now(), Retention{MaxBytes: size * 11 / 40})) {
			}
		})
	}
	if pruning.Wait(); len(incidentsOf(hubs[1])) != 5 {
		t.Errorf("%d are left", len(incidentsOf(hubs[1])))
	}
}

// meddling does something else between a join's reads and its write.
type meddling struct {
	index.Index
	once func()
}

func (m *meddling) Write(ctx context.Context, mode index.Mode, change func(index.Tx) error) error {
	m.once()
	m.once = func() {}
	return m.Index.Write(ctx, mode, change)
}

func TestAnUploadThatIsCutShortCountsOnceWithItsSender(t *testing.T) {
	onlyPostgres(t)
	zips := hubtest.Desync{}.Bundles(t)
	for _, reindex := range []bool{false, true} {
		dir := t.TempDir()
		gate := indextest.NewGate(t, indextest.For(t, dir))
		unlucky, other := open(t, Config{Dir: dir, Database: gate.URL}), open(t, Config{Dir: dir})
		tester, _, _ := other.AddTester(ctx, "qa", time.Now())
		add(other, zips[1])
		unlucky.db = &meddling{unlucky.db, func() {
			if reindex {
				must(0, other.clearIndex(ctx))
			} else {
				gate.Cut()
				add(other, zips[2])
			}
		}}
		if _, err := unlucky.Add(ctx, tester, bytes.NewReader(zips[0]), time.Now()); !errors.Is(err, index.ErrUnavailable) {
			t.Fatalf("got %v", err)
		}
		must(0, other.CatchUp(ctx))
		receipt := must(other.Add(ctx, tester, bytes.NewReader(zips[0]), time.Now()))
		add(other, zips...)
		incident := must(other.Incident(ctx, receipt.Incident))
		if wrong := miscounts(other); len(wrong) > 0 || !receipt.Duplicate || incident.BundleCount != 3 || !slices.Equal(incident.Testers, []string{"qa"}) {
			t.Errorf("got %+v, %s", incident, wrong)
		}
	}
}

func TestAHubWithTheWrongZipsForgetsNothing(t *testing.T) {
	onlyPostgres(t)
	dir := t.TempDir()
	s := twoRunsOfThree(t, dir)
	before, wrong := contentsOf(s), Config{Dir: t.TempDir(), Database: indextest.For(t, dir)}
	if _, err := Open(ctx, wrong); err == nil || !strings.Contains(err.Error(), "--blobs") {
		t.Errorf("got %v", err)
	}
	zips := filepath.Join(dir, "bundles")
	must(0, os.Rename(zips, zips+"-away"))
	_ = s.CatchUp(ctx) // It may notice.
	must(0, os.Rename(zips+"-away", zips))
	if after := contentsOf(s); after != before {
		t.Errorf("before %s, after %s", before, after)
	}
	wrong.Reindex = true
	open(t, wrong)
	if after := contentsOf(open(t, Config{Dir: dir})); after != before {
		t.Errorf("before %s, after a --reindex %s", before, after)
	}
}

func TestAHubStartsBesideAnothersUploadsWithoutListing(t *testing.T) {
	onlyPostgres(t)
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	add(s, hubtest.Desync{}.Bundles(t)...)
	must(0, s.clearIndex(ctx))
	running, abandoned := must(s.Scratch()), must(s.Scratch())
	must(0, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-abandonedAfter-time.Minute)))
	second := open(t, Config{Dir: dir, Patience: time.Hour})
	if left := must(filepath.Glob(filepath.Join(s.unpacked, "*"))); !slices.Equal(left, []string{running}) || len(second.unindexed)+len(incidentsOf(s)) > 0 {
		t.Errorf("left %v, and found %v", left, incidentsOf(s))
	}
	if must(0, second.CatchUp(ctx)); len(placements(t, s)) != 3 {
		t.Errorf("got %v", incidentsOf(s))
	}
}
