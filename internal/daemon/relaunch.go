package daemon

import (
	"context"
	"sync/atomic"
	"time"
)

// AwaitGame reports whether a game has ever connected, and waits that long for one.
func (d *Daemon) AwaitGame(ctx context.Context, patience time.Duration) bool {
	var since time.Duration
	var came atomic.Bool
	d.loop.await(ctx, func() { since = d.loop.now }, func() bool {
		came.Store(d.session.Hello != nil)
		return came.Load() || d.loop.now-since >= patience
	})
	return came.Load()
}

// ServeUntilGone waits for the end of a game that is not our child. It outlasts
// a reconnection, which clients try each second.
func (d *Daemon) ServeUntilGone(ctx context.Context) {
	var seenAt time.Duration
	d.loop.await(ctx, func() { seenAt = d.loop.now }, func() bool {
		if d.session.Connected() || d.backpressure.holding {
			seenAt = d.loop.now
		}
		return d.loop.now-seenAt > drainPatience
	})
}
