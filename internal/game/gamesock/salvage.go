package gamesock

import (
	"bytes"
	"errors"

	"github.com/wsxd/wsxd/internal/laxjson"
)

// maxPasses bounds the work on one broken line, in multiples of its length.
const maxPasses = 8

// salvage finds the members that follow a payload which is not JSON. A wrong
// guess could become a false alarm, so it gives up where hashes might be lost.
func (e *envelope) salvage(text []byte, broken member, fault error) error {
	if text[len(text)-1] != '}' {
		return fault
	}
	e.discard(broken.field, fault)
	if e.resumeAfterBrackets(text, broken) || e.resumeAtKnownName(text, broken) {
		return nil
	}
	return fault
}

func (e *envelope) discard(payload field, fault error) {
	e.present &^= 1 << payload
	e.damage[payload] = fault
}

// resumeAfterBrackets serves a payload whose quotes and brackets still pair up.
func (e *envelope) resumeAfterBrackets(text []byte, broken member) bool {
	end := endOfBrackets(text, broken.start)
	if end == len(text) || e.holdsMissingHashes(text[broken.start:end]) && !startsWithBracket(text[broken.start:]) {
		return false
	}
	if text[end] == '}' {
		return end == len(text)-1
	}
	resumed, _ := e.resume(text, end)
	return resumed
}

// resumeAtKnownName serves a payload that is cut short or has a stray quote: the
// line goes on at the first name of ours from which the rest of it is sound.
func (e *envelope) resumeAtKnownName(text []byte, broken member) bool {
	budget := maxPasses * len(text)
	for comma := nextComma(text, broken.start); comma < len(text) && budget > 0; comma = nextComma(text, comma+1) {
		f, _ := nameAfter(text, comma)
		if f > fieldInput || e.has(f) || e.damage[f] != nil {
			continue
		}
		resumed, readTo := e.resume(text, comma)
		if resumed {
			return !e.holdsMissingHashes(text[broken.start:comma])
		}
		budget -= readTo - comma
	}
	return budget > 0 && !e.holdsMissingHashes(text[broken.start:])
}

// resume reads the members after a comma. It changes nothing if they are not
// sound, or repeat a member, which shows that they are part of the payload.
func (e *envelope) resume(text []byte, comma int) (resumed bool, readTo int) {
	var rest envelope
	last, err := rest.readMembers(text, comma)
	readTo = len(text)
	if syntax, ok := errors.AsType[*laxjson.SyntaxError](err); ok {
		readTo = syntax.Offset
	}
	if rest.present&e.present != 0 || rest.hasObjectsForHashes() || err != nil && (!last.field.isPayload() || e.damage[last.field] != nil) {
		return false, readTo
	}
	joined := *e
	joined.present |= rest.present
	for f := range fieldUnknown {
		if rest.has(f) {
			joined.values[f] = rest.values[f]
		}
	}
	if rest.has(fieldDetail) {
		joined.detailHash, joined.detailHashed = rest.detailHash, rest.detailHashed
	}
	if err != nil {
		// A second broken payload.
		if joined.discard(last.field, err); !joined.resumeAfterBrackets(text, last) {
			return false, max(readTo, endOfBrackets(text, last.start))
		}
	}
	*e = joined
	return true, len(text)
}

// hasObjectsForHashes tells a state's own "components" or "engine" from a tick's.
func (e *envelope) hasObjectsForHashes() bool {
	for f := fieldEngine; f <= fieldContributors; f++ {
		if e.has(f) && !isEmpty(e.values[f].Text) && bytes.IndexByte(e.values[f].Text, '{') >= 0 {
			return true
		}
	}
	return false
}

// holdsMissingHashes looks in skipped text for hashes that the envelope lacks.
func (e *envelope) holdsMissingHashes(skipped []byte) bool {
	for comma := nextComma(skipped, 0); comma < len(skipped); comma = nextComma(skipped, comma+1) {
		f, start := nameAfter(skipped, comma)
		if f < fieldEngine || f > fieldContributors || e.has(f) {
			continue
		}
		value := bytes.TrimLeft(skipped[start:min(start+64, len(skipped))], " \t[")
		if end := bytes.IndexAny(value, " ,]}"); end >= 0 {
			value = value[:end]
		}
		if _, ok := parseHash(value); ok {
			return true
		}
	}
	return false
}

// nameAfter returns the tick's member that is named after a comma, if any, and
// the offset of its value.
func nameAfter(text []byte, comma int) (f field, start int) {
	const window = 32
	ahead := text[comma+1 : min(comma+window, len(text))]
	name := bytes.TrimLeft(ahead, " \t")
	if byteAt(name, 0) != '"' {
		return fieldUnknown, 0
	}
	name, rest, _ := bytes.Cut(name[1:], []byte(`"`))
	if rest = bytes.TrimLeft(rest, " \t"); byteAt(rest, 0) == ':' {
		for f := range fieldInput + 1 {
			if bytes.EqualFold(name, []byte(fieldNames[f])) {
				return f, comma + 1 + len(ahead) - len(rest) + 1
			}
		}
	}
	return fieldUnknown, 0
}

func nextComma(text []byte, at int) int {
	if i := bytes.IndexByte(text[at:], ','); i >= 0 {
		return at + i
	}
	return len(text)
}

func startsWithBracket(text []byte) bool {
	first := byteAt(bytes.TrimLeft(text, " \t"), 0)
	return first == '{' || first == '['
}

// endOfBrackets returns the offset of the first comma or closing brace outside
// all quotes and brackets, or len(text).
func endOfBrackets(text []byte, at int) int {
	depth, quoted := 0, false
	for ; at < len(text); at++ {
		switch c := text[at]; {
		case quoted && c == '\\':
			at++
		case c == '"':
			quoted = !quoted
		case quoted:
		case depth == 0 && (c == ',' || c == '}'):
			return at
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return len(text)
}
