package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

func TestAMergeThatBrokeOffIsFinished(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	from, into := playOn(t, s, "a", "gold", "2.0", "2.0"), playOn(t, s, "b", "wind", "1.0", "1.0")
	zip := hubtest.Desync{Locales: []string{"C", "C"}}.Bundles(t)[1]
	for i := range 2 * refileStep {
		add(s, hubtest.Vary(t, zip, 0, func(r *bundle.Report) { r.Incident = fmt.Sprint(i) }))
	}
	must(0, s.MarkFixedIn(ctx, into, "1.5", time.Now()))
	tables := dump(s)
	expect := func(state string, incidents int) {
		t.Helper()
		if bug := must(s.Bug(ctx, Filter{}, into)); state != "" && bug.State != state || bug.Incidents != incidents {
			t.Fatalf("got %+v", bug)
		}
	}
	must(0, s.write(ctx, synced, func(t *transaction) {
		t.exec("INSERT INTO merges VALUES (?, ?, '')", from, into)
		refileSome(t, from, from)
	}))
	expect("", refileStep+1)
	if err := s.Merge(ctx, from, into); !errors.As(err, new(BadInput)) {
		t.Errorf("the second try gave %v", err)
	}
	expect(StateReopened, 2*refileStep+2)

	must(0, s.write(ctx, synced, func(t *transaction) { t.exec("DELETE FROM merges") }))
	must(0, s.CatchUp(ctx))
	if expect(StateFixed, 1); !slices.Equal(dump(s), tables) {
		t.Error("the index is not as it was")
	}
}

func TestAnyMergesCanBeUndoneInAnyOrder(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	own := map[string]int{}
	for i, field := range "aaabbcde" {
		build := fmt.Sprint("1.", i)
		own[playOn(t, s, build, string(field), build, build, build)]++
	}
	bugs := slices.Sorted(maps.Keys(own))
	must(0, errors.Join(s.MarkFixedIn(ctx, bugs[0], "1.4", time.Now()), s.MarkFixedIn(ctx, bugs[1], "1.7", time.Now()), s.Ignore(ctx, bugs[2], true)))
	original, tables := bugsOf(s, Filter{}), dump(s)

	for seed := range uint64(12) {
		random, into := rand.New(rand.NewPCG(seed, 0)), map[string]string{}
		end := func(bug string) string {
			for into[bug] != "" {
				bug = into[bug]
			}
			return bug
		}
		for step := 0; step < 10 || len(into) > 0; step++ {
			a, b := bugs[random.IntN(len(bugs))], bugs[random.IntN(len(bugs))]
			var err error
			var allowed bool
			if step < 10 && random.IntN(4) > 0 {
				if err, allowed = s.Merge(ctx, a, b), end(a) != end(b); allowed {
					into[end(a)] = end(b)
				}
			} else {
				err, allowed = s.Unmerge(ctx, a), into[a] != ""
				delete(into, a)
			}
			if allowed && err != nil || !allowed && !errors.As(err, new(BadInput)) {
				t.Fatalf("seed %d, step %d: allowed is %v, got %v", seed, step, allowed, err)
			}
			got, want := map[string]int{}, map[string]int{}
			for _, bug := range bugsOf(s, Filter{}) {
				got[bug.Signature] = bug.Incidents
			}
			for bug, incidents := range own {
				want[end(bug)] += incidents
			}
			if leads := must(s.bugsAt(ctx, a)); !maps.Equal(got, want) || leads[0] != end(a) {
				t.Fatalf("seed %d, step %d: got %v, want %v; %s leads to %s", seed, step, got, want, a, leads)
			}
		}
		if now := bugsOf(s, Filter{}); !reflect.DeepEqual(now, original) || !slices.Equal(dump(s), tables) {
			t.Fatalf("seed %d: got %+v, want %+v, and the same index", seed, now, original)
		}
	}
}
