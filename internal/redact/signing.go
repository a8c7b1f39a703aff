package redact

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// ForSignature returns a redactor whose output must never be shown. It leaves a
// player's name alone where that is rather a word of the game, so that a player
// called Tank does not change the signature of a bug in "tank".
func (r *Redactor) ForSignature() *Redactor {
	signing := *r
	signing.signing = true
	return &signing
}

// isGamesWord judges a player's name within a text, such as a call site.
func (s *search) isGamesWord(start, end int) bool {
	text := s.text
	inCode := bytes.IndexByte([]byte("_./"), byteAt(text, start-1)) >= 0 || hasWordBefore(text, start, "::") ||
		prefixLen(text, end, []string{"_", "::", "(", "/"}) > 0 || byteAt(text, end) == '.' && is(text, end+1, classLetter)
	// Outside JSON, what is signed are the names of the game's hashes.
	return inCode || !s.inJSON || !slices.Contains(s.players, string(text[start:end])) || isOneOf(text, []string{"nan", "infinity", "-infinity"})
}

// spareFields takes back the replacement of those keys of an object that name fields, not players.
// A table of players spells their names exactly, or has no other keys; a state's sections are no such table.
func (w *jsonWalk) spareFields(keys []edit) {
	var exact, inexact []int
	others := 0
	for i, key := range keys {
		text := w.unquote(key.start, key.end)
		first, _ := utf8.DecodeRune(text)
		isPlayer := bytes.HasPrefix(key.text, []byte(tokenPrefix)) &&
			slices.ContainsFunc(w.names.startingWith(first), func(n name) bool { return n.matchAt(text, 0) == len(text) })
		switch {
		case isPlayer && slices.Contains(w.players, string(text)):
			exact = append(exact, i)
		case isPlayer:
			inexact = append(inexact, i)
		case key.text == nil && placeholderLen(text) == 0:
			others++
		}
	}
	if others == 0 && len(keys) > 1 {
		return
	}
	if w.objects == 0 && len(exact) == 1 {
		inexact = append(inexact, exact...)
	}
	for _, i := range inexact {
		keys[i].text = nil
	}
}
