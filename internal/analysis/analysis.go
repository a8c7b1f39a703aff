// Package analysis takes the redacted evidence of a desync, and yields its
// likely causes, typed and ranked, and the bug's signature. Package render words them.
package analysis

import (
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

// reportedDifferences is how many fields report.json lists; diff.txt has more.
const reportedDifferences = 50

// Side is what one machine had. Whatever is not known stays zero.
type Side struct {
	// Entry names the file of a bundle that holds Detail.
	Entry        string
	Engine, Mods model.Hash
	Detail       []byte
	// Trace and Inputs hold a StepLine on each line, and cover the ticks from StepsFrom on.
	Trace, Inputs []byte
	StepsFrom     *model.Tick
}

// Evidence is a desync's redacted evidence, about to be packed or read from bundles.
type Evidence struct {
	*Report
	// SignedGame is the game's name for the signature, which must not vary with whose names were redacted.
	SignedGame   string
	Ours, Theirs Side
	// Further has one side for each state beyond these two.
	Further []Side
	Agreed  []byte
	// Borrowed lists what Merge took from other bundles.
	Borrowed []Borrowing

	// otherKeys means that the two sides come from different bundles.
	otherKeys           bool
	borrowedEnvironment bool
}

// Findings is evidence and what follows from it.
type Findings struct {
	*Evidence
	// Fields is nil if the states were not compared. Unreadable is then the
	// reason, unless a state is missing.
	Fields     *diff.Result
	Unreadable error
	// FurtherFields compares each of Further with our state.
	FurtherFields []*diff.Result
	// Key is the differing field that says the most, or nil.
	Key      *diff.Change
	Settings []Setting
	// Causes are suggestions, never proofs, in the order of the ranking.
	Causes []Cause

	// mayHide says that redaction may have hidden a difference in fields that the report does not name.
	mayHide bool
	// keyUnlisted says that a stored report was signed by a field which its list was too short to hold.
	keyUnlisted bool
}

// contrast is how two sides differ.
type contrast struct {
	fields       *diff.Result // nil without both details
	unreadable   error
	trace, input *StepDifference
}

// Analyze compares the sides, and fills in the report's findings but for their wording.
func (e *Evidence) Analyze() *Findings {
	c := e.contrast(e.Ours, e.Theirs)
	f := &Findings{Evidence: e, Fields: c.fields, Unreadable: c.unreadable}
	e.Detail = Details{Local: e.Ours.Detail != nil, Peer: e.Theirs.Detail != nil}
	e.Trace, e.Input, e.unreadable = c.trace, c.input, c.unreadable
	e.Differences, e.DifferenceCount = []diff.Change{}, 0
	e.Hidden, e.HiddenCount = nil, 0
	if c.fields != nil {
		e.Differences, e.DifferenceCount = c.fields.Changes[:min(len(c.fields.Changes), reportedDifferences)], c.fields.Total
		f.Key = c.fields.KeyChange()
		e.Hidden, e.HiddenCount = c.fields.Hidden, c.fields.HiddenTotal
	}
	withUs := []contrast{c}
	for _, further := range e.Further {
		withUs = append(withUs, e.contrast(e.Ours, further))
		f.FurtherFields = append(f.FurtherFields, withUs[len(withUs)-1].fields)
	}
	e.Cause, e.Signature = symptomsOf(e.Report, e.canonicalContrasts(withUs)).sign(e.SignedGame)
	f.rankCauses()
	return f
}

// Reported returns the findings of a report that Analyze once filled in, from
// its typed keys alone. It is cheap: it compares no state, and leaves r as it is.
func Reported(r *Report) *Findings {
	f := &Findings{Evidence: &Evidence{Report: r}, Unreadable: r.unreadable, mayHide: true}
	if r.DifferenceCount > 0 || r.Detail.Local && r.Detail.Peer && r.unreadable == nil {
		f.Fields = &diff.Result{Changes: r.Differences, Total: r.DifferenceCount}
		f.Key = f.Fields.KeyChange()
	}
	if f.keyUnlisted = r.DifferenceCount > len(r.Differences) && SigningField(r) == nil; f.keyUnlisted {
		f.Key = nil // the listed ones may be mere effects of it
	}
	f.rankCauses()
	return f
}

func (e *Evidence) contrast(ours, theirs Side) contrast {
	steps := stepComparer{e.Report, ours, theirs, e.otherKeys}
	c := contrast{trace: steps.firstTrace(), input: steps.firstInput()}
	if ours.Detail != nil && theirs.Detail != nil {
		c.fields, c.unreadable = diff.Compare(ours.Detail, theirs.Detail, diff.Options{Agreed: e.Agreed, Epsilon: e.Epsilon, OtherKeys: e.otherKeys, ExpectDifference: !e.Test})
	}
	return c
}

// canonicalContrasts compares every state with the one that all machines would
// pick, so that three or more states give one signature everywhere.
func (e *Evidence) canonicalContrasts(withUs []contrast) []contrast {
	if len(e.Further) == 0 {
		return withUs
	}
	sides := append([]Side{e.Ours, e.Theirs}, e.Further...)
	pivot := 0
	for i, s := range sides {
		lower := s.Engine < sides[pivot].Engine || s.Engine == sides[pivot].Engine && s.Mods < sides[pivot].Mods
		if s.Detail != nil && (lower || sides[pivot].Detail == nil) {
			pivot = i
		}
	}
	if pivot == 0 {
		return withUs
	}
	contrasts := []contrast{withUs[pivot-1]}
	for i, s := range sides {
		if i != 0 && i != pivot {
			contrasts = append(contrasts, e.contrast(sides[pivot], s))
		}
	}
	return contrasts
}
