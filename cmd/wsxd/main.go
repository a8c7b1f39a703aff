// Command wsxd finds the first tick at which the machines of a deterministic
// multiplayer game disagree, and says why.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/game/launch"
	_ "github.com/wsxd/wsxd/internal/mainstack" // for a smaller sidecar
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/replay"
	"github.com/wsxd/wsxd/internal/version"
)

// sidecarCLI is all that `wsxd run` needs. A parser of every command would add a quarter to its start.
type sidecarCLI struct {
	Version kong.VersionFlag `help:"Print the version." env:"-"`
	Config  string           `help:"TOML file with values for flags." placeholder:"FILE"`

	Run runCmd `cmd:"" help:"Run the sidecar, alone or around one launch of a game."`
}

type cli struct {
	Demo demoCmd `cmd:"" help:"Watch real daemons catch a bug in the sample game."`
	sidecarCLI
	Dev        devCmd        `cmd:"" help:"Compare any number of games on this machine, with no lobby."`
	Status     statusCmd     `cmd:"" help:"Show a running daemon's peers."`
	Inspect    inspectCmd    `cmd:"" help:"Show what a bundle or recording holds."`
	Diff       diffCmd       `cmd:"" help:"Compare two states (JSON, text or bytes), or two players' bundles."`
	Compare    compareCmd    `cmd:"" help:"Find the first differing tick of recordings or text logs."`
	Replay     replayCmd     `cmd:"" help:"Check a game against a recording."`
	Synctest   synctestCmd   `cmd:"" help:"Replay while saving, loading and simulating again."`
	Triage     triageCmd     `cmd:"" help:"Find the cause of a bundle's desync by experiment."`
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

// interruptContext is cancelled by Ctrl-C, SIGTERM or, unless under nohup, a closed terminal.
func interruptContext() (context.Context, context.CancelFunc) { return signalContext(os.Interrupt) }

// signalContext is cancelled by those signals, SIGTERM or, unless under nohup, a closed terminal.
func signalContext(signals ...os.Signal) (context.Context, context.CancelFunc) {
	signals = append(signals, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	return signal.NotifyContext(context.Background(), signals...)
}

func printError(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "wsxd:", term.Safe(err.Error()))
	}
}

func main() {
	err := execute(os.Args[1:])
	var code exitCode
	if err != nil && !errors.As(err, &code) {
		printError(err)
		launch.HoldWindow()
		code = exitTrouble
	}
	os.Exit(int(code))
}

// BeforeResolve loads the config file once kong knows its path.
func (c *sidecarCLI) BeforeResolve(parsed *kong.Context) error {
	path := c.Config
	for _, flag := range parsed.Model.Flags {
		if text, isText := parsed.FlagValue(flag).(string); isText && flag.Name == "config" {
			path = text
		}
	}
	if path == "" {
		return nil
	}
	config, err := loadConfig(path, parsed.Model.Node)
	if err == nil {
		parsed.AddResolver(config)
	}
	return err
}

// parserFor returns a parser that fills commands, and knows at least the command that args name.
func parserFor(commands *cli, args []string) (*kong.Kong, error) {
	if len(args) > 0 && args[0] == "run" {
		return newParser(&commands.sidecarCLI)
	}
	return newParser(commands)
}

func newParser[T cli | sidecarCLI](commands *T) (*kong.Kong, error) {
	return kong.New(commands,
		kong.Name("wsxd"),
		kong.Description("Finds the first tick at which the machines of a deterministic multiplayer game disagree, and says why."),
		kong.DefaultEnvars("WSXD"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Vars{
			"depth": fmt.Sprint(replay.DefaultDepth), "freshEvery": fmt.Sprint(replay.DefaultFreshEvery), "replayTimeout": replay.DefaultTimeout.String(),
			"version": "wsxd " + version.Number, "epsilon": fmt.Sprint(bundle.DefaultEpsilon),
		})
}

// dropEmptyVariables makes WSXD_LINGER= mean "not set", as in a compose file
// or an env file with blanks left in.
func dropEmptyVariables() {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value == "" && strings.HasPrefix(name, "WSXD_") {
			_ = os.Unsetenv(name)
		}
	}
}

func execute(args []string) error {
	dropEmptyVariables()
	commands := new(cli)
	parser, err := parserFor(commands, args)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	flags, game := args, []string(nil)
	if split := slices.Index(args, "--"); split >= 0 {
		flags, game = args[:split], args[split+1:]
	}
	if selectsTriage(parser, flags) {
		args, commands.Triage.game, game = flags, game, nil
	}
	command, err := parser.Parse(args)
	if err = withoutCredentials(err, flags); err == nil {
		err = expandPaths(command.Flags())
	}
	if err != nil && asksToBisect(flags) {
		return cannotTell(err)
	} else if err != nil {
		return rescueLaunch(flags, game, err)
	}
	restoreArguments(command.Selected(), game)
	return command.Run()
}

// restoreArguments puts back the exact bytes of what followed "--": kong replaces
// those that are not UTF-8, which would give a game another file name.
func restoreArguments(command *kong.Node, exact []string) {
	if command == nil || len(command.Positional) == 0 {
		return
	}
	last := command.Positional[len(command.Positional)-1]
	if parsed, isList := last.Target.Interface().([]string); isList && len(parsed) >= len(exact) {
		copy(parsed[len(parsed)-len(exact):], exact)
	}
}
