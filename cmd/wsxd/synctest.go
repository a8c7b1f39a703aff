package main

import "github.com/wsxd/wsxd/internal/replay"

type synctestCmd struct {
	replayFlags

	Depth      int     `default:"${depth}" placeholder:"N" help:"Go N ticks back after every tick, and simulate them again (default: ${depth}). 0 leaves that out."`
	FreshEvery int     `default:"${freshEvery}" placeholder:"N" help:"Load a save in a new process every N ticks (default: ${freshEvery}). 0 leaves that out."`
	Until      *uint32 `placeholder:"TICK" help:"Test only up to this tick."`
}

func (c *synctestCmd) Run() error {
	cfg, err := c.open("synctest")
	if err != nil {
		return err
	}
	defer cfg.Recording.Close()
	cfg.SyncTest, cfg.Until = &replay.SyncTest{Depth: c.Depth, FreshEvery: c.FreshEvery}, c.Until
	ctx, stop := interruptContext()
	defer stop()
	result, err := replay.Run(ctx, cfg)
	if err != nil {
		return err
	}
	return c.print(result)
}
