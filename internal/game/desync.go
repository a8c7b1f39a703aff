package game

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/internal/timeline"
	"github.com/wsxd/wsxd/internal/version"
)

// Announce tells the game and the recording of a desync, and secures its
// evidence. The match is not finished until BundleDone follows.
func (s *Session) Announce(m *Match, desync gamesock.Desync, test bool) {
	m.unwritten++
	if m.firstDesync == nil || desync.Tick < *m.firstDesync {
		m.firstDesync = &desync.Tick
	}
	window := model.Window{Tick: desync.Tick, Exact: desync.Exact, LastAgreedTick: desync.LastAgreedTick}
	s.pinWindow(m, window)
	m.Recorder.Divergence(wsr.Divergence{
		Source: desync.Source, Window: window, Peers: desync.Peers, Differing: desync.Differing, Contrib: desync.Contrib, Test: test,
	})
	desync.Match = m.Begin.Match
	s.Tell(m, desync)
}

// pinWindow returns an empty pin for an agreed tick that there is not.
func (s *Session) pinWindow(m *Match, window model.Window) (differing, agreed *Pin) {
	differing, agreed = s.Secure(m, window.Tick, window.LastAgreedTick)
	differing.forBundle, agreed.forBundle = true, true
	return differing, agreed
}

// Tell keeps a reply for a game that has lost its connection; there are two for each of a match's three bundles at most.
func (s *Session) Tell(m *Match, reply gamesock.Reply) {
	if m == s.Latest() && m.EndReason == wsr.EndCrash {
		m.untold = append(m.untold, reply)
		if s.hangUpBy == 0 {
			return
		}
	}
	s.reply(reply)
}

// Draft is our side of a bundle's evidence, for the Comparer to complete. It may
// pass to another goroutine.
type Draft struct {
	bundle.Evidence
	recorder *recorder.Recorder
}

// Collect calls then once our evidence of a desync is in. ours are our hashes at its tick.
func (s *Session) Collect(m *Match, window model.Window, ours *model.State, then func(*Draft)) {
	differing, agreed := s.pinWindow(m, window)
	begin := m.Begin
	draft := &Draft{Evidence: bundle.Evidence{
		PID: os.Getpid(), Serial: m.Serial, Tick: window.Tick, Exact: window.Exact, LastAgreedTick: window.LastAgreedTick,
		Version: version.Number, Game: m.Hello.Game, Build: m.Hello.Build, Match: begin.Match,
		HashVersion: begin.HashVersion, TickMs: begin.TickMs, Rollback: begin.Rollback,
		Components: m.Components(), Contributors: begin.Contributors, ModList: begin.ModList, FieldTypes: begin.FieldTypes, Compare: begin.Compare, Reasons: map[string]string{},
		Local: bundle.Side{Name: s.cfg.Player, Spectator: begin.Spectator, Authority: begin.Authority, FirstTick: m.firstTick, Hashes: Hashes(ours), Environment: m.Environment},
	}}
	differing.WhenReady(func() {
		agreed.WhenReady(func() {
			agreed.keepOnRecord(m)
			differing.keepOnRecord(m)
			differing.Fill(&draft.Local)
			draft.Local.History = &timeline.History{Kept: timeline.Layers{differing.Kept(), s.History(m)}}
			draft.Agreed, draft.Checks, draft.recorder = agreed.Detail, m.checks(), m.Recorder
			if agreed.NoDetail != "" {
				draft.Reasons[bundle.EntryDetailAgreed] = agreed.NoDetail
			}
			then(draft)
		})
	})
}

// Kept is the pinned tick as a history of its own, which outlasts the match's.
func (p *Pin) Kept() timeline.List {
	if p.Detail == nil {
		return nil
	}
	m := model.Moment{Tick: p.Tick, Detail: p.Detail, Watch: p.Watch}
	if n := len(p.Steps); n > 0 && p.Steps[n-1].Tick == p.Tick {
		m.Trace, m.Input = p.Steps[n-1].Trace, p.Steps[n-1].Input
	}
	return timeline.List{m}
}

// Fill makes the evidence that of a bundle's side.
func (e TickEvidence) Fill(side *bundle.Side) {
	side.Detail, side.NoDetail, side.Steps, side.Course = e.Detail, e.NoDetail, e.Steps, e.Course
}

// Hashes copies a state for a bundle.
func Hashes(state *model.State) *bundle.Hashes {
	return &bundle.Hashes{
		Engine: state.Engine, Mods: state.Mods, Components: slices.Clone(state.Components[:]), Contributors: append([]uint64(nil), state.Contributors...),
	}
}

// ShowSteps brings the traces and inputs that count into the evidence's hashes, once it has its
// groups and members. steps has each group's, ours first and the peer's next, and groupOf places a member.
// Those that were compared become components. If they alone part two groups, they go into the
// engine hashes too, by which reports tell states apart.
func (d *Draft) ShowSteps(steps []uint64, groupOf func(*bundle.Member) int) {
	fold := false
	for i := range steps {
		for j := range i {
			fold = fold || d.Groups[i].Engine == d.Groups[j].Engine && rules.StepsDiffer(steps[i], steps[j])
		}
	}
	declared, compared := len(d.Components), rules.StepsCompared(steps[0], steps[1])
	show := func(hashes *bundle.Hashes, group int) {
		if fold {
			hashes.Engine ^= steps[group]
		}
		if compared && hashes.Components != nil {
			hashes.Components = hashes.Components[:declared]
			for part := range model.StepParts {
				if hash := rules.StepHash(steps[group], part); hash != 0 {
					hashes.Components = append(hashes.Components, hash)
				}
			}
		}
	}
	show(d.Local.Hashes, 0)
	for i := range d.Members {
		if m := &d.Members[i]; m.Hashes != nil {
			show(m.Hashes, groupOf(m))
		}
	}
	for i := 0; i < len(steps) && fold; i++ {
		d.Groups[i].Engine ^= model.Hash(steps[i])
	}
	for part, name := range model.StepParts {
		if compared && rules.StepHash(steps[0], part) != 0 {
			d.Components = append(d.Components, name)
		}
	}
}

// AddRecording waits for the disk.
func (d *Draft) AddRecording() {
	ctx, cancel := context.WithTimeout(context.Background(), diskPatience)
	defer cancel()
	snapshot, err := d.recorder.Snapshot(ctx)
	if err == nil {
		defer snapshot.Close()
		d.Recording, err = d.readRecording(snapshot)
	}
	if err != nil {
		d.Reasons[bundle.EntryRecording] = err.Error()
	}
}

// readRecording stops beyond a whole bundle's limit, which the states of every tick must not use up.
func (d *Draft) readRecording(snapshot io.Reader) ([]byte, error) {
	if !d.recorder.KeepsStates() {
		return io.ReadAll(io.LimitReader(snapshot, bundle.MaxSize+1))
	}
	var excerpt bytes.Buffer
	if err := wsr.Excerpt(&excerpt, snapshot, d.Tick, bundle.MaxSize); err != nil {
		return nil, err
	}
	return excerpt.Bytes(), nil
}

// BundleDone follows each Announce. A bundle that was not written has no Path.
func (s *Session) BundleDone(m *Match, written gamesock.Bundle) {
	m.unwritten--
	if written.Match = m.Begin.Match; written.Path != "" {
		s.Tell(m, written)
	}
}
