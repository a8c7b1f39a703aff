package diff

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Strays beyond these bounds are reported as missing or changed.
const (
	straysMost        = 1 << 13
	straysInPlaceMost = 1 << 10
)

const changedNamed = 6

// stray is an element that the other side lacks in the same list.
type stray struct {
	list *strayList
	doc  *document
	node node
	// identity is the hash of its id, or else of all of it.
	identity uint64
	// rival stands in its place on the other side: changed, or if twin, equal but for the id.
	rival *stray
	twin  bool
	// match is the same element on the other side, in another list.
	match    *stray
	reported bool
}

type strayList struct {
	path, pattern string
	id            *idKey
	length        int
}

// place names an element of either document.
type place struct {
	doc   *document
	start int32
}

// strayCollector gathers the strays of the list that the trail ends in.
type strayCollector struct {
	*comparison
	a, b *list
	id   *idKey
	list *strayList
}

func (s *strayCollector) add(l *list, i int32) *stray {
	if len(s.strays) >= straysMost {
		return nil
	}
	if s.list == nil {
		s.list = &strayList{s.path(), orRoot(s.here().pattern.path), s.id, s.a.len()}
	}
	found := &stray{list: s.list, doc: l.doc, node: l.at(i), identity: l.hashes[i]}
	if s.id != nil {
		found.identity = mix(s.id.hash, l.ids[i])
	}
	s.strays = append(s.strays, found)
	return found
}

// collectStrays notes the elements that may have moved. byID is the pairing before renumbered entities were paired.
func (c *comparison) collectStrays(a, b *list, id *idKey, byID, partners, renumbered []int32) {
	if c.surveyed || len(c.trail) == 1 || len(c.strays) >= straysMost {
		return
	}
	s := strayCollector{comparison: c, a: a, b: b, id: id}
	var theirs map[int32]*stray
	if countUnpaired(byID, b.len()) > 0 {
		theirs = map[int32]*stray{}
		for j, taken := range takenBy(byID, b.len()) {
			if !taken && len(c.strays) < straysMost {
				theirs[int32(j)] = s.add(b, int32(j))
			}
		}
	}
	for index, j := range byID {
		if theirs == nil && c.straysInPlace >= straysInPlaceMost {
			break
		}
		var ours, rival *stray
		switch i := int32(index); {
		case j == unpaired:
			ours = s.add(a, i)
			if _, found := slices.BinarySearch(renumbered, i); found {
				rival = theirs[partners[i]]
			}
		case id == nil && c.straysInPlace < straysInPlaceMost && a.hashes[i] != b.hashes[j]:
			c.straysInPlace++
			ours, rival = s.add(a, i), s.add(b, j)
		}
		if ours != nil && rival != nil {
			ours.rival, rival.rival, ours.twin, rival.twin = rival, ours, id != nil, id != nil
		}
	}
}

// findMoves matches the strays of both sides, and reports whether any moved.
func (c *comparison) findMoves() bool {
	byIdentity := map[uint64][]*stray{}
	for _, s := range c.strays {
		byIdentity[s.identity] = append(byIdentity[s.identity], s)
	}
	for _, s := range c.strays {
		// With a third, nothing says which went where.
		if pair := byIdentity[s.identity]; len(pair) == 2 && s == pair[0] && s.isSame(pair[1]) {
			s.match, pair[1].match = pair[1], s
		}
	}
	for _, s := range c.strays {
		if s.match != nil && s.hasMoved() && s.match.hasMoved() {
			if c.moves == nil {
				c.moves = map[place]*stray{}
			}
			c.moves[place{s.doc, s.node.start}] = s
		}
	}
	return len(c.moves) > 0
}

func (s *stray) isSame(other *stray) bool {
	if s.doc == other.doc || s.list == other.list {
		return false
	}
	// Lists may count their ids apart, so more than the id must agree.
	shared, equal := 0, 0
	for _, same := range s.sharedFields(other) {
		if shared++; same {
			equal++
		}
	}
	return s.node.hash == other.node.hash || 2*(equal-1) > shared-1
}

// sharedFields yields the keys that both elements have, and whether their values are equal.
func (s *stray) sharedFields(other *stray) iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		values := map[uint64]uint64{}
		for m := range other.doc.members(other.node) {
			values[m.key.hash] = m.value.hash
		}
		for m := range s.doc.members(s.node) {
			if value, found := values[m.key.hash]; found && !yield(s.doc.bytes(m.key), value == m.value.hash) {
				return
			}
		}
	}
}

// hasMoved weighs a match against the plainer reading, that the element changed where it stands.
func (s *stray) hasMoved() bool {
	switch {
	case s.rival == nil:
		return true
	case s.rival.match == nil || s.rival.match.list != s.match.list:
		return false
	}
	// Vectors have each other's numbers by chance.
	return !isNumber(s.doc.bytes(s.node)) || s.list.length != s.match.list.length && s.list.pattern != s.match.list.pattern
}

func (c *comparison) moveOf(l *list, i int32) *stray {
	if c.moves == nil {
		return nil
	}
	return c.moves[place{l.doc, l.starts[i]}]
}

// unpairMoved parts the elements that moved from those in their places, and finds the swaps among them.
func (c *comparison) unpairMoved(a, b *list, partners []int32) {
	if c.moves == nil {
		return
	}
	arrivals := map[*strayList][]*stray{}
	for j := range int32(b.len()) {
		if s := c.moveOf(b, j); s != nil {
			s.rival, arrivals[s.match.list] = nil, append(arrivals[s.match.list], s)
		}
	}
	for i, j := range partners {
		s := c.moveOf(a, int32(i))
		if s != nil || j != unpaired && c.moveOf(b, j) != nil {
			partners[i] = unpaired
		}
		if s == nil {
			continue
		}
		if s.rival = nil; len(arrivals[s.match.list]) > 0 {
			s.rival, arrivals[s.match.list] = arrivals[s.match.list][0], arrivals[s.match.list][1:]
		}
	}
}

// recordMove records a move or a swap once, in the first of its two lists.
func (c *comparison) recordMove(s *stray) {
	if s.reported {
		return
	}
	s.reported, s.match.reported = true, true
	if s.rival != nil {
		s.rival.reported, s.rival.match.reported = true, true
	}
	change := c.record(Structural, Moved)
	if change == nil {
		return
	}
	here, there := s.list.path, s.match.list.path
	change.Ours, _ = s.doc.showFields(s.node, c.here().types)
	change.Theirs, change.OtherList = None, s.match.list.pattern
	switch {
	case s.rival != nil:
		change.Theirs, _ = s.rival.doc.showFields(s.rival.node, c.here().types)
	case s.doc == c.theirs:
		change.Ours, change.Theirs, here, there = None, change.Ours, there, here
	}
	notes := []string{fmt.Sprintf("moved: we have it in %s, they in %s", here, there)}
	if s.rival != nil {
		notes[0] = fmt.Sprintf("swapped between %s and %s", here, there)
	}
	changed := s.changedFields(nil)
	if s.rival != nil {
		changed = s.rival.changedFields(changed)
	}
	if len(changed) > 0 {
		notes = append(notes, "differs too in "+strings.Join(changed, ", "))
	}
	change.Notes = slices.Insert(change.Notes, 0, notes...)
}

// changedFields adds the names of the first fields that the element and its match both have, with other values.
func (s *stray) changedFields(names []string) []string {
	for key, equal := range s.sharedFields(s.match) {
		if equal {
			continue
		}
		switch name := keyStep(shortKey(key), true); {
		case slices.Contains(names, name):
		case len(names) < changedNamed:
			names = append(names, name)
		default:
			return append(names[:changedNamed], ellipsis)
		}
	}
	return names
}
