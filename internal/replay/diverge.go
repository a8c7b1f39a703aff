package replay

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/files/outbox"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/internal/timeline"
)

// leadingSteps is well within the inputs that a recording's Moment holds.
const leadingSteps = 32

// diverge tells the game of the first difference, and writes a bundle once the states are in.
func (a *attempt) diverge() {
	p, ours, theirs := a.checker.Divergence, &a.checker.Mismatch.Ours, &a.checker.Mismatch.Theirs
	a.result.Divergence = &Divergence{Divergence: *p}
	if a.recordedStates = a.summary.DetailTicks; a.summary.States > 0 {
		if moment, err := a.Recording.Moment(p.Tick); err == nil {
			a.recordedStates = moment.DetailTicks
		}
	}
	a.notify("the game and the recording differ %s; the replay goes on", render.Where(p.Window))
	a.session.Announce(a.match, gamesock.Desync{
		Source: bundle.SourceReplay, Tick: p.Tick, Exact: p.Exact, LastAgreedTick: p.LastAgreedTick, Differing: p.Differing, Contrib: p.Contrib,
		Engine: gamesock.HashPair{Ours: ours.Engine, Theirs: theirs.Engine}, Mods: gamesock.HashPair{Ours: ours.Mods, Theirs: theirs.Mods},
		Message: "The replay and its recording differ " + render.Where(p.Window) + ".",
	}, false)
	switch {
	case a.unbundled:
	case a.bundled == nil || a.Repeat <= 1 && a.bundled.Tick != p.Tick:
		a.session.Collect(a.match, p.Window, ours, func(draft *game.Draft) {
			if a.pair != nil {
				a.postponed = draft
			} else {
				a.bundleWithRecording(draft)
			}
			a.session.BundleDone(a.match, gamesock.Bundle{Tick: p.Tick, Path: a.result.Divergence.Bundle, Suspect: bundle.SuspectUnknown})
		})
		return
	case a.bundled.Tick == p.Tick:
		a.result.Divergence.shareBundle(a.bundled)
	}
	a.session.BundleDone(a.match, gamesock.Bundle{})
}

// diffWithRecording names the differing fields at the first chance: if the
// recording keeps few states, that may be some ticks after the divergence.
func (a *attempt) diffWithRecording(tick uint32) {
	d := a.result.Divergence
	if d == nil || a.diffTried || a.unbundled {
		return
	}
	if _, a.diffTried = slices.BinarySearch(a.recordedStates, tick); !a.diffTried {
		return
	}
	a.withState(tick, func(ours *game.Pin) {
		recorded, err := a.Recording.Details(tick)
		if err != nil || ours.Detail == nil {
			return
		}
		types := compare.FieldTypes(a.match.Begin.FieldTypes, a.summary.Header.FieldTypes)
		if result, err := diff.Compare(ours.Detail, recorded[tick].State, diff.Options{Epsilon: a.Epsilon, OtherKeys: true, Types: types}); err == nil {
			d.DiffTick, d.Diff = &tick, result
		}
	})
}

// identities adds the recorded match's players to this machine's names.
func (a *attempt) identities() redact.Identities {
	recorded := redact.Identities{Players: []string{a.summary.Header.Player}, Secrets: a.tokens(), Keep: []string{a.summary.Header.Build}}
	for _, d := range a.summary.Divergences {
		recorded.Players = append(recorded.Players, d.Peers...)
	}
	return redact.Local().Merge(recorded)
}

// recordedSide is the recording as the one other member of the match.
func (a *attempt) recordedSide(local *bundle.Side, tick uint32) bundle.Side {
	side := bundle.Side{
		FirstTick: &a.playable.first, Hashes: game.Hashes(&a.checker.Mismatch.Theirs), Environment: maps.Clone(a.summary.Header.Env),
		NoDetail: "the recording keeps no state for this tick; --dump-at saves one from a run that matches it",
	}
	details, err := a.Recording.Details(tick)
	if err != nil {
		side.NoDetail = err.Error()
	}
	if side.Detail = details[tick].State; a.summary.Header.Redacted {
		side.Detail = redact.HideForeignTokens(side.Detail, local.Detail)
	}
	var recordedInputs []wsr.Input
	if moment, err := a.Recording.Moment(tick); err == nil {
		recordedInputs = moment.Inputs
	}
	side.History = a.recordedHistory(tick, local.Detail)
	// A recording has a trace only beside a state, and a game need not repeat
	// the inputs that it is given. Neither lack must look like a difference.
	echoes := slices.ContainsFunc(local.Steps, func(step bundle.Step) bool { return step.Input != nil })
	for _, ours := range local.Steps {
		step := bundle.Step{Tick: ours.Tick, Trace: details[ours.Tick].Trace}
		if at := slices.IndexFunc(recordedInputs, func(in wsr.Input) bool { return in.Tick == ours.Tick }); at >= 0 && echoes {
			step.Input = recordedInputs[at].Value
		}
		if side.Steps = append(side.Steps, step); side.Detail != nil && step.Trace == nil && ours.Trace != nil {
			side.Steps = nil
		}
	}
	return side
}

// recordedHistory is nil unless the recording has the state of every tick. Its inputs stay in the recording.
func (a *attempt) recordedHistory(tick uint32, ours []byte) *timeline.History {
	if a.summary.States == 0 {
		return nil
	}
	moments, err := wsr.RunUp(a.Recording.Reader(), tick-min(tick, timeline.RunUp), tick, timeline.MaxText)
	if err != nil {
		return &timeline.History{Kept: timeline.List{}, Cut: err.Error()}
	}
	for i := range moments {
		if m := &moments[i]; a.summary.Header.Redacted {
			m.Detail, m.Watch = redact.HideForeignTokens(m.Detail, ours), redact.HideForeignTokens(m.Watch, ours)
		}
	}
	return &timeline.History{Kept: timeline.List(moments)}
}

func (a *attempt) bundleWithRecording(e *game.Draft) {
	c, recorded, d := a.checker, &a.summary.Header, a.result.Divergence
	e.Local.Steps = e.Local.Steps[max(0, len(e.Local.Steps)-leadingSteps):]
	a.writeBundle(e, &c.Mismatch, d, bundle.Member{
		Side: a.recordedSide(&e.Local, e.Tick), State: "diverged", Version: recorded.Wsxd, Content: recorded.Content, Compared: uint64(c.Compared),
	})
	if d.Bundle != "" {
		a.bundled = d
	}
}

// writeBundle completes the draft with the other side, and tells d what came of it.
func (a *attempt) writeBundle(e *game.Draft, m *rules.Mismatch, d *Divergence, other bundle.Member) {
	e.At, e.Source, e.Match, e.Contrib = time.Now(), bundle.SourceReplay, a.summary.Header.Match, d.Contrib
	e.Local.Authority, other.Authority = false, false // a replay has no vote
	e.Identities, e.Epsilon = a.identities(), a.Epsilon
	for i, side := range []model.State{m.Ours, m.Theirs} {
		e.Groups = append(e.Groups, model.Group{Engine: model.Hash(side.Engine), Mods: model.Hash(side.Mods), Players: 1, Ours: i == 0})
	}
	other.Differs, other.ContributorsMatch = true, d.Mods.Compared
	other.LastCommonTick, other.TheirTick, other.DivergedTick = &e.Tick, &a.playable.last, &e.Tick
	e.Members = []bundle.Member{other}
	e.ShowSteps([]uint64{m.Ours.Steps, m.Theirs.Steps}, func(*bundle.Member) int { return 1 })
	e.Logs = []bundle.Log{{Name: "game.log", Text: a.gameLog.snapshot()}}
	if e.Recording == nil {
		e.AddRecording()
	}
	dir := filepath.Join(a.Dir, "bundles")
	path, report, err := outbox.Box(dir).Write(e.Evidence, outbox.Hub{})
	if err != nil {
		a.note("No bundle was written: %v.", err)
		return
	}
	_ = bundle.Prune(dir, time.Now(), nil) // what is left goes the next time
	d.Bundle, d.Finding, d.Origin, d.report = path, report.Headline, report.Origin, report
}

func (d *Divergence) shareBundle(from *Divergence) {
	d.Bundle, d.Finding, d.Origin, d.report = from.Bundle, from.Finding, from.Origin, from.report
}
