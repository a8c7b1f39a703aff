package analysis

import (
	"slices"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

// Kind is what a Cause says went wrong.
type Kind string

// The kinds, with what of a Cause each rests on.
const (
	Test              Kind = "test"               // --desync-test did it
	Setup             Kind = "setup"              // Settings: the builds, content or mods differ
	Input             Kind = "input"              // Step, and a Departure if there was one
	FirstTick         Kind = "first-tick"         // the sides differ from the start, and neither is known to be late
	Load              Kind = "load"               // Side joined or resumed, and differs from its first tick
	BlindSpot         Kind = "blind-spot"         // only an occasional Contributor differs
	UnlistedField     Kind = "unlisted-field"     // a stored report lacks the field that its Cause rests on
	Locale            Kind = "locale"             // Settings, and more than they, fit Field
	Order             Kind = "order"              // Field
	ExtraCall         Kind = "extra-call"         // only Side has the trace entry Step
	TracesPart        Kind = "traces-part"        // Step
	NonFinite         Kind = "non-finite"         // Field
	Overflow          Kind = "overflow"           // Field
	FailedContributor Kind = "failed-contributor" // Contributor gave no hash on one side
	Contributor       Kind = "contributor"        // the report's Contrib differs, and the engine does not
	Rounding          Kind = "rounding"           // Field, and the Settings that bear on floats
	Spelling          Kind = "spelling"           // Field is one float, printed in two ways
	Missing           Kind = "missing"            // Side lacks Field
	Rollback          Kind = "rollback"           // Field may not be restored
	Value             Kind = "value"              // Field, and Side if it alone changed it
	PossibleLocale    Kind = "possible-locale"    // Settings could bear on Field
	MemberLeft        Kind = "member-left"        // Departure
	Redacted          Kind = "redacted"           // no field differs but perhaps the report's Hidden ones
	Undescribed       Kind = "undescribed"        // the hashes differ and the states are equal
	EarlyCheck        Kind = "early-check"        // Check failed while the hashes agreed
	TimeZone          Kind = "time-zone"          // Settings
	NoStates          Kind = "no-states"          // there are no two states to compare
)

// Cause is one thing that the evidence suggests, and what that rests on.
type Cause struct {
	Kind Kind
	// Side is Ours, Theirs or empty.
	Side        string
	Field       *diff.Change
	Step        *StepDifference
	Settings    []Setting
	Contributor *ContributorPair
	Check       *model.Check
	Departure   *Departure
	// MayBeHidden says that the difference may lie in a value that redaction hides.
	MayBeHidden bool
}

// Departure is a member that left at about the time of a desync.
type Departure struct {
	Peer string
	Tick model.Tick
	// Before is false if it was only seen to be gone afterwards.
	Before bool
}

// Values of Report.Cause. They go into signatures, so they never change.
const (
	ByTest      = "test"
	ByInput     = "input"
	ByFirstTick = "first-tick"
	ByBlindSpot = "blind-spot"
	ByOrder     = "order"
	ByTrace     = "trace"
	ByNonFinite = "non-finite"
	ByOverflow  = "overflow"
	ByDrift     = "drift"
	ByValue     = "value"
	ByHash      = "hash"
)

// ranking is the one order of causes: the earliest link in the chain of cause
// and effect comes first. Leads and the headline follow it, and the first row
// whose marks hold gives a report its Cause and Signature, and so a bug its title.
var ranking = []struct {
	kind Kind
	// find may ask which causes the rows above it found.
	find func(*Findings) *Cause
	// marks tell this bug from others with the same word. A row has none if they would vary from match to match.
	word  string
	marks func(*symptoms) ([]string, bool)
}{
	{Test, (*Findings).test, ByTest, (*symptoms).test},
	{Setup, (*Findings).setup, "", nil},
	{Input, (*Findings).input, ByInput, (*symptoms).input},
	{FirstTick, (*Findings).firstTick, "", nil},
	{Load, (*Findings).load, ByFirstTick, (*symptoms).lateStart},
	{BlindSpot, (*Findings).blindSpot, ByBlindSpot, (*symptoms).blindSpot},
	{UnlistedField, (*Findings).unlistedField, "", nil},
	{Locale, (*Findings).localeOfOrder, "", nil},
	{Order, fieldWith(diff.Order), ByOrder, (*symptoms).order},
	{ExtraCall, (*Findings).extraCall, ByTrace, (*symptoms).extraCall},
	{TracesPart, (*Findings).tracesPart, ByTrace, (*symptoms).tracesPart},
	{NonFinite, fieldWith(diff.NonFinite), ByNonFinite, (*symptoms).nonFinite},
	{Overflow, fieldWith(diff.Overflow), ByOverflow, (*symptoms).overflow},
	{Locale, (*Findings).localeBorneOut, "", nil},
	{FailedContributor, (*Findings).failedContributor, "", nil},
	{Contributor, (*Findings).contributor, "", nil},
	{Rounding, (*Findings).rounding, ByDrift, (*symptoms).rounding},
	{Spelling, (*Findings).spelling, "", nil},
	{Missing, (*Findings).missing, "", nil},
	{Rollback, (*Findings).rollback, "", nil},
	{Value, (*Findings).value, ByValue, (*symptoms).value},
	{PossibleLocale, (*Findings).locale, "", nil},
	{MemberLeft, (*Findings).departure, "", nil},
	{Redacted, (*Findings).redacted, "", nil},
	{Undescribed, (*Findings).undescribed, "", nil},
	{EarlyCheck, (*Findings).earlyCheck, "", nil},
	{TimeZone, (*Findings).timeZone, "", nil},
	{NoStates, (*Findings).noStates, ByHash, (*symptoms).hashes},
}

func (f *Findings) rankCauses() {
	f.Settings = differingSettings(f.Report, f.borrowedEnvironment)
	for _, rank := range ranking {
		if cause := rank.find(f); cause != nil {
			cause.Kind = rank.kind
			f.Causes = append(f.Causes, *cause)
		}
	}
}

func (f *Findings) has(kinds ...Kind) bool {
	return slices.ContainsFunc(f.Causes, func(c Cause) bool { return slices.Contains(kinds, c.Kind) })
}

func when(holds bool, cause Cause) *Cause {
	if !holds {
		return nil
	}
	return &cause
}
