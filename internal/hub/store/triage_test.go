package store

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/matchline"
)

// playOn adds the bundle of a match's last player, with a build for each player, and returns its bug.
// The first player is the suspect, unless there are only two.
func playOn(t *testing.T, s *Store, match, field string, builds ...string) string {
	last := len(builds) - 1
	zips := hubtest.Desync{Match: match, Field: field, Locales: slices.Repeat([]string{"C"}, len(builds))}.Bundles(t)
	zip := hubtest.Vary(t, zips[last], 0, func(r *bundle.Report) {
		r.Build = builds[last]
		odd := slices.IndexFunc(r.Peers, func(p bundle.Peer) bool { return *p.Engine != *r.Engine.Ours })
		for _, peer := range r.Peers {
			peer.Environment["build"] = builds[last]
		}
		r.Peers[odd].Environment["build"] = builds[0]
	})
	return must(s.Incident(ctx, must(s.Add(ctx, Admin, bytes.NewReader(zip), time.Now())).Incident)).Signature
}

func TestOnlyASuspectWithTheFixReopens(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	for i, c := range []struct{ broken, fixedIn, later, reopenedBy string }{
		{"1.8", "1.10", "1.9 1.9 1.9", ""},
		{"1.8", "1.10", "1.9 1.10 1.10", ""},
		{"1.8", "1.10", "1.10 1.9 1.9", "1.10"},
		{"1.8", "1.10", "1.9 1.11", ""},
		{"1.8", "1.10", "1.10 1.11", "1.10"},
		{"1.8", "1.10", "1.10-rc1 1.10-rc1", ""},
		{"1.8", "1.7", "1.6 1.6", "1.8"},
		{"1.8", "1.10", " ", ""},
		{"1.8", "v1.10.0", "1.10 1.10", "1.10"},
		{"2.5", "", "2.4 2.4", ""},
		{"2.5", "", "2.6 2.6", "2.6"},
		{"pear", "fig", "pear pear", ""},
		{"pear", "fig", "fig fig", "fig"},
		{"pear", "fig", "apple apple", "apple"},
		{"pear", "apple", "fig fig", ""},
	} {
		field := string(rune('a' + i))
		signature := playOn(t, s, field+"1", field, c.broken, c.broken)
		must(0, s.MarkFixedIn(ctx, signature, c.fixedIn, time.Now()))
		playOn(t, s, field+"2", field, strings.Split(c.later, " ")...)
		if bug := must(s.Bug(ctx, Filter{}, signature)); bug.ReopenedBy != c.reopenedBy || bug.FixedIn != c.fixedIn || bug.Incidents != 2 {
			t.Errorf("%+v gave %+v", c, bug)
		}
	}
}

func TestABuildIsSeenInItsMatchesBeforeItsFirstDesync(t *testing.T) {
	for _, c := range []struct{ fixedIn, later, reopenedBy string }{
		{"", "old", ""}, {"fix", "old", ""}, {"unplayed", "old", ""}, {"fix", "new", "new"},
	} {
		s := open(t, Config{Dir: t.TempDir()})
		signature := playOn(t, s, "1", "gold", "broken", "broken")
		for i, build := range []string{"old", "fix", "new"} {
			line := lineOf(build, matchline.InSync, matchline.Tag(i+1))
			line.Game = "pong"
			report(s, time.Now(), line)
		}
		must(0, s.MarkFixedIn(ctx, signature, c.fixedIn, time.Now()))
		playOn(t, s, "2", "gold", c.later, c.later)
		if bug := must(s.Bug(ctx, Filter{}, signature)); bug.ReopenedBy != c.reopenedBy {
			t.Errorf("%+v is reopened by %q", c, bug.ReopenedBy)
		}
	}
}

// A bundle's time is in whole seconds.
func TestIncidentsInTheSecondOfAMark(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	for field, c := range map[string]struct {
		received time.Duration
		since    int
	}{"before": {200 * time.Millisecond, 0}, "after": {900 * time.Millisecond, 1}} {
		var signature string
		for _, at := range []time.Time{noon.Add(-time.Hour), noon} {
			zip := hubtest.Desync{Match: fmt.Sprint(field, at), Field: field, At: at}.Bundles(t)[0]
			signature = must(s.Incident(ctx, must(s.Add(ctx, Admin, bytes.NewReader(zip), at.Add(c.received))).Incident)).Signature
		}
		must(0, s.Mark(ctx, signature, true, noon.Add(500*time.Millisecond)))
		bug := must(s.Bug(ctx, Filter{}, signature))
		if listed := totalOf(s, Search{Signature: signature, From: bug.Since}); bug.SinceMark != c.since || listed != c.since {
			t.Errorf("of one that came %s the mark, %d are counted and %d listed", field, bug.SinceMark, listed)
		}
	}
}

func TestVersionOrder(t *testing.T) {
	rising := []string{"0.9", "1.0-beta2", "1.0-RC2", "1.0.0-rc.10", "v1.0", "1.0.0.1", "1.02", "1.10+abc", "2.0-5-gabc"}
	for i, a := range rising {
		for _, b := range rising[i+1:] {
			if order, known := compareVersions(a, b); order >= 0 || !known {
				t.Errorf("%s is not before %s", a, b)
			}
		}
	}
	for _, pair := range [][2]string{{"1234567", "7654321"}, {"1077", "1.2"}, {"2.0-5-gabc", "2.0"}, {"1.0+a", "1.0+b"}, {"1a", "2b"}} {
		if _, known := compareVersions(pair[0], pair[1]); known {
			t.Errorf("%v have no order", pair)
		}
	}
}

func FuzzCompareVersions(f *testing.F) {
	f.Add("1.0-rc1", "v1.00")
	f.Fuzz(func(t *testing.T, a, b string) {
		there, _ := compareVersions(a, b)
		if back, _ := compareVersions(b, a); there != -back {
			t.Fatalf("%d one way and %d the other", there, back)
		}
	})
}

func TestMergesHoldForLaterIncidentsAndCanBeUndone(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	a, b, c := playOn(t, s, "1", "a", "2.0", "2.0"), playOn(t, s, "2", "b", "1.0", "1.0"), playOn(t, s, "3", "c", "1.0", "1.0")
	expect := func(address, signature, state string, incidents int) {
		t.Helper()
		if bug := must(s.Bug(ctx, Filter{}, address)); bug.Signature != signature || bug.State != state || bug.Incidents != incidents {
			t.Errorf("got %+v", bug)
		}
	}
	must(0, errors.Join(s.MarkFixedIn(ctx, c, "1.5", time.Now()), s.Merge(ctx, a, b), s.Merge(ctx, b, c)))
	for _, err := range []error{s.Merge(ctx, c, a), s.Merge(ctx, c, "none"), s.Unmerge(ctx, c)} {
		if !errors.As(err, new(BadInput)) {
			t.Errorf("got %v", err)
		}
	}
	playOn(t, s, "4", "a", "1.0", "1.0")
	expect(a, c, StateReopened, 4)
	must(0, s.start(ctx, Config{Reindex: true}))
	expect(a, c, StateReopened, 4)
	if bugs := bugsOf(s, Filter{}); len(bugs) != 1 || bugs[0].Title != "c differs" {
		t.Errorf("got %+v", bugs)
	}
	must(0, s.Unmerge(ctx, b))
	expect(a, b, StateOpen, 3)
	expect(c, c, StateFixed, 1)
	must(0, s.Unmerge(ctx, a))
	expect(a, a, StateOpen, 2)
}

func TestAMergeLeavesABugItsTitleAndCause(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	var bugs []string
	for _, cause := range []string{"value", "order"} {
		zip := hubtest.Vary(t, hubtest.Desync{Match: cause, Field: cause}.Bundles(t)[0], 0, func(r *bundle.Report) {
			r.Cause, r.Created = cause, noon.Add(time.Duration(len(bugs))*time.Minute).Format(time.RFC3339)
		})
		bugs = append(bugs, must(s.Incident(ctx, must(s.Add(ctx, Admin, bytes.NewReader(zip), noon.Add(time.Hour))).Incident)).Signature)
	}
	must(0, s.Merge(ctx, bugs[1], bugs[0]))
	if bug := must(s.Bug(ctx, Filter{}, bugs[0])); bug.Title != "value differs" || bug.Cause != "value" || !strings.Contains(bug.Headline, "order") {
		t.Errorf("got %+v", bug)
	}
}

func TestALongMatchIsFoundByItsWholeName(t *testing.T) {
	s, name := open(t, Config{Dir: t.TempDir()}), strings.Repeat("Lobby-", 20)
	add(s, hubtest.Desync{Match: name + "1"}.Bundles(t)[0], hubtest.Desync{Match: name + "2"}.Bundles(t)[0])
	for _, match := range []string{name + "1", incidentsOf(s)[0].Match} {
		if total := totalOf(s, must(ParseSearch(url.Values{"match": {match}}))); total != 1 {
			t.Errorf("%s finds %d", match, total)
		}
	}
}

func TestTestsAndIgnoredBugsAreNotOpen(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	add(s, hubtest.Vary(t, hubtest.Desync{Match: "drill"}.Bundles(t)[0], 0, func(r *bundle.Report) { r.Test = true }))
	must(0, s.Ignore(ctx, playOn(t, s, "1", "wind", "1.0", "1.0"), true))
	playOn(t, s, "2", "wind", "2.0", "2.0")
	open, _, err := s.Bugs(ctx, Filter{}, StateOpen, everything)
	if o := must(s.Overview(ctx, Filter{})); len(must(open, err)) != 0 || o.Open != 0 || o.Tests != 1 || o.Ignored != 1 {
		t.Errorf("got %+v and %+v", o, open)
	}
	add(s, hubtest.Desync{Match: "real"}.Bundles(t)[0])
	if o := must(s.Overview(ctx, Filter{})); o.Open != 1 || o.Tests != 0 {
		t.Errorf("a real incident gave %+v", o)
	}
}

func TestSearch(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	for i, name := range []string{"Åsa", "Bo", "Åsa"} {
		tester, _, err := s.AddTester(ctx, name, noon)
		at := time.Date(2026, 3, 1+i, 23, 0, 0, 0, time.UTC)
		zip := hubtest.Vary(t, hubtest.Desync{Match: fmt.Sprint("M", i), Build: fmt.Sprint(i / 2), At: at}.Bundles(t)[0], 0, func(r *bundle.Report) {
			r.Trace.Site = fmt.Sprint("spawn", i)
			r.Differences = append(r.Differences, bundle.Difference{Path: fmt.Sprint("units[7].hp", i)})
		})
		must(s.Add(ctx, must(tester, err), bytes.NewReader(zip), at.Add(time.Minute)))
	}
	for query, want := range map[string]string{
		"": "M2M1M0", "match=m1": "M1", "match=M": "", "tester=åSA": "M2M0", "tester=åsa&build=0": "M0", "q=SPAWN1": "M1", "q=units[7].hp2": "M2",
		"q=%25": "", "q=gold&tester=bo": "M1", "from=2026-03-02": "M2M1", "to=2026-03-02": "M1M0", "from=2026-03-03T00:00:00+01:00&q=gold": "M2M1",
	} {
		search, got := must(ParseSearch(must(url.ParseQuery(query)))), ""
		for skip := range totalOf(s, search) {
			found, _, err := s.Incidents(ctx, search, Page{Limit: 1, Skip: skip})
			got += must(found, err)[0].Match
		}
		if got != want {
			t.Errorf("%s finds %q, want %q", query, got, want)
		}
	}
	all := incidentsOf(s)
	if older, newer, err := s.Neighbours(ctx, Filter{}, all[1]); older != all[2].ID || newer != all[0].ID {
		t.Errorf("got %q, %q, %v", older, newer, err)
	}
	if got := must(s.Bug(ctx, Filter{}, all[0].Signature)).Testers; !slices.Equal(got, []TesterCount{{"Åsa", 2}, {"Bo", 1}}) {
		t.Errorf("got %+v", got)
	}
}
