package daemon

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/peer"
)

const (
	// longestHold bounds how long --check leaves a game's lines unread without progress.
	longestHold = 10 * time.Second
	// One batch from the socket brings at most so many ticks, and so many bytes beyond its last line.
	batchTicks = 512
	batchBytes = 512 << 10
	// matchesAhead is well within the ended matches that the detector keeps, on both sides.
	matchesAhead = 8
)

// decideHolding stops reading from the game, under --check, while the next
// lines would push out something that has not been compared.
func (d *Daemon) decideHolding() {
	in := &d.intake
	if !d.cfg.Check || !d.wouldLose() {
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

// waitsForPeers is false where their packets would come through the very socket that is not being read.
func (d *Daemon) waitsForPeers() bool {
	return d.cfg.Check && !d.cfg.GameCarriesPackets && d.expectsPeers()
}

// tooManyMatches reports whether another begin could push out a match that is still being compared.
func (d *Daemon) tooManyMatches() bool {
	older := d.sessions.open[:max(0, len(d.sessions.open)-matchesAhead)]
	return d.waitsForPeers() && slices.ContainsFunc(older, d.stillComparing)
}

// stillComparing is for a match that has ended.
func (d *Daemon) stillComparing(s *session) bool {
	summary := d.summarize(s)
	return !s.closed && (!summary.Settled || summary.Ticks > 0 && d.heardFrom(s) < d.cfg.ExpectPeers)
}

func (d *Daemon) wouldLose() bool {
	s := d.sessions.running()
	switch {
	case d.intake.postponed.Messages != nil && d.tooManyMatches():
		return true
	case s == nil:
		return false
	case s.recorder.Backlogged():
		return true
	case !d.waitsForPeers():
		return false
	}
	margin := min(2*batchTicks, d.cfg.HistoryTicks/2)
	if d.detector.Headroom() < margin {
		return true
	}
	going, anyGoes := d.recent.NextToGo(batchBytes + d.intake.lastDetail)
	if earlier := d.sessions.find(going.Serial); anyGoes && earlier != nil && earlier != s && d.stillComparing(earlier) {
		return true
	}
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
