package store

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/bundle"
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

var indices = regexp.MustCompile(`\[\d+\]`)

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
		places = append(places, indices.ReplaceAllString(change.Path, "[]"))
	}
	text := ""
	for _, place := range places {
		if place = label(place, 200); len(text)+len(place) < most && !strings.Contains(text, place) {
			text += place + " "
		}
	}
	return text
}

// searchable is the form in which text is stored and sought: units[3].x is units[].x.
func searchable(text string) string { return indices.ReplaceAllString(strings.ToLower(text), "[]") }

func (j joinedIncident) saveTerms(t *transaction, own string, before filing) {
	seen := j.Seen.UnixMicro()
	words := searchable(strings.Join([]string{j.Headline, j.Title, j.Match, j.places}, " "))
	if before.id != "" {
		t.exec("DELETE FROM terms WHERE incident = ?", j.ID)
		// Its words are costly to index, and seldom change.
		t.exec("DELETE FROM texts WHERE seen = ? AND incident = ? AND (seen != ? OR words != ?)", before.seen, j.ID, seen, words)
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
	t.exec("INSERT INTO texts VALUES (?, ?, ?) ON CONFLICT DO NOTHING", seen, j.ID, words)
	if noteTestBug(t, j.Signature); before.id != "" && before.signature != j.Signature {
		noteTestBug(t, before.signature)
	}
}

func removeIncident(t *transaction, f filing) {
	t.exec("DELETE FROM texts WHERE seen = ? AND incident = ?", f.seen, f.id)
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
