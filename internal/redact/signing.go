package redact

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// signing is what a redactor for a signature knows besides.
type signing struct {
	// tables holds the keys under which a state has a table of people.
	tables map[string]bool
	// learning is set while tables is filled.
	learning bool
}

// ForSignature returns a redactor whose output must never be shown. It leaves a
// name alone where that is rather a word of the game, so that a player called
// Tank does not change the signature of a bug in "tank". It reads all states
// first, since a table of players may be recognisable on one side only.
func (r *Redactor) ForSignature(states ...[]byte) *Redactor {
	signer := *r
	signer.signing = &signing{tables: map[string]bool{}, learning: true}
	for _, state := range states {
		_, _ = signer.JSON(state) // one that is not JSON is not signed
	}
	signer.signing.learning = false
	return &signer
}

// isGamesWord judges a name within a text, such as a call site.
func (s *search) isGamesWord(start, end int, k kind) bool {
	// Outside JSON, what is signed are the names of the game's hashes.
	if !s.inJSON {
		return true
	}
	text := s.text
	if k != kindHashed {
		return end-start == len(text) && !slices.Contains(s.players, string(text))
	}
	inCode := bytes.IndexByte([]byte("_./"), byteAt(text, start-1)) >= 0 || hasWordBefore(text, start, "::") ||
		prefixLen(text, end, []string{"_", "::", "(", "/"}) > 0 || byteAt(text, end) == '.' && is(text, end+1, classLetter)
	return inCode || !slices.Contains(s.players, string(text[start:end])) || isOneOf(text, []string{"nan", "infinity", "-infinity"})
}

// spareFields takes back the replacement of those keys of an object that name fields, not people.
func (w *jsonWalk) spareFields(outerKey []byte, keys []edit) {
	var names []int
	exact, others := 0, 0
	isTable := w.signing.tables[string(outerKey)]
	for i, key := range keys {
		text := w.unquote(key.start, key.end)
		first, _ := utf8.DecodeRune(text)
		switch {
		case placeholderLen(text) > 0:
			exact++ // a name that a peer has replaced
		case key.text == nil:
			others++
		case !slices.ContainsFunc(w.names.startingWith(first), func(n name) bool { return n.matchAt(text, 0) == len(text) }):
		case slices.Contains(w.players, string(text)):
			if exact++; !isTable && looksLikeField(text, outerKey, len(keys) == 1) {
				names = append(names, i)
			}
		case key.text[0] == '%': // a user or a computer
			if exact++; !isTable {
				names = append(names, i)
			}
		default:
			names = append(names, i)
		}
	}
	// A table of people spells two of their names exactly, or has no other keys.
	if exact > 1 && w.signing.learning {
		w.signing.tables[string(outerKey)] = true
	}
	if others > 0 || len(keys) == 1 {
		for _, i := range names {
			keys[i].text = nil
		}
	}
}

// looksLikeField judges a key that is exactly a player's name. With no other
// key beside it, it must start in the same case as the key above it.
func looksLikeField(key, outerKey []byte, alone bool) bool {
	const lowerCase = 0x20
	isWord := !slices.ContainsFunc(key, func(c byte) bool { return classes[c]&classLetter == 0 && c != '_' })
	return isWord && (!alone || len(outerKey) == 0 || key[0]&lowerCase == outerKey[0]&lowerCase)
}
