package timeline

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/patch"
)

var (
	sampleBase = []byte(`{"units":[{"id":1,"hp":10},{"id":2,"hp":20}],"turn":9}`)
	sample     = List{
		{Tick: 7, Detail: []byte(`{"units":[{"id":1,"hp":10}],"turn":7}`), Input: []byte(`[1]`)},
		{Tick: 8, Watch: []byte(`{"radius":16}`)},
		{Tick: 300, Detail: sampleBase, Watch: []byte(`{"radius":17}`), Trace: []byte(`[{"site":"a.c:1","value":4}]`), Input: []byte(`null`)},
	}
)

func readAll(stored, base []byte) (all List, err error) {
	for m, err := range Read(stored, base) {
		if err != nil {
			return all, err
		}
		all = append(all, m)
	}
	return all, nil
}

func TestVersionOneStillOpens(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1.wsh")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := readAll(stored, sampleBase); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("%v: %v", err, got)
	}
}

func TestWhatIsStoredIsRebuiltExactlyAndTheEssentialTicksAlways(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		var kept List
		for tick := range uint32(1 + random.IntN(400)) {
			if tick == 0 || random.IntN(4) > 0 {
				kept = append(kept, model.Moment{Tick: tick, Detail: fmt.Appendf(nil, `{"a":%d,"b":%d}`, tick, random.Uint64())})
			}
		}
		ticks, verdict := kept.Ticks(), random.IntN(len(kept))
		first, limit := random.IntN(verdict+1), []int{0, 1000, 1 << 20}[seed%3]
		stretch := Gather(ticks, ticks[first], ticks[verdict], kept.At)
		stored, held := stretch.Store(sampleBase, limit)
		got, err := readAll(stored, sampleBase)
		if err != nil || !slices.Equal(got.Ticks(), held) || slices.ContainsFunc(got, func(m model.Moment) bool { return !reflect.DeepEqual(m, kept.At(m.Tick)) }) {
			t.Fatalf("seed %d: %v", seed, err)
		}
		essential := slices.Compact([]uint32{ticks[max(first-1, 0)], ticks[first], ticks[verdict]})
		all := ticks[max(0, first-RunUp):min(len(ticks), verdict+1+Aftermath)]
		lacksEssential := slices.ContainsFunc(essential, func(tick uint32) bool { return !slices.Contains(held, tick) })
		if lacksEssential || len(stored) > limit && len(held) > len(essential) || limit == 1<<20 && !slices.Equal(held, all) || stretch.Wanted != len(all) {
			t.Fatalf("seed %d: %d bytes hold %v of %v; essential are %v", seed, len(stored), held, all, essential)
		}
	}
}

func TestAShortStretchNamesWhatCutIt(t *testing.T) {
	gather := func(count, size int) Stretch {
		ticks, state := make([]uint32, count), make([]byte, size)
		for i := range ticks {
			ticks[i] = uint32(i)
		}
		return Gather(ticks, 0, uint32(count-1), func(tick uint32) model.Moment {
			if tick == 1 {
				return model.Moment{Tick: tick}
			}
			return model.Moment{Tick: tick, Detail: state}
		})
	}
	for _, c := range []struct {
		count, size, stored int
		why, limit          string
	}{
		{50, 1 << 20, 32, "17 beyond the limit of 32 MiB of JSON", "32 MiB of JSON"},
		{50, 1, 40, "9 beyond the limit of 4 MiB of changes", "4 MiB of changes"},
		{MaxTicks + 5, 1, MaxTicks - 1, "5 beyond the limit of 16384 ticks", ""},
	} {
		s := gather(c.count, c.size)
		if got := s.WhyFewer(c.stored, 4<<20); got != c.why+", 1 no longer kept or not valid JSON" {
			t.Errorf("got %q, want %q", got, c.why)
		}
		if got := List(s.ranked[:c.stored]).LimitMet(4 << 20); c.limit != "" && got != c.limit {
			t.Errorf("got %q, want %q", got, c.limit)
		}
	}
}

func TestALongStretchLosesItsMiddleUnread(t *testing.T) {
	ticks, large, loads := make([]uint32, 1000), make([]byte, MaxText/20), 0
	for i := range ticks {
		ticks[i] = uint32(i)
	}
	var got []uint32
	for _, m := range Gather(ticks, 200, 900, func(tick uint32) model.Moment { loads++; return model.Moment{Tick: tick, Detail: large} }).ranked {
		got = append(got, m.Tick)
	}
	slices.Sort(got)
	if want := []uint32{198, 199, 200, 201, 202, 203, 204, 205, 895, 896, 897, 898, 899, 900, 901, 902, 903, 904, 905}; loads != 20 || !slices.Equal(slices.DeleteFunc(got, func(tick uint32) bool { return tick == 206 }), want) {
		t.Errorf("%d loads for %v", loads, got)
	}
}

func TestDamageIsNamed(t *testing.T) {
	stored := encode(sampleBase, sample)
	// Each small patch stands for the largest moment.
	large := append(bytes.Repeat([]byte(" "), MaxMoment-1), '1')
	same := patch.NewWriter(nil, large)
	same.Copy(0, len(large))
	bomb, change := []byte(magic+"\x01"), same.Finish()
	for tick := range uint64(100) {
		bomb = append(binary.AppendUvarint(binary.AppendUvarint(bomb, tick), uint64(len(change))), change...)
	}
	for want, damaged := range map[string][2][]byte{
		"not a history":         {[]byte("{}"), nil},
		"version 2":             {[]byte(magic + "\x02"), nil},
		"cut short":             {stored[:len(stored)-1], sampleBase},
		"7 cannot be rebuilt":   {stored, bytes.ToUpper(sampleBase)},
		"7 is out of order":     {encode(nil, List{sample[1], sample[0]}), nil},
		"1 is not JSON":         {encode(nil, List{{Tick: 1, Detail: []byte("{")}}), nil},
		"tick 3 cannot be rebu": {bomb, large},
	} {
		if _, err := readAll(damaged[0], damaged[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAFullLobbysHistoriesAreCheckedButNotEndlessOnes(t *testing.T) {
	entries := map[string][]byte{"good": encode(sampleBase, sample), "base": sampleBase}
	c := Checker{ReadEntry: func(name string) ([]byte, error) { return entries[name], nil }}
	for range 32 {
		if err := c.Check("good", "base"); err != nil {
			t.Fatal(err)
		}
	}
	for range maxChecked/MaxMoment + 1 {
		if c.Check("good", "") == nil {
			t.Fatal("a history was rebuilt without its base")
		}
	}
	if err := c.Check("good", "base"); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Error(err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encode(sampleBase, sample))
	f.Fuzz(func(t *testing.T, stored []byte) {
		got, _ := readAll(stored, sampleBase)
		for i, m := range got {
			for _, part := range partsOf(&m) {
				if *part != nil && !json.Valid(*part) || i > 0 && got[i-1].Tick >= m.Tick {
					t.Errorf("accepted %v", got)
				}
			}
		}
	})
}
