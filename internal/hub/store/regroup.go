package store

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/index"
)

// queueOutdated notes which bundles are in bugs of another rule than the present one.
func (s *Store) queueOutdated(ctx context.Context) error {
	return s.write(index.Patient(ctx), synced, func(t *transaction) {
		for _, bug := range read(t, itself[string], "SELECT signature FROM bug_counts WHERE scope = ? AND signature != ''", scopeSeparator) {
			if !analysis.IsCurrent(bug) {
				t.exec(`INSERT INTO former_bugs SELECT b.id, l.signature FROM listings l CROSS JOIN bundles b
					WHERE b.incident = l.incident AND l.scope = ? AND l.signature = ? ON CONFLICT DO NOTHING`, scopeSeparator, bug)
			}
		}
	})
}

// regroup moves the queued incidents to the bugs of the present rule, each in a
// transaction of its own. The newest go first, so an old address leads to where its latest incident went.
func (s *Store) regroup(ctx context.Context, left *leftOver) error {
	incidents, err := list(index.Patient(ctx), s.db, itself[string], `SELECT i.id FROM former_bugs f CROSS JOIN bundles b CROSS JOIN incidents i
		WHERE b.id = f.bundle AND i.id = b.incident GROUP BY i.id, i.seen ORDER BY i.seen DESC, i.id DESC`)
	if err != nil || len(incidents) == 0 {
		return err
	}
	stayed := 0
	for i, incident := range incidents {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if i%1000 == 0 {
			s.log.Info("regrouping incidents by their new signatures", zap.Int("done", i), zap.Int("of", len(incidents)))
		}
		if err := s.regroupIncident(ctx, incident); errors.Is(err, errUnreadable) || s.passOver(ctx, err, left) {
			stayed++
		} else if err != nil {
			return err
		}
	}
	s.log.Info("incidents are regrouped", zap.Int("moved", len(incidents)-stayed), zap.Int("unreadable", stayed))
	return nil
}

var errUnreadable = errors.New("none of its bundles can be analysed")

func (s *Store) regroupIncident(ctx context.Context, id string) error {
	return s.withIncident(ctx, id, func(ctx context.Context) error { return s.signAfresh(ctx, id) })
}

func (s *Store) signAfresh(ctx context.Context, id string) error {
	rows, count, err := s.bundlesOf(ctx, id)
	if err != nil || count == 0 {
		return err
	}
	formers, err := list(ctx, s.db, itself[string], "SELECT DISTINCT f.signature FROM bundles b CROSS JOIN former_bugs f WHERE f.bundle = b.id AND b.incident = ? ORDER BY 1", id)
	if err != nil {
		return err
	}
	for i := range rows {
		rows[i].formerBug = ""
		if zip, err := s.OpenBundle(ctx, rows[i].id); err != nil && !isDamage(err) {
			return err
		} else if err != nil {
			s.log.Warn("cannot read a stored zip", zap.String("bundle", rows[i].id), zap.Error(err))
		} else {
			rows[i].summary = s.summarizeAfresh(zip.Bundle, rows[i].received)
			if zip.Close(); zip.Blob.Err() != nil {
				return zip.Blob.Err()
			}
		}
	}
	joined, err := s.join(ctx, id, rows, count)
	if err != nil {
		return err
	}
	if !analysis.IsCurrent(joined.Signature) {
		s.log.Warn("an incident stays in its old bug", zap.String("incident", id), zap.Error(errUnreadable))
		return errUnreadable
	}
	joined.heirTo = formers
	return s.write(ctx, recoverable, func(t *transaction) {
		requireIndexed(t, rows[0].id)
		for _, row := range rows {
			t.exec("UPDATE bundles SET summary = ?, rank = ? WHERE id = ?", toJSON(row.summary), row.summary.rank(), row.id)
		}
		t.exec("DELETE FROM former_bugs WHERE bundle IN (SELECT id FROM bundles WHERE incident = ?)", id)
		noteOld(t, joined.Incident, joined.save(t))
	})
}
