package replay

import (
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
)

// Verdicts. Only VerdictMatch is a pass.
const (
	VerdictMatch            = "match"
	VerdictDiverged         = "diverged"
	VerdictNondeterministic = "nondeterministic"
	VerdictReferenceDiffers = "reference-differs"
	VerdictRollbackDiffers  = "rollback-differs"
	VerdictLoadDiffers      = "load-differs"
	VerdictStoppedShort     = "stopped-short"
	VerdictGameFailed       = "game-failed"
	VerdictSetupDiffers     = "setup-differs"
	VerdictRefused          = "refused"
	VerdictNotCompared      = "not-compared"
)

// Result is what a replay found. After repeats, the counts are those of the
// first run that did not pass, or else of the first run.
type Result struct {
	Verdict string `json:"verdict"`
	Passed  bool   `json:"passed"`
	// Summary is the verdict in a sentence, and Next what to do about it.
	Summary string `json:"summary"`
	Next    string `json:"next"`

	// Ticks counts the recorded ticks that the game had to play.
	Ticks    int64 `json:"ticks"`
	Compared int64 `json:"compared"`
	Matched  int64 `json:"matched"`
	// LastValidTick is the tick up to which every recorded tick was matched.
	LastValidTick *uint32 `json:"lastValidTick"`
	ModsCompared  bool    `json:"modsCompared"`
	// RecordingComplete is true if the recording is whole and holds its match's end.
	RecordingComplete bool `json:"recordingComplete"`
	// Redacted is true if redaction changed the recording's setup or inputs.
	Redacted bool `json:"redacted"`
	// GameExitCode is nil if wsxd had to stop the game.
	GameExitCode *int `json:"gameExitCode"`

	Divergence *Divergence `json:"divergence"`
	Dumps      []Dump      `json:"dumps"`
	Repeat     *Repeat     `json:"repeat"`
	Notes      []string    `json:"notes"`

	// States, Reference, Bisect and Break are there only if they apply.
	States    *States    `json:"states,omitempty"`
	Reference *Reference `json:"reference,omitempty"`
	Bisect    string     `json:"bisect,omitempty"`
	Break     *Place     `json:"break,omitempty"`
	// SyncTest is there after a synctest that came as far as saving.
	SyncTest *SyncTested `json:"synctest,omitempty"`
	// Snapshots says that the game's hello offers them. A synctest of one that does not is VerdictRefused.
	Snapshots bool `json:"snapshots"`
	// Interrupted says that the user ended the replay.
	Interrupted bool `json:"-"`
}

// Divergence is the first tick at which the game ("ours") left the recording ("theirs").
type Divergence struct {
	model.Divergence
	// Bundle is the path of the bundle, and Finding its headline.
	Bundle  string `json:"bundle"`
	Finding string `json:"finding"`
	// DiffTick is the first tick from Tick on whose state the recording keeps.
	DiffTick *uint32      `json:"diffTick"`
	Diff     *diff.Result `json:"diff"`
	// Origin is nil unless the states are known to differ before Tick.
	Origin *analysis.Origin `json:"origin"`

	report *analysis.Report
}

// Dump is a saved state. Problem says why State is empty.
type Dump struct {
	Tick    uint32 `json:"tick"`
	State   string `json:"state"`
	Trace   string `json:"trace"`
	Problem string `json:"problem"`
}

func (a *attempt) note(format string, args ...any) {
	const maxNotes = 32
	if note := fmt.Sprintf(format, args...); len(a.result.Notes) < maxNotes && !slices.Contains(a.result.Notes, note) {
		a.result.Notes = append(a.result.Notes, note)
	}
}

func (r *replayer) recordingNotes() []string {
	notes := append([]string{}, r.summary.Marks.Caveats()...)
	if !r.summary.Complete {
		notes = append(notes, fmt.Sprintf("The recording is incomplete (%s), and was replayed as far as it goes.", r.summary.Problem))
	}
	if r.summary.Header.Resumed {
		notes = append(notes, "The recording begins in mid-match, so the game must reach its first tick by its own means.")
	}
	return notes
}

func (a *attempt) conclude() {
	r, c, sum := a.result, a.checker, a.summary
	r.Ticks, r.Compared, r.Matched, r.LastValidTick = a.playable.ticks, c.Compared, c.Matched, c.lastValid
	r.ModsCompared = c.comparing && c.WithMods
	r.RecordingComplete = sum.Complete && sum.Ending != "" && !sum.Marks.Cut && !sum.Marks.SourceDamaged && sum.Marks.LostFrom == nil && !a.playable.cut
	r.Redacted = sum.Marks.SetupRedacted || sum.Marks.InputsRedactedFrom != nil
	if a.exit != nil {
		r.GameExitCode = &a.exit.Code
	}
	if totals := a.session.Totals; totals.BadLines > 0 {
		// A game that replays may not read its errors.
		a.note("The game's line %d was refused: %s", totals.FirstRefusal.Line, totals.FirstRefusal.Message)
	}
	if a.match != nil && len(a.match.FailedChecks) > 0 {
		a.note("The game's own check failed at tick %d.", a.match.FailedChecks[0].Tick)
	}
	if c.Reused {
		a.note("Only the engine hash was compared from some tick on: one side reuses old contributor hashes.")
	}
	if a.halt == haltedLingering {
		a.note("The game did not exit within %s of the replay's end, and was stopped.", exitGrace)
	}
	if r.Verdict == "" {
		a.noteMissingDumps()
		r.Verdict, r.Summary, r.Next = a.judge()
	}
	r.Passed, r.Dumps, r.Interrupted = r.Verdict == VerdictMatch, a.dumps, a.halt == haltedByUser
}

func (a *attempt) judge() (verdict, summary, next string) {
	c := a.checker
	switch {
	case c.Divergence != nil:
		a.noteOtherCauses()
		next = fmt.Sprintf("Name a build that matches with --reference, or save the states of both with --dump-at %d, and `wsxd diff` the two.", c.Divergence.Tick)
		if d := a.result.Divergence; d.Diff != nil && d.Diff.Total > 0 && *d.DiffTick == d.Tick {
			next = fmt.Sprintf("Look at the code that writes %s in tick %d; `wsxd inspect` shows the bundle's leads.", d.Diff.Changes[0].Path, d.Tick)
		}
		return VerdictDiverged, "The game and the recording differ " + render.Where(c.Divergence.Window) + ".", next
	case a.byStates != nil && a.byStates.compared > 0:
		return a.judgeByStates()
	case a.match != nil && !c.comparing:
		return VerdictNotCompared,
			fmt.Sprintf("Nothing compared: the recording has hash version %d, and the game has %d. It played %d of %d ticks.",
				a.summary.Header.HashVersion, a.match.Begin.HashVersion, c.played, a.playable.ticks),
			"Replay with a build that hashes as the recorded one did, or make a new recording."
	case c.Matched < a.playable.ticks:
		why, next := a.whyShort()
		return VerdictStoppedShort, fmt.Sprintf("Not passed: the game stopped short, with %d of %d ticks compared: %s.", c.Compared, a.playable.ticks, why), next
	}
	return a.judgeAgreement(fmt.Sprintf("The game matches the recording on all %d ticks.", c.Matched))
}

// judgeAgreement is for a game that has matched every playable tick.
func (a *attempt) judgeAgreement(passed string) (verdict, summary, next string) {
	switch {
	case a.exit != nil && a.exit.Failed(a.GameExitOK):
		return VerdictGameFailed, fmt.Sprintf("Not passed: all %d ticks match, but the game failed: %s.", a.playable.ticks, a.exit),
			"Read the game's output. If that exit code is no failure, name it with --game-exit-ok."
	case a.summary.Marks.LostFrom != nil && !a.playable.cut:
		return VerdictNotCompared,
			fmt.Sprintf("Not passed: %d ticks match, but the recording lost ticks from %d on that its game played.", a.playable.ticks, *a.summary.Marks.LostFrom), wsr.MendLosses
	}
	return VerdictMatch, passed, "Keep the recording as a test, and add --repeat to look for results that vary from run to run."
}

// noteOtherCauses names what may have made the game differ through no fault of its own.
func (a *attempt) noteOtherCauses() {
	if a.debugged || a.pair != nil && a.pair.theirs.checker.Matched == a.playable.ticks {
		return
	}
	if missing := a.summary.MissingTicks(); missing > 0 && a.summary.Inputs > 0 {
		a.note("The recording lacks %d ticks. If the game had inputs at those, the replay could not repeat them.", missing)
	}
	if a.summary.Inputs == 0 && !a.NoInputs {
		a.note("The recording has no inputs that wsxd can play. If the game needs any, it must send them as \"input\" in its ticks when it is recorded.")
	}
}

func (a *attempt) whyShort() (why, next string) {
	const protocol = "Have the game answer the replay message with begin, and each input with a tick; one that replays by its own means sends begin and its ticks unasked."
	ended, saidEnd := "it ended the match", a.over() && a.match.EndReason != wsr.EndCrash
	switch {
	case a.halt == haltedByUser:
		return "the replay was stopped", "Let it run to the end for a verdict."
	case a.halt == haltedSilent:
		ended = fmt.Sprintf("it was silent for %s (--timeout)", a.Timeout)
	case a.exit != nil && (a.exit.Failed(a.GameExitOK) || !saidEnd):
		ended = fmt.Sprintf("it went away (%s)", a.exit)
	case !saidEnd:
		ended = "it went no further"
	}
	switch {
	case a.session.Hello == nil:
		return ended + " and never connected", "Check that the game connects to the address in WSXD_SOCKET."
	case a.match == nil:
		return ended + " and never sent begin", protocol
	case a.checker.skipped != nil:
		return fmt.Sprintf("it left out tick %d", *a.checker.skipped), protocol
	case a.feeder.ended && len(a.feeder.inFlight) > 0:
		return fmt.Sprintf("it sent no tick for the input of tick %d", a.feeder.inFlight[0]), protocol
	case a.match.Begin.Rollback && a.feeder.reached >= int64(a.playable.last):
		return "it did not confirm its last ticks", "Have the game confirm every tick before it sends end."
	}
	return ended, "Read the game's output for why it stopped."
}
