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
	room := d.roomFor(n)
	l := &list{doc: d, starts: make([]int32, 0, room), hashes: make([]uint64, 0, room)}
	for element := range d.elements(n) {
		l.starts, l.hashes = append(l.starts, element.start), append(l.hashes, element.hash)
	}
	return l
}

// roomFor counts a list's leading numbers, to spare a long list of them from growing step by step.
func (d *document) roomFor(list node) int {
	count := 1
	for _, c := range d.bytes(list)[1:] {
		if c == '"' || c == '[' || c == '{' {
			break
		}
		if c == ',' {
			count++
		}
	}
	return count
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

	enter := func(i, j int32, l *list, entity node) {
		e := element{ours: i, theirs: j, ourLen: a.len(), theirLen: b.len(), id: id}
		if id != nil {
			value, _ := l.doc.field(entity, id.hash)
			e.idText, e.idHash = l.doc.bytes(value), value.hash
		}
		c.enter(step{element: e}, "[]")
	}
	for index, j := range partners {
		i := int32(index)
		if j != unpaired && a.hashes[i] == b.hashes[j] {
			continue
		}
		entity := a.at(i)
		enter(i, j, a, entity)
		if j == unpaired {
			c.onlyOne(c.ours.bytes(entity), nil)
		} else {
			c.values(entity, b.at(j))
		}
		c.leave()
	}
	for index, taken := range takenBy(partners, b.len()) {
		if j := int32(index); !taken {
			entity := b.at(j)
			enter(unpaired, j, b, entity)
			c.onlyOne(nil, c.theirs.bytes(entity))
			c.leave()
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
