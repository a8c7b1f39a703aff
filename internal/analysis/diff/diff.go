// Package diff compares two states in time linear in their size: JSON by field, text by line, and bytes by place.
package diff

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/redact"
)

// DefaultEpsilon separates drift from other differences unless the user says otherwise.
const DefaultEpsilon = 1e-4

// None stands for the side that lacks a field.
const None = "(none)"

const (
	// The first listedFirst changes are listed. After them, up to listedMost,
	// so is the first of each path, lest one noisy list bury the telling field.
	listedFirst = 200
	listedMost  = 300
	hiddenMost  = 20
)

// Kind is the class of a difference.
type Kind string

// The kinds.
const (
	Structural Kind = "structural" // presence, type or order
	Exact      Kind = "exact"
	Drift      Kind = "drift" // floats closer than the epsilon
)

// Trait is what a difference looks like. It depends neither on the epsilon nor on which side is ours.
type Trait string

// The traits.
const (
	Value      Trait = "value"
	Rounding   Trait = "rounding"
	SignedZero Trait = "signed-zero"
	NonFinite  Trait = "non-finite"
	Overflow   Trait = "overflow"
	Order      Trait = "order"
	Missing    Trait = "missing"
	OtherType  Trait = "type"
	// Spelling is one f32, printed with more digits on one side.
	Spelling Trait = "spelling"
	// Renumbered stands for all of a list's entities that are equal but for their ids.
	Renumbered Trait = "renumbered"
	// Moved is an element that each side has in another list.
	Moved Trait = "moved"
)

// Options tune Compare.
type Options struct {
	// Agreed is the last state that both sides shared. It is ignored if it is not JSON.
	Agreed []byte
	// Epsilon is the distance below which floats count as drift. Zero means that none do.
	Epsilon float64
	// OtherKeys says that the sides were redacted under different keys, so that
	// differing tokens prove nothing.
	OtherKeys bool
	// KeepLocal compares a top-level "local" member too, for values that are not states.
	KeepLocal bool
	// ExpectDifference says that the states' hashes differ. If no field does,
	// those in which both sides have the same placeholder count as hidden too.
	ExpectDifference bool
}

// Change is one differing field. Its values read as the game wrote them,
// shortened if long, and are safe for a terminal.
type Change struct {
	Path   string   `json:"path"`
	Ours   string   `json:"ours"`
	Theirs string   `json:"theirs"`
	Agreed string   `json:"agreed,omitempty"`
	Kind   Kind     `json:"kind"`
	Trait  Trait    `json:"trait"`
	Notes  []string `json:"notes"`
	// Pattern is Path without indexes and ids.
	Pattern string `json:"pattern,omitempty"`
	// Entity is what the innermost entity on the path is: its type or name, if it has one.
	Entity string `json:"entity,omitempty"`
	// New says that the agreed state lacks that entity.
	New bool `json:"new,omitempty"`
	// Type is what the game's fieldTypes call the field.
	Type string `json:"type,omitempty"`
}

// PathCount counts the changes of one trait under a path without indexes and ids.
type PathCount struct {
	Path  string `json:"path"`
	Trait Trait  `json:"trait"`
	Count int    `json:"count"`
}

// Result is what Compare found.
type Result struct {
	// Changes holds a few hundred of Total at most, in the order of our state.
	Changes []Change `json:"differences"`
	Total   int      `json:"total"`
	Drifts  int      `json:"drifts"`
	// Paths sums up all changes, the most frequent first.
	Paths []PathCount `json:"paths"`
	// Hidden holds the first of HiddenTotal paths that differ only where redaction left a placeholder.
	Hidden      []string `json:"hidden"`
	HiddenTotal int      `json:"hiddenTotal"`
}

var byTelling = []Trait{Order, NonFinite, Overflow, Renumbered, Moved, Missing, OtherType, Value, Rounding, SignedZero, Spelling}

// KeyChange returns the listed change that says the most about the cause, or nil if there is none.
func (r *Result) KeyChange() *Change {
	var key *Change
	for i := range r.Changes {
		if change := &r.Changes[i]; key == nil || slices.Index(byTelling, change.Trait) < slices.Index(byTelling, key.Trait) {
			key = change
		}
	}
	return key
}

// Compare finds what differs between two JSON values. Key order, white space
// and spelling do not count, nor does a top-level "local" member.
func Compare(ours, theirs []byte, options Options) (*Result, error) {
	c := comparison{options: options, result: Result{Changes: []Change{}, Paths: []PathCount{}, Hidden: []string{}}}
	var err error
	if c.ours, err = parse(ours); err != nil {
		return nil, fmt.Errorf("the first state: %w", err)
	}
	if c.theirs, err = parse(theirs); err != nil {
		return nil, fmt.Errorf("the second state: %w", err)
	}
	c.trail = []step{{pattern: new(pattern)}}
	c.values(c.ours.root, c.theirs.root)
	if options.ExpectDifference && c.result.Total == 0 {
		c.distrustMasks, c.result.Hidden, c.result.HiddenTotal = true, []string{}, 0
		c.values(c.ours.root, c.theirs.root)
	}
	slices.SortFunc(c.result.Paths, func(a, b PathCount) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Path, b.Path), cmp.Compare(a.Trait, b.Trait))
	})
	return &c.result, nil
}

// comparison is the state of one walk through both documents.
type comparison struct {
	options       Options
	ours, theirs  *document
	agreed        *document // parsed when the first change is listed
	trail         []step
	patterns      int
	result        Result
	distrustMasks bool
}

// same reports whether a value of ours, which has the given hash on their side, needs no closer look.
func (c *comparison) same(ours node, theirs uint64) bool {
	const deepest = 64 // each level reads the value once more
	return ours.hash == theirs && (!c.distrustMasks || len(c.trail) > deepest || !slices.Contains(c.ours.bytes(ours), '%'))
}

func (c *comparison) values(ours, theirs node) {
	if c.same(ours, theirs.hash) {
		return
	}
	a, b := c.ours.bytes(ours), c.theirs.bytes(theirs)
	switch {
	case a[0] == '{' && b[0] == '{':
		c.objects(ours, theirs)
	case a[0] == '[' && b[0] == '[':
		c.lists(ours, theirs)
	case ours.hash == theirs.hash:
		if c.isMasked(a) {
			c.hide()
		}
	case c.maskedEqual(a, b):
		c.hide()
	default:
		c.scalars(a, b)
	}
}

// maskedEqual reports whether two scalars may have been equal before redaction.
func (c *comparison) maskedEqual(a, b []byte) bool {
	if a[0] != '"' && b[0] != '"' || isContainer(a) || isContainer(b) || !mayHoldPlaceholder(a) && !mayHoldPlaceholder(b) {
		return false
	}
	// Only a token can stand for a number; names are replaced in strings alone.
	if (a[0] != '"' || b[0] != '"') && (!c.options.OtherKeys || !isNumber(a) && !isNumber(b)) {
		return false
	}
	return redact.MayBeEqual(textOf(a), textOf(b), !c.options.OtherKeys)
}

func (c *comparison) hide() {
	c.result.HiddenTotal++
	if len(c.result.Hidden) < hiddenMost {
		c.result.Hidden = append(c.result.Hidden, c.path())
	}
}

func (c *comparison) scalars(a, b []byte) {
	found := judge(a, b, c.options.Epsilon)
	if change := c.record(found.kind, found.trait); change != nil {
		change.Ours, change.Theirs = showPair(a, b)
		change.Notes = slices.Insert(change.Notes, 0, slices.Concat(found.notes(), textNotes(a, b), c.longTextNotes(a, b))...)
	}
}

// onlyOne records a value that the other side lacks; that side is nil.
func (c *comparison) onlyOne(ours, theirs []byte) {
	if change := c.record(Structural, Missing); change != nil {
		change.Ours, change.Theirs = Show(ours), Show(theirs)
	}
}

// record counts a change at the current path. It returns the change for the
// caller to complete, or nil if it is not going to be listed.
func (c *comparison) record(kind Kind, trait Trait) *Change {
	c.result.Total++
	if kind == Drift {
		c.result.Drifts++
	}
	firstOfItsPath := c.count(trait) == 1
	if listed := len(c.result.Changes); listed >= listedMost || listed >= listedFirst && !firstOfItsPath {
		return nil
	}
	change := Change{Path: c.path(), Kind: kind, Trait: trait, Notes: c.entityNotes(), Pattern: orRoot(c.trail[len(c.trail)-1].pattern.path)}
	if agreed := c.agreedValue(); agreed != nil && trait != Order {
		change.Agreed = Show(agreed)
	}
	c.result.Changes = append(c.result.Changes, change)
	return &c.result.Changes[len(c.result.Changes)-1]
}
