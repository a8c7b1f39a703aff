package diff

import (
	"bytes"
	"slices"
)

const (
	// outlineDepth bounds the enclosing lines that are remembered; the outermost go first.
	outlineDepth = 32
	headingLevel = -1
)

// outline reads a dump forwards, and knows what encloses a line: a heading,
// lines that are indented less, and brackets that were opened at a line's end.
type outline struct {
	Dump
	at   int
	open []encloser
}

type encloser struct {
	line    []byte
	indent  int
	bracket bool
}

// moveTo returns the number of the line at an offset beyond the last, and what encloses it.
func (o *outline) moveTo(offset int) (number int, under []string) {
	for line := range bytes.Lines(o.Text[o.at:]) {
		o.at, o.LinesBefore = o.at+len(line), o.LinesBefore+1
		text := bytes.TrimSpace(line)
		next := encloser{line: text, indent: len(line) - len(bytes.TrimLeft(line, " \t"))}
		if next.indent == 0 && isHeading(text) {
			next.indent = headingLevel
		}
		o.leaveFor(next)
		reached := o.at > offset
		if reached {
			under = make([]string, len(o.open))
			for i, e := range o.open {
				under[i] = showHead(e.line)
			}
		}
		if o.enter(next); reached {
			break
		}
	}
	return o.LinesBefore, under
}

// isHeading knows "[section]", and a line that starts or ends with a rule.
func isHeading(line []byte) bool {
	const rules = "=-#*"
	return len(line)-len(bytes.TrimLeft(line, rules)) >= 3 || len(line)-len(bytes.TrimRight(line, rules)) >= 3 ||
		len(line) > 2 && line[0] == '[' && bytes.IndexByte(line, ']') == len(line)-1
}

func isOpening(c byte) bool { return c == '{' || c == '[' || c == '(' }
func isClosing(c byte) bool { return c == '}' || c == ']' || c == ')' }

// isBareOpening is true of a bracket that belongs to the line above it.
func isBareOpening(line []byte) bool { return len(line) == 1 && isOpening(line[0]) }

func (o *outline) leaveFor(next encloser) {
	switch {
	case len(next.line) == 0 || isBareOpening(next.line):
	case next.indent == headingLevel:
		o.open = o.open[:0]
	case isClosing(next.line[0]):
		for i, e := range slices.Backward(o.open) {
			if e.bracket {
				o.open = o.open[:i]
				break
			}
		}
	default:
		for n := len(o.open); n > 0 && !o.open[n-1].bracket && o.open[n-1].indent >= next.indent; n-- {
			o.open = o.open[:n-1]
		}
	}
}

func (o *outline) enter(next encloser) {
	if len(next.line) == 0 {
		return
	}
	next.bracket = isOpening(next.line[len(next.line)-1])
	switch n := len(o.open); {
	case isBareOpening(next.line) && n > 0 && !o.open[n-1].bracket:
		o.open[n-1].bracket = true
	case isClosing(next.line[0]) && !next.bracket:
	default:
		if n == outlineDepth {
			o.open = slices.Delete(o.open, 0, 1)
		}
		o.open = append(o.open, next)
	}
}
