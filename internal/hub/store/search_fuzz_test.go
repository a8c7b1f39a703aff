package store

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

func FuzzParseSearch(f *testing.F) {
	for _, seed := range []string{
		"", "match=+M1&tester=%C3%85sa&q=units[3].x", "q=%25_'%00%ff\\", "signature=v2-1&game=%1f&build=1.0", "from=monday", "to=2026-02-30",
		"from=2026-03-01&to=2026-03-01", "from=2026-03-01T00:00:00+01:00", "from=0000-01-01&to=9999-12-31", "to=0000-12-31",
	} {
		f.Add(seed)
	}
	s := open(f, Config{Dir: f.TempDir()})
	add(s, hubtest.Desync{Match: "m1"}.Bundles(f)[0])
	f.Fuzz(func(t *testing.T, raw string) {
		query, _ := url.ParseQuery(raw)
		search, err := ParseSearch(query)
		if err != nil {
			if !errors.As(err, new(BadInput)) {
				t.Fatal(err)
			}
			return
		}
		found, _, err := s.Incidents(ctx, search, everything)
		if total := totalOf(s, search); err != nil || total != len(found) {
			t.Fatalf("%+v lists %d and counts %d: %v", search, len(found), total, err)
		}
		if to, _, _ := parsePeriod("to", strings.TrimSpace(query.Get("to"))); len(found) > 0 && (found[0].Seen.Before(search.From) || !to.IsZero() && found[0].Seen.After(to.Add(day))) {
			t.Fatalf("%q finds an incident of %s", raw, found[0].Seen)
		}
	})
}
