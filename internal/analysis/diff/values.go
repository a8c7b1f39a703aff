package diff

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/wsxd/wsxd/internal/lazy"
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

// KeysOf returns the keys and indexes that lead to a change in our state and in theirs, if Options.Keys
// asked for them. They stop at a list that lacks the element, and where a path would be cut.
func KeysOf(c Change) [2][]string { return *cmp.Or(c.keys, new([2][]string)) }

func (c *comparison) keys() *[2][]string {
	both := [2][]string{{}, {}}
	for side := range both {
		room := pathBytes
		for _, s := range c.trail[1:] {
			index := [2]int32{s.element.ours, s.element.theirs}[side]
			if room -= 1 + len(s.key); room < 0 || s.key == nil && index == unpaired {
				break
			}
			key := strconv.Itoa(int(index))
			if s.key != nil {
				key = textOf(s.key)
			}
			both[side] = append(both[side], key)
		}
	}
	return &both
}

// Varied picks at most so many changes. No field comes a second time before each has come once.
func Varied(changes []Change, most int) []Change {
	seen, turn, order := map[string]int{}, make([]int, len(changes)), make([]int, len(changes))
	for i, c := range changes {
		field := c.Pattern
		if field == "" { // 0.1.0 stored none
			field = indexes.Get().ReplaceAllString(c.Path, "[]")
		}
		turn[i], order[i] = seen[field], i
		seen[field]++
	}
	slices.SortStableFunc(order, func(a, b int) int { return turn[a] - turn[b] })
	order = order[:min(len(order), most)]
	picked := make([]Change, len(order))
	for i, from := range order {
		picked[i] = changes[from]
	}
	return picked
}

var indexes = lazy.Regexp(`\[\d+\]`)
