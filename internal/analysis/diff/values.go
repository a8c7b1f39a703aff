package diff

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/wsxd/wsxd/internal/model"
)

// ValuesAt reads many fields at one tick, and parses the tick once. The values are as in a Run.
func ValuesAt(m model.Moment, paths []Path, types FieldTypes) []*string {
	values, parts := make([]*string, len(paths)), map[bool]*document{}
	for i, p := range paths {
		d, parsed := parts[p.isWatch()]
		if !parsed {
			d, _ = parse(p.stateOf(m)) // a part that cannot be read counts as not kept
			parts[p.isWatch()] = d
		}
		if d == nil {
			continue
		}
		at, found := cursor{d, d.root, types.scope()}, true
		for n := 0; found && n < len(p); n++ {
			at, found = at.step(p[n])
		}
		if values[i] = new(None); found {
			values[i] = new(at.types.declared.show(at.text()))
		}
	}
	return values
}

// WatchOf returns a moment's watch under the key that its paths begin with, or nil.
func WatchOf(m model.Moment) []byte { return Path{{key: watchKey}}.stateOf(m) }

// Keys returns the path's keys and indexes, up to the first step that is neither.
func (p Path) Keys() []string {
	keys := []string{}
	for _, s := range p {
		switch s.kind {
		case byKey:
			keys = append(keys, s.key)
		case byIndex:
			keys = append(keys, strconv.Itoa(s.index))
		default:
			return keys
		}
	}
	return keys
}

// Varied picks at most so many changes, in their order. No field comes a second time before each has come once.
func Varied(changes []Change, most int) []Change {
	seen, turn, order := map[string]int{}, make([]int, len(changes)), make([]int, len(changes))
	for i, c := range changes {
		field := c.Pattern
		if field == "" { // 0.1.0 stored none
			field = indexes.ReplaceAllString(c.Path, "[]")
		}
		turn[i], order[i] = seen[field], i
		seen[field]++
	}
	slices.SortStableFunc(order, func(a, b int) int { return turn[a] - turn[b] })
	order = order[:min(len(order), most)]
	slices.Sort(order)
	picked := make([]Change, len(order))
	for i, from := range order {
		picked[i] = changes[from]
	}
	return picked
}

var indexes = regexp.MustCompile(`\[\d+\]`)
