package daemon

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/peer"
)

const (
	// longestHold bounds how long --check leaves a game's lines unread without progress.
	longestHold = 10 * time.Second
	// matchesAhead is well within the ended matches that the detector keeps, on both sides.
	matchesAhead = 8
)

// backpressure stops reading from the game, under --check, while the next lines
// would push out something that has not been compared.
type backpressure struct {
	*core
	network *network

	holding   bool
	holdSince time.Duration
	gaveUp    bool
	// postponed is the rest of a batch, from a begin that has to wait.
	postponed gamesock.Batch
}

func (b *backpressure) decide() (holding bool) {
	switch {
	case !b.cfg.Check || !b.wouldLose():
		b.holding, b.gaveUp = false, false
	case b.gaveUp:
	case !b.holding:
		b.holding, b.holdSince = true, b.loop.now
		b.detector.Flush(b.loop.now)
	case b.loop.now-b.holdSince > longestHold:
		b.holding, b.gaveUp = false, true
		b.log.Warn("a peer is too far behind to wait for; ticks or details may now be dropped uncompared", zap.Duration("waited", longestHold))
	}
	return b.holding
}

// postpones keeps the messages from a begin on, if that has to wait.
func (b *backpressure) postpones(rest gamesock.Batch) bool {
	if !b.gaveUp && b.tooManyMatches() {
		b.postponed = rest
	}
	return b.postponed.Messages != nil
}

// waitsForPeers is false where their packets would come through the very socket that is not being read.
func (b *backpressure) waitsForPeers() bool {
	return b.cfg.Check && !b.cfg.GameCarriesPackets && b.network.ExpectsPeers()
}

// tooManyMatches reports whether another begin could push out a match that is still being compared.
func (b *backpressure) tooManyMatches() bool {
	older := b.session.Matches[:max(0, len(b.session.Matches)-matchesAhead)]
	return b.waitsForPeers() && slices.ContainsFunc(older, func(m *game.Match) bool { return b.session.Stage(m) != game.Finished })
}

func (b *backpressure) wouldLose() bool {
	m := b.comparer.Latest()
	switch {
	case b.postponed.Messages != nil && b.tooManyMatches():
		return true
	case b.session.Running() == nil:
		return false
	case m.Recorder.Backlogged():
		return true
	case !b.waitsForPeers():
		return false
	}
	// Twice a batch leaves room for its bookkeeping.
	margin := min(2*gamesock.MaxBatchMessages, b.cfg.HistoryTicks/2)
	if b.detector.Headroom() < margin {
		return true
	}
	if len(m.Members) < b.cfg.ExpectPeers && m.Summary().Ticks+uint64(margin) > uint64(b.cfg.HistoryTicks) {
		return true
	}
	coming := 2*gamesock.MaxBatchBytes + b.comparer.LastDetail
	if b.session.Kept.MakeRoom(coming) {
		return false
	}
	b.comparer.UpdateHolds()
	return !b.session.Kept.MakeRoom(coming) && b.waitingFreesRoom(m)
}

// waitingFreesRoom reports whether anything is held for a comparison that is still to come.
func (b *backpressure) waitingFreesRoom(m *live.Match) bool {
	_, uncompared := b.detector.OldestUncompared()
	unmet := len(m.Members) < b.cfg.ExpectPeers || slices.ContainsFunc(m.Peers(), func(p peer.Status) bool { return p.State == peer.Waiting && !p.Left })
	return uncompared || unmet && b.session.Kept.Bytes() > 0 ||
		slices.ContainsFunc(b.session.Matches, func(earlier *game.Match) bool { return earlier != m.Match && b.session.Stage(earlier) != game.Finished })
}
