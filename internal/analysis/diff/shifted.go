package diff

import (
	"cmp"
	"slices"
)

// New entities beyond these bounds stay paired by id: so many more on one side, or so many pairs to weigh.
const (
	surplusMost = 64
	weighedMost = 1 << 16
)

// newcomer is an entity that the agreed state lacks.
type newcomer struct {
	index int32
	id    uint64
	// number is the id's value, if it has one, and so tells the order of creation.
	number float64
	label  string
	fields []uint64 // hashed, sorted, and without the id
}

func (x *newcomer) equalFields(y *newcomer) (count int) {
	for a, b := x.fields, y.fields; len(a) > 0 && len(b) > 0; {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			count, a, b = count+1, a[1:], b[1:]
		}
	}
	return count
}

// pairShifted pairs new entities in the order in which they were made, leaving out those that one side
// made besides. That suits ids that an extra entity shifted, along with the random stream. It returns
// the pairing and our renumbered indexes if that explains more than byID and no less than best; else nil.
func (c *comparison) pairShifted(a, b *list, id *idKey, byID, best []int32) (partners, renumbered []int32) {
	if !id.issued || c.agreedValue() == nil {
		return nil, nil
	}
	ourNew, theirNew := c.notAgreed(a, id), c.notAgreed(b, id)
	fewer, surplus := min(len(ourNew), len(theirNew)), max(len(ourNew)-len(theirNew), len(theirNew)-len(ourNew))
	if fewer == 0 || surplus > surplusMost || fewer*(surplus+1) > weighedMost {
		return nil, nil
	}
	ours, theirs := c.newcomers(a, ourNew, id), c.newcomers(b, theirNew, id)
	partners = slices.Clone(byID)
	for _, i := range ourNew {
		partners[i] = unpaired
	}
	// The shorter side always goes first, so that both sides find the same pairs.
	if len(ours) <= len(theirs) {
		for k, other := range align(ours, theirs) {
			partners[ours[k].index] = theirs[other].index
		}
	} else {
		for k, other := range align(theirs, ours) {
			partners[ours[other].index] = theirs[k].index
		}
	}
	plain := slices.Clone(byID)
	c.pairChangedIDs(a, b, id, plain)
	shifted, toMatch := fitOf(ours, theirs, partners), fitOf(ours, theirs, best)
	if !shifted.explainsMore(fitOf(ours, theirs, plain)) || shifted.equal < toMatch.equal || toMatch.identical == fewer {
		return nil, nil
	}
	for _, i := range ourNew {
		if j := partners[i]; j != unpaired && a.ids[i] != b.ids[j] {
			renumbered = append(renumbered, i)
		}
	}
	return partners, renumbered
}

// newcomers returns them in the order of their ids, or of the list if those are no numbers.
func (c *comparison) newcomers(l *list, indexes []int32, id *idKey) []newcomer {
	found, types := make([]newcomer, len(indexes)), c.here().types.element()
	for k, i := range indexes {
		n := newcomer{index: i, id: l.ids[i], label: l.doc.labelOf(l.at(i), types).text}
		if text := l.idText(i, id); isNumber(text) {
			n.number = parseFloat(text)
		}
		for m := range l.doc.members(l.at(i)) {
			if len(n.fields) == likenessFields {
				break
			} else if m.key.hash != id.hash {
				n.fields = append(n.fields, c.blurredMember(l.doc, m, types, 0))
			}
		}
		slices.Sort(n.fields)
		found[k] = n
	}
	slices.SortStableFunc(found, func(x, y newcomer) int { return cmp.Compare(x.number, y.number) })
	return found
}

// align gives each of few its place in many, in order, so that most have
// the same label, then the most fields are equal, then most keep their ids.
func align(few, many []newcomer) []int {
	const fieldWeight = weighedMost + 1
	const labelWeight = fieldWeight * (likenessFields + 1)
	// totals[i*width+k] is the best for few[:i], with at most k of many left out.
	width := len(many) - len(few) + 1
	totals := make([]int64, (len(few)+1)*width)
	for i := range few {
		for k := range width {
			x, y := &few[i], &many[i+k]
			total := totals[i*width+k] + fieldWeight*int64(x.equalFields(y))
			if x.label == y.label {
				total += labelWeight
			}
			if x.id == y.id {
				total++
			}
			if k > 0 {
				total = max(total, totals[(i+1)*width+k-1])
			}
			totals[(i+1)*width+k] = total
		}
	}
	places, k := make([]int, len(few)), width-1
	for i := len(few); i > 0; i-- {
		for k > 0 && totals[i*width+k] == totals[i*width+k-1] {
			k--
		}
		places[i-1] = i - 1 + k
	}
	return places
}

// fit is how well a pairing suits the new entities.
type fit struct {
	// These count pairs: all, those whose fields are all equal, and those with one label or with two.
	pairs, identical, sameLabel, otherLabel int
	// These count their fields.
	equal, differing int
}

func fitOf(ours, theirs []newcomer, partners []int32) (f fit) {
	byIndex := make(map[int32]*newcomer, len(theirs))
	for k := range theirs {
		byIndex[theirs[k].index] = &theirs[k]
	}
	for k := range ours {
		x, y := &ours[k], byIndex[partners[ours[k].index]]
		if y == nil {
			continue
		}
		equal := x.equalFields(y)
		differing := max(len(x.fields), len(y.fields)) - equal
		if f.pairs, f.equal, f.differing = f.pairs+1, f.equal+equal, f.differing+differing; differing == 0 {
			f.identical++
		}
		if x.label != y.label {
			f.otherLabel++
		} else if x.label != "" {
			f.sameLabel++
		}
	}
	return f
}

// explainsMore asks for more than a few equal fields, which the best of many pairings has by chance.
func (f fit) explainsMore(than fit) bool {
	gain := f.equal - than.equal
	switch {
	case gain < 0 || f.identical < than.identical || f.otherLabel > than.otherLabel:
		return false
	case f.sameLabel > than.sameLabel:
		return true
	}
	return gain > 0 && f.equal >= f.differing && (f.pairs > than.pairs || gain > 1 && 2*gain > than.differing)
}
