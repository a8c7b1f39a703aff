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
	ids    []uint64 // their hashes, once the list is paired by them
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

// pairing is how the elements of two lists correspond.
type pairing struct {
	partners     []int32
	id, position *idKey
	renumbered   []int32 // indexes of ours, rising
	// shifted says that those may differ in more than their ids, and inStep that by id the order is the same.
	shifted, inStep bool
}

func (c *comparison) pair(a, b *list) (p pairing) {
	sample := a
	if a.len() == 0 {
		sample = b
	}
	var candidates []idKey
	candidates, p.position = c.dropPosition(a, b, sample.idCandidates(c.here().types.element()))
	p.id, p.partners = c.pairByID(a, b, candidates)
	switch {
	case p.id == nil && c.sameReferences(a, b):
		p.partners = inOrder(a.len(), b.len())
	case p.id == nil:
		c.noteFirstDiffering(a, b)
		p.partners = pairByContent(a, b)
		c.collectStrays(a, b, nil, p.partners, nil, nil)
	case countUnpaired(p.partners, b.len()) > 0:
		byID := slices.Clone(p.partners)
		c.pairNewIDs(a, b, &p, byID)
		c.collectStrays(a, b, p.id, byID, p.partners, p.renumbered)
		c.pairChangedIDs(a, b, p.id, p.partners)
	}
	c.unpairMoved(a, b, p.partners)
	return p
}

// pairNewIDs improves on a pairing by id where the sides gave the same entities other ids.
func (c *comparison) pairNewIDs(a, b *list, p *pairing, byID []int32) {
	p.renumbered = c.pairRenumbered(a, b, p.id, p.partners)
	if partners, renumbered := c.pairShifted(a, b, p.id, byID, p.partners); partners != nil {
		p.partners, p.renumbered, p.shifted, p.inStep = partners, renumbered, true, isOrdered(byID)
	}
}

func (p *pairing) isRenumbered(i int32) bool {
	_, found := slices.BinarySearch(p.renumbered, i)
	return found
}

type listPair struct {
	a, b    *list
	pairing pairing
}

// pairedLists reads and pairs two lists. The walk for references reuses those that are renumbered.
func (c *comparison) pairedLists(ours, theirs node) (a, b *list, p pairing) {
	starts := [2]int32{ours.start, theirs.start}
	if known, found := c.listPairs[starts]; found && c.knownIDs != nil {
		return known.a, known.b, known.pairing
	}
	a, b = c.ours.list(ours), c.theirs.list(theirs)
	if p = c.pair(a, b); len(p.renumbered) > 0 {
		c.listPairs[starts] = listPair{a, b, p}
	} else {
		delete(c.listPairs, starts)
	}
	return a, b, p
}

func (c *comparison) lists(ours, theirs node) {
	a, b, p := c.pairedLists(ours, theirs)
	// In a pool, an extra entity pushes the later ones into other gaps, which is no reordering.
	if !p.inStep {
		c.reordering(a, b, p.id, p.partners)
	}
	c.recordRenumbered(a, b, &p)

	// One step serves all elements, of which millions may differ.
	c.enter(step{element: element{ourLen: a.len(), theirLen: b.len(), id: p.id, ourList: a}}, "[]")
	defer c.leave()
	for index, j := range p.partners {
		i := int32(index)
		if j != unpaired && a.hashes[i] == b.hashes[j] && (!c.distrustMasks || c.same(a.at(i), b.hashes[j])) {
			continue
		}
		entity := a.at(i)
		c.atElement(&p, i, j, a.doc, entity)
		if j != unpaired {
			c.values(entity, b.at(j))
		} else if move := c.moveOf(a, i); move != nil {
			c.recordMove(move)
		} else {
			c.onlyOne(c.ours, entity)
		}
	}
	for index, taken := range takenBy(p.partners, b.len()) {
		if taken {
			continue
		}
		j := int32(index)
		entity := b.at(j)
		c.atElement(&p, unpaired, j, b.doc, entity)
		if move := c.moveOf(b, j); move != nil {
			c.recordMove(move)
		} else {
			c.onlyOne(c.theirs, entity)
		}
	}
}

// atElement moves the trail's last step to another element.
func (c *comparison) atElement(p *pairing, i, j int32, d *document, entity node) {
	s := c.here()
	e := &s.element
	e.ours, e.theirs, e.explained, s.doc, s.value = i, j, [2]int32{}, d, entity
	if s.lookedUp || s.labelled {
		s.lookup = lookup{}
	}
	if p.id != nil {
		value, _ := d.field(entity, p.id.hash)
		e.idText, e.idHash = d.bytes(value), value.hash
		if p.isRenumbered(i) {
			e.explained[0] = value.start
		}
	}
	if p.position != nil {
		value, _ := d.field(entity, p.position.hash)
		e.explained[1] = value.start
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
