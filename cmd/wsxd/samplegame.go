package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/wsxd/wsxd/client"
	"github.com/wsxd/wsxd/internal/lab/samplegame"
)

// exitInterrupted is what a shell reports after Ctrl-C.
const exitInterrupted exitCode = 130

type sampleGameCmd struct {
	Match      string  `placeholder:"ID" help:"The match's id, new for each match (default: sample-SEED)."`
	Seed       uint64  `default:"1" help:"Decides the map and all players' moves."`
	Ticks      uint32  `default:"500" help:"The match's last tick."`
	Speed      float64 `default:"1" help:"Multiple of 50 ticks a second; 0 is flat out, losing nothing."`
	Players    int     `default:"3" help:"Teams in the match, the same on all machines."`
	Player     int     `default:"0" help:"This machine's player, from 0."`
	Bug        string  `placeholder:"NAME" help:"Make this machine go wrong; see above."`
	BugTick    uint32  `default:"120" help:"The tick at which the bug strikes."`
	FirstTick  uint32  `placeholder:"TICK" help:"Join late or resume, at this tick."`
	Resume     bool    `help:"Go on with a match that an earlier process began."`
	Rollback   bool    `help:"Predict the others' inputs, and roll back."`
	Spectator  bool    `help:"Be compared, but do not vote."`
	Checkpoint bool    `name:"checkpoints" help:"Hash the state after each system, so that a bundle names the first that differs."`
	Leave      bool    `help:"Leave the lobby after the last tick."`
	Detail     string  `default:"push" help:"How states reach the daemon: push, pull or none."`
	StateBytes int     `placeholder:"N" help:"Pad each state to about N bytes, the same on all machines."`
	Wait       bool    `help:"Wait for a slow daemon instead of shedding details or ticks."`
	Hold       bool    `help:"Connect, then wait for a line on standard input, so that games start together."`
	Build      string  `default:"sample-1" help:"The build that the game declares."`

	TickCost      time.Duration `placeholder:"DURATION" help:"Keep a core busy for this long in each tick, such as 1ms, for benchmarks."`
	SnapshotBytes int           `placeholder:"N" help:"Pad each snapshot to N bytes, for benchmarks."`
}

func (*sampleGameCmd) Help() string { return bugsHelp() }

func bugsHelp() string {
	var list strings.Builder
	table := tabwriter.NewWriter(&list, 0, 0, 2, ' ', 0)
	for _, known := range samplegame.Bugs {
		fmt.Fprintf(table, "  %s\t%s\n", known.Bug, known.Mistake)
	}
	table.Flush()
	return "The bugs:\n\n" + list.String()
}

func (c *sampleGameCmd) Run() error {
	bug, err := samplegame.ParseBug(c.Bug)
	if err != nil {
		return err
	}
	modes := map[string]client.DetailMode{"push": client.PushDetails, "pull": client.PullDetails, "none": client.NoDetails}
	details, known := modes[strings.ToLower(c.Detail)]
	if !known {
		return fmt.Errorf("--detail is push, pull or none, not %q", c.Detail)
	}
	if c.BugTick == 0 {
		return errors.New("the sample game starts at tick 1, so --bug-tick cannot be 0")
	}
	var hold io.Reader
	if c.Hold {
		hold = os.Stdin
	}
	ctx, stop := interruptContext()
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends a game that waits for its daemon
	err = samplegame.Play(ctx, samplegame.Options{
		Match: c.Match, Build: c.Build, Seed: c.Seed, Players: c.Players, Player: c.Player, StateBytes: c.StateBytes,
		FirstTick: c.FirstTick, LastTick: c.Ticks, Speed: c.Speed, Wait: c.Wait,
		Bug: bug, BugTick: c.BugTick, Details: details,
		Resume: c.Resume, Rollback: c.Rollback, Spectator: c.Spectator, Leave: c.Leave, Checkpoints: c.Checkpoint,
		TickCost: c.TickCost, SnapshotBytes: c.SnapshotBytes,
		Hold: hold, Out: os.Stdout,
	})
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	return err
}
