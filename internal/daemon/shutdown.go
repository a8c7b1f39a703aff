package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
)

const (
	// drainPatience bounds the wait for a connection that a child of the game keeps open.
	drainPatience = 2 * time.Second
	// lastWritePatience bounds the wait for bundles at exit.
	lastWritePatience = 60 * time.Second
)

// Outcome is what --check judges.
type Outcome struct {
	Status *status.Status
	Desync bool
	// Matches counts those with at least one tick. FewestPeers is the least number
	// of peers, over all of them, that were compared to the last tick.
	Matches, FewestPeers int
	// WeakestMatch is the match that had FewestPeers.
	WeakestMatch string
	// PartialMatch is the first match with ticks that were played and never compared, and Partial its coverage.
	PartialMatch string
	Partial      model.Coverage
	// RefusedMatch is why a begin was refused whose match the game played all the same.
	RefusedMatch error
	// Unproven is why a Host's games cannot be said to agree, if so, and Remedy what to do about it.
	Unproven, Remedy string
	// Failed marks an internal error, after which nothing was checked.
	Failed bool
}

func (o *Outcome) add(m *live.Match) {
	summary, peers := m.Summary(), m.ComparedToEnd()
	o.Desync = o.Desync || summary.Diverged
	// A match in which nothing was compared fails by FewestPeers, unless no peer was expected.
	coverage := m.Coverage()
	covered := coverage
	if covered.Compared = max(covered.Compared, 1); o.PartialMatch == "" && !rules.Passes(covered) {
		o.PartialMatch, o.Partial = m.Begin.Match, coverage
	}
	if summary.Ticks == 0 {
		return
	}
	if o.Matches == 0 || peers < o.FewestPeers {
		o.FewestPeers, o.WeakestMatch = peers, m.Begin.Match
	}
	o.Matches++
}

// Drain waits until all that a game sent before it exited has been handled. If
// the connection lives on in another process, as after a launcher, it is served
// to its end, but only if ticks show that this process really plays.
func (d *Daemon) Drain(ctx context.Context) {
	drained := d.socket.Drained()
	var ticks uint64
	var since, progressAt time.Duration
	d.loop.await(ctx, func() { since, progressAt = d.loop.now, d.loop.now }, func() bool {
		if d.backpressure.holding {
			since = d.loop.now
		}
		if d.session.Totals.Ticks != ticks || d.backpressure.holding {
			ticks, progressAt = d.session.Totals.Ticks, d.loop.now
		}
		select {
		case <-drained:
			return d.backpressure.postponed.Messages == nil
		default:
			return progressAt-since < drainPatience && d.loop.now-progressAt > drainPatience
		}
	})
}

// Linger ends the match and waits for last comparisons, bundles and uploads:
// for Config.Linger at most, unless evidence is still moving, which the detector bounds.
func (d *Daemon) Linger(ctx context.Context) {
	var since time.Duration
	d.loop.await(ctx, func() {
		since = d.loop.now
		// A match whose begin was held back was played all the same, and must count as not compared.
		if held := d.backpressure.postponed; held.Messages != nil {
			d.backpressure.gaveUp = true
			d.handleBatch(held)
		}
		d.session.Stop()
		if d.uploads != nil {
			d.uploads.Kick()
		}
	}, func() bool {
		waited := d.loop.now - since
		if waited >= d.cfg.Linger {
			return !d.detector.EvidenceMoving(d.loop.now)
		}
		return d.finished()
	})
}

func (d *Daemon) finished() bool {
	if d.cfg.GameCarriesPackets && !d.session.Connected() {
		// Nobody is left to carry a packet, so pending bundles can be written now.
		d.comparer.Close()
	}
	return d.session.Finished() && (d.uploads == nil || d.uploads.Pending() == 0)
}

// Close writes the bundles that are due, with what evidence there is, and stops the daemon.
func (d *Daemon) Close() Outcome {
	d.stopLoop(func() {
		d.session.Stop()
		d.comparer.Close()
		d.session.AbandonPulls("wsxd was stopped before the game answered want-detail")
	}, func() bool { return !slices.ContainsFunc(d.session.Matches, (*game.Match).Writing) })

	// The loop has ended, so its state is ours.
	d.outcome.Status = d.monitor.emptyStatus()
	if err := guarded(d.conclude); err != nil {
		d.outcome.Failed = true
	}
	d.release()
	return d.outcome
}

func (d *Daemon) stopLoop(stopGames func(), written func() bool) {
	ctx, cancel := context.WithTimeout(context.Background(), lastWritePatience)
	defer cancel()
	d.loop.await(ctx, stopGames, written)
	d.loop.await(ctx, d.findings.retryOnceMore, d.findings.noneWait)
	close(d.loop.stop)
	<-d.loop.stopped
}

func (d *Daemon) conclude() error {
	for _, m := range d.comparer.Matches {
		d.outcome.add(m)
		d.reporter.forget(m)
	}
	d.outcome.Desync, d.outcome.RefusedMatch = d.outcome.Desync || d.findings.desyncs > 0, d.session.Totals.RefusedMatch
	d.reporter.close()
	if !d.outcome.Failed {
		d.outcome.Status = d.monitor.snapshot()
	}
	return nil
}

// release frees whatever Start got as far as opening. Errors are passed over: nothing is left to do about them.
func (d *Daemon) release() {
	d.monitor.conclude(d.outcome.Status)
	d.reporter.close()
	// After a fault in the loop the session may be in any state, and the game's exit code must still get out.
	d.releaseCore(d.network.close, func() { _ = guarded(func() error { d.session.Close(); return nil }) })
	d.self.player.Release()
}

func (d *Daemon) releaseCore(others ...func()) {
	var closing sync.WaitGroup
	for _, other := range others {
		closing.Go(other)
	}
	if d.socket != nil {
		closing.Go(func() { _ = d.socket.Close() })
	}
	if d.panel != nil {
		closing.Go(d.panel.Close)
	}
	if d.uploads != nil {
		closing.Go(d.uploads.Close)
	}
	closing.Wait()
	d.loop.background.Wait()
	_ = userdir.RemoveAddress(d.cfg.AddressFile, d.address)
	d.book.Close()
	d.console.close()
}
