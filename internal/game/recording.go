package game

import (
	"context"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/version"
)

// diskPatience bounds a wait for the recorder.
const diskPatience = 30 * time.Second

// openRecording waits for the first tick, since only that shows whether the match's start was missed.
func (s *Session) openRecording(m *Match, resumed bool) {
	if s.cfg.Recording == nil || m.Recorder != nil {
		return
	}
	cfg, begin := *s.cfg.Recording, m.Begin
	cfg.Serial, cfg.Setup = m.Serial, begin.Setup
	cfg.Header = wsr.Header{
		HashVersion: begin.HashVersion, Build: m.Hello.Build, Online: m.Online, Content: begin.Content, TickMs: begin.TickMs,
		Wsxd: version.Number, Game: m.Hello.Game, Match: begin.Match, Player: s.cfg.Player, Components: m.Components(),
		Spectator: begin.Spectator, Rollback: begin.Rollback, Resumed: resumed, Env: m.Environment, Contributors: begin.Contributors,
		FieldTypes: begin.FieldTypes, Authority: begin.Authority, Compare: begin.Compare,
	}
	m.Recorder = recorder.Start(cfg)
	for _, check := range m.checks() {
		m.Recorder.Check(check)
	}
}

func (m *Match) record(frame *Frame) {
	if frame.Tick < m.playedBefore {
		return
	}
	// A resumed recording does not claim to hold what came before it.
	if frame.lostFrom != nil && !m.rejoining {
		m.Recorder.Lost(*frame.lostFrom)
	}
	m.rejoining = false
	m.Recorder.Tick(&wsr.Tick{Tick: frame.Tick, State: frame.State}, frame.Sent)
}

// recordLastLosses is for those that no final tick has shown.
func (m *Match) recordLastLosses() {
	if m.outOfPlace.any() {
		m.Recorder.Lost(m.outOfPlace.from)
	}
	accounted := m.Lost
	if m.EndReason == wsr.EndCrash {
		accounted++ // a crash may cut a line short
	}
	if m.finalCoverage.Lost > accounted {
		m.Recorder.Lost(m.last + 1)
	}
}

func (s *Session) endRecording(m *Match) {
	if m.recording && s.cfg.Recording != nil {
		s.openRecording(m, m.MissedStart)
		m.recordLastLosses()
		m.Recorder.End(m.EndReason)
		s.finishing = append(slices.DeleteFunc(s.finishing, (*recorder.Recorder).Finished), m.Recorder)
	}
	m.recording = false
}

// Close ends all recordings and waits for the disk.
func (s *Session) Close() {
	for _, m := range s.Matches {
		s.endRecording(m)
	}
	ctx, cancel := context.WithTimeout(context.Background(), diskPatience)
	defer cancel()
	for _, r := range s.finishing {
		_ = r.Wait(ctx) // the recorder reports its own errors
	}
}

// SetPlayer changes the name under which further recordings and bundles are made.
func (s *Session) SetPlayer(name string) { s.cfg.Player = name }
