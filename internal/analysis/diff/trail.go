package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	anyKey = "*"
	// Elsewhere is the path under which changes are counted once there are too many distinct paths.
	Elsewhere       = "(elsewhere)"
	patternsMost    = 10_000
	pathBytes       = 1000
	entityNotesMost = 6
	// Root is the path of the whole value.
	Root = "(root)"
)

// step is one level of the path from the root to the value being compared.
type step struct {
	key     []byte // of a member; nil for an element
	keyHash uint64
	element element
	pattern *pattern
	types   typeScope
	// doc and value are set for an element or a table's entry: ours, if we have it.
	doc   *document
	value node
	lookup
}

// lookup is what the agreed state has at a step, and the step's label. It is found only for changes that are listed.
type lookup struct {
	lookedUp bool
	agreed   *node
	children map[uint64]node
	starts   []int32
	labelled bool
	label    label
	isNew    *bool
}

// element is a place in two lists. An index is unpaired on the side that lacks it.
type element struct {
	ours, theirs     int32
	ourLen, theirLen int
	id               *idKey
	idText           []byte
	idHash           uint64
	ourList          *list
	// explained holds where our members start whose difference another line accounts for.
	explained [2]int32
}

// pattern is a node in the tree of paths without indexes and ids.
type pattern struct {
	path     string
	children map[string]*pattern
	rows     []int // in Result.Paths, one for each trait seen
}

func (c *comparison) enterMember(d *document, m member, isID bool) {
	key := d.bytes(m.key)
	general := anyKey
	if !isID {
		general = generalKey(textOf(key), isContainer(d.bytes(m.value)))
	}
	s := step{key: key, keyHash: m.key.hash}
	if general == anyKey {
		s.doc, s.value = d, m.value
	}
	c.enter(s, general)
}

// enterField is for the one key of an object that redaction replaced on one side,
// since a user there is called like the field. The other side still has its name.
func (c *comparison) enterField(ours, theirs member) {
	key := c.ours.bytes(ours.key)
	name := key
	if c.isMasked(key) {
		name = c.theirs.bytes(theirs.key)
	}
	c.enter(step{key: key, keyHash: ours.key.hash}, generalKey(textOf(name), isContainer(c.ours.bytes(ours.value))))
}

func (c *comparison) enter(s step, general string) {
	parent := c.here().pattern
	switch s.types = c.here().types; {
	case s.types.open[0] == nil:
	case s.key == nil:
		s.types = s.types.element()
	default:
		s.types = s.types.member(textOf(s.key))
	}
	s.pattern = parent.children[general]
	if s.pattern == nil {
		s.pattern = c.newPattern(parent, general, s.key != nil)
	}
	c.trail = append(c.trail, s)
}

func (c *comparison) newPattern(parent *pattern, general string, isKey bool) *pattern {
	child := &pattern{path: parent.path + general}
	if isKey {
		child.path = parent.path + keyStep(general, parent.path == "")
	}
	child.path = pathEnd(child.path)
	if c.patterns++; c.patterns > patternsMost {
		parent, general, child = c.trail[0].pattern, Elsewhere, &pattern{path: Elsewhere}
		if known := parent.children[general]; known != nil {
			return known
		}
	}
	if parent.children == nil {
		parent.children = map[string]*pattern{}
	}
	parent.children[general] = child
	return child
}

func (c *comparison) leave() { c.trail = c.trail[:len(c.trail)-1] }

func (c *comparison) here() *step { return &c.trail[len(c.trail)-1] }

func (c *comparison) fieldType() *fieldType { return c.here().types.declared }

// fieldName is the last key on the trail.
func (c *comparison) fieldName() string {
	for i := len(c.trail) - 1; i > 0; i-- {
		if key := c.trail[i].key; key != nil {
			return shortKey(key)
		}
	}
	for _, s := range slices.Backward(c.options.within.path) {
		if s.kind == byKey {
			return s.key
		}
	}
	return ""
}

// shortKey is textOf for a key that is read once for each of many changes within it.
func shortKey(key []byte) string {
	if len(key) > pathBytes {
		return string(key[1:pathBytes])
	}
	return textOf(key)
}

// count adds a change to the summary and returns how many its row now has.
func (c *comparison) count(trait Trait) int {
	p := c.here().pattern
	for _, row := range p.rows {
		if counted := &c.result.Paths[row]; counted.Trait == trait {
			counted.Count++
			return counted.Count
		}
	}
	p.rows = append(p.rows, len(c.result.Paths))
	c.result.Paths = append(c.result.Paths, PathCount{orRoot(p.path), trait, 1})
	return 1
}

func orRoot(path string) string {
	if path == "" {
		return Root
	}
	return path
}

func (c *comparison) path() string { return c.writePath(false) }

func (c *comparison) writePath(byID bool) string {
	var path strings.Builder
	if within := c.options.within.path; len(within) > 0 {
		path.WriteString(within.String())
	}
	for _, s := range c.trail[1:] {
		switch {
		case s.key != nil:
			path.WriteString(keyStep(shortKey(s.key), path.Len() == 0))
		case byID && s.element.id.names(s.element.idText):
			path.WriteString(Path{s.element.id.step(s.element.idText)}.String())
		case s.element.ours != unpaired:
			fmt.Fprintf(&path, "[%d]", s.element.ours)
		default:
			fmt.Fprintf(&path, "[%d]", s.element.theirs)
		}
	}
	return orRoot(pathEnd(path.String()))
}

func pathEnd(path string) string {
	if len(path) <= pathBytes {
		return path
	}
	return ellipsis + strings.ToValidUTF8(path[len(path)-pathBytes:], "")
}

// isPlain reports whether a word of a path cannot be mistaken for anything else.
func isPlain(word string) bool {
	return word != "" && len(word) <= shownBytes && !strings.ContainsFunc(word, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+*%:$@/", r)
	})
}

// keyStep writes a key bare if it is plain, and else in brackets.
func keyStep(key string, first bool) string {
	switch {
	case !isPlain(key):
		return "[" + shorten([]byte(strconv.Quote(key[:min(len(key), shownBytes)])), 0) + "]"
	case first:
		return key
	}
	return "." + key
}

// agreedValue returns what the agreed state has at the current path, if anything.
func (c *comparison) agreedValue() []byte {
	if !c.agreedParsed && len(c.options.Agreed) > 0 {
		c.agreedParsed = true
		c.agreed, _ = parse(c.options.Agreed)
	}
	if c.agreed == nil {
		return nil
	}
	c.trail[0].agreed = &c.agreed.root
	for i := 1; i < len(c.trail); i++ {
		parent, s := &c.trail[i-1], &c.trail[i]
		if !s.lookedUp && parent.agreed != nil {
			s.lookedUp, s.agreed = true, c.agreed.child(parent, s)
		}
	}
	if agreed := c.here().agreed; agreed != nil {
		return c.agreed.bytes(*agreed)
	}
	return nil
}

// child finds the value that step s leads to from parent: by key, by id, or by
// index on a side whose list has kept its length.
func (d *document) child(parent, s *step) *node {
	isList, e := d.text[parent.agreed.start] == '[', s.element
	if isList != (s.key == nil) {
		return nil
	}
	if isList && e.id == nil {
		return d.childByIndex(parent, e)
	}
	wanted := s.keyHash
	if isList {
		wanted = e.idHash
	}
	if found, ok := d.childrenOf(parent, e.id)[wanted]; ok {
		return &found
	}
	return nil
}

// An index of so many children is kept for later walks.
const indexKeptFrom = 1 << 10

type indexKey struct {
	start int32
	id    uint64
}

// childrenOf returns what a step's agreed value holds, by the hash of the key or the id.
func (d *document) childrenOf(parent *step, id *idKey) map[uint64]node {
	if parent.children != nil {
		return parent.children
	}
	key := indexKey{start: parent.agreed.start}
	if id != nil {
		key.id = id.hash
	}
	if parent.children = d.indexes[key]; parent.children != nil {
		return parent.children
	}
	parent.children = map[uint64]node{}
	add := func(entity node) {
		if value, ok := d.field(entity, id.hash); ok {
			parent.children[value.hash] = entity
		}
	}
	for m := range d.members(*parent.agreed) {
		if parent.children[m.key.hash] = m.value; id != nil {
			add(m.value)
		}
	}
	if id != nil {
		for entity := range d.elements(*parent.agreed) {
			add(entity)
		}
	}
	if len(parent.children) >= indexKeptFrom {
		if d.indexes == nil {
			d.indexes = map[indexKey]map[uint64]node{}
		}
		d.indexes[key] = parent.children
	}
	return parent.children
}

func (d *document) startsOf(parent *step) []int32 {
	if parent.starts == nil {
		for element := range d.elements(*parent.agreed) {
			parent.starts = append(withRoom(parent.starts, *parent.agreed, element), element.start)
		}
	}
	return parent.starts
}

func (d *document) childByIndex(parent *step, e element) *node {
	index := int32(unpaired)
	switch len(d.startsOf(parent)) {
	case e.ourLen:
		index = e.ours
	case e.theirLen:
		index = e.theirs
	}
	if index == unpaired {
		return nil
	}
	found := d.nodeAt(parent.starts[index])
	return &found
}
