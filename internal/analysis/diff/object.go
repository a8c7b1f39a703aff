package diff

import (
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/redact"
)

const (
	// maskedLookahead bounds the search for the partner of a redacted key.
	maskedLookahead = 64
	// Up to this many top-level keys name a state's sections, whatever they look like.
	sectionsMost = 32
)

func (c *comparison) objects(ours, theirs node) {
	var ourRoom, theirRoom [16]member
	a, b := c.appendMembers(ourRoom[:0], c.ours, ours), c.appendMembers(theirRoom[:0], c.theirs, theirs)
	partners := pairByKey(a, b)
	c.pairMaskedKeys(a, b, partners)
	keyedByID := (len(c.trail) > 1 || max(len(a), len(b)) > sectionsMost) && (c.ours.keyedByID(a) || c.theirs.keyedByID(b))
	var table pairing
	if keyedByID {
		table = c.renumberTable(a, b, partners)
	}
	taken := takenBy(partners, len(b))
	maskedPairs := 0
	for i, j := range partners {
		if j != unpaired && a[i].key.hash != b[j].key.hash {
			maskedPairs++
		}
	}

	for i, m := range a {
		if partners[i] == unpaired {
			c.enterMember(c.ours, m, keyedByID)
			c.onlyOne(c.ours, m.value)
			c.leave()
			continue
		}
		other := b[partners[i]]
		if table.isRenumbered(int32(i)) {
			c.enterMember(c.ours, m, keyedByID)
			id, _ := c.ours.field(m.value, table.id.hash)
			c.here().element.explained[0] = id.start
			c.values(m.value, other.value)
			c.leave()
			continue
		}
		masked := m.key.hash != other.key.hash || c.distrustMasks && c.isMasked(c.ours.bytes(m.key))
		if c.same(m.value, other.value.hash) && !masked || slices.Contains(c.here().element.explained[:], m.value.start) {
			continue
		}
		if m.key.hash != other.key.hash && maskedPairs == 1 && !keyedByID {
			c.enterField(m, other)
		} else {
			c.enterMember(c.ours, m, keyedByID || masked)
		}
		if masked {
			c.hide()
		}
		c.values(m.value, other.value)
		c.leave()
	}
	for j, m := range b {
		if !taken[j] {
			c.enterMember(c.theirs, m, keyedByID)
			c.onlyOne(c.theirs, m.value)
			c.leave()
		}
	}
}

func (c *comparison) appendMembers(members []member, d *document, object node) []member {
	skipLocal := len(c.trail) == 1 && !c.options.KeepLocal
	for m := range d.members(object) {
		if !skipLocal || textOf(d.bytes(m.key)) != "local" {
			members = append(members, m)
		}
	}
	return members
}

func pairByKey(a, b []member) []int32 {
	if slices.EqualFunc(a, b, func(x, y member) bool { return x.key.hash == y.key.hash }) {
		return inOrder(len(a), len(b))
	}
	keys := func(members []member) []uint64 {
		hashes := make([]uint64, len(members))
		for i, m := range members {
			hashes[i] = m.key.hash
		}
		return hashes
	}
	partners, _ := pairEqual(keys(a), keys(b))
	return partners
}

// pairMaskedKeys pairs keys that may have been equal before redaction: first
// those whose values are equal too, then the rest in order. Two equal
// placeholders may stand for different names, so they count for no more.
func (c *comparison) pairMaskedKeys(a, b []member, partners []int32) {
	ourMasked := func(m member) bool { return c.isMasked(c.ours.bytes(m.key)) }
	if !slices.ContainsFunc(a, ourMasked) && !slices.ContainsFunc(b, func(m member) bool { return c.isMasked(c.theirs.bytes(m.key)) }) {
		return
	}
	byKey := slices.Clone(partners)
	for i, m := range a {
		if ourMasked(m) {
			partners[i] = unpaired
		}
	}
	taken := takenBy(partners, len(b))
	free := inOrder(len(b), len(b))
	for _, needEqualValue := range []bool{true, false} {
		candidates := slices.DeleteFunc(slices.Clone(free), func(j int32) bool { return taken[j] })
		for i := range a {
			if partners[i] != unpaired {
				continue
			}
			found := slices.IndexFunc(candidates[:min(len(candidates), maskedLookahead)], func(j int32) bool {
				return (!needEqualValue || a[i].value.hash == b[j].value.hash) &&
					redact.MayBeEqual(c.ours.unnumbered(a[i].key), c.theirs.unnumbered(b[j].key), !c.options.OtherKeys)
			})
			if found >= 0 {
				partners[i], taken[candidates[found]] = candidates[found], true
				copy(candidates[1:], candidates[:found])
				candidates = candidates[1:]
			}
		}
	}
	for i, j := range byKey {
		if partners[i] == unpaired && j != unpaired && !taken[j] {
			partners[i], taken[j] = j, true
		}
	}
}

// isMasked reports whether a string hides something that the other side may show or hide differently.
func (c *comparison) isMasked(token []byte) bool {
	return mayHoldPlaceholder(token) && (c.options.OtherKeys || slices.Contains(token, '%')) && redact.HasPlaceholder(textOf(token))
}

// unnumbered returns a key without the "#2" that redaction adds to keep placeholders apart.
func (d *document) unnumbered(key node) string {
	text := textOf(d.bytes(key))
	if stem, ok := strings.CutSuffix(strings.TrimRight(text, "0123456789"), "#"); ok && redact.HasPlaceholder(stem) {
		return stem
	}
	return text
}

// keyedByID guesses from its first members whether an object is a table of
// entities, whose keys are ids, and not a record, whose keys are field names.
func (d *document) keyedByID(members []member) bool {
	members = members[:min(len(members), 8)]
	numbered, alike := len(members) > 0, len(members) > 1
	var firstShape uint64
	for i, m := range members {
		key := d.bytes(m.key)
		numbered = numbered && slices.ContainsFunc(key, func(c byte) bool { return c-'0' <= 9 })
		if !alike {
			continue
		}
		shape, isVector := d.shapeOf(m.value)
		if i == 0 {
			firstShape = shape
		}
		alike = shape == firstShape && !isVector
	}
	// {"x1":…,"y1":…} is a record, {"u_1":…,"u_2":…} and {"orc7":{…}} are tables.
	return alike || numbered && (isContainer(d.bytes(members[0].value)) || d.shareStem(members))
}

// shapeOf hashes an object's first keys. Anything but an object with a key longer than a letter counts as a vector.
func (d *document) shapeOf(object node) (shape uint64, isVector bool) {
	isVector = true
	seen := 0
	for m := range d.members(object) {
		shape += m.key.hash
		isVector = isVector && len(d.bytes(m.key)) <= len(`"x"`)
		if seen++; seen == 32 {
			break
		}
	}
	return shape, isVector
}

func (d *document) shareStem(members []member) bool {
	stem := func(m member) string { return withoutDigits(textOf(d.bytes(m.key))) }
	first := stem(members[0])
	return !slices.ContainsFunc(members[1:], func(m member) bool { return stem(m) != first })
}

// generalKey returns the key without the ids in it.
func generalKey(key string, holdsContainer bool) string {
	hasDigit := strings.ContainsAny(key, "0123456789")
	switch {
	case strings.ContainsAny(key, "%:") && redact.HasPlaceholder(key):
		return anyKey
	case !hasDigit:
		return key
	case strings.Trim(key, "0123456789-,: ") == "", len(key) >= 8 && strings.Trim(key, "0123456789abcdefABCDEFx-{}") == "":
		return anyKey
	case holdsContainer:
		return withoutDigits(key)
	}
	return key
}

// withoutDigits replaces each run of digits with a star.
func withoutDigits(key string) string {
	out := make([]byte, 0, len(key))
	for i := range len(key) {
		if key[i]-'0' > 9 {
			out = append(out, key[i])
		} else if i == 0 || key[i-1]-'0' > 9 {
			out = append(out, '*')
		}
	}
	return string(out)
}
