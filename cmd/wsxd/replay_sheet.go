package main

import (
	"fmt"
	"strings"

	"github.com/wsxd/wsxd/internal/replay"
)

func (s verdictSheet) replay(result *replay.Result, code exitCode) error {
	s.verdict(result.Summary, min(code, exitTrouble))
	runsDiffer := result.Verdict == replay.VerdictNondeterministic && result.Repeat != nil
	shown, sides := result.Divergence, "this run -> the recording"
	switch {
	case runsDiffer:
		s.outcomes(result.Repeat)
	case result.SyncTest != nil:
		s.syncTest(result)
		sides = "with snapshots -> plain play"
	default:
		s.replayCounts(result)
	}
	if shown != nil && shown.Bundle != "" {
		s.row("bundle", "%s", shown.Bundle)
	}
	if ref := result.Reference; ref != nil {
		s.reference(ref, shown)
		if ref.Divergence != nil {
			shown, sides = ref.Divergence, "this run -> the reference"
		}
	}
	if result.Break != nil {
		s.row("break", "%s", result.Break)
	}
	if result.Bisect != "" {
		s.row("bisect", "%s", result.Bisect)
	}
	for _, dump := range result.Dumps {
		if dump.Problem != "" {
			s.row("no dump", "tick %d: %s", dump.Tick, dump.Problem)
			continue
		}
		s.row("state", "tick %d: %s", dump.Tick, dump.State)
		s.row("trace", "tick %d: %s", dump.Tick, dump.Trace)
	}
	if runsDiffer {
		for _, path := range result.Repeat.Recordings {
			s.row("kept", "%s", path)
		}
		s.divergence(&result.Repeat.Disagreement.Divergence)
		s.stateDiff(result.Repeat.Disagreement)
	} else if shown != nil && shown.Diff != nil {
		s.fields(shown.Diff, *shown.DiffTick, shown.Tick, sides)
		s.origin(shown, sides)
	} else if states := result.States; states != nil && states.Diff != nil {
		s.fields(states.Diff, *states.DifferingTick, *states.DifferingTick, sides)
	}
	return s.close(result.Notes, result.Next, code)
}

// reference leaves out what was shown of the divergence from the recording.
func (s verdictSheet) reference(ref *replay.Reference, shown *replay.Divergence) {
	s.row("reference", "%s", ref.Summary)
	s.row("two builds", "%s", ref.Relation)
	if d := ref.Divergence; d != nil && d.Bundle != "" && (shown == nil || shown.Bundle != d.Bundle) {
		s.row("finding", "%s", d.Finding)
		s.row("bundle", "%s", d.Bundle)
	}
}

func (s verdictSheet) origin(d *replay.Divergence, sides string) {
	if o := d.Origin; o != nil {
		when := fmt.Sprintf("tick %d, where the states first differ", o.Tick)
		if !o.Exact {
			when = fmt.Sprintf("tick %d, where the states already differ", o.Tick)
		}
		var text strings.Builder
		for _, change := range o.Differences {
			fmt.Fprintln(&text, change)
		}
		if more := o.DifferenceCount - len(o.Differences); more > 0 {
			fmt.Fprintf(&text, "# and %d more\n", more)
		}
		s.listing(when, sides, text.String())
	}
}

func (s verdictSheet) replayCounts(result *replay.Result) {
	if states := result.States; states != nil {
		s.row("ticks", "%d recorded, %d compared by their states, %d equal", result.Ticks, states.Compared, states.Equal)
		return
	}
	if ref := result.Reference; ref != nil && ref.Compared > 0 && result.Compared == 0 {
		s.row("ticks", "%d recorded, %d compared with the reference", result.Ticks, ref.Compared)
		return
	}
	s.row("ticks", "%d recorded, %d compared, %d matched", result.Ticks, result.Compared, result.Matched)
	if result.LastValidTick != nil {
		s.row("last valid", "tick %d", *result.LastValidTick)
	} else {
		s.row("last valid", "none")
	}
	if result.Repeat != nil && len(result.Repeat.Outcomes) > 1 {
		s.outcomes(result.Repeat)
	}
	if d := result.Divergence; d != nil {
		if s.divergence(&d.Divergence); d.Finding != "" {
			s.row("finding", "%s", d.Finding)
		}
	}
}

func (s verdictSheet) syncTest(result *replay.Result) {
	tested := result.SyncTest
	s.row("plain play", "%d ticks recorded, %d matched", result.Ticks, result.Matched)
	s.row("loads", "%d in the same process, %d in a new one", tested.Rollbacks, tested.Loads)
	if tested.Save != nil {
		s.row("first save", "tick %d", *tested.Save)
	}
	if d := result.Divergence; d != nil {
		if s.divergence(&d.Divergence); d.Finding != "" {
			s.row("finding", "%s", d.Finding)
		}
	}
}

func (s verdictSheet) outcomes(repeat *replay.Repeat) {
	const shown = 12
	for i, outcome := range repeat.Outcomes[:min(shown, len(repeat.Outcomes))] {
		runs := strings.Trim(fmt.Sprint(outcome.Runs[:min(shown, len(outcome.Runs))]), "[]")
		if len(outcome.Runs) > shown {
			runs += " …"
		}
		how := outcome.Verdict
		if outcome.DivergedTick != nil {
			how = fmt.Sprintf("leaves the recording at tick %d", *outcome.DivergedTick)
		} else if outcome.Verdict == replay.VerdictMatch {
			how = "matches the recording"
		}
		s.row(fmt.Sprint("outcome ", i+1), "%s; %d× (run %s)", how, len(outcome.Runs), runs)
	}
	if more := len(repeat.Outcomes) - shown; more > 0 {
		s.row("", "and %d more outcomes", more)
	}
}
