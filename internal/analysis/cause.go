package analysis

import (
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

// Kind is what a lead says went wrong. docs/leads.md explains each; the words are released.
type Kind string

// The kinds.
const (
	Test        Kind = "test"
	Setup       Kind = "setup"
	Input       Kind = "input"
	FirstTick   Kind = "first-tick"
	Load        Kind = "load"
	Rollback    Kind = "rollback"
	HiddenState Kind = "hidden-state"
	RandomDraws Kind = "random-draws"
	Branch      Kind = "branch"
	LocalSource Kind = "local-source"
	IDCounter   Kind = "id-counter"
	Order       Kind = "order"
	Rounding    Kind = "rounding"
	Overflow    Kind = "overflow"
	NonFinite   Kind = "non-finite"
	Platform    Kind = "platform"
	Locale      Kind = "locale"
	Mod         Kind = "mod"
	Redacted    Kind = "redacted"
	Undescribed Kind = "undescribed"
	Unexplained Kind = "unexplained"
)

// Confidence is how far the evidence carries a lead.
type Confidence string

// The confidences.
const (
	Shown    Confidence = "shown"
	Likely   Confidence = "likely"
	Possible Confidence = "possible"
)

func likelyIf(holds bool) Confidence {
	if holds {
		return Likely
	}
	return Possible
}

// Lead is a ranked cause. Package render adds its words.
type Lead struct {
	Kind       Kind       `json:"kind"`
	Confidence Confidence `json:"confidence"`
	Text       string     `json:"text"`
	Next       string     `json:"next"`
	RestsOn    Grounds    `json:"restsOn"`
}

// Observation names what was seen. Reports store it, so that the hub can word a lead for its own readers.
type Observation string

// The observations, with what else of Grounds each fills in.
const (
	TestedOnPurpose   Observation = "test"
	SetupDiffers      Observation = "setup-differs"       // Settings
	InputDiffers      Observation = "input-differs"       // Step, Departure
	InputDiffered     Observation = "input-differed"      // Step, at a tick that still agreed
	MemberLeft        Observation = "member-left"         // Departure
	DiffersFromStart  Observation = "differs-from-start"  //
	DiffersFromJoin   Observation = "differs-from-join"   // Side
	JoinedEarlier     Observation = "joined-earlier"      // Side, From
	ChangedWhenRedone Observation = "changed-when-redone" // Side, From, To
	TriedByLoading    Observation = "tried-by-loading"    // Side, From, and To for a rollback
	RolledBack        Observation = "rolled-back"         // Side, From, To
	UsesRollback      Observation = "uses-rollback"       //
	DifferedUnhashed  Observation = "differed-unhashed"   // Field, or Step
	BlindSpot         Observation = "blind-spot"          // Contributor
	CheckFailedEarly  Observation = "check-failed-early"  //
	ContributorFailed Observation = "contributor-failed"  // Contributor
	ContributorAlone  Observation = "contributor-alone"   // Contributor
	ContributorToo    Observation = "contributor-too"     // Contributor
	ExtraCall         Observation = "extra-call"          // Step, Side
	OtherCall         Observation = "other-call"          // Step, Side
	CallsReordered    Observation = "calls-reordered"     // Step
	CallValueDiffers  Observation = "call-value-differs"  // Step
	GeneratorAhead    Observation = "generator-ahead"     // Field; Side and Count if they are known
	GeneratorReseeded Observation = "generator-reseeded"  // Field, Side
	LocalEntry        Observation = "local-entry"         // Step
	EachItsOwn        Observation = "each-its-own"        // Count of states
	MachineValue      Observation = "machine-value"       // Field, Shape
	ValueOfSetting    Observation = "value-of-setting"    // Field, Settings
	SettingDiffers    Observation = "setting-differs"     // Settings
	PlatformsDiffer   Observation = "platforms-differ"    // Settings, Shape
	LocalesDiffer     Observation = "locales-differ"      // Settings, Shape
	FieldTrait        Observation = "field-trait"         // Field, whose trait is the lead's kind
	DealtOut          Observation = "dealt-out"           // Field
	OnOneSide         Observation = "on-one-side"         // Field, and the Side that made, removed or changed it
	HiddenByRedaction Observation = "hidden-by-redaction"
	StatesEqual       Observation = "states-equal"
	NoStates          Observation = "no-states"
	NothingStandsOut  Observation = "nothing-stands-out" // Lacking
)

// Shape is what two differing values look like, where that points to a source.
type Shape string

// The shapes.
const (
	Address    Shape = "address"
	Clock      Shape = "clock"
	Unset      Shape = "unset" // a debug allocator's filling
	OffByOne   Shape = "off-by-one"
	Exchanged  Shape = "exchanged"
	Sign       Shape = "sign" // a byte or a short, signed on one side
	Written    Shape = "written"
	Parsed     Shape = "parsed"
	Sorted     Shape = "sorted"
	Translated Shape = "translated"
	Text       Shape = "text"
	// InTrace is a difference in a trace entry's value, and MaybeRedacted one that redaction may hide.
	InTrace       Shape = "in-trace"
	MaybeRedacted Shape = "maybe-redacted"
)

// What a game can add so that the next desync says more.
const (
	LacksTraces      = "traces"
	LacksInputs      = "inputs"
	LacksContent     = "content"
	LacksCheckpoints = "checkpoints"
	LacksWatch       = "watch"
)

// Grounds is the evidence behind a lead. Whatever does not apply stays zero.
type Grounds struct {
	Observation Observation `json:"observation"`
	// Tick is when it was seen.
	Tick model.Tick `json:"tick"`
	// Side is Ours or Theirs.
	Side  string          `json:"side,omitempty"`
	Field *diff.Change    `json:"field,omitempty"`
	Step  *StepDifference `json:"step,omitempty"`
	// Also names a few further fields that differ.
	Also []string `json:"also,omitempty"`
	// System is the first checkpoint that differs.
	System   string    `json:"system,omitempty"`
	Settings []Setting `json:"settings,omitempty"`
	// OtherPlatforms says that the builds or platforms are what sets the machines apart.
	OtherPlatforms bool `json:"otherPlatforms,omitempty"`
	// Alike says that the builds and platforms are known to be equal.
	Alike       bool             `json:"alike,omitempty"`
	Contributor *ContributorPair `json:"contributor,omitempty"`
	Departure   *Departure       `json:"departure,omitempty"`
	From        model.Tick       `json:"from,omitempty"`
	To          model.Tick       `json:"to,omitempty"`
	Count       int              `json:"count,omitempty"`
	Shape       Shape            `json:"shape,omitempty"`
	Lacking     string           `json:"lacking,omitempty"`
}

// Departure is a member that left at about the time of a desync.
type Departure struct {
	Peer string     `json:"peer"`
	Tick model.Tick `json:"tick"`
	// Before is false if it was only seen to be gone afterwards.
	Before bool `json:"before"`
}

// cause is what one rule found.
type cause struct {
	Lead
	// mark is nil if the cause may hold in one match of a bug and not in the next.
	mark *mark
	// mayBeEffect says that a load, a rollback or a setting would bring about the same.
	mayBeEffect bool
}

func (c *cause) orEffect() *cause {
	c.mayBeEffect = true
	return c
}

func suggest(kind Kind, confidence Confidence, grounds Grounds) *cause {
	return &cause{Lead: Lead{Kind: kind, Confidence: confidence, RestsOn: grounds}}
}
