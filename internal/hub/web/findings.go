package web

import (
	"context"
	"errors"
	"html/template"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/view"
)

// findings is what the pages of an incident and of its bug both show.
type findings struct {
	store.View
}

// findingsOf returns those of an incident's most telling bundle, or none if the incident is gone.
func (p *Pages) findingsOf(ctx context.Context, incident string) (findings, error) {
	seen, err := p.Store.View(ctx, incident, "")
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return findings{seen}, err
}

// WithCode is view.WithCode for the templates.
func (findings) WithCode(advice string) template.HTML { return view.WithCode(advice) }

// heads names the two sides, ours first, each with its tester if it is known whose state that is.
func (f findings) heads() [2]string {
	var testers [2]string
	holders := 0
	for _, m := range f.Machines {
		if m.State == f.States[1] {
			holders++
		}
	}
	for _, m := range f.Machines {
		switch {
		case !m.HasTester():
		case m.Bundle == f.Bundle:
			testers[0] = m.Tester
		case m.Bundle == f.Lender || f.Lender == "" && holders == 1 && m.State == f.States[1] && m.State != "":
			testers[1] = m.Tester
		}
	}
	heads := f.Sides.Heads()
	for side, tester := range testers {
		if tester != "" {
			heads[side] += " (" + tester + ")"
		}
	}
	return heads
}

// fieldTable is some differing fields, with the sides in the order in which they are shown.
type fieldTable struct {
	Heads        [2]string
	Rows         []fieldRow
	Total        int
	FirstIsRight bool
}

type fieldRow struct {
	view.Row
	Values [2]string
}

// Table lists fields under the names of the two sides.
func (f findings) Table(fields view.Fields) fieldTable {
	ordered := func(pair [2]string) [2]string {
		if f.Sides.TheirsFirst {
			return [2]string{pair[1], pair[0]}
		}
		return pair
	}
	table := fieldTable{Heads: ordered(f.heads()), Total: fields.Total, FirstIsRight: f.Sides.FirstIsRight}
	for _, row := range fields.Rows {
		table.Rows = append(table.Rows, fieldRow{row, ordered([2]string{row.Ours, row.Theirs})})
	}
	return table
}
