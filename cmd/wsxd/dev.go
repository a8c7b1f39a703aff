package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"go.uber.org/zap/zapcore"

	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/dev"
	"github.com/wsxd/wsxd/internal/game/launch"
)

const (
	defaultInstances = 2
	// devGCPercent keeps the heap near the size of the histories.
	devGCPercent = 25
)

type devCmd struct {
	Instances   *int   `group:"The games" placeholder:"N" help:"How many of the game to launch; 2 by default. Each gets its number, from 1, in WSXD_INSTANCE and for {instance} in its arguments."`
	Socket      string `group:"The games" placeholder:"ADDR" help:"The games' socket: unix:PATH or tcp:127.0.0.1:PORT. Default: a private one."`
	SocketToken string `group:"The games" placeholder:"TOKEN" help:"What a game on TCP or in a browser must send in hello. Default: made up."`
	AddressFile string `group:"The games" placeholder:"PATH" help:"Where games find the socket. Default: 'address' in the default folder."`

	webFlags

	DetailMemory byteSize `group:"Comparing" default:"64MiB" help:"Memory for each game's states, traces and inputs. More than four games share four times that."`
	Epsilon      epsilon  `group:"Comparing" default:"${epsilon}" help:"Floats closer than this are called drift."`

	Check      bool   `group:"For CI" help:"Exit 1 on a desync; 2 if a game failed or was not compared to its last tick."`
	GameExitOK []int  `name:"game-exit-ok" group:"For CI" placeholder:"CODE" help:"An exit code of a game that counts as 0 does; repeatable."`
	Result     string `group:"For CI" placeholder:"FILE" help:"Write the final status there, as JSON."`
	JSON       bool   `group:"For CI" help:"Print the final status as JSON, after the games' output."`

	Dir          string   `group:"Output" placeholder:"D" help:"Folder for bundles, recordings and logs. Default: the user's application data."`
	HTTP         string   `group:"Output" placeholder:"ADDR" help:"Address of /metrics, /status, /healthz and the page, or off. Default: 127.0.0.1:9405 or the next free port."`
	LogFile      []string `group:"Output" sep:"none" placeholder:"PATH" help:"A game log whose end goes into bundles; repeatable."`
	NoRecord     bool     `group:"Output" help:"Write no recordings."`
	RecordStates bool     `group:"Output" help:"Keep the state of every tick in recordings, as its changes."`

	Game []string `arg:"" optional:"" help:"The game and its arguments, after --. Without it, wsxd waits for games until Ctrl-C."`
}

func (c *devCmd) config() (dev.Config, error) {
	config := dev.Config{Report: os.Stdout, Daemon: daemon.Config{
		Socket: c.Socket, Web: c.web(), SocketToken: c.SocketToken, AddressFile: c.AddressFile, Dir: c.Dir, HTTP: c.HTTP, NoHTTP: strings.EqualFold(c.HTTP, "off"),
		DetailMemory: c.DetailMemory.int(), Epsilon: float64(c.Epsilon), Check: c.Check,
		LogFiles: c.LogFile, NoRecord: c.NoRecord, RecordStates: c.RecordStates, Console: os.Stderr, LogLevel: zapcore.WarnLevel,
	}}
	if c.JSON {
		config.Report = os.Stderr
	}
	switch {
	case c.DetailMemory == 0:
		return config, errors.New("--detail-memory must be above 0")
	case c.NoRecord && c.RecordStates:
		return config, errRecordStates
	case c.Instances == nil && len(c.Game) > 0:
		config.Instances = defaultInstances
	case c.Instances == nil:
	case len(c.Game) == 0:
		return config, errors.New("--instances needs a game to launch; name it after --")
	case *c.Instances < 1 || *c.Instances > dev.MaxGames:
		return config, fmt.Errorf("--instances must be from 1 to %d", dev.MaxGames)
	default:
		config.Instances = *c.Instances
	}
	return config, nil
}

func (c *devCmd) Run() error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(devGCPercent)
	}
	// A closed pipe must not end the daemon.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	interrupted, stop := interruptContext()
	defer stop()
	// The result and the exit code are those of run.
	asRun := &runCmd{Check: c.Check, GameExitOK: c.GameExitOK, Result: c.Result, JSON: c.JSON, Game: c.Game}
	asRun.removeOldResult()
	config, err := c.config()
	if err != nil {
		return err
	}
	desk, err := dev.Start(config)
	if err != nil {
		return err
	}
	if page := desk.Address().HTTP; page != "" {
		desk.Print("The games and findings are also at http://" + page)
	}
	if url := desk.WebURL(); url != "" && len(c.Game) == 0 {
		for _, line := range webInvite(url, c.SocketToken != "") {
			desk.Print(line)
		}
	}
	var exit launch.Exit
	if len(c.Game) == 0 {
		desk.Print("Waiting for games: press Play in two or more. Ctrl-C ends wsxd.")
		<-interrupted.Done()
	} else if exit, err = desk.Launch(interrupted, c.Game, func(exit launch.Exit) bool { return exit.Failed(c.GameExitOK) }); err != nil {
		desk.Close(interrupted)
		return launchFailure(err, c.Check)
	}
	lastLines, cancel := context.WithTimeout(context.Background(), interruptedDrain)
	defer cancel()
	desk.Drain(lastLines)
	return asRun.conclude(desk.Close(interrupted), exit)
}
