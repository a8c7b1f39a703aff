package diff

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	shownBytes  = 160
	summaryFrom = 20
	summaryRows = 20
	ellipsis    = "…"
)

// The marks that part a line of a diff.
const (
	Arrow    = " -> "
	NoteMark = "  # "
)

// Show returns a JSON value as one short, safe line, and None for nil.
func Show(value []byte) string {
	if len(value) == 0 {
		return None
	}
	if !isContainer(value) {
		return shorten(value, 0)
	}
	compact := make([]byte, 0, shownBytes+1)
	for i, inString := 0, false; i < len(value) && len(compact) <= shownBytes; i++ {
		c := value[i]
		if c == '\\' && i+1 < len(value) {
			compact = append(compact, c, value[i+1])
			i++
			continue
		}
		if inString = inString != (c == '"'); inString || c > ' ' {
			compact = append(compact, c)
		}
	}
	return shorten(compact, 0)
}

// showPair shows two long strings from shortly before where they part.
func showPair(a, b []byte) (ours, theirs string) {
	if a[0] != '"' || b[0] != '"' || max(len(a), len(b)) <= shownBytes {
		return Show(a), Show(b)
	}
	from := max(commonPrefix(a, b)-shownBytes/4, 0)
	return shorten(a, from), shorten(b, from)
}

// textNotes points out differences between strings that are easy to overlook.
func textNotes(a, b []byte) []string {
	if a[0] != '"' || b[0] != '"' || max(len(a), len(b)) > 1<<16 {
		return nil
	}
	switch x, y := textOf(a), textOf(b); {
	case norm.NFC.String(x) == norm.NFC.String(y):
		return []string{"the same text in another Unicode normal form"}
	case strings.EqualFold(x, y):
		return []string{"only the letter case differs"}
	case strings.ReplaceAll(x, ",", ".") == strings.ReplaceAll(y, ",", "."):
		return []string{"a comma against a point"}
	case slices.Equal(strings.Fields(x), strings.Fields(y)):
		return []string{"only white space differs"}
	}
	return nil
}

func shorten(text []byte, from int) string {
	for from > 0 && !utf8.RuneStart(text[from]) {
		from--
	}
	to := min(from+shownBytes, len(text))
	for to > from && to < len(text) && !utf8.RuneStart(text[to]) {
		to--
	}
	// Within a string, the mark that opens the notes is written as its JSON escape.
	shown := strings.ReplaceAll(term.Safe(string(text[from:to])), "  #", `  \u0023`)
	if from > 0 {
		shown = ellipsis + shown
	}
	if to < len(text) {
		shown += ellipsis
	}
	return shown
}

// Brief is the change without its notes.
func (c Change) Brief() string {
	c = c.Padded()
	return c.Path + " " + c.Ours + Arrow + c.Theirs
}

// Padded is the change with as many decimals in each of its fixed-point values. Those are for reading, not for comparing.
func (c Change) Padded() Change {
	if strings.HasPrefix(c.Type, TypeFixed) {
		padDecimals(&c.Ours, &c.Theirs, &c.Agreed)
	}
	return c
}

// String is the change as a line of diff.txt.
func (c Change) String() string {
	c = c.Padded()
	notes := c.Notes
	if c.Agreed != "" {
		notes = append(slices.Clip(notes), "last agreed "+c.Agreed)
	}
	if len(notes) == 0 {
		return c.Brief()
	}
	return c.Brief() + NoteMark + strings.Join(notes, "; ")
}

// Text lists the changes, one a line, after "#" lines that count and sum them up.
func (r *Result) Text() string {
	var text strings.Builder
	for _, path := range r.Hidden {
		fmt.Fprintf(&text, "# hidden by redaction, may or may not differ: %s\n", path)
	}
	if more := r.HiddenTotal - len(r.Hidden); more > 0 {
		fmt.Fprintf(&text, "# hidden by redaction: %d more\n", more)
	}
	switch {
	case r.Total == 0 && r.HiddenTotal > 0:
		return text.String() + "# no other field differs\n"
	case r.Total == 0:
		return text.String() + "# no field differs\n"
	case r.Total == 1:
		text.WriteString("# 1 field differs, ours first:\n")
	case r.Total < summaryFrom:
		fmt.Fprintf(&text, "# %d fields differ, ours first:\n", r.Total)
	default:
		fmt.Fprintf(&text, "# %d fields differ, %d of them by drift. By path:\n", r.Total, r.Drifts)
		for _, row := range r.Paths[:min(len(r.Paths), summaryRows)] {
			fmt.Fprintf(&text, "# %9d  %s (%s)\n", row.Count, row.Path, row.Trait)
		}
		if more := len(r.Paths) - summaryRows; more > 0 {
			fmt.Fprintf(&text, "#            and %d more paths\n", more)
		}
		text.WriteString("# ours first:\n")
	}
	for _, change := range r.Changes {
		text.WriteString(change.String() + "\n")
	}
	return text.String() + capped(len(r.Changes), r.Total)
}

func capped(listed, total int) string {
	if listed == total {
		return ""
	}
	return fmt.Sprintf("# the list is capped: %d more of the %d differences are not shown\n", total-listed, total)
}
