package store

import (
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/lazy"
)

// Kinds of row in the terms table.
const (
	termMatch    = "match"    // in lower case
	termTester   = "tester"   // in lower case
	termAffected = "affected" // a tester, as the name is written
	termOwnBug   = "bug"      // before any merge
	termCulprits = "culprits" // as JSON
	termTest     = "test"     // true or false
)

const maxTerm = 2000 // bytes

var indices = lazy.Regexp(`\[\d+\]`)

// placesIn lists the call sites and fields that a report names.
func placesIn(report *bundle.Report) string {
	const most = 1000 // bytes
	var places []string
	steps := []*bundle.StepDifference{report.Trace, report.Input}
	for _, lead := range report.Leads {
		steps = append(steps, lead.RestsOn.Step)
	}
	for _, step := range steps {
		if step != nil {
			places = append(places, step.Site, step.Scope, step.System)
		}
	}
	changes := report.Differences
	if report.Origin != nil {
		changes = slices.Concat(report.Origin.Differences, changes)
	}
	for _, change := range changes {
		places = append(places, indices.Get().ReplaceAllString(change.Path, "[]"))
	}
	text := ""
	for _, place := range places {
		if place = label(place, 200); len(text)+len(place) < most && !strings.Contains(text, place) {
			text += place + " "
		}
	}
	return text
}

func (j joinedIncident) saveTerms(t *transaction, own string, before filing) {
	seen := j.Seen.UnixMicro()
	if before.id != "" {
		t.exec("DELETE FROM terms WHERE incident = ?", j.ID)
	}
	add := func(kind, term string) {
		t.exec("INSERT INTO terms VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", kind, term, seen, j.ID, j.Signature)
	}
	add(termOwnBug, own)
	add(termMatch, strings.ToLower(j.Match))
	add(termCulprits, toJSON(j.culprits))
	add(termTest, strconv.FormatBool(j.Test))
	for _, tester := range j.Testers {
		add(termAffected, tester)
		add(termTester, strings.ToLower(tester))
	}
	j.saveWords(t, before)
	if noteTestBug(t, j.Signature); before.id != "" && before.signature != j.Signature {
		noteTestBug(t, before.signature)
	}
}

func removeIncident(t *transaction, f filing) {
	removeWords(t, f)
	t.exec("DELETE FROM terms WHERE incident = ?", f.id)
	t.exec("DELETE FROM incidents WHERE id = ?", f.id)
	counts := newTally()
	counts.replace(t, f, filing{})
	counts.apply(t)
	noteTestBug(t, f.signature)
}

func noteTestBug(t *transaction, bug string) {
	t.exec("DELETE FROM test_bugs WHERE signature = ?", bug)
	// "false" sorts first.
	t.exec("INSERT INTO test_bugs SELECT ?1 WHERE (SELECT term FROM terms WHERE bug = ?1 AND kind = ?2 ORDER BY term LIMIT 1) = 'true'", bug, termTest)
}
