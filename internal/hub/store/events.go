package store

import (
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/analysis"
)

// Kinds of event.
const (
	EventNew      = "bug.new"
	EventReopened = "bug.reopened"
)

const (
	maxEvents    = 500
	maxKnownBugs = 100_000 // kept beside those with incidents

	// A new bug's event waits for bundles that may move its incident to another bug: briefly if both states are at hand.
	settleBriefly, settleLong = 2 * time.Second, 2 * time.Minute
	// catchUpHold outlasts the indexing of one zip.
	catchUpHold = 10 * time.Second

	becomeKnown = "INSERT INTO known_bugs VALUES (?, ?, 0) ON CONFLICT DO NOTHING"
)

// outcome is what saving an incident did.
type outcome struct {
	// from is the bug that had it, and to has it now. Either may be empty.
	from, to string
	// merged says that it is under to by a merge.
	merged, reopened bool
}

// noteNews queues the events that an upload causes. Bugs become known even
// if no event is wanted, so that turning the webhook on tells of no old one.
func (s *Store) noteNews(t *transaction, incident Incident, o outcome, now time.Time) {
	if o.from != "" && (o.from != o.to || incident.Test) {
		forgetUntold(t, o.from)
	}
	if incident.Test || !analysis.IsCurrent(o.to) {
		return
	}
	if !s.wantsEvents {
		t.exec(becomeKnown, o.to, now.UnixMicro())
		return
	}
	due := now.Add(settleLong)
	if incident.BothSides || incident.Complete {
		due = now.Add(settleBriefly)
	}
	if t.changes(becomeKnown, o.to, now.UnixMicro()) > 0 && !o.merged {
		s.queueEvent(t, EventNew, o.to, incident, now, due)
	}
	t.exec("UPDATE events SET due = ?1 WHERE kind = ?2 AND bug = ?3 AND due > ?1", due.UnixMicro(), EventNew, o.to)
	s.noteReopening(t, incident, o, now)
}

// noteReopening does not wait for further bundles, since none of them undoes a reopening.
func (s *Store) noteReopening(t *transaction, incident Incident, o outcome, now time.Time) {
	if s.wantsEvents && o.reopened {
		s.queueEvent(t, EventReopened, o.to, incident, now, now)
	}
}

func (s *Store) queueEvent(t *transaction, kind, bug string, incident Incident, now, due time.Time) {
	if t.finds("SELECT 1 FROM ignored WHERE signature = ?", bug) {
		return
	}
	if t.finds("SELECT 1 FROM events LIMIT 1 OFFSET ?", maxEvents-1) {
		s.droppedEvents.Add(1)
		return
	}
	t.exec(`INSERT INTO events (kind, bug, incident, build, queued, due) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
		ON CONFLICT (kind, bug) DO UPDATE SET queued = ?5`,
		kind, bug, incident.ID, strings.Trim(strings.Join(incident.Builds, ", "), ", "), now.UnixMicro(), due.UnixMicro())
}

// noteIndexed decides what news a zip is as it enters the index. One that is found in the store, and that no
// index has had, was left by a hub that died. It may reopen a bug, which the upload's second try would not see.
func (s *Store) noteIndexed(t *transaction, row indexed, uploaded bool, incident Incident, o outcome) {
	if uploaded && row.former == "" {
		s.noteNews(t, incident, o, row.received)
		return
	}
	noteOld(t, incident, o)
	if row.former == "" && row.formerBug == "" {
		s.noteReopening(t, incident, o, time.Now())
	}
}

// noteLateNews is for the second try of an upload that was stored, but indexed only by catching up.
func (s *Store) noteLateNews(t *transaction, incident Incident, o outcome, now time.Time) {
	t.exec(`DELETE FROM known_bugs WHERE signature = ?1 AND told = 0
		AND NOT EXISTS (SELECT 1 FROM terms WHERE bug = ?1 AND kind = ?2 AND term = 'false' AND incident != ?3)`, o.to, termTest, incident.ID)
	s.noteNews(t, incident, o, now)
}

// forgetUntold lets a bug that was there for a moment be new when it comes to stay.
func forgetUntold(t *transaction, bug string) {
	if t.changes(`DELETE FROM known_bugs WHERE signature = ?1 AND told = 0
		AND NOT EXISTS (SELECT 1 FROM terms WHERE bug = ?1 AND kind = ?2 AND term = 'false')`, bug, termTest) > 0 {
		t.exec("DELETE FROM events WHERE kind = ? AND bug = ?", EventNew, bug)
	}
}

// noteOld is noteNews for an incident that is indexed again or regrouped. An upload
// may have overtaken that work and taken an old bug for new, so such events wait for its end.
func noteOld(t *transaction, incident Incident, o outcome) {
	now := time.Now()
	t.exec("UPDATE events SET due = ?1 WHERE kind = ?2 AND due < ?1", now.Add(catchUpHold).UnixMicro(), EventNew)
	if !incident.Test && o.to != "" {
		t.exec(becomeKnown, o.to, now.UnixMicro())
		t.exec("DELETE FROM events WHERE kind = ? AND bug = ? AND incident != ? AND queued > ?", EventNew, o.to, incident.ID, incident.Seen.UnixMicro())
	}
}

func sweepKnownBugs(t *transaction) {
	t.exec("DELETE FROM known_bugs WHERE since < (SELECT since FROM known_bugs ORDER BY since DESC LIMIT 1 OFFSET ?) AND NOT "+isLive+"known_bugs.signature)", maxKnownBugs)
}
