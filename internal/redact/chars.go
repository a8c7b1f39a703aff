package redact

import (
	"bytes"
	"iter"
	"unicode"
	"unicode/utf8"
)

// class is a set of kinds of byte. A finder runs only on a text that has the
// bytes it looks for, which most keys and values do not.
type class uint16

const (
	classDigit class = 1 << iota
	classLetter
	classHex
	classColon
	classBlank
	classAfterLabel
	classFileName
	classSeparator
	classAt
	classPercent
	classQuote

	classAlnum = classDigit | classLetter
)

var classes = func() (table [256]class) {
	for set, chars := range map[class]string{
		classDigit:      "0123456789",
		classLetter:     "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
		classHex:        "0123456789abcdefABCDEF",
		classColon:      ":",
		classBlank:      " \t",
		classAfterLabel: " \t\r\n:=,>[](\"'\\%&",
		classSeparator:  `/\`,
		classAt:         "@",
		classPercent:    "%",
		classQuote:      `"'`,
	} {
		for _, c := range []byte(chars) {
			table[c] |= set
		}
	}
	for c := range table {
		if table[c]&classAlnum != 0 || c == '.' || c == '-' || c == '_' || c == '+' || c == '$' {
			table[c] |= classFileName
		}
	}
	return table
}()

// byteAt returns 0 outside of text.
func byteAt(text []byte, i int) byte {
	if uint(i) >= uint(len(text)) {
		return 0
	}
	return text[i]
}

func is(text []byte, i int, set class) bool { return classes[byteAt(text, i)]&set != 0 }

// skip returns the first index from i on whose byte is not in set.
func skip(text []byte, i int, set class) int {
	for i < len(text) && classes[text[i]]&set != 0 {
		i++
	}
	return i
}

// skipBack returns the start of the run of bytes in set that ends before i.
func skipBack(text []byte, i int, set class) int {
	for i > 0 && classes[text[i-1]]&set != 0 {
		i--
	}
	return i
}

// hasWordAt reports whether the lower-case ASCII word is at i, in any case.
func hasWordAt(text []byte, i int, word string) bool {
	if i < 0 || i+len(word) > len(text) {
		return false
	}
	for j := range len(word) {
		if c := text[i+j]; c != word[j] && (classes[c]&classLetter == 0 || c|0x20 != word[j]) {
			return false
		}
	}
	return true
}

func hasWordBefore(text []byte, end int, word string) bool {
	return hasWordAt(text, end-len(word), word)
}

// occurrences yields each index of part in text.
func occurrences(text, part []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; len(text)-from >= len(part); from++ {
			offset := bytes.Index(text[from:], part)
			if from += offset; offset < 0 || !yield(from) {
				return
			}
		}
	}
}

// joinsWord reports whether r continues a word. In scripts that are written
// without spaces a name may start at any character.
func joinsWord(r rune) bool {
	if r < utf8.RuneSelf {
		return classes[byte(r)]&classAlnum != 0
	}
	const firstUnspaced = 0x0e00
	if r >= firstUnspaced && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai) {
		return false
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r)
}

// mayJoinWord also takes a stray byte for the letter that it may have been.
func mayJoinWord(r rune) bool { return r == utf8.RuneError || joinsWord(r) }

func wordContinuesAt(text []byte, i int) bool {
	r, _ := utf8.DecodeRune(text[i:])
	return joinsWord(r)
}

func wordEndsAt(text []byte, i int) bool {
	r, _ := utf8.DecodeLastRune(text[:i])
	return joinsWord(r)
}

// afterEscape returns where the run of letters and digits at i really starts.
// Logs hold \n, \u003c, %20 and colour codes, whose tails look like a word's
// first letters.
func afterEscape(text []byte, i int) int {
	switch byteAt(text, i-1) {
	case '\\':
		if c := byteAt(text, i); c == 'n' || c == 'r' || c == 't' {
			return i + 1
		} else if c == 'u' && allHex(text, i+1, 4) {
			return i + 5
		}
	case '%':
		if allHex(text, i, 2) {
			return i + 2
		}
	case '[', ';':
		if end := skip(text, i, classDigit); byteAt(text, end) == 'm' || byteAt(text, end) == 'K' {
			if inColourCode(text, i) {
				return end + 1
			}
		}
	}
	return i
}

func allHex(text []byte, i, n int) bool {
	return skip(text[:min(i+n, len(text))], i, classHex) == i+n
}

func inColourCode(text []byte, i int) bool {
	const longest = 40
	for stop := i - longest; i > stop && (is(text, i-1, classDigit) || byteAt(text, i-1) == ';'); {
		i--
	}
	return hasWordBefore(text, i, "\x1b[") || hasWordBefore(text, i, `\u001b[`)
}

// startsWord reports whether no word continues across i.
func startsWord(text []byte, i int) bool {
	const longestEscape = 5
	from := max(0, i-longestEscape)
	run := from + skipBack(text[from:], i-from, classAlnum)
	return !wordEndsAt(text, i) || run < i && afterEscape(text, run) == i
}
