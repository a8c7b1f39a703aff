package laxjson

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Strict checks one whole value and returns it as standard JSON in valid UTF-8,
// without a byte order mark or surrounding space. NaN and infinity become
// strings, spelled as they were; a byte that is not UTF-8 becomes \u00XX; a
// lone surrogate becomes the text of its escape. All else stays byte for byte,
// repeated keys included. If nothing changes, the result is part of text.
func Strict(text []byte) ([]byte, error) {
	it := Iterator{text: text}
	value, _, err := it.whole()
	if err != nil || !value.Lax {
		return value.Text, err
	}
	return value.Strict(), nil
}

// Strict returns a copy of the value as standard JSON; see the function Strict.
func (v Value) Strict() []byte {
	if !v.Lax {
		return append([]byte(nil), v.Text...)
	}
	out := make([]byte, 0, len(v.Text)+32)
	for it := Iterate(v.Text, 0); it.At < len(v.Text); {
		c := it.Peek()
		if strings.IndexByte("{}[],: \t\r\n", c) >= 0 {
			out = append(out, c)
			it.At++
			continue
		}
		switch token, _ := it.Value(); {
		case !token.Lax:
			out = append(out, token.Text...)
		case c == '"':
			out = appendRepaired(out, token.Text)
		default:
			out = append(append(append(out, '"'), token.Text...), '"')
		}
	}
	return out
}

func appendRepaired(out, quoted []byte) []byte {
	for len(quoted) > 0 {
		r, size := utf8.DecodeRune(quoted)
		if r == '\\' {
			if r, size = readEscape(quoted); utf16.IsSurrogate(r) {
				out = append(out, '\\')
			}
		}
		if r == utf8.RuneError && size == 1 {
			out = fmt.Appendf(out, `\u%04x`, quoted[0])
		} else {
			out = append(out, quoted[:size]...)
		}
		quoted = quoted[size:]
	}
	return out
}
