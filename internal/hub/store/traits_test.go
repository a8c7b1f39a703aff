package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestInCommonMissesNoStrongTraitThoughItReadsOnlySome(t *testing.T) {
	s, strong := open(t, Config{Dir: t.TempDir()}), 0
	for seed := range uint64(200) {
		random, bug := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("bug-", seed)
		upTo := func(most int) int { return random.IntN(most + 1) }
		some := func() int { return upTo([]int{0, 2, 30}[upTo(2)]) }
		var traits []Trait
		var want []Common
		for _, key := range []string{"locale", testerKey} {
			total := Trait{totalsKey(key), "", some(), some(), some()}
			traits = append(traits, total)
			for _, value := range []string{"a", "b", "c"} {
				trait := Trait{key, value, upTo(total.Suspects), upTo(total.Others / 3), upTo(total.Splits)}
				traits = append(traits, trait)
				if c := (Common{trait, total.Suspects, total.Others, total.Splits}); c.strength() >= leastStrength {
					want = append(want, c)
				}
			}
		}
		if seed%2 == 0 { // What counts nothing may have no row, a total too.
			traits = slices.DeleteFunc(traits, func(trait Trait) bool { return trait.Suspects+trait.Others+trait.Splits == 0 })
		}
		err := s.write(ctx, synced, func(tx *transaction) {
			for _, trait := range traits {
				tx.exec("INSERT INTO trait_counts VALUES (?, ?, ?, ?, ?, ?)", bug, trait.Key, trait.Value, trait.Suspects, trait.Others, trait.Splits)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		got := must(s.inCommon(ctx, bug))
		if len(got) != len(want) || slices.ContainsFunc(want, func(c Common) bool { return !slices.Contains(got, c) }) {
			t.Fatalf("seed %d: got %+v, want %+v", seed, got, want)
		}
		strong += len(want)
	}
	if strong < 100 {
		t.Errorf("only %d traits were strong", strong)
	}
}
