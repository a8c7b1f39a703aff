package diff

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/internal/laxjson"
)

const (
	suggestionsMost = 5
	// The search for a name elsewhere in a state looks at this many values.
	suggestionWork = 10_000
)

// cursor is a value that a path has led to.
type cursor struct {
	doc   *document
	node  node
	types typeScope
}

// follow takes as many of a path's steps as a state allows, and returns the place before each and after the last.
func (p Path) follow(state []byte, types FieldTypes) ([]cursor, error) {
	d, err := parse(state)
	if err != nil {
		return nil, err
	}
	places := []cursor{{d, d.root, types.scope()}}
	for i, s := range p {
		next, found := places[i].step(s)
		if !found {
			break
		}
		places = append(places, next)
	}
	return places, nil
}

func (c cursor) text() []byte { return c.doc.bytes(c.node) }

func (c cursor) step(s pathStep) (cursor, bool) {
	if c.text()[0] == '"' {
		return c.stepIntoBytes(s)
	}
	if s.kind == byKey {
		for m := range c.doc.members(c.node) {
			if textOf(c.doc.bytes(m.key)) == s.key {
				return cursor{c.doc, m.value, c.types.member(s.key)}, true
			}
		}
		return c, false
	}
	index := 0
	for element := range c.doc.elements(c.node) {
		next := cursor{c.doc, element, c.types.element()}
		if s.kind == byIndex && index == s.index || s.kind == byMember && next.has(s.key, s.value) {
			return next, true
		}
		index++
	}
	return c, false
}

// has reports whether an object's member is a string with that text, or a scalar of that value.
func (c cursor) has(key, value string) bool {
	member, found := c.step(pathStep{key: key})
	if !found || isContainer(member.text()) {
		return false
	}
	if text := textOf(member.text()); text == value || member.text()[0] == '"' {
		return text == value
	}
	hash, err := laxjson.HashValue([]byte(value))
	return err == nil && hash == member.node.hash
}

// stepIntoBytes picks a byte by its offset, or a range by its name in the layout.
func (c cursor) stepIntoBytes(s pathStep) (cursor, bool) {
	offset, size := s.index, 1
	if s.kind != byIndex {
		layout := c.types.declared.layout
		i := slices.IndexFunc(layout, func(r Range) bool { return r.Name == s.key })
		if s.kind != byKey || i < 0 {
			return c, false
		}
		offset, size = layout[i].Offset, layout[i].Size
	}
	text := textOf(c.text())
	block, _, _ := (&fieldType{name: TypeBytes}).asBytes(text, text)
	if offset > len(block)-size || c.types.declared.name != TypeBytes && hex.EncodeToString(block) != strings.ToLower(text) {
		return c, false
	}
	d, _ := parse([]byte(strconv.Quote(hex.EncodeToString(block[offset : offset+size]))))
	return cursor{d, d.root, typeScope{declared: undeclared}}, true
}

// pinned returns the path with ids in place of indexes, where the lists of a state have ids. ok is false if the state lacks the path.
func (p Path) pinned(state []byte, types FieldTypes) (pinned Path, ok bool) {
	places, _ := p.follow(state, types)
	if len(places) <= len(p) {
		return nil, false
	}
	pinned = slices.Clone(p)
	var c comparison
	for i, s := range p {
		if s.kind != byIndex {
			continue
		}
		l := places[i].doc.list(places[i].node)
		candidates, _ := c.dropPosition(l, l, l.idCandidates(places[i].types.element()))
		if id, _ := c.pairByID(l, l, candidates); id != nil {
			if value := l.idText(int32(s.index), id); id.names(value) {
				pinned[i] = id.step(value)
			}
		}
	}
	return pinned, true
}

// whyNot says why the step after the places cannot be taken, and what could be meant.
func (p Path) whyNot(places []cursor) error {
	done := len(places) - 1
	at, s, here := places[done], p[done], p[:done].String()
	if done == 0 {
		here = "the state"
	}
	l := at.doc.list(at.node)
	switch isList := at.text()[0] == '['; {
	case isList && s.kind == byIndex:
		return fmt.Errorf("%s has %s, counted from 0", here, counted(l.len(), "element", "elements"))
	case isList && s.kind == byMember:
		var values []string
		for i := 0; i < l.len() && len(values) < suggestionsMost; i++ {
			if member, found := (cursor{at.doc, l.at(int32(i)), at.types}).step(pathStep{key: s.key}); found {
				values = append(values, Show(member.text()))
			}
		}
		if len(values) == 0 {
			return fmt.Errorf("no element of %s has a field %q", here, s.key)
		}
		return fmt.Errorf("%s has no such element; the first have the %s %s", here, keyStep(s.key, true), strings.Join(values, ", "))
	case isList:
		return fmt.Errorf("%s is a list: try %s", here, slices.Concat(p[:done], Path{{kind: byIndex}}, p[done:]))
	case at.text()[0] != '{':
		return fmt.Errorf("%s is %s, with no %s in it", here, typeName(at.text()), p[done:done+1])
	}
	return fmt.Errorf("%s has no %s%s", here, p[done:done+1], p.suggest(at, done))
}

// suggest names the paths with a like name in place of a step, or else with that name further in, or else what is there.
func (p Path) suggest(at cursor, step int) string {
	wanted := plainName(p[step].key)
	var near, all []string
	for m := range at.doc.members(at.node) {
		key := textOf(at.doc.bytes(m.key))
		if len(near) < suggestionsMost && isNear(plainName(key), wanted) {
			near = append(near, slices.Concat(p[:step], Path{{key: key}}, p[step+1:]).String())
		}
		if len(all) <= 4*suggestionsMost {
			all = append(all, keyStep(key, true))
		}
	}
	work := suggestionWork
	if further := at.doc.search(at.node, wanted, &work); len(near) == 0 && further != nil {
		near = append(near, slices.Concat(p[:step], further, p[step+1:]).String())
	}
	if len(near) > 0 {
		return "; try " + strings.Join(near, " or ")
	}
	if len(all) > 4*suggestionsMost {
		all[len(all)-1] = ellipsis
	}
	return "; it has " + cmp.Or(strings.Join(all, ", "), "no fields")
}

// search returns the way to a member with a name, through the first element of each list.
func (d *document) search(n node, name string, work *int) Path {
	for first := range d.elements(n) {
		if rest := d.search(first, name, work); rest != nil {
			return slices.Concat(Path{{kind: byIndex}}, rest)
		}
		break
	}
	for m := range d.members(n) {
		key := textOf(d.bytes(m.key))
		if *work--; *work < 0 {
			break
		} else if plainName(key) == name {
			return Path{{key: key}}
		} else if rest := d.search(m.value, name, work); rest != nil {
			return slices.Concat(Path{{key: key}}, rest)
		}
	}
	return nil
}

// isNear reports whether one name is part of the other, or they differ in one short stretch.
func isNear(a, b string) bool {
	shorter, longer := min(len(a), len(b)), max(len(a), len(b))
	if a == b || shorter >= 3 && (strings.Contains(a, b) || strings.Contains(b, a)) {
		return true
	}
	shared := commonPrefix([]byte(a), []byte(b))
	for end := 1; shared < shorter && a[len(a)-end] == b[len(b)-end]; end++ {
		shared++
	}
	return longer-shared <= 2 && 2*shared >= longer
}
