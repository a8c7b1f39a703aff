package replay

import (
	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/game/launch"
)

// What a build is to git bisect.
const (
	BisectGood = "good"
	BisectBad  = "bad"
	BisectSkip = "skip"
)

// Differs reports a verdict that shows a difference.
func (r *Result) Differs() bool {
	switch r.Verdict {
	case VerdictDiverged, VerdictNondeterministic, VerdictReferenceDiffers, VerdictRollbackDiffers, VerdictLoadDiffers:
		return true
	}
	return false
}

// bisect holds a build to the reference if there is one, and else to the recording. It may add a note.
func (r *replayer) bisect(result *Result) string {
	if ref := result.Reference; ref != nil {
		switch code := result.GameExitCode; {
		case ref.Divergence != nil:
			return BisectBad
		case ref.Agrees && (code == nil || !(launch.Exit{Code: *code}).Failed(r.GameExitOK)):
			return BisectGood
		}
		return BisectSkip
	}
	if report := r.Recording.Report(); report != nil && report.Suspect == bundle.SuspectUs {
		result.Notes = append(result.Notes, "This bundle is from the machine that went wrong, so a build that matches it has the bug. Bisect with another player's, or with --reference.")
		return BisectSkip
	}
	switch {
	case result.Differs():
		return BisectBad
	case !result.Passed:
		return BisectSkip
	case !result.ModsCompared && result.States == nil && len(r.summary.Header.Contributors) > 0:
		result.Notes = append(result.Notes, "The contributors were not compared, so the bug may be in one of them.")
		return BisectSkip
	}
	return BisectGood
}
