package main

import (
	"context"
	"fmt"
	"time"

	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/game/launch"
)

// quickExit is the longest run of a program that only hands over to another.
const quickExit = 10 * time.Second

// awaitRelaunch follows a game that exited well and at once. A Steam build does
// so when it has asked Steam to start it again.
func (c *runCmd) awaitRelaunch(ctx context.Context, sidecar *daemon.Daemon) {
	if sidecar.AwaitGame(ctx, 0) || ctx.Err() != nil {
		return
	}
	const what = "the game exited at once and never connected"
	const advice = "; nothing was checked. If a launcher starts the real game, run wsxd alone beside it"
	if c.SteamWait <= 0 || !launch.IsSteamGame(c.Game) {
		sidecar.Log().Warn(what + advice)
		return
	}
	sidecar.Log().Warn(fmt.Sprintf("%s; waiting %s for Steam to start it again (--steam-wait)", what, c.SteamWait))
	if sidecar.AwaitGame(ctx, c.SteamWait) {
		sidecar.ServeUntilGone(ctx)
	} else {
		sidecar.Log().Warn("the game did not come back" + advice)
	}
}
