package gamesock

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/wsxd/wsxd/internal/laxjson"
)

// What a member must be, for error messages.
const (
	wantHash   = `a string of 1 to 16 hex digits, such as "9f3a", or a 64-bit integer`
	wantID     = "an unsigned 64-bit integer, bare or as a decimal string"
	wantUint32 = "a whole number from 0 to 4294967295"
	wantText   = "a string"
	wantList   = "an array"
	wantObject = "an object"
)

// decoder gives an envelope's members their types. It keeps the first error;
// an absent member has its zero value.
type decoder struct {
	envelope
	err error
	// lendsDetail spares the copy of a detail that is used before the next line.
	lendsDetail bool
}

func (d *decoder) failf(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

func (d *decoder) wrong(f field, token []byte, want string) {
	if f == fieldToken || f == fieldSecret {
		d.failf("%q must be %s", f, want)
		return
	}
	d.failf("%q has %s, but must have %s", f, excerpt(token), want)
}

func (d *decoder) tooMany(f field, limit int) {
	d.failf("%q has more entries than the limit of %d; send fewer", f, limit)
}

func (d *decoder) require(fields ...field) {
	for _, f := range fields {
		if !d.has(f) {
			d.failf("%q is missing; add it", f)
		}
	}
}

func decodeWith[T any](d *decoder, f field, parse func([]byte) (T, bool), want string) (value T) {
	if !d.has(f) {
		return value
	}
	value, ok := parse(d.values[f].Text)
	if !ok {
		d.wrong(f, d.values[f].Text, want)
	}
	return value
}

func (d *decoder) hash(f field) uint64 { return decodeWith(d, f, parseHash, wantHash) }
func (d *decoder) id(f field) uint64   { return decodeWith(d, f, parseID, wantID) }

func (d *decoder) optionalID(f field) *uint64 {
	if !d.has(f) {
		return nil
	}
	return new(d.id(f))
}

func (d *decoder) tick() uint32 {
	d.require(fieldTick)
	return d.uint32Or(fieldTick, 0)
}

func (d *decoder) uint32Or(f field, fallback uint32) uint32 {
	if !d.has(f) {
		return fallback
	}
	return decodeWith(d, f, parseUint32, wantUint32)
}

// flag also takes 0 and 1, which is what printf makes of a bool.
func (d *decoder) flag(f field) bool {
	return decodeWith(d, f, func(token []byte) (value, ok bool) {
		value = isTrue(token)
		return value, value || string(token) == "false" || string(token) == "0"
	}, "true or false")
}

func isTrue(token []byte) bool { return string(token) == "true" || string(token) == "1" }

// text also takes a number, as its digits.
func (d *decoder) text(f field, limit int) string {
	if !d.has(f) {
		return ""
	}
	return d.textOf(f, d.values[f].Text, limit)
}

func (d *decoder) textOf(f field, token []byte, limit int) string {
	if first := token[0]; first != '"' && first != '-' && (first < '0' || first > '9') {
		d.wrong(f, token, wantText)
		return ""
	}
	text := asText(token)
	if len(text) > limit {
		d.failf("%q is longer than the limit of %d bytes; shorten it", f, limit)
	}
	return text
}

func (d *decoder) requiredText(f field) string {
	d.require(f)
	text := d.text(f, maxText)
	if text == "" {
		d.failf("%q is empty; give it a name", f)
	}
	return text
}

// checkName keeps a list's names usable as labels, and on the wire.
func (d *decoder) checkName(list field, name string, taken map[string]bool) {
	switch {
	case name == "":
		d.failf("%q has an entry without a name; name it", list)
	case strings.ContainsFunc(name, unicode.IsControl):
		d.failf("%q has the name %q; leave out its control characters", list, name)
	case taken[name]:
		d.failf("%q has the name %q twice; give each entry its own", list, name)
	}
	taken[name] = true
}

// list visits an array's elements. An empty object counts as an empty array,
// since Lua cannot tell them apart.
func (d *decoder) list(f field, limit int, visit func(element []byte)) {
	if !d.has(f) || isEmpty(d.values[f].Text) {
		return
	}
	array := d.values[f].Text
	if array[0] != '[' {
		d.wrong(f, array, wantList)
		return
	}
	it, count := laxjson.Iterate(array, 0), 0
	for range it.Entries() {
		element, _ := it.Value()
		if count++; count > limit {
			d.tooMany(f, limit)
		} else {
			visit(element.Text)
		}
		if d.err != nil {
			return
		}
	}
}

func isEmpty(token []byte) bool {
	return (token[0] == '[' || token[0] == '{') && laxjson.SkipSpace(token, 1) == len(token)-1
}

// entry decodes an object within the list f.
func (d *decoder) entry(f field, element []byte, decode func(entry *decoder)) {
	var entry decoder
	if entry.split(element, false) != nil {
		d.wrong(f, element, "objects as its entries")
		return
	}
	if decode(&entry); entry.err != nil {
		d.failf("in %q: %w", f, entry.err)
	}
}

// textMap reads a flat object, leaving out nulls.
func (d *decoder) textMap(f field) map[string]string {
	texts := map[string]string{}
	if !d.has(f) || isEmpty(d.values[f].Text) {
		return texts
	}
	object := d.values[f].Text
	if object[0] != '{' {
		d.wrong(f, object, wantObject)
		return nil
	}
	if len(object) > maxHelloLine {
		d.failf("%q is longer than the limit of %d MiB; shorten it", f, maxHelloLine>>20)
		return nil
	}
	it := laxjson.Iterate(object, 0)
	for name := range it.Entries() {
		if value, _ := it.Value(); string(value.Text) != "null" {
			texts[asText(object[name.Start:name.End])] = asText(value.Text)
		}
	}
	return texts
}

// document returns a member that holds any JSON, made strict.
func (d *decoder) document(f field) ([]byte, error) {
	switch {
	case f.isPayload() && d.damage[f] != nil:
		return nil, fmt.Errorf("%q is not valid JSON: %w", f, d.damage[f])
	case !d.has(f):
		return nil, nil
	case len(d.values[f].Text) > MaxDetail:
		return nil, fmt.Errorf("%q has %d bytes, more than the limit of %d MiB", f, len(d.values[f].Text), MaxDetail>>20)
	case f == fieldTrace && d.values[f].Text[0] != '[':
		if isEmpty(d.values[f].Text) {
			return nil, nil
		}
		return nil, fmt.Errorf(`%q must be an array, such as [{"site":"spawn","value":7}]`, f)
	}
	if f == fieldDetail && d.lendsDetail && !d.values[f].Lax {
		return d.values[f].Text, nil
	}
	return d.values[f].Strict(), nil
}

func (d *decoder) requireSound(document []byte, err error) []byte {
	if err != nil {
		d.failf("%w; shorten it", err)
	}
	return document
}
