package diff

import (
	"slices"
	"strings"
)

// idKey is the member that identifies the entities of a list.
type idKey struct {
	name string
	hash uint64
	// issued says that the game hands these out, unlike names and slots, which mean something.
	issued bool
}

// names reports whether a path can name an entity by this key, which may be nil, and that value.
func (id *idKey) names(value []byte) bool {
	return id != nil && isPlain(id.name) && !isContainer(value) && len(value) <= shownBytes
}

func (id *idKey) step(value []byte) pathStep {
	return pathStep{kind: byMember, key: id.name, value: textOf(value)}
}

// The keys that identify an entity, the surest first, as plainName writes them.
var (
	issuedNames = []string{"id", "uid", "uuid", "guid", "eid", "entityid", "netid", "instanceid", "objectid", "handle", "serial"}
	idNames     = slices.Concat(issuedNames, []string{"slot", "key", "name"})
)

const indexName = "index"

// pairByID pairs entities by the first id key that is present and unique throughout both lists.
func (c *comparison) pairByID(a, b *list, candidates []idKey) (*idKey, []int32) {
	for _, id := range candidates {
		ours, theirs := c.idsOf(a, id), c.idsOf(b, id)
		if ours == nil || theirs == nil {
			continue
		}
		partners, distinct := pairEqual(ours, theirs)
		if distinct < b.len() || !allDistinct(ours) {
			continue
		}
		a.ids, b.ids = ours, theirs
		return &id, partners
	}
	return nil, nil
}

// idCandidates returns the keys of the first element that may be its id. types is the elements' scope.
func (l *list) idCandidates(types typeScope) []idKey {
	if l.len() == 0 || l.doc.text[l.starts[0]] != '{' {
		return nil
	}
	// A field that is declared an id may be another entity's, so an id by name goes first.
	declared, named := len(issuedNames), len(idNames)
	byRank := make([]idKey, named+3)
	first := true
	for m := range l.doc.members(l.at(0)) {
		name := textOf(l.doc.bytes(m.key))
		plain, rank := plainName(name), -1
		switch known := slices.Index(idNames, plain); {
		case known >= 0 && known < declared:
			rank = known
		case types.member(name).declared.name == TypeID && byRank[declared].name == "":
			rank = declared
		case known >= 0:
			rank = known + 2
		case first && (strings.HasSuffix(name, "Id") || strings.HasSuffix(name, "ID") || strings.HasSuffix(name, "_id")):
			rank = declared + 1 // a leading unitId is the entity's own; a later targetId is another's
		case plain == indexName:
			rank = named + 2
		}
		if first = false; rank >= 0 {
			byRank[rank] = idKey{strings.TrimPrefix(keyStep(name, false), "."), m.key.hash, rank <= declared+1 || plain == indexName}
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

func (l *list) idText(i int32, id *idKey) []byte {
	value, _ := l.doc.field(l.at(i), id.hash)
	return l.doc.bytes(value)
}

func allDistinct(hashes []uint64) bool {
	sorted := slices.Clone(hashes)
	slices.Sort(sorted)
	return len(slices.Compact(sorted)) == len(hashes)
}

// dropPosition finds an index that is merely each element's position. That identifies nothing and
// follows from the order, so it is taken out of the candidates and of the elements' hashes.
func (c *comparison) dropPosition(a, b *list, candidates []idKey) (rest []idKey, position *idKey) {
	last := len(candidates) - 1
	if last < 0 || plainName(candidates[last].name) != indexName {
		return candidates, nil
	}
	key := &candidates[last]
	if (!a.countsFrom(0, key) || !b.countsFrom(0, key)) && (!a.countsFrom(1, key) || !b.countsFrom(1, key)) {
		return candidates, nil
	}
	for _, l := range []*list{a, b} {
		for i := range l.hashes {
			entity := l.at(int32(i))
			index, _ := l.doc.field(entity, key.hash)
			l.hashes[i] = 0
			for m := range l.doc.members(entity) {
				if m.value != index {
					l.hashes[i] += mix(m.key.hash, m.value.hash)
				}
			}
		}
	}
	return candidates[:last], key
}

func (l *list) countsFrom(first uint64, key *idKey) bool {
	for i := range l.starts {
		if n, ok := integerOf(l.idText(int32(i), key)); !ok || n.bits != first+uint64(i) {
			return false
		}
	}
	return true
}

// pairChangedIDs pairs an entity with the one in its place when little but the id differs.
// Both must come first or straight after a pair, so that either side finds the same.
func (c *comparison) pairChangedIDs(a, b *list, id *idKey, partners []int32) {
	taken := takenBy(partners, b.len())
	next := int32(0)
	for index, j := range partners {
		i := int32(index)
		if j == unpaired && next != unpaired && int(next) < b.len() && !taken[next] && likeness(a, i, b, next) >= 0.5 &&
			c.moveOf(a, i) == nil && c.moveOf(b, next) == nil && (!c.wasAgreed(a, i, id) || !c.wasAgreed(b, next, id)) {
			j, partners[i], taken[next] = next, next, true
		}
		if next = j; j != unpaired {
			next++
		}
	}
}

// wasAgreed reports whether the agreed state has an entity of the list that the trail ends in.
func (c *comparison) wasAgreed(l *list, i int32, id *idKey) bool {
	if c.agreedValue() == nil {
		return false
	}
	_, found := c.agreed.childrenOf(c.here(), id)[l.ids[i]]
	return found
}
