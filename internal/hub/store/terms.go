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

func (j joinedIncident) saveTerms(t *transaction, own string) {
	seen := j.Seen.UnixMicro()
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
	t.exec("INSERT INTO texts VALUES (?, ?, ?)", seen, j.ID, searchable(strings.Join([]string{j.Headline, j.Title, j.Match, j.places}, " ")))
	noteTestBug(t, j.Signature)
}

func (i Incident) insert(t *transaction, scopes, traits string) {
	t.exec("INSERT INTO incidents VALUES (?, ?, ?, ?, ?, ?)", i.ID, i.Signature, i.Seen.UnixMicro(), toJSON(i), scopes, traits)
}

func removeIncident(t *transaction, id string) {
	for _, bug := range read(t, itself[string], "SELECT signature FROM incidents WHERE id = ?", id) {
		t.exec("DELETE FROM texts WHERE seen = (SELECT seen FROM incidents WHERE id = ?1) AND incident = ?1", id)
		t.exec("DELETE FROM terms WHERE incident = ?", id)
		t.exec("DELETE FROM incidents WHERE id = ?", id)
		noteTestBug(t, bug)
	}
}

func noteTestBug(t *transaction, bug string) {
	has := func(test string) bool {
		return t.finds("SELECT 1 FROM terms WHERE bug = ? AND kind = ? AND term = ? LIMIT 1", bug, termTest, test)
	}
	if t.exec("DELETE FROM test_bugs WHERE signature = ?", bug); !has("false") && has("true") {
		t.exec("INSERT INTO test_bugs VALUES (?)", bug)
	}
}
