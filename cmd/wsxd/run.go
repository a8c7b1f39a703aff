package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/game/launch"
	"github.com/wsxd/wsxd/internal/render/term"
)

const (
	// interruptedLinger is long enough to send the last ticks, and short enough for someone who pressed Ctrl-C.
	interruptedLinger = 2 * time.Second
	// interruptedDrain is for the lines of a game that has only just ended.
	interruptedDrain = 250 * time.Millisecond
	// gcPercent keeps the heap near the history's size; a tick allocates little beyond its changes, so collections are rare.
	gcPercent = 10
)

func (c *runCmd) Run() error {
	keepToOneCore()
	// A closed log pipe must not end the daemon.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	interrupted, stop := interruptContext()
	defer stop()
	c.removeOldResult()
	config, err := c.daemonConfig()
	var sidecar *daemon.Daemon
	if err == nil {
		sidecar, err = daemon.Start(config)
	}
	go keepHeapSmall()
	switch {
	case err != nil && len(c.Game) > 0:
		return runWithoutSidecar(c.Game, c.Check, err)
	case err != nil:
		return err
	case len(c.Game) > 0:
		return c.runAround(interrupted, sidecar)
	}
	if url := sidecar.WebURL(); url != "" {
		fmt.Fprintln(c.inviteOutput(), strings.Join(webInvite(url, c.SocketToken != ""), "\n"))
	}
	<-interrupted.Done()
	lastLines, cancel := context.WithTimeout(context.Background(), interruptedDrain)
	defer cancel()
	sidecar.Drain(lastLines)
	lingerBriefly(sidecar)
	return c.conclude(sidecar.Close(), launch.Exit{})
}

// keepToOneCore gives way to the user's GOMAXPROCS. With more, waking threads costs more
// than a tick's work, and a bundle could take the game's cores.
func keepToOneCore() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
}

// keepHeapSmall gives way to the user's GOGC. It comes after the start, which
// collections would slow, and gives back what that left behind.
func keepHeapSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		debug.FreeOSMemory()
	}
}

func lingerBriefly(sidecar *daemon.Daemon) {
	interrupted, stop := interruptContext()
	defer stop()
	brief, cancel := context.WithTimeout(interrupted, interruptedLinger)
	defer cancel()
	sidecar.Linger(brief)
}

func (c *runCmd) runAround(starting context.Context, sidecar *daemon.Daemon) error {
	if starting.Err() != nil {
		sidecar.Close()
		return exitInterrupted
	}
	address := sidecar.Address()
	game, err := launch.Start(launch.Config{
		Args: c.Game, Socket: address.Socket, Fallback: address.Fallback, Token: address.Token, WebURL: sidecar.WebURL(),
		Secrets: []string{c.Secret, c.HubToken}, Copy: sidecar.GameOutput(),
	})
	if err != nil {
		sidecar.Close()
		return launchFailure(err, c.Check)
	}
	// A signal that came while the game was starting may not have reached it.
	if starting.Err() != nil {
		game.Stop(interruptedLinger)
	}
	launched := time.Now()
	select {
	case <-game.Done():
	case <-game.Doomed():
		sidecar.Log().Warn("the console was closed; writing the bundles that are due, and checking nothing more")
		return c.conclude(sidecar.Close(), launch.Exit{Code: int(exitInterrupted), Interrupted: true})
	}
	exit := game.Wait()
	sidecar.Log().Info("game exited", zap.Stringer("how", exit))
	interrupted, stop := interruptContext()
	defer stop()
	// A closing console can end the game before it tells us.
	exit.Interrupted = exit.Interrupted || starting.Err() != nil
	handedOver := exit == launch.Exit{} && time.Since(launched) < quickExit
	sidecar.Drain(interrupted)
	if handedOver {
		c.awaitRelaunch(interrupted, sidecar)
	}
	if exit.Interrupted {
		lingerBriefly(sidecar)
	} else {
		sidecar.Linger(interrupted)
	}
	return c.conclude(sidecar.Close(), exit)
}

// inviteOutput keeps out of standard output when that belongs to a game or to JSON.
func (c *runCmd) inviteOutput() *os.File {
	if len(c.Game) > 0 || c.JSON {
		return os.Stderr
	}
	return os.Stdout
}

func (c *runCmd) printInvite(arguments string) {
	fmt.Fprintln(c.inviteOutput(), "Others join with: wsxd run", term.Safe(arguments))
}
