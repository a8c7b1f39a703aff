package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/hub/index"
	"github.com/wsxd/wsxd/internal/lazy"
)

// idSeparator parts the reported incident from what tells a later desync apart. No identifier holds it.
const idSeparator = "~"

// formerPlace is a row's former and formerBug.
const formerPlace = "coalesce((SELECT incident FROM former_incidents WHERE bundle = b.id), ''), " +
	"coalesce((SELECT signature FROM former_bugs WHERE bundle = b.id), '')"

// recall fills in what the database knows of a zip.
func (s *Store) recall(ctx context.Context, row *indexed) error {
	return s.db.Query(ctx, func(r index.Row) error { return r.Scan(&row.incident, &row.tester, &row.former, &row.formerBug) },
		"SELECT coalesce((SELECT incident FROM bundles WHERE id = b.id), ''), "+senderName+", "+formerPlace+" FROM (SELECT ? AS id) AS b "+senderJoin, row.id)
}

// withIncident runs work under the lock that the bundles which report one incident are stored, joined and removed under.
func (s *Store) withIncident(ctx context.Context, id string, work func(context.Context) error) error {
	reported, _, _ := strings.Cut(id, idSeparator)
	return s.db.Hold(ctx, "incident "+reported, work)
}

var errCleared error = &lazy.Error{Make: func() error {
	return fmt.Errorf("%w: another hub has begun to rebuild the index", index.ErrUnavailable)
}}

// requireIndexed guards what was worked out from a bundle's row. Only clearIndex removes one without its incident's lock.
func requireIndexed(t *transaction, id string) {
	if !t.finds("SELECT 1 FROM bundles WHERE id = ?", id) {
		t.refuse(errCleared)
	}
}

// index adds a stored bundle, under the lock of the incident that it reports, and
// returns the incident that it went to. Bundles near it may turn out to belong elsewhere.
// Only an upload has a sender to credit.
func (s *Store) index(ctx context.Context, mode index.Mode, row indexed, credit func(*transaction)) (incident string, err error) {
	near, beyond, err := s.bundlesNear(ctx, row)
	if err != nil {
		return "", err
	}
	// sizes has the incidents that are to be replaced or removed.
	sizes := map[string]int{}
	for _, old := range near {
		sizes[old.incident]++
	}
	var ids []string
	desyncs := [][]indexed{append(slices.Clone(near), row)}
	if beyond > 0 { // Another id would leave behind the bundles that were not read.
		ids = []string{near[0].incident}
	} else {
		desyncs = separate(desyncs[0])
		if ids, err = s.name(ctx, desyncs, sizes); err != nil {
			return "", err
		}
	}
	var changed []joinedIncident
	moves := map[string]string{}
	for i, rows := range desyncs {
		before := len(moves)
		for _, member := range rows {
			if member.incident != ids[i] {
				moves[member.id] = ids[i]
			}
		}
		if len(moves) > before || len(rows) != sizes[ids[i]] {
			joined, err := s.join(ctx, ids[i], rows, len(rows)+beyond)
			if err != nil {
				return "", err
			}
			changed = append(changed, joined)
		}
		delete(sizes, ids[i])
	}
	for emptied := range sizes {
		changed = append(changed, joinedIncident{Incident: Incident{ID: emptied}})
	}
	incident = moves[row.id]
	delete(moves, row.id)
	return incident, s.write(ctx, mode, func(t *transaction) {
		if len(near) > 0 {
			requireIndexed(t, near[0].id)
		}
		t.exec("UPDATE totals SET bundles = bundles + 1, bytes = bytes + ?", row.size)
		t.exec("INSERT INTO bundles VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row.id, incident, row.summary.rank(), row.size,
			row.received.UnixMicro(), row.summary.Build, row.summary.Suspect, toJSON(row.summary), row.summary.Incident, row.summary.Written.Unix(), row.fingerprint)
		for id, to := range moves {
			t.exec("UPDATE bundles SET incident = ? WHERE id = ?", to, id)
		}
		builds := []string{row.summary.Build}
		for _, peer := range row.summary.Machines[1:] {
			if build := label(peer.Environment["build"], maxBuild); build != "" && !slices.Contains(builds, build) {
				builds = append(builds, build)
			}
		}
		for _, build := range builds {
			noteBuild(t, row.summary.Game, build, row.received)
		}
		for _, joined := range changed {
			s.noteIndexed(t, row, credit != nil, joined.Incident, joined.save(t))
		}
		if credit != nil {
			credit(t)
		}
	})
}

// bundlesNear returns the bundles of the incidents that a new one may belong
// with: those written at about its time, and the last to arrive. An incident
// with more bundles than are read is never rearranged. If the new one belongs
// to such, it is the only one returned, and beyond counts the bundles left out.
func (s *Store) bundlesNear(ctx context.Context, row indexed) (near []indexed, beyond int, err error) {
	incidents, err := list(ctx, s.db, itself[string], `
		SELECT * FROM (SELECT incident FROM bundles WHERE reported_as = ?1 AND written BETWEEN ?2 - ?3 AND ?2 + ?3 ORDER BY written LIMIT 4 * ?4) AS by_clock UNION
		SELECT * FROM (SELECT incident FROM bundles WHERE reported_as = ?1 ORDER BY received DESC LIMIT ?4) AS by_arrival ORDER BY 1`,
		row.summary.Incident, row.summary.Written.Unix(), int(maxGap.Seconds()), maxMachines)
	for _, incident := range incidents {
		switch rows, count, err := s.bundlesOf(ctx, incident); {
		case err != nil:
			return nil, 0, err
		case count == len(rows):
			near = append(near, rows...)
		case writtenTogether(rows[0], row):
			return rows, count - len(rows), nil
		}
	}
	return near, 0, err
}

// name gives each desync an id: one that its bundles had, else the one that
// they report, else a new one. Only ids in own may be in the index already.
func (s *Store) name(ctx context.Context, desyncs [][]indexed, own map[string]int) (ids []string, err error) {
	isFree := func(id string) bool {
		if id == "" || slices.Contains(ids, id) {
			return false
		} else if own[id] > 0 {
			return true
		}
		found, failure := list(ctx, s.db, itself[int], "SELECT 1 FROM incidents WHERE id = ?", id)
		err = errors.Join(err, failure)
		return len(found) == 0
	}
	ids = make([]string, len(desyncs))
	for i, rows := range desyncs {
		var had []string
		for _, row := range rows {
			had = append(had, row.former, row.incident)
		}
		if at := slices.IndexFunc(had, isFree); at >= 0 {
			ids[i] = had[at]
		}
	}
	for i, rows := range desyncs {
		reported := rows[0].summary.Incident
		for id := reported; ids[i] == ""; id = reported + idSeparator + digestOf(id + rows[0].id)[:8] {
			if isFree(id) {
				ids[i] = id
			}
		}
	}
	return ids, err
}

// incidentOf fails with ErrNotFound if the bundle is gone or has come anew.
func (s *Store) incidentOf(ctx context.Context, zip arrival) (string, error) {
	return first(list(ctx, s.db, itself[string], "SELECT incident FROM bundles WHERE id = ? AND received = ?", zip.id, zip.received.UnixMicro()))
}

// unindex removes a bundle, or fails as incidentOf does. origin is keepOrigin or forgetOrigin.
func (s *Store) unindex(ctx context.Context, zip arrival, origin func(t *transaction, id string)) error {
	incident, err := s.incidentOf(ctx, zip)
	if err != nil {
		return err
	}
	return s.withIncident(ctx, incident, func(ctx context.Context) error {
		if incident, err = s.incidentOf(ctx, zip); err != nil { // It may have moved meanwhile.
			return err
		}
		return s.remove(ctx, zip, incident, origin)
	})
}

// remove deletes the zip first. That makes room on a full disk, and a row that is left is the next to be pruned.
func (s *Store) remove(ctx context.Context, zip arrival, incident string, origin func(*transaction, string)) error {
	id := zip.id
	rows, count, err := s.bundlesOf(ctx, incident)
	rest := joinedIncident{Incident: Incident{ID: incident}}
	if rows = slices.DeleteFunc(rows, func(row indexed) bool { return row.id == id }); err == nil && len(rows) > 0 {
		if rest, err = s.join(ctx, incident, rows, count-1); s.failsAlone(ctx, err) { // Or nothing would be pruned again.
			rest, err = s.joinWith(ctx, incident, rows, count-1, "")
		}
	}
	if err == nil { // A join can take long. This fails if the lock was lost, and the zip may have come anew.
		_, err = s.incidentOf(ctx, zip)
	}
	if err == nil {
		err = s.blobs.Delete(ctx, id)
	}
	if err != nil {
		return err
	}
	return s.write(ctx, recoverable, func(t *transaction) {
		requireIndexed(t, id)
		t.exec("UPDATE totals SET bundles = bundles - 1, bytes = bytes - (SELECT size FROM bundles WHERE id = ?)", id)
		origin(t, id)
		t.exec("DELETE FROM bundles WHERE id = ?", id)
		t.exec("DELETE FROM analyses WHERE bundle = ?", id)
		rest.save(t)
	})
}

// bundlesOf returns an incident's most telling bundles, and how many it has.
func (s *Store) bundlesOf(ctx context.Context, incident string) (rows []indexed, count int, err error) {
	rows, err = list(ctx, s.db, func(row *indexed) []any {
		return []any{&row.id, &row.incident, &row.former, &row.formerBug, asTime(&row.received), &row.tester, asJSON(&row.summary)}
	}, "SELECT b.id, b.incident, "+formerPlace+", b.received, "+senderName+", b.summary FROM bundles b "+senderJoin+
		" WHERE b.incident = ? ORDER BY b.rank, b.received, b.id LIMIT ?", incident, maxMachines)
	if len(rows) < maxMachines {
		return rows, len(rows), err
	}
	// Counting them would make each upload cost as much as all before it.
	whole, err := first(list(ctx, s.db, func(i *Incident) []any { return []any{asJSON(i)} }, "SELECT facts FROM incidents WHERE id = ?", incident))
	if errors.Is(err, ErrNotFound) {
		err = errCleared
	}
	return rows, whole.BundleCount, err
}
