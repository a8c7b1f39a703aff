package laxjson

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

const unicodeEscapeLength = len(`\u0000`)

// plainBits measures how much of eight bytes comes before the first quote,
// backslash, control or non-ASCII byte.
func plainBits(word uint64) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	special := (word | (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) & highBits
	return bits.TrailingZeros64(special) &^ 7
}

func skipPlain(text []byte, at int) int {
	for ; at+8 <= len(text); at += 8 {
		if plain := plainBits(binary.LittleEndian.Uint64(text[at:])); plain < 64 {
			return at + plain/8
		}
	}
	for at < len(text) && plainBits(uint64(text[at])) > 0 {
		at++
	}
	return at
}

// quoted checks and hashes plain ASCII eight bytes at a time, as hashBytes
// would, and leaves any other string to anyQuoted.
func (it *Iterator) quoted(start int, seed uint64) (uint64, int) {
	hash := seed
	for at := start + 1; at+8 <= len(it.text); at += 8 {
		word := binary.LittleEndian.Uint64(it.text[at:])
		plain := plainBits(word)
		if plain == 64 {
			if it.Hashing {
				hash = mix(hash, word)
			}
			continue
		}
		if byte(word>>(plain&63)) != '"' {
			break
		}
		if it.Hashing {
			padding := uint64(1) << (plain & 63)
			hash = mix(hash, word&(padding-1)|padding)
		}
		return hash, at + plain/8 + 1
	}
	return it.anyQuoted(start, seed)
}

func (it *Iterator) anyQuoted(start int, seed uint64) (uint64, int) {
	escaped := false
	for at := start + 1; ; {
		at = skipPlain(it.text, at)
		switch c := it.peek(at); {
		case c == '"':
			if !it.Hashing {
				return 0, at + 1
			}
			if escaped {
				return hashEscaped(seed, it.text[start:at+1]), at + 1
			}
			return hashBytes(seed, it.text[start+1:at]), at + 1
		case c == '\\':
			r, size := readEscape(it.text[at:])
			if size == 0 {
				return it.expected(at+1, `an escape (a backslash itself is written \\)`)
			}
			it.lax = it.lax || utf16.IsSurrogate(r)
			escaped = true
			at += size
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRune(it.text[at:])
			it.lax = it.lax || size == 1
			at += size
		default:
			return it.expected(at, "a closing quote (control characters need escapes)")
		}
	}
}

// readEscape reads the escape that text starts with, or returns size 0. It
// returns a surrogate only if that has no partner.
func readEscape(text []byte) (r rune, size int) {
	if len(text) < 2 {
		return 0, 0
	}
	if i := bytes.IndexByte([]byte(`"\/bfnrt`), text[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	r, ok := readUnicodeEscape(text)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		low, _ := readUnicodeEscape(text[unicodeEscapeLength:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 2 * unicodeEscapeLength
		}
	}
	return r, unicodeEscapeLength
}

func readUnicodeEscape(text []byte) (r rune, ok bool) {
	if len(text) < unicodeEscapeLength || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	for _, c := range text[2:unicodeEscapeLength] {
		switch lower := c | 0x20; {
		case isDigit(c):
			r = r<<4 | rune(c-'0')
		case lower >= 'a' && lower <= 'f':
			r = r<<4 | rune(lower-'a'+10)
		default:
			return 0, false
		}
	}
	return r, true
}

// AppendUnquoted appends the content of a checked string, given with its
// quotes. A lone surrogate takes the three bytes that UTF-8 would give it, so
// different strings stay different.
func AppendUnquoted(dst, quoted []byte) []byte {
	rest := quoted[1 : len(quoted)-1]
	for {
		backslash := bytes.IndexByte(rest, '\\')
		if backslash < 0 {
			return append(dst, rest...)
		}
		dst = append(dst, rest[:backslash]...)
		r, size := readEscape(rest[backslash:])
		if utf16.IsSurrogate(r) {
			dst = append(dst, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
		rest = rest[backslash+max(size, 1):]
	}
}
