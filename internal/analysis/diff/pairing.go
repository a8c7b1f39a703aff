package diff

import (
	"cmp"
	"iter"
	"slices"
)

// A pairing gives, for each of our elements, the index of its partner on their side.
const unpaired = -1

const (
	// Leftover elements are tried against this many others.
	likenessLookahead = 8
	likenessFields    = 64
)

func inOrder(ours, theirs int) []int32 {
	partners := make([]int32, ours)
	for i := range partners {
		partners[i] = int32(i)
		if i >= theirs {
			partners[i] = unpaired
		}
	}
	return partners
}

func takenBy(partners []int32, theirs int) []bool {
	taken := make([]bool, theirs)
	for _, j := range partners {
		if j != unpaired {
			taken[j] = true
		}
	}
	return taken
}

func isOrdered(partners []int32) bool {
	last := int32(unpaired)
	for _, j := range partners {
		if j != unpaired && j < last {
			return false
		}
		last = max(last, j)
	}
	return true
}

// pairEqual pairs equal hashes, first with first, and counts the distinct ones in b.
func pairEqual(a, b []uint64) (partners []int32, distinct int) {
	table, next := hashTable{hashes: b, slots: make([]int32, 16)}, make([]int32, len(b))
	for j, hash := range slices.Backward(b) {
		slot := table.claim(hash)
		next[j], *slot = *slot, int32(j)+1
	}
	partners = make([]int32, len(a))
	for i, hash := range a {
		partners[i] = unpaired
		if slot := table.find(hash); *slot > 0 {
			partners[i] = *slot - 1
			*slot = cmp.Or(next[*slot-1], -*slot)
		}
	}
	return partners, table.used
}

// hashTable finds hashes in a list in far less memory than a map. A slot holds
// 0, or an index plus one, which is negated once its hash is used up.
type hashTable struct {
	hashes []uint64
	slots  []int32
	used   int
}

func (t *hashTable) hashIn(slot int32) uint64 { return t.hashes[max(slot, -slot)-1] }

func (t *hashTable) find(hash uint64) *int32 {
	mask := uint64(len(t.slots) - 1)
	at := hash & mask
	for t.slots[at] != 0 && t.hashIn(t.slots[at]) != hash {
		at = (at + 1) & mask
	}
	return &t.slots[at]
}

// claim is find for a slot that the caller is going to fill.
func (t *hashTable) claim(hash uint64) *int32 {
	if old := t.slots; 2*t.used >= len(old) {
		t.slots = make([]int32, 4*len(old))
		for _, slot := range old {
			if slot != 0 {
				*t.find(t.hashIn(slot)) = slot
			}
		}
	}
	slot := t.find(hash)
	if *slot == 0 {
		t.used++
	}
	return slot
}

// pairByContent picks the reading that takes the fewest lines: elements changed
// in place, elements added and removed, or elements in another order.
func pairByContent(a, b *list) []int32 {
	inPlace := max(a.len(), b.len())
	for i := range min(a.len(), b.len()) {
		if a.hashes[i] == b.hashes[i] {
			inPlace--
		}
	}
	if inPlace <= 1 || a.len() == 0 || b.len() == 0 {
		return inOrder(a.len(), b.len())
	}
	entities := isContainer(a.doc.text[a.starts[0]:])
	if a.len() == b.len() && contentSum(a.hashes) == contentSum(b.hashes) {
		if !entities && 4*inPlace <= a.len() && b.mostlyDuplicates() {
			return inOrder(a.len(), b.len()) // a piece on another cell of a grid
		}
		partners, _ := pairEqual(a.hashes, b.hashes)
		return partners
	}
	var best []int32
	toBeat := inPlace
	if entities && a.len() != b.len() {
		toBeat++ // in as many lines, pairing by likeness says more than pairing by place
	} else if !entities && a.len() == b.len() {
		// Numbers in a vector or a grid match by chance, so a shift must explain much more.
		toBeat = (inPlace + 1) / 2
	}
	consider := func(partners []int32) {
		if lines := linesFor(a, b, partners); lines < toBeat {
			best, toBeat = partners, lines
		}
	}
	if partners := shortestEdit(a.hashes, b.hashes); partners != nil {
		pairGaps(a, b, partners)
		consider(partners)
	}
	if toBeat > 2 {
		if partners := pairMoved(a, b); partners != nil {
			consider(partners)
		}
	}
	if best == nil && entities && a.len() != b.len() {
		// So many changed that only likeness can tell which are the extra ones.
		best = inOrder(a.len(), 0)
		pairGaps(a, b, best)
	}
	if best == nil {
		return inOrder(a.len(), b.len())
	}
	return best
}

func contentSum(hashes []uint64) (sum uint64) {
	for _, hash := range hashes {
		sum += hash
	}
	return sum
}

func linesFor(a, b *list, partners []int32) int {
	lines := b.len()
	for i, j := range partners {
		if j == unpaired {
			lines++
		} else if a.hashes[i] == b.hashes[j] {
			lines--
		}
	}
	if !isOrdered(partners) {
		lines++
	}
	return lines
}

func (l *list) mostlyDuplicates() bool {
	sample := l.hashes[:min(l.len(), 256)]
	return 2*len(slices.Compact(slices.Sorted(slices.Values(sample)))) < len(sample)
}

// pairMoved pairs equal elements wherever they stand. It returns nil if most
// elements are duplicates, as in a grid, where that would prove nothing.
func pairMoved(a, b *list) []int32 {
	if b.mostlyDuplicates() {
		return nil
	}
	partners, _ := pairEqual(a.hashes, b.hashes)
	if isOrdered(partners) {
		pairGaps(a, b, partners)
		return partners
	}
	var ours, theirs []int32
	for i, j := range partners {
		if j == unpaired {
			ours = append(ours, int32(i))
		}
	}
	for j, taken := range takenBy(partners, b.len()) {
		if !taken {
			theirs = append(theirs, int32(j))
		}
	}
	for _, i := range ours {
		if len(theirs) == 0 {
			break
		}
		found := likest(min(len(theirs), likenessLookahead), func(k int) float64 { return likeness(a, i, b, theirs[k]) })
		if len(ours) > 1 && len(ours) != len(theirs) && likeness(a, i, b, theirs[found]) < 0.5 {
			continue
		}
		partners[i] = theirs[found]
		copy(theirs[1:], theirs[:found])
		theirs = theirs[1:]
	}
	return partners
}

// likest returns the first of n candidates with the highest score.
func likest(n int, score func(int) float64) int {
	best, highest := 0, -1.0
	for k := 0; k < n && n > 1; k++ {
		if s := score(k); s > highest {
			best, highest = k, s
		}
	}
	return best
}

// gap is the elements of both sides that lie between the same two pairs.
type gap struct{ i, ourEnd, j, theirEnd int32 }

// gapsOf yields the gaps of an ordered pairing in which both sides have elements. The caller may pair those.
func gapsOf(partners []int32, theirs int) iter.Seq[gap] {
	return func(yield func(gap) bool) {
		var g gap
		for i := range int32(len(partners)) + 1 {
			if g.ourEnd, g.theirEnd = i, int32(theirs); int(i) < len(partners) {
				g.theirEnd = partners[i]
			}
			if g.theirEnd == unpaired {
				continue
			}
			if g.i < g.ourEnd && g.j < g.theirEnd && !yield(g) {
				return
			}
			g.i, g.j = i+1, g.theirEnd+1
		}
	}
}

func pairGaps(a, b *list, partners []int32) {
	pairGapsBy(partners, b.len(), func(i, j int32) float64 { return likeness(a, i, b, j) })
}

// pairGapsBy pairs the elements of each gap. The side that has more leaves out the least alike.
func pairGapsBy(partners []int32, theirs int, likeness func(i, j int32) float64) {
	for g := range gapsOf(partners, theirs) {
		for i, j := g.i, g.j; i < g.ourEnd && j < g.theirEnd; i, j = i+1, j+1 {
			if surplus := int((g.ourEnd - i) - (g.theirEnd - j)); surplus > 0 {
				i += int32(likest(1+min(surplus, likenessLookahead), func(k int) float64 { return likeness(i+int32(k), j) }))
			} else {
				j += int32(likest(1+min(-surplus, likenessLookahead), func(k int) float64 { return likeness(i, j+int32(k)) }))
			}
			partners[i] = j
		}
	}
}

// likeness is the share of their first fields that two containers have in common.
func likeness(a *list, i int32, b *list, j int32) float64 {
	var ourRoom, theirRoom [likenessFields]uint64
	ours, theirs := a.fieldHashes(i, ourRoom[:0]), b.fieldHashes(j, theirRoom[:0])
	shared := 0
	for _, hash := range ours {
		if slices.Contains(theirs, hash) {
			shared++
		}
	}
	return float64(shared) / float64(max(len(ours), len(theirs), 1))
}

func (l *list) fieldHashes(i int32, hashes []uint64) []uint64 {
	switch l.doc.text[l.starts[i]] {
	case '{':
		for m := range l.doc.members(l.at(i)) {
			if hashes = append(hashes, mix(m.key.hash, m.value.hash)); len(hashes) == likenessFields {
				break
			}
		}
	case '[':
		for element := range l.doc.elements(l.at(i)) {
			if hashes = append(hashes, mix(uint64(len(hashes)), element.hash)); len(hashes) == likenessFields {
				break
			}
		}
	}
	return hashes
}
