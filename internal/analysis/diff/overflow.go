package diff

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis/words"
)

const (
	// A value this close to the limit of a 32- or 64-bit integer may be that limit with something added.
	nearLimit = 1 << 16
	// leastWrap is the least distance between two numbers that overflow has parted.
	leastWrap = 1 << 8
	// Among more changes than this for each, numbers that are equal in their low 8 bits are so by chance.
	changesPerChance = 16
)

// Fields with these words in their names use all of an integer's range, so that a limit means nothing.
var (
	angleWords     = words.Set{"angle", "angles", "ang", "yaw", "pitch", "heading", "facing", "bearing", "rot", "rotation", "dir", "direction", "bam", "phase"}
	scrambledWords = slices.Concat(flagWords, words.Set{"hash", "crc", "checksum", "digest", "rng", "prng", "rand", "random", "rnd", "seed",
		"id", "uid", "guid", "handle", "color", "colour", "rgba", "argb", "addr", "address", "ptr", "pointer", "pc"})
)

// overflow says why two whole numbers look like a saturated or wrapped conversion. A limit alone
// proves nothing, since games use those for "none"; it gets a note and is not proven.
func (c *comparison) overflow(a, b []byte, x, y float64) (note string, proven bool) {
	if x != math.Trunc(x) || y != math.Trunc(y) {
		return "", false
	}
	p, q, areIntegers := integersOf(a, b)
	sharedBits := 0
	if areIntegers {
		sharedBits = bits.TrailingZeros64(p.bits ^ q.bits)
	}
	if sharedBits < 8 && max(math.Abs(x), math.Abs(y)) < math.MaxInt16 {
		return "", false
	}
	byBits := c.wrapped(p, q, sharedBits)
	byLimit, proven := c.saturated(x, y)
	if !proven {
		if other, otherProven := c.saturated(y, x); other != "" {
			byLimit, proven = other, otherProven
		}
	}
	if byBits == 0 && byLimit == "" {
		return "", false
	}
	t, name := c.fieldType(), c.fieldName()
	isAmount := t.fraction > 0 || t == undeclared && !scrambledWords.In(name)
	switch {
	case t.name == TypeWrapping, t == undeclared && angleWords.In(name):
		return "", false
	case byBits >= 32 && p.bits<<32 != 0, byBits > 0 && isAmount:
		if byBits == 8 {
			c.chanceOverflows++
		}
		return fmt.Sprintf("equal in their low %d bits", byBits), true
	case isAmount:
		return byLimit, proven
	}
	return "", false
}

// wrapped returns the width at which one number is the other cut short or read with another sign, or 0.
func (c *comparison) wrapped(p, q integer, sharedBits int) int {
	for _, width := range [...]int{64, 32, 16, 8} {
		if sharedBits < width || !p.fits(width) && !q.fits(width) || width == 8 && c.crowded {
			continue
		}
		// Round numbers share their low bits anyway, as 1.0 and 2.0 do in fixed point.
		round := bits.TrailingZeros64(p.bits) >= width-width/4
		if width >= 32 && !round {
			return width
		}
		agreed, known := integerOf(c.agreedValue())
		if known && (agreed == p || agreed == q) {
			continue // one side did nothing, so it converted nothing
		}
		otherSign := p.fits(width) && q.fits(width)
		wide := p
		if otherSign && p.negative || !otherSign && p.fits(width) {
			wide = q
		}
		crossed := known && agreed.fits(width) && apart(agreed, wide) < 1<<(width-2)
		if crossed || !round && (otherSign || width == 16 && !known) {
			return width
		}
	}
	return 0
}

// saturated says whether x is at an integer's limit, and whether y or the agreed value shows how it got there.
func (c *comparison) saturated(x, y float64) (note string, proven bool) {
	for _, width := range [...]int{16, 32, 64} {
		half, near := float64(uint64(1)<<(width-1)), float64(nearLimit)
		if width == 16 {
			near = 0
		}
		least, greatest, unsigned := -half, half-1, 2*half-1
		switch {
		case math.Abs(x-least) <= near && math.Abs(y-greatest) <= near:
			return fmt.Sprint("at opposite limits of an int", width), true
		case x == least:
			// x86 casts whatever does not fit to the least value, NaN included, for which ARM gives 0.
			agreed, known := c.agreedNumber()
			nan := width > 16 && y == 0 && known && math.Mod(agreed, half/4) != 0
			if proven = nan || c.reached(x, y, least, greatest); proven || width > 16 {
				return fmt.Sprint("one side is the least int", width), proven
			}
		case x == greatest && c.reached(x, y, least, greatest):
			return fmt.Sprint("one side is the greatest int", width), true
		case x == unsigned && c.reached(x, y, 0, unsigned):
			return fmt.Sprint("one side is the greatest uint", width), true
		case y == 0 && x < unsigned-1 && x >= unsigned-near: // -1 and -2 often mean "none"
			return fmt.Sprintf("one side is %.0f as a uint%d, and the other stopped at 0", x-2*half, width), true
		}
	}
	return "", false
}

// reached reports whether a value is likely to have run into the limit x of a type's range:
// the other side went on beyond it, or the agreed value was on its way there and the other side wrapped.
func (c *comparison) reached(x, y, least, greatest float64) bool {
	agreed, known := c.agreedNumber()
	span := greatest - least
	if known && (agreed == x || agreed == y) {
		return false
	}
	onItsWay := known && math.Abs(agreed-x) < span/8 && agreed > least && agreed < greatest
	if y > greatest || y < least && least < 0 {
		// Many ordinary numbers lie beyond 16 bits.
		return span > 1<<16 && (x == least || y > greatest) || onItsWay
	}
	return onItsWay && math.Abs(y-x) > span/2
}

func (c *comparison) agreedNumber() (float64, bool) {
	if value := c.agreedValue(); value != nil && isNumber(value) {
		return parseFloat(value), true
	}
	return 0, false
}
