package laxjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func mustHash(t rapid.TB, text string) uint64 {
	t.Helper()
	hash, err := Hash([]byte(text))
	if err != nil {
		t.Fatalf("Hash(%s): %v", text, err)
	}
	return hash
}

// Each row spells one value; no two rows are the same value.
var spellings = [][]string{
	{"1", "1.0", "1e0", "10E-1", "0.1e+1", "1.000000000000000000000", "\ufeff 1\r\n"},
	{"-1", "-1.00"},
	{"0", "0.0", "0e5", "0.000000000000000000000000"},
	{"-0", "-0.0", "-0e-3"},
	{"0.1", "0.10000000000000001", "1e-1", "0.1000000000000000055511151231257827"},
	{"0.10000000000000002"},
	{"9007199254740992", "9007199254740992.0"},
	{"9007199254740993", "9007199254740993.0", "9.007199254740993e15"},
	{"18446744073709551615", "1.8446744073709551615e19"},
	{"18446744073709551614"},
	{"18446744073709551616", "1.8446744073709552e19"},
	{"18446744073709551617", "18446744073709551617.00"},
	{"1e23", "100000000000000000000000", "9.9999999999999992e+22", "99999999999999991611392"},
	{"100000000000000000000001"},
	{"1e999", "10e998"}, {"2e999"}, {"1e-999"}, {"5e-324", "4.9406564584124654e-324"},
	{"NaN", "nan", "-nan", "-nan(ind)", "nan(0x8000)", "NAN", "-1.#IND", "1.#QNAN0", "nan(snan)"},
	{"inf", "Infinity", "+Inf", "INF", "1.#INF00", "∞"},
	{"-inf", "-Infinity", "-1.#INF"},
	{`["abcdefgh","abc",  0]`, `["\u0061bcdefgh","\u0061bc",0]`},
	{`"NaN"`}, {`"1"`}, {`""`}, {`"\u0000"`}, {`"\u0001"`}, {"null"}, {"true"}, {"false"},
	{`"é/🐛\n"`, `"\u00e9\/\ud83d\uDC1B\u000A"`},
	{`"\ud83d"`}, {`"\ud83e"`}, {"\"\xe9\""}, {"\"\xe8\""},
	{"[]", "[ ]"}, {"[[]]"}, {"[0]"}, {"[1,2]", " [ 1 ,\t2.0 ] "}, {"[2,1]"}, {"[[1],2]"}, {"[1,[2]]"},
	{"{}", `{"local":{"camera":3}}`, `{"\u006cocal":1}`},
	{`{"a":1,"b":2}`, `{"b":2,"a":1}`, `{"b":2,"local":[],"\u0061":1.0}`},
	{`{"a":2,"b":1}`}, {`{"a":"b"}`}, {`{"b":"a"}`}, {`{"a":"a"}`}, {`{"b":"b"}`},
	{`{"a":{"local":1}}`}, {`{"a":{"local":2}}`}, {`[{"local":1}]`}, {`[{}]`},
}

func TestOnlyTheValueCounts(t *testing.T) {
	seen := map[uint64]string{}
	for _, row := range spellings {
		want := mustHash(t, row[0])
		if other, clash := seen[want]; clash {
			t.Errorf("%s and %s have one hash", other, row[0])
		}
		seen[want] = row[0]
		for _, text := range row[1:] {
			if mustHash(t, text) != want {
				t.Errorf("%s and %s have different hashes", row[0], text)
			}
		}
	}
}

// The vectors come from a separate implementation, in Python.
func TestVectorsOfVersion1(t *testing.T) {
	vectors, err := os.ReadFile("testdata/hash-1.tsv")
	if err != nil || len(vectors) == 0 {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(vectors)) {
		want, text, _ := strings.Cut(line, "\t")
		if got := fmt.Sprintf("%016x", mustHash(t, text)); got != want {
			t.Errorf("got %s for %s", got, line)
		}
	}
}

func TestHashValueKeepsLocal(t *testing.T) {
	one, _ := HashValue([]byte(`{"local":1}`))
	two, _ := HashValue([]byte(`{"local":2}`))
	if one == two {
		t.Error("local was left out")
	}
}

func TestAFloatIsOneValueInEveryFormatAndItsNeighbourAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := rapid.Float64().Draw(t, "x")
		next := math.Nextafter(x, 0)
		shortest := strconv.AppendFloat(nil, x, 'g', -1, 64)
		if x != 0 && sameNumber(shortest, strconv.AppendFloat(nil, next, 'g', -1, 64)) {
			t.Fatalf("%v equals %v", x, next)
		}
		if math.Abs(x) >= 1<<53 && math.Abs(x) <= 1<<64 {
			return // read as exact 64-bit integers
		}
		for _, text := range [][]byte{strconv.AppendFloat(nil, x, 'f', -1, 64), strconv.AppendFloat(nil, x, 'E', 16, 64)} {
			if !sameNumber(shortest, text) {
				t.Fatalf("%s differs from %s", shortest, text)
			}
		}
	})
}

func TestStrict(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff {\"a\" : 1.50}\r\n":        `{"a" : 1.50}`,
		`[NaN,-nan(ind), inf,"inf",null]`:  `["NaN","-nan(ind)", "inf","inf",null]`,
		`{"x":-1.#IND00,"y":-Infinity}`:    `{"x":"-1.#IND00","y":"-Infinity"}`,
		"{\"caf\xe9\":\"\\\"\xff\ufffd\"}": "{\"caf\\u00e9\":\"\\\"\\u00ff\ufffd\"}",
		`"\ud83d \ud83d\udc1b"`:            `"\\ud83d \ud83d\udc1b"`,
	} {
		if got, err := Strict([]byte(text)); err != nil || string(got) != want {
			t.Errorf("Strict(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func sameNumber(a, b []byte) bool {
	hashA, errA := HashValue(a)
	hashB, errB := HashValue(b)
	return errA == nil && errB == nil && hashA == hashB
}

func TestErrorsSayWhatAndWhere(t *testing.T) {
	for text, want := range map[string]string{
		``:             "expected a value but the text ends at byte 1",
		`{"a":1,}`:     "expected a member's name in double quotes but found '}' at byte 8",
		`{"x":1,5}`:    "expected a member's name in double quotes but found '5' at byte 8",
		`[1 2]`:        "expected ',' or ']' but found '2' at byte 4",
		`[True]`:       "expected a value but found 'T' at byte 2",
		`[info]`:       "expected ',' or ']' but found 'o' at byte 5",
		`007`:          "expected a number without leading zeros but found '0' at byte 1",
		`"C:\Users"`:   `expected an escape (a backslash itself is written \\) but found 'U' at byte 5`,
		`{"a":1}{"a"}`: "expected nothing more but found '{' at byte 8",
	} {
		if _, err := Strict([]byte(text)); err == nil || err.Error() != want {
			t.Errorf("Strict(%q): %v; want %s", text, err, want)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	mustHash(t, nested(MaxDepth))
	var syntax *SyntaxError
	if _, err := Hash([]byte(nested(MaxDepth + 1))); !errors.As(err, &syntax) || !syntax.TooDeep || !strings.Contains(err.Error(), "256") {
		t.Errorf("got %v", err)
	}
}

func TestNonFinite(t *testing.T) {
	if value, ok := NonFinite("-Infinity"); !ok || !math.IsInf(value, -1) {
		t.Errorf("-Infinity is %v, %v", value, ok)
	}
	for _, text := range []string{"", "-", "nancy", "info", "1", "nan(ind"} {
		if _, ok := NonFinite(text); ok {
			t.Errorf("%q is not finite", text)
		}
	}
}

func TestRealStatesKeepTheirHashWhenRewritten(t *testing.T) {
	seen := map[uint64]bool{}
	states := testenv.DataLines(t, "lux-states.jsonl.gz")
	for turn, state := range states {
		var tree any
		if err := json.Unmarshal(state, &tree); err != nil {
			t.Fatal(err)
		}
		rewritten, _ := json.MarshalIndent(tree, "", "\t")
		hash := mustHash(t, string(state))
		if hash != mustHash(t, string(rewritten)) {
			t.Fatalf("turn %d changed its hash", turn)
		}
		seen[hash] = true
	}
	if len(seen) != len(states) {
		t.Errorf("%d hashes for %d states", len(seen), len(states))
	}
}

// retell prints a value again through the iterator, without white space.
func retell(it *Iterator, text []byte) string {
	opening := it.Peek()
	if opening != '{' && opening != '[' {
		value, _ := it.Value()
		return string(value.Text)
	}
	var entries []string
	for name := range it.Entries() {
		entry := string(text[name.Start:name.End])
		if opening == '{' {
			entry += ":"
		}
		entries = append(entries, entry+retell(it, text))
	}
	return string(opening) + strings.Join(entries, ",") + string(opening+2)
}

func FuzzIterator(f *testing.F) {
	for _, seed := range []string{` { "a" : [ 1 , { } , [ ] , "x" ] , "" : -0.5 } `, `{"a":1,}`, `[1,]`, `[1[2]]`, `{"a" 1}`, `[nan] x`, `[01]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		it := Iterate(text, 0)
		told := retell(&it, text)
		err := it.Finish("nothing more")
		var compact bytes.Buffer
		if json.Compact(&compact, text) == nil {
			if err != nil || told != compact.String() {
				t.Fatalf("got %q, %v", told, err)
			}
		} else if strict, _ := Strict(text); err == nil && bytes.Equal(strict, bytes.TrimSpace(text)) {
			t.Fatalf("accepted as standard: %q", told)
		}
	})
}

func FuzzStrict(f *testing.F) {
	for _, row := range spellings {
		f.Add([]byte(row[len(row)-1]))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		strict, err := Strict(text)
		hash, hashErr := Hash(text)
		if (err == nil) != (hashErr == nil) {
			t.Fatalf("Strict: %v, but Hash: %v", err, hashErr)
		}
		if err != nil {
			if json.Valid(text) && !strings.Contains(err.Error(), "nesting") {
				t.Fatalf("standard JSON refused: %v", err)
			}
			return
		}
		if !json.Valid(strict) || !utf8.Valid(strict) {
			t.Fatalf("not standard: %q", strict)
		}
		var indented bytes.Buffer
		if json.Indent(&indented, text, "", " ") == nil && mustHash(t, indented.String()) != hash {
			t.Fatal("white space changed the hash")
		}
	})
}

func BenchmarkRealState(b *testing.B) {
	state := testenv.DataLines(b, "lux-states.jsonl.gz")[200]
	b.Run("check", func(b *testing.B) {
		b.SetBytes(int64(len(state)))
		for b.Loop() {
			_, _ = Strict(state)
		}
	})
	b.Run("hash", func(b *testing.B) {
		b.SetBytes(int64(len(state)))
		for b.Loop() {
			_, _ = Hash(state)
		}
	})
}
