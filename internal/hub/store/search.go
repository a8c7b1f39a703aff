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

// MaxCounted is where CountedIncidents stops counting what a search finds.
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
	// rows is about how many look-ups it costs to start from it.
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
