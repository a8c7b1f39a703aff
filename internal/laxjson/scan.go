// Package laxjson reads JSON as games print it: standard JSON, plus bare NaN
// and infinity in the spellings of common languages, plus strings that are not
// valid UTF-8. It checks such text, makes it standard, and hashes it.
package laxjson

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// MaxDepth is the deepest nesting of arrays and objects.
const MaxDepth = 256

// SyntaxError says what is wrong at which byte.
type SyntaxError struct {
	Offset int
	Reason string
	// TooDeep marks nesting beyond MaxDepth.
	TooDeep bool
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("%s at byte %d", e.Reason, e.Offset+1) }

// Value is a checked value within a larger text.
type Value struct {
	Text []byte
	// Lax means that Text is not standard JSON in valid UTF-8.
	Lax bool
}

// Scan checks the value that starts at text[at], after any white space, and
// returns it and the offset after it.
func Scan(text []byte, at int) (value Value, end int, err error) {
	s := scanner{text: text}
	value, _, end, err = s.run(at)
	return value, end, err
}

// SkipSpace returns the offset of the first byte from at on that is not white space.
func SkipSpace(text []byte, at int) int {
	for at < len(text) {
		if c := text[at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			break
		}
		at++
	}
	return at
}

// Expected is the error for finding anything but what at text[at].
func Expected(text []byte, at int, what string) *SyntaxError {
	if at >= len(text) {
		return &SyntaxError{Offset: len(text), Reason: "expected " + what + " but the text ends"}
	}
	found, _ := utf8.DecodeRune(text[at:])
	return &SyntaxError{Offset: at, Reason: fmt.Sprintf("expected %s but found %q", what, found)}
}

// scanner checks and, if asked, hashes in one pass. Its methods take an offset
// and return the value's hash and the offset after it, or failed.
type scanner struct {
	text      []byte
	hashing   bool
	skipLocal bool
	lax       bool
	err       *SyntaxError
}

const failed = -1

func (s *scanner) run(at int) (value Value, hash uint64, end int, err error) {
	at = SkipSpace(s.text, at)
	if hash, end = s.value(at, 0); end == failed {
		return Value{}, 0, s.err.Offset, s.err
	}
	return Value{Text: s.text[at:end], Lax: s.lax}, hash, end, nil
}

// runWhole is run for a text that must hold one value and nothing else.
func (s *scanner) runWhole() (Value, uint64, error) {
	start := len(s.text) - len(bytes.TrimPrefix(s.text, []byte("\ufeff")))
	value, hash, end, err := s.run(start)
	if err != nil {
		return Value{}, 0, err
	}
	if end = SkipSpace(s.text, end); end < len(s.text) {
		return Value{}, 0, Expected(s.text, end, "nothing more")
	}
	return value, hash, nil
}

func (s *scanner) expected(at int, what string) (uint64, int) {
	s.err = Expected(s.text, at, what)
	return 0, failed
}

// peek returns 0, which starts no token, beyond the end.
func (s *scanner) peek(at int) byte {
	if uint(at) < uint(len(s.text)) {
		return s.text[at]
	}
	return 0
}

func (s *scanner) value(at, depth int) (uint64, int) {
	switch c := s.peek(at); c {
	case '"':
		return s.quoted(at, seedString)
	case '{', '[':
		if depth == MaxDepth {
			reason := fmt.Sprintf("nesting goes beyond the limit of %d levels", MaxDepth)
			s.err = &SyntaxError{Offset: at, Reason: reason, TooDeep: true}
			return 0, failed
		}
		if c == '{' {
			return s.object(at, depth+1)
		}
		return s.array(at, depth+1)
	case 't':
		return s.literal(at, "true", hashTrue)
	case 'f':
		return s.literal(at, "false", hashFalse)
	case 'n':
		if s.peek(at+1) == 'u' {
			return s.literal(at, "null", hashNull)
		}
	}
	return s.number(at)
}

func (s *scanner) literal(at int, word string, hash uint64) (uint64, int) {
	if end := at + len(word); end <= len(s.text) && string(s.text[at:end]) == word {
		return hash, end
	}
	return s.expected(at, "a value")
}

func (s *scanner) array(at, depth int) (uint64, int) {
	hash := uint64(seedArray)
	if at = SkipSpace(s.text, at+1); s.peek(at) == ']' {
		return mix(hash, 0), at + 1
	}
	for count := uint64(1); ; count++ {
		element, end := s.value(at, depth)
		if end == failed {
			return 0, failed
		}
		hash = mix(hash, element)
		switch at = SkipSpace(s.text, end); s.peek(at) {
		case ',':
			at = SkipSpace(s.text, at+1)
		case ']':
			return mix(hash, count), at + 1
		default:
			return s.expected(at, "',' or ']'")
		}
	}
}

func (s *scanner) object(at, depth int) (uint64, int) {
	var sum uint64
	if at = SkipSpace(s.text, at+1); s.peek(at) == '}' {
		return mix(seedObject, sum), at + 1
	}
	for {
		if s.peek(at) != '"' {
			return s.expected(at, "a member's name in double quotes")
		}
		key, end := s.quoted(at, seedKey)
		if end == failed {
			return 0, failed
		}
		if at = SkipSpace(s.text, end); s.peek(at) != ':' {
			return s.expected(at, "':'")
		}
		member, end := s.value(SkipSpace(s.text, at+1), depth)
		if end == failed {
			return 0, failed
		}
		if s.hashing && (depth > 1 || !s.skipLocal || key != hashLocalKey) {
			sum += mix(key, member)
		}
		switch at = SkipSpace(s.text, end); s.peek(at) {
		case ',':
			at = SkipSpace(s.text, at+1)
		case '}':
			return mix(seedObject, sum), at + 1
		default:
			return s.expected(at, "',' or '}'")
		}
	}
}
