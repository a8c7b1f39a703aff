package laxjson

import (
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// Strict checks one whole value and returns it as standard JSON in valid UTF-8,
// without a byte order mark or surrounding space. NaN and infinity become
// strings, spelled as they were; a byte that is not UTF-8 becomes \u00XX; a
// lone surrogate becomes the text of its escape. All else stays byte for byte,
// repeated keys included. If nothing changes, the result is part of text.
func Strict(text []byte) ([]byte, error) {
	s := scanner{text: text}
	value, _, err := s.runWhole()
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
	for at := 0; at < len(v.Text); {
		switch c := v.Text[at]; c {
		case '{', '}', '[', ']', ',', ':', ' ', '\t', '\r', '\n':
			out = append(out, c)
			at++
		default:
			s := scanner{text: v.Text}
			_, end := s.value(at, 0)
			switch token := v.Text[at:end]; {
			case !s.lax:
				out = append(out, token...)
			case c == '"':
				out = appendRepaired(out, token)
			default:
				out = append(append(append(out, '"'), token...), '"')
			}
			at = end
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
