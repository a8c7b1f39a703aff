package daemon

import (
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/gamesock"
	"github.com/wsxd/wsxd/internal/match"
	"github.com/wsxd/wsxd/internal/wsr"
	"github.com/wsxd/wsxd/peer"
)

const (
	// testCorruption is what --desync-test flips in the engine hash.
	testCorruption = 0xdeadbeef
	// longestHold bounds how long --check leaves a game's lines unread without progress.
	longestHold = 10 * time.Second
	// One batch from the socket brings at most so many ticks, and so many bytes beyond its last line.
	batchTicks = 512
	batchBytes = 512 << 10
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
	if s == nil {
		return errNoMatch
	}
	frames, err := s.match.Add(tick)
	if s.refusedBegin && errors.Is(err, match.ErrBackwards) {
		// The game is playing the match that was refused; its ticks must not count as this one's.
		d.endMatch(wsr.EndReplaced)
		return errNoMatch
	}
	s.refusedBegin = false
	d.takeFrames(s, frames)
	return err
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
			Tick: frame.Tick, Engine: frame.Engine, Mods: frame.Mods, Components: frame.Components, Contributors: frame.Contributors,
		}, frame.Input, frame.Detail, frame.Trace)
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

// decideHolding stops reading from the game, under --check, while the next
// lines would push out something that has not been compared.
func (d *Daemon) decideHolding() {
	in := &d.intake
	s := d.sessions.running()
	if !d.cfg.Check || s == nil || !d.wouldLose(s) {
		in.holding, in.gaveUp = false, false
		return
	}
	switch {
	case in.gaveUp:
	case !in.holding:
		in.holding, in.holdSince = true, d.now
		d.detector.Flush(d.now)
	case d.now-in.holdSince > longestHold:
		in.holding, in.gaveUp = false, true
		d.log.Warn("a peer is too far behind to wait for; ticks or details may now be dropped uncompared", zap.Duration("waited", longestHold))
	}
}

func (d *Daemon) wouldLose(s *session) bool {
	if s.recorder.Backlogged() {
		return true
	}
	// Peers' packets would come through the very socket that is not being read.
	if d.cfg.GameCarriesPackets || d.cfg.NoExchange {
		return false
	}
	margin := min(2*batchTicks, d.cfg.HistoryTicks/2)
	if d.detector.Headroom() < margin {
		return true
	}
	going, anyGoes := d.recent.NextToGo(batchBytes + d.intake.lastDetail)
	anyGoes = anyGoes && going.Serial == s.serial
	if len(s.members) < d.cfg.ExpectPeers {
		summary, _ := d.detector.Summary(s.serial)
		return anyGoes || summary.Ticks+uint64(margin) > uint64(d.cfg.HistoryTicks)
	}
	return anyGoes && d.stillNeeded(going)
}

// stillNeeded reports whether a tick could yet be the first differing or the last agreed one.
func (d *Daemon) stillNeeded(key match.Key) bool {
	if oldest, open := d.detector.OldestUncompared(); open && uint64(oldest) <= uint64(key.Tick)+1 {
		return true
	}
	return slices.ContainsFunc(d.detector.Peers(key.Serial), func(p peer.Status) bool { return p.State == peer.Waiting && !p.Left })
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
