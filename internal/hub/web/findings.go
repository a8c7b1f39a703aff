package web

import (
	"context"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/render"
)

// findings is what the pages of an incident and of its bug both show.
type findings struct {
	Report  *bundle.Report
	Finding string
	Leads   []analysis.Lead
	// Ours and Theirs head the two sides of the bundle that is shown.
	Ours, Theirs string
	// Checkpoint is the first that differs, and Call where the traces part, if that means something.
	Checkpoint string
	Call       *analysis.StepDifference
}

func newFindings(report *bundle.Report, own store.Machine) findings {
	const shownLeads = 8
	f := findings{Report: report}
	f.Finding, f.Leads = render.ForThirdParty(report)
	f.Ours, f.Theirs = sideNames(report, own)
	if f.Leads = f.Leads[:min(len(f.Leads), shownLeads)]; len(f.Leads) > 0 {
		first := f.Leads[0]
		if f.Checkpoint = first.RestsOn.System; first.Kind != analysis.Input && first.RestsOn.Step != nil && first.RestsOn.Step.Site != "" {
			f.Call = first.RestsOn.Step
		}
	}
	return f
}

// findingsOf returns those of an incident's most telling bundle, or none.
func (p *Pages) findingsOf(ctx context.Context, incident string) findings {
	view, err := p.viewOf(ctx, incident, "")
	if err != nil {
		return findings{}
	}
	zip, err := p.Store.OpenBundle(ctx, view.Bundle)
	if err != nil {
		return findings{}
	}
	defer zip.Close()
	if fresh := p.reanalyze(ctx, view, zip.Report); fresh != nil {
		return newFindings(fresh.Report, view.Own)
	}
	return newFindings(zip.Report, view.Own)
}

// reanalyze returns nil if the bundle's own findings are the best there are.
func (p *Pages) reanalyze(ctx context.Context, view store.View, report *bundle.Report) (fresh *bundle.Analysis) {
	switch {
	case view.OtherSide != "":
		fresh, _ = p.Store.Analyze(ctx, view.Bundle, view.OtherSide)
	case !analysis.IsCurrent(report.Signature):
		fresh, _ = p.Store.Analyze(ctx, view.Bundle)
	}
	return fresh
}

// fieldTable is differing fields, of which only some are shown.
type fieldTable struct {
	Rows                  []diff.Change
	Ours, Theirs, Suspect string
}

// Table lists changes under the names of the two sides.
func (f findings) Table(changes []diff.Change) fieldTable {
	rows := diff.Varied(changes, shownRows)
	for i, row := range rows {
		// Badges say these.
		rows[i].Notes = slices.DeleteFunc(slices.Clone(row.Notes), func(note string) bool { return note == row.Entity || row.New && note == "new" })
	}
	table := fieldTable{Rows: rows, Ours: f.Ours, Theirs: f.Theirs}
	// Green says that a value is right, which another suspect's is not.
	if ours, theirs := analysis.Roles(f.Report); ours == analysis.RoleMajority || theirs == analysis.RoleMajority {
		table.Suspect = f.Report.Suspect
	}
	return table
}
