package store

import (
	"slices"
	"time"
)

// States of a bug.
const (
	StateOpen     = "open"
	StateFixed    = "fixed"
	StateReopened = "reopened"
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
	// These two are filled in for a single bug only. MovedTo is for one of an older rule that is regrouped in part.
	MovedTo  []string `json:"movedTo,omitempty"`
	Formerly []Former `json:"formerly,omitempty"`
}

// BuildCount is how many of a bug's incidents had a build.
type BuildCount struct {
	Build     string `json:"build"`
	Incidents int    `json:"incidents"`
}

const (
	bugColumns = `SELECT c.signature, c.incidents, m.fixed, coalesce(m.reopened_by, ''),
		CASE WHEN m.fixed IS NULL THEN 'open' WHEN m.reopened_by IS NULL THEN 'fixed' ELSE 'reopened' END,
		(SELECT min(seen) FROM listings WHERE scope = c.scope AND signature = c.signature),
		(SELECT facts FROM incidents WHERE id =
			(SELECT incident FROM listings WHERE scope = c.scope AND signature = c.signature ORDER BY seen DESC, incident DESC LIMIT 1))`
	allBugs   = " FROM bug_counts c LEFT JOIN marks m USING (signature) WHERE c.scope = ?1 AND c.signature != ''"
	openBugs  = allBugs + " AND (m.fixed IS NULL OR m.reopened_by IS NOT NULL)"
	fixedBugs = " FROM marks m CROSS JOIN bug_counts c USING (signature) WHERE c.scope = ?1 AND m.reopened_by IS NULL"
)

// Bugs lists bugs, those with the most incidents first. state is StateOpen (which
// includes reopened), StateFixed, or empty for all. next is empty on the last page.
func (s *Store) Bugs(filter Filter, state string, page Page) (bugs []Bug, next string, err error) {
	source, known := map[string]string{"": allBugs, StateOpen: openBugs, StateFixed: fixedBugs}[state]
	if !known {
		return nil, "", BadInput("the state must be open or fixed")
	}
	incidents, signature, err := page.position()
	if err != nil {
		return nil, "", err
	}
	bugs, err = s.readBugs(source+" AND (c.incidents, c.signature) < (?, ?) ORDER BY c.incidents DESC, c.signature DESC LIMIT ?",
		filter.scope(), incidents, signature, page.Limit+1)
	if len(bugs) > page.Limit {
		last := bugs[page.Limit-1]
		bugs, next = bugs[:page.Limit], cursorAt(int64(last.Incidents), last.Signature)
	}
	return bugs, next, err
}

// Bug returns the bug that a signature stands for, which may have another.
func (s *Store) Bug(filter Filter, signature string) (Bug, error) {
	bugs, err := s.bugsAt(signature)
	if _, err := first(bugs, err); err != nil {
		return Bug{}, err
	}
	bug, err := first(s.readBugs(allBugs+" AND c.signature = ?", filter.scope(), bugs[0]))
	if bug.Signature == signature {
		bug.MovedTo = bugs[1:]
	}
	if err == nil {
		bug.Formerly, err = s.formerly(bug.Signature)
	}
	return bug, err
}

func (s *Store) readBugs(source string, args ...any) ([]Bug, error) {
	bugs, err := list(s.db, func(b *Bug) []any {
		return []any{&b.Signature, &b.Incidents, asTime(&b.FixedAt), &b.ReopenedBy, &b.State, asTime(&b.FirstSeen), scanner(func(facts any) error {
			var latest Incident
			err := asJSON(&latest)(facts)
			b.Title, b.Headline, b.Cause, b.Game = latest.Title, latest.Headline, latest.Cause, latest.Game
			b.Test, b.LastSeen, b.Latest = latest.Test, latest.Seen, latest.ID
			return err
		})}
	}, bugColumns+source, args...)
	for i := 0; i < len(bugs) && err == nil; i++ {
		// Scopes that name only a build sort between the separator and the first printable character.
		bugs[i].Builds, err = list(s.db, func(b *BuildCount) []any { return []any{&b.Build, &b.Incidents} },
			"SELECT substr(scope, 2), incidents FROM bug_counts WHERE signature = ? AND scope > ? AND scope < ' ' ORDER BY incidents DESC, scope LIMIT 50",
			bugs[i].Signature, scopeSeparator)
		if err == nil {
			bugs[i].Common, err = s.inCommon(bugs[i].Signature)
		}
	}
	return bugs, err
}

// Overview sums up what a filter shows.
type Overview struct {
	Open, Fixed, Incidents int
	FirstSeen, LastSeen    time.Time
}

// Overview counts bugs and incidents.
func (s *Store) Overview(filter Filter) (o Overview, err error) {
	err = s.db.readers.QueryRow(`SELECT
		(SELECT count(*) FROM bug_counts WHERE scope = ?1 AND signature > ''),
		(SELECT count(*)`+fixedBugs+`),
		coalesce((SELECT incidents FROM bug_counts WHERE scope = ?1 AND signature = ''), 0),
		(SELECT min(seen) FROM listings WHERE scope = ?1 AND signature = ''),
		(SELECT max(seen) FROM listings WHERE scope = ?1 AND signature = '')`, filter.scope()).
		Scan(&o.Open, &o.Fixed, &o.Incidents, asTime(&o.FirstSeen), asTime(&o.LastSeen))
	o.Open -= o.Fixed
	return o, err
}

// Timeline counts a bug's incidents, or all if signature is empty, in consecutive
// periods. Whole hours come from kept counts; other lengths read each incident.
func (s *Store) Timeline(filter Filter, signature string, from time.Time, length time.Duration, periods int) ([]int, error) {
	query := "SELECT (seen - ?1) / ?2, count(*) FROM listings WHERE scope = ?3 AND signature = ?4 AND seen >= ?1 AND seen < ?5 GROUP BY 1"
	start, step := from.UnixMicro(), length.Microseconds()
	if length%time.Hour == 0 {
		query = "SELECT (hour - ?1) / ?2, sum(incidents) FROM hour_counts WHERE scope = ?3 AND signature = ?4 AND hour >= ?1 AND hour < ?5 GROUP BY 1"
		start, step = hourOf(from), int64(length/time.Hour)
	}
	type period struct{ index, incidents int }
	found, err := list(s.db, func(p *period) []any { return []any{&p.index, &p.incidents} },
		query, start, step, filter.scope(), signature, start+step*int64(periods))
	counts := make([]int, periods)
	for _, p := range found {
		counts[p.index] = p.incidents
	}
	return counts, err
}

// Choices returns the games, and the builds of one game or of all, most recent first.
func (s *Store) Choices(game string) (games, builds []string, err error) {
	type pair struct{ game, build string }
	recent, err := list(s.db, func(p *pair) []any { return []any{&p.game, &p.build} },
		"SELECT game, build FROM builds WHERE EXISTS (SELECT 1 FROM bug_counts WHERE scope = game || ? || build AND signature = '') ORDER BY first_seen DESC LIMIT 500",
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
