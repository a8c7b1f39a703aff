package demo

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/mitchellh/go-wordwrap"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	mostFields = 5
	textWidth  = 84
)

// Print tells a person the finding. command is how they start wsxd.
func (r *Result) Print(w io.Writer, command string) {
	paint := term.PaletteFor(w)
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	row := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(table, "  %s\t%s\n", paint.Dim(label), line)
			label = " " // not empty, so that it too is painted and the column stays straight
		}
	}
	if r.Tick != nil {
		fmt.Fprintf(w, "\n%s\n\n", paint.Bold(paint.Red(r.verdict())))
		if len(r.Differing) > 0 {
			row("Component", term.Safe(strings.Join(r.Differing, ", ")))
		}
		if r.Contrib != "" {
			row("Contributor", term.Safe(r.Contrib))
		}
		row("Field", r.fields(paint)...)
		for _, hint := range r.Hints {
			row("Lead", wrap(term.Safe(hint))...)
		}
	}
	var bundles []string
	for _, b := range r.Bundles {
		bundles = append(bundles, b.Player+"  "+paint.Cyan(term.Safe(b.Path)))
	}
	row("Bundles", bundles...)
	table.Flush()

	if own, ok := r.culpritsBundle(); ok && r.Found {
		fmt.Fprintf(w, "\n%s\n", paint.Green(fmt.Sprintf("Found the %s bug in %.1f s, from the evidence alone.", r.Bug, r.Seconds)))
		fmt.Fprintf(w, "Next: %s\n", paint.Cyan(term.Safe(command+" inspect "+quoted(own.Path))))
		return
	}
	fmt.Fprintf(w, "\n%s\nNext: read the daemons' logs under %s.\n",
		paint.Yellow(fmt.Sprintf("Missed the %s bug: %s", r.Bug, term.Safe(r.Shortfall))), term.Safe(r.Dir))
}

func (r *Result) verdict() string {
	verdict := fmt.Sprintf("Desync at tick %d", *r.Tick)
	if !r.Exact && r.LastAgreedTick != nil {
		verdict += fmt.Sprintf(", caused after tick %d", *r.LastAgreedTick)
	}
	if own, _ := r.culpritsBundle(); own.Suspect == bundle.SuspectUs {
		verdict += ": " + r.Culprit + " differs from the other two"
	}
	return verdict + "."
}

func (r *Result) fields(paint term.Palette) (lines []string) {
	for _, d := range r.Differences[:min(len(r.Differences), mostFields)] {
		lines = append(lines, fmt.Sprintf("%s %s -> %s", paint.Bold(term.Safe(d.Path)), paint.Red(term.Safe(d.Ours)), paint.Green(term.Safe(d.Theirs))))
		notes := d.Notes
		if len(lines) == 1 {
			lines[0] += paint.Dim("   (" + r.Culprit + " -> the others)")
			if d.Agreed != "" {
				notes = append([]string{"last agreed: " + d.Agreed}, notes...)
			}
			for _, line := range wrap(term.Safe(strings.Join(notes, "; "))) {
				lines = append(lines, paint.Dim(line))
			}
		}
	}
	if more := len(r.Differences) - mostFields; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

func wrap(text string) []string {
	return strings.FieldsFunc(wordwrap.WrapString(text, textWidth), func(r rune) bool { return r == '\n' })
}

// quoted suits a path to both Unix and Windows shells.
func quoted(path string) string {
	if strings.ContainsAny(path, " '&();") {
		return `"` + path + `"`
	}
	return path
}
