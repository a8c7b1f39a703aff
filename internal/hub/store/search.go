package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/hub/index"
)

// MaxCounted is where CountIncidents stops counting what a search finds.
const MaxCounted = 5000

// Search selects incidents. What is left empty selects all.
type Search struct {
	Filter
	// Signature selects the bugs that its incidents are in.
	Signature string
	// Match and Tester are whole names, and Text is part of a headline, field, call site or match. Case does not count.
	Match, Tester, Text string
	// From is the first instant, and Until the first that is too late.
	From, Until time.Time
}

// ParseSearch reads the parameters that pages and API share.
func ParseSearch(query url.Values) (Search, error) {
	get := func(key string) string { return strings.TrimSpace(query.Get(key)) }
	s := Search{
		Filter:    ParseFilter(query),
		Signature: get("signature"), Match: label(get("match"), maxName), Tester: get("tester"), Text: get("q"),
	}
	from, _, badFrom := parsePeriod("from", get("from"))
	_, until, badTo := parsePeriod("to", get("to"))
	s.From, s.Until = from, until
	return s, cmp.Or(badFrom, badTo)
}

// parsePeriod reads a day or an instant. One of the year 0 could end at the zero time, which is no limit.
func parsePeriod(key, text string) (start, end time.Time, err error) {
	if text == "" {
		return start, end, nil
	}
	if start, err = time.Parse(time.DateOnly, text); err == nil && start.Year() > 0 {
		return start, start.AddDate(0, 0, 1), nil
	}
	// A zone's plus sign that was not escaped arrives as a space.
	if start, err = time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")); err == nil && start.UTC().Year() > 0 {
		return start, start.Add(time.Microsecond), nil
	}
	return start, end, BadInput(fmt.Sprintf("`%s` must be a day like 2026-03-31, or a time like 2026-03-31T18:00:00Z", key))
}

// condition selects incidents by a table that has them in order of time.
type condition struct {
	table, where string
	args         []any
	// rows is about how many it selects.
	rows int64
}

// conditions leaves out the list that is searched.
func (s *Store) conditions(ctx context.Context, search Search) (all []condition, err error) {
	for _, term := range [][2]string{{termMatch, search.Match}, {termTester, search.Tester}} {
		if term[1] != "" {
			c := condition{"terms", "kind = ? AND term = ?", []any{term[0], strings.ToLower(term[1])}, 0}
			if c.rows, err = first(list(ctx, s.db, itself[int64], "SELECT count(*) FROM (SELECT 1 FROM terms WHERE "+c.where+" LIMIT ?) AS some_of", append(c.args, MaxCounted)...)); err != nil {
				return nil, err
			}
			all = append(all, c)
		}
	}
	if search.Text == "" {
		return all, nil
	}
	text, err := s.having(ctx, search.Text)
	return append(all, text), err
}

// source is the FROM and WHERE that find one bug's incidents as d, which is the table with the fewest rows to read.
func (s *Store) source(ctx context.Context, search Search, bug string, all []condition) (query string, args []any, err error) {
	from, until := int64(math.MinInt64), int64(math.MaxInt64)
	if len(all) == 0 || bug != "" || search.Filter != (Filter{}) {
		listed := condition{"listings", "scope = ? AND signature = ?", []any{search.scope(), bug}, 0}
		if len(all) > 0 {
			err = s.db.Query(ctx, func(row index.Row) error { return row.Scan(&listed.rows, &from, &until) },
				"SELECT incidents, first_seen, last_seen + 1 FROM bug_counts WHERE "+listed.where, listed.args...)
		}
		all = append(slices.Clone(all), listed)
	}
	if !search.From.IsZero() {
		from = max(from, search.From.UnixMicro())
	}
	if !search.Until.IsZero() {
		until = min(until, search.Until.UnixMicro())
	}
	slices.SortStableFunc(all, func(a, b condition) int { return cmp.Compare(a.rows, b.rows) })
	query, args = " FROM "+all[0].table+" d WHERE "+all[0].where, slices.Clone(all[0].args)
	for _, c := range all[1:] {
		// The offset keeps PostgreSQL from making a join of it, which would read all of e and never stop early.
		query += " AND EXISTS (SELECT 1 FROM " + c.table + " e WHERE e.seen = d.seen AND e.incident = d.incident AND " + c.where + " LIMIT 1 OFFSET 0)"
		args = append(args, c.args...)
	}
	return query + " AND d.seen >= ? AND d.seen < ?", append(args, from, until), err
}

func (s *Store) bugsIn(ctx context.Context, search Search) ([]string, error) {
	if search.Signature == "" {
		return []string{""}, nil
	}
	return s.bugsAt(ctx, search.Signature)
}

// Incidents lists incidents, by SortNewest unless it is SortOldest. next is empty on the last page.
func (s *Store) Incidents(ctx context.Context, search Search, page Page) (incidents []Incident, next string, err error) {
	seen, id, err := page.position()
	if err != nil {
		return nil, "", err
	}
	beyond, direction, sign := "<", " DESC", -1
	if page.Sort == SortOldest {
		if beyond, direction, sign = ">", "", 1; page.Cursor == "" {
			seen = math.MinInt64
		}
	} else if page.Sort != "" && page.Sort != SortNewest {
		return nil, "", BadInput("incidents sort by newest or oldest")
	}
	bugs, err := s.bugsIn(ctx, search)
	if err != nil {
		return nil, "", err
	}
	conditions, err := s.conditions(ctx, search)
	if err != nil {
		return nil, "", err
	}
	skipEach := page.Skip
	if len(bugs) > 1 {
		skipEach = 0
	}
	incidents = []Incident{}
	for _, bug := range bugs {
		source, args, err := s.source(ctx, search, bug, conditions)
		if err != nil {
			return nil, "", err
		}
		found, err := list(ctx, s.db, func(i *Incident) []any { return []any{asJSON(i)} },
			"SELECT (SELECT facts FROM incidents WHERE id = page.incident) FROM (SELECT d.incident"+source+" AND (d.seen, d.incident) "+beyond+
				" (?, ?) ORDER BY d.seen"+direction+", d.incident"+direction+" LIMIT ? OFFSET ?) AS page",
			append(args, seen, id, page.Skip-skipEach+page.Limit+1, skipEach)...)
		if err != nil {
			return nil, "", err
		}
		incidents = append(incidents, found...)
	}
	slices.SortFunc(incidents, func(a, b Incident) int {
		return sign * cmp.Or(cmp.Compare(a.Seen.UnixMicro(), b.Seen.UnixMicro()), cmp.Compare(a.ID, b.ID))
	})
	incidents = incidents[min(page.Skip-skipEach, len(incidents)):]
	listed := 0
	for i := range incidents {
		if i == page.Limit || listed >= maxListedBundles && !page.Whole {
			last := incidents[i-1]
			return incidents[:i], cursorAt(last.Seen.UnixMicro(), last.ID), nil
		}
		listed += incidents[i].BundleCount
	}
	return incidents, "", nil
}

// CountIncidents says how many a search finds. If there are more than it counted, exact is false.
func (s *Store) CountIncidents(ctx context.Context, search Search) (total int, exact bool, err error) {
	bugs, err := s.bugsIn(ctx, search)
	if err != nil {
		return 0, false, err
	}
	conditions, err := s.conditions(ctx, search)
	if err != nil {
		return 0, false, err
	}
	kept := search == Search{Filter: search.Filter, Signature: search.Signature}
	for _, bug := range bugs {
		query, args := "SELECT coalesce(sum(incidents), 0) FROM bug_counts WHERE scope = ? AND signature = ?", []any{search.scope(), bug}
		if !kept {
			if query, args, err = s.source(ctx, search, bug, conditions); err != nil {
				return 0, false, err
			}
			query, args = "SELECT count(*) FROM (SELECT 1"+query+" LIMIT ?) AS found", append(args, MaxCounted+1)
		}
		found, err := first(list(ctx, s.db, itself[int], query, args...))
		if err != nil {
			return 0, false, err
		}
		total += found
	}
	if !kept && total > MaxCounted {
		return MaxCounted, false, nil
	}
	return total, true, nil
}

// Neighbours returns the ids of the incidents before and after one in its bug. Either may be empty.
func (s *Store) Neighbours(ctx context.Context, filter Filter, incident Incident) (older, newer string, err error) {
	beside := func(sort string) string {
		found, _, failure := s.Incidents(ctx, Search{Filter: filter, Signature: incident.Signature},
			Page{Cursor: cursorAt(incident.Seen.UnixMicro(), incident.ID), Limit: 1, Sort: sort})
		err = failure
		return append(found, Incident{})[0].ID
	}
	if older = beside(SortNewest); err == nil {
		newer = beside(SortOldest)
	}
	return older, newer, err
}
