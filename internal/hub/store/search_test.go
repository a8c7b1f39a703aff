package store

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

// A search takes other tables by how common its parts are, and must find the same in each.
func TestASearchFindsWhatReadingEveryIncidentWould(t *testing.T) {
	s, original := open(t, Config{Dir: t.TempDir()}), hubtest.Desync{}.Bundles(t)[0]
	fields := []string{"zone1.hp", "zone12.hp", "zone2.mana", "wave_07", "wave%9", `Öl\!?'龍王`}
	matches := []string{"Zone1", "cup-12", "hp0", "wave", "ÖL"}
	var testers []Tester
	for _, name := range []string{"ann", "bo"} {
		tester, _, err := s.AddTester(ctx, name, noon)
		testers = append(testers, must(tester, err))
	}
	fieldOf, hour := map[string]string{}, func(n int) time.Time { return noon.Add(time.Duration(n-30) * time.Hour) }
	for i := range 24 {
		field := fields[i%len(fields)]
		zip := hubtest.Vary(t, original, 0, func(r *bundle.Report) {
			r.Incident, r.Match, r.Build, r.Created = fmt.Sprint("i", i), matches[i%len(matches)], fmt.Sprint(i/9), hour(i/2).Format(time.RFC3339)
			r.Signature += fmt.Sprint(i % 3)
			r.Differences = append(r.Differences, bundle.Difference{Path: field})
		})
		fieldOf[must(s.Add(ctx, testers[min(i%7, 1)], bytes.NewReader(zip), noon)).Incident] = field
	}
	all := incidentsOf(s)
	// These make "mana" too common for its wordings to be named.
	must(0, s.write(ctx, recoverable, func(t *transaction) {
		for id := range maxWordings {
			t.exec("INSERT INTO wordings VALUES (?, 'mana', 1)", id)
		}
	}))

	rapid.Check(t, func(t *rapid.T) {
		maybe := func(label string, values ...string) string {
			return rapid.OneOf(rapid.Just(""), rapid.SampledFrom(values)).Draw(t, label)
		}
		part := []rune(rapid.SampledFrom(slices.Concat(fields, matches, []string{"zone3.hp", "zone0.hp", "hp.zone1"})).Draw(t, "text"))
		part = part[rapid.IntRange(0, len(part)-1).Draw(t, "start"):]
		text := string(part[:len(part)-rapid.IntRange(0, len(part)).Draw(t, "cut")])
		search := Search{
			Filter: Filter{Build: maybe("build", "0", "2", "9")}, Signature: maybe("bug", all[0].Signature, all[1].Signature),
			Match: maybe("match", matches...), Tester: maybe("tester", "ann", "bo"), Text: text,
		}
		if rapid.Bool().Draw(t, "dated") {
			search.From, search.Until = hour(rapid.IntRange(0, 6).Draw(t, "from")), hour(rapid.IntRange(5, 12).Draw(t, "until"))
		}
		var want, got []string
		for _, i := range all {
			is := func(sought string, values ...string) bool { return sought == "" || slices.Contains(values, sought) }
			words := strings.Join([]string{i.Headline, i.Title, "loot gold", fieldOf[i.ID], i.Match}, " ")
			if is(search.Build, i.Builds...) && is(search.Signature, i.Signature) && is(search.Match, i.Match) && is(search.Tester, i.Testers...) &&
				strings.Contains(strings.ToLower(words), strings.ToLower(text)) &&
				!i.Seen.Before(search.From) && (search.Until.IsZero() || i.Seen.Before(search.Until)) {
				want = append(want, i.ID)
			}
		}
		page := Page{Limit: rapid.IntRange(1, 30).Draw(t, "limit"), Sort: maybe("sort", SortOldest)}
		if page.Sort == SortOldest {
			slices.Reverse(want)
		}
		for byCursor := rapid.Bool().Draw(t, "by cursor"); len(got) <= len(want); {
			found, next, err := s.Incidents(ctx, search, page)
			for _, i := range must(found, err) {
				got = append(got, i.ID)
			}
			if counted := must(s.CountedIncidents(ctx, search, page)); !reflect.DeepEqual(counted, Counted{found, next, len(want), false}) {
				t.Fatalf("%+v, %+v counts %d of %d, or lists other than %v", search, page, counted.Total, len(want), got)
			}
			if next == "" {
				break
			} else if byCursor {
				page.Cursor = next
			} else {
				page.Skip += page.Limit
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v finds %v, want %v", search, got, want)
		}
	})
}

func totalOf(s *Store, search Search) int {
	return must(s.CountedIncidents(ctx, search, Page{Limit: 1})).Total
}

func TestASearchIsPagedBeyondWhatItCounts(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	must(0, s.write(ctx, recoverable, func(t *transaction) {
		for i := range MaxCounted + 5 {
			id, seen := fmt.Sprint(i), noon.UnixMicro()+int64(i)
			t.exec("INSERT INTO listings VALUES (?, '', ?, ?)", Filter{}.scope(), seen, id)
			if i >= MaxCounted-5 {
				t.exec("INSERT INTO incidents VALUES (?, 'bug', ?, ?, '[]', '[]')", id, seen, `{"id":"`+id+`"}`)
			}
		}
	}))
	for skip, want := range map[int]struct {
		shown int
		next  bool
	}{MaxCounted - 3: {3, true}, MaxCounted - 2: {3, true}, MaxCounted + 2: {3, false}, MaxCounted + 4: {1, false}} {
		got := must(s.CountedIncidents(ctx, Search{From: noon}, Page{Skip: skip, Limit: 3, Sort: SortOldest}))
		if len(got.Incidents) != want.shown || got.Incidents[0].ID != fmt.Sprint(skip) || (got.Next != "") != want.next || got.Total != MaxCounted || !got.More {
			t.Errorf("after %d come %+v", skip, got)
		}
	}
	if got := must(s.CountedIncidents(ctx, Search{From: noon.Add(5 * time.Microsecond)}, Page{Limit: 1})); got.Total != MaxCounted || got.More {
		t.Errorf("exactly as many as are counted give %d, and more: %t", got.Total, got.More)
	}
}

func TestEachPartOfAFieldWithIndicesFindsIt(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	add(s, hubtest.Vary(t, hubtest.Desync{}.Bundles(t)[0], 0, func(r *bundle.Report) {
		r.Differences = append(r.Differences, bundle.Difference{Path: "grid[12][3].hp"})
	}))
	for text, want := range map[string]int{"grid[7][8].hp": 1, "grid[1": 1, "grid[12][3": 1, "2][3].hp": 1, "2][3": 1, "3].hp": 1, "rid[12].hp": 0, "hp[1": 0, "[12": 0} {
		if got := totalOf(s, Search{Text: text}); got != want {
			t.Errorf("%q finds %d, want %d", text, got, want)
		}
	}
}
