package gamesock

import (
	"bytes"
	"math"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/wsxd/wsxd/internal/laxjson"
)

var hexValues = func() (table [256]byte) {
	for c := range table {
		table[c] = 0xff
	}
	for i := range byte(16) {
		table["0123456789abcdef"[i]], table["0123456789ABCDEF"[i]] = i, i
	}
	return table
}()

// parseHash reads 1 to 16 hex digits in quotes, or an integer of 64 bits.
func parseHash(token []byte) (hash uint64, ok bool) {
	switch byteAt(token, 0) {
	case '"':
		if len(token) < 2 || token[len(token)-1] != '"' {
			return 0, false
		}
		return parseHex(unquote(token))
	case '-':
		magnitude, ok := parseWhole(token[1:])
		return -magnitude, ok && magnitude <= 1<<63
	default:
		return parseWhole(token)
	}
}

func parseHex(digits []byte) (value uint64, ok bool) {
	if len(digits) > 2 && digits[0] == '0' && digits[1]|0x20 == 'x' {
		digits = digits[2:]
	}
	var all byte
	for _, c := range digits {
		all |= hexValues[c]
		value = value<<4 | uint64(hexValues[c])
	}
	return value, len(digits) >= 1 && len(digits) <= 16 && all < 16
}

// parseWhole reads decimal digits. Languages with only floats add ".0", which
// is accepted as long as a float holds the number exactly.
func parseWhole(digits []byte) (value uint64, ok bool) {
	for i, c := range digits {
		if c == '.' && i > 0 {
			return value, value < 1<<53 && len(bytes.TrimLeft(digits[i+1:], "0")) == 0
		}
		digit := uint64(c - '0')
		if digit > 9 || value > (math.MaxUint64-digit)/10 {
			return 0, false
		}
		value = value*10 + digit
	}
	return value, len(digits) > 0
}

func parseID(token []byte) (id uint64, ok bool) {
	if token[0] == '"' {
		return parseWhole(unquote(token))
	}
	return parseWhole(token)
}

func parseUint32(token []byte) (uint32, bool) {
	value, ok := parseWhole(token)
	return uint32(value), ok && value <= math.MaxUint32
}

// unquote copies only if there are escapes.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return laxjson.AppendUnquoted(nil, quoted)
}

// asText gives a string's content, and any other value as it was written. A byte
// that is not UTF-8 counts as Windows-1252: match ids and contributors' names
// enter the wire's keys, so every release must spell them alike.
func asText(token []byte) string {
	if token[0] == '"' {
		token = unquote(token)
	}
	if utf8.Valid(token) {
		return string(token)
	}
	var text []byte
	for len(token) > 0 {
		r, size := utf8.DecodeRune(token)
		if size == 1 {
			r = charmap.Windows1252.DecodeByte(token[0])
		}
		text, token = utf8.AppendRune(text, r), token[size:]
	}
	return string(text)
}

// excerpt shortens a value for an error message.
func excerpt(token []byte) string {
	const most = 40
	if len(token) <= most {
		return string(token)
	}
	end := most
	for end > 0 && !utf8.RuneStart(token[end]) {
		end--
	}
	return string(token[:end]) + "…"
}
