package client

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"
)

const (
	lineEnd   = "}\n"
	hexDigits = "0123456789abcdef"
)

// startLine reuses scratch for a message about a tick.
func startLine(scratch []byte, messageType string, tick uint32) []byte {
	line := append(append(scratch[:0], `{"type":"`...), messageType...)
	return strconv.AppendUint(append(line, `","tick":`...), uint64(tick), 10)
}

// hexWord spreads 32 bits over eight hex digits at once.
func hexWord(half uint32) uint64 {
	x := uint64(half)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & 0x0f0f0f0f0f0f0f0f
	letters := (x + 0x0606060606060606) >> 4 & 0x0101010101010101
	return x + 0x3030303030303030 + letters*('a'-'9'-1)
}

func appendHash(out []byte, h uint64) []byte {
	out = binary.BigEndian.AppendUint64(append(out, '"'), hexWord(uint32(h>>32)))
	return append(binary.BigEndian.AppendUint64(out, hexWord(uint32(h))), '"')
}

func appendHashList(out []byte, key string, hashes []uint64) []byte {
	if len(hashes) == 0 {
		return out
	}
	out = append(append(out, key...), '[')
	for _, h := range hashes {
		out = append(appendHash(out, h), ',')
	}
	out[len(out)-1] = ']'
	return out
}

// appendRaw appends the game's own JSON on one line.
func appendRaw(out, json []byte) []byte {
	json = bytes.TrimPrefix(json, []byte("\ufeff"))
	for {
		line, rest, more := bytes.Cut(json, []byte{'\n'})
		if out = append(out, line...); !more {
			return out
		}
		out, json = append(out, ' '), rest
	}
}

// appendQuoted shows a byte that is not UTF-8 as the Latin-1 character, so that
// different bytes still look different.
func appendQuoted[T string | []byte](out []byte, text T) []byte {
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

// appendFloat writes the fewest digits that read back exactly, in the same
// spelling as the C and C# clients.
func appendFloat(out []byte, v float64, bitSize int) []byte {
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
