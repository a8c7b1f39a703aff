package store

import (
	"context"
	"math"

	"github.com/wsxd/wsxd/internal/analysis"
)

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
// Moving a large bug goes on though a proxy has given up waiting for it.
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
	return s.write(context.WithoutCancel(ctx), synced, func(t *transaction) {
		source, target := mergedInto(t, from.Signature), mergedInto(t, targets[0])
		if source == target {
			t.refuse(BadInput("these are one bug already"))
		}
		t.exec("INSERT INTO merges VALUES (?, ?, ?)", source, target, from.Title)
		refile(t, source)
		reopen(t, target, culpritsIn(t, target)...)
	})
}

// Unmerge gives a merged bug its incidents back, with those that came meanwhile.
func (s *Store) Unmerge(ctx context.Context, signature string) error {
	return s.write(context.WithoutCancel(ctx), synced, func(t *transaction) {
		target := mergedInto(t, signature)
		if t.changes("DELETE FROM merges WHERE signature = ?", signature) == 0 {
			t.refuse(BadInput("no bug with that signature was merged into another"))
		}
		before := culpritsIn(t, target)
		refile(t, target)
		for _, m := range marksOn(t, target) {
			if m.refutedBy(t, target, before...) != "" { // Else what reopened it has been pruned, and stands.
				m.save(t, target, m.refutedBy(t, target, culpritsIn(t, target)...))
			}
		}
		reopen(t, signature, culpritsIn(t, signature)...)
	})
}

// refile moves those of a bug's incidents that the merges now put elsewhere.
func refile(t *transaction, bug string) {
	type row struct {
		filing
		facts Incident
	}
	counts := newTally()
	for _, own := range read(t, itself[string], "SELECT DISTINCT term FROM terms WHERE bug = ? AND kind = ?", bug, termOwnBug) {
		to := mergedInto(t, own)
		if to == bug {
			continue
		}
		for last := (filing{seen: math.MinInt64}); ; {
			rows := read(t, func(r *row) []any { return append(r.columns(), asJSON(&r.facts)) }, "SELECT "+filingColumns+`, facts FROM incidents WHERE id IN
				(SELECT incident FROM terms WHERE kind = ? AND term = ? AND (seen, incident) > (?, ?) ORDER BY seen, incident LIMIT 500) ORDER BY seen, id`,
				termOwnBug, own, last.seen, last.id)
			if len(rows) == 0 {
				break
			}
			for _, r := range rows {
				last = r.filing
				r.signature, r.facts.Signature = to, to
				counts.replace(t, last, r.filing)
				t.exec("UPDATE incidents SET signature = ?, facts = ? WHERE id = ?", to, toJSON(r.facts), r.id)
				t.exec("UPDATE terms SET bug = ? WHERE incident = ?", to, r.id)
			}
		}
		noteTestBug(t, to)
	}
	counts.apply(t)
	noteTestBug(t, bug)
}
