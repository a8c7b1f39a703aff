package record

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func field(k Kind, name string, value uint64) []byte { return Append(nil, k, name, value) }

func text(k Kind, name, value string) []byte {
	return append(field(k, name, uint64(len(value))), value...)
}

var end = []byte{byte(End)}

var cases = []struct {
	name                 string
	fields               [][]byte
	detail, watch, fault string
}{
	{name: "empty"},
	{name: "every kind", fields: [][]byte{
		field(Int, "i", 1<<63), field(Uint, "u", math.MaxUint64), field(Object, "o", 0), field(Array, "a", 0), field(Bool, "unseen", 1),
		field(Float32, "", 0x3dcccccd), field(Float64, "", 0x7ff8<<48), end, end, text(String, "s", "\"\xff"), text(Bytes, "b", "\x00\xff"),
	}, detail: `{"i":-9223372036854775808,"u":18446744073709551615,"o":{"a":[true,0.1,"NaN"]},"s":"\"\u00ff","b":"00ff"}`},
	{name: "a watch in two pieces", fields: [][]byte{
		field(Watch, "", 0), field(Array, "a", 0), end, end, field(Int, "watch", 1), field(Watch, "", 0), field(Int, "b", 2), end,
	}, detail: `{"watch":1}`, watch: `{"a":[],"b":2}`},
	{name: "a watch alone", fields: [][]byte{field(Watch, "", 0), end}, watch: `{}`},
	{name: "the game's own JSON", fields: [][]byte{text(DetailJSON, "", " [nan] "), text(WatchJSON, "", "1")}, detail: `["nan"]`, watch: `1`},
	{name: "broken JSON", fields: [][]byte{text(DetailJSON, "", "[1,")}, fault: "own JSON is not valid"},
	{name: "two details", fields: [][]byte{field(Int, "a", 1), text(DetailJSON, "", "1")}, fault: "same part"},
	{name: "an end too many", fields: [][]byte{end}, fault: "damaged at byte 0"},
	{name: "an end too few", fields: [][]byte{field(Array, "a", 0)}, fault: "cut short"},
	{name: "a watch inside", fields: [][]byte{field(Array, "a", 0), field(Watch, "", 0), end, end}, fault: "damaged at byte 3"},
	{name: "an unknown kind", fields: [][]byte{field(WatchJSON+1, "a", 0)}, fault: "damaged"},
	{name: "text beyond the end", fields: [][]byte{field(String, "a", math.MaxUint64)}, fault: "damaged"},
	{name: "too deep", fields: [][]byte{bytes.Repeat(field(Array, "", 0), MaxDepth+1)}, fault: "250 levels"},
}

func TestJSON(t *testing.T) {
	for _, c := range cases {
		detail, watch, err := JSON(slices.Concat(c.fields...))
		if string(detail) != c.detail || string(watch) != c.watch || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %s, %s, %v", c.name, detail, watch, err)
		}
	}
}

func TestJSONStaysWithinTheLimit(t *testing.T) {
	fits := (MaxJSON - len(`{"":""}`)) / 2
	for size, want := range map[int]bool{fits: true, fits + 1: false} {
		if _, _, err := JSON(append(field(Bytes, "", uint64(size)), make([]byte, size)...)); (err == nil) != want {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func FuzzJSON(f *testing.F) {
	for _, c := range cases {
		f.Add(slices.Concat(c.fields...))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		detail, watch, _ := JSON(record)
		for _, part := range [][]byte{detail, watch} {
			if part != nil && (!json.Valid(part) || !utf8.Valid(part)) {
				t.Errorf("got %q", part)
			}
		}
	})
}

func FuzzQuoting(f *testing.F) {
	f.Add("a\"\\\n\xff€")
	f.Fuzz(func(t *testing.T, text string) {
		var back string
		quoted := AppendQuoted(nil, text)
		if err := json.Unmarshal(quoted, &back); err != nil || !utf8.Valid(quoted) || utf8.ValidString(text) && back != text {
			t.Errorf("%q became %s (%v)", text, quoted, err)
		}
	})
}
