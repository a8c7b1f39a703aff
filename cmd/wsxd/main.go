// Command wsxd finds the first tick at which the machines of a deterministic
// multiplayer game disagree, and says why.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/wsxd/wsxd/internal/term"
	"github.com/wsxd/wsxd/internal/version"
)

type cli struct {
	Version kong.VersionFlag `help:"Print the version." env:"-"`

	Demo       demoCmd       `cmd:"" help:"Watch real daemons catch a bug in the sample game."`
	Run        runCmd        `cmd:"" help:"Run the sidecar, alone or around one launch of a game."`
	Status     statusCmd     `cmd:"" help:"Show a running daemon's peers."`
	Inspect    inspectCmd    `cmd:"" help:"Show what a bundle or recording holds."`
	Diff       diffCmd       `cmd:"" help:"Compare two JSON states, or two players' bundles, field by field."`
	Compare    compareCmd    `cmd:"" help:"Find the first differing tick of recordings."`
	Replay     replayCmd     `cmd:"" help:"Check a game against a recording."`
	Soak       soakCmd       `cmd:"" help:"Play match after match under simulated loss."`
	Hub        hubCmd        `cmd:"" help:"Serve lobbies, STUN/TURN and testers' bundles."`
	Upload     uploadCmd     `cmd:"" help:"Send bundles to a hub."`
	Export     exportCmd     `cmd:"" help:"Pack the last launch into one redacted zip."`
	SampleGame sampleGameCmd `cmd:"" help:"Play a small deterministic game with switchable bugs."`
}

// exitCode, returned from a command, ends the process with that code and no
// further message. Any other error is printed and ends it with exitTrouble.
type exitCode int

const (
	exitDifference exitCode = 1
	exitTrouble    exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// interruptContext is cancelled by Ctrl-C or SIGTERM.
func interruptContext() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}

func main() {
	err := execute(os.Args[1:])
	var code exitCode
	if err != nil && !errors.As(err, &code) {
		fmt.Fprintln(os.Stderr, "wsxd:", term.Safe(err.Error()))
		code = exitTrouble
	}
	os.Exit(int(code))
}

func execute(args []string) error {
	parser, err := kong.New(new(cli), kong.Name("wsxd"), kong.DefaultEnvars("WSXD"), kong.Vars{"version": "wsxd " + version.Number})
	if err != nil {
		return err
	}
	command, err := parser.Parse(args)
	if err != nil {
		return err
	}
	return command.Run()
}
