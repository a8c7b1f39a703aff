package diff

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/internal/lazy"
	"github.com/wsxd/wsxd/internal/redact"
)

const (
	// Floats this close differ by rounding. Ulps alone would miss a rounding
	// error that is left over when two large numbers cancel.
	roundingUlps     = 16
	roundingAbsolute = 1e-6
	roundingRelative = 1e-9
	shownUlps        = 4096
)

// judgement classifies two differing scalars, or values of different types.
type judgement struct {
	kind  Kind
	trait Trait
	a, b  float64
	// numbers says that both are finite numbers.
	numbers bool
	ulps    uint64
	width   int // of the floats, if ulps is known
	note    string
}

func judge(a, b []byte, epsilon float64) judgement {
	x, xIsNumber := numberOf(a)
	y, yIsNumber := numberOf(b)
	j := judgement{kind: Exact, trait: Value, a: x, b: y}
	switch {
	case xIsNumber && !isNumber(a) || yIsNumber && !isNumber(b):
		j.trait = NonFinite
		return j
	case typeName(a) == redactedType && (yIsNumber || b[0] == '"') || typeName(b) == redactedType && (xIsNumber || a[0] == '"'):
		return judgement{kind: Exact, trait: Value}
	case typeName(a) != typeName(b):
		j.kind, j.trait, j.note = Structural, OtherType, typeName(a)+" against "+typeName(b)
		return j
	case !xIsNumber:
		return j
	case x == 0 && y == 0 && math.Signbit(x) != math.Signbit(y):
		j.trait = SignedZero
		return j
	}
	j.numbers = true
	if isInteger(a) && isInteger(b) {
		return j
	}
	gap := math.Abs(x - y)
	if gap < epsilon {
		j.kind = Drift
	}
	j.measure(a, b)
	switch {
	case j.width != 0 && j.ulps == 0:
		j.trait = Spelling
	case j.width != 0 && j.ulps <= roundingUlps, gap < max(roundingAbsolute, roundingRelative*min(math.Abs(x), math.Abs(y))):
		j.trait = Rounding
	}
	return j
}

func numberOf(token []byte) (float64, bool) {
	if token[0] == '"' {
		return nonFinite(token[1 : len(token)-1])
	}
	if !isNumber(token) {
		return 0, false
	}
	return parseFloat(token), true
}

func isInteger(token []byte) bool {
	for _, c := range token {
		if c == '.' || c|0x20 == 'e' {
			return false
		}
	}
	return true
}

// redactedType is that of a value which was a string or a number.
const redactedType = "a redacted value"

func typeName(token []byte) string {
	switch token[0] {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case '"':
		if mayHoldPlaceholder(token) && redact.MayBeNumber(textOf(token)) {
			return redactedType
		}
		return "a string"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "null"
	}
	return "a number"
}

// measure counts the floats between a and b, as f32 if both read as one and else as f64.
func (j *judgement) measure(a, b []byte) {
	const f32Ulp = 1.0 / (1 << 23)
	if math.Abs(j.a-j.b) > 2*shownUlps*f32Ulp*max(math.Abs(j.a), math.Abs(j.b), 0x1p-126) {
		return
	}
	width, ulps := 64, distance(math.Float64bits(j.a), math.Float64bits(j.b), 1<<63)
	if ulps > shownUlps && readsAsF32(a, j.a) && readsAsF32(b, j.b) {
		width, ulps = 32, distance(uint64(math.Float32bits(float32(j.a))), uint64(math.Float32bits(float32(j.b))), 1<<31)
	}
	if ulps <= shownUlps {
		j.width, j.ulps = width, ulps
	}
}

func distance(a, b, sign uint64) uint64 {
	if (a^b)&sign != 0 {
		return a&^sign + b&^sign
	}
	return max(a, b) - min(a, b)
}

// readsAsF32 reports whether printing some f32 with the token's number of digits gives the token.
func readsAsF32(token []byte, value float64) bool {
	narrow := float64(float32(value))
	if narrow == value {
		return true
	}
	digits := 0
	for _, c := range token {
		if c == 'e' || c == 'E' {
			break
		}
		if c-'0' <= 9 && (c != '0' || digits > 0) {
			digits++
		}
	}
	var room [40]byte
	return parseFloat(strconv.AppendFloat(room[:0], narrow, 'e', min(digits, 17)-1, 64)) == value ||
		parseFloat(strconv.AppendFloat(room[:0], narrow, 'e', -1, 32)) == value
}

// distanceNote matches what typeNotes says of fixed-point and wrapping numbers.
var distanceNote = lazy.Regexp(`^\d+ (steps? of fixed|apart)`)

// Measures says how two differing numbers relate, as the change's notes do. It
// works from the values, so a change that was read from a report will do.
func Measures(c *Change) []string {
	// For these the values do not tell.
	if c.Trait == Overflow {
		return slices.Clone(c.Notes[:min(len(c.Notes), 1)])
	} else if strings.HasPrefix(c.Type, TypeFixed) || c.Type == TypeWrapping {
		return slices.DeleteFunc(slices.Clone(c.Notes), func(note string) bool { return !distanceNote.Get().MatchString(note) })
	}
	a, b := []byte(c.Ours), []byte(c.Theirs)
	if !json.Valid(a) || !json.Valid(b) || !isNumber(a) || !isNumber(b) {
		return nil
	}
	j := judge(a, b, 0)
	j.kind = c.Kind
	return j.notes()
}

func (j judgement) notes() []string {
	var notes []string
	if j.kind == Drift {
		notes = append(notes, fmt.Sprintf("drift of %.2g", math.Abs(j.a-j.b)))
	}
	unit := "ulps"
	if j.ulps == 1 {
		unit = "ulp"
	}
	switch {
	case j.trait == SignedZero:
		notes = append(notes, "zeros of opposite sign")
	case j.trait == Spelling:
		notes = append(notes, fmt.Sprintf("the same f%d, written differently", j.width))
	case j.width == 32:
		notes = append(notes, fmt.Sprintf("%d %s as f32: 0x%08x -> 0x%08x", j.ulps, unit, math.Float32bits(float32(j.a)), math.Float32bits(float32(j.b))))
	case j.width == 64:
		notes = append(notes, fmt.Sprintf("%d %s as f64: 0x%016x -> 0x%016x", j.ulps, unit, math.Float64bits(j.a), math.Float64bits(j.b)))
	}
	if j.note != "" {
		notes = append(notes, j.note)
	}
	return notes
}
