package diff

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// spot is a value within a decoded state.
type spot struct {
	path   string
	value  any
	set    func(any)
	remove func() (paths []string) // any of which is a true account of the removal
}

func spots(path string, value any, set func(any), remove func() []string) []spot {
	all := []spot{{path, value, set, remove}}
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			child := strings.TrimPrefix(path+"."+key, ".")
			all = append(all, spots(child, v[key], func(x any) { v[key] = x }, func() []string { delete(v, key); return []string{child} })...)
		}
	case []any:
		for i := range v {
			all = append(all, spots(fmt.Sprintf("%s[%d]", path, i), v[i], func(x any) { v[i] = x }, func() (paths []string) {
				shorter := slices.Delete(slices.Clone(v), i, i+1)
				for j := range v {
					if reflect.DeepEqual(shorter, slices.Delete(slices.Clone(v), j, j+1)) {
						paths = append(paths, fmt.Sprintf("%s[%d]", path, j))
					}
				}
				set(shorter)
				return paths
			})...)
		}
	}
	return all
}

type planted struct {
	paths  []string
	trait  Trait
	theirs string
}

// plant makes one random change of the given kind among the spots, if it can.
func plant(random *rand.Rand, kind int, all []spot) (planted, bool) {
	for range 2000 {
		s := all[random.IntN(len(all))]
		number, isNumber := s.value.(json.Number)
		list, _ := s.value.([]any)
		switch {
		case kind == 0 && isNumber:
			old, _ := number.Float64()
			changed := strconv.FormatFloat(old+float64(1+random.IntN(3)), 'f', -1, 64)
			s.set(json.Number(changed))
			return planted{[]string{s.path}, Value, changed}, true
		case kind == 1 && s.remove != nil:
			return planted{s.remove(), Missing, None}, true
		case kind == 2 && len(list) > 1:
			shuffled := slices.Clone(list)
			random.Shuffle(len(list), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
			if !reflect.DeepEqual(shuffled, list) {
				s.set(shuffled)
				return planted{paths: []string{s.path}, trait: Order}, true
			}
		}
	}
	return planted{}, false
}

func (p planted) is(change Change) bool {
	return slices.Contains(p.paths, change.Path) && change.Trait == p.trait && (p.theirs == "" || change.Theirs == p.theirs)
}

func TestRealStatesYieldExactlyThePlantedDifferences(t *testing.T) {
	testenv.Long(t)
	for turn, text := range testenv.DataLines(t, "lux-states.jsonl.gz") {
		for round := range 6 {
			random := rand.New(rand.NewPCG(uint64(turn), uint64(round)))
			var state map[string]any
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.UseNumber()
			if err := decoder.Decode(&state); err != nil {
				t.Fatal(err)
			}
			// Three rounds plant one change of each kind; three plant one in every top-level section.
			sections := [][]spot{spots("", state, nil, nil)}
			if round >= 3 {
				sections = nil
				for _, key := range slices.Sorted(maps.Keys(state)) {
					sections = append(sections, spots(key, state[key], func(x any) { state[key] = x }, nil))
				}
			}
			var want []planted
			for i, section := range sections {
				if p, ok := plant(random, (round+i)%3, section); ok {
					want = append(want, p)
				}
			}
			changed, err := json.Marshal(state)
			if err != nil {
				t.Fatal(err)
			}
			result := compare(t, string(text), string(changed), Options{})
			missed := slices.ContainsFunc(want, func(p planted) bool { return !slices.ContainsFunc(result.Changes, p.is) })
			if len(want) == 0 || missed || result.Total != len(want) {
				t.Fatalf("turn %d, round %d: planted %v, found\n%s", turn, round, want, result.Text())
			}
		}
	}
}

// The signature rests on both players finding the same paths and traits.
func TestPathsAreTheSameFromBothSides(t *testing.T) {
	states := testenv.DataLines(t, "lux-states.jsonl.gz")
	kinds := func(ours, theirs []byte) (all []string) {
		for _, row := range compare(t, string(ours), string(theirs), Options{}).Paths {
			all = append(all, row.Path+" "+string(row.Trait))
		}
		slices.Sort(all)
		return all
	}
	for turn := range len(states) - 7 {
		for _, later := range [][]byte{states[turn+1], states[turn+7]} {
			if ours, theirs := kinds(states[turn], later), kinds(later, states[turn]); len(ours) == 0 || !slices.Equal(ours, theirs) {
				t.Fatalf("turn %d:\n%q\n%q", turn, ours, theirs)
			}
		}
	}
}

func TestShortestEditPairsALongestCommonSubsequence(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var lists [2][]uint64
		for i := range lists {
			for range random.IntN(12) {
				lists[i] = append(lists[i], random.Uint64N(4))
			}
		}
		a, b := lists[0], lists[1]
		longest := make([]int, len(b)+1)
		for _, x := range a {
			before := slices.Clone(longest)
			for j, y := range b {
				if longest[j+1] = max(before[j+1], longest[j]); x == y {
					longest[j+1] = before[j] + 1
				}
			}
		}
		partners, paired := shortestEdit(a, b), 0
		for i, j := range partners {
			if j != unpaired && a[i] == b[j] {
				paired++
			}
		}
		if paired != longest[len(b)] || !isOrdered(partners) {
			t.Fatalf("%v and %v: got %v", a, b, partners)
		}
	}
}
