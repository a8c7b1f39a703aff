package store

import (
	"bytes"
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

// oldIncident is one bundle that an older rule signed. The present rule goes by its field.
type oldIncident struct{ signature, field, build string }

func (o oldIncident) zip(t testing.TB, match string) []byte {
	desync := hubtest.Desync{Match: match, Field: o.field, Build: o.build, At: noon}
	return hubtest.Vary(t, desync.Bundles(t)[0], 0, func(r *bundle.Report) { r.Signature, r.Leads = o.signature, nil })
}

// addAsSigned stores a bundle as a hub of its own rule did.
func addAsSigned(t testing.TB, s *Store, zip []byte, received time.Time) (id string) {
	id, file := digestOf(string(zip)), filepath.Join(t.TempDir(), "upload")
	must(0, errors.Join(os.WriteFile(file, zip, 0o600), s.blobs.Put(ctx, id, file)))
	read := must(bundle.Read(bytes.NewReader(zip), int64(len(zip))))
	row := indexed{id: id, size: int64(len(zip)), received: received, summary: summarize(read, received)}
	must(s.index(ctx, recoverable, row, func(t *transaction) { creditSender(t, Admin, row) }))
	return id
}

// oldHub has seen build 1.0 before the marks, which are a day apart from noon on, and any other after them.
func oldHub(t *testing.T, incidents []oldIncident, marked ...string) (dir string) {
	dir = t.TempDir()
	s := open(t, Config{Dir: dir})
	defer s.Close()
	play := func(build string, received time.Time) {
		for i, o := range incidents {
			if cmp.Or(o.build, "1.0") == build {
				addAsSigned(t, s, o.zip(t, fmt.Sprint(i)), received)
			}
		}
	}
	play("1.0", noon.Add(-time.Hour))
	for i, signature := range marked {
		must(0, s.Mark(ctx, signature, true, noon.Add(time.Duration(i)*day)))
	}
	play("2.0", noon.Add(9*day))
	return dir
}

func statesOf(s *Store) map[string]string {
	states := map[string]string{}
	for _, bug := range bugsOf(s, Filter{}) {
		name := bug.Signature
		if analysis.IsCurrent(name) {
			name = must(s.Analyze(ctx, must(s.View(ctx, bug.Latest, "")).Bundle)).Report.Differences[0].Path
		}
		if states[name] = bug.State; bug.State != StateOpen {
			states[name] += fmt.Sprintf(" %d%s", bug.FixedAt.Sub(noon)/day, bug.ReopenedBy)
		}
	}
	return states
}

func expectStates(t *testing.T, s *Store, want map[string]string) {
	t.Helper()
	if got := statesOf(s); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// openUnregrouped leaves all to CatchUp.
func openUnregrouped(t *testing.T, dir string) *Store {
	return open(t, Config{Dir: dir, Patience: time.Nanosecond})
}

func TestRegroupingKeepsMarksAndHidesNothingOpen(t *testing.T) {
	x, y := oldIncident{"v1-x", "gold", ""}, oldIncident{"v1-y", "gold", ""}
	xWind, xLater := oldIncident{"v1-x", "wind", ""}, oldIncident{"v1-x", "gold", "2.0"}
	for name, c := range map[string]struct {
		incidents []oldIncident
		marked    []string
		want      map[string]string
	}{
		"fixed and open become one": {[]oldIncident{x, y}, []string{"v1-x"}, map[string]string{"gold": "open"}},
		"two fixed become one":      {[]oldIncident{x, y}, []string{"v1-x", "v1-y"}, map[string]string{"gold": "fixed 1"}},
		"reopened and fixed":        {[]oldIncident{x, y, xLater}, []string{"v1-x", "v1-y"}, map[string]string{"gold": "reopened 02.0"}},
		"a fixed one splits":        {[]oldIncident{x, xWind}, []string{"v1-x"}, map[string]string{"gold": "fixed 0", "wind": "fixed 0"}},
		"a reopened one splits":     {[]oldIncident{x, xWind, xLater}, []string{"v1-x"}, map[string]string{"gold": "reopened 02.0", "wind": "open"}},
		"a part joins an open one":  {[]oldIncident{x, xWind, y}, []string{"v1-x"}, map[string]string{"gold": "open", "wind": "fixed 0"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(3) {
				// The store is closed after each incident, in an order that the seed decides.
				dir, random := oldHub(t, c.incidents, c.marked...), rand.New(rand.NewPCG(seed, 1))
				s := openUnregrouped(t, dir)
				incidents := incidentsOf(s)
				for _, i := range random.Perm(len(incidents))[:seed] {
					must(0, s.regroupIncident(ctx, incidents[i].ID))
					s.Close()
					s = openUnregrouped(t, dir)
				}
				must(0, s.CatchUp(t.Context()))
				expectStates(t, s, c.want)
				s.Close()
				s = open(t, Config{Dir: dir, Reindex: true})
				expectStates(t, s, c.want)
				for _, signature := range c.marked {
					if !slices.ContainsFunc(must(s.Bug(ctx, Filter{}, signature)).Formerly, func(f Former) bool { return f.Signature == signature && !f.FixedAt.IsZero() }) {
						t.Errorf("the mark of %s is not shown", signature)
					}
				}
			}
		})
	}
}

func TestAnOldAddressLeadsToAllItsIncidents(t *testing.T) {
	s := open(t, Config{Dir: oldHub(t, []oldIncident{{"v1-x", "gold", ""}, {"v1-x", "wind", "2.0"}, {"v1-y", "fuel", ""}})})
	bug := must(s.Bug(ctx, Filter{}, "v1-x"))
	if len(bug.Formerly) != 1 || len(bug.Formerly[0].AlsoIn) != 1 {
		t.Errorf("got %+v", bug)
	}
	newer, next, _ := s.Incidents(ctx, Search{Signature: "v1-x"}, Page{Limit: 1})
	older, end, _ := s.Incidents(ctx, Search{Signature: "v1-x"}, Page{Cursor: next, Limit: 1})
	if len(newer) != 1 || len(older) != 1 || end != "" || newer[0].Signature != bug.Signature || older[0].Signature != bug.Formerly[0].AlsoIn[0] {
		t.Errorf("got %+v, then %+v", newer, older)
	}
	must(0, s.Mark(ctx, "v1-x", true, noon.Add(10*day)))
	expectStates(t, s, map[string]string{"gold": "open", "wind": "fixed 10", "fuel": "open"})
}

func TestLaterUploadsOfAnOldDaemon(t *testing.T) {
	dir := oldHub(t, []oldIncident{{"v1-x", "gold", ""}}, "v1-x")
	s := open(t, Config{Dir: dir})
	add(s, oldIncident{"v1-z", "gold", ""}.zip(t, "a"), oldIncident{"v1-x", "wind", ""}.zip(t, "b"))
	for range 2 {
		expectStates(t, s, map[string]string{"gold": "fixed 0", "wind": "open"})
		if x, z := must(s.Bug(ctx, Filter{}, "v1-x")), must(s.Bug(ctx, Filter{}, "v1-z")); x.Signature != z.Signature || x.Incidents != 2 {
			t.Errorf("got %+v and %+v", x, z)
		}
		s.Close()
		s = open(t, Config{Dir: dir, Reindex: true})
	}
	add(s, oldIncident{"v1-x", "gold", "2.0"}.zip(t, "c"))
	expectStates(t, s, map[string]string{"gold": "reopened 02.0", "wind": "open"})
}

func TestAMarkOutlastsItsIncidentsAndTheRule(t *testing.T) {
	s := openUnregrouped(t, oldHub(t, []oldIncident{{"v1-x", "gold", ""}}, "v1-x"))
	must(s.PruneOne(ctx, noon.Add(day), Retention{MaxAge: 1}))
	must(0, s.CatchUp(t.Context()))
	add(s, oldIncident{"v1-x", "gold", ""}.zip(t, "late"))
	expectStates(t, s, map[string]string{"gold": "fixed 0"})
}

func TestUploadsAndMarksDuringARegrouping(t *testing.T) {
	x := oldIncident{"v1-x", "gold", ""}
	s := openUnregrouped(t, oldHub(t, []oldIncident{x, x, x}, "v1-x"))
	add(s, hubtest.Desync{Match: "new"}.Bundles(t)[0], hubtest.Desync{Match: "0", At: noon}.Bundles(t)[1])
	expectStates(t, s, map[string]string{"v1-x": "fixed 0", "gold": "open"})
	if err := s.regroupIncident(ctx, incidentsOf(s)[2].ID); err != nil || len(must(s.Bug(ctx, Filter{}, "v1-x")).MovedTo) != 1 {
		t.Fatalf("got %v and %+v", err, bugsOf(s, Filter{}))
	}
	expectStates(t, s, map[string]string{"v1-x": "fixed 0", "gold": "fixed 0"})
	must(0, s.Mark(ctx, "v1-x", true, noon.Add(day)))
	expectStates(t, s, map[string]string{"v1-x": "fixed 1", "gold": "fixed 1"})
	must(0, s.Mark(ctx, must(s.Bug(ctx, Filter{}, "v1-x")).MovedTo[0], false, noon))
	must(0, s.CatchUp(t.Context()))
	expectStates(t, s, map[string]string{"gold": "open"})
}

func TestAnUploadMayOvertakeTheIndexing(t *testing.T) {
	onlySQLite(t)
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/schema-1")))
	s := openUnregrouped(t, dir)
	add(s, must(os.ReadFile(filesUnder(dir)[0])))
	must(0, s.CatchUp(t.Context()))
	if bugs := bugsOf(s, Filter{}); len(bugs) != 1 || !analysis.IsCurrent(bugs[0].Signature) || bugs[0].State != StateFixed || incidentsOf(s)[0].BundleCount != 3 {
		t.Errorf("got %+v", bugs)
	}
}

// The first release found such a bug from two bundles, or from one of Melange.
func TestAMarkOnASignatureThatNoZipHas(t *testing.T) {
	onlySQLite(t)
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/schema-1")))
	db := must(sql.Open("sqlite", filepath.Join(dir, "hub.db")))
	must(db.Exec("UPDATE incidents SET signature = 'v1-joined'; UPDATE marks SET signature = 'v1-joined'"))
	db.Close()
	if bug := must(open(t, Config{Dir: dir}).Bug(ctx, Filter{}, "v1-joined")); bug.State != StateFixed || !analysis.IsCurrent(bug.Signature) {
		t.Errorf("got %+v", bug)
	}
}

func TestAnUnreadableBundleStaysUntilItCanBeRead(t *testing.T) {
	dir := oldHub(t, []oldIncident{{"v1-x", "gold", ""}}, "v1-x")
	path := filesUnder(dir)[0]
	whole := must(os.ReadFile(path))
	must(0, os.Truncate(path, 100))
	s := open(t, Config{Dir: dir})
	expectStates(t, s, map[string]string{"v1-x": "fixed 0"})
	must(0, errors.Join(os.WriteFile(path, whole, 0o600), s.CatchUp(t.Context())))
	expectStates(t, s, map[string]string{"gold": "fixed 0"})
}

func TestAddressesPassThroughEveryRule(t *testing.T) {
	dir := oldHub(t, []oldIncident{{"v1-x", "gold", ""}}, "v1-x")
	s := openUnregrouped(t, dir)
	must(0, s.write(ctx, synced, func(t *transaction) {
		noteHeir(t, "v0-older", "v1-x")
		t.exec("INSERT INTO aliases VALUES ('v1-akin', 'v1-x')")
	}))
	must(0, s.CatchUp(t.Context()))
	for _, address := range []string{"v0-older", "v1-akin"} {
		if bug := must(s.Bug(ctx, Filter{}, address)); !analysis.IsCurrent(bug.Signature) || bug.State != StateFixed {
			t.Errorf("%s leads to %+v", address, bug)
		}
	}
}

func TestOnlyMutualKinAreOneBug(t *testing.T) {
	dir, zip := t.TempDir(), hubtest.Desync{}.Bundles(t)[0]
	s := open(t, Config{Dir: dir})
	var prefix string
	for i, pair := range [][2]string{{"a", "b"}, {"b", "a"}, {"b", ""}, {"c", "a"}, {"d", ""}, {"e", "d"}} {
		add(s, hubtest.Vary(t, zip, 0, func(r *bundle.Report) {
			prefix = r.Signature
			if r.Incident, r.Signature, r.Akin = fmt.Sprint(i), prefix+pair[0], ""; pair[1] != "" {
				r.Akin = prefix + pair[1]
			}
		}))
	}
	for range 2 {
		if bug := must(s.Bug(ctx, Filter{}, prefix+"b")); bug.Signature != prefix+"a" || bug.Incidents != 3 || len(bugsOf(s, Filter{})) != 4 {
			t.Errorf("got %+v", bugsOf(s, Filter{}))
		}
		s.Close()
		s = open(t, Config{Dir: dir, Reindex: true})
	}
	for must(s.PruneOne(ctx, time.Now().Add(time.Hour), Retention{MaxAge: 1})) {
	}
	must(0, s.CatchUp(t.Context()))
	for _, table := range []string{"aliases", "kin", "successors"} {
		if rows := must(list(ctx, s.db, itself[int], "SELECT count(*) FROM "+table)); rows[0] != 0 {
			t.Errorf("%s keeps %d rows", table, rows[0])
		}
	}
}

func TestTheNewerDaemonsBundleDecides(t *testing.T) {
	zips := hubtest.Desync{}.Bundles(t)
	var want string
	older := hubtest.Vary(t, zips[0], 0, func(r *bundle.Report) { r.Signature = "v1-x" })
	newer := hubtest.Vary(t, zips[1], 0, func(r *bundle.Report) { r.Signature += "-by-history"; want = r.Signature })
	for _, order := range [][][]byte{{older, newer}, {newer, older}} {
		s := open(t, Config{Dir: t.TempDir()})
		add(s, order...)
		if bugs := bugsOf(s, Filter{}); len(bugs) != 1 || bugs[0].Incidents != 1 || must(s.Bug(ctx, Filter{}, "v1-x")).Signature != want {
			t.Errorf("got %+v", bugs)
		}
	}
}

// BenchmarkUpgrade rebuilds the index of b.N old bundles and regroups them, as the first start after 0.1.0 does.
func BenchmarkUpgrade(b *testing.B) {
	dir, players := b.TempDir(), hubtest.Desync{}.Bundles(b)
	s := open(b, Config{Dir: dir})
	for i := range b.N {
		addAsSigned(b, s, hubtest.Vary(b, players[i%3], 0, func(r *bundle.Report) {
			r.Incident, r.Signature, r.Leads = fmt.Sprint(i/3), fmt.Sprint("v1-", i/3%200), nil
		}), time.Now())
	}
	s.Close()
	b.ResetTimer()
	s = open(b, Config{Dir: dir, Reindex: true, Patience: time.Nanosecond})
	b.ReportMetric(b.Elapsed().Seconds(), "s-to-open")
	must(0, s.CatchUp(b.Context()))
}
