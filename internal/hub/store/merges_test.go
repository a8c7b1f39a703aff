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
)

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
