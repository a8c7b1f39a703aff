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
	a, b := c.ours.valuesOf(ours), c.theirs.valuesOf(theirs)
	id, byID := c.pairByID(a, b, a.idCandidates(typeScope{declared: undeclared}))
	if id == nil || !slices.Equal(byID, partners) || !a.isKeyedBy(ours, id) || !b.isKeyedBy(theirs, id) {
		return p
	}
	p.id, p.partners = id, slices.Clone(byID)
	c.pairNewIDs(a, b, &p, byID)
	// Only the renumbering accounts for a pair with two keys.
	for i, j := range p.partners {
		if partners[i] = j; j != byID[i] && !p.isRenumbered(int32(i)) {
			partners[i] = unpaired
		}
	}
	c.recordRenumbered(a, b, &p)
	return p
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
