package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis"
)

const (
	// testerKey is the trait of being one tester's machine.
	testerKey = "tester"
	// leastStrength makes a trait common to a bug's suspects.
	leastStrength = 0.6
)

// Trait counts where one setting, such as a locale, was seen in a bug's incidents.
// A machine counts once for each incident that it was in.
type Trait struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Suspects and Others count the machines that had it, where the vote named a suspect.
	Suspects int `json:"suspects"`
	Others   int `json:"others"`
	// Splits counts the tied votes in which the machines of one state had it and no other did.
	Splits int `json:"splits"`
}

// Common is a Trait that sets a bug's suspects apart, with the totals that it is measured against.
type Common struct {
	Trait
	OfSuspects int `json:"ofSuspects"`
	OfOthers   int `json:"ofOthers"`
	OfSplits   int `json:"ofSplits"`
}

// traitsOf counts one incident. The totals are traits too, with an empty value:
// under an empty key for environments, and under testerKey for testers.
func traitsOf(machines []Machine) []Trait {
	type setting struct{ key, value string }
	holders := map[setting][]Machine{}
	hold := func(key, value string, m Machine) {
		holders[setting{key, value}] = append(holders[setting{key, value}], m)
	}
	for _, m := range machines {
		for key, value := range m.Environment {
			if allShare(key, m, machines) {
				hold(key, value, m)
			}
		}
		if len(m.Environment) > 0 {
			hold("", "", m)
		}
		if m.HasTester() {
			hold(testerKey, m.Tester, m)
			hold(testerKey, "", m)
		}
	}
	traits := []Trait{}
	for s, have := range holders {
		trait := Trait{Key: s.key, Value: s.value}
		all := holders[setting{totalsKey(s.key), ""}]
		trait.Suspects = count(have, func(m Machine) bool { return m.Role == analysis.RoleSuspect })
		trait.Others = count(have, func(m Machine) bool { return m.Role == analysis.RoleMajority })
		alike := func(m Machine) bool { return m.State == have[0].State }
		tied := count(all, func(m Machine) bool { return m.Role != analysis.RoleUnknown }) == 0 && count(all, alike) < len(all)
		if tied && (s.value == "" || count(have, alike) == len(have) && count(all, alike) == len(have)) {
			trait.Splits = 1
		}
		if trait.Suspects+trait.Others+trait.Splits > 0 {
			traits = append(traits, trait)
		}
	}
	return traits
}

// allShare reports whether the setting can be compared with every machine that told its own.
func allShare(key string, m Machine, machines []Machine) bool {
	return !slices.ContainsFunc(machines, func(other Machine) bool {
		return len(other.Environment) > 0 && !analysis.BothShare(key, m.Environment, other.Environment)
	})
}

func totalsKey(key string) string {
	if key == testerKey {
		return testerKey
	}
	return ""
}

func count(machines []Machine, counts func(Machine) bool) (n int) {
	for _, m := range machines {
		if counts(m) {
			n++
		}
	}
	return n
}

// strength is how well the trait tells the sides apart, up to 1.
func (c Common) strength() float64 {
	switch {
	case c.Key == testerKey && c.Suspects+c.Splits < 2: // Every suspect is somebody's machine.
		return 0
	case c.OfSuspects > 0 && c.OfOthers > 0:
		return float64(c.Suspects)/float64(c.OfSuspects) - float64(c.Others)/float64(c.OfOthers)
	case c.OfSplits > 1: // In a single tie, every difference splits the sides.
		return float64(c.Splits) / float64(c.OfSplits)
	}
	return 0
}

// inCommon returns what most of a bug's suspects have and most others lack, the clearest first.
func (s *Store) inCommon(ctx context.Context, signature string) ([]Common, error) {
	const most = 6
	// A trait with less than half of its total cannot have leastStrength, and a large bug has one for each of its testers.
	const halfOfLeastTotal = `SELECT min(nullif(CASE WHEN suspects > 0 AND others > 0 THEN suspects ELSE splits END, 0)) / 2
		FROM trait_counts WHERE signature = ?1 AND name IN ('', ?2) AND setting = ''`
	traits, err := list(ctx, s.db, func(t *Trait) []any { return []any{&t.Key, &t.Value, &t.Suspects, &t.Others, &t.Splits} },
		"SELECT name, setting, suspects, others, splits FROM trait_counts WHERE signature = ?1 AND suspects + splits >= ("+halfOfLeastTotal+
			") ORDER BY suspects + splits DESC, name, setting LIMIT 150", signature, testerKey)
	totals := map[string]Trait{}
	for _, trait := range traits {
		if trait.Value == "" {
			totals[trait.Key] = trait
		}
	}
	common := []Common{}
	for _, trait := range traits {
		total := totals[totalsKey(trait.Key)]
		if c := (Common{trait, total.Suspects, total.Others, total.Splits}); trait.Value != "" && c.strength() >= leastStrength {
			common = append(common, c)
		}
	}
	// A setting explains more than the name of whoever has it.
	slices.SortFunc(common, func(a, b Common) int {
		return cmp.Or(cmp.Compare(b.strength(), a.strength()), cmp.Compare(totalsKey(a.Key), totalsKey(b.Key)), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value))
	})
	return common[:min(len(common), most)], err
}
