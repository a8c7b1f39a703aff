// Package analysis takes the redacted evidence of a desync, and yields its
// likely causes, typed and ranked, and the bug's signature. Package render words them.
//
// It first observes a pair of machines (pair.go), then asks each rule of the ranking (ranking.go).
package analysis

import (
	"cmp"
	"slices"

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
	Past          *Past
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

// Findings is evidence and what follows from it. The report's Leads lack their words.
type Findings struct {
	*Evidence
	// Fields is nil if the states were not compared. Unreadable is then the
	// reason, unless a state is missing.
	Fields     *diff.Result
	Unreadable error
	// FurtherFields compares each of Further with our state.
	FurtherFields []*diff.Result
	Settings      []Setting
}

// Analyze compares the sides, and fills in the report's findings but for their wording.
func (e *Evidence) Analyze() *Findings {
	settings := differingSettings(e.Report, e.borrowedEnvironment)
	p := e.observe(e.ourMachine(), e.theirMachine(), settings)
	f := &Findings{Evidence: e, Fields: p.fields, Unreadable: p.unreadable, Settings: settings}
	e.Detail = Details{Local: e.Ours.Detail != nil, Peer: e.Theirs.Detail != nil}
	e.Trace, e.Input, e.unreadable = nil, p.inputs.reported(), p.unreadable
	if p.trace != nil {
		e.Trace = p.trace.StepDifference
	}
	e.Origin, e.MetAgain = p.past.origin, p.past.metAgain
	e.Differences, e.DifferenceCount = []diff.Change{}, 0
	e.Hidden, e.HiddenCount = nil, 0
	if p.fields != nil {
		e.Differences, e.DifferenceCount = p.fields.Changes[:min(len(p.fields.Changes), reportedDifferences)], p.fields.Total
		e.Hidden, e.HiddenCount = p.fields.Hidden, p.fields.HiddenTotal
	}
	for _, further := range e.Further {
		var fields *diff.Result
		if e.Ours.Detail != nil && further.Detail != nil {
			fields, _ = diff.Compare(e.Ours.Detail, further.Detail, p.options(e.Agreed))
		}
		f.FurtherFields = append(f.FurtherFields, fields)
	}

	var signed *mark
	e.Leads, signed = p.rank()
	if common := e.commonPair(settings); common != nil {
		_, signed = common.rank()
	}
	e.Cause = signed.word
	e.Signature, e.Akin = signed.sign(e.SignedGame)
	return f
}

// Reported returns the findings of a report that Analyze once filled in, from
// its typed keys alone. It is cheap: it compares no state, and leaves r as it is.
func Reported(r *Report) *Findings {
	r = new(*r)
	settings := differingSettings(r, false)
	f := &Findings{Evidence: &Evidence{Report: r}, Unreadable: r.unreadable, Settings: settings}
	if r.DifferenceCount > 0 || r.Detail.Local && r.Detail.Peer && r.unreadable == nil {
		f.Fields = &diff.Result{Changes: r.Differences, Total: r.DifferenceCount}
	}
	if len(r.Leads) == 0 { // 0.1.0 wrote it
		p := &pair{Report: r, ours: f.ourMachine(), theirs: f.theirMachine(), settings: settings, fields: f.Fields, mayHide: true}
		p.recall()
		r.Leads, _ = p.rank()
	}
	return f
}

func (e *Evidence) observe(ours, theirs machine, settings settings) *pair {
	ours.name, theirs.name = Ours, Theirs
	p := &pair{Report: e.Report, ours: ours, theirs: theirs, otherKeys: e.otherKeys, settings: settings}
	p.types, _ = diff.ParseFieldTypes(e.FieldTypes) // the game was told of any fault
	p.observe(e.Agreed)
	return p
}

func (e *Evidence) ourMachine() machine {
	role, _ := Roles(e.Report)
	return machine{e.Ours, Ours, role, e.Environment, e.FirstTick, e.Course}
}

func (e *Evidence) theirMachine() machine {
	_, role := Roles(e.Report)
	peer := PeerOf(e.Report)
	return machine{e.Theirs, Theirs, role, peer.Environment, peer.FirstTick, peer.Course}
}

// commonPair is the two states that every machine would pick, so that three or
// more give one signature everywhere. It is nil if those are ours and theirs.
func (e *Evidence) commonPair(settings settings) *pair {
	machines := []machine{e.ourMachine(), e.theirMachine()}
	for _, side := range e.Further {
		if i := slices.IndexFunc(e.Peers, func(p Peer) bool { return p.Detail == side.Entry }); i >= 0 {
			peer := e.Peers[i]
			machines = append(machines, machine{side, "", RoleOf(e.Report, peer.Engine, peer.Mods), peer.Environment, peer.FirstTick, peer.Course})
		}
	}
	slices.SortStableFunc(machines, func(a, b machine) int {
		return cmp.Or(trueFirst(a.Detail != nil, b.Detail != nil), cmp.Compare(a.Engine, b.Engine), cmp.Compare(a.Mods, b.Mods))
	})
	if len(machines) == 2 || machines[0].name == Ours && machines[1].name == Theirs {
		return nil
	}
	return e.observe(machines[0], machines[1], settings)
}
