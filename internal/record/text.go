package record

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf8"
)

const hexDigits = "0123456789abcdef"

// AppendRaw appends the game's own JSON on one line.
func AppendRaw(out, json []byte) []byte {
	json = bytes.TrimPrefix(json, []byte("\ufeff"))
	for {
		line, rest, more := bytes.Cut(json, []byte{'\n'})
		if out = append(out, line...); !more {
			return out
		}
		out, json = append(out, ' '), rest
	}
}

// AppendQuoted shows a byte that is not UTF-8 as the Latin-1 character, so that
// different bytes still look different.
func AppendQuoted[T string | []byte](out []byte, text T) []byte {
	out = append(out, '"')
	for i := 0; i < len(text); i++ {
		b, size := text[i], 1
		if b >= utf8.RuneSelf {
			_, size = utf8.DecodeRuneInString(string(text[i:min(i+utf8.UTFMax, len(text))]))
		}
		switch {
		case size > 1:
			out = append(out, text[i:i+size]...)
			i += size - 1
		case b < ' ' || b >= utf8.RuneSelf:
			out = append(out, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&15])
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		default:
			out = append(out, b)
		}
	}
	return append(out, '"')
}

// AppendFloat writes the fewest digits that read back exactly, in the same
// spelling as the C and C# clients.
func AppendFloat(out []byte, v float64, bitSize int) []byte {
	switch {
	case math.IsNaN(v):
		return append(out, `"NaN"`...)
	case math.IsInf(v, 1):
		return append(out, `"Infinity"`...)
	case math.IsInf(v, -1):
		return append(out, `"-Infinity"`...)
	case bitSize == 32 && math.Abs(v) == 0x1p-12:
		// The one tie that strconv does not round to even.
		return strconv.AppendFloat(out, math.Copysign(0.00024414062, v), 'f', -1, 64)
	}
	small, large := 1e-5, 1e15
	if bitSize == 32 {
		small, large = float64(float32(small)), float64(float32(large))
	}
	if size := math.Abs(v); size != 0 && (size < small || size >= large) {
		return strconv.AppendFloat(out, v, 'e', -1, bitSize)
	}
	out = strconv.AppendFloat(out, v, 'f', -1, bitSize)
	if v == math.Trunc(v) {
		out = append(out, ".0"...)
	}
	return out
}
