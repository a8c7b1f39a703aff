package diff

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Path leads to a value in a state. It is written as in a diff, or with [id=54] for an element.
type Path []pathStep

type stepKind int

const (
	byKey stepKind = iota
	byIndex
	byMember // the element whose member key has the value
	everyElement
)

type pathStep struct {
	kind  stepKind
	key   string
	index int
	value string
}

// ParsePath reads a path such as units[3].pos.x, units[id=54].hp or ["a.b"].c. It takes a pattern's [] too.
func ParsePath(text string) (Path, error) {
	rest := strings.TrimSpace(text)
	switch {
	case rest == Root:
		return Path{}, nil
	case rest == "":
		return nil, errors.New("the path is empty")
	case len(rest) > pathBytes:
		return nil, fmt.Errorf("the path is longer than the limit of %d bytes", pathBytes)
	}
	var path Path
	for rest != "" {
		read := readKey
		switch {
		case rest[0] == '[':
			read = readBrackets
		case rest[0] == '.':
			rest = rest[1:]
		case len(path) > 0:
			return nil, fmt.Errorf("%q is no path: expected . or [ before %q", text, rest)
		}
		s, after, err := read(rest)
		if err != nil {
			return nil, fmt.Errorf("%q is no path: %w", text, err)
		}
		path, rest = append(path, s), after
	}
	return path, nil
}

func readKey(text string) (s pathStep, rest string, err error) {
	end := strings.IndexAny(text+".", ".[]")
	if end == 0 {
		return s, "", errors.New("a field's name is missing")
	}
	return pathStep{key: text[:end]}, text[end:], nil
}

func readBrackets(text string) (s pathStep, rest string, err error) {
	word, quoted, rest := readWord(text[1:], "=]")
	switch {
	case strings.HasPrefix(rest, "="):
		s = pathStep{kind: byMember, key: word}
		if s.value, quoted, rest = readWord(rest[1:], "]"); s.value == "" && !quoted {
			return s, "", errors.New("a value is missing after =")
		}
	case quoted:
		s.key = word
	case word == "":
		s.kind = everyElement
	default:
		digits, base := strings.TrimPrefix(word, "0x"), 10
		if digits != word {
			base = 16
		}
		index, err := strconv.ParseUint(digits, base, 31)
		if s = (pathStep{kind: byIndex, index: int(index)}); err != nil {
			return s, "", fmt.Errorf(`%q is no index; write [3], [id=54] or ["key"]`, word)
		}
	}
	rest, closed := strings.CutPrefix(rest, "]")
	if !closed {
		return s, "", errors.New("a [ is not closed")
	}
	return s, rest, nil
}

// readWord reads a quoted string, or else up to one of the ends.
func readWord(text, ends string) (word string, quoted bool, rest string) {
	text = strings.TrimLeft(text, " ")
	if prefix, err := strconv.QuotedPrefix(text); err == nil {
		word, _ = strconv.Unquote(prefix)
		return word, true, strings.TrimLeft(text[len(prefix):], " ")
	}
	end := strings.IndexAny(text+"]", ends)
	return strings.TrimRight(text[:end], " "), false, text[end:]
}

// IsWithin reports whether the path is, or leads into, the one that a change has.
func (p Path) IsWithin(changed string) bool {
	outer, err := ParsePath(changed)
	return err == nil && len(outer) <= len(p) && slices.Equal(outer, p[:len(outer)])
}

// String writes the path as a diff would, safe for a terminal.
func (p Path) String() string {
	word := func(text string) string {
		if isPlain(text) {
			return text
		}
		return strconv.Quote(text)
	}
	var text strings.Builder
	for i, s := range p {
		switch s.kind {
		case byKey:
			text.WriteString(keyStep(s.key, i == 0))
		case byIndex:
			fmt.Fprintf(&text, "[%d]", s.index)
		case byMember:
			fmt.Fprintf(&text, "[%s=%s]", word(s.key), word(s.value))
		case everyElement:
			text.WriteString("[]")
		}
	}
	return orRoot(text.String())
}
