package diff

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The values of Change.Type. Fixed point is TypeFixed and its count of fraction bits, as in fixed16.
const (
	TypeFixed    = "fixed"
	TypeBits     = "bits"
	TypeWrapping = "wrapping"
	TypeID       = "id"
	TypeRandom   = "random"
	TypeBytes    = "bytes"
	TypeText     = "text"
	TypeEnum     = "enum"
)

const fieldTypesBytes = 1 << 20

// FieldTypes says how to show and read a game's fields. The zero value declares nothing.
type FieldTypes struct{ root *typeNode }

// fieldType is one declaration.
type fieldType struct {
	name     string
	fraction int // bits, of fixed point
	names    []string
	layout   Layout
}

// undeclared is the type of all other fields.
var undeclared = new(fieldType)

// typeNode is a step in the tree of declared patterns.
type typeNode struct {
	declared *fieldType
	members  map[string]*typeNode
	elements *typeNode
}

// ParseFieldTypes reads an object of patterns and their types. Empty text and null declare nothing.
// Beside an error about one declaration, it returns all those that are sound.
func ParseFieldTypes(text []byte) (FieldTypes, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return FieldTypes{}, nil
	} else if len(text) > fieldTypesBytes {
		return FieldTypes{}, fmt.Errorf("the field types are larger than the limit of %d MiB", fieldTypesBytes>>20)
	}
	var declarations map[string]json.RawMessage
	if err := json.Unmarshal(text, &declarations); err != nil {
		if _, ok := errors.AsType[*json.SyntaxError](err); ok {
			return FieldTypes{}, fmt.Errorf("the field types are not valid JSON: %w", err)
		}
		return FieldTypes{}, errors.New(`the field types must be an object, such as {"units[].x": "fixed16"}`)
	}
	var types FieldTypes
	var first error
	for _, pattern := range slices.Sorted(maps.Keys(declarations)) {
		if err := types.declare(pattern, declarations[pattern]); err != nil && first == nil {
			first = fmt.Errorf("the type of %.100q: %w", pattern, err)
		}
	}
	return types, first
}

func (t *FieldTypes) declare(pattern string, declaration []byte) error {
	path, err := ParsePath(pattern)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(path, func(s pathStep) bool { return s.kind == byIndex || s.kind == byMember }) {
		return errors.New("a type is for all of a list's elements: write [] with nothing in it")
	}
	declared, err := parseType(declaration)
	if err != nil {
		return err
	}
	t.root = cmp.Or(t.root, new(typeNode))
	at := t.root
	for _, s := range path {
		if s.kind == everyElement {
			at.elements = cmp.Or(at.elements, new(typeNode))
			at = at.elements
			continue
		}
		if at.members == nil {
			at.members = map[string]*typeNode{}
		}
		at.members[s.key] = cmp.Or(at.members[s.key], new(typeNode))
		at = at.members[s.key]
	}
	at.declared = declared
	return nil
}

func parseType(declaration []byte) (*fieldType, error) {
	var name string
	var names []string
	var layout Layout
	switch {
	case declaration[0] == '"' && json.Unmarshal(declaration, &name) == nil:
		return namedType(strings.ToLower(strings.TrimSpace(name)))
	case json.Unmarshal(declaration, &names) == nil && len(names) > 0:
		return &fieldType{name: TypeEnum, names: names}, nil
	case json.Unmarshal(declaration, &layout) == nil && len(layout) > 0:
		for i, r := range layout {
			if r.Offset < 0 || r.Size < 1 || r.Size > math.MaxInt-r.Offset || r.Name == "" {
				return nil, fmt.Errorf("range %d needs an offset of 0 or more, a size of 1 or more, and a name", i+1)
			}
		}
		return &fieldType{name: TypeBytes, layout: layout}, nil
	}
	return nil, errors.New("expected a type's name, a list of an enum's names, or a list of {offset, size, name} with whole numbers")
}

func namedType(name string) (*fieldType, error) {
	if slices.Contains([]string{TypeBits, TypeWrapping, TypeID, TypeRandom, TypeBytes, TypeText}, name) {
		return &fieldType{name: name}, nil
	}
	digits, isFixed := strings.CutPrefix(name, TypeFixed)
	if !isFixed {
		return nil, fmt.Errorf("%.40q is none of fixedN, bits, wrapping, id, random, bytes and text", name)
	}
	fraction, err := strconv.Atoi(digits)
	if err != nil || fraction < 1 || fraction > 63 {
		return nil, fmt.Errorf("%.40q needs its count of fraction bits, from 1 to 63, as in fixed16", name)
	}
	return &fieldType{name: fmt.Sprint(TypeFixed, fraction), fraction: fraction}, nil
}

// Layout returns the layout for a state that is nothing but bytes: that of Root, or else the only one.
func (t FieldTypes) Layout() (Layout, error) {
	if layout := t.scope().declared.layout; layout != nil || t.root == nil {
		return layout, nil
	}
	if all := t.root.layouts(nil); len(all) == 1 {
		return all[0], nil
	}
	return nil, fmt.Errorf(`binary files need one layout, such as {%q: [{"offset": 0, "size": 4, "name": "hp"}]}`, Root)
}

func (n *typeNode) layouts(all []Layout) []Layout {
	if n == nil {
		return all
	}
	if n.declared != nil && n.declared.layout != nil {
		all = append(all, n.declared.layout)
	}
	for _, member := range n.members {
		all = member.layouts(all)
	}
	return n.elements.layouts(all)
}

// typeScope is a place in a state, as the declarations see it. A type holds for all that is within its field.
type typeScope struct {
	declared *fieldType
	// open holds the patterns that match so far, the most literal first. Its size bounds the work of a step.
	open [4]*typeNode
}

func (t FieldTypes) scope() typeScope {
	return typeScope{declared: undeclared}.with(t.root)
}

func (s typeScope) with(n *typeNode) typeScope {
	free := slices.Index(s.open[:], nil)
	if n == nil || free < 0 || slices.Contains(s.open[:], n) {
		return s
	}
	if n.declared != nil && !slices.ContainsFunc(s.open[:free], func(n *typeNode) bool { return n.declared != nil }) {
		s.declared = n.declared
	}
	s.open[free] = n
	return s
}

func (s typeScope) member(key string) typeScope {
	next := typeScope{declared: s.declared}
	for _, n := range s.open {
		if n != nil && n.members != nil {
			next = next.with(n.members[key]).with(n.members[withoutDigits(key)]).with(n.members[anyKey])
		}
	}
	return next
}

func (s typeScope) element() typeScope {
	next := typeScope{declared: s.declared}
	for _, n := range s.open {
		if n != nil {
			next = next.with(n.elements)
		}
	}
	return next
}
