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
)

// MaxCounted is where CountIncidents stops counting what a search finds.
const MaxCounted = 5000

var literally = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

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
		Filter:    Filter{Game: query.Get("game"), Build: query.Get("build")},
		Signature: get("signature"), Match: get("match"), Tester: get("tester"), Text: get("q"),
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

// source is the FROM and WHERE that find one bug's incidents as d. Each
// table that can be d is in order of time, and the most selective one is.
func (s Search) source(bug string) (query string, args []any) {
	type condition struct {
		table, where string
		args         []any
	}
	var all []condition
	for _, term := range [][2]string{{termMatch, s.Match}, {termTester, s.Tester}} {
		if term[1] != "" {
			all = append(all, condition{"terms", "kind = ? AND term = ?", []any{term[0], strings.ToLower(term[1])}})
		}
	}
	if s.Text != "" {
		all = append(all, condition{"texts", `words LIKE ? ESCAPE '!'`, []any{"%" + literally.Replace(searchable(s.Text)) + "%"}})
	}
	if len(all) == 0 || bug != "" || s.Filter != (Filter{}) {
		all = append(all, condition{"listings", "scope = ? AND signature = ?", []any{s.scope(), bug}})
	}
	query, args = " FROM "+all[0].table+" d WHERE "+all[0].where, all[0].args
	for _, c := range all[1:] {
		// PostgreSQL would take two equalities for independent, expect no rows, and so never plan to stop early.
		query += " AND EXISTS (SELECT 1 FROM " + c.table + " e WHERE e.seen = d.seen AND e.incident BETWEEN d.incident AND d.incident AND " + c.where + ")"
		args = append(args, c.args...)
	}
	if !s.From.IsZero() {
		query, args = query+" AND d.seen >= ?", append(args, s.From.UnixMicro())
	}
	if !s.Until.IsZero() {
		query, args = query+" AND d.seen < ?", append(args, s.Until.UnixMicro())
	}
	return query, args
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
	skipEach := page.Skip
	if len(bugs) > 1 {
		skipEach = 0
	}
	incidents = []Incident{}
	for _, bug := range bugs {
		source, args := search.source(bug)
		found, err := list(ctx, s.db, func(i *Incident) []any { return []any{asJSON(i)} },
			"SELECT (SELECT facts FROM incidents WHERE id = d.incident)"+source+" AND (d.seen, d.incident) "+beyond+
				" (?, ?) ORDER BY d.seen"+direction+", d.incident"+direction+" LIMIT ? OFFSET ?",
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
	kept := search == Search{Filter: search.Filter, Signature: search.Signature}
	for _, bug := range bugs {
		query, args := "SELECT coalesce(sum(incidents), 0) FROM bug_counts WHERE scope = ? AND signature = ?", []any{search.scope(), bug}
		if !kept {
			query, args = search.source(bug)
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
