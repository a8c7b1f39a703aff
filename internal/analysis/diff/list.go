package diff

import (
	"fmt"
	"slices"
	"strings"
)

// list holds a list's elements compactly, since there may be millions.
type list struct {
	doc    *document
	starts []int32
	hashes []uint64
}

func (d *document) list(n node) *list {
	l := &list{doc: d}
	for element := range d.elements(n) {
		l.starts = append(withRoom(l.starts, n, element), element.start)
		l.hashes = append(withRoom(l.hashes, n, element), element.hash)
	}
	return l
}

// withRoom grows a long slice at once to the length that the text read so far
// predicts. Growing step by step would take five times the memory.
func withRoom[T any](items []T, list, next node) []T {
	if len(items) < cap(items) || len(items) < 256 {
		return items
	}
	expected := int64(len(items)) * int64(list.end-next.start) / int64(next.start-list.start)
	return slices.Grow(items, int(expected+expected/32))
}

func (l *list) len() int { return len(l.starts) }

func (l *list) at(i int32) node { return l.doc.nodeAt(l.starts[i]) }

// idKey is the member that identifies the entities of a list.
type idKey struct {
	name string
	hash uint64
}

func (c *comparison) lists(ours, theirs node) {
	a, b := c.ours.list(ours), c.theirs.list(theirs)
	id, partners := c.pairByID(a, b)
	if id == nil {
		partners = pairByContent(a, b)
	}
	c.reordering(a, b, id, partners)

	// One step serves all elements, of which millions may differ.
	c.enter(step{element: element{ourLen: a.len(), theirLen: b.len(), id: id}}, "[]")
	defer c.leave()
	enter := func(i, j int32, l *list, entity node) {
		s := &c.trail[len(c.trail)-1]
		s.element.ours, s.element.theirs = i, j
		if s.lookedUp {
			s.lookup = lookup{}
		}
		if id != nil {
			value, _ := l.doc.field(entity, id.hash)
			s.element.idText, s.element.idHash = l.doc.bytes(value), value.hash
		}
	}
	for index, j := range partners {
		i := int32(index)
		if j != unpaired && a.hashes[i] == b.hashes[j] && (!c.distrustMasks || c.same(a.at(i), b.hashes[j])) {
			continue
		}
		entity := a.at(i)
		enter(i, j, a, entity)
		if j == unpaired {
			c.onlyOne(c.ours.bytes(entity), nil)
		} else {
			c.values(entity, b.at(j))
		}
	}
	for index, taken := range takenBy(partners, b.len()) {
		if j := int32(index); !taken {
			entity := b.at(j)
			enter(unpaired, j, b, entity)
			c.onlyOne(nil, c.theirs.bytes(entity))
		}
	}
}

// reordering records one change if the paired elements stand in another order.
func (c *comparison) reordering(a, b *list, id *idKey, partners []int32) {
	if isOrdered(partners) {
		return
	}
	change := c.record(Structural, Order)
	if change == nil {
		return
	}
	var ourOrder, theirOrder []int32
	paired, displaced, j := 0, 0, int32(0)
	taken := takenBy(partners, b.len())
	for i, partner := range partners {
		if partner == unpaired {
			continue
		}
		for !taken[j] {
			j++
		}
		if partner != j && a.hashes[i] != b.hashes[j] {
			displaced++
		}
		if displaced > 0 && len(ourOrder) <= shownElements {
			ourOrder, theirOrder = append(ourOrder, int32(i)), append(theirOrder, j)
		}
		paired++
		j++
	}
	if len(ourOrder) == 0 {
		ourOrder, theirOrder = []int32{0}, []int32{0}
	}
	change.Ours, change.Theirs = a.showOrder(ourOrder, id), b.showOrder(theirOrder, id)
	note := fmt.Sprintf("same elements, another order: %d of %d stand elsewhere, from [%d] on", displaced, paired, ourOrder[0])
	if id != nil {
		note += ", shown by " + id.name
	}
	change.Notes = slices.Insert(change.Notes, 0, note)
}

const shownElements = 8

func (l *list) showOrder(indexes []int32, id *idKey) string {
	var shown []string
	if indexes[0] > 0 {
		shown = append(shown, ellipsis)
	}
	width := 0
	for n, i := range indexes {
		if n == shownElements || width > shownBytes/2 {
			shown = append(shown, ellipsis)
			break
		}
		value := l.at(i)
		if id != nil {
			value, _ = l.doc.field(value, id.hash)
		}
		shown = append(shown, Show(l.doc.bytes(value)))
		width += len(shown[len(shown)-1])
	}
	return "[" + strings.Join(shown, ",") + "]"
}

// idNames are keys that identify an entity, the surest first, in lower case without underscores.
var idNames = []string{"id", "uid", "uuid", "guid", "eid", "entityid", "netid", "instanceid", "objectid", "handle", "slot", "key", "name"}

// pairByID pairs entities by the first id key that is present and unique throughout both lists.
func (c *comparison) pairByID(a, b *list) (*idKey, []int32) {
	if a.len() == 0 || b.len() == 0 {
		return nil, nil
	}
	for _, id := range a.idCandidates() {
		ours, theirs := c.idsOf(a, id), c.idsOf(b, id)
		if ours == nil || theirs == nil {
			continue
		}
		partners, distinct := pairEqual(ours, theirs)
		if distinct < b.len() || !allDistinct(ours) {
			continue
		}
		pairChangedIDs(a, b, partners)
		return &id, partners
	}
	return nil, nil
}

func (l *list) idCandidates() []idKey {
	if l.doc.text[l.starts[0]] != '{' {
		return nil
	}
	byRank := make([]idKey, len(idNames)+1)
	first := true
	for m := range l.doc.members(l.at(0)) {
		name := textOf(l.doc.bytes(m.key))
		rank := slices.Index(idNames, strings.ReplaceAll(strings.ToLower(name), "_", ""))
		// A leading unitId is the entity's own; a later targetId is another's.
		if rank < 0 && first && (strings.HasSuffix(name, "Id") || strings.HasSuffix(name, "ID") || strings.HasSuffix(name, "_id")) {
			rank = len(idNames)
		}
		if first = false; rank >= 0 {
			byRank[rank] = idKey{strings.TrimPrefix(keyStep(name, false), "."), m.key.hash}
		}
	}
	return slices.DeleteFunc(byRank, func(id idKey) bool { return id.name == "" })
}

// idsOf returns the hashes of all ids, or nil if one is missing or may be redacted differently on the other side.
func (c *comparison) idsOf(l *list, id idKey) []uint64 {
	ids := make([]uint64, l.len())
	for i := range ids {
		value, ok := l.doc.field(l.at(int32(i)), id.hash)
		if !ok || c.isMasked(l.doc.bytes(value)) {
			return nil
		}
		ids[i] = value.hash
	}
	return ids
}

func allDistinct(hashes []uint64) bool {
	sorted := slices.Clone(hashes)
	slices.Sort(sorted)
	return len(slices.Compact(sorted)) == len(hashes)
}

// pairChangedIDs pairs an entity with the one in its place when little but the id differs.
func pairChangedIDs(a, b *list, partners []int32) {
	taken := takenBy(partners, b.len())
	next := int32(0)
	for i, j := range partners {
		if j == unpaired && int(next) < b.len() && !taken[next] && likeness(a, int32(i), b, next) >= 0.5 {
			j, partners[i], taken[next] = next, next, true
		}
		if j != unpaired {
			next = j + 1
		}
	}
}
