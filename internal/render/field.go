package render

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	notKept = "?"
	// cellBytes keeps two sides beside each other. The lines below the table show where long values differ.
	cellBytes = 48
)

// FieldTrack is the text of `wsxd inspect --field`.
func FieldTrack(t *diff.Track, palette term.Palette) string {
	var out strings.Builder
	comment := func(text string) { out.WriteString(palette.Dim("#") + " " + oneLine(text) + "\n") }
	title := t.Path
	if t.Type != "" {
		title += " (" + t.Type + ")"
	}
	out.WriteString(palette.Bold("# "+title) + "\n")
	for _, note := range t.Notes {
		comment("note: " + note)
	}
	if writeRuns(&out, t, palette) {
		comment(notKept + " is a tick that the side did not keep")
	}
	for _, c := range t.Comparisons {
		comment(comparisonText(c))
		for _, change := range c.Differences[:min(len(c.Differences), furtherFieldsShown)] {
			out.WriteString(paintLine(change.String(), false, palette) + "\n")
		}
		if len(c.Differences) > furtherFieldsShown {
			comment("and more fields")
		}
	}
	comment("next: " + nextForTrack(t))
	return out.String()
}

// writeRuns writes the table, and reports whether it has a value that was not kept.
func writeRuns(out *strings.Builder, t *diff.Track, palette term.Palette) (hasGaps bool) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "tick")
	for _, side := range t.Sides {
		fmt.Fprint(table, "\t", term.Safe(side))
	}
	fmt.Fprintln(table)
	for _, run := range t.Runs {
		fmt.Fprint(table, run.From)
		if run.To != run.From {
			fmt.Fprint(table, "..", run.To)
		}
		if int64(run.Ticks) <= int64(run.To-run.From) {
			fmt.Fprintf(table, " (%d kept)", run.Ticks)
		}
		for _, value := range run.Values {
			switch {
			case value == nil:
				hasGaps = true
				fmt.Fprint(table, "\t", notKept)
			case len(t.Sides) > 1:
				fmt.Fprint(table, "\t", term.Clip(*value, cellBytes))
			default:
				fmt.Fprint(table, "\t", *value)
			}
		}
		if mark := runMark(t, run); mark != "" {
			fmt.Fprint(table, "\t", palette.Yellow(mark))
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	return hasGaps
}

func runMark(t *diff.Track, run diff.Run) string {
	var marks []string
	for _, c := range t.Comparisons {
		who := ""
		if len(t.Comparisons) > 1 {
			who = term.Safe(c.Side) + " "
		}
		if c.First != nil && *c.First == run.From {
			marks = append(marks, who+"first differs")
		} else if c.MetAgain != nil && *c.MetAgain == run.From {
			marks = append(marks, who+"equal again")
		}
	}
	if len(marks) == 0 && run.Differs {
		return "differs"
	}
	return strings.Join(marks, ", ")
}

func comparisonText(c diff.Comparison) string {
	var text string
	switch {
	case c.Compared == 0:
		text = "no tick could be compared with ours"
	case c.First == nil:
		text = "equal to ours in the " + Counted(c.Compared, "tick") + " compared"
	case c.LastEqual == nil:
		text = fmt.Sprintf("differs at tick %d, the first compared, and may have earlier", *c.First)
	case *c.LastEqual+1 == *c.First:
		text = fmt.Sprintf("first differs at tick %d", *c.First)
	default:
		text = fmt.Sprintf("equal at tick %d and differs at tick %d, with no tick compared between", *c.LastEqual, *c.First)
	}
	switch {
	case c.MetAgain != nil && c.DiffersAtEnd:
		text += fmt.Sprintf("; equal again at tick %d, and differs again later", *c.MetAgain)
	case c.MetAgain != nil:
		text += fmt.Sprintf("; equal again at tick %d, and at the last compared", *c.MetAgain)
	case c.First != nil:
		text += "; not equal again in the ticks compared"
	}
	if c.Hidden > 0 {
		text += "; redaction hides whether it differs in " + Counted(c.Hidden, "tick")
	}
	return c.Side + ": " + text
}

func nextForTrack(t *diff.Track) string {
	var earliest *diff.Comparison
	compared := 0
	for i, c := range t.Comparisons {
		if compared += c.Compared; c.First != nil && (earliest == nil || *c.First < *earliest.First) {
			earliest = &t.Comparisons[i]
		}
	}
	switch {
	case compared == 0:
		return "follow the same field in another player's bundle or recording."
	case earliest == nil:
		return "follow a field of the diff, or one that it is computed from."
	case earliest.LastEqual == nil:
		return fmt.Sprintf("look for the cause at or before tick %d; `wsxd run --record-states` keeps every tick.", *earliest.First)
	case *earliest.LastEqual+1 == *earliest.First:
		return fmt.Sprintf("break on writes to this field in tick %d.", *earliest.First)
	}
	return fmt.Sprintf("break on writes to this field in ticks %d to %d.", *earliest.LastEqual+1, *earliest.First)
}
