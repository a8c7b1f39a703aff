package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/words"
)

const (
	// Numbers below this are too common to be taken for references, unless a name or a type says that they are.
	distinctiveID = 100
	// Among more renumbered ids than this, an ordinary number that is off by as much would pass for one.
	guessedAmong    = 64
	referencesNamed = 3
)

var referenceWords = words.Set{"id", "ids", "uid", "ref", "refs", "handle", "serial", "target", "targets", "owner", "parent", "children", "entity", "entities"}

// renumbering is the entities of one list that are equal but for their ids.
type renumbering struct {
	change     int // in Result.Changes, or -1 if it is not listed
	references int
	patterns   []string
}

// renumberedList is what a later walk must know of a list to tell references to it from other numbers.
type renumberedList struct {
	start  int32
	count  int
	oldIDs map[uint64]node // those of the agreed state
}

// idPair is the hashes of one entity's ids on both sides.
type idPair struct{ ours, theirs uint64 }

// pairRenumbered pairs entities that are equal but for their ids, and returns their indexes on our side.
// Since ids shift, the entities that share one are candidates too.
func (c *comparison) pairRenumbered(a, b *list, id *idKey, partners []int32) []int32 {
	lonely := countUnpaired(partners, b.len())
	if !id.issued || lonely == 0 {
		return nil
	}
	ours, theirs := c.renumberCandidates(a, b, id, partners)
	if len(ours) == 0 || len(theirs) == 0 {
		return nil
	}
	twins, _ := pairEqual(c.blurredHashes(a, ours, id), c.blurredHashes(b, theirs, id))
	trial, holder := slices.Clone(partners), make([]int32, b.len())
	for i, j := range partners {
		if j != unpaired {
			holder[j] = int32(i) + 1
		}
	}
	var renumbered []int32
	for k, twin := range twins {
		if twin == unpaired || partners[ours[k]] == theirs[twin] {
			continue
		}
		i, j := ours[k], theirs[twin]
		if other := holder[j] - 1; other >= 0 && trial[other] == j {
			trial[other] = unpaired
		}
		trial[i], renumbered = j, append(renumbered, i)
	}
	// Entities that match by chance leave their true partners alone.
	if c.pairChangedIDs(a, b, id, trial); len(renumbered) == 0 || countUnpaired(trial, b.len()) > lonely {
		return nil
	}
	copy(partners, trial)
	return renumbered
}

func countUnpaired(partners []int32, theirs int) int {
	count := len(partners) + theirs
	for _, j := range partners {
		if j != unpaired {
			count -= 2
		}
	}
	return count
}

// notAgreed returns the entities that are known neither to be old nor to have moved.
func (c *comparison) notAgreed(l *list, id *idKey) (indexes []int32) {
	for i := range int32(l.len()) {
		if c.moveOf(l, i) == nil && !c.wasAgreed(l, i, id) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// renumberCandidates returns the entities of each side that are not known to be old, and that differ.
func (c *comparison) renumberCandidates(a, b *list, id *idKey, partners []int32) (ours, theirs []int32) {
	// If both sides made as many, even equal ones may have each other's ids.
	if ours, theirs = c.notAgreed(a, id), c.notAgreed(b, id); c.agreedValue() == nil || len(ours) != len(theirs) {
		equal := make([]bool, b.len())
		ours = slices.DeleteFunc(ours, func(i int32) bool {
			j := partners[i]
			if j != unpaired {
				equal[j] = a.hashes[i] == b.hashes[j]
			}
			return j != unpaired && equal[j]
		})
		theirs = slices.DeleteFunc(theirs, func(j int32) bool { return equal[j] })
	}
	if !c.surveyed && len(ours) > 0 && len(theirs) > 0 {
		c.doubtedLists++
		for _, i := range ours {
			c.doubtedIDs[a.ids[i]] = true
		}
		for _, j := range theirs {
			c.doubtedIDs[b.ids[j]] = true
		}
	}
	return ours, theirs
}

// blurredHashes hashes entities without their ids, and without what may refer to a renumbered one.
func (c *comparison) blurredHashes(l *list, indexes []int32, id *idKey) []uint64 {
	hashes, types := make([]uint64, len(indexes)), c.here().types.element()
	for k, i := range indexes {
		for m := range l.doc.members(l.at(i)) {
			if m.key.hash != id.hash {
				hashes[k] += c.blurredMember(l.doc, m, types, 0)
			}
		}
		if hashes[k] == 0 {
			hashes[k] = l.ids[i] // with nothing but an id, it is like no other
		}
	}
	return hashes
}

func (c *comparison) blurredMember(d *document, m member, types typeScope, depth int) uint64 {
	name := textOf(d.bytes(m.key))
	return mix(m.key.hash, c.blurred(d, m.value, name, types.member(name), depth+1))
}

func (c *comparison) blurred(d *document, n node, name string, types typeScope, depth int) (sum uint64) {
	const deepest = 4 // lists within this one read their part again
	switch value := d.bytes(n); {
	case !isContainer(value) && c.doubtedIDs[n.hash] && mayRefer(value, name, types.declared):
		return 0
	case !isContainer(value) || depth > deepest:
		return n.hash
	}
	for m := range d.members(n) {
		sum += c.blurredMember(d, m, types, depth)
	}
	for element := range d.elements(n) {
		sum = mix(sum, c.blurred(d, element, name, types.element(), depth+1))
	}
	return sum
}

// mayRefer reports whether a value that equals an id is likely to be one.
func mayRefer(value []byte, name string, t *fieldType) bool {
	return t == undeclared && isNumber(value) && parseFloat(value) >= distinctiveID || refers(value, name, t)
}

// refers is mayRefer without the guess from a number's size.
func refers(value []byte, name string, t *fieldType) bool {
	if t != undeclared {
		return t.name == TypeID
	}
	return !isNumber(value) || referenceWords.In(name)
}

// recordRenumbered records one change for all of a list's renumbered entities.
func (c *comparison) recordRenumbered(a, b *list, p *pairing) {
	id, partners, ours := p.id, p.partners, p.renumbered
	if len(ours) == 0 {
		return
	}
	theirs, list := make([]int32, len(ours)), &renumberedList{start: a.starts[0], count: len(ours)}
	if c.agreedValue() != nil {
		list.oldIDs = c.agreed.childrenOf(c.here(), id)
	}
	for k, i := range ours {
		theirs[k] = partners[i]
		c.foundIDs[idPair{a.ids[i], b.ids[theirs[k]]}] = list
	}
	r := c.renumberingOf(a.starts[0])
	change := c.record(Exact, Renumbered)
	if change == nil {
		return
	}
	r.change = len(c.result.Changes) - 1
	change.Ours, change.Theirs, change.Agreed = a.showOrder(ours, id), b.showOrder(theirs, id), ""
	change.New = change.New || c.agreedValue() != nil
	types := c.here().types.element()
	if change.Entity = a.doc.labelOf(a.at(ours[0]), types).text; slices.ContainsFunc(ours, func(i int32) bool { return a.doc.labelOf(a.at(i), types).text != change.Entity }) {
		change.Entity = ""
	}
	what := counted(len(ours), "entity", "entities")
	if change.New {
		what = counted(len(ours), "new entity", "new entities")
	}
	note := what + ", equal but for " + id.name
	if p.shifted {
		note = what + ", alike and with another " + id.name
	}
	if change.Offset = offsetOf(a, b, id, ours, theirs); change.Offset > 0 {
		note += fmt.Sprintf(", which is %d higher on their side", change.Offset)
	} else if change.Offset < 0 {
		note += fmt.Sprintf(", which is %d lower on their side", -change.Offset)
	}
	change.Notes = slices.Insert(change.Notes, 0, note)
}

// offsetOf returns by how much all their ids exceed ours, or 0 if that varies.
func offsetOf(a, b *list, id *idKey, ours, theirs []int32) (offset int64) {
	for k := range ours {
		x, y, ok := integersOf(a.idText(ours[k], id), b.idText(theirs[k], id))
		if !ok || apart(x, y) > 1<<52 || k > 0 && offset != int64(y.bits-x.bits) {
			return 0
		}
		offset = int64(y.bits - x.bits)
	}
	return offset
}

func (c *comparison) renumberingOf(list int32) *renumbering {
	if c.renumberings[list] == nil {
		c.renumberings[list] = &renumbering{change: -1}
	}
	return c.renumberings[list]
}

func (c *comparison) noteDiffering(ours, theirs uint64) {
	if c.result.Total <= foldedMost {
		c.differing = append(c.differing, idPair{ours, theirs})
	}
}

// noteFirstDiffering notes the pair that sameReferences would look up first.
func (c *comparison) noteFirstDiffering(a, b *list) {
	for i := range min(a.len(), b.len()) {
		if a.hashes[i] != b.hashes[i] {
			c.noteDiffering(a.hashes[i], b.hashes[i])
			return
		}
	}
}

// foldReference counts two values with their entity's renumbering, if they are its ids.
func (c *comparison) foldReference(ours, theirs node) bool {
	list, found := c.knownIDs[idPair{ours.hash, theirs.hash}]
	if !found || c.atOwnID() || !mayRefer(c.ours.bytes(ours), c.fieldName(), c.fieldType()) {
		return false
	}
	// A value that was there before the entity is no reference to it.
	if c.agreedValue() != nil && (c.here().agreed.hash == ours.hash || c.here().agreed.hash == theirs.hash) {
		return false
	}
	if !refers(c.ours.bytes(ours), c.fieldName(), c.fieldType()) && (list.count > guessedAmong || c.heldAmount(list)) {
		return false
	}
	r, pattern := c.renumberingOf(list.start), orRoot(c.here().pattern.path)
	if r.references++; len(r.patterns) <= referencesNamed && !slices.Contains(r.patterns, pattern) {
		r.patterns = append(r.patterns, pattern)
	}
	return true
}

// atOwnID reports whether the field is what its entity is paired by, and so refers to no other.
func (c *comparison) atOwnID() bool {
	id := c.trail[max(len(c.trail)-2, 0)].element.id
	return id != nil && id.hash == c.here().keyHash
}

// heldAmount reports whether the field's agreed value is a number that is neither "none" nor an id of the list.
func (c *comparison) heldAmount(list *renumberedList) bool {
	if agreed, known := c.agreedNumber(); !known || agreed == 0 || agreed == -1 {
		return false
	}
	_, isID := list.oldIDs[c.here().agreed.hash]
	return !isID
}

// sameReferences reports whether two lists differ only in that they hold renumbered ids.
func (c *comparison) sameReferences(a, b *list) bool {
	return len(c.knownIDs) > 0 && slices.EqualFunc(a.hashes, b.hashes, func(ours, theirs uint64) bool {
		_, found := c.knownIDs[idPair{ours, theirs}]
		return found || ours == theirs
	})
}

// noteReferences names the fields that were folded into each renumbering.
func (c *comparison) noteReferences() {
	for _, r := range c.renumberings {
		if r.change < 0 || r.references == 0 {
			continue
		}
		if len(r.patterns) > referencesNamed {
			r.patterns[referencesNamed] = ellipsis
		}
		change := &c.result.Changes[r.change]
		change.Notes = slices.Insert(change.Notes, 1, fmt.Sprintf("likewise %s in %s", counted(r.references, "reference", "references"), strings.Join(r.patterns, ", ")))
	}
}
