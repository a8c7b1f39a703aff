package redact

import (
	"bytes"
	"strings"
)

// How logs join a value to its label: as JSON, also within JSON or a URL, as a
// command line or its list of arguments, as XML, as Valve's key files, or in a sentence.
var (
	encodedQuotes = []string{`u0022`, `%22`, `&quot;`}
	assignments   = []string{"=>", "->", ":", "=", "%3d", "%3a", `\u003d`}
)

// quoteAt returns the quote at i with the backslashes that escape it, or nothing.
func quoteAt(text []byte, i int) []byte {
	at := i
	for byteAt(text, at) == '\\' {
		at++
	}
	if is(text, at, classQuote) {
		return text[i : at+1]
	}
	if n := prefixLen(text, at, encodedQuotes); n > 0 && (at > i) == (text[at] == 'u') {
		return text[i : at+n]
	}
	return nil
}

// prefixLen returns the length of the first of words that stands at i, or 0.
func prefixLen(text []byte, i int, words []string) int {
	for _, word := range words {
		if hasWordAt(text, i, word) {
			return len(word)
		}
	}
	return 0
}

// valueAfter returns the place of the private value after a label that ends at i. It is empty if there is none.
func (l *label) valueAfter(text []byte, i int) (start, end int) {
	start, joined := valueStart(text, i)
	if start == i && !joined || byteAt(text, start) == ':' || hasWordAt(text, start, "--") {
		return 0, 0
	}
	var closing []byte
	if bracket := strings.IndexByte("[{(", byteAt(text, start)); bracket >= 0 && l.content != password {
		start, closing = start+1, []byte{"]})"[bracket]}
	}
	if quote := quoteAt(text, start); quote != nil {
		if byteAt(text, start-1) == '{' {
			return 0, 0
		}
		start, closing = start+len(quote), quote
	}
	if l.content == credential {
		start += prefixLen(text, start, []string{"bearer ", "basic ", "xbl3.0 "})
	}
	// A value is judged by its start, or text full of labels would cost quadratic time.
	const judged = 256
	value := text[start:min(len(text), start+judged)]
	value = value[:l.valueLen(value, closing)]
	if !l.fits(value, l.leastAfter(text, i, false)) || !joined && !l.claimsNextWord(text, i, value) {
		return 0, 0
	}
	return start, start + l.valueLen(text[start:], closing)
}

// valueStart passes over what follows a label. joined is false if that is only the space of a sentence.
func valueStart(text []byte, labelEnd int) (start int, joined bool) {
	closed := labelEnd + len(quoteAt(text, labelEnd))
	if byteAt(text, closed) == ']' {
		closed++
	}
	at := skip(text, closed, classBlank)
	switch n := prefixLen(text, at, assignments); {
	case n > 0:
		if next := skipLayout(text, at+n); closed > labelEnd && quoteAt(text, next) != nil {
			return next, true
		}
		return skip(text, at+n, classBlank), true
	case byteAt(text, labelEnd) == '(':
		return labelEnd, hasWordBefore(text, labelEnd, "xuid")
	case byteAt(text, labelEnd) == '>':
		return labelEnd + 1, byteAt(text, skipBack(text, labelEnd, classFileName)-1) == '<'
	case byteAt(text, at) == ',':
		if isFlag(text, labelEnd) {
			return skipLayout(text, at+1), true
		}
		return skip(text, at+1, classBlank), false
	case skipLayout(text, at) > at && isFlag(text, labelEnd):
		return skipLayout(text, at), false // one argument on each line, or the end of a command line
	case at == closed:
		return labelEnd, false
	case hasWordAt(text, at, "is "):
		return at + len("is "), false
	}
	quote := len(quoteAt(text, at))
	opens := quote > 0 && (closed > labelEnd || strings.IndexByte(" \r\n,;.)]}", byteAt(text, at+quote)) < 0)
	return at, opens || isFlag(text, labelEnd)
}

// skipLayout passes over blanks and line breaks, also those that JSON has escaped.
func skipLayout(text []byte, i int) int {
	for {
		switch after := skip(text, i, classSeparator); {
		case is(text, i, classBlank) || byteAt(text, i) == '\n' || byteAt(text, i) == '\r':
			i++
		case byteAt(text, i) == '\\' && strings.IndexByte("nrt", byteAt(text, after)) >= 0:
			i = after + 1
		default:
			return i
		}
	}
}

// claimsNextWord judges a value that only a space or a comma joins to the label, which ends at end.
func (l *label) claimsNextWord(text []byte, end int, value []byte) bool {
	const longestWord = 20
	gap := text[end]
	switch {
	case l.phrase:
		return gap == ' '
	case l.content == credential && l.least < leastGenerated:
		return len(value) >= leastGenerated
	case l.content == credential && gap == ' ' && startsWord(text, end-len(l.words)) && skip(value, 0, classAlnum) > longestWord:
		return true
	}
	return gap == ' ' && l.content != password && l.content != accountName && looksGenerated(value)
}

const leastGenerated = 16

// looksGenerated tells a key or an id from the next word of a sentence.
func looksGenerated(value []byte) bool {
	const leastDigits = 3
	digits := 0
	for i := range value {
		if is(value, i, classDigit) {
			digits++
		}
	}
	return len(value) >= leastGenerated && digits >= leastDigits && !bytes.ContainsAny(value, ":(/")
}

// valueLen returns the length of the value that rest starts with.
func (l *label) valueLen(rest, closing []byte) int {
	if closing != nil {
		n := enclosedLen(rest, closing)
		if closing[0] != ']' || !is(rest, n+1, classAlnum) {
			return n
		}
		// The brackets hold a clan's tag, and the name follows.
	}
	ends := ` "'&,;<>`
	if l.content == accountName {
		ends = `"&,;<>=:(?`
	} else if hasWordAt(rest, 0, "x=") {
		ends = ` "'&,<>` // Xbox joins a user's hash and a token with a semicolon
	}
	n := placeholderLen(rest)
	for n < len(rest) && rest[n] >= ' ' && strings.IndexByte(ends, rest[n]) < 0 && !endsAtEscape(rest, n) {
		n++
	}
	switch {
	case l.content == password:
		return n
	case l.content != accountName:
		return len(bytes.TrimRight(rest[:n], ".:)]}"))
	case byteAt(rest, n) == '=' || byteAt(rest, n) == ':':
		if space := bytes.LastIndexByte(rest[:n], ' '); space > 0 {
			n = space // the next label
		}
	}
	return lastFolderLen(rest[:min(n, longestFolder)], l.spaced)
}

// endsAtEscape reports whether the escape at i, if there is one, stands for something that ends a bare value.
func endsAtEscape(text []byte, i int) bool {
	if text[i] != '\\' {
		return hasWordAt(text, i, "%22") || hasWordAt(text, i, "%26")
	}
	next := byteAt(text, i+1)
	return next != '/' && (next != 'u' || quoteAt(text, i) != nil)
}

// enclosedLen returns how far it is to closing, or to the end of the line. Each level of
// JSON within JSON doubles the backslashes, so their number tells a closing quote from an inner one.
func enclosedLen(rest, closing []byte) int {
	mark := bytes.TrimLeft(closing, `\`)
	level, backslashes := len(closing)-len(mark), 0
	for i, c := range rest {
		if c == '\n' || c == '\r' {
			return i
		}
		if c == mark[0] && backslashes%(2*level+2) == level && bytes.HasPrefix(rest[i:], mark) {
			return i - level
		}
		if backslashes++; c != '\\' {
			backslashes = 0
		}
	}
	return len(rest)
}
