package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/triage"
)

type triageCmd struct {
	Bundles []string `arg:"" name:"bundle" help:"One or more bundles of one desync; then --, the game and its arguments."`
	game    []string

	Vary   []triage.Variable `sep:"none" placeholder:"NAME=A,B" help:"Also try these values of an environment variable. Repeatable."`
	Repeat int               `default:"20" placeholder:"N" help:"How often to run each condition in search of a race (default: 20)."`
	Budget time.Duration     `default:"10m" help:"Stop after this long, and say what was skipped. 0 is no limit."`

	NoInputs bool `help:"Send no setup and no inputs, to a game that replays by its own means."`
	playFlags
}

// selectsTriage is asked before parsing, since the parser cannot take both a list of bundles and a game.
func selectsTriage(parser *kong.Kong, flags []string) bool {
	if !slices.Contains(flags, "triage") {
		return false
	}
	traced, err := kong.Trace(parser, flags)
	return err == nil && traced.Selected() != nil && traced.Selected().Name == "triage"
}

func (c *triageCmd) Run() error {
	shared, err := c.config("triage BUNDLE…", c.game)
	switch {
	case err != nil:
		return err
	case c.Repeat < 2:
		return errors.New("--repeat takes a number from 2 up, since one run cannot show a race")
	case c.Budget < 0:
		return errors.New("--budget cannot be negative")
	}
	cfg := triage.Config{Replay: shared, NoInputs: c.NoInputs, Vary: c.Vary, Repeat: c.Repeat, Budget: c.Budget, Program: os.Args[0], Notify: shared.Notify}
	cfg.Replay.Notify = nil
	for _, path := range c.Bundles {
		recording, err := compare.Open(path)
		if err != nil {
			return err
		}
		defer recording.Close()
		cfg.Bundles = append(cfg.Bundles, recording)
	}
	ctx, stop := interruptContext()
	defer stop()
	result, err := triage.Run(ctx, cfg)
	if err != nil {
		return err
	}
	var code exitCode
	if result.Inconclusive {
		code = exitTrouble
	} else if result.Verdict != triage.VerdictNotReproduced {
		code = exitDifference
	}
	if c.JSON {
		return newVerdictSheet().json(result, code)
	}
	return newVerdictSheet().triage(result, code)
}

func (s verdictSheet) triage(result *triage.Result, code exitCode) error {
	if code == 0 {
		s.verdict(result.Summary, exitTrouble) // finding nothing is no good news
	} else {
		s.verdict(result.Summary, code)
	}
	fmt.Fprintf(s.out, "As it is, this machine reproduces %s.\n\n", term.Safe(result.Sides))
	for _, e := range result.Experiments {
		s.row(term.Safe(e.Name), "%s", e.Result)
	}
	closed := s.close(result.Notes, result.Next, code)
	if test := result.Test; test != nil && errors.Is(closed, code) {
		if _, err := fmt.Printf("%s %s:\n%s\n", s.palette.Bold("Test:"), test.Text, term.Safe(test.Command)); err != nil {
			return err
		}
	}
	return closed
}
