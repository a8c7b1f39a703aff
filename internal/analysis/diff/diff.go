// Package diff compares two states in time linear in their size: JSON by field, text by line, and bytes by place.
package diff

import (
	"cmp"
	"fmt"
	"math"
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
	// With more changes than this, the states are not walked again to fold some together.
	foldedMost = 100_000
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
	Rounding   Trait = "rounding" // of floats, or of declared fixed point
	SignedZero Trait = "signed-zero"
	NonFinite  Trait = "non-finite"
	Overflow   Trait = "overflow"
	Order      Trait = "order"
	Missing    Trait = "missing"
	OtherType  Trait = "type"
	// Spelling is one f32, printed with more digits on one side.
	Spelling Trait = "spelling"
	// Renumbered stands for all of a list's entities that are equal but for their ids,
	// or are new and alike; then their other differences have lines of their own.
	Renumbered Trait = "renumbered"
	// Moved is an element that each side has in another list, or two that are swapped between two lists.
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
	// Keys asks for what KeysOf returns.
	Keys bool
	// Types says how to show and read the fields.
	Types FieldTypes

	within within
}

// within says where in their states two values stand, if they are not whole ones.
type within struct {
	path  Path
	types typeScope
}

// Change is one differing field. Its values read as the game wrote them or as
// their Type has it, shortened if long, and are safe for a terminal.
type Change struct {
	Path   string   `json:"path"`
	Ours   string   `json:"ours"`
	Theirs string   `json:"theirs"`
	Agreed string   `json:"agreed,omitempty"`
	Kind   Kind     `json:"kind"`
	Trait  Trait    `json:"trait"`
	Notes  []string `json:"notes"`
	// IDPath is Path with [id=54] for each index in a list that is paired by id, so that it
	// names the same entity at any tick. It is empty if it would equal Path.
	IDPath string `json:"idPath,omitempty"`
	// Pattern is Path without indexes and ids.
	Pattern string `json:"pattern,omitempty"`
	// Entity is what the innermost entity on the path is: its type or name, if it has one.
	Entity string `json:"entity,omitempty"`
	// New says that the agreed state lacks that entity.
	New bool `json:"new,omitempty"`
	// Type is what the game's fieldTypes call the field.
	Type string `json:"type,omitempty"`
	// Where is the first place at which bytes or a long text differ, such as "byte 0x2a4 (country)" or "line 12".
	Where string `json:"where,omitempty"`
	// Offset is by how much their ids exceed ours, if a Renumbered change has one such number.
	Offset int64 `json:"offset,omitempty"`
	// AtLimit says that one side is at an integer's limit, and nothing shows that it overflowed.
	AtLimit bool `json:"atLimit,omitempty"`
	// OtherList is the pattern of the second list of a Moved change.
	OtherList string `json:"otherList,omitempty"`

	keys *[2][]string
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

// Compare finds what differs between two JSON values. Key order, white space
// and spelling do not count, nor does a top-level "local" member.
func Compare(ours, theirs []byte, options Options) (*Result, error) {
	c := comparison{options: options, doubtedIDs: map[uint64]bool{}, listPairs: map[[2]int32]listPair{}}
	var err error
	if c.ours, err = parse(ours); err != nil {
		return nil, fmt.Errorf("the first state: %w", err)
	}
	if c.theirs, err = parse(theirs); err != nil {
		return nil, fmt.Errorf("the second state: %w", err)
	}
	c.walk()
	c.surveyed = true
	if options.ExpectDifference && c.result.Total == 0 {
		c.distrustMasks = true
		c.walk()
	}
	// What one part of a state says about another is known only after a walk through both.
	c.crowded = c.chanceOverflows > 0 && c.result.Total > changesPerChance*c.chanceOverflows
	if folds := c.result.Total <= foldedMost && (c.findMoves() || c.doubtedLists > 1); folds || c.crowded {
		c.walk()
	}
	if c.result.Total+len(c.foundIDs) <= foldedMost && slices.ContainsFunc(c.differing, func(p idPair) bool { return c.foundIDs[p] != nil }) {
		c.knownIDs = c.foundIDs
		c.walk()
		c.noteReferences()
	}
	slices.SortFunc(c.result.Paths, func(a, b PathCount) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Path, b.Path), cmp.Compare(a.Trait, b.Trait))
	})
	return &c.result, nil
}

// comparison is the state of the walks through both documents.
type comparison struct {
	options      Options
	ours, theirs *document
	agreed       *document // parsed when it is first needed
	agreedParsed bool

	// Each walk starts these anew.
	trail           []step
	patterns        int
	result          Result
	foundIDs        map[idPair]*renumberedList
	differing       []idPair // values that may turn out to be references
	renumberings    map[int32]*renumbering
	chanceOverflows int

	// The first walk gathers these, until it has surveyed all.
	surveyed      bool
	strays        []*stray
	straysInPlace int
	doubtedIDs    map[uint64]bool
	doubtedLists  int

	// These tell a later walk what an earlier one found.
	distrustMasks bool
	crowded       bool
	moves         map[place]*stray
	listPairs     map[[2]int32]listPair
	knownIDs      map[idPair]*renumberedList
}

func (c *comparison) walk() {
	c.trail, c.patterns = []step{{pattern: new(pattern), types: c.options.Types.scope()}}, 0
	if c.options.within.types.declared != nil {
		c.trail[0].types = c.options.within.types
	}
	c.result = Result{Changes: []Change{}, Paths: []PathCount{}, Hidden: []string{}}
	c.foundIDs, c.renumberings, c.chanceOverflows = map[idPair]*renumberedList{}, map[int32]*renumbering{}, 0
	c.differing = c.differing[:0]
	for _, s := range c.moves {
		s.reported = false
	}
	c.values(c.ours.root, c.theirs.root)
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
	case c.knownIDs != nil && c.foldReference(ours, theirs):
	default:
		c.noteDiffering(ours.hash, theirs.hash)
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
	t, atLimit := c.fieldType(), false
	if found.trait == Value && found.numbers {
		if math.Abs(found.a-found.b) >= leastWrap {
			var proven bool
			if found.note, proven = c.overflow(a, b, found.a, found.b); proven {
				found.trait = Overflow
			}
			atLimit = !proven && found.note != ""
		} else if t.fraction >= roundingFraction && areWithin(roundingSteps, a, b) {
			found.trait = Rounding
		}
	}
	change := c.record(found.kind, found.trait)
	if change == nil {
		return
	}
	change.AtLimit = atLimit
	if change.Ours, change.Theirs = showPair(a, b); found.numbers {
		change.Ours, change.Theirs = t.show(a), t.show(b)
	}
	change.Notes = slices.Insert(change.Notes, 0, slices.Concat(found.notes(), textNotes(a, b), c.locate(change, a, b))...)
	change.Notes = append(change.Notes, c.typeNotes(a, b)...)
}

// onlyOne records a value of one document that the other lacks.
func (c *comparison) onlyOne(d *document, value node) {
	change := c.record(Structural, Missing)
	if change == nil {
		return
	}
	shown, cut := d.showFields(value, c.here().types)
	if change.Ours, change.Theirs = shown, None; d == c.theirs {
		change.Ours, change.Theirs = None, shown
	}
	if cut && change.Entity != "" && c.entity() == len(c.trail)-1 {
		change.Notes = slices.Insert(change.Notes, 0, change.Entity)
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
	change := Change{Path: c.path(), Kind: kind, Trait: trait, Notes: []string{}, Pattern: orRoot(c.here().pattern.path), Type: c.fieldType().name}
	if byID := c.writePath(true); byID != change.Path {
		change.IDPath = byID
	}
	if c.options.Keys {
		change.keys = c.keys()
	}
	c.describeEntity(&change)
	if c.agreedValue() != nil && trait != Order {
		change.Agreed, _ = c.agreed.showFields(*c.here().agreed, c.here().types)
	}
	c.result.Changes = append(c.result.Changes, change)
	return &c.result.Changes[len(c.result.Changes)-1]
}
