package store

import (
	"database/sql"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis"
)

// culprits are the builds that an incident speaks against.
type culprits struct {
	Game string `json:"game"`
	// Builds are those of the suspects, or in a tie of all machines. One that is not known is empty.
	Builds []string `json:"builds"`
	Tie    bool     `json:"tie"`
}

func culpritsOf(incident Incident, rows []indexed) culprits {
	c, machines := culprits{Game: incident.Game, Tie: !incident.Suspect}, machinesIn(rows)
	if incident.Test || c.Tie && (incident.Unheard > 0 || len(machines) < min(incident.Expected, 2)) {
		return c
	}
	for _, m := range machines {
		build := label(m.Environment["build"], maxBuild)
		if own := slices.IndexFunc(rows, func(row indexed) bool { return row.id == m.Bundle }); own >= 0 {
			build = rows[own].summary.Build
		}
		if c.Tie || m.Role == analysis.RoleSuspect {
			c.Builds = append(c.Builds, build)
		}
	}
	slices.Sort(c.Builds)
	c.Builds = slices.Compact(c.Builds)
	// It is a key, which PostgreSQL limits. Fewer suspects only prove less, but a part of a tie proves nothing.
	for len(toJSON(c)) > maxTerm {
		if c.Builds = c.Builds[1:]; c.Tie {
			c.Builds = nil
		}
	}
	return c
}

// mark is a row of the marks table.
type mark struct {
	fixed      sql.NullInt64
	build      string
	reopenedBy sql.NullString
}

func (m *mark) columns() []any { return []any{&m.fixed, &m.build, &m.reopenedBy} }

func marksOn(t *transaction, bug string) []mark {
	return read(t, (*mark).columns, "SELECT fixed, build, reopened_by FROM marks WHERE signature = ?", bug)
}

func (m mark) save(t *transaction, bug, reopenedBy string) {
	t.exec("DELETE FROM marks WHERE signature = ?", bug)
	t.exec("INSERT INTO marks (signature, fixed, build, reopened_by) VALUES (?, ?, ?, nullif(?, ''))", bug, m.fixed, m.build, reopenedBy)
}

// covers reports whether a build ought to have the fix.
func (m mark) covers(t *transaction, bug, game, build string) bool {
	firstSeen := func(build string) int64 { // One that is in no bundle or match line counts as seen with the mark.
		return append(read(t, itself[int64], `SELECT first_seen FROM builds WHERE game = ? AND build = ?
			UNION ALL SELECT first_seen FROM match_builds WHERE id = ? ORDER BY 1`, game, build, account{game: game, builds: []string{build}}.buildID()), m.fixed.Int64)[0]
	}
	if build == "" || build == m.build {
		return build != ""
	}
	if order, known := compareVersions(build, m.build); known {
		return order >= 0
	} else if m.build != "" {
		return firstSeen(build) > firstSeen(m.build)
	}
	if firstSeen(build) <= m.fixed.Int64 {
		return false
	}
	broken := read(t, itself[string], `SELECT build FROM bug_counts CROSS JOIN builds
		WHERE game = ?2 AND build = substr(scope, 2) AND signature = ?1 AND builds.first_seen <= ?3 AND `+buildScope, bug, game, m.fixed)
	return !slices.ContainsFunc(broken, func(earlier string) bool {
		order, _ := compareVersions(build, earlier)
		return order < 0
	})
}

// refutedBy returns the build with which one of the incidents shows that the fix failed, if any does.
func (m mark) refutedBy(t *transaction, bug string, incidents ...culprits) string {
	for _, c := range incidents {
		covered := slices.DeleteFunc(slices.Clone(c.Builds), func(build string) bool { return !m.covers(t, bug, c.Game, build) })
		if len(covered) > 0 && (!c.Tie || len(covered) == len(c.Builds)) {
			return covered[0]
		}
	}
	return ""
}

func culpritsIn(t *transaction, bug string) []culprits {
	return read(t, func(c *culprits) []any { return []any{asJSON(c)} }, "SELECT DISTINCT term FROM terms WHERE bug = ? AND kind = ? ORDER BY term", bug, termCulprits)
}

// reopen reopens a fixed bug if one of the incidents refutes its mark, and reports whether it did.
func reopen(t *transaction, bug string, incidents ...culprits) bool {
	for _, m := range marksOn(t, bug) {
		if m.reopenedBy.Valid {
			continue
		}
		if build := m.refutedBy(t, bug, incidents...); build != "" {
			m.save(t, bug, build)
			return true
		}
	}
	return false
}
