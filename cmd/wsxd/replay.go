package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/replay"
)

// replayFlags are those of any command that plays a recording to a game.
type replayFlags struct {
	File string   `arg:"" help:"A recording, or a bundle that holds one."`
	Game []string `arg:"" optional:"" help:"The game and its arguments, after --."`

	playFlags
}

// playFlags say how the game is played to.
type playFlags struct {
	AllowOtherBuild bool  `help:"Replay although the game, build or content is not the recorded one, as proving a fix needs."`
	GameExitOK      []int `name:"game-exit-ok" placeholder:"CODE" help:"An exit code of the game that counts as 0 does. Repeatable."`
	JSON            bool  `help:"Print the result as JSON."`

	Timeout time.Duration `default:"${replayTimeout}" help:"How long the game may be silent. 0 waits for ever, as a debugger needs."`
	Dir     string        `placeholder:"D" help:"Where bundles and dumps go. Default: as for run."`
	Socket  string        `env:"-" placeholder:"ADDR" help:"The game's socket, as for run."`
	Epsilon epsilon       `default:"${epsilon}" help:"Floats closer than this are marked as drift."`

	webFlags
}

type replayCmd struct {
	replayFlags

	Repeat int      `default:"1" placeholder:"N" help:"Replay N times, and compare the runs with each other too."`
	DumpAt []uint32 `placeholder:"TICK" help:"Save the state and the trace of this tick, for wsxd diff. Repeatable."`
	DumpTo string   `placeholder:"FILE" help:"Where to save that state. Default: replays/ under --dir."`

	Reference string        `placeholder:"COMMAND" help:"Run this good build beside the game, for the fields at the very tick. It is split into words as by a shell."`
	Break     bool          `help:"Stop the game in its debugger at the first difference: wsxd replay FILE --break -- gdb --args GAME."`
	BreakAt   *replay.Place `placeholder:"TICK[:ENTRY]" help:"Stop it at the start of this tick instead, or at that trace entry, counted from 0."`
	Bisect    bool          `help:"Exit as git bisect run wants: 0 good, 1 bad, 125 cannot tell."`

	Speed      replay.Speed `default:"max" placeholder:"X" help:"0.25 to 8 times the recorded pace, or max (the default)."`
	Paused     bool         `help:"Start paused. Commands on standard input: pause, resume, step, to, speed, dump, restart, quit."`
	RunTo      *uint32      `placeholder:"TICK" help:"Pause after this tick."`
	NoControls bool         `help:"Leave standard input to the game."`
	NoInputs   bool         `help:"Send no setup and no inputs, to a game that replays by its own means."`
}

func (c *replayCmd) checkFlags() error {
	switch {
	case c.Repeat < 1:
		return errors.New("--repeat takes a number from 1 up")
	case c.DumpTo != "" && len(c.DumpAt) != 1:
		return errors.New("--dump-to needs exactly one --dump-at")
	case c.NoInputs && (c.Paused || c.RunTo != nil || c.Speed != 0):
		return errors.New("--speed, --paused and --run-to work by pacing the inputs, and --no-inputs sends none")
	case c.Repeat > 1 && (c.Reference != "" || c.breaks()):
		return errors.New("--repeat goes with neither --reference nor --break")
	case c.Bisect && (c.breaks() || c.Paused || c.RunTo != nil):
		return errors.New("--bisect runs unattended; leave out --break, --paused and --run-to")
	case c.breaks() && (c.Paused || c.RunTo != nil || c.NoInputs):
		return errors.New("--break stops the game by itself, between the inputs; leave out --paused, --run-to and --no-inputs")
	}
	return nil
}

func (c *replayCmd) breaks() bool { return c.Break || c.BreakAt != nil }

func (c *replayCmd) Run() error {
	result, err := c.replay()
	if err != nil && c.Bisect {
		return cannotTell(err)
	} else if err != nil {
		return err
	}
	return c.print(result)
}

func (c *replayFlags) print(result *replay.Result) error {
	if c.JSON {
		return newVerdictSheet().json(result, replayExitCode(result))
	}
	return newVerdictSheet().replay(result, replayExitCode(result))
}

// open leaves the recording for the caller to close.
func (c *replayFlags) open(command string) (cfg replay.Config, err error) {
	if cfg, err = c.config(command+" FILE", c.Game); err == nil {
		cfg.Recording, err = compare.Open(c.File)
	}
	return cfg, err
}

// config lacks only the recording.
func (c *playFlags) config(usage string, game []string) (cfg replay.Config, err error) {
	cfg = replay.Config{
		Game: game, Socket: c.Socket, Web: c.web(), Dir: c.Dir, AllowOtherBuild: c.AllowOtherBuild, GameExitOK: c.GameExitOK,
		Timeout: c.Timeout, Epsilon: float64(c.Epsilon), Notify: func(message string) { fmt.Fprintln(os.Stderr, "wsxd:", term.Safe(message)) },
	}
	switch {
	case len(game) == 0:
		err = fmt.Errorf("name the game to launch: wsxd %s -- GAME ARGS…", usage)
	case c.Timeout < 0:
		err = errors.New("--timeout cannot be negative")
	case c.Dir == "":
		cfg.Dir, err = userdir.Default()
	}
	return cfg, err
}

func (c *replayCmd) replay() (*replay.Result, error) {
	if err := c.checkFlags(); err != nil {
		return nil, err
	}
	cfg, err := c.open("replay")
	if err != nil {
		return nil, err
	}
	defer cfg.Recording.Close()
	cfg.NoInputs, cfg.Bisect, cfg.Repeat, cfg.DumpAt, cfg.DumpTo = c.NoInputs, c.Bisect, c.Repeat, c.DumpAt, c.DumpTo
	cfg.Pace, cfg.Scripted = replay.Pace{Speed: c.Speed, Paused: c.Paused && c.RunTo == nil, RunTo: c.RunTo}, !term.IsTerminal(os.Stdin)
	if c.Reference != "" {
		if cfg.Reference, err = splitCommand(c.Reference); err != nil {
			return nil, fmt.Errorf("--reference: %w", err)
		}
	}
	controls := func() <-chan replay.Command {
		if !cfg.Scripted {
			cfg.Notify("type a command and Enter: " + replay.ControlsHelp)
		}
		return replay.ReadCommands(os.Stdin, func(err error) { cfg.Notify(err.Error()) })
	}
	ctx, stop := interruptContext()
	defer stop()
	switch {
	case c.breaks():
		// Ctrl-C is the debugger's. ctx still catches it, so that it does not end wsxd.
		ended, stop := signalContext()
		defer stop()
		if cfg.Break = (&replay.Break{At: c.BreakAt, Ended: ended, Stdout: os.Stdout}); c.JSON {
			cfg.Break.Stdout = os.Stderr
		}
		if !c.NoControls {
			cfg.Break.Controls = controls
		}
	case !c.NoControls && !c.NoInputs && !c.Bisect:
		cfg.Commands = controls()
	}
	return replay.Run(ctx, cfg)
}

// exitCannotTell makes git bisect run skip a commit. It takes exitTrouble for a bad one.
const exitCannotTell exitCode = 125

// asksToBisect serves a command line that could not be parsed.
func asksToBisect(flags []string) bool {
	value := os.Getenv("WSXD_BISECT")
	for _, flag := range flags {
		if name, given, assigns := strings.Cut(flag, "="); name == "--bisect" {
			if value = given; !assigns {
				value = "true"
			}
		}
	}
	return slices.Contains(flags, "replay") && slices.Contains([]string{"true", "1", "yes"}, strings.ToLower(value))
}

// cannotTell keeps an error from blaming a commit.
func cannotTell(err error) error {
	printError(err)
	return exitCannotTell
}

func replayExitCode(result *replay.Result) exitCode {
	switch {
	case result.Bisect != "" && result.Interrupted:
		return exitInterrupted // ends the bisection
	case result.Bisect != "":
		return map[string]exitCode{replay.BisectBad: exitDifference, replay.BisectSkip: exitCannotTell}[result.Bisect]
	case result.Differs():
		return exitDifference
	case !result.Passed || slices.ContainsFunc(result.Dumps, func(d replay.Dump) bool { return d.Problem != "" }):
		return exitTrouble
	}
	return 0
}
