// Package term prints outside text safely, and in colour where that is wanted.
package term

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	xterm "golang.org/x/term"
)

// Safe escapes whatever could move the cursor, start a new line or reorder
// text, so that a string from a game, peer or file stays one line of text.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if isUnsafe(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// IsTerminal reports whether a person is looking at w.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && xterm.IsTerminal(int(file.Fd()))
}

// Palette colours text. Its zero value leaves text as it is.
type Palette struct{ On bool }

// PaletteFor colours only for a terminal whose user has not set NO_COLOR.
func PaletteFor(w io.Writer) Palette {
	wanted := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return Palette{On: wanted && IsTerminal(w) && enableEscapes(w)}
}

func (p Palette) paint(code, text string) string {
	if !p.On || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold marks a heading or a verdict.
func (p Palette) Bold(text string) string { return p.paint("1", text) }

// Dim marks a note.
func (p Palette) Dim(text string) string { return p.paint("2", text) }

// Red marks a difference or a failure.
func (p Palette) Red(text string) string { return p.paint("31", text) }

// Green marks agreement, or the other side of a difference.
func (p Palette) Green(text string) string { return p.paint("32", text) }

// Yellow marks a warning.
func (p Palette) Yellow(text string) string { return p.paint("33", text) }

// Cyan marks a path or a command.
func (p Palette) Cyan(text string) string { return p.paint("36", text) }
