// Package words reads what programmers mean by the names of fields and settings.
package words

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

// Longer names are no names.
const mostBytes = 200

// Of yields a name's words in lower case. It splits at whatever is no letter, and at the humps of camelCase.
func Of(name string) iter.Seq[string] {
	name = name[:min(len(name), mostBytes)]
	return func(yield func(string) bool) {
		from, last := 0, ' '
		for i, r := range name + " " {
			if ends := !unicode.IsLetter(r) || unicode.IsUpper(r) && unicode.IsLower(last); ends || !unicode.IsLetter(last) {
				if unicode.IsLetter(last) && !yield(strings.ToLower(name[from:i])) {
					return
				}
				from = i
			}
			last = r
		}
	}
}

// Set is the words by which programmers tend to name one thing.
type Set []string

// NewSet takes words in lower case, parted by white space.
func NewSet(words string) Set { return strings.Fields(words) }

// In reports whether a name has one of the words. Only whole words count, so that "clang" is no language.
func (s Set) In(name string) bool {
	for word := range Of(name) {
		if slices.Contains(s, word) {
			return true
		}
	}
	return false
}

// Within also finds the longer words where they are run together with others, as in options.
func (s Set) Within(name string) bool {
	const shortest = 5 // shorter ones turn up inside other words
	lower := strings.ToLower(name)
	return s.In(name) || slices.ContainsFunc(s, func(word string) bool { return len(word) >= shortest && strings.Contains(lower, word) })
}
