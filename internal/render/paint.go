package render

import (
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/render/term"
)

// Paint colours the text of a diff, or a whole diff.txt, and makes every line safe for a terminal.
func Paint(text string, palette term.Palette) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(paintLine(term.Safe(strings.TrimRight(line, "\r\n")), out.Len() == 0, palette) + "\n")
	}
	return out.String()
}

func paintLine(line string, first bool, palette term.Palette) string {
	if comment, ok := strings.CutPrefix(line, "#"); ok {
		label, rest, labelled := strings.Cut(comment, ":")
		switch {
		case first:
			return palette.Bold(line)
		case labelled && len(label) <= len(" environment") && !strings.HasPrefix(label, "  "):
			return palette.Dim("#") + palette.Yellow(label+":") + rest
		}
		return palette.Dim("#") + comment
	}
	change, notes, noted := strings.Cut(line, diff.NoteMark)
	left, theirs, isChange := strings.Cut(change, diff.Arrow)
	path, ours, _ := strings.Cut(left, " ")
	if !isChange || ours == "" {
		return line
	}
	line = palette.Cyan(path) + " " + palette.Red(ours) + diff.Arrow + palette.Green(theirs)
	if noted {
		line += palette.Dim(diff.NoteMark + notes)
	}
	return line
}
