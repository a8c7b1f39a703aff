// Command wsxsim measures the detector and checks its invariants in virtual time.
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kong"

	"github.com/wsxd/wsxd/internal/lab/sim"
	"github.com/wsxd/wsxd/proto"
)

type tableCommand struct {
	Matches int  `default:"2000" help:"Seeded matches for each cell; 0 leaves out the first table."`
	Cost    bool `default:"true" negatable:"" help:"Print the second table, which needs a quiet machine."`
}

func (c *tableCommand) Run() error {
	if c.Matches > 0 {
		if err := sim.PrintAccuracy(os.Stdout, c.Matches); err != nil {
			return err
		}
		fmt.Println()
	}
	if c.Cost {
		sim.PrintCost(os.Stdout)
	}
	return nil
}

type seedsCommand struct {
	From  uint64 `help:"The first seed."`
	Count uint64 `default:"100000" help:"How many seeds to run."`
}

func (c *seedsCommand) Run() error {
	failed := 0
	for seed := c.From; seed < c.From+c.Count; seed++ {
		if _, err := sim.Check(sim.Random(seed), nil); err != nil {
			failed++
			fmt.Println(err)
		}
	}
	fmt.Printf("%d seeds, %d failed\n", c.Count, failed)
	if failed > 0 {
		return errors.New("see every packet of a failure with: wsxsim trace SEED")
	}
	return nil
}

type traceCommand struct {
	Seed uint64 `arg:"" help:"The seed to replay."`
}

func (c *traceCommand) Run() error {
	scenario := sim.Random(c.Seed)
	fmt.Printf("%+v\n", *scenario)
	_, err := sim.Check(scenario, func(at time.Duration, from, to int, reliable bool, packet proto.Packet) {
		fmt.Printf("%9.3f %d>%d reliable=%-5t %s %.200s\n", at.Seconds(), from, to, reliable, packet.Kind(), fmt.Sprintf("%+v", packet))
	})
	return err
}

func main() {
	var cli struct {
		Table tableCommand `cmd:"" help:"Print the tables of docs/performance.md."`
		Seeds seedsCommand `cmd:"" help:"Check the invariants on many random scenarios."`
		Trace traceCommand `cmd:"" help:"Replay one scenario and print its packets."`
	}
	ctx := kong.Parse(&cli, kong.Name("wsxsim"))
	ctx.FatalIfErrorf(ctx.Run())
}
