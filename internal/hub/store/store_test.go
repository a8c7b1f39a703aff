package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/index/indextest"
)

var (
	ctx        = context.Background()
	everything = Page{Limit: 1000}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, config Config) *Store {
	config.Database = cmp.Or(config.Database, indextest.For(t, config.Dir))
	s := must(Open(ctx, config))
	t.Cleanup(func() { s.Close() })
	return s
}

func onlySQLite(t *testing.T) {
	if indextest.OnPostgres() {
		t.Skip("it is about hub.db")
	}
}

func add(s *Store, zips ...[]byte) {
	for _, zip := range zips {
		must(s.Add(ctx, Admin, bytes.NewReader(zip), time.Now()))
	}
}

func bugsOf(s *Store, filter Filter) []Bug {
	bugs, _, err := s.Bugs(ctx, filter, "", everything)
	return must(bugs, err)
}

func incidentsOf(s *Store) []Incident {
	incidents, _, err := s.Incidents(ctx, Search{}, everything)
	return must(incidents, errors.Join(err, s.ListBundles(ctx, incidents)))
}

func filesUnder(dir string) (files []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), "hub.") && entry.Name() != "wsxd-hub" {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func TestBundlesJoinIntoIncidentsAndBugs(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	for match := range 3 {
		add(s, hubtest.Desync{Match: fmt.Sprint(match), Build: fmt.Sprint("1.", match/2)}.Bundles(t)...)
	}
	add(s, hubtest.Desync{Match: "other", Field: "wind", Game: "tetris", Locales: []string{"C", "C", "C"}}.Bundles(t)[2])

	bugs := bugsOf(s, Filter{})
	if len(bugs) != 2 || bugs[0].Incidents != 3 || bugs[1].Incidents != 1 || bugs[0].Title != "gold differs" || len(bugs[1].Common) != 0 {
		t.Fatalf("got %+v", bugs)
	}
	if want := []Common{{Trait{"locale", "sv_SE", 3, 0, 0}, 3, 6, 0}}; !slices.Equal(bugs[0].Common, want) {
		t.Errorf("in common: %+v", bugs[0].Common)
	}
	if want := []BuildCount{{"1.0", 2}, {"1.1", 1}}; !slices.Equal(bugs[0].Builds, want) {
		t.Errorf("builds: %+v", bugs[0].Builds)
	}
	for _, incident := range incidentsOf(s) {
		if whole := incident.Game == "pong"; incident.Complete != whole || whole && len(incident.Bundles) != 3 || !incident.BothSides {
			t.Errorf("got %+v", incident)
		}
	}
	for filter, want := range map[Filter]int{{}: 4, {Game: "pong"}: 3, {Build: "1.0"}: 3, {"pong", "1.1"}: 1, {"tetris", "1.1"}: 0} {
		hours := must(s.Timeline(ctx, filter, "", time.Now().Add(-time.Hour), 6*time.Hour, 2))
		minutes := must(s.Timeline(ctx, filter, "", time.Now().Add(-15*time.Minute), 10*time.Minute, 2))
		if got := must(s.Overview(ctx, filter)).Incidents; got != want || hours[0] != want || minutes[1] != want {
			t.Errorf("%+v shows %d incidents, plotted as %v; want %d", filter, got, hours, want)
		}
	}
}

func TestTiesPointAtWhatAlwaysSplitsThem(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	for _, other := range []string{"en_US", "de_DE", "fr_FR"} {
		add(s, hubtest.Desync{Match: other, Locales: []string{"sv_SE", other}}.Bundles(t)...)
	}
	if got, want := bugsOf(s, Filter{})[0].Common, []Common{{Trait{"locale", "sv_SE", 0, 0, 3}, 0, 0, 3}}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestOneBundleFillsInAnothersMissingSide(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	halves := hubtest.Desync{Match: "halves", OneSided: true}.Bundles(t)
	add(s, hubtest.Desync{Match: "whole"}.Bundles(t)[0], halves[1], halves[2])
	if len(bugsOf(s, Filter{})) != 2 {
		t.Fatal("two bundles of the same side were taken for both sides")
	}
	add(s, halves[0])
	if bugs, joined := bugsOf(s, Filter{}), incidentsOf(s)[0]; len(bugs) != 1 || bugs[0].Incidents != 2 || !joined.BothSides || !strings.Contains(joined.Headline, "gold") {
		t.Errorf("got %+v", bugs)
	}
}

func TestStoringAgainChangesNothing(t *testing.T) {
	dir := t.TempDir()
	s, zip := open(t, Config{Dir: dir}), hubtest.Desync{}.Bundles(t)[0]
	tester, _, _ := s.AddTester(ctx, "qa", time.Now())
	first := must(s.Add(ctx, tester, bytes.NewReader(zip), time.Now()))
	before := incidentsOf(s)
	again := must(s.Add(ctx, Admin, bytes.NewReader(zip), time.Now()))
	if first.Duplicate || !again.Duplicate || !reflect.DeepEqual(before, incidentsOf(s)) || before[0].Bundles[0].Tester != "qa" {
		t.Errorf("got %+v, %+v, %+v", first, again, incidentsOf(s))
	}
	if files := filesUnder(dir); len(files) != 1 || must(s.Usage(ctx, tester, time.Now())) != int64(len(zip)) {
		t.Errorf("stored %v", files)
	}
	add(s, hubtest.Vary(t, zip, 1, func(*bundle.Report) {}))
	if got := incidentsOf(s)[0]; got.Reported != 1 || got.BundleCount != 2 {
		t.Errorf("a repacked bundle counts as another machine: %+v", got)
	}
}

func TestRefusalsLeaveNothing(t *testing.T) {
	dir := t.TempDir()
	s, zip := open(t, Config{Dir: dir}), hubtest.Vary(t, hubtest.Desync{}.Bundles(t)[0], 9000, func(*bundle.Report) {})
	flipped := bytes.Clone(zip)
	flipped[len(zip)-5000] ^= 1
	for want, bodies := range map[error][]io.Reader{
		bundle.ErrInvalid: {strings.NewReader(""), strings.NewReader("junk"), bytes.NewReader(zip[:len(zip)-9]), bytes.NewReader(flipped)},
		io.ErrClosedPipe:  {io.MultiReader(bytes.NewReader(zip), iotest.ErrReader(io.ErrClosedPipe))},
	} {
		for _, body := range bodies {
			if _, err := s.Add(ctx, Admin, body, time.Now()); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
	if files := filesUnder(dir); len(files)+len(incidentsOf(s)) != 0 {
		t.Errorf("left %v", files)
	}
}

func TestFixedBugReopensOnlyForANewBuild(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	play := func(match, build, field string) {
		add(s, hubtest.Desync{Match: match, Build: build, Field: field}.Bundles(t)[0])
	}
	play("1", "1.0", "gold")
	signature := bugsOf(s, Filter{})[0].Signature
	expect := func(when, state, by string) {
		t.Helper()
		fixed, _, _ := s.Bugs(ctx, Filter{}, StateFixed, everything)
		if bug := must(s.Bug(ctx, Filter{}, signature)); bug.State != state || bug.ReopenedBy != by || (len(fixed) == 1) != (state == StateFixed) {
			t.Errorf("%s: %s by %q, with %d fixed", when, bug.State, bug.ReopenedBy, len(fixed))
		}
	}
	play("2", "1.1", "wind")
	must(0, s.Mark(ctx, signature, true, time.Now()))
	play("3", "1.0", "gold")
	play("4", "1.1", "gold")
	play("5", "1.2", "wind")
	expect("after older builds", StateFixed, "")
	play("6", "1.2", "gold")
	expect("after a newer build", StateReopened, "1.2")
	must(0, s.Mark(ctx, signature, true, time.Now()))
	s.Close()
	s = open(t, Config{Dir: dir, Reindex: true})
	expect("marked again and reindexed", StateFixed, "")
	must(0, s.Mark(ctx, signature, false, time.Now()))
	expect("unmarked", StateOpen, "")
}

func TestRetention(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	s := open(t, Config{Dir: dir})
	for i, zip := range (hubtest.Desync{Locales: []string{"a", "b", "c", "d"}}).Bundles(t) {
		must(s.Add(ctx, Admin, bytes.NewReader(zip), now.Add(time.Duration(i-4)*time.Hour)))
	}
	_, size, _ := s.Totals(ctx)
	for i, limits := range []Retention{{}, {MaxAge: 210 * time.Minute}, {MaxBytes: size * 5 / 8}, {MaxBytes: 1}, {MaxAge: time.Minute}} {
		for must(s.PruneOne(ctx, now, limits)) {
		}
		if count, _, _ := s.Totals(ctx); int(count) != 4-i || len(filesUnder(dir)) != 4-i {
			t.Fatalf("%+v left %d bundles", limits, count)
		}
	}
	for _, table := range []string{"incidents", "listings", "bug_counts", "hour_counts", "trait_counts", "senders", "terms", "texts", "wordings", "worded"} {
		if rows := must(list(ctx, s.db, itself[int], "SELECT count(*) FROM "+table)); rows[0] != 0 {
			t.Errorf("%s keeps %d rows", table, rows[0])
		}
	}
}

// Whatever comes and goes, the counts that are kept equal those of an index built afresh.
func TestIndexAlwaysEqualsARebuild(t *testing.T) {
	var pool [][]byte
	for i := range 6 {
		pool = append(pool, hubtest.Desync{
			Match: fmt.Sprint(i), Field: fmt.Sprint("f", i%2 == 0), Build: fmt.Sprint(i % 3), OneSided: i%3 == 0,
			Locales: []string{"sv", "en", "de"}[:2+i/3], At: time.Now().Add(-time.Duration(i+1) * time.Hour),
		}.Bundles(t)...)
	}
	s := open(t, Config{Dir: t.TempDir()})
	defer func(usual string) { _ = flag.Set("rapid.checks", usual) }(flag.Lookup("rapid.checks").Value.String())
	_ = flag.Set("rapid.checks", "15")
	rapid.Check(t, func(t *rapid.T) {
		for must(s.PruneOne(ctx, time.Now().Add(time.Hour), Retention{MaxAge: 1})) {
		}
		for _, step := range rapid.SliceOfN(rapid.IntRange(-4, len(pool)-1), 10, 25).Draw(t, "steps") {
			if step < 0 {
				must(s.PruneOne(ctx, time.Now(), Retention{MaxBytes: 1}))
			} else {
				add(s, pool[step])
			}
		}
		kept := dump(s)
		must(0, s.start(ctx, Config{Reindex: true}))
		if rebuilt := dump(s); !slices.Equal(kept, rebuilt) {
			t.Fatalf("kept:\n%s\nrebuilt:\n%s", strings.Join(kept, "\n"), strings.Join(rebuilt, "\n"))
		}
	})
}

func TestStartFollowsTheZips(t *testing.T) {
	onlySQLite(t)
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	add(s, hubtest.Desync{}.Bundles(t)...)
	if _, err := Open(ctx, Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), "another hub") {
		t.Fatalf("a second hub got %v", err)
	}
	s.Close()
	zips := filesUnder(dir)
	os.Remove(zips[0])
	_ = os.WriteFile(filepath.Join(dir, "incoming", ".wsxd-1.tmp"), nil, 0o600)
	s = open(t, Config{Dir: dir})
	if got := incidentsOf(s); len(got[0].Bundles) != 2 || len(filesUnder(dir)) != 2 {
		t.Fatalf("got %+v among %v", got, filesUnder(dir))
	}
	s.Close()
	os.Remove(filepath.Join(dir, "hub.db"))
	_ = os.Truncate(zips[1], 100)
	if got := incidentsOf(open(t, Config{Dir: dir})); len(got) != 1 || len(got[0].Bundles) != 1 || got[0].Bundles[0].Tester != "" {
		t.Fatalf("without its database the store has %+v", got)
	}
}

func TestPagesHoldEachItemOnce(t *testing.T) {
	s, zip := open(t, Config{Dir: t.TempDir()}), hubtest.Desync{}.Bundles(t)[0]
	for i := range 11 {
		add(s, hubtest.Vary(t, zip, 0, func(r *bundle.Report) { r.Incident, r.Signature = fmt.Sprint("../", i), fmt.Sprint(r.Signature, i%7) }))
	}
	seen := map[string]int{}
	for page := (Page{Limit: 3}); ; {
		incidents, next, _ := s.Incidents(ctx, Search{}, page)
		for _, incident := range incidents {
			seen[incident.ID]++
		}
		if page.Cursor = next; next == "" {
			break
		}
	}
	var counts []int
	for page := (Page{Limit: 3}); ; {
		bugs, next, _ := s.Bugs(ctx, Filter{}, StateOpen, page)
		for _, bug := range bugs {
			seen[bug.Signature]++
			counts = append(counts, bug.Incidents)
		}
		if page.Cursor = next; next == "" {
			break
		}
	}
	for id, times := range seen {
		if times != 1 || strings.Contains(id, "/") {
			t.Errorf("%q came %d times", id, times)
		}
	}
	if len(seen) != 18 || !slices.Equal(counts, []int{2, 2, 2, 2, 1, 1, 1}) {
		t.Errorf("got %v, %v", seen, counts)
	}
}

func TestTokensAreStoredHashed(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	_, token, _ := s.AddTester(ctx, " Åsa QA ", time.Now())
	must(s.Revoke(ctx, "Åsa qa", time.Now()))
	if tester := must(s.TesterWith(ctx, token)); tester.Name != "Åsa QA" || tester.Revoked.IsZero() {
		t.Errorf("got %+v", tester)
	}
	for _, name := range []string{"", "Admin", "a\x1b[2J", strings.Repeat("x", 65)} {
		if _, _, err := s.AddTester(ctx, name, time.Now()); !errors.As(err, new(BadInput)) {
			t.Errorf("the name %q gave %v", name, err)
		}
	}
	s.Close()
	if indextest.OnPostgres() {
		return
	}
	if db := must(os.ReadFile(filepath.Join(dir, "hub.db"))); bytes.Contains(db, []byte(token)) || !bytes.Contains(db, hashToken(token)) {
		t.Error("the database must hold the token's hash and not the token")
	}
}

// testdata/schema-1 is a hub's folder as the first release wrote it.
func TestSchemaOneOpens(t *testing.T) {
	onlySQLite(t)
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/schema-1")))
	for _, reindex := range []bool{false, true} {
		s := open(t, Config{Dir: dir, Reindex: reindex})
		bugs, incident := bugsOf(s, Filter{}), incidentsOf(s)[0]
		if len(bugs) != 1 || bugs[0].State != StateFixed || bugs[0].Common[0].Value != "sv_SE" || !incident.Complete || incident.Bundles[0].Tester != "qa-1" {
			t.Errorf("got %+v, %+v", bugs, incident)
		}
		if tester := must(s.TesterWith(ctx, "wsxd_fixture")); tester.Uploads != 3 {
			t.Errorf("got %+v", tester)
		}
		s.Close()
	}
	db := must(sql.Open("sqlite", filepath.Join(dir, "hub.db")))
	must(db.Exec("PRAGMA user_version = 99"))
	db.Close()
	if _, err := Open(ctx, Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), "newer wsxd") {
		t.Errorf("a future schema gave %v", err)
	}
}

func FuzzLabel(f *testing.F) {
	f.Add("a\x1f\xff" + strings.Repeat("é", 40))
	f.Fuzz(func(t *testing.T, text string) {
		got := label(text, 30)
		if len(got) > 30 || strings.Contains(got, scopeSeparator) || label(got, 30) != got || !plainIdentifier.Get().MatchString(identifier(text)) {
			t.Fatalf("%q became %q and %q", text, got, identifier(text))
		}
	})
}

// dump lists the rows of the index.
func dump(s *Store) (rows []string) {
	for _, query := range []string{
		"SELECT concat_ws('|', scope, signature, seen, incident) FROM listings", "SELECT concat_ws('|', scope, signature, incidents, first_seen, last_seen) FROM bug_counts",
		"SELECT concat_ws('|', scope, signature, hour, incidents) FROM hour_counts", "SELECT facts FROM incidents",
		"SELECT concat_ws('|', kind, term, seen, incident, bug) FROM terms", "SELECT words FROM texts",
		"SELECT concat_ws('|', id, words, incidents) FROM wordings", "SELECT concat_ws('|', seen, incident, wording, match_name) FROM worded",
		"SELECT concat_ws('|', signature, name, setting, suspects, others, splits) FROM trait_counts", "SELECT bundles || ' ' || bytes FROM totals",
	} {
		rows = append(rows, must(list(ctx, s.db, itself[string], query+" ORDER BY 1"))...)
	}
	return rows
}
