package replay

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/render"
)

// The traces and inputs that go into a bundle.
const (
	leadingSteps     = 32
	leadingStepBytes = 4 << 20
)

// diverge tells the game of the first difference, and writes a bundle once the states are in.
func (s *session) diverge(ours wsr.Tick) {
	p, theirs := s.checker.Divergence, &s.checker.Mismatch.Theirs
	s.result.Divergence = &Divergence{Divergence: *p}
	s.notify("the game and the recording differ %s; the replay goes on", render.Where(p.Window))
	s.conn.Send(gamesock.Desync{
		Source: bundle.SourceReplay, Match: s.match.Begin.Match,
		Tick: p.Tick, Exact: p.Exact, LastAgreedTick: p.LastAgreedTick, Differing: p.Differing, Contrib: p.Contrib,
		Engine: gamesock.HashPair{Ours: ours.Engine, Theirs: theirs.Engine}, Mods: gamesock.HashPair{Ours: ours.Mods, Theirs: theirs.Mods},
		Message: "The replay and its recording differ " + render.Where(p.Window) + ".",
	})
	s.tape.addDivergence(wsr.Divergence{Source: bundle.SourceReplay, Window: p.Window, Differing: p.Differing, Contrib: p.Contrib})
	if s.bundled != nil && (s.Repeat > 1 || s.bundled.Tick == p.Tick) {
		if s.bundled.Tick == p.Tick {
			s.result.Divergence.Bundle, s.result.Divergence.Finding = s.bundled.Bundle, s.bundled.Finding
		}
		return
	}
	e, wanted := s.startBundle(&ours.State), []uint32{p.Tick}
	if p.LastAgreedTick != nil {
		wanted = append(wanted, *p.LastAgreedTick)
	}
	missing := len(wanted)
	for _, tick := range wanted {
		s.withState(tick, func(st state) {
			s.tape.addState(st.Detail)
			if tick == p.Tick {
				e.Local.Detail, e.Local.NoDetail = st.State, st.absent
				if last := len(e.Local.Steps) - 1; last >= 0 && e.Local.Steps[last].Tick == tick {
					e.Local.Steps[last].Trace = st.Trace
				}
			} else {
				e.Agreed, e.Reasons[bundle.EntryDetailAgreed] = st.State, st.absent
			}
			if missing--; missing == 0 {
				s.writeBundle(e)
			}
		})
	}
}

// diffWithRecording names the differing fields at the first chance: the
// recording keeps few states, so that may be some ticks after the divergence.
func (s *session) diffWithRecording(tick uint32) {
	d := s.result.Divergence
	if d == nil || s.diffTried {
		return
	}
	if _, s.diffTried = slices.BinarySearch(s.summary.DetailTicks, tick); !s.diffTried {
		return
	}
	s.withState(tick, func(ours state) {
		recorded, err := s.Recording.Details(tick)
		if err != nil || ours.State == nil {
			return
		}
		if result, err := diff.Compare(ours.State, recorded[tick].State, diff.Options{Epsilon: s.Epsilon, OtherKeys: true}); err == nil {
			d.DiffTick, d.Diff = &tick, result
		}
	})
}

// startBundle pins what would have left the history by the time that pulled states arrive.
func (s *session) startBundle(ours *model.State) *bundle.Evidence {
	p, header, begin := s.checker.Divergence, &s.tape.header, s.match.Begin
	e := &bundle.Evidence{
		At: time.Now(), PID: os.Getpid(), Serial: 1, Tick: p.Tick, Source: bundle.SourceReplay, Exact: p.Exact, LastAgreedTick: p.LastAgreedTick,
		Version: header.Wsxd, Game: header.Game, Build: header.Build, Match: header.Match, HashVersion: header.HashVersion, TickMs: header.TickMs,
		Rollback: begin.Rollback, Components: s.match.Components(), ModList: begin.ModList, Contrib: p.Contrib,
		Local:   bundle.Side{FirstTick: &s.playable.first, Hashes: hashesOf(ours), Environment: header.Env},
		Reasons: map[string]string{}, Identities: s.identities(), Epsilon: s.Epsilon,
	}
	e.Contributors, e.Local.Steps = header.Contributors, s.recent.Steps(match.Key{Tick: p.Tick}, leadingSteps, leadingStepBytes)
	for i, side := range []*model.State{ours, &s.checker.Mismatch.Theirs} {
		e.Groups = append(e.Groups, bundle.Group{Engine: bundle.Hash(side.Engine), Mods: bundle.Hash(side.Mods), Players: 1, Ours: i == 0})
	}
	e.Members = []bundle.Member{{
		Differs: true, State: "diverged", Version: s.summary.Header.Wsxd, Content: s.summary.Header.Content, ContributorsMatch: s.checker.WithMods,
		Compared: uint64(s.checker.Compared), LastCommonTick: &p.Tick, TheirTick: &s.playable.last, DivergedTick: &p.Tick,
	}}
	return e
}

func hashesOf(tick *model.State) *bundle.Hashes {
	return &bundle.Hashes{Engine: tick.Engine, Mods: tick.Mods, Components: slices.Clone(tick.Components[:]), Contributors: slices.Clone(tick.Contributors)}
}

// identities adds the recorded match's players to this machine's names.
func (s *session) identities() redact.Identities {
	recorded := redact.Identities{Players: []string{s.summary.Header.Player}, Secrets: []string{s.server.Token()}, Keep: []string{s.summary.Header.Build}}
	for _, d := range s.summary.Divergences {
		recorded.Players = append(recorded.Players, d.Peers...)
	}
	return redact.Local().Merge(recorded)
}

// recordedSide is the recording as the one other member of the match.
func (s *session) recordedSide(local *bundle.Side, tick uint32) bundle.Side {
	side := bundle.Side{
		FirstTick: &s.playable.first, Hashes: hashesOf(&s.checker.Mismatch.Theirs), Environment: maps.Clone(s.summary.Header.Env),
		NoDetail: "the recording keeps no state for this tick; --dump-at saves one from a run that matches it",
	}
	details, err := s.Recording.Details(tick)
	if err != nil {
		side.NoDetail = err.Error()
	}
	if side.Detail = details[tick].State; s.summary.Header.Redacted {
		side.Detail = redact.HideForeignTokens(side.Detail, local.Detail)
	}
	var recordedInputs []wsr.Input
	if moment, err := s.Recording.Moment(tick); err == nil {
		recordedInputs = moment.Inputs
	}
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

func (s *session) writeBundle(e *bundle.Evidence) {
	e.Members[0].Side = s.recordedSide(&e.Local, e.Tick)
	e.Logs = []bundle.Log{{Name: "game.log", Text: s.gameLog.snapshot()}}
	for _, check := range s.checks {
		converted := bundle.Check{Tick: check.Tick}
		for _, reason := range check.Reasons {
			converted.Reasons = append(converted.Reasons, bundle.Reason(reason))
		}
		e.Checks = append(e.Checks, converted)
	}
	recording, err := s.tape.flush()
	if err == nil {
		e.Recording, err = os.ReadFile(recording)
	}
	if err != nil {
		e.Reasons[bundle.EntryRecording] = err.Error()
	}
	dir := filepath.Join(s.Dir, "bundles")
	path, report, err := bundle.Write(dir, *e)
	if err != nil {
		s.note("No bundle was written: %v.", err)
		return
	}
	_ = bundle.Prune(dir, time.Now(), nil) // what is left goes the next time
	s.bundled = s.result.Divergence
	s.bundled.Bundle, s.bundled.Finding = path, report.Headline
	s.conn.Send(gamesock.Bundle{Match: s.match.Begin.Match, Tick: e.Tick, Path: path, Suspect: bundle.SuspectUnknown})
}
