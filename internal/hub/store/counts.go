package store

import "slices"

// filing is an incident's share of the listings and counts, which spare every page a scan of the incidents.
type filing struct {
	id, signature string
	seen          int64
	// scopes are the filters that show it. An incident that is not in the index has none.
	scopes []string
	traits []Trait
}

const filingColumns = "id, signature, seen, scopes, traits"

func (f *filing) columns() []any {
	return []any{&f.id, &f.signature, &f.seen, asJSON(&f.scopes), asJSON(&f.traits)}
}

func filingOf(t *transaction, incident string) filing {
	return append(read(t, (*filing).columns, "SELECT "+filingColumns+" FROM incidents WHERE id = ?", incident), filing{})[0]
}

// listing is a list that an incident is in: a bug's, or with no signature that of all.
type listing struct {
	scope, signature string
	seen             int64
}

func (f filing) listings() (all []listing) {
	for _, scope := range f.scopes {
		all = append(all, listing{scope, f.signature, f.seen}, listing{scope, "", f.seen})
	}
	return all
}

// tally sums changes to the counts up, so that each row is written once, and none that ends as it was.
type tally struct {
	bugs map[listing]int // without seen
	// hours has the hour as seen.
	hours  map[listing]int
	traits map[[3]string][3]int
}

func newTally() tally { return tally{map[listing]int{}, map[listing]int{}, map[[3]string][3]int{}} }

// replace changes the listings at once, and the counts with apply.
func (c tally) replace(t *transaction, before, after filing) {
	were, are := before.listings(), after.listings()
	for _, l := range were {
		if !slices.Contains(are, l) {
			t.exec("DELETE FROM listings WHERE scope = ? AND signature = ? AND seen = ? AND incident = ?", l.scope, l.signature, l.seen, before.id)
			c.addListing(l, -1)
		}
	}
	for _, l := range are {
		if !slices.Contains(were, l) {
			t.exec("INSERT INTO listings VALUES (?, ?, ?, ?)", l.scope, l.signature, l.seen, after.id)
			c.addListing(l, 1)
		}
	}
	c.addTraits(before, -1)
	c.addTraits(after, 1)
}

func (c tally) addListing(l listing, n int) {
	const hour = 3600_000_000
	c.bugs[listing{l.scope, l.signature, 0}] += n
	c.hours[listing{l.scope, l.signature, l.seen / hour}] += n
}

func (c tally) addTraits(f filing, n int) {
	for _, trait := range f.traits {
		key := [3]string{f.signature, trait.Key, trait.Value}
		sum := c.traits[key]
		c.traits[key] = [3]int{sum[0] + n*trait.Suspects, sum[1] + n*trait.Others, sum[2] + n*trait.Splits}
	}
}

func (c tally) apply(t *transaction) {
	const listed = " FROM listings WHERE scope = ?1 AND signature = ?2)"
	for l, n := range c.bugs { // Its times may change though its count does not.
		t.exec("INSERT INTO bug_counts VALUES (?1, ?2, ?3, (SELECT min(seen)"+listed+", (SELECT max(seen)"+listed+`) ON CONFLICT (scope, signature)
			DO UPDATE SET incidents = bug_counts.incidents + ?3, first_seen = excluded.first_seen, last_seen = excluded.last_seen`, l.scope, l.signature, n)
		if n < 0 {
			t.exec("DELETE FROM bug_counts WHERE scope = ? AND signature = ? AND incidents = 0", l.scope, l.signature)
		}
	}
	for l, n := range c.hours {
		if n != 0 {
			t.exec("INSERT INTO hour_counts VALUES (?1, ?2, ?3, ?4) ON CONFLICT (scope, signature, hour) DO UPDATE SET incidents = hour_counts.incidents + ?4",
				l.scope, l.signature, l.seen, n)
		}
		if n < 0 {
			t.exec("DELETE FROM hour_counts WHERE scope = ? AND signature = ? AND hour = ? AND incidents = 0", l.scope, l.signature, l.seen)
		}
	}
	for key, n := range c.traits {
		if n != [3]int{} {
			t.exec(`INSERT INTO trait_counts VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (signature, name, setting) DO UPDATE
				SET suspects = trait_counts.suspects + ?4, others = trait_counts.others + ?5, splits = trait_counts.splits + ?6`, key[0], key[1], key[2], n[0], n[1], n[2])
		}
		if n[0]+n[1]+n[2] < 0 {
			t.exec("DELETE FROM trait_counts WHERE signature = ? AND name = ? AND setting = ? AND suspects + others + splits = 0", key[0], key[1], key[2])
		}
	}
}
