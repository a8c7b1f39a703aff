package store

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/hub/index/indextest"
	"github.com/wsxd/wsxd/internal/matchline"
)

func lineOf(build string, outcome matchline.Outcome, tags ...matchline.Tag) *matchline.Line {
	return &matchline.Line{Tags: tags, Game: "g", Builds: strings.Split(build, ","), Outcome: outcome}
}

func report(s *Store, at time.Time, lines ...*matchline.Line) []matchline.Refusal {
	return must(s.NewMatchCounter().Count(ctx, Tester{ID: 1}, lines, at))
}

func countsOf(s *Store, game string) map[string]MatchCounts {
	counts := map[string]MatchCounts{}
	for _, b := range must(s.MatchBuilds(ctx)).Under(Filter{Game: game}) {
		counts[b.Build] = b.MatchCounts
	}
	return counts
}

func TestAMatchCountsOnceWhereItsLinesAddUpTo(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	for i, step := range []struct {
		line *matchline.Line
		want map[string]MatchCounts
	}{
		{lineOf("0", matchline.NothingCompared, 1), map[string]MatchCounts{"0": {Uncompared: 1}}},
		{lineOf("1", matchline.PartlyCompared, 2), map[string]MatchCounts{"0": {Uncompared: 1}, "1": {Matches: 1, Partly: 1}}},
		{lineOf("1", matchline.InSync, 3, 2, 1), map[string]MatchCounts{"1": {Matches: 1}}},
		{lineOf("", matchline.Desync, 3), map[string]MatchCounts{"1": {Matches: 1, Desynced: 1}}},
		{lineOf("2,1", matchline.InSync, 1), map[string]MatchCounts{"1 + 2": {Matches: 1, Desynced: 1}}},
		{lineOf("1", matchline.Test, 2), map[string]MatchCounts{"1 + 2": {Tests: 1}}},
		{lineOf("", matchline.InSync, 4), map[string]MatchCounts{"1 + 2": {Tests: 1}, "": {Matches: 1}}},
	} {
		if report(s, noon, step.line); !reflect.DeepEqual(countsOf(s, "g"), step.want) {
			t.Fatalf("after line %d: %+v", i, countsOf(s, "g"))
		}
	}
	another := lineOf("1", matchline.InSync, 1)
	another.Game = "another"
	if report(s, noon, another); must(s.MatchTotals(ctx)) != (MatchCounts{Matches: 2, Tests: 1}) {
		t.Errorf("with another game's match of the same tag: %+v", must(s.MatchTotals(ctx)))
	}
}

// inventMatches returns lines, and what they must add up to by the matches that they were made from.
func inventMatches(random *rand.Rand, game string) (lines []*matchline.Line, builds map[string]MatchCounts, days []MatchDay) {
	builds, days = map[string]MatchCounts{}, make([]MatchDay, 3)
	for range 1 + random.IntN(12) {
		var seats []matchline.Tag
		worst, oldest, names := matchline.NothingCompared, 0, map[bool][]string{}
		for range 1 + random.IntN(5) {
			// Each member has met at least one that came before it.
			tags, age := []matchline.Tag{matchline.Tag(random.Uint64())}, random.IntN(len(days))
			for i, seat := range seats {
				if i == len(seats)-1 && len(tags) == 1 || random.IntN(3) == 0 {
					tags = append(tags, seat)
				}
			}
			line := &matchline.Line{
				Tags: tags, Game: game, Builds: []string{[]string{"1", "1", "1", "2", "3", ""}[random.IntN(6)]},
				Outcome: []matchline.Outcome{1, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5}[random.IntN(11)], Age: uint32(age * 86400),
			}
			if compared := line.Outcome != matchline.NothingCompared; line.Builds[0] != "" {
				names[compared] = append(names[compared], line.Builds[0])
			}
			lines, seats, worst, oldest = append(lines, line), append(seats, tags[0]), max(worst, line.Outcome), max(oldest, age)
		}
		name := strings.Join(slices.Compact(slices.Sorted(slices.Values(names[worst != matchline.NothingCompared]))), " + ")
		one := []MatchCounts{{}, {Uncompared: 1}, {Matches: 1, Partly: 1}, {Matches: 1}, {Matches: 1, Desynced: 1}, {Tests: 1}}[worst]
		builds[name] = builds[name].plus(one, 1)
		days[len(days)-1-oldest].Matches += one.Matches
		days[len(days)-1-oldest].Desynced += one.Desynced
	}
	return lines, builds, days
}

// On PostgreSQL the lines go to two hubs.
func TestConcurrentLinesInAnyOrderAndRepetitionGiveTheSameCounts(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	counters := []*MatchCounter{s.NewMatchCounter(), s.NewMatchCounter()}
	if indextest.OnPostgres() {
		counters[1] = open(t, Config{Dir: dir}).NewMatchCounter()
	}
	for seed := range uint64(40) {
		random, game := rand.New(rand.NewPCG(seed, 17)), fmt.Sprint("seed ", seed)
		lines, builds, days := inventMatches(random, game)
		for range random.IntN(2 * len(lines)) {
			lines = append(lines, lines[random.IntN(len(lines))])
		}
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		var requests sync.WaitGroup
		for batch := range slices.Chunk(lines, 1+random.IntN(6)) {
			counter := counters[random.IntN(2)]
			requests.Go(func() {
				if refused, err := counter.Count(ctx, Admin, batch, noon); err != nil || refused != nil {
					t.Errorf("%s: %v, %v", game, refused, err)
				}
			})
			if random.IntN(2) == 0 {
				requests.Wait()
			}
		}
		requests.Wait()
		if got := countsOf(s, game); !reflect.DeepEqual(got, builds) {
			t.Fatalf("%s: got %+v, want %+v", game, got, builds)
		}
		if got := must(s.GameDays(ctx, game, noon, len(days))); !slices.Equal(got, days) {
			t.Fatalf("%s: the days are %+v, want %+v", game, got, days)
		}
	}
}

// The fixture is the database of a hub that has counted two matches. Its keys are digests, which must not change.
func TestStoredMatchesAreFoundByLaterLines(t *testing.T) {
	onlySQLite(t)
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/matches-11")))
	s := open(t, Config{Dir: dir})
	report(s, noon, lineOf("1", matchline.Desync, 0xa1), lineOf("2", matchline.InSync, 0xb2), lineOf("1", matchline.InSync, 0xc1))
	want := map[string]MatchCounts{"1": {Matches: 2, Desynced: 1}, "1 + 2": {Matches: 1, Desynced: 1}}
	if got := countsOf(s, "g"); !reflect.DeepEqual(got, want) || rowsIn(s, "match_builds") != len(want) {
		t.Errorf("got %+v in %d rows", got, rowsIn(s, "match_builds"))
	}
}

func rowsIn(s *Store, table string) int {
	return must(first(list(ctx, s.db, itself[int], "SELECT count(*) FROM "+table)))
}

func TestMatchesAreForgottenButTheirCountsStay(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	for tag := range matchline.Tag(5) {
		report(s, noon.Add(time.Duration(tag)*time.Hour), lineOf("1", matchline.Desync, 1+tag, 100+tag))
	}
	must(s.PruneMatches(ctx, noon.Add(matchline.MaxAge)))
	report(s, noon.Add(matchline.MaxAge), lineOf("1", matchline.InSync, 1))
	for _, step := range []struct {
		after               time.Duration
		kept                int64
		matches, tags, days int
	}{{0, 4, 4, 8, 1}, {matchesKeptFor + 150*time.Minute, 4, 2, 4, 1}, {(matchDaysKept + 1) * 24 * time.Hour, 4, 0, 0, 0}} {
		must(s.pruneMatches(ctx, noon.Add(step.after), step.kept))
		if got := []int{rowsIn(s, "matches"), rowsIn(s, "match_tags"), rowsIn(s, "match_days")}; !slices.Equal(got, []int{step.matches, step.tags, step.days}) {
			t.Errorf("after %v there are %v matches, tags and days", step.after, got)
		}
		if got := countsOf(s, "g")["1"]; got != (MatchCounts{Matches: 5, Desynced: 5}) {
			t.Errorf("after %v the counts are %+v", step.after, got)
		}
	}
}

func TestBuildsThatATesterInventsAreBounded(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	var lines []*matchline.Line
	for i := range newBuildsADay + 1 {
		lines = append(lines, lineOf(fmt.Sprint("b", i), matchline.InSync, matchline.Tag(1+i)))
	}
	if refused := report(s, noon, append(lines, lineOf("b0", matchline.InSync, 1000))...); len(refused) != 1 || refused[0].Line != newBuildsADay {
		t.Errorf("refused %+v", refused)
	}
	if refused := report(s, noon.Add(25*time.Hour), lines[newBuildsADay]); refused != nil {
		t.Errorf("a day later: %+v", refused)
	}

	must(0, s.write(ctx, counting, func(t *transaction) {
		for id := range maxMatchBuilds - len(lines) {
			t.exec("INSERT INTO match_builds VALUES (?1, 'old', 'null', 9, 0, 0, ?1, 1, 0, 0, 0, 0)", id)
		}
	}))
	later, fresh := noon.Add(72*time.Hour), lineOf("fresh", matchline.InSync, 2000)
	if refused := report(s, later, fresh); len(refused) != 1 || !strings.Contains(refused[0].Reason, "at most 5000 builds") {
		t.Errorf("on a full hub: %+v", refused)
	}
	must(s.PruneMatches(ctx, later))
	if refused := report(s, later, fresh); refused != nil || rowsIn(s, "match_builds") != oldBuildsKept+1 || len(countsOf(s, "g")) != len(lines)+1 {
		t.Errorf("after pruning: %+v, and %d builds", refused, rowsIn(s, "match_builds"))
	}
}

func TestTheTagsOfOneMatchAreBounded(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	var lines []*matchline.Line
	for joiner := range matchline.Tag(maxMatchTags + 50) {
		lines = append(lines, lineOf("1", matchline.InSync, 1, 2+joiner))
	}
	if report(s, noon, lines...); rowsIn(s, "match_tags") != maxMatchTags || countsOf(s, "g")["1"].Matches != 1 {
		t.Errorf("%d tags, and %+v", rowsIn(s, "match_tags"), countsOf(s, "g"))
	}
}

func TestTheBuildBeforeGoesByVersionAndElseByFirstMatch(t *testing.T) {
	var all MatchBuilds
	for i, name := range []string{"nightly-b", "1.9.1", "1.10", "1.9 + 1.10", "idle", "nightly-a", "1.9", ""} {
		b := MatchBuild{ID: int64(i), Game: "g", Build: name, MatchCounts: MatchCounts{Matches: 1}}
		if name == "idle" {
			b.Matches = 0
		} else if strings.Contains(name, "+") {
			b.Mixed = strings.Split(name, " + ")
		}
		all = append(all, b)
	}
	all = append(all, MatchBuild{ID: 99, Game: "another", Build: "1.8", MatchCounts: MatchCounts{Matches: 1}})
	for i, want := range []string{"1.9.1", "1.9", "1.9.1", "", "nightly-a", "1.9", "", "", ""} {
		if got := all.Before(all[i]); (got == nil) != (want == "") || got != nil && got.Build != want {
			t.Errorf("before %q is %+v, want %q", all[i].Build, got, want)
		}
	}
}
