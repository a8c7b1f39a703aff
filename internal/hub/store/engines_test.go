package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

// Rows are inserted without the names of their columns.
func TestBothEnginesHaveTheSameColumns(t *testing.T) {
	onlyPostgres(t)
	sqlite := must(Open(ctx, Config{Dir: t.TempDir()}))
	defer sqlite.Close()
	want := must(list(ctx, sqlite.db, itself[string], `SELECT m.name || '.' || c.name FROM sqlite_schema m, pragma_table_info(m.name) c
		WHERE m.type = 'table' AND m.name NOT LIKE 'sqlite%' ORDER BY m.name, c.cid`))
	got := must(list(ctx, open(t, Config{Dir: t.TempDir()}).db, itself[string], `SELECT table_name || '.' || column_name FROM information_schema.columns
		WHERE table_schema = current_schema() AND table_name != 'wsxd_schema' ORDER BY table_name COLLATE "C", ordinal_position`))
	if !slices.Equal(got, want) {
		t.Errorf("PostgreSQL has %v\nSQLite has %v", got, want)
	}
}

func TestTextThatADatabaseMightRefuse(t *testing.T) {
	const odd = "a\x00\xff'?%_!\\"
	s := open(t, Config{Dir: t.TempDir()})
	add(s, hubtest.Desync{Match: "plain"}.Bundles(t)[0], hubtest.Vary(t, hubtest.Desync{}.Bundles(t)[0], 0, func(r *bundle.Report) {
		r.Incident, r.Game, r.Build, r.Match, r.Trace.Site, r.Environment[odd] = odd, odd, odd, odd, odd, odd
	}))
	for search, want := range map[Search]int{
		{Text: "'?%_!\\"}: 1, {Text: "%"}: 1, {Text: "_"}: 1, {Text: "pl_in"}: 0, {Text: odd}: 1, {Match: odd}: 1, {Filter: Filter{odd, odd}}: 1,
		{Tester: odd}: 0, {Signature: odd}: 0, {Text: "\x00\x00\x00"}: 0, {Text: strings.Repeat("\xff%", 5000)}: 0,
	} {
		if found, _, err := s.Incidents(ctx, search, Page{Limit: 9, Cursor: "9000000000000000000~" + odd}); err != nil || len(found) != want {
			t.Errorf("%.60q finds %d: %v", fmt.Sprint(search), len(found), err)
		}
	}
	_, incident := s.Incident(ctx, odd)
	_, revoked := s.Revoke(ctx, odd, time.Now())
	for _, err := range []error{incident, revoked, s.Mark(ctx, odd, true, time.Now())} {
		if !errors.Is(err, ErrNotFound) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAFullLobbyOfLongBuildsIsStored(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	zip := hubtest.Vary(t, hubtest.Desync{Locales: []string{"a", "b"}}.Bundles(t)[0], 0, func(r *bundle.Report) {
		for i := range maxMachines {
			peer := r.Peers[0]
			peer.Environment = map[string]string{"build": digestOf(fmt.Sprint(i)) + digestOf(fmt.Sprint(-i))}
			r.Peers = append(r.Peers, peer)
		}
	})
	must(s.Add(ctx, Admin, bytes.NewReader(zip), time.Now()))
}

func TestTestersSortAndMatchAlikeOnBothEngines(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	for _, name := range []string{"åsa", "Zoe", "bo", "Åsa", "BO", "a b", "ab"} {
		_, _, err := s.AddTester(ctx, name, time.Now())
		must(0, err)
	}
	if _, _, err := s.AddTesterOnce(ctx, "zOE", 0, time.Now()); !errors.Is(err, ErrAddedAlready) {
		t.Errorf("got %v", err)
	}
	var names []string
	for _, tester := range slices.Concat(must(s.Testers(ctx)), must(s.Revoke(ctx, "Bo", time.Now())), must(s.Revoke(ctx, "ÅSA", time.Now()))) {
		names = append(names, tester.Name)
	}
	if got := strings.Join(names, ","); got != "a b,ab,bo,BO,Zoe,Åsa,åsa,bo,BO,Åsa" {
		t.Errorf("got %s", got)
	}
}
