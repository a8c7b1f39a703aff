package daemon

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const (
	// testCorruption is what --desync-test flips in the engine hash.
	testCorruption = 0xdeadbeef
	// arrivalsKept times cover some 80 s of a game at 50 ticks a second.
	arrivalsKept = 4096
)

// intake is the state of the path from the game's ticks to the detector.
type intake struct {
	tested bool
	// unflushed counts the bytes of details whose hashes may not have been sent.
	unflushed  int
	lastDetail int

	holding   bool
	holdSince time.Duration
	gaveUp    bool
	// postponed is the rest of a batch, from a begin that has to wait.
	postponed gamesock.Batch

	// arrivals is a ring of the newest tick after each batch, for the time to a verdict.
	arrivals    []arrival
	nextArrival int
	newest      match.Key
}

type arrival struct {
	after, upTo match.Key
	at          time.Duration
}

func (d *Daemon) takeTick(tick *gamesock.Tick) error {
	s := d.sessions.running()
	if s != nil {
		s.watch.tickLines++
		frames, err := s.match.Add(tick)
		if d.game.refusedBegin == nil || !errors.Is(err, match.ErrBackwards) {
			d.game.refusedBegin = nil
			d.takeFrames(s, frames)
			return err
		}
		// The game is playing the match that was refused; its ticks must not count as this one's.
		d.endMatch(wsr.EndReplaced)
	}
	if d.outcome.RefusedMatch == nil {
		d.outcome.RefusedMatch = d.game.refusedBegin
	}
	return errNoMatch
}

func (d *Daemon) takeConfirm(confirm *gamesock.Confirm) error {
	s := d.sessions.running()
	switch {
	case s == nil:
		return errNoMatch
	case !s.match.Begin.Rollback:
		return errors.New(`confirm is for games that roll back; set "rollback":true in begin, or leave confirm out`)
	}
	d.takeFrames(s, s.match.Confirm(confirm.Tick))
	return nil
}

func (d *Daemon) takeFrames(s *session, frames []match.Frame) {
	for i := range frames {
		frame := &frames[i]
		s.recorder.Tick(&wsr.Tick{
			Tick: frame.Tick, State: model.State{Engine: frame.Engine, Mods: frame.Mods, Components: frame.Components, Contributors: frame.Contributors}}, frame.Input, frame.Detail, frame.Trace)
		if at := d.cfg.TestTick; at != nil && !d.intake.tested && frame.Tick >= *at {
			d.intake.tested, s.testTick = true, new(frame.Tick)
			frame.Engine ^= testCorruption
			d.log.Warn("corrupted our engine hash on purpose (--desync-test)", zap.Uint32("tick", frame.Tick))
		}
		d.recent.Add(s.serial, frame)
		d.detector.Tick(d.now, frame.Tick, &frame.State)
		d.totals.Ticks++
		if frame.Detail != nil {
			d.paceDetails(len(frame.Detail))
		}
	}
}

// paceDetails sends hashes early when details are so large that they would
// leave the memory before a full batch had been compared.
func (d *Daemon) paceDetails(size int) {
	d.intake.lastDetail = size
	d.intake.unflushed += size
	if d.intake.unflushed > d.cfg.DetailMemory/8 && size*d.cfg.BatchTicks > d.cfg.DetailMemory/8 {
		d.intake.unflushed = 0
		d.detector.Flush(d.now)
	}
}

func (d *Daemon) noteArrival() {
	in, s := &d.intake, d.sessions.latest()
	if s == nil {
		return
	}
	last, started := s.match.Last()
	newest := match.Key{Serial: s.serial, Tick: last}
	if !started || newest == in.newest {
		return
	}
	if len(in.arrivals) < arrivalsKept {
		in.arrivals = append(in.arrivals, arrival{})
	}
	in.arrivals[in.nextArrival] = arrival{after: in.newest, upTo: newest, at: d.now}
	in.nextArrival = (in.nextArrival + 1) % arrivalsKept
	in.newest = newest
}

// arrivedAt returns when the game handed over a tick, if that is still known.
func (in *intake) arrivedAt(key match.Key) (time.Duration, bool) {
	for _, a := range in.arrivals {
		if a.upTo.Serial == key.Serial && key.Tick <= a.upTo.Tick && (a.after.Serial < key.Serial || a.after.Tick < key.Tick) {
			return a.at, true
		}
	}
	return 0, false
}
