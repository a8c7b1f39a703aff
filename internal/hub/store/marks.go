package store

import (
	"database/sql"
	"slices"
	"time"
)

// Mark marks the bug that a signature stands for as fixed, or as open again. A
// fixed bug reopens when a build first seen after now has it.
func (s *Store) Mark(signature string, fixed bool, now time.Time) error {
	bug, err := s.Bug(Filter{}, signature)
	if err != nil {
		return err
	}
	return s.db.write(synced, func(t *transaction) {
		t.exec("INSERT OR IGNORE INTO decided VALUES (?)", bug.Signature)
		t.exec("DELETE FROM marks WHERE signature = ?", bug.Signature)
		if fixed {
			t.exec("INSERT INTO marks VALUES (?, ?, NULL)", bug.Signature, now.UnixMicro())
		}
		// Some of its incidents may have been regrouped already.
		for _, heir := range read(t, itself[string], "SELECT bug FROM successors WHERE signature = ? AND heir = 1", bug.Signature) {
			inheritMark(t, heir, bug.Game)
		}
	})
}

// inheritMark works a bug's mark out from those of the bugs that it is heir to, in
// whatever order they came. It is fixed only if they all were, as of the last mark.
// It is reopened only by a build that it has itself. Otherwise it is open.
func inheritMark(t *transaction, bug, game string) {
	if t.finds("SELECT 1 FROM decided WHERE signature = ?", bug) {
		return
	}
	type mark struct {
		fixed      sql.NullInt64
		reopenedBy sql.NullString
	}
	formers := read(t, func(m *mark) []any { return []any{&m.fixed, &m.reopenedBy} },
		"SELECT fixed, reopened_by FROM successors LEFT JOIN marks USING (signature) WHERE bug = ? AND heir = 1 ORDER BY fixed DESC", bug)
	t.exec("DELETE FROM marks WHERE signature = ?", bug)
	allFixed := !slices.ContainsFunc(formers, func(m mark) bool { return !m.fixed.Valid || m.reopenedBy.Valid })
	for _, former := range formers {
		if !allFixed && !former.reopenedBy.Valid {
			continue
		}
		newer := read(t, itself[string], `SELECT build FROM bug_counts CROSS JOIN builds ON game = ?2 AND build = substr(scope, 2)
			WHERE signature = ?1 AND scope > ?3 AND scope < ' ' AND first_seen > ?4 ORDER BY first_seen LIMIT 1`, bug, game, scopeSeparator, former.fixed)
		if len(newer) > 0 {
			t.exec("INSERT INTO marks VALUES (?, ?, ?)", bug, former.fixed, newer[0])
			return
		} else if allFixed {
			t.exec("INSERT INTO marks VALUES (?, ?, NULL)", bug, former.fixed)
			return
		}
	}
}
