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

// SkipSpace returns the offset of the first byte from at on that is not white space.
func SkipSpace(text []byte, at int) int {
	at, _ = (&Iterator{text: text}).token(at)
	return at
}

// failed is the offset after a fault. The methods that check and hash one kind
// of value take its offset, and return its hash and the offset after it.
const failed = -1

// whole reads a text that must hold one value and nothing else.
func (it *Iterator) whole() (Value, uint64, error) {
	it.At = SkipSpace(it.text, len(it.text)-len(bytes.TrimPrefix(it.text, []byte("\ufeff"))))
	value, hash := it.Value()
	if err := it.Finish("nothing more"); err != nil {
		return Value{}, 0, err
	}
	return value, hash, nil
}

func (it *Iterator) expected(at int, what string) (uint64, int) {
	it.At, it.err = failed, &SyntaxError{Offset: len(it.text), Reason: "expected " + what + " but the text ends"}
	if at < len(it.text) {
		found, _ := utf8.DecodeRune(it.text[at:])
		it.err.Offset, it.err.Reason = at, fmt.Sprintf("expected %s but found %q", what, found)
	}
	return 0, failed
}

// peek returns 0, which starts no token, beyond the end.
func (it *Iterator) peek(at int) byte {
	if uint(at) < uint(len(it.text)) {
		return it.text[at]
	}
	return 0
}

func (it *Iterator) value(at, depth int) (uint64, int) {
	c := it.peek(at)
	if isDigit(c) {
		// Most values are small integers, which are not worth a call.
		whole, end := readDigits(it.text, at, 0)
		if next := it.peek(end); next != '.' && next|0x20 != 'e' && (end == at+1 || c != '0' && end-at <= maxUint64Digits) {
			if !it.Hashing {
				return 0, end
			}
			return hashInteger(false, whole), end
		}
		return it.number(at)
	}
	switch c {
	case '"':
		return it.quoted(at, seedString)
	case '{', '[':
		if depth == MaxDepth {
			reason := fmt.Sprintf("nesting goes beyond the limit of %d levels", MaxDepth)
			it.err = &SyntaxError{Offset: at, Reason: reason, TooDeep: true}
			return 0, failed
		}
		if c == '{' {
			return it.object(at, depth+1)
		}
		return it.array(at, depth+1)
	case 't':
		return it.literal(at, "true", hashTrue)
	case 'f':
		return it.literal(at, "false", hashFalse)
	case 'n':
		if it.peek(at+1) == 'u' {
			return it.literal(at, "null", hashNull)
		}
	}
	return it.number(at)
}

func (it *Iterator) literal(at int, word string, hash uint64) (uint64, int) {
	if end := at + len(word); end <= len(it.text) && string(it.text[at:end]) == word {
		return hash, end
	}
	return it.expected(at, "a value")
}

func (it *Iterator) array(at, depth int) (uint64, int) {
	hash, count := uint64(seedArray), uint64(0)
	it.At = at
	for range it.Entries() {
		var element uint64
		element, it.At = it.value(it.At, depth)
		hash, count = mix(hash, element), count+1
	}
	return mix(hash, count), it.At
}

func (it *Iterator) object(at, depth int) (uint64, int) {
	var sum uint64
	it.At = at
	for name := range it.Entries() {
		var member uint64
		if member, it.At = it.value(it.At, depth); it.Hashing && (depth > 1 || it.keepLocal || name.Hash != hashLocalKey) {
			sum += mix(name.Hash, member)
		}
	}
	return mix(seedObject, sum), it.At
}
