package store

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	maxNote   = 4000 // characters
	maxTicket = 1000 // bytes
)

// Mark marks the bug that a signature stands for as fixed in the builds to come, or as open again.
func (s *Store) Mark(ctx context.Context, signature string, fixed bool, now time.Time) error {
	return s.decide(ctx, signature, mark{fixed: sql.NullInt64{Int64: now.UnixMicro(), Valid: fixed}})
}

// MarkFixedIn names the first build that has the fix. Without one it is Mark.
func (s *Store) MarkFixedIn(ctx context.Context, signature, build string, now time.Time) error {
	return s.decide(ctx, signature, mark{fixed: sql.NullInt64{Int64: now.UnixMicro(), Valid: true}, build: label(strings.TrimSpace(build), maxBuild)})
}

func (s *Store) decide(ctx context.Context, signature string, m mark) error {
	return s.change(ctx, signature, func(t *transaction, bug string) {
		t.exec("INSERT INTO decided VALUES (?) ON CONFLICT DO NOTHING", bug)
		t.exec("DELETE FROM marks WHERE signature = ?", bug)
		if m.fixed.Valid {
			t.exec("DELETE FROM ignored WHERE signature = ?", bug)
			m.save(t, bug, "")
		}
		if m.build != "" {
			reopen(t, bug, culpritsIn(t, bug)...)
		}
		// Some of its incidents may have been regrouped already.
		for _, heir := range read(t, itself[string], "SELECT bug FROM successors WHERE signature = ? AND heir = 1", bug) {
			inheritMark(t, heir)
		}
	})
}

// change writes to the bug that a signature stands for.
func (s *Store) change(ctx context.Context, signature string, write func(t *transaction, bug string)) error {
	bug, err := first(s.bugsAt(ctx, signature))
	if err != nil {
		return err
	}
	return s.write(ctx, synced, func(t *transaction) { write(t, bug) })
}

// Ignore keeps a bug out of the open ones whatever comes, or ends that.
func (s *Store) Ignore(ctx context.Context, signature string, ignored bool) error {
	return s.change(ctx, signature, func(t *transaction, bug string) {
		if t.exec("DELETE FROM ignored WHERE signature = ?", bug); ignored {
			t.exec("INSERT INTO ignored VALUES (?)", bug)
		}
	})
}

// Notes are what people wrote about a bug.
type Notes struct {
	Note   string `json:"note,omitempty"`
	Ticket string `json:"ticket,omitempty"`
}

func (n *Notes) columns() []any { return []any{&n.Note, &n.Ticket} }

// Annotate replaces a bug's notes.
func (s *Store) Annotate(ctx context.Context, signature string, notes Notes) error {
	note, ticket := strings.TrimSpace(strings.ReplaceAll(notes.Note, "\r\n", "\n")), strings.TrimSpace(notes.Ticket)
	if utf8.RuneCountInString(note) > maxNote || !utf8.ValidString(note) || strings.ContainsRune(note, 0) {
		return BadInput(fmt.Sprintf("a note must be text of at most %d characters", maxNote))
	}
	link, err := url.Parse(ticket)
	if ticket != "" && (err != nil || link.Scheme != "http" && link.Scheme != "https" || link.Host == "" || label(ticket, maxTicket) != ticket) {
		return BadInput(fmt.Sprintf("a ticket must be a link that begins with http:// or https://, of at most %d bytes", maxTicket))
	}
	return s.change(ctx, signature, func(t *transaction, bug string) {
		if t.exec("DELETE FROM notes WHERE signature = ?", bug); note+ticket != "" {
			t.exec("INSERT INTO notes VALUES (?, ?, ?)", bug, note, ticket)
		}
	})
}

// inheritMark works a bug's mark out from those of the bugs that it is heir to, in
// whatever order they came. It is fixed only if they all were, as of the last mark.
// It is reopened only by a build that it has itself. Otherwise it is open.
func inheritMark(t *transaction, bug string) {
	if t.finds("SELECT 1 FROM decided WHERE signature = ?", bug) {
		return
	}
	formers := read(t, (*mark).columns,
		"SELECT fixed, coalesce(build, ''), reopened_by FROM successors LEFT JOIN marks USING (signature) WHERE bug = ? AND heir = 1 ORDER BY fixed DESC NULLS LAST, signature", bug)
	t.exec("DELETE FROM marks WHERE signature = ?", bug)
	allFixed := !slices.ContainsFunc(formers, func(m mark) bool { return !m.fixed.Valid || m.reopenedBy.Valid })
	for _, former := range formers {
		if !allFixed && !former.reopenedBy.Valid {
			continue
		}
		if build := former.refutedBy(t, bug, culpritsIn(t, bug)...); build != "" || allFixed {
			former.save(t, bug, build)
			return
		}
	}
}
