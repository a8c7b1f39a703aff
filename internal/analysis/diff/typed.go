package diff

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/words"
)

const (
	// Fixed-point numbers this many steps apart differ by rounding, if the steps are fine.
	roundingSteps    = 2
	roundingFraction = 8
	bitsNamed        = 8
	// Beyond this many steps, the decimals say more than the count.
	stepsNamed = 256
)

// integer is a whole number of up to 64 bits, signed or not.
type integer struct {
	bits     uint64 // in two's complement
	negative bool
}

func integerOf(token []byte) (integer, bool) {
	if len(token) == 0 || len(token) > len("18446744073709551615") || !isNumber(token) || !isInteger(token) {
		return integer{}, false
	}
	if token[0] == '-' {
		n, err := strconv.ParseInt(string(token), 10, 64)
		return integer{uint64(n), n < 0}, err == nil
	}
	n, err := strconv.ParseUint(string(token), 10, 64)
	return integer{bits: n}, err == nil
}

func integersOf(a, b []byte) (x, y integer, ok bool) {
	if x, ok = integerOf(a); ok {
		y, ok = integerOf(b)
	}
	return x, y, ok
}

// fits reports whether a signed or an unsigned integer of that width can hold n.
func (n integer) fits(width int) bool {
	if n.negative {
		return int64(n.bits)>>(width-1) == -1
	}
	return n.bits>>width == 0
}

func (n integer) less(m integer) bool {
	return n.negative && !m.negative || n.negative == m.negative && n.bits < m.bits
}

// apart is the distance between two integers, or the greatest uint64 if it is more.
func apart(x, y integer) uint64 {
	if y.less(x) {
		x, y = y, x
	}
	if x.negative != y.negative && y.bits >= x.bits {
		return math.MaxUint64
	}
	return y.bits - x.bits
}

// narrowest returns the least of the usual widths, from the given one up, that holds both.
func narrowest(x, y integer, width int) int {
	for width < 64 && (!x.fits(width) || !y.fits(width)) {
		width *= 2
	}
	return width
}

// show is Show for a value of this type. One that does not fit the type stays as it is.
func (t *fieldType) show(value []byte) string {
	n, ok := integerOf(value)
	switch {
	case ok && t.fraction > 0:
		return showFixed(n, t.fraction)
	case ok && t.name == TypeBits && !n.negative:
		return fmt.Sprintf("%#x", n.bits)
	case t.nameOf(value) != "":
		return fmt.Sprintf("%s(%s)", t.nameOf(value), value)
	}
	return Show(value)
}

// nameOf returns what an enum calls a value, or "".
func (t *fieldType) nameOf(value []byte) string {
	if n, ok := integerOf(value); ok && n.bits < uint64(len(t.names)) && t.names[n.bits] != "" {
		return showName(t.names[n.bits])
	}
	return ""
}

func showName(name string) string { return shorten([]byte(name), 0) }

// showFixed rounds to as many decimals as tell any two values of the type apart, and drops zeros at the end.
func showFixed(n integer, fraction int) string {
	const exactUpTo = 4
	size := new(big.Int).SetUint64(n.bits)
	if n.negative {
		size.SetInt64(int64(n.bits))
	}
	decimals := max(min(fraction, exactUpTo), int(math.Ceil(float64(fraction)*math.Log10(2))))
	text := strings.TrimRight(new(big.Rat).SetFrac(size, new(big.Int).SetUint64(1<<fraction)).FloatString(decimals), "0")
	if strings.HasSuffix(text, ".") {
		return text + "0"
	}
	return text
}

// padDecimals gives the fixed-point values of one line the same number of decimals.
func padDecimals(values ...*string) {
	decimalsOf := func(value *string) int {
		if value == nil || strings.Trim(*value, "-.0123456789") != "" {
			return 0
		}
		_, decimals, _ := strings.Cut(*value, ".")
		return len(decimals)
	}
	most := 0
	for _, value := range values {
		most = max(most, decimalsOf(value))
	}
	for _, value := range values {
		if has := decimalsOf(value); has > 0 {
			*value += strings.Repeat("0", most-has)
		}
	}
}

// areWithin reports whether two values are integers no further apart than the steps.
func areWithin(steps uint64, a, b []byte) bool {
	x, y, ok := integersOf(a, b)
	return ok && apart(x, y) <= steps
}

// typeNotes says how two integers relate, by the field's type or else its name.
func (c *comparison) typeNotes(a, b []byte) []string {
	x, y, ok := integersOf(a, b)
	switch t := c.fieldType(); {
	case !ok || x == y:
	case t.fraction > 0 && apart(x, y) <= stepsNamed:
		return []string{fmt.Sprintf("%s of %s: %s -> %s", counted(apart(x, y), "step", "steps"), t.name, a, b)}
	case t.name == TypeWrapping:
		// The width is not declared, so the note says which it takes.
		width := narrowest(x, y, 8)
		mask := ^uint64(0) >> (64 - width)
		if round := min((x.bits-y.bits)&mask, (y.bits-x.bits)&mask); round < apart(x, y) {
			return []string{fmt.Sprintf("%d apart, if it wraps at %d bits", round, width)}
		}
		return []string{fmt.Sprint(apart(x, y), " apart")}
	case t.name == TypeBits, t == undeclared && flagWords.In(c.fieldName()):
		mask := ^uint64(0) >> (64 - narrowest(x, y, 32))
		return slices.Concat(bitsNote(x.bits&^y.bits&mask, "our"), bitsNote(y.bits&^x.bits&mask, "their"))
	}
	return nil
}

func bitsNote(set uint64, side string) []string {
	var numbers []string
	for rest := set; rest != 0; rest &= rest - 1 {
		numbers = append(numbers, strconv.Itoa(bits.TrailingZeros64(rest)))
	}
	which := "bits " + strings.Join(numbers, ", ")
	switch count := len(numbers); {
	case count == 0:
		return nil
	case count == 1:
		which = "bit " + numbers[0]
	case count > bitsNamed:
		which = fmt.Sprint(count, " bits")
	}
	return []string{fmt.Sprintf("%s (%#x) only on %s side", which, set, side)}
}

func counted[N int | uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

var flagWords = words.Set{"flags", "flag", "mask", "bits", "bitmask", "bitfield", "bitset", "bitflags"}
