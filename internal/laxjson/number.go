package laxjson

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

const (
	// maxUint64Digits digits always fit in a uint64.
	maxUint64Digits = 19
	// maxFloatDigits digits tell any two float64 apart; more mean an exact integer.
	maxFloatDigits = 17
)

var powersOfTen = [...]float64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// NonFinite reports whether text is a spelling of NaN or infinity, and which.
func NonFinite(text string) (value float64, ok bool) {
	value, size := readNonFinite([]byte(text))
	return value, size > 0 && size == len(text)
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// readDigits adds the digits from text[at] on to value, which may overflow.
func readDigits(text []byte, at int, value uint64) (uint64, int) {
	for ; at < len(text) && isDigit(text[at]); at++ {
		value = value*10 + uint64(text[at]-'0')
	}
	return value, at
}

func (it *Iterator) number(start int) (uint64, int) {
	first := start
	negative := it.peek(start) == '-'
	if negative {
		first++
	}
	mantissa, at := readDigits(it.text, first, 0)
	digits, decimals := at-first, 0
	if digits == 0 {
		return it.nonFinite(start)
	}
	if digits > 1 && it.text[first] == '0' {
		return it.expected(first, "a number without leading zeros")
	}
	if it.peek(at) == '.' {
		point := at
		if mantissa, at = readDigits(it.text, point+1, mantissa); at == point+1 {
			return it.nonFinite(start)
		}
		decimals = at - point - 1
	}
	short := digits+decimals <= maxUint64Digits
	if it.peek(at)|0x20 == 'e' {
		short = false
		if at++; it.peek(at) == '+' || it.peek(at) == '-' {
			at++
		}
		if !isDigit(it.peek(at)) {
			return it.expected(at, "an exponent")
		}
		_, at = readDigits(it.text, at, 0)
	}
	switch {
	case !it.Hashing:
		return 0, at
	case short && decimals == 0:
		return hashInteger(negative, mantissa), at
	case short && mantissa < 1<<53:
		// Both operands are exact, so the quotient is the nearest float64.
		return hashFloat(negative, float64(mantissa)/powersOfTen[decimals]), at
	default:
		return hashLongNumber(negative, it.text[first:at]), at
	}
}

// hashLongNumber hashes any checked number, given without its sign.
func hashLongNumber(negative bool, text []byte) uint64 {
	nearest, _ := strconv.ParseFloat(string(text), 64) // out of range gives infinity
	if nearest > 0 && nearest < 1<<53 {
		return hashFloat(negative, nearest)
	}
	digits, exponent := significantDigits(string(text))
	switch {
	case digits == "":
		return hashInteger(negative, 0)
	case nearest == 0 || math.IsInf(nearest, 0):
		return hashDecimal(negative, digits, exponent)
	case exponent < 0:
		return hashFloat(negative, nearest)
	}
	integer := digits + strings.Repeat("0", int(exponent))
	if magnitude, err := strconv.ParseUint(integer, 10, 64); err == nil {
		return hashInteger(negative, magnitude)
	}
	if len(digits) <= maxFloatDigits || strconv.FormatFloat(nearest, 'f', 0, 64) == integer {
		return hashFloat(negative, nearest)
	}
	return hashDecimal(negative, digits, exponent)
}

// significantDigits rewrites a number as digits × 10^exponent, with no zero at
// either end of digits.
func significantDigits(text string) (digits string, exponent int64) {
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		exponent, _ = strconv.ParseInt(text[e+1:], 10, 62) // out of range saturates
		text = text[:e]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	all := strings.TrimLeft(whole+fraction, "0")
	digits = strings.TrimRight(all, "0")
	return digits, exponent - int64(len(fraction)) + int64(len(all)-len(digits))
}

func (it *Iterator) nonFinite(at int) (uint64, int) {
	value, size := readNonFinite(it.text[min(at, len(it.text)):])
	if size == 0 {
		return it.expected(at, "a value")
	}
	it.lax = true
	if math.IsNaN(value) {
		return hashNaN, at + size
	}
	return hashFloat(value < 0, math.Inf(1)), at + size
}

// A spelling comes before any that is a prefix of it. Those with "#" are from
// old Microsoft runtimes, which pad them with zeros; "∞" is from .NET.
var nonFiniteSpellings = []struct {
	word     string
	infinite bool
}{
	{"nanq", false}, {"nans", false}, {"nan", false}, {"qnan", false}, {"snan", false},
	{"infinity", true}, {"inf", true}, {"∞", true},
	{"1.#inf", true}, {"1.#ind", false}, {"1.#qnan", false}, {"1.#snan", false},
}

// readNonFinite reads the NaN or infinity that text starts with, or returns size 0.
func readNonFinite(text []byte) (value float64, size int) {
	sign := 1
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		if size++; text[0] == '-' {
			sign = -1
		}
	}
	for _, spelling := range nonFiniteSpellings {
		end := size + len(spelling.word)
		if end > len(text) || !bytes.EqualFold(text[size:end], []byte(spelling.word)) {
			continue
		}
		for spelling.word[0] == '1' && end < len(text) && text[end] == '0' {
			end++
		}
		if spelling.infinite {
			return math.Inf(sign), end
		}
		return math.NaN(), end + payloadLength(text[end:])
	}
	return 0, 0
}

// payloadLength measures what C prints after a NaN, such as "(ind)" or "(0x8000)".
func payloadLength(text []byte) int {
	if len(text) == 0 || text[0] != '(' {
		return 0
	}
	for i, c := range text[1:] {
		if c == ')' {
			return i + 2
		}
		if lower := c | 0x20; !isDigit(c) && c != '_' && (lower < 'a' || lower > 'z') {
			break
		}
	}
	return 0
}
