package dev

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/game/launch"
)

// An instance's number replaces Placeholder in its arguments, and is in the environment as Variable.
const (
	Placeholder = "{instance}"
	Variable    = "WSXD_INSTANCE"
)

const (
	// stopGrace is how long a game has to end by itself when asked.
	stopGrace = 2 * time.Second
	// Once all have exited, or one has failed, the rest is stopped after so long without a tick.
	drainPatience, orphanPatience = 2 * time.Second, 10 * time.Second
	// pullPatience is for the states that games owe at the end.
	pullPatience = 2 * time.Second
	// writePatience is for the bundles of many games with large states.
	writePatience = 10 * time.Minute
)

// Config describes a Dev.
type Config struct {
	// Daemon gives the socket, folder, page, logs, limits and Check.
	Daemon daemon.Config
	// Instances is how many games Launch will start.
	Instances int
	// Report gets the games' comings and goings, and the findings.
	Report io.Writer
}

// Dev is a running `wsxd dev`.
type Dev struct {
	host *daemon.Host
	desk *desk
}

// Start opens the socket, and serves it until Close.
func Start(cfg Config) (*Dev, error) {
	cfg.Daemon.NoExchange = true
	host, err := daemon.OpenHost(cfg.Daemon, MaxGames, cfg.Instances, cfg.Report)
	if err != nil {
		return nil, err
	}
	d := &Dev{host: host, desk: newDesk(host, host.Session, cfg.Daemon.Check, cfg.Instances)}
	host.Run(d.desk)
	return d, nil
}

// Address says where a game and a browser reach it.
func (d *Dev) Address() userdir.Address { return d.host.Address() }

// WebURL is where a page reaches it, with the token; or empty.
func (d *Dev) WebURL() string { return d.host.Socket().WebURL(0) }

// Print adds a line to the report.
func (d *Dev) Print(line string) { d.host.Print(line) }

// Launch runs the instances to their end or that of ctx, and leaves none of their processes. It returns the
// first exit that failed, or else the last. When one fails a check, those that then stand still are taken to wait for it.
func (d *Dev) Launch(ctx context.Context, args []string, failed func(launch.Exit) bool) (launch.Exit, error) {
	var games []*launch.Game
	var watchers sync.WaitGroup
	var lock sync.Mutex
	var exits []launch.Exit
	ended := func() (all, failure bool) {
		lock.Lock()
		defer lock.Unlock()
		return len(exits) == len(d.desk.instances), d.desk.check && slices.ContainsFunc(exits, failed)
	}
	var err error
	for number := 1; number <= len(d.desk.instances) && err == nil && ctx.Err() == nil; number++ {
		var game *launch.Game
		if game, err = d.launch(args, number); err == nil {
			games = append(games, game)
			watchers.Go(func() {
				exit := game.Wait()
				lock.Lock()
				exits = append(exits, exit)
				lock.Unlock()
				d.host.Post(func() {
					d.desk.noteExit(number)
					d.desk.tell("%s exited: %s.", instanceName(number), exit)
				})
			})
		}
	}
	if err == nil {
		d.awaitQuiet(ctx, orphanPatience, ended)
		// A launcher's child may be the one that plays.
		d.Drain(ctx)
	}
	var stopping sync.WaitGroup
	for _, game := range games {
		stopping.Go(func() { game.Stop(stopGrace) })
	}
	stopping.Wait()
	watchers.Wait()
	if err != nil || len(exits) == 0 {
		return launch.Exit{Interrupted: ctx.Err() != nil}, err
	}
	if at := slices.IndexFunc(exits, failed); at >= 0 {
		return exits[at], nil
	}
	return exits[len(exits)-1], nil
}

func (d *Dev) launch(args []string, number int) (*launch.Game, error) {
	own := make([]string, len(args))
	for i, arg := range args {
		own[i] = strings.ReplaceAll(arg, Placeholder, strconv.Itoa(number))
	}
	socket, fallback := d.host.Socket().Instance(number)
	return launch.Start(launch.Config{
		Args: own, Socket: socket, Fallback: fallback, Token: d.Address().Token, WebURL: d.host.Socket().WebURL(number),
		Env:  []string{Variable + "=" + strconv.Itoa(number)},
		Copy: namedLines{instanceName(number), d.host.GameOutput()}, NoStdin: true, Contained: true,
	})
}

// namedLines says whose each line is in the log that all games share. It is given one line at a time.
type namedLines struct {
	name string
	log  io.Writer
}

func (n namedLines) Write(line []byte) (int, error) {
	_, err := n.log.Write(append([]byte(n.name+": "), line...))
	return len(line), err
}

// awaitQuiet returns once state says done, or that it is impatient and no tick has come for so long.
func (d *Dev) awaitQuiet(ctx context.Context, patience time.Duration, state func() (done, impatient bool)) {
	var ticks uint64
	var since time.Duration
	d.host.Await(ctx, func() { since = d.desk.now() }, func() bool {
		done, impatient := state()
		paused := slices.ContainsFunc(d.desk.clients, func(c *client) bool { return c.pause.holding })
		if now := d.desk.totals().Ticks; now != ticks || paused || !impatient {
			ticks, since = now, d.desk.now()
		}
		return done || d.desk.now()-since > patience
	})
}

// Drain waits until the games that are connected have gone and their lines are handled, or they stand still.
func (d *Dev) Drain(ctx context.Context) {
	drained := d.host.Socket().Drained()
	d.awaitQuiet(ctx, drainPatience, func() (done, impatient bool) {
		select {
		case <-drained:
			return true, true
		default:
			return false, true
		}
	})
}

// Close writes the bundles that are due, and stops. Many may take minutes, which ctx cuts to one.
func (d *Dev) Close(ctx context.Context) daemon.Outcome {
	brief, cancel := context.WithTimeout(context.Background(), pullPatience)
	defer cancel()
	d.host.Await(brief, d.desk.stop, d.desk.written)
	long, cancel := context.WithTimeout(ctx, writePatience)
	defer cancel()
	d.host.Await(long, d.desk.abandonPulls, d.desk.written)
	outcome := d.host.Close(d.desk.written, d.desk.close)
	if !outcome.Failed {
		d.desk.judge(&outcome)
	}
	return outcome
}
