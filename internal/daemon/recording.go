package daemon

import (
	"context"
	"path/filepath"
	"time"

	"github.com/wsxd/wsxd/internal/recording/recorder"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/version"
)

const (
	// lastCheckGrace keeps a recording open for the check that a game may run after end.
	lastCheckGrace = 500 * time.Millisecond
	// diskPatience bounds a wait for the recorder.
	diskPatience = 30 * time.Second
)

func (d *Daemon) startRecording(s *session, resumed bool) {
	if d.cfg.NoRecord {
		return
	}
	begin := s.match.Begin
	header := wsr.Header{
		HashVersion: begin.HashVersion, Build: s.hello.Build, Online: len(s.members) > 0, Content: begin.Content, TickMs: begin.TickMs,
		Wsxd: version.Number, Game: s.hello.Game, Match: begin.Match, Player: d.cfg.Name, Components: s.match.Components(),
		Spectator: begin.Spectator, Rollback: begin.Rollback, Resumed: resumed, Env: s.environment, Contributors: begin.Contributors,
	}
	s.recording = true
	s.recorder = recorder.Start(recorder.Config{
		Dir: filepath.Join(d.cfg.Dir, "recordings"), Serial: s.serial, Header: header, Setup: begin.Setup,
		Limits:   recorder.Limits{MaxAge: d.cfg.RecordMaxAge, MaxBytes: d.cfg.RecordMaxBytes},
		OnCreate: d.book.NoteRecording,
		OnError:  func(err error) { d.post(func() { d.trouble("the recording is incomplete", err) }) },
	})
}

// finishRecordings ends the recordings to which no tick or divergence can be added.
func (d *Daemon) finishRecordings() {
	for _, s := range d.sessions.open {
		if !s.recording || s.endReason == "" || s.unwritten > 0 {
			continue
		}
		summary := d.summarize(s)
		mayCheck := s == d.sessions.latest() && d.game.conn != nil && d.now-s.endedAt < lastCheckGrace
		peersMayCome := summary.Compared == 0 && !s.closed && d.expectsPeers() && d.now-s.endedAt < lonelyAge
		if summary.Settled && !mayCheck && !peersMayCome && !d.mayResume(s) {
			d.endRecording(s)
		}
	}
}

func (d *Daemon) endRecording(s *session) {
	if !s.recording {
		return
	}
	s.recording = false
	ending := s.recorder
	ending.End(s.endReason)
	d.background.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), diskPatience)
		defer cancel()
		_ = ending.Wait(ctx) // the recorder reports its own errors
	})
}
