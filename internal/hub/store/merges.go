package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/index"
)

// refileStep is how many incidents move in one transaction.
const refileStep = 100

// endOfMerges finds the bug that the signature ?1 was merged into in the end, or else itself.
// Only such ends are ever merged, so there is no circle.
const endOfMerges = `WITH RECURSIVE chain (bug, depth) AS (
	SELECT ?1, 0 UNION ALL SELECT m.bug, depth + 1 FROM chain JOIN merges m ON m.signature = chain.bug
) SELECT bug FROM chain ORDER BY depth DESC LIMIT 1`

func mergedInto(t *transaction, bug string) string {
	return append(read(t, itself[string], endOfMerges, bug), bug)[0]
}

// Merged is a bug that was merged into another.
type Merged struct {
	Signature string `json:"signature"`
	Title     string `json:"title"`
	Notes
}

// Merge files one bug's incidents, and those to come, under another. The
// first keeps its mark and notes for the day that it is unmerged.
func (s *Store) Merge(ctx context.Context, signature, into string) error {
	from, err := s.Bug(ctx, Filter{}, signature)
	if err != nil {
		return err
	}
	targets, err := s.bugsAt(ctx, into)
	switch {
	case err != nil:
		return err
	case len(targets) == 0:
		return BadInput("no bug has the signature to merge into")
	case !analysis.IsCurrent(from.Signature) || !analysis.IsCurrent(targets[0]):
		return BadInput("a bug of an older signature version cannot be merged until it is regrouped")
	}
	return s.changeMerges(ctx, func(t *transaction) {
		source, target := mergedInto(t, from.Signature), mergedInto(t, targets[0])
		if source == target {
			t.refuse(BadInput("these are one bug already"))
		}
		t.exec("INSERT INTO merges VALUES (?, ?, ?)", source, target, from.Title)
	})
}

// Unmerge gives a merged bug its incidents back, with those that came meanwhile.
func (s *Store) Unmerge(ctx context.Context, signature string) error {
	return s.changeMerges(ctx, func(t *transaction) {
		if t.changes("DELETE FROM merges WHERE signature = ?", signature) == 0 {
			t.refuse(BadInput("no bug with that signature was merged into another"))
		}
	})
}

// changeMerges goes on though a proxy has given up waiting for it. A change that
// is refused may be the second try of one that broke off, and so finishes that.
func (s *Store) changeMerges(ctx context.Context, change func(*transaction)) error {
	ctx = context.WithoutCancel(ctx)
	err := s.write(ctx, synced, change)
	if err == nil || errors.As(err, new(BadInput)) {
		err = cmp.Or(s.refile(ctx), err)
	}
	return err
}

// refile moves incidents to where the merges put them. Uploads get their turn between its steps,
// and it may be stopped after any.
func (s *Store) refile(ctx context.Context) error {
	type group struct{ own, bug string }
	groups, err := list(index.Patient(ctx), s.db, func(g *group) []any { return []any{&g.own, &g.bug} },
		`SELECT term, bug FROM terms WHERE kind = ?1 AND term != bug
		UNION SELECT signature, signature FROM merges WHERE EXISTS (SELECT 1 FROM terms WHERE bug = signature AND kind = ?1 AND term = signature) ORDER BY 1, 2`, termOwnBug)
	for _, g := range groups {
		for moved := refileStep; moved == refileStep && err == nil; {
			err = s.write(ctx, recoverable, func(t *transaction) { moved = refileSome(t, g.own, g.bug) })
		}
	}
	return err
}

// refileSome moves some of the incidents with one signature of their own out of a bug, unless they belong there.
func refileSome(t *transaction, own, from string) (moved int) {
	to := mergedInto(t, own)
	if to == from {
		return 0
	}
	// A mark that no incident refutes any longer was reopened by a pruned one, and stays so.
	reopened := slices.DeleteFunc(marksOn(t, from), func(m mark) bool {
		return !m.reopenedBy.Valid || mergedInto(t, from) != from || m.refutedBy(t, from, culpritsIn(t, from)...) == ""
	})
	type row struct {
		filing
		facts Incident
	}
	rows := read(t, func(r *row) []any { return append(r.columns(), asJSON(&r.facts)) }, "SELECT "+filingColumns+`, facts FROM incidents WHERE id IN
		(SELECT incident FROM terms WHERE bug = ? AND kind = ? AND term = ? LIMIT ?)`, from, termOwnBug, own, refileStep)
	counts := newTally()
	for _, r := range rows {
		before := r.filing
		r.signature, r.facts.Signature = to, to
		counts.replace(t, before, r.filing)
		t.exec("UPDATE incidents SET signature = ?, facts = ? WHERE id = ?", to, toJSON(r.facts), r.id)
		t.exec("UPDATE terms SET bug = ? WHERE incident = ?", to, r.id)
	}
	counts.apply(t)
	noteTestBug(t, from)
	noteTestBug(t, to)
	for _, m := range reopened {
		m.save(t, from, m.refutedBy(t, from, culpritsIn(t, from)...))
	}
	if t.finds("SELECT 1 FROM marks WHERE signature = ? AND reopened_by IS NULL", to) {
		reopen(t, to, culpritsIn(t, to)...)
	}
	return len(rows)
}
