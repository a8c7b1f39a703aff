package diff

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/laxjson"
)

func compare(t testing.TB, ours, theirs string, options Options) *Result {
	t.Helper()
	result, err := Compare([]byte(ours), []byte(theirs), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func lines(r *Result) string {
	var all []string
	for _, change := range r.Changes {
		all = append(all, change.String())
	}
	return strings.Join(all, "\n")
}

func TestLines(t *testing.T) {
	for _, c := range []struct{ name, ours, theirs, want string }{
		{"spelling", `{"a":1,"b":[0.1,"é",NaN,1e22]}`, ` {"b":[0.10000000000000001,"\u00e9",-nan(ind),10000000000000000000000], "a":1.0}`, ``},
		{"local", `{"local":1,"a":{"local":1}}`, `{"a":{"local":2}}`, `a.local 1 -> 2`},
		{"root", `1`, `"1"`, `(root) 1 -> "1"  # a number against a string`},
		{"as written", `{"a":1.50}`, `{"a":2E0}`, `a 1.50 -> 2E0`},
		{"64 bits", `[9007199254740993]`, `[9007199254740992]`, `[0] 9007199254740993 -> 9007199254740992`},
		{"zero", `{"a":-0.0}`, `{"a":0}`, `a -0.0 -> 0  # zeros of opposite sign`},
		{"too small for a float", `[1e-400,1e-400]`, `[0,1.0e-400]`, `[0] 1e-400 -> 0  # drift of 0; the same f64, written differently`},
		{"keys are no numbers", `{"NaN":1}`, `{"nan":1}`, "NaN 1 -> (none)\nnan (none) -> 1"},
		{"nan", `{"a":nan}`, `{"a":0.5}`, `a "nan" -> 0.5`},
		{"infinities", `{"a":inf}`, `{"a":-Infinity}`, `a "inf" -> "-Infinity"`},
		{"f64", `{"v":0.3}`, `{"v":0.30000000000000004}`, `v 0.3 -> 0.30000000000000004  # drift of 5.6e-17; 1 ulp as f64: 0x3fd3333333333333 -> 0x3fd3333333333334`},
		{"f32 shortest", `{"v":1}`, `{"v":1.0000001}`, `v 1 -> 1.0000001  # drift of 1e-07; 1 ulp as f32: 0x3f800000 -> 0x3f800001`},
		{"f32 nine digits", `{"v":101.370003}`, `{"v":101.37001}`, `v 101.370003 -> 101.37001  # drift of 7e-06; 1 ulp as f32: 0x42cabd71 -> 0x42cabd72`},
		{"f32 widened", `[0.10000000149011612]`, `[0.10000001639127731]`, `[0] 0.10000000149011612 -> 0.10000001639127731  # drift of 1.5e-08; 2 ulps as f32: 0x3dcccccd -> 0x3dcccccf`},
		{"f32 spelled twice", `[0.1]`, `[0.100000001]`, `[0] 0.1 -> 0.100000001  # drift of 1e-09; the same f32, written differently`},
		{"large integers are no floats", `[16777216]`, `[16777218]`, `[0] 16777216 -> 16777218`},
		{"at a limit", `{"s":-2147483648}`, `{"s":7}`, `s -2147483648 -> 7  # one side is the least int32`},
		{"wrapped", `{"s":5000000000}`, `{"s":705032704}`, `s 5000000000 -> 705032704  # equal in their low 32 bits`},
		{"members", `{"a":1,"b":{"c": [1, 2]}}`, `{"a":1,"d":null}`, "b {\"c\":[1,2]} -> (none)\nd (none) -> null"},
		{"odd keys", `{"a.b":{"#":1,"":1}}`, `{"a.b":{"#":2,"":2}}`, "[\"a.b\"][\"#\"] 1 -> 2\n[\"a.b\"][\"\"] 1 -> 2"},
		{"note mark in a value", `["a  # b"]`, `["\u202e"]`, `[0] "a  \u0023 b" -> "\u202e"`},
		{"look-alike strings", `["\u00e5","ok","1,5","a b"]`, `["a\u030a","OK","1.5","a\u00a0b"]`, `[0] "\u00e5" -> "a\u030a"  # the same text in another Unicode normal form
[1] "ok" -> "OK"  # only the letter case differs
[2] "1,5" -> "1.5"  # a comma against a point
[3] "a b" -> "a\u00a0b"  # only white space differs`},
		{"repeated key", `{"a":1,"a":2}`, `{"a":1,"a":3}`, `a 2 -> 3`},
		{"in place", `{"w":[{"e":5},{"e":100},{"e":1}]}`, `{"w":[{"e":5},{"e":1},{"e":1}]}`, `w[1].e 100 -> 1`},
		{"vector", `[1,2,3]`, `[2,3,4]`, "[0] 1 -> 2\n[1] 2 -> 3\n[2] 3 -> 4"},
		{"grid", `[0,0,1,0,0,0,0,0]`, `[0,1,0,0,0,0,0,0]`, "[1] 0 -> 1\n[2] 1 -> 0"},
		{"queue", `[1,2,3,4,5,6]`, `[2,3,4,5,6,7]`, "[0] 1 -> (none)\n[5] (none) -> 7"},
		{"missing by id", `[{"id":1},{"id":2},{"id":3}]`, `[{"id":1},{"id":3}]`, `[1] {"id":2} -> (none)  # id 2`},
		{"missing by content", `["a","b","c","d"]`, `["b","c","d"]`, `[0] "a" -> (none)`},
		{"added", `[[1],[2]]`, `[[0],[1],[2]]`, `[0] (none) -> [0]`},
		{"shifted and changed", `[{"id":1,"x":1},{"id":2,"x":1}]`, `[{"id":2,"x":5}]`,
			"[0] {\"id\":1,\"x\":1} -> (none)  # id 1\n[1].x 1 -> 5  # id 2; [1] is [0] on their side"},
		{"missing beside changed", `[{"a":1,"b":1},{"a":2,"b":2},{"a":3,"b":3}]`, `[{"a":2,"b":9},{"a":3,"b":3}]`,
			"[0] {\"a\":1,\"b\":1} -> (none)\n[1].b 2 -> 9  # [1] is [0] on their side"},
		{"id changed", `[{"name":"a","x":1},{"name":"b","x":2}]`, `[{"name":"a","x":1},{"name":"c","x":2}]`, `[1].name "b" -> "c"  # name "b"`},
		{"order by id", `{"u":[{"id":1},{"id":2},{"id":3}]}`, `{"u":[{"id":1},{"id":3},{"id":2}]}`,
			`u […,2,3] -> […,3,2]  # same elements, another order: 2 of 3 stand elsewhere, from [1] on, shown by id`},
		{"order by content", `["a","b","c"]`, `["c","b","a"]`, `(root) ["a","b","c"] -> ["c","b","a"]  # same elements, another order: 2 of 3 stand elsewhere, from [0] on`},
		{"order and a change", `["a","b","c","d","e","f"]`, `["f","e","d","c","b","x"]`,
			"(root) [\"a\",\"b\",\"c\",\"d\",\"e\",\"f\"] -> [\"f\",\"e\",\"d\",\"c\",\"b\",\"x\"]  # same elements, another order: 6 of 6 stand elsewhere, from [0] on\n[0] \"a\" -> \"x\"  # [0] is [5] on their side"},
	} {
		if got := lines(compare(t, c.ours, c.theirs, Options{Epsilon: DefaultEpsilon})); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestEpsilonSortsButNeverHides(t *testing.T) {
	for epsilon, want := range map[float64][]Kind{0: {Exact, Exact, Exact, Structural}, 0.1: {Drift, Exact, Exact, Structural}, 5: {Drift, Drift, Exact, Structural}} {
		var got []Kind
		for _, change := range compare(t, `{"a":1.01,"b":1.5,"c":1,"d":1}`, `{"a":1.02,"b":2.5,"c":2}`, Options{Epsilon: epsilon}).Changes {
			got = append(got, change.Kind)
		}
		if !slices.Equal(got, want) {
			t.Errorf("epsilon %v: got %v, want %v", epsilon, got, want)
		}
	}
}

func TestRoundingIsToldFromOtherValues(t *testing.T) {
	for pair, want := range map[[2]string]Trait{
		{"1000000.5", "1000000.44"}: Rounding, {"1e-9", "-3e-8"}: Rounding, {"5000000.001", "5000000.002"}: Rounding,
		{"0.5", "0.501"}: Value, {"5000000000001", "5000000000002"}: Value, {"1e400", "1.5"}: Value,
	} {
		if got := compare(t, pair[0], pair[1], Options{}).Changes[0].Trait; got != want {
			t.Errorf("%v: got %s, want %s", pair, got, want)
		}
	}
}

func TestAgreedValueFollowsTheEntity(t *testing.T) {
	agreed := []byte(`{"u":[{"id":1,"hp":10},{"id":2,"hp":20},{"id":3,"hp":30}],"v":[7,8],"w":[1]}`)
	got := lines(compare(t, `{"u":[{"id":3,"hp":29}],"v":[7,9],"w":[1,2]}`, `{"u":[{"id":3,"hp":28}],"v":[7,8],"w":[1,3]}`, Options{Agreed: agreed}))
	if want := "u[0].hp 29 -> 28  # id 3; last agreed 30\nv[1] 9 -> 8  # last agreed 8\nw[1] 2 -> 3"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestPlaceholdersAreHiddenNotDifferent(t *testing.T) {
	ours := `{"path":"/home/%USERNAME%/a","other":"/home/%USERNAME%/a","by":{"%USERNAME%":{"hp":1}},"id":"hash:00000001"}`
	theirs := `{"path":"/home/kim/a","other":"/home/kim/b","by":{"kim":{"hp":2}},"id":"hash:00000002"}`
	for otherKeys, want := range map[bool]string{false: "other by.%USERNAME%.hp id", true: "other by.%USERNAME%.hp"} {
		result := compare(t, ours, theirs, Options{OtherKeys: otherKeys})
		var paths []string
		for _, change := range result.Changes {
			paths = append(paths, change.Path)
		}
		if strings.Join(paths, " ") != want || result.Hidden[0] != "path" || !strings.Contains(result.Text(), "hidden") {
			t.Errorf("other keys %v:\n%s", otherKeys, result.Text())
		}
	}
}

func TestPathsIgnoreIndexesAndIDs(t *testing.T) {
	for state, want := range map[string]string{
		`{"units":[{"hp":@}]}`:                               "units[].hp",
		`{"units":{"u_17":{"hp":@}}}`:                        "units.*.hp",
		`{"gold":{"p1":@,"p2":0}}`:                           "gold.*",
		`{"players":{"ann":{"hp":@},"bob":{"hp":0}}}`:        "players.*.hp",
		`{"by":{"count":1,"9f1c22ab-77aa":@}}`:               "by.*",
		`{"body":{"pos":{"x":@,"y":0},"vel":{"x":0,"y":0}}}`: "body.pos.x",
		`{"worm":{"energy":1,"f_d0":@}}`:                     "worm.f_d0",
		`{"box":{"x1":@,"y1":0}}`:                            "box.x1",
	} {
		result := compare(t, strings.Replace(state, "@", "1", 1), strings.Replace(state, "@", "2", 1), Options{})
		if !slices.Equal(result.Paths, []PathCount{{want, Value, 1}}) {
			t.Errorf("%s: got %v, want %s", state, result.Paths, want)
		}
	}
}

func numbers(n int, element func(int) string) string {
	all := make([]string, n)
	for i := range all {
		all[i] = element(i)
	}
	return "[" + strings.Join(all, ",") + "]"
}

func TestATopLevelTableIsOnePath(t *testing.T) {
	table := func(value int) string {
		return "{" + strings.Trim(numbers(100, func(i int) string { return fmt.Sprintf(`"u_%d":%d`, i, value) }), "[]") + "}"
	}
	if got := compare(t, table(1), table(2), Options{}).Paths; !slices.Equal(got, []PathCount{{"*", Value, 100}}) {
		t.Errorf("got %v", got)
	}
}

func TestLongDiffsAreSummedUpAndCapped(t *testing.T) {
	state := func(x, last int) string {
		return fmt.Sprintf(`{"u":%s,"last":%d}`, numbers(5000, func(i int) string { return fmt.Sprintf(`{"id":%d,"x":%d}`, i, x) }), last)
	}
	text := compare(t, state(1, 1), state(2, 2), Options{}).Text()
	for _, want := range []string{"# 5001 fields differ", "5000  u[].x", "\nlast 1 -> 2\n", "capped: 4800 more"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%.500s", want, text)
		}
	}
}

func TestOneMissingAmongManyChangedIsOneMoreLine(t *testing.T) {
	for _, n := range []int{6, 2000} {
		entity := func(i, age int) string { return fmt.Sprintf(`{"home":%d,"age":%d}`, i, age*min(i, 1)) }
		ours := numbers(n, func(i int) string { return entity(i, 1) })
		theirs := numbers(n-1, func(i int) string { return entity(i+min(i/3, 1), 2) })
		if got := compare(t, ours, theirs, Options{}).Paths; !slices.Equal(got, []PathCount{{"[].age", Value, n - 2}, {"[]", Missing, 1}}) {
			t.Errorf("%d entities: got %v", n, got)
		}
	}
}

func TestLongStringsAreShownWhereTheyPart(t *testing.T) {
	long := strings.Repeat("ö", 5000)
	got := lines(compare(t, `["`+long+`left`+long+`"]`, `["`+long+`right`+long+`"]`, Options{}))
	if len(got) > 400 || !strings.Contains(got, "öleftö") || !strings.Contains(got, "örightö") {
		t.Errorf("got %s", got)
	}
}

func TestRefusals(t *testing.T) {
	for state, want := range map[string]string{`{"a":`: "second state", strings.Repeat("[", 300): "256"} {
		if _, err := Compare([]byte(`1`), []byte(state), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.10s: got %v", state, err)
		}
	}
}

// FuzzCompare holds the diff to the detail hash: one finds a difference exactly when the other does.
func FuzzCompare(f *testing.F) {
	f.Add(`{"a":[{"id":1,"x":[1,2]},{"id":2}],"b":"NaN"}`, `{"a":[{"id":2},{"id":1,"x":[2]}],"b":1e400}`)
	f.Add(`[1,2,3,[],{},"a",-0]`, `[3,2,{"%USERNAME%":1},0,9007199254740993]`)
	f.Add(`{"a":[{"id":501,"x":1}],"b":[{"id":3,"x":2}],"c":[],"r":[501]}`, `{"a":[{"id":502,"x":1}],"b":[],"c":[{"id":3,"x":2}],"r":[502]}`)
	f.Add(`[{"index":0,"x":1},{"index":1,"x":2}]`, `[{"index":0,"x":2},{"index":1,"x":1}]`)
	f.Fuzz(func(t *testing.T, ours, theirs string) {
		result, err := Compare([]byte(ours), []byte(theirs), Options{Agreed: []byte(ours), Epsilon: 1})
		if err != nil {
			return
		}
		a, _ := laxjson.Hash([]byte(ours))
		b, _ := laxjson.Hash([]byte(theirs))
		if differs := result.Total+result.HiddenTotal > 0; differs != (a != b) {
			t.Errorf("hashes %x and %x, but the diff says\n%s", a, b, result.Text())
		}
		if listed := strings.Count("\n"+result.Text(), "\n") - strings.Count("\n"+result.Text(), "\n#") - 1; listed != len(result.Changes) {
			t.Errorf("%d changes make %d lines", len(result.Changes), listed)
		}
	})
}
