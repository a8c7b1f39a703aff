package panel

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/wsxd/wsxd/internal/render/term"
)

// Table lines up outside text for a terminal. Unlike text/tabwriter it aligns
// single columns to the right, and knows that East Asian letters are wide.
type Table struct {
	// Rows all have the same length.
	Rows [][]string
	// Right lists the columns that hold numbers.
	Right []int
}

// Lines returns a line for each row.
func (t Table) Lines() []string {
	lines := make([]string, len(t.Rows))
	for column := range t.Rows[0] {
		widest := 0
		for _, row := range t.Rows {
			widest = max(widest, uniseg.StringWidth(term.Safe(row[column])))
		}
		for i, row := range t.Rows {
			text := term.Safe(row[column])
			padding := strings.Repeat(" ", widest-uniseg.StringWidth(text))
			lines[i] += choose(slices.Contains(t.Right, column), padding+text, text+padding) + "  "
		}
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}
