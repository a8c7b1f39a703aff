package replay

import (
	"context"
	"os"
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/launch"
	"github.com/wsxd/wsxd/internal/version"
)

// This file launches an attempt and its reference, and drives both from one goroutine.

// connection is an attempt's process and socket.
type connection struct {
	server   *gamesock.Server
	launched process
	exit     *launch.Exit // nil if wsxd stopped the game
	drained  <-chan struct{}
	finished bool
}

// events is what an attempt waits for. Nil channels never fire.
type events struct {
	batches         <-chan gamesock.Batch
	exited, drained <-chan struct{}
	wake            time.Time
}

func (a *attempt) run(ctx context.Context) error {
	defer a.close()
	var reference *attempt
	if a.Reference != nil {
		var err error
		if reference, err = a.newReference(); err != nil {
			return err
		}
		defer reference.close()
		if err := reference.open(); err != nil {
			return referenceError(err)
		}
	}
	if err := a.open(); err != nil {
		return err
	}
	a.loop(ctx, reference)
	if a.restart {
		return nil
	}
	if a.drill != nil {
		a.drill.conclude()
		return nil
	}
	if a.conclude(); reference != nil {
		reference.conclude()
		a.pair.conclude()
	}
	return nil
}

func (a *attempt) open() (err error) {
	socket := gamesock.Config{Address: a.Socket, Web: a.Web, Version: version.Number}
	if a.Notify != nil {
		socket.Refused = func(reason string) { a.Notify("refused a connection: " + reason) }
	}
	if a.server, err = gamesock.Listen(socket); err != nil {
		return err
	}
	cfg := launch.Config{
		Args: a.Game, Socket: a.server.Address(), Fallback: a.server.Fallback(), Token: a.server.Token(), Env: append([]string{"WSXD_REPLAY=1"}, a.Env...),
		WebURL: a.server.WebURL(0), Copy: &a.gameLog, Stdout: os.Stderr, NoStdin: a.Commands != nil || a.Bisect || a.unattended, Contained: true,
	}
	if a.Break != nil {
		cfg.Copy, cfg.Stdout = nil, a.Break.Stdout // a debugger needs the terminal itself
	}
	launched, err := a.start(cfg)
	if err == nil {
		a.launched, a.heardAt = launched, time.Now()
	}
	return err
}

// finish ends the process, and after its exit what a launcher left running.
func (a *attempt) finish() {
	if a.finished || a.launched == nil {
		return
	}
	a.finished = true
	if a.halt == haltedDrillOver {
		// A client waits for the daemon to hang up before it lets its game exit.
		a.server.Close()
		select {
		case <-a.launched.Done():
		case <-time.After(drillExitGrace):
		}
	}
	// Any other game hears of its end by the signal first, so that it does not report a lost daemon.
	hangUp := time.AfterFunc(hangUpAfter, func() { a.server.Close() })
	a.launched.Stop(stopGrace)
	hangUp.Stop()
	if a.exit != nil && a.exit.Interrupted && !a.debugged {
		a.halt = haltedByUser
	}
	a.session.AbandonPulls("the game did not answer want-detail")
	if a.pair != nil {
		a.pair.compare()
	}
}

func (a *attempt) close() {
	a.finish()
	a.session.Close()
	if a.byStates != nil {
		a.byStates.stop()
	}
	if a.server != nil {
		a.server.Close()
	}
}

// tokens are the secrets of the sockets.
func (a *attempt) tokens() []string {
	if a.pair != nil {
		return []string{a.server.Token(), a.pair.theirs.server.Token()}
	}
	return []string{a.server.Token()}
}

// loop returns when both have finished. The reference may be nil.
func (a *attempt) loop(ctx context.Context, reference *attempt) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for !a.restart {
		if a.finished && reference != nil && !reference.finished && (a.match == nil || a.halt == haltedByUser) {
			reference.halt = haltedByUser
		}
		ours, theirs := a.await(), reference.await()
		if a.restart {
			return
		}
		if a.finishIfHalted() || reference.finishIfHalted() {
			continue // the other may have been waiting for it
		}
		if a.finished && (reference == nil || reference.finished) {
			return
		}
		if timer.Stop(); !earlier(ours.wake, theirs.wake).IsZero() {
			timer.Reset(time.Until(earlier(ours.wake, theirs.wake)))
		}
		var commands <-chan Command
		if !a.finished && a.takesCommands() {
			commands = a.Commands
		}
		select {
		case batch := <-ours.batches:
			a.handleAll(batch)
		case batch := <-theirs.batches:
			reference.handleAll(batch)
		case <-ours.exited:
			a.drain()
		case <-theirs.exited:
			reference.drain()
		case <-ours.drained:
			a.finish()
		case <-theirs.drained:
			reference.finish()
		case command, open := <-commands:
			a.heardAt, a.commandsEnded = time.Now(), !open
			if open {
				a.obey(command)
			}
		case <-ctx.Done():
			a.halt = haltedByUser
		case <-timer.C:
		}
	}
}

// await does what is due.
func (a *attempt) await() (e events) {
	if a == nil || a.finished {
		return e
	}
	if a.pair != nil && a.pair.holds(a) && a.halt == running {
		a.heardAt = time.Now() // the silence is ours
		return e
	}
	impatient, now := a.session.Advance(), time.Now()
	if e.wake = a.advance(now); impatient {
		e.wake = earlier(e.wake, now.Add(retryAfter))
	}
	if e.batches, e.drained = a.server.Batches(), a.drained; a.exit == nil {
		e.exited = a.launched.Done()
	}
	return e
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (a *attempt) finishIfHalted() bool {
	if a == nil || a.finished || a.halt == running {
		return false
	}
	a.finish()
	return true
}

func (a *attempt) handleAll(batch gamesock.Batch) {
	for _, message := range batch.Messages {
		a.handle(batch.Conn, message)
	}
}

// drain reads on after the exit, until the game's last line.
func (a *attempt) drain() { a.drained, a.exit = a.server.Drained(), new(a.launched.Wait()) }
