package diff

import (
	"slices"
	"strings"
)

// renumberTable treats an object of entities as a list, if they repeat their keys as ids: a bare key
// may as well be a place, such as a cell. It records the renumbering, and changes partners to match.
func (c *comparison) renumberTable(ours, theirs []member, partners []int32) (p pairing) {
	if len(ours) == 0 || len(theirs) == 0 || countUnpaired(partners, len(theirs)) == 0 {
		return p
	}
	first := c.ours.valuesOf(ours[:1])
	keys := slices.DeleteFunc(first.idCandidates(typeScope{declared: undeclared}), func(id idKey) bool { return !first.isKeyedBy(ours[:1], &id) })
	if len(keys) == 0 {
		return p
	}
	ourPlaces, theirPlaces := c.unsettled(ours, theirs, partners, &keys[0])
	ours, theirs = pick(ours, ourPlaces), pick(theirs, theirPlaces)
	a, b := c.ours.valuesOf(ours), c.theirs.valuesOf(theirs)
	id, byID := c.pairByID(a, b, keys[:1])
	asByKey := func(j, partner int32) bool {
		return j == unpaired && partner == unpaired || j != unpaired && theirPlaces[j] == partner
	}
	if id == nil || !slices.EqualFunc(byID, pick(partners, ourPlaces), asByKey) || !a.isKeyedBy(ours, id) || !b.isKeyedBy(theirs, id) {
		return p
	}
	p.id, p.partners = id, slices.Clone(byID)
	c.pairNewIDs(a, b, &p, byID)
	// Only the renumbering accounts for a pair with two keys.
	for i, j := range p.partners {
		if j != byID[i] {
			if partners[ourPlaces[i]] = unpaired; p.isRenumbered(int32(i)) {
				partners[ourPlaces[i]] = theirPlaces[j]
			}
		}
	}
	c.recordRenumbered(a, b, &p)
	return pairing{id: id, renumbered: pick(ourPlaces, p.renumbered)}
}

// unsettled leaves out the entities that are equal and not new, which spares reading most
// of a large table again. The first stays, so that a line shows whether it starts there.
func (c *comparison) unsettled(ours, theirs []member, partners []int32, id *idKey) (ourPlaces, theirPlaces []int32) {
	var agreed map[uint64]node
	if c.agreedValue() != nil {
		agreed = c.agreed.childrenOf(c.here(), id)
	}
	settled := make([]bool, len(theirs))
	for i, j := range partners {
		if _, old := agreed[ours[i].key.hash]; i > 0 && j > 0 && ours[i].value.hash == theirs[j].value.hash && (old || agreed == nil) {
			settled[j] = true
		} else {
			ourPlaces = append(ourPlaces, int32(i))
		}
	}
	for j := range theirs {
		if !settled[j] {
			theirPlaces = append(theirPlaces, int32(j))
		}
	}
	return ourPlaces, theirPlaces
}

func pick[T any](items []T, places []int32) []T {
	picked := make([]T, len(places))
	for k, i := range places {
		picked[k] = items[i]
	}
	return picked
}

func (d *document) valuesOf(members []member) *list {
	l := &list{doc: d, starts: make([]int32, len(members)), hashes: make([]uint64, len(members))}
	for i, m := range members {
		l.starts[i], l.hashes[i] = m.value.start, m.value.hash
	}
	return l
}

// isKeyedBy reports whether each key ends in its entity's id, as "unit_7" may.
func (l *list) isKeyedBy(members []member, id *idKey) bool {
	for i, m := range members {
		if !strings.HasSuffix(textOf(l.doc.bytes(m.key)), textOf(l.idText(int32(i), id))) {
			return false
		}
	}
	return true
}
