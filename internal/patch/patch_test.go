package patch

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/record"
)

func roundTrip(t testing.TB, base, target []byte) []byte {
	t.Helper()
	p := Make(nil, base, target)
	got, err := Apply([]byte("kept"), base, p, len(target))
	if err != nil || !bytes.Equal(got, append([]byte("kept"), target...)) {
		t.Fatalf("%.80q to %.80q gave %.80q (%v)", base, target, got, err)
	}
	return p
}

// The values are those of xxHash's own implementation.
func TestChecksumIsXXH32(t *testing.T) {
	for text, want := range map[string]uint32{"": 0x02cc5d05, "abc": 0x32d153ff, "Nobody inspects the spammish repetition": 0xe2293b2f} {
		if got := checksum([]byte(text)); got != want {
			t.Errorf("%q: got %#x, want %#x", text, got, want)
		}
	}
}

func TestVectors(t *testing.T) {
	text, err := os.ReadFile("testdata/patches.txt")
	if err != nil {
		t.Fatal(err)
	}
	fields := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), ":")
		if fields[key] = strings.TrimSpace(value); key == "patch" {
			if got := hex.EncodeToString(roundTrip(t, []byte(fields["base"]), []byte(fields["target"]))); got != fields[key] {
				t.Errorf("%s: the patch is %s", fields["target"], got)
			}
		}
	}
}

// mutate changes, adds, removes and moves stretches.
func mutate(random *rand.Rand, data []byte, letters int) []byte {
	data = slices.Clone(data)
	for range random.IntN(40) {
		at := random.IntN(len(data) + 1)
		cut := slices.Clone(data[at:min(at+random.IntN(1<<random.IntN(9)), len(data))])
		data = slices.Delete(data, at, at+len(cut))
		if random.IntN(4) == 0 {
			at = random.IntN(len(data) + 1)
		} else {
			cut = nil
			for range random.IntN(1 << random.IntN(10)) {
				cut = append(cut, byte(random.IntN(letters)))
			}
		}
		data = slices.Insert(data, at, cut...)
	}
	return data
}

func TestPatchesGiveTheTargetOrAnError(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		letters := 1 << random.IntN(9)
		base := mutate(random, nil, letters)
		target := mutate(random, base, letters)
		p := roundTrip(t, base, target)
		if _, err := Apply(nil, base, p, len(target)-1); err == nil {
			t.Fatalf("seed %d: the limit was passed", seed)
		}
		if got, err := Apply(nil, base, Make(nil, nil, target), len(target)); err != nil || !bytes.Equal(got, target) {
			t.Fatalf("seed %d: a whole patch depends on the base: %v", seed, err)
		}
		flipped := slices.Clone(p)
		flipped[random.IntN(len(p))] ^= 1 << random.IntN(8)
		for _, c := range [][2][]byte{{base, flipped}, {base, p[:random.IntN(len(p))]}, {mutate(random, base, letters), p}} {
			if got, err := Apply(nil, c[0], c[1], 1<<20); err == nil && !bytes.Equal(got, target) || err != nil && got != nil {
				t.Fatalf("seed %d: damage gave a wrong result (%v)", seed, err)
			}
		}
	}
}

func TestWriter(t *testing.T) {
	base, target := []byte("0123456789"), []byte("ab789012c")
	w := NewWriter(nil, target)
	w.Insert([]byte("a"))
	w.Copy(5, 0)
	w.Insert([]byte("b"))
	w.Copy(7, 3)
	w.Copy(0, 3)
	w.Insert([]byte("c"))
	if got, err := Apply(nil, base, w.Finish(), 100); err != nil || !bytes.Equal(got, target) {
		t.Errorf("got %q (%v)", got, err)
	}
}

type unit struct {
	id     uint64
	floats [4]float32
	ints   [6]uint64
}

func newUnits(random *rand.Rand, firstID, n int) (units []unit) {
	for i := range n {
		u := unit{id: uint64(firstID + i)}
		for f := range u.floats {
			u.floats[f] = random.Float32() * 1000
		}
		for f := range u.ints {
			u.ints[f] = random.Uint64N(1 << (2 * f))
		}
		units = append(units, u)
	}
	return units
}

func encode(t testing.TB, units []unit, asJSON bool) []byte {
	state := record.Append(nil, record.Array, "units", 0)
	for _, u := range units {
		state = record.Append(record.Append(state, record.Object, "", 0), record.Uint, "id", u.id)
		for f, name := range []string{"x", "y", "vx", "vy"} {
			state = record.Append(state, record.Float32, name, uint64(math.Float32bits(u.floats[f])))
		}
		for f, name := range []string{"kind", "team", "order", "ammo", "health", "target"} {
			state = record.Append(state, record.Uint, name, u.ints[f])
		}
		state = append(state, byte(record.End))
	}
	if state = append(state, byte(record.End)); !asJSON {
		return state
	}
	detail, _, err := record.JSON(state)
	if err != nil {
		t.Fatal(err)
	}
	return detail
}

func TestEntitiesThatComeGoAndMoveCostTheirOwnSize(t *testing.T) {
	const count = 2000
	random := rand.New(rand.NewPCG(1, 1))
	before := newUnits(random, 0, count)
	for _, c := range []struct {
		name    string
		touched int
		change  func([]unit) []unit
	}{
		{"one goes", 1, func(u []unit) []unit { return u[1:] }},
		{"one comes", 1, func(u []unit) []unit { return slices.Insert(u, 3, newUnits(random, count, 1)...) }},
		{"the last fills a hole", 1, func(u []unit) []unit { u[5] = u[count-1]; return u[:count-1] }},
		{"the first goes last", 1, func(u []unit) []unit { return append(u[1:], u[0]) }},
		{"every hundredth goes", 20, func(u []unit) []unit { return slices.DeleteFunc(u, func(u unit) bool { return u.id%100 == 7 }) }},
		{"a hundred come", 100, func(u []unit) []unit { return slices.Insert(u, 50, newUnits(random, count, 100)...) }},
		{"a quarter goes", 50, func(u []unit) []unit { return u[count/4:] }},
		{"all are shuffled", count / 8, func(u []unit) []unit {
			random.Shuffle(count, func(i, j int) { u[i], u[j] = u[j], u[i] })
			return u
		}},
	} {
		for _, asJSON := range []bool{false, true} {
			for _, step := range []float32{0, 0.37} {
				t.Run(fmt.Sprint(c.name, ", JSON ", asJSON, ", step ", step), func(t *testing.T) {
					after := slices.Clone(before)
					for i := range after {
						after[i].floats[0] += step
						after[i].floats[1] -= step
					}
					base := encode(t, before, asJSON)
					steps := len(roundTrip(t, base, encode(t, after, asJSON)))
					cost := len(roundTrip(t, base, encode(t, c.change(after), asJSON))) - steps
					// It takes an entity or two to see that the list has shifted.
					if limit := 2 * c.touched * len(base) / count; cost > limit {
						t.Errorf("it costs %d bytes, more than %d", cost, limit)
					}
					if steps > 2*count*9 {
						t.Errorf("two changed fields in each entity cost %d bytes", steps)
					}
				})
			}
		}
	}
}

// Each unit is a near match for its neighbour, which hides that the list has shifted.
func TestUnitsThatDifferOnlyByIDCostNoMoreInALongList(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		units := make([]unit, 20_000)
		for i := range units {
			units[i].id = uint64(i)
		}
		base := encode(t, units, asJSON)
		if cost := len(roundTrip(t, base, encode(t, slices.Delete(units, 3, 4), asJSON))); cost > 1000 {
			t.Errorf("JSON %v: one that goes costs %d bytes", asJSON, cost)
		}
	}
}

func FuzzMake(f *testing.F) {
	f.Add([]byte(`{"a":1,"b":[2,3]}`), []byte(`{"a":10,"b":[2,3]}`))
	f.Add(bytes.Repeat([]byte("abcdefg"), 100), bytes.Repeat([]byte("abcdxfg"), 100))
	f.Fuzz(func(t *testing.T, base, target []byte) { roundTrip(t, base, target) })
}

func FuzzApply(f *testing.F) {
	base := []byte(`{"a":1,"b":[2,3]}`)
	f.Add(base, Make(nil, base, []byte(`{"a":10,"b":[2,3]}`)))
	f.Fuzz(func(t *testing.T, base, p []byte) {
		const limit = 1000
		unchecked, _ := Reapply(nil, base, p, limit)
		if got, err := Apply(nil, base, p, limit); len(unchecked) > limit || err == nil && !bytes.Equal(got, unchecked) {
			t.Errorf("got %q and %q", got, unchecked)
		}
	})
}
