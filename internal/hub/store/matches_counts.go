package store

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/matchline"
)

// MatchCounts counts each match once.
type MatchCounts struct {
	// Matches are those in which ticks were compared. Desynced and Partly are among them.
	Matches  int `json:"matches"`
	Desynced int `json:"desynced"`
	// Partly agreed as far as they were compared, which no reporter saw to their end.
	Partly int `json:"partlyCompared"`
	// Uncompared, and Tests of --desync-test, are counted apart.
	Uncompared int `json:"nothingCompared"`
	Tests      int `json:"tests"`
}

func (c MatchCounts) plus(other MatchCounts, times int) MatchCounts {
	return MatchCounts{
		c.Matches + times*other.Matches, c.Desynced + times*other.Desynced, c.Partly + times*other.Partly,
		c.Uncompared + times*other.Uncompared, c.Tests + times*other.Tests,
	}
}

func (c *MatchCounts) columns() []any {
	return []any{&c.Matches, &c.Desynced, &c.Partly, &c.Uncompared, &c.Tests}
}

// MatchBuild is a build with its matches. Those that several builds played together have an entry of their
// own, since a desync there is no one build's doing.
type MatchBuild struct {
	ID   int64  `json:"-"`
	Game string `json:"game"`
	// Build is empty if the game declares none, and joins the names if Mixed has them.
	Build string   `json:"build"`
	Mixed []string `json:"mixed,omitempty"`
	MatchCounts
	FirstSeen time.Time `json:"firstSeen"`
	LastSeen  time.Time `json:"lastSeen"`
}

// MatchBuilds is a list of builds, the newest first.
type MatchBuilds []MatchBuild

// MatchBuilds returns all that have a match. The table is small.
func (s *Store) MatchBuilds(ctx context.Context) (MatchBuilds, error) {
	builds, err := list(ctx, s.db, func(b *MatchBuild) []any {
		return append(b.columns(), &b.ID, &b.Game, asJSON(&b.Mixed), asTime(&b.FirstSeen), asTime(&b.LastSeen))
	}, `SELECT matches, desynced, partly, uncompared, tests, id, game, names, first_seen, last_seen
		FROM match_builds WHERE matches + uncompared + tests > 0 ORDER BY first_seen DESC, id DESC`)
	for i := range builds {
		b := &builds[i]
		if b.Build = strings.Join(b.Mixed, " + "); len(b.Mixed) < 2 {
			b.Mixed = nil
		}
	}
	return builds, err
}

// MatchTotals adds up all builds.
func (s *Store) MatchTotals(ctx context.Context) (MatchCounts, error) {
	return first(list(ctx, s.db, (*MatchCounts).columns, `SELECT CAST(coalesce(sum(matches), 0) AS BIGINT), CAST(coalesce(sum(desynced), 0) AS BIGINT),
		CAST(coalesce(sum(partly), 0) AS BIGINT), CAST(coalesce(sum(uncompared), 0) AS BIGINT), CAST(coalesce(sum(tests), 0) AS BIGINT) FROM match_builds`))
}

// Under returns the builds that a filter selects. A build's name selects its mixed entries too.
func (all MatchBuilds) Under(filter Filter) MatchBuilds {
	return slices.DeleteFunc(slices.Clone(all), func(b MatchBuild) bool {
		return filter.Game != "" && b.Game != filter.Game || filter.Build != "" && b.Build != filter.Build && !slices.Contains(b.Mixed, filter.Build)
	})
}

// Page returns a part of the list, and the cursor of the next or "".
func (all MatchBuilds) Page(page Page) (part MatchBuilds, next string, err error) {
	if page.Cursor != "" {
		seenText, idText, _ := strings.Cut(page.Cursor, "_")
		seen, badSeen := strconv.ParseInt(seenText, 10, 64)
		id, badID := strconv.ParseInt(idText, 10, 64)
		if badSeen != nil || badID != nil {
			return nil, "", BadInput("the cursor must be the `next` of an earlier answer")
		}
		all = slices.DeleteFunc(slices.Clone(all), func(b MatchBuild) bool {
			return b.FirstSeen.UnixMicro() > seen || b.FirstSeen.UnixMicro() == seen && b.ID >= id
		})
	}
	if all = all[min(page.Skip, len(all)):]; len(all) <= page.Limit {
		return all, "", nil
	}
	last := all[page.Limit-1]
	return all[:page.Limit], strconv.FormatInt(last.FirstSeen.UnixMicro(), 10) + "_" + strconv.FormatInt(last.ID, 10), nil
}

// Newest returns the single build with a compared match that was first played last, or nil. One with a name comes first.
// An old copy may be reported late, so a higher version of its game takes its place, unless that had long been out of use.
func (all MatchBuilds) Newest() (newest *MatchBuild) {
	for i := range all {
		switch b := &all[i]; {
		case b.Mixed != nil || b.Matches == 0:
		case newest == nil || newest.Build == "" && b.Build != "":
			newest = b
		case b.Game == newest.Game && newest.FirstSeen.Sub(b.LastSeen) < matchline.MaxAge:
			if order, _ := compareVersions(b.Build, newest.Build); order > 0 {
				newest = b
			}
		}
	}
	return newest
}

// Before returns the build that one is measured against, or nil: the highest lower version, or else the last
// that was first played before it. Mixed builds, and those with no compared match, take no part.
func (all MatchBuilds) Before(b MatchBuild) (before *MatchBuild) {
	// Versions are slow to read, and the one before is hardly further away.
	const nearest = 100
	if b.Mixed != nil || b.Build == "" {
		return nil
	}
	var others []*MatchBuild
	place := 0
	for i := range all {
		if other := &all[i]; other.ID == b.ID {
			place = len(others)
		} else if other.Game == b.Game && other.Mixed == nil && other.Build != "" && other.Matches > 0 {
			others = append(others, other)
		}
	}
	var earlier *MatchBuild
	for i := max(0, place-nearest); i < min(len(others), place+nearest); i++ {
		switch order, known := compareVersions(others[i].Build, b.Build); {
		case !known && i >= place && earlier == nil:
			earlier = others[i]
		case order >= 0:
		case before == nil:
			before = others[i]
		default:
			if order, _ := compareVersions(others[i].Build, before.Build); order > 0 {
				before = others[i]
			}
		}
	}
	if before == nil {
		return earlier
	}
	return before
}

// MatchDay counts the compared matches that began on one day.
type MatchDay struct{ Matches, Desynced int }

// MatchDays returns so many days, the last of them now's, for each of these builds.
func (s *Store) MatchDays(ctx context.Context, builds MatchBuilds, now time.Time, days int) (map[int64][]MatchDay, error) {
	byBuild, ids := map[int64][]MatchDay{}, make([]int64, len(builds))
	for i, b := range builds {
		ids[i], byBuild[b.ID] = b.ID, make([]MatchDay, days)
	}
	for chunk := range slices.Chunk(ids, 32) {
		among, args := inList(chunk)
		if err := s.readDays(ctx, byBuild, now, days, "SELECT build, day, matches, desynced FROM match_days WHERE day BETWEEN ? AND ? AND build IN "+among, args...); err != nil {
			return nil, err
		}
	}
	return byBuild, nil
}

// GameDays is MatchDays for all builds of a game together, or of all games.
func (s *Store) GameDays(ctx context.Context, game string, now time.Time, days int) ([]MatchDay, error) {
	sums := map[int64][]MatchDay{0: make([]MatchDay, days)}
	return sums[0], s.readDays(ctx, sums, now, days, `SELECT 0, day, CAST(sum(matches) AS BIGINT), CAST(sum(desynced) AS BIGINT) FROM match_days
		WHERE day BETWEEN ?1 AND ?2 AND (?3 = '' OR build IN (SELECT id FROM match_builds WHERE game = ?3)) GROUP BY day`, game)
}

func (s *Store) readDays(ctx context.Context, into map[int64][]MatchDay, now time.Time, days int, query string, args ...any) error {
	type row struct {
		key, day int64
		MatchDay
	}
	from := dayOf(now) - int64(days) + 1
	rows, err := list(ctx, s.db, func(r *row) []any { return []any{&r.key, &r.day, &r.Matches, &r.Desynced} }, query, append([]any{from, dayOf(now)}, args...)...)
	for _, r := range rows {
		into[r.key][r.day-from] = r.MatchDay
	}
	return err
}
