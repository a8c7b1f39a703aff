package diff

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func typesOf(t *testing.T, text string) FieldTypes {
	t.Helper()
	types, err := ParseFieldTypes([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return types
}

func TestTypedLines(t *testing.T) {
	const layout = `{"m":[{"offset":0,"size":4,"name":"head"},{"offset":1,"size":1,"name":"country"}]}`
	checkLines(t, []lineCase{
		{"fixed", `{"u[].p":"fixed16"}`, `{"u":[{"p":[-32768]}]}`, `{"u":[{"p":[819200]}]}`, `{"u":[{"p":[819201]}]}`,
			`u[0].p[0] 12.50000 -> 12.50002  # 1 step of fixed16: 819200 -> 819201; last agreed -0.50000`},
		{"fixed, near and far", `{"[].x":"fixed16","[].y":"fixed16"}`, ``, `[{"type":"imp","x":0,"y":68988864}]`, `[{"type":"imp","x":-3,"y":69364864}]`,
			"[0].x 0.00000 -> -0.00005  # imp; 3 steps of fixed16: 0 -> -3\n[0].y 1052.68652 -> 1058.42383  # imp"},
		{"a long entity", `{"[].x":"fixed16","[].type":["imp","demon"]}`, ``, `[]`, `[{"id":4,"x":98304,"path":[` + strings.Repeat("1,", 80) + `1],"type":1}]`,
			`[0] (none) -> {"id":4,"x":1.5, and 2 more fields}  # demon; id 4`},
		{"literal before star", `{"t.*":"bits","t.a":"fixed1"}`, ``, `{"t":{"a":1,"b":1}}`, `{"t":{"a":4,"b":6}}`,
			"t.a 0.5 -> 2.0  # 3 steps of fixed1: 1 -> 4\nt.b 0x1 -> 0x6  # bit 0 (0x1) only on our side; bits 1, 2 (0x6) only on their side"},
		{"flags by name", ``, ``, `{"moveFlags2":-2147483647,"rabbits":1}`, `{"moveFlags2":1,"rabbits":3}`,
			"moveFlags2 -2147483647 -> 1  # bit 31 (0x80000000) only on our side\nrabbits 1 -> 3"},
		{"wrapping", `{"a":"wrapping"}`, ``, `{"a":2147483647}`, `{"a":-2147483648}`, `a 2147483647 -> -2147483648  # 1 apart, if it wraps at 32 bits`},
		{"enum", `{"s":["idle","run\u001b"]}`, `{"s":9}`, `{"s":0}`, `{"s":1}`, `s idle(0) -> run\u001b(1)  # last agreed 9`},
		{"another type than declared", `{"a":"fixed16"}`, ``, `{"a":1.5}`, `{"a":2.5}`, `a 1.5 -> 2.5`},
		{"layout", layout, ``, `{"m":"00010203"}`, `{"m":"00020303"}`,
			`m "00010203" -> "00020303"  # bytes that differ: 2 of 4, in 2 ranges; at 0x1 (country) 01 against 02; at 0x2 (head) 02 against 03`},
		{"layout of a list", layout, ``, `{"m":[0,1]}`, `{"m":[0,2]}`, `m[1] 1 -> 2  # byte 0x1 (country)`},
		{"base64", `{"m":"bytes"}`, ``, `{"m":"AAE="}`, `{"m":"AAI="}`, `m "AAE=" -> "AAI="  # bytes that differ: 1 of 2; at 0x1 01 against 02`},
		{"text", `{"m":"text"}`, ``, `{"m":"abcd"}`, `{"m":"abce"}`, `m "abcd" -> "abce"  # from character 4`},
	})
}

func TestAStepOfFineFixedPointIsRounding(t *testing.T) {
	options := Options{Types: typesOf(t, `{"a":"fixed16","b":"fixed16","c":"fixed2"}`)}
	changes := compare(t, `{"a":5,"b":5,"c":5}`, `{"a":6,"b":9,"c":6}`, options).Changes
	if changes[0].Trait != Rounding || changes[1].Trait != Value || changes[2].Trait != Value || Measures(&changes[0])[0] != "1 step of fixed16: 5 -> 6" {
		t.Errorf("got %+v", changes)
	}
}

func TestWhere(t *testing.T) {
	for unit, want := range map[string]string{"a0": "byte 0x64", "10": "character 202", `a\n`: "line 101"} {
		long := strings.Repeat(unit, 100)
		if got := compare(t, `"`+long+`00"`, `"`+long+`01"`, Options{}).Changes[0].Where; got != want {
			t.Errorf("%s: got %q, want %q", unit, got, want)
		}
	}
}

func TestFixedPointReadsBackAsItsValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	for range 2000 {
		n, fraction := int64(random.Uint64())>>random.IntN(64), 1+random.IntN(63)
		shown := showFixed(integer{uint64(n), n < 0}, fraction)
		value, _ := new(big.Rat).SetString(shown)
		if got := value.Mul(value, new(big.Rat).SetUint64(1<<fraction)).FloatString(0); got != fmt.Sprint(n) {
			t.Fatalf("%d as fixed%d is shown as %s, which is %s", n, fraction, shown, got)
		}
	}
}

func TestOverflowNeedsEvidence(t *testing.T) {
	for _, c := range []struct {
		name, declared, agreed, ours, theirs string
		want                                 bool
	}{
		{"ms", "", "", "2147483647", "-2147483648", true},
		{"sum", "", "", "2147483600", "-2147483000", true},
		{"gold", "", "2100000000", "2147483647", "-2094967296", true},
		{"gold", "", "", "2147483647", "3000000000", true},
		{"aim", "", "1234", "-2147483648", "0", true},
		{"ammo", "", "", "4294967291", "0", true},
		{"seed", "", "", "5000000000", "705032704", true},
		{"hp", "", "65530", "65541", "5", true},
		{"hp", "", "250", "256", "0", true},
		{"char", "", "", "200", "-56", true},
		{"n", "", "", "-1", "4294967295", true},
		{"ms", "wrapping", "", "2147483647", "-2147483648", false},
		{"state", "random", "", "2147483647", "-2147483648", false},
		{"angle", "", "1234", "-2147483648", "0", false},
		{"a", "", "", "2147483648", "1073741824", false},
		{"a", "", "1073741824", "-2147483648", "0", false},
		{"a", "", "", "4294960000", "1234567890", false},
		{"rngState", "", "2100000000", "2147483647", "-2094967296", false},
		{"enemy", "", "", "4294967295", "7", false},
		{"enemy", "", "3", "4294967295", "0", false},
		{"best", "", "2147483647", "2147483647", "40", false},
		{"momx", "", "", "65536", "0", false},
		{"momx", "", "1234", "66770", "1234", false},
		{"momx", "", "", "-32768", "-98304", false},
		{"hp", "", "", "300", "44", false},
		{"vx", "", "", "128", "-128", false},
	} {
		state := func(value string) string { return fmt.Sprintf(`{%q:%s}`, c.name, value) }
		options := Options{Agreed: []byte(state(c.agreed))}
		if c.declared != "" {
			options.Types = typesOf(t, state(`"`+c.declared+`"`))
		}
		for _, sides := range [][2]string{{c.ours, c.theirs}, {c.theirs, c.ours}} {
			if change := compare(t, state(sides[0]), state(sides[1]), options).Changes[0]; (change.Trait == Overflow) != c.want {
				t.Errorf("%v: %s is %s", c, change, change.Trait)
			}
		}
	}
}

func TestUnrelatedNumbersAreNoOverflow(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, span := range []int64{600, 1 << 32} {
		state := func() string {
			return numbers(500, func(int) string { return fmt.Sprint(random.Int64N(span) - span/2) })
		}
		for _, row := range compare(t, state(), state(), Options{Agreed: []byte(state())}).Paths {
			if row.Trait == Overflow {
				t.Errorf("span %d: %v", span, row)
			}
		}
	}
}

func TestBadFieldTypes(t *testing.T) {
	for text, want := range map[string]string{
		`[]`: "must be an object", `{"a":`: "not valid JSON", `{"a":"float"}`: "none of fixedN", `{"a":"fixed"}`: "fraction bits",
		`{"a[3]":"id"}`: "write []", `{"a[":"id"}`: "not closed", `{"a":null}`: "expected a type", `{"a":[{"offset":-1,"size":1,"name":"x"}]}`: "range 1",
	} {
		if _, err := ParseFieldTypes([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
	types, _ := ParseFieldTypes([]byte(`{"a":"newer","b":"Bits"}`))
	if got := compare(t, `{"b":1}`, `{"b":2}`, Options{Types: types}).Changes[0].Type; got != TypeBits {
		t.Errorf("beside an unknown type, got %q", got)
	}
}

// FuzzFieldTypes holds that types neither make nor hide a difference.
func FuzzFieldTypes(f *testing.F) {
	f.Add(`{"u[].x":"fixed16","u[].n":"id","m":[{"offset":1,"size":2,"name":"a"}],"*":["a","b"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		types, _ := ParseFieldTypes([]byte(text))
		result := compare(t, `{"u":[{"x":-5,"n":1}],"m":"00ff00","e":0}`, `{"u":[{"x":18446744073709551615,"n":1}],"m":"000000","e":1}`, Options{Types: types})
		if got := lines(result); result.Total < 3 || strings.Count(got, "\n") != result.Total-1 {
			t.Errorf("got %s", got)
		}
	})
}

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{`units[3].pos.x`, `["a.b"][id=54]`, `u[ name = "a ]" ][].*`, Root} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := ParsePath(text)
		written := path.String()
		// Keys that are long or unsafe are not written whole.
		if err != nil || len(written) > pathBytes || strings.Contains(written, ellipsis) {
			return
		}
		if again, err := ParsePath(written); err != nil || !reflect.DeepEqual(again, path) {
			t.Errorf("%q is written %s, which reads as %v, %v", text, written, again, err)
		}
	})
}
