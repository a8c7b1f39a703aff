package diff

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	// A pair of lines up to wholeLine bytes is shown whole.
	wholeLine = 72
	headBytes = 60
	// wordBytes bounds how far a difference is widened to whole words.
	wordBytes = 32
)

func showHead(line []byte) string {
	return term.Safe(term.Clip(string(line[:min(len(line), headBytes+1)]), headBytes))
}

// showLines shows a pair of lines, of which one may be nil.
func showLines(a, b []byte) (ours, theirs, head string) {
	x, y := bytes.TrimSpace(a), bytes.TrimSpace(b)
	if a == nil || b == nil {
		return showWords(x), showWords(y), ""
	}
	if bytes.Equal(x, y) {
		x, y = a, b
	}
	if max(len(x), len(y)) <= wholeLine {
		return showWords(x), showWords(y), ""
	}
	start := commonPrefix(x, y)
	end := commonSuffix(x[start:], y[start:])
	for least := max(start-wordBytes, 0); start > least && inWord(x[start-1]); {
		start--
	}
	for least := max(end-wordBytes, 0); end > least && inWord(x[len(x)-end]); {
		end--
	}
	return showWords(x[start : len(x)-end]), showWords(y[start : len(y)-end]), showHead(x)
}

func inWord(c byte) bool {
	return c >= utf8.RuneSelf || c == '.' || c == '-' || c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func showWords(text []byte) string {
	if len(text) == 0 {
		return None
	}
	return shorten(text, 0)
}

// String is the change as a line that starts with its number: ours, or theirs if we lack it.
func (c LineChange) String() string {
	change := Change{Path: fmt.Sprint(c.OurLine, ":"), Ours: c.Ours, Theirs: c.Theirs}
	if c.OurLine == 0 {
		change.Path = fmt.Sprint(c.TheirLine, ":")
	} else if c.TheirLine != 0 && c.TheirLine != c.OurLine {
		change.Notes = append(change.Notes, fmt.Sprint("their line ", c.TheirLine))
	}
	if c.Head != "" {
		change.Notes = append(change.Notes, "in "+c.Head)
	}
	return change.String()
}

// Text lists the changes, one a line, after "#" lines that count them and say what encloses them.
func (r *LineResult) Text() string {
	var text strings.Builder
	switch {
	case r.Total == 0:
		return "# no line differs\n"
	case r.Reordered:
		text.WriteString("# the same lines stand in another order; ours first:\n")
	default:
		fmt.Fprintf(&text, "# lines that differ: %d; ours first:\n", r.Total)
	}
	var under []string
	for _, change := range r.Changes {
		switch {
		case slices.Equal(change.Under, under):
		case len(change.Under) == 0:
			text.WriteString("# at the top level\n")
		default:
			text.WriteString("# under " + strings.Join(change.Under, " > ") + "\n")
		}
		under = change.Under
		text.WriteString(change.String() + "\n")
	}
	return text.String() + capped(len(r.Changes), r.Total)
}
