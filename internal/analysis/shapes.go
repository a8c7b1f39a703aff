package analysis

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/redact"
)

// The functions here say what two differing values look like.

func integerOf(text string) (int64, bool) {
	value, err := strconv.ParseInt(strings.Trim(text, `"`), 0, 64)
	return value, err == nil
}

// fillings are what debug allocators and compilers put into memory that was never written, or was freed.
var fillings = []uint32{0xcccccccc, 0xcdcdcdcd, 0xdddddddd, 0xfdfdfdfd, 0xfeeefeee, 0xabababab, 0xbaadf00d, 0xdeadbeef, 0xbebebebe}

// machineShape knows values that a simulation does not compute. A generator's state may be anything but a time.
func machineShape(c diff.Change, ofGenerator bool) Shape {
	a, okA := integerOf(c.Ours)
	b, okB := integerOf(c.Theirs)
	if !okA || !okB || c.Type != "" && !ofGenerator {
		return ""
	}
	before, _ := integerOf(c.Agreed)
	// Unix times from 2015 to 2040, in seconds or milliseconds, that jumped there and lie within a day of each other.
	for _, second := range []int64{1, 1000} {
		isTime := func(t int64) bool { return t >= 1_420_000_000*second && t <= 2_210_000_000*second }
		if isTime(a) && isTime(b) && max(a-b, b-a) <= 86_400*second && (!isTime(before) && (c.Agreed != "" || second > 1) || timeWords.In(c.Pattern)) {
			return Clock
		}
	}
	isFilling := func(v int64) bool { return slices.Contains(fillings, uint32(v)) }
	// Where 64-bit systems put heaps and stacks.
	isAddress := func(v int64) bool { return v%8 == 0 && v >= 1<<40 && v < 1<<47 && v%1000 != 0 && v%(1<<16) != 0 }
	switch {
	case ofGenerator:
		return ""
	case isFilling(a) || isFilling(b):
		return Unset
	case isAddress(a) && isAddress(b) && max(a-b, b-a) > 1<<16:
		return Address
	}
	return ""
}

// isOffByOne leaves out small numbers, which are rather indexes, states and counts than rounded results.
func isOffByOne(c diff.Change) bool {
	const least = 8
	a, okA := integerOf(c.Ours)
	b, okB := integerOf(c.Theirs)
	return okA && okB && c.Type != "enum" && c.Type != "id" && c.Type != "bits" && (a-b == 1 || b-a == 1) && max(a, b, -a, -b) >= least
}

// platformShape knows what compilers and processors make differently of one line of code.
func platformShape(changes []diff.Change) Shape {
	// A number that only one side changed was rather counted once more than rounded differently.
	computed := func(c diff.Change) bool { return isOffByOne(c) && c.Agreed != c.Ours && c.Agreed != c.Theirs }
	if len(changes) > 0 && !slices.ContainsFunc(changes, func(c diff.Change) bool { return !isOffByOne(c) }) && slices.ContainsFunc(changes, computed) {
		return OffByOne
	}
	for i, c := range changes {
		a, okA := integerOf(c.Ours)
		b, okB := integerOf(c.Theirs)
		if gap := max(a-b, b-a); okA && okB && min(a, b) < 0 && max(a, b) > 0 && (gap == 1<<8 || gap == 1<<16) {
			return Sign
		}
		if i > 0 && areExchanged(changes[i-1], c) {
			return Exchanged
		}
	}
	return ""
}

// areExchanged reports whether two results of one object went to each other's fields: what one gained, the other lost.
func areExchanged(a, b diff.Change) bool {
	const leastGap = 8
	bothChanged := func(c diff.Change) bool { return c.Agreed != c.Ours && c.Agreed != c.Theirs }
	parent := func(c diff.Change) string { return c.Path[:max(strings.LastIndexAny(c.Path, ".["), 0)] }
	gap, ok := gapOf(a.Ours, a.Theirs)
	other, _ := gapOf(b.Ours, b.Theirs)
	return ok && gap == -other && math.Abs(gap) >= leastGap && bothChanged(a) && bothChanged(b) &&
		parent(a) == parent(b) && (withoutAxis(a.Pattern) == withoutAxis(b.Pattern) || a.Ours == b.Theirs)
}

// arePermuted reports whether two lists hold the same values, too many or too long for that to be chance.
func arePermuted(ours, theirs []string) bool {
	const fewestCharacters = 4
	sorted := slices.Sorted(slices.Values(ours))
	return slices.Equal(sorted, slices.Sorted(slices.Values(theirs))) && len(strings.Join(slices.Compact(sorted), "")) >= fewestCharacters
}

// dealtOut finds a field whose values, or whose changes since the agreed state, went to other entities.
func dealtOut(changes []diff.Change) *diff.Change {
	type column struct{ ours, theirs, ourGains, theirGains []string }
	columns := map[string]*column{}
	gain := func(value, agreed string) string {
		gap, ok := gapOf(value, agreed)
		if !ok {
			return value
		}
		return strconv.FormatFloat(gap, 'g', 7, 64)
	}
	for _, c := range changes {
		if c.Trait == diff.Value && strings.ContainsAny(c.Pattern, "[*") {
			if columns[c.Pattern] == nil {
				columns[c.Pattern] = new(column)
			}
			col := columns[c.Pattern]
			col.ours, col.theirs = append(col.ours, c.Ours), append(col.theirs, c.Theirs)
			col.ourGains, col.theirGains = append(col.ourGains, gain(c.Ours, c.Agreed)), append(col.theirGains, gain(c.Theirs, c.Agreed))
		}
	}
	for i, c := range changes {
		if col := columns[c.Pattern]; col != nil && (arePermuted(col.ours, col.theirs) || arePermuted(col.ourGains, col.theirGains)) {
			return &changes[i]
		}
		delete(columns, c.Pattern)
	}
	return nil
}

// localeShape knows what a language does to text and numbers. states are those that the change is of.
func localeShape(c diff.Change, states [2][]byte) Shape {
	var ours, theirs string
	switch {
	case c.Trait == diff.Order && isSortedByText(c.Path, states):
		return Sorted
	case c.Trait != diff.Value:
		return ""
	case json.Unmarshal([]byte(c.Ours), &ours) == nil && json.Unmarshal([]byte(c.Theirs), &theirs) == nil:
		if bareLetters(ours) == bareLetters(theirs) && bareLetters(ours) != "" {
			return Written
		} else if hasForeignLetters(ours) != hasForeignLetters(theirs) && !redact.HasPlaceholder(ours+theirs) {
			return Translated
		}
	case isMisparsed(c.Ours, c.Theirs) || isMisparsed(c.Theirs, c.Ours):
		return Parsed
	}
	return ""
}

// looseLocaleShape knows what a language may do: translate, or stop reading a number at its point.
func looseLocaleShape(c diff.Change) Shape {
	isProse := func(value string) bool {
		return strings.HasPrefix(value, `"`) && strings.ContainsFunc(value, func(r rune) bool { return r == ' ' || r == '\\' || r > unicode.MaxASCII })
	}
	isCut := func(fraction, other string) bool {
		whole, decimals, found := strings.Cut(fraction, ".")
		gap, ok := gapOf(whole, other)
		return found && ok && gap == 0 && strings.Trim(decimals, "0") != "" && len(decimals) <= 3
	}
	switch {
	case c.Trait != diff.Value || c.Where != "" || isSlight(c):
		return ""
	case textWords.In(lastName(c.Pattern)) || isProse(c.Ours) || isProse(c.Theirs):
		return Text
	case isCut(c.Ours, c.Theirs) || isCut(c.Theirs, c.Ours):
		return Parsed
	}
	return ""
}

func hasForeignLetters(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLetter(r) })
}

// bareLetters drops case, accents and separators.
func bareLetters(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFD.String(text))
}

// isMisparsed reports whether other is what a fraction becomes when its point is taken for a separator of thousands.
func isMisparsed(fraction, other string) bool {
	whole, decimals, found := strings.Cut(fraction, ".")
	digits, err := strconv.ParseFloat(whole+decimals, 64)
	value, _ := strconv.ParseFloat(other, 64)
	return found && err == nil && strings.Trim(decimals, "0") != "" && digits == value
}

// isSortedByText reports whether both sides' lists look sorted by one text, but for how letters are ranked.
func isSortedByText(path string, states [2][]byte) bool {
	const mostBytes = 1 << 20
	var columns [2]map[string][]string
	for side, state := range states {
		list := diff.ValueAt(state, path)
		if len(list) > mostBytes {
			return false
		}
		columns[side] = textColumns(list)
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(columns[0])), func(name string) bool {
		ours, theirs := columns[0][name], columns[1][name]
		return len(ours) > 2 && !slices.Equal(ours, theirs) && (collatesOtherwise(ours, theirs) || collatesOtherwise(theirs, ours))
	})
}

// collatesOtherwise reports whether one list is sorted, and the other too but for its foreign letters or its capitals.
func collatesOtherwise(sorted, other []string) bool {
	plain := func(texts []string) []string { return slices.DeleteFunc(slices.Clone(texts), hasForeignLetters) }
	return isSorted(sorted) && (slices.Equal(plain(sorted), plain(other)) || isSorted(plain(other)))
}

// textColumns gathers the strings of a list by their member's name, or by "" if they are its elements.
func textColumns(list []byte) map[string][]string {
	var elements []json.RawMessage
	_ = json.Unmarshal(list, &elements) // anything else has no columns
	columns := map[string][]string{}
	for _, element := range elements {
		members := map[string]json.RawMessage{"": element}
		_ = json.Unmarshal(element, &members)
		for name, value := range members {
			var text string
			if json.Unmarshal(value, &text) == nil {
				columns[name] = append(columns[name], text)
			}
		}
	}
	return columns
}

func isSorted(texts []string) bool {
	return slices.IsSorted(texts) || slices.IsSortedFunc(texts, func(a, b string) int { return cmp.Compare(bareLetters(a), bareLetters(b)) })
}
