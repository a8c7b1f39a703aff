// Package textenc turns text as editors, shells and engines save it into UTF-8.
package textenc

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Encoding is a way of storing text as bytes.
type Encoding int

// The encodings that Detect tells apart. UTF8 stands for all 8-bit text.
const (
	UTF8 Encoding = iota
	UTF16LE
	UTF16BE
	UTF32LE
	UTF32BE
)

// UTF-32LE comes before UTF-16LE, whose mark is a prefix of its own.
var byteOrderMarks = []struct {
	mark     string
	encoding Encoding
}{
	{"\xef\xbb\xbf", UTF8},
	{"\xff\xfe\x00\x00", UTF32LE},
	{"\x00\x00\xfe\xff", UTF32BE},
	{"\xff\xfe", UTF16LE},
	{"\xfe\xff", UTF16BE},
}

const sampleSize = 512

// ToUTF8 returns valid UTF-8 without a byte order mark. Line ends stay as they
// are, and clean input is returned uncopied.
func ToUTF8(text []byte) []byte {
	encoding, bomLength := Detect(text)
	return encoding.Decode(text[bomLength:])
}

// Detect names the encoding of a file from its first bytes, and the length of
// its byte order mark. Without a mark, wide text shows by its ASCII characters.
func Detect(head []byte) (encoding Encoding, bomLength int) {
	for _, bom := range byteOrderMarks {
		if bytes.HasPrefix(head, []byte(bom.mark)) {
			return bom.encoding, len(bom.mark)
		}
	}
	head = head[:min(len(head), sampleSize)]
	if bytes.IndexByte(head, 0) < 0 {
		return UTF8, 0
	}
	best, bestBytes := UTF8, len(head)/4
	for _, candidate := range []Encoding{UTF32LE, UTF32BE, UTF16LE, UTF16BE} {
		if n := candidate.asciiBytes(head); n > bestBytes {
			best, bestBytes = candidate, n
		}
	}
	return best, 0
}

// asciiBytes counts the bytes of text that read as ASCII in a wide encoding.
func (e Encoding) asciiBytes(text []byte) int {
	total := 0
	for unit := e.Unit(); len(text) >= unit; text = text[unit:] {
		if r := e.firstUnit(text); r >= '\t' && r < utf8.RuneSelf {
			total += unit
		}
	}
	return total
}

// Unit is the size of a code unit. The tail of a file can be decoded from any
// multiple of it.
func (e Encoding) Unit() int {
	switch e {
	case UTF16LE, UTF16BE:
		return 2
	case UTF32LE, UTF32BE:
		return 4
	default:
		return 1
	}
}

func (e Encoding) firstUnit(text []byte) rune {
	switch e {
	case UTF16LE:
		return rune(binary.LittleEndian.Uint16(text))
	case UTF16BE:
		return rune(binary.BigEndian.Uint16(text))
	case UTF32LE:
		return rune(binary.LittleEndian.Uint32(text))
	default:
		return rune(binary.BigEndian.Uint32(text))
	}
}

// Decode turns a piece of a file in this encoding into valid UTF-8. In 8-bit
// text, a byte that is not UTF-8 is read as Windows-1252.
func (e Encoding) Decode(text []byte) []byte {
	if e == UTF8 {
		return decodeNarrow(text)
	}
	unit := e.Unit()
	out := make([]byte, 0, len(text)/unit)
	for len(text) >= unit {
		r := e.firstUnit(text)
		text = text[unit:]
		if utf16.IsSurrogate(r) && len(text) >= unit {
			if pair := utf16.DecodeRune(r, e.firstUnit(text)); pair != utf8.RuneError {
				r, text = pair, text[unit:]
			}
		}
		out = utf8.AppendRune(out, r)
	}
	if len(text) > 0 {
		out = utf8.AppendRune(out, utf8.RuneError)
	}
	return out
}

func decodeNarrow(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	out := make([]byte, 0, len(text)+len(text)/8)
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(text[0])
		}
		out = utf8.AppendRune(out, r)
		text = text[size:]
	}
	return out
}
