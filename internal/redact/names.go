package redact

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"github.com/wsxd/wsxd/internal/lazy"
)

// minNameChars keeps short names from matching all over a text.
const minNameChars = 3

// strayBytes is what a log shows for a run of bytes that are not UTF-8.
const strayBytes = "\ufffd"

// commonAccounts come with a system, so they identify nobody, and are words in every log.
var commonAccounts = []string{"root", "admin", "administrator", "user", "guest", "owner", "default", "nobody", "system", "steamuser", "deck", "steamdeck", "ubuntu", "localhost"}

var nonASCII = lazy.Regexp(`[^[:ascii:]]+`)

type name struct {
	folded  []rune
	kind    kind
	numeric bool
}

// nameIndex finds names by their first character.
type nameIndex struct {
	ascii [utf8.RuneSelf][]name
	other map[rune][]name
}

func (index *nameIndex) add(names []string, k kind) {
	for _, given := range names {
		given = strings.TrimSpace(given)
		if utf8.RuneCountInString(given) < minNameChars || isOneOf([]byte(given), commonAccounts) {
			continue
		}
		seen := map[string]bool{}
		for _, form := range []string{given, norm.NFC.String(given), norm.NFD.String(given), cases.Upper(language.Und).String(given)} {
			for _, spelling := range encodings(form) {
				if folded := strings.Map(fold, spelling); !seen[folded] {
					seen[folded] = true
					index.insert(name{[]rune(folded), k, strings.Trim(folded, "0123456789") == ""})
				}
			}
		}
	}
}

func (index *nameIndex) insert(n name) {
	first := n.folded[0]
	if first < utf8.RuneSelf {
		index.ascii[first] = append(index.ascii[first], n)
		if upper := unicode.ToUpper(first); upper != first {
			index.ascii[upper] = index.ascii[first]
		}
		return
	}
	if index.other == nil {
		index.other = map[rune][]name{}
	}
	index.other[first] = append(index.other[first], n)
}

func (index *nameIndex) startingWith(r rune) []name {
	if r >= utf8.RuneSelf {
		if r = fold(r); r >= utf8.RuneSelf {
			return index.other[r]
		}
	}
	return index.ascii[r]
}

// encodings returns the ways in which text turns up in a log: as it is, inside
// a URL, inside JSON, and with its accented letters lost to a legacy code page.
func encodings(text string) []string {
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(quoted)) {
		if unit < utf8.RuneSelf {
			escaped.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return union([]string{text, url.QueryEscape(text), url.PathEscape(text), quoted, escaped.String(), LegacySpelling(text)}, nil)
}

// LegacySpelling is how text reads in a log that was written in a legacy code
// page. Where nothing telling would be left, it is text itself.
func LegacySpelling(text string) string {
	if rest := nonASCII.Get().ReplaceAllString(text, strayBytes); strings.ContainsFunc(rest, joinsWord) {
		return rest
	}
	return text
}

func fold(r rune) rune {
	if r >= utf8.RuneSelf {
		return unicode.ToLower(unicode.ToUpper(r))
	}
	if 'A' <= r && r <= 'Z' {
		return r | 0x20
	}
	return r
}

// matchAt returns the end of the name if it is at i, or else -1.
func (n *name) matchAt(text []byte, i int) int {
	for _, want := range n.folded {
		if i >= len(text) {
			return -1
		}
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[i:])
		}
		if fold(r) != want {
			return -1
		}
		i += size
	}
	return i
}

func (s *search) findNames(isKey bool) {
	text := s.text
	if isKey {
		first, _ := utf8.DecodeRune(text)
		for _, n := range s.names.startingWith(first) {
			if n.matchAt(text, 0) == len(text) {
				s.mark(0, len(text), n.kind)
			}
		}
		return
	}
	for i := 0; i < len(text); {
		c := text[i]
		if c >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(text[i:])
			s.tryNames(i, r)
			i += size
			continue
		}
		if s.names.ascii[c] != nil {
			s.tryNames(i, rune(c))
		}
		if classes[c]&classAlnum == 0 {
			i++
		} else if start := afterEscape(text, i); start > i {
			i = start
		} else {
			i = skip(text, i, classAlnum)
		}
	}
}

func (s *search) tryNames(start int, first rune) {
	candidates := s.names.startingWith(first)
	for i := range candidates {
		n := &candidates[i]
		end := n.matchAt(s.text, start)
		switch {
		case end < 0:
		case joinsWord(first) && !startsWord(s.text, start):
		case wordEndsAt(s.text, end) && wordContinuesAt(s.text, end):
		case n.numeric && inFloat(s.text, start, end):
		case s.signing != nil && s.isGamesWord(start, end, n.kind):
		default:
			s.mark(start, end, n.kind)
		}
	}
}
