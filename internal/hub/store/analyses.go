package store

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/view"
)

const (
	// maxAnalysis bounds one as JSON. Most have 2 to 4 KB.
	maxAnalysis = 128 << 10
	maxDiffText = 32 << 10
)

// Analysis is what the pages say of a bundle. It is made when the bundle is indexed, so that a page opens no zip.
type Analysis struct {
	view.Findings
	// States are as in Machine, ours first.
	States [2]string `json:"states"`
	// Text is a diff.txt that no zip holds.
	Text string `json:"text,omitempty"`
	Contents
}

// Contents is what a zip holds and lacks, cut to size.
type Contents struct {
	Entries []bundle.Entry   `json:"entries,omitempty"`
	Absent  []bundle.Absence `json:"absent,omitempty"`
	// Unlisted counts the entries and absences that found no room.
	Unlisted int `json:"unlisted,omitempty"`
}

// View is an incident as seen from one of its bundles.
type View struct {
	// Analysis is that of Bundle, with Lender supplying a state that it lacks, if that is not empty.
	Analysis
	Bundle   string
	Lender   string
	Machines []Machine
	// Shown is the bundle whose Contents these are. It is Bundle unless a one-sided one was asked for.
	Shown string
}

// storedView is a View from the most telling bundle. Only a Joint analysis of two is kept here.
type storedView struct {
	Bundle   string    `json:"bundle"`
	Lender   string    `json:"lender,omitempty"`
	Joint    *Analysis `json:"joint,omitempty"`
	Machines []Machine `json:"machines"`
}

// analysisOf takes a report with its findings, the entries of its zip, and a diff.txt if that lacks it.
func analysisOf(report *bundle.Report, entries []bundle.Entry, text string) *Analysis {
	a := &Analysis{
		Findings: view.FindingsOf(report), Text: term.Clip(strings.ToValidUTF8(text, "\ufffd"), maxDiffText), Contents: Contents{Entries: entries},
		States: [2]string{stateOf(report, report.Engine.Ours, report.Mods.Ours), stateOf(report, report.Engine.Theirs, report.Mods.Theirs)},
	}
	for _, absent := range report.Absent[:min(len(report.Absent), maxMachines)] {
		a.Absent = append(a.Absent, bundle.Absence{Entry: label(absent.Entry, 200), Reason: label(absent.Reason, 400)})
	}
	for _, shed := range []func(){
		func() { a.Text, a.Absent = term.Clip(a.Text, 1000), nil },
		func() { a.Entries = a.Entries[:min(len(a.Entries), maxMachines)] },
		func() {
			if a.Rows = nil; a.Origin != nil {
				a.Origin.Rows = nil
			}
		},
		func() { a.Leads, a.Entries = a.Leads[:min(len(a.Leads), 1)], nil },
	} {
		if len(toJSON(a)) <= maxAnalysis {
			break
		}
		shed()
	}
	a.Unlisted = len(entries) - len(a.Entries) + len(report.Absent) - len(a.Absent)
	return a
}

// analyses is what a join leaves for the pages.
type analyses struct {
	view storedView
	// fresh are those of the bundles that were just read, by their id.
	fresh map[string]*Analysis
}

// analysesOf takes the rows by rank, and the analysis of the first with the lender, if there is one.
func analysesOf(rows []indexed, lender string, joint *bundle.Analysis) analyses {
	a := analyses{storedView{Bundle: rows[0].id, Machines: machinesIn(rows)}, map[string]*Analysis{}}
	if joint != nil {
		a.view.Lender, a.view.Joint = lender, analysisOf(joint.Report, nil, joint.Text)
	}
	for _, row := range rows {
		if row.summary.analysis != nil {
			a.fresh[row.id] = row.summary.analysis
		}
	}
	return a
}

func (j joinedIncident) saveAnalyses(t *transaction) {
	t.exec("DELETE FROM incident_views WHERE incident = ?", j.ID)
	if j.BundleCount > 0 {
		t.exec("INSERT INTO incident_views VALUES (?, ?)", j.ID, toJSON(j.analyses.view))
	}
	for id, analysis := range j.analyses.fresh {
		t.exec("INSERT INTO analyses VALUES (?, ?) ON CONFLICT (bundle) DO UPDATE SET analysis = excluded.analysis", id, toJSON(analysis))
	}
}

// View looks at an incident from one of its bundles, or else from the most telling one. A bundle
// that lacks a side gets the incident's findings, if those are of both. It only reads the index.
func (s *Store) View(ctx context.Context, incident, from string) (View, error) {
	stored, err := first(list(ctx, s.db, func(v *storedView) []any { return []any{asJSON(v)} }, "SELECT seen_from FROM incident_views WHERE incident = ?", incident))
	if err != nil {
		return View{}, err
	}
	v := View{Bundle: stored.Bundle, Shown: stored.Bundle, Lender: stored.Lender, Machines: stored.Machines}
	if v.Analysis, err = s.analysisIn(ctx, incident, v.Bundle); err != nil {
		return View{}, err
	}
	if stored.Joint != nil {
		stored.Joint.Contents = v.Contents
		v.Analysis = *stored.Joint
	}
	if from == "" || from == v.Bundle {
		return v, nil
	}
	switch asked, err := s.analysisIn(ctx, incident, from); {
	case errors.Is(err, ErrNotFound): // It was pruned, or has moved.
	case err != nil:
		return View{}, err
	case v.BothStates && !asked.BothStates:
		v.Shown, v.Contents = from, asked.Contents
	default:
		v.Analysis, v.Bundle, v.Shown, v.Lender = asked, from, from, ""
	}
	return v, nil
}

func (s *Store) analysisIn(ctx context.Context, incident, id string) (Analysis, error) {
	return first(list(ctx, s.db, func(a *Analysis) []any { return []any{asJSON(a)} },
		"SELECT a.analysis FROM analyses a JOIN bundles b ON b.id = a.bundle WHERE a.bundle = ? AND b.incident = ?", id, incident))
}

// Analysing is the lock of whatever compares states, since two at once may take more memory than a hub is meant to.
func (s *Store) Analysing() sync.Locker { return &s.analysing }
