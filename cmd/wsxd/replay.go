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

type replayCmd struct {
	File string   `arg:"" help:"A recording, or a bundle that holds one."`
	Game []string `arg:"" optional:"" help:"The game and its arguments, after --."`

	AllowOtherBuild bool     `help:"Replay although the game, build or content is not the recorded one, as proving a fix needs."`
	Repeat          int      `default:"1" placeholder:"N" help:"Replay N times, and compare the runs with each other too."`
	DumpAt          []uint32 `placeholder:"TICK" help:"Save the state and the trace of this tick, for wsxd diff. Repeatable."`
	DumpTo          string   `placeholder:"FILE" help:"Where to save that state. Default: replays/ under --dir."`
	GameExitOK      []int    `name:"game-exit-ok" placeholder:"CODE" help:"An exit code of the game that counts as 0 does. Repeatable."`
	JSON            bool     `help:"Print the result as JSON."`

	Speed      replay.Speed `default:"max" placeholder:"X" help:"0.25 to 8 times the recorded pace, or max (the default)."`
	Paused     bool         `help:"Start paused. Commands on standard input: pause, resume, step, to, speed, dump, restart, quit."`
	RunTo      *uint32      `placeholder:"TICK" help:"Pause after this tick."`
	NoControls bool         `help:"Leave standard input to the game."`
	NoInputs   bool         `help:"Send no setup and no inputs, to a game that replays by its own means."`

	Timeout time.Duration `default:"1m" help:"How long the game may be silent. 0 waits for ever, as a debugger needs."`
	Dir     string        `placeholder:"D" help:"Where bundles and dumps go. Default: as for run."`
	Socket  string        `env:"-" placeholder:"ADDR" help:"The game's socket, as for run."`
	Epsilon epsilon       `default:"${epsilon}" help:"Floats closer than this are marked as drift."`
}

func (c *replayCmd) checkFlags() error {
	switch {
	case len(c.Game) == 0:
		return errors.New("name the game to launch: wsxd replay FILE -- GAME ARGS…")
	case c.Repeat < 1:
		return errors.New("--repeat takes a number from 1 up")
	case c.Timeout < 0:
		return errors.New("--timeout cannot be negative")
	case c.DumpTo != "" && len(c.DumpAt) != 1:
		return errors.New("--dump-to needs exactly one --dump-at")
	case c.NoInputs && (c.Paused || c.RunTo != nil || c.Speed != 0):
		return errors.New("--speed, --paused and --run-to work by pacing the inputs, and --no-inputs sends none")
	}
	return nil
}

func (c *replayCmd) Run() error {
	if err := c.checkFlags(); err != nil {
		return err
	}
	recording, err := compare.Open(c.File)
	if err != nil {
		return err
	}
	defer recording.Close()
	notify := func(message string) { fmt.Fprintln(os.Stderr, "wsxd:", term.Safe(message)) }
	cfg := replay.Config{
		Recording: recording, Game: c.Game, Socket: c.Socket, Dir: c.Dir, AllowOtherBuild: c.AllowOtherBuild, NoInputs: c.NoInputs,
		GameExitOK: c.GameExitOK, Timeout: c.Timeout, Epsilon: float64(c.Epsilon), Repeat: c.Repeat, DumpAt: c.DumpAt, DumpTo: c.DumpTo, Notify: notify,
		Pace: replay.Pace{Speed: c.Speed, Paused: c.Paused && c.RunTo == nil, RunTo: c.RunTo}, Scripted: !term.IsTerminal(os.Stdin),
	}
	if cfg.Dir == "" {
		if cfg.Dir, err = userdir.Default(); err != nil {
			return err
		}
	}
	if !c.NoControls && !c.NoInputs {
		cfg.Commands = replay.ReadCommands(os.Stdin, func(err error) { notify(err.Error()) })
		if !cfg.Scripted {
			notify("type a command and Enter: " + replay.ControlsHelp)
		}
	}
	ctx, stop := interruptContext()
	defer stop()
	result, err := replay.Run(ctx, cfg)
	if err != nil {
		return err
	}
	if c.JSON {
		return newVerdictSheet().json(result, replayExitCode(result))
	}
	return newVerdictSheet().replay(result, replayExitCode(result))
}

func replayExitCode(result *replay.Result) exitCode {
	switch {
	case result.Verdict == replay.VerdictDiverged || result.Verdict == replay.VerdictNondeterministic:
		return exitDifference
	case !result.Passed || slices.ContainsFunc(result.Dumps, func(d replay.Dump) bool { return d.Problem != "" }):
		return exitTrouble
	}
	return 0
}

func (s verdictSheet) replay(result *replay.Result, code exitCode) error {
	s.verdict(result.Summary, code)
	if result.Verdict == replay.VerdictNondeterministic {
		s.outcomes(result.Repeat)
	} else {
		s.replayCounts(result)
	}
	if d := result.Divergence; d != nil && d.Bundle != "" {
		s.row("bundle", "%s", d.Bundle)
	}
	for _, dump := range result.Dumps {
		if dump.Problem != "" {
			s.row("no dump", "tick %d: %s", dump.Tick, dump.Problem)
			continue
		}
		s.row("state", "tick %d: %s", dump.Tick, dump.State)
		s.row("trace", "tick %d: %s", dump.Tick, dump.Trace)
	}
	if result.Verdict == replay.VerdictNondeterministic {
		for _, path := range result.Repeat.Recordings {
			s.row("kept", "%s", path)
		}
		s.divergence(&result.Repeat.Disagreement.Divergence)
		s.stateDiff(result.Repeat.Disagreement)
	} else if d := result.Divergence; d != nil && d.Diff != nil {
		s.fields(d.Diff, *d.DiffTick, d.Tick, "this run -> the recording")
	}
	return s.close(result.Notes, result.Next, code)
}

func (s verdictSheet) replayCounts(result *replay.Result) {
	s.row("ticks", "%d recorded, %d compared, %d matched", result.Ticks, result.Compared, result.Matched)
	if result.LastValidTick != nil {
		s.row("last valid", "tick %d", *result.LastValidTick)
	} else {
		s.row("last valid", "none")
	}
	if result.Repeat != nil && len(result.Repeat.Outcomes) > 1 {
		s.outcomes(result.Repeat)
	}
	if d := result.Divergence; d != nil {
		if s.divergence(&d.Divergence); d.Finding != "" {
			s.row("finding", "%s", d.Finding)
		}
	}
}

func (s verdictSheet) outcomes(repeat *replay.Repeat) {
	const shown = 12
	for i, outcome := range repeat.Outcomes[:min(shown, len(repeat.Outcomes))] {
		runs := strings.Trim(fmt.Sprint(outcome.Runs[:min(shown, len(outcome.Runs))]), "[]")
		if len(outcome.Runs) > shown {
			runs += " …"
		}
		how := outcome.Verdict
		if outcome.DivergedTick != nil {
			how = fmt.Sprintf("leaves the recording at tick %d", *outcome.DivergedTick)
		} else if outcome.Verdict == replay.VerdictMatch {
			how = "matches the recording"
		}
		s.row(fmt.Sprint("outcome ", i+1), "%s; %d× (run %s)", how, len(outcome.Runs), runs)
	}
	if more := len(repeat.Outcomes) - shown; more > 0 {
		s.row("", "and %d more outcomes", more)
	}
}
