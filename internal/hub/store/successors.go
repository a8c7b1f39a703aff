package store

import (
	"context"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/index"
)

const (
	maxRelatives = 20      // listed for one bug or address
	maxAddresses = 100_000 // kept beside those of heirs

	isLive = "EXISTS (SELECT 1 FROM bug_counts c WHERE c.scope = '" + scopeSeparator + "' AND c.signature = "
	// hasMore holds if the bug ?1 has more incidents than ?2.
	hasMore = isLive + "?1 AND c.incidents > ?2)"
)

// Former is a signature of another rule that some of a bug's incidents had.
type Former struct {
	Signature string `json:"signature"`
	// FixedAt and ReopenedBy are its mark, whether or not the bug took that over.
	FixedAt    time.Time `json:"fixedAt,omitzero"`
	ReopenedBy string    `json:"reopenedBy,omitempty"`
	// AlsoIn names the other bugs that have incidents of it.
	AlsoIn []string `json:"alsoIn"`
}

// bugsAt returns the bugs that have a signature's incidents. The first is the one that it stands for.
func (s *Store) bugsAt(ctx context.Context, signature string) ([]string, error) {
	found, err := list(ctx, s.db, itself[string], `SELECT bug FROM (
			SELECT ?1 AS bug, 3 AS weight, 0 AS since UNION ALL
			SELECT bug, 2, 0 FROM aliases WHERE signature = ?1 UNION ALL
			SELECT bug, heir, since FROM successors WHERE signature = ?1
		) AS found WHERE `+isLive+`found.bug) OR EXISTS (SELECT 1 FROM merges WHERE signature = found.bug) ORDER BY weight DESC, since, bug LIMIT ?2`, signature, maxRelatives)
	var bugs []string
	for _, own := range found {
		live, err := list(ctx, s.db, itself[string], "SELECT bug FROM ("+endOfMerges+") AS merged WHERE "+isLive+"merged.bug)", own)
		if err != nil {
			return nil, err
		}
		if len(live) > 0 && !slices.Contains(bugs, live[0]) {
			bugs = append(bugs, live[0])
		}
	}
	if analysis.IsCurrent(signature) {
		bugs = bugs[:min(len(bugs), 1)]
	}
	return bugs, err
}

func (s *Store) formerly(ctx context.Context, bug string) ([]Former, error) {
	all, err := list(ctx, s.db, func(f *Former) []any { return []any{&f.Signature, asTime(&f.FixedAt), &f.ReopenedBy} },
		`SELECT signature, fixed, coalesce(reopened_by, '') FROM successors LEFT JOIN marks USING (signature)
		 WHERE bug = ? ORDER BY fixed IS NULL, heir DESC, signature LIMIT ?`, bug, maxRelatives)
	var formers []Former
	for _, former := range all {
		if analysis.IsCurrent(former.Signature) {
			continue
		}
		bugs, err := s.bugsAt(ctx, former.Signature)
		if err != nil {
			return nil, err
		}
		former.AlsoIn = []string{}
		for _, other := range bugs {
			if other != bug {
				former.AlsoIn = append(former.AlsoIn, other)
			}
		}
		formers = append(formers, former)
	}
	return formers, err
}

// fileUnder returns the bug for an incident's signature. A signature that has no
// bug yet joins that of its akin, if each of the two is akin to the other.
func fileUnder(t *transaction, signature, akin string, leaving filing) (bug string) {
	aliased := func(signature string) string {
		return append(read(t, itself[string], "SELECT bug FROM aliases WHERE signature = ?", signature), signature)[0]
	}
	if bug = aliased(signature); akin == "" {
		return bug
	}
	t.exec("INSERT INTO kin VALUES (?, ?) ON CONFLICT DO NOTHING", signature, akin)
	if bug != signature || isKnown(t, signature, leaving) || !t.finds("SELECT 1 FROM kin WHERE signature = ? AND akin = ?", akin, signature) {
		return bug
	}
	if other := aliased(akin); isKnown(t, other, leaving) {
		t.exec("INSERT INTO aliases VALUES (?, ?)", signature, other)
		return other
	}
	return bug
}

// isKnown reports whether a bug has a mark, is merged, or has incidents besides the one that is being filed anew.
func isKnown(t *transaction, bug string, leaving filing) bool {
	return t.finds("SELECT 1 WHERE "+hasMore+" OR EXISTS (SELECT 1 FROM marks WHERE signature = ?1) OR EXISTS (SELECT 1 FROM merges WHERE signature = ?1)",
		bug, leaving.signature == bug)
}

// noteAddress lets the signature that a bundle came with lead to its bug. A new
// bug is the heir of a marked one whose own incidents were all removed before a regrouping.
func noteAddress(t *transaction, signature, bug string, leaving filing) (heir bool) {
	heir = !analysis.IsCurrent(signature) && t.finds("SELECT 1 FROM marks WHERE signature = ?1 AND NOT "+hasMore+
		" AND NOT EXISTS (SELECT 1 FROM successors WHERE signature = ?1 AND heir = 1)", signature, leaving.signature == signature) && !isKnown(t, bug, leaving)
	if heir {
		noteHeir(t, signature, bug)
	} else {
		t.exec("INSERT INTO successors VALUES (?, ?, 0, ?) ON CONFLICT DO NOTHING", signature, bug, time.Now().UnixMicro())
	}
	return heir
}

// noteHeir also passes on the former bug's notes, and the addresses that led to it.
func noteHeir(t *transaction, former, bug string) {
	now := time.Now().UnixMicro()
	if t.changes("INSERT INTO successors VALUES (?1, ?2, 1, ?3) ON CONFLICT (signature, bug) DO UPDATE SET heir = 1, since = ?3 WHERE successors.heir = 0", former, bug, now) > 0 {
		t.exec(`INSERT INTO successors SELECT signature, ?2, 0, ?3 FROM
			(SELECT signature FROM successors WHERE bug = ?1 UNION SELECT signature FROM aliases WHERE bug = ?1) AS earlier WHERE signature != ?2 ON CONFLICT DO NOTHING`, former, bug, now)
		inheritTriage(t, former, bug)
	}
}

// sweep forgets where bundles were that are indexed again, and what leads
// only to bugs that have neither incidents nor a mark. Heirs stay, as marks do.
func (s *Store) sweep(ctx context.Context) error {
	gone := func(bug string) string {
		return "NOT " + isLive + bug + ") AND NOT EXISTS (SELECT 1 FROM marks m WHERE m.signature = " + bug + ") AND NOT EXISTS (SELECT 1 FROM merges m WHERE m.signature = " + bug + ")"
	}
	return s.write(index.Patient(ctx), recoverable, func(t *transaction) {
		t.exec("DELETE FROM former_incidents WHERE EXISTS (SELECT 1 FROM bundles WHERE id = former_incidents.bundle)")
		t.exec("DELETE FROM successors WHERE heir = 0 AND " + gone("successors.bug"))
		t.exec("DELETE FROM successors WHERE heir = 0 AND since < (SELECT since FROM successors WHERE heir = 0 ORDER BY since DESC LIMIT 1 OFFSET ?)", maxAddresses)
		t.exec("DELETE FROM aliases WHERE " + gone("aliases.bug"))
		t.exec("DELETE FROM kin WHERE NOT EXISTS (SELECT 1 FROM aliases a WHERE a.signature = kin.signature) AND " + gone("kin.signature"))
		sweepKnownBugs(t)
	})
}
