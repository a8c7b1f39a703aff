package store

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

func TestAnalysesComeAndGoWithTheirBundles(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	s := open(t, Config{Dir: dir})
	var incident string
	for i, zip := range (hubtest.Desync{OneSided: true, Locales: []string{"C", "C"}}).Bundles(t) {
		incident = must(s.Add(ctx, Admin, strings.NewReader(string(zip)), time.Now().Add(time.Duration(i)*time.Second))).Incident
	}
	expect := func(when string, rows int, headline string) {
		t.Helper()
		got := must(list(ctx, s.db, itself[int], "SELECT count(*) FROM analyses UNION ALL SELECT count(*) FROM incident_views"))
		if view, _ := s.View(ctx, incident, ""); !slices.Equal(got, []int{rows, min(rows, 1)}) || !strings.Contains(view.Headline, headline) {
			t.Errorf("%s: %v rows and %q", when, got, view.Headline)
		}
	}
	expect("on arrival", 2, "gold is 100 on side A, 101 on side B")
	s.Close()
	s = open(t, Config{Dir: dir, Reindex: true})
	expect("after reindexing", 2, "gold is 100 on side A, 101 on side B")
	must(s.PruneOne(ctx, time.Now().Add(time.Hour), Retention{MaxAge: time.Minute}))
	expect("with one pruned", 1, "is missing")
	must(s.PruneOne(ctx, time.Now().Add(time.Hour), Retention{MaxAge: time.Minute}))
	expect("with both pruned", 0, "")
}

func TestAnAnalysisIsBoundedWhateverTheReportHolds(t *testing.T) {
	long := strings.Repeat("<", 5000) // JSON takes six bytes for each.
	many := slices.Repeat([]string{long}, 300)
	changes := slices.Repeat([]bundle.Difference{{Path: long, Ours: long, Theirs: long, Agreed: long, Notes: many}}, 300)
	step := &bundle.StepDifference{Site: long, Scope: long, Entity: long}
	a := analysisOf(&bundle.Report{
		Signature: "any", Source: bundle.SourceReplay, Differing: many, Contrib: long, Differences: changes, Trace: step, Input: step,
		Origin: &analysis.Origin{Differences: changes, Unhashed: many}, Absent: slices.Repeat([]bundle.Absence{{Entry: long, Reason: long}}, 300),
		Leads: slices.Repeat([]analysis.Lead{{Kind: analysis.Kind(long), Text: long, Next: long, RestsOn: analysis.Grounds{System: long, Step: step}}}, 30),
	}, slices.Repeat([]bundle.Entry{{Name: long[:512]}}, 256), strings.Repeat(long, 100))
	if size := len(toJSON(a)); size > maxAnalysis || len(a.Leads) == 0 || a.Unlisted+len(a.Entries)+len(a.Absent) != 556 {
		t.Errorf("%d bytes, %d leads, %d files unlisted", size, len(a.Leads), a.Unlisted)
	}
}
