package diff

import (
	"fmt"
	"slices"
	"strings"
)

// labelNames are keys that say what an entity is, the most telling first, as plainName writes them.
var labelNames = []string{"type", "kind", "def", "class", "typename", "classname", "defname", "prefab", "archetype", "name"}

func plainName(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "") }

// label is what an entity is, and the key that says so.
type label struct{ key, text string }

func (d *document) labelOf(entity node, types typeScope) (found label) {
	best, seen := len(labelNames), 0
	for m := range d.members(entity) {
		key, value := textOf(d.bytes(m.key)), d.bytes(m.value)
		if rank := slices.Index(labelNames, plainName(key)); rank >= 0 && rank < best {
			switch name := types.member(key).declared.nameOf(value); {
			case name != "":
				best, found = rank, label{key, name}
			case value[0] == '"' && len(value) > len(`""`):
				best, found = rank, label{key, showName(textOf(value))}
			case isNumber(value):
				best, found = rank, label{key, key + " " + Show(value)}
			}
		}
		if seen++; seen == likenessFields {
			break
		}
	}
	return found
}

// showFields shows a value as its type has it. Of an object that is too long it shows
// the first fields whole and counts the rest, and then reports that it is cut.
func (d *document) showFields(value node, types typeScope) (shown string, cut bool) {
	const briefBytes = 100
	if d.text[value.start] != '{' {
		return types.declared.show(d.bytes(value)), false
	}
	var fields []string
	count, width, brief := 0, len("{"), 1
	for m := range d.members(value) {
		if count++; width > shownBytes {
			continue
		}
		key := d.bytes(m.key)
		field := Show(key) + ":" + types.member(shortKey(key)).declared.show(d.bytes(m.value))
		if fields, width = append(fields, field), width+len(field)+len(","); width <= briefBytes {
			brief = count
		}
	}
	switch {
	case width <= shownBytes:
		return "{" + strings.Join(fields, ",") + "}", false
	case count == 1 || len(fields[0]) > shownBytes:
		return Show(d.bytes(value)), true
	}
	return fmt.Sprintf("{%s, and %s}", strings.Join(fields[:brief], ","), counted(count-brief, "more field", "more fields")), true
}

// entity returns the level in the trail of the innermost entity: an object in a list or
// a table. One that has an id or a label goes before a bare one, such as a point. It is 0 if there is none.
func (c *comparison) entity() (level int) {
	for i := len(c.trail) - 1; i > 0; i-- {
		s := &c.trail[i]
		if s.doc == nil || s.doc.text[s.value.start] != '{' {
			continue
		}
		if !s.labelled {
			s.labelled, s.label = true, s.doc.labelOf(s.value, s.types)
		}
		if s.label.text != "" || s.element.id != nil || s.key != nil {
			return i
		}
		if level == 0 {
			level = i
		}
	}
	return level
}

// describeEntity says which entity a change is in, where the path alone would not.
func (c *comparison) describeEntity(change *Change) {
	level := c.entity()
	for i, s := range c.trail[1:] {
		e := s.element
		// A line that shows the entity, or the label itself, need not repeat that.
		if i+1 == level && s.label.text != "" && level < len(c.trail)-1 && (e.id == nil || e.id.name != s.label.key) && c.fieldName() != s.label.key {
			change.Notes = append(change.Notes, s.label.text)
		}
		if e.id != nil {
			change.Notes = append(change.Notes, e.id.name+" "+Show(e.idText))
		}
		if e.ours != e.theirs && e.ours != unpaired && e.theirs != unpaired {
			change.Notes = append(change.Notes, fmt.Sprintf("[%d] is [%d] on their side", e.ours, e.theirs))
		}
	}
	change.Notes = change.Notes[max(len(change.Notes)-entityNotesMost, 0):]
	if level == 0 {
		return
	}
	entity := &c.trail[level]
	if entity.isNew == nil {
		entity.isNew = new(c.isNew(level))
	}
	if change.Entity, change.New = entity.label.text, *entity.isNew && change.Trait != Moved; change.New {
		change.Notes = append(change.Notes, "new")
	}
}

// isNew reports whether the agreed state is known to lack what the trail has at a level.
func (c *comparison) isNew(level int) bool {
	c.agreedValue()
	for i := 1; i <= level; i++ {
		parent, s := &c.trail[i-1], &c.trail[i]
		switch e := s.element; {
		case parent.agreed == nil:
			return false
		case s.agreed != nil:
			continue
		case s.key != nil:
			return !c.isMasked(s.key)
		case e.id != nil && len(parent.children) > 0:
			return true
		}
		return c.isAdded(parent, s)
	}
	return false
}

// isAdded is isNew for an element without an id, which must account for its list's growth.
func (c *comparison) isAdded(parent, s *step) bool {
	e, before := s.element, len(c.agreed.startsOf(parent))
	switch {
	case before == 0:
		return true
	case e.theirs == unpaired:
		return e.theirLen >= before
	case e.ours == unpaired:
		return e.ourLen >= before
	}
	if int(min(e.ours, e.theirs)) < before {
		return false
	}
	// It was appended, if what was last is still in its place.
	return likeness(&list{doc: c.agreed, starts: parent.starts}, int32(before-1), e.ourList, int32(before-1)) >= 0.5
}
