package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const (
	// longestLinger bounds the wait while evidence is still moving.
	longestLinger = 120 * time.Second
	// A very short game can end before the others have reached the lobby. The daemon
	// stays until it is this old, or until lonelyAge if it has compared nothing.
	settleAge = 1500 * time.Millisecond
	lonelyAge = 10 * time.Second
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
	// RefusedMatch is why a begin was refused whose match the game played all the same.
	RefusedMatch error
	// Failed marks an internal error, after which nothing was checked.
	Failed bool
}

func (o *Outcome) add(s *session) {
	o.Desync = o.Desync || s.summary.Diverged
	if s.summary.Ticks == 0 {
		return
	}
	if o.Matches == 0 || s.comparedToEnd < o.FewestPeers {
		o.FewestPeers, o.WeakestMatch = s.comparedToEnd, s.match.Begin.Match
	}
	o.Matches++
}

// waiter is a condition that the event loop checks for another goroutine.
type waiter struct {
	holds func() bool
	done  chan struct{}
}

func (d *Daemon) checkWaiter() {
	if d.waiter != nil && d.waiter.holds() {
		close(d.waiter.done)
		d.waiter = nil
	}
}

// await runs first on the event loop, and returns once holds is true there or ctx is done.
func (d *Daemon) await(ctx context.Context, first func(), holds func() bool) {
	w := &waiter{holds: holds, done: make(chan struct{})}
	if d.post(func() { first(); d.waiter = w }) {
		select {
		case <-w.done:
		case <-ctx.Done():
		case <-d.stopped:
		}
	}
}

// Drain waits until all that a game sent before it exited has been handled. If
// the connection lives on in another process, as after a launcher, it is served
// to its end, but only if ticks show that this process really plays.
func (d *Daemon) Drain(ctx context.Context) {
	drained := d.socket.Drained()
	var ticks uint64
	var since, progressAt time.Duration
	d.await(ctx, func() { since, progressAt = d.now, d.now }, func() bool {
		if d.intake.holding {
			since = d.now
		}
		if d.totals.Ticks != ticks || d.intake.holding {
			ticks, progressAt = d.totals.Ticks, d.now
		}
		select {
		case <-drained:
			return d.intake.postponed.Messages == nil
		default:
			return progressAt-since < drainPatience && d.now-progressAt > drainPatience
		}
	})
}

// Linger ends the match and waits for last comparisons, bundles and uploads:
// for Config.Linger at most, unless evidence is still moving.
func (d *Daemon) Linger(ctx context.Context) {
	var since time.Duration
	d.await(ctx, func() {
		since = d.now
		d.stopPlaying()
		if d.uploads != nil {
			d.uploads.Kick()
		}
	}, func() bool {
		waited := d.now - since
		if waited >= d.cfg.Linger {
			return waited >= longestLinger || !d.detector.EvidenceMoving(d.now)
		}
		return d.peersServed() && d.bundlesWritten() && (d.uploads == nil || d.uploads.Pending() == 0)
	})
}

func (d *Daemon) stopPlaying() {
	d.stopping = true
	d.endMatch(wsr.EndStopped)
	d.expirePulls()
}

func (d *Daemon) peersServed() bool {
	if d.cfg.GameCarriesPackets && d.game.conn == nil {
		// Nobody is left to carry a packet, so pending bundles can be written now.
		d.detector.Close(d.now)
		d.drainDetector()
		return true
	}
	s := d.sessions.latest()
	if s == nil || d.cfg.NoExchange {
		return true
	}
	summary := d.summarize(s)
	switch {
	case !d.detector.Settled():
		return false
	case !d.expectsPeers() || summary.Ticks == 0:
		return true
	case d.cfg.Check && d.cfg.ExpectPeers > 0:
		return d.heardFrom(s) >= d.cfg.ExpectPeers
	case summary.Compared == 0:
		return d.now >= lonelyAge
	default:
		return d.now >= settleAge
	}
}

func (d *Daemon) heardFrom(s *session) (count int) {
	for _, p := range d.detector.Peers(s.serial) {
		if p.Compared > 0 {
			count++
		}
	}
	return count
}

func (d *Daemon) bundlesWritten() bool {
	return !slices.ContainsFunc(d.sessions.open, func(s *session) bool { return s.unwritten > 0 })
}

// Close writes the bundles that are due, with what evidence there is, and stops the daemon.
func (d *Daemon) Close() Outcome {
	ctx, cancel := context.WithTimeout(context.Background(), lastWritePatience)
	defer cancel()
	d.await(ctx, func() {
		d.stopPlaying()
		d.drainDetector()
		d.detector.Close(d.now)
		d.drainDetector()
		d.abandonPulls("wsxd was stopped before the game answered want-detail")
	}, d.bundlesWritten)
	close(d.stop)
	<-d.stopped

	// The loop has ended, so its state is ours.
	d.outcome.Status = d.emptyStatus()
	if err := guarded(d.conclude); err != nil {
		d.outcome.Failed = true
	}
	d.release()
	return d.outcome
}

func (d *Daemon) conclude() {
	for _, s := range d.sessions.open {
		d.summarize(s)
		s.countComplete(d.detector.Peers(s.serial))
		d.endRecording(s)
		d.outcome.add(s)
	}
	d.outcome.Desync = d.outcome.Desync || d.totals.Desyncs > 0
	if !d.outcome.Failed {
		d.outcome.Status = d.snapshot()
	}
}

// release frees whatever Start got as far as opening. Errors are passed over: nothing is left to do about them.
func (d *Daemon) release() {
	var closing sync.WaitGroup
	closing.Go(func() {
		// The last packets go first: peers drop a member as soon as it says goodbye.
		if d.network.transport != nil {
			_ = d.network.transport.Close()
		}
		if d.network.client != nil {
			d.network.client.Close()
		}
	})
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
	d.background.Wait()
	_ = userdir.RemoveAddress(d.cfg.AddressFile, d.address)
	d.book.Close()
	d.console.close()
}
