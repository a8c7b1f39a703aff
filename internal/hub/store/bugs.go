package store

import (
	"context"
	"errors"
	"slices"
	"time"
)

// States of a bug.
const (
	StateOpen     = "open"
	StateFixed    = "fixed"
	StateReopened = "reopened"
	StateIgnored  = "ignored"
	// StateTest is for a bug that would be open, but has only test incidents.
	StateTest = "test"
)

// Bug is all incidents with one signature. Counts and times follow the filter
// that it was found with; Builds and Common cover all of its incidents.
type Bug struct {
	Signature string `json:"signature"`
	Incidents int    `json:"incidents"`
	Title     string `json:"title"`
	// Headline is the finding of its newest incident.
	Headline  string    `json:"headline"`
	Cause     string    `json:"cause"`
	Game      string    `json:"game"`
	Test      bool      `json:"test"`
	FirstSeen time.Time `json:"firstSeen"`
	LastSeen  time.Time `json:"lastSeen"`
	// Latest is the id of its newest incident.
	Latest     string       `json:"latestIncident"`
	Builds     []BuildCount `json:"builds"`
	Common     []Common     `json:"suspectsHaveInCommon"`
	State      string       `json:"state"`
	FixedAt    time.Time    `json:"fixedAt,omitzero"`
	ReopenedBy string       `json:"reopenedBy,omitempty"`
	FixedIn    string       `json:"fixedIn,omitempty"`
	Notes
	// The rest is filled in for a single bug only. SinceMark counts the incidents from Since on, and Testers covers all builds.
	Since     time.Time     `json:"-"`
	SinceMark int           `json:"incidentsSinceMark,omitempty"`
	Testers   []TesterCount `json:"testers,omitempty"`
	Merged    []Merged      `json:"merged,omitempty"`
	// MovedTo is for one of an older rule that is regrouped in part.
	MovedTo  []string `json:"movedTo,omitempty"`
	Formerly []Former `json:"formerly,omitempty"`
}

// BuildCount is how many of a bug's incidents had a build.
type BuildCount struct {
	Build     string `json:"build"`
	Incidents int    `json:"incidents"`
}

// TesterCount is how many of a bug's incidents a tester sent a bundle of.
type TesterCount struct {
	Tester    string `json:"tester"`
	Incidents int    `json:"incidents"`
}

const (
	bugState = `CASE WHEN EXISTS (SELECT 1 FROM ignored WHERE signature = c.signature) THEN 'ignored'
		WHEN m.reopened_by IS NOT NULL THEN 'reopened' WHEN m.fixed IS NOT NULL THEN 'fixed'
		WHEN EXISTS (SELECT 1 FROM test_bugs WHERE signature = c.signature) THEN 'test' ELSE 'open' END`
	bugListings = " FROM listings WHERE scope = c.scope AND signature = c.signature"
	bugMarks    = " LEFT JOIN marks m ON m.signature = c.signature WHERE c.scope = ?1 AND c.signature != ''"
	allBugs     = " FROM bug_counts c" + bugMarks
	// triagedBugs holds all that are not open, and spares reading the others.
	triagedBugs = ` FROM (SELECT signature FROM marks UNION SELECT signature FROM ignored UNION SELECT signature FROM test_bugs) AS triaged
		CROSS JOIN bug_counts c` + bugMarks + " AND c.signature = triaged.signature"
)

// Bugs lists bugs, by default those with the most incidents first. An empty state
// lists all, and StateOpen includes the reopened. next is empty on the last page.
func (s *Store) Bugs(ctx context.Context, filter Filter, state string, page Page) (bugs []Bug, next string, err error) {
	source := allBugs
	switch state {
	case "":
	case StateOpen:
		source += " AND " + bugState + " IN ('open', 'reopened')"
	case StateFixed, StateIgnored, StateTest:
		source = triagedBugs + " AND " + bugState + " = '" + state + "'"
	default:
		return nil, "", BadInput("the state must be open, fixed, ignored or test")
	}
	order, known := map[string]string{
		"": "c.incidents", SortIncidents: "c.incidents", SortNewest: "c.first_seen", SortLastSeen: "c.last_seen",
	}[page.Sort]
	if !known {
		return nil, "", BadInput("bugs sort by incidents, last-seen or newest")
	}
	number, signature, err := page.position()
	if err != nil {
		return nil, "", err
	}
	places, err := list(ctx, s.db, placeColumns,
		"SELECT "+order+", c.signature"+source+" AND ("+order+", c.signature) < (?2, ?3) ORDER BY 1 DESC, 2 DESC LIMIT ?4 OFFSET ?5",
		filter.scope(), number, signature, page.Limit+1, page.Skip)
	if len(places) > page.Limit {
		last := places[page.Limit-1]
		places, next = places[:page.Limit], cursorAt(last.number, last.id)
	}
	bugs = []Bug{}
	for _, p := range places {
		if bug, err := s.readBug(ctx, filter, p.id); err == nil {
			bugs = append(bugs, bug)
		} else if !errors.Is(err, ErrNotFound) { // It may have been merged or pruned meanwhile.
			return nil, "", err
		}
	}
	return bugs, next, err
}

// Bug returns the bug that a signature stands for, which may have another.
func (s *Store) Bug(ctx context.Context, filter Filter, signature string) (Bug, error) {
	bugs, err := s.bugsAt(ctx, signature)
	if _, err := first(bugs, err); err != nil {
		return Bug{}, err
	}
	bug, err := s.readBug(ctx, filter, bugs[0])
	if bug.Signature == signature {
		bug.MovedTo = bugs[1:]
	}
	if err == nil {
		bug.Formerly, err = s.formerly(ctx, bug.Signature)
	}
	if err == nil && !bug.FixedAt.IsZero() {
		bug.Since, bug.SinceMark, err = s.sinceMark(ctx, filter, bug)
	}
	if err == nil {
		bug.Merged, err = list(ctx, s.db, func(m *Merged) []any { return []any{&m.Signature, &m.Title, &m.Note, &m.Ticket} },
			"SELECT signature, title, coalesce(note, ''), coalesce(ticket, '') FROM merges LEFT JOIN notes USING (signature) WHERE bug = ? ORDER BY signature LIMIT 500", bug.Signature)
	}
	if err == nil {
		bug.Testers, err = s.affected(ctx, bug.Signature)
	}
	return bug, err
}

// sinceMark counts from the start of the mark's second, as a bundle's time is in whole
// seconds, unless an incident of that second had arrived before the mark.
func (s *Store) sinceMark(ctx context.Context, filter Filter, bug Bug) (since time.Time, incidents int, err error) {
	const listed = "SELECT count(*) FROM listings l WHERE scope = ?1 AND signature = ?2 AND seen >= ?3"
	since = bug.FixedAt.Truncate(time.Second)
	earlier, err := first(list(ctx, s.db, itself[int], listed+" AND seen < ?4 AND EXISTS (SELECT 1 FROM bundles WHERE incident = l.incident AND received < ?4)",
		filter.scope(), bug.Signature, since.UnixMicro(), bug.FixedAt.UnixMicro()))
	if earlier > 0 {
		since = bug.FixedAt
	}
	if err == nil {
		incidents, err = first(list(ctx, s.db, itself[int], listed, filter.scope(), bug.Signature, since.UnixMicro()))
	}
	return since, incidents, err
}

func (s *Store) affected(ctx context.Context, bug string) ([]TesterCount, error) {
	return list(ctx, s.db, func(c *TesterCount) []any { return []any{&c.Tester, &c.Incidents} },
		"SELECT term, count(*) FROM terms WHERE bug = ? AND kind = ? GROUP BY term ORDER BY 2 DESC, 1 LIMIT 50", bug, termAffected)
}

func (s *Store) readBug(ctx context.Context, filter Filter, signature string) (Bug, error) {
	var latest Incident
	bug, err := first(list(ctx, s.db, func(b *Bug) []any {
		return []any{&b.Signature, &b.Incidents, asTime(&b.FixedAt), &b.FixedIn, &b.ReopenedBy, &b.State, &b.Note, &b.Ticket, asTime(&b.FirstSeen), asJSON(&latest)}
	}, "SELECT c.signature, c.incidents, m.fixed, coalesce(m.build, ''), coalesce(m.reopened_by, ''), "+bugState+
		", coalesce(n.note, ''), coalesce(n.ticket, ''), c.first_seen"+
		", (SELECT facts FROM incidents WHERE id = (SELECT incident"+bugListings+" ORDER BY seen DESC, incident DESC LIMIT 1))"+
		" FROM bug_counts c LEFT JOIN notes n ON n.signature = c.signature"+bugMarks+" AND c.signature = ?2", filter.scope(), signature))
	if err != nil {
		return bug, err
	}
	bug.Headline, bug.Game = latest.Headline, latest.Game
	bug.Test, bug.LastSeen, bug.Latest = latest.Test, latest.Seen, latest.ID
	// What was merged into it changes neither its name nor its kind.
	titles, err := list(ctx, s.db, func(i *Incident) []any { return []any{asJSON(i)} }, `SELECT facts FROM incidents WHERE EXISTS (SELECT 1 FROM merges WHERE bug = ?2) AND id =
		(SELECT incident FROM terms WHERE kind = ?1 AND term = ?2 ORDER BY seen DESC, incident DESC LIMIT 1)`, termOwnBug, signature)
	own := append(titles, latest)[0]
	bug.Title, bug.Cause = own.Title, own.Cause
	if err == nil {
		bug.Builds, err = list(ctx, s.db, func(b *BuildCount) []any { return []any{&b.Build, &b.Incidents} },
			"SELECT substr(scope, 2), incidents FROM bug_counts WHERE signature = ? AND "+buildScope+" ORDER BY incidents DESC, scope LIMIT 50", signature)
	}
	if err == nil {
		bug.Common, err = s.inCommon(ctx, signature)
	}
	return bug, err
}

// Overview sums up what a filter shows.
type Overview struct {
	Open, Fixed, Ignored, Tests, Incidents int
	FirstSeen, LastSeen                    time.Time
}

// Overview counts bugs and incidents.
func (s *Store) Overview(ctx context.Context, filter Filter) (Overview, error) {
	o, err := first(list(ctx, s.db, func(o *Overview) []any {
		return []any{&o.Open, &o.Fixed, &o.Ignored, &o.Tests, &o.Incidents, asTime(&o.FirstSeen), asTime(&o.LastSeen)}
	}, `SELECT (SELECT count(*) FROM bug_counts WHERE scope = ?1 AND signature > ''),
		count(*) FILTER (WHERE state = 'fixed'), count(*) FILTER (WHERE state = 'ignored'), count(*) FILTER (WHERE state = 'test'),
		coalesce((SELECT incidents FROM bug_counts WHERE scope = ?1 AND signature = ''), 0),
		(SELECT min(seen) FROM listings WHERE scope = ?1 AND signature = ''),
		(SELECT max(seen) FROM listings WHERE scope = ?1 AND signature = '')
		FROM (SELECT `+bugState+" AS state"+triagedBugs+") AS states", filter.scope()))
	o.Open -= o.Fixed + o.Ignored + o.Tests
	return o, err
}

// Timeline counts a bug's incidents, or all if signature is empty, in consecutive
// periods. Whole hours come from kept counts; other lengths read each incident.
func (s *Store) Timeline(ctx context.Context, filter Filter, signature string, from time.Time, length time.Duration, periods int) ([]int, error) {
	query := "SELECT (seen - ?1) / ?2, count(*) FROM listings WHERE scope = ?3 AND signature = ?4 AND seen >= ?1 AND seen < ?5 GROUP BY 1"
	start, step := from.UnixMicro(), length.Microseconds()
	if length%time.Hour == 0 {
		query = "SELECT (hour - ?1) / ?2, sum(incidents) FROM hour_counts WHERE scope = ?3 AND signature = ?4 AND hour >= ?1 AND hour < ?5 GROUP BY 1"
		start, step = hourOf(from), int64(length/time.Hour)
	}
	type period struct{ index, incidents int }
	found, err := list(ctx, s.db, func(p *period) []any { return []any{&p.index, &p.incidents} },
		query, start, step, filter.scope(), signature, start+step*int64(periods))
	counts := make([]int, periods)
	for _, p := range found {
		counts[p.index] = p.incidents
	}
	return counts, err
}

// Choices returns the games, and the builds of one game or of all, most recent first.
func (s *Store) Choices(ctx context.Context, game string) (games, builds []string, err error) {
	type pair struct{ game, build string }
	recent, err := list(ctx, s.db, func(p *pair) []any { return []any{&p.game, &p.build} },
		"SELECT game, build FROM builds WHERE EXISTS (SELECT 1 FROM bug_counts WHERE scope = game || ? || build AND signature = '') ORDER BY first_seen DESC, game, build LIMIT 500",
		scopeSeparator)
	for _, p := range recent {
		if p.game != "" && !slices.Contains(games, p.game) {
			games = append(games, p.game)
		}
		if p.build != "" && (game == "" || game == p.game) && !slices.Contains(builds, p.build) {
			builds = append(builds, p.build)
		}
	}
	return games, builds, err
}
