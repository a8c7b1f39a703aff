package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/wsxd/wsxd/internal/lab/demo"
	"github.com/wsxd/wsxd/internal/lab/samplegame"
)

type demoCmd struct {
	Dir  string `placeholder:"D" help:"Folder for the bundles, recordings and logs. Default: a new temporary one."`
	Bug  string `placeholder:"NAME" help:"The bug to plant: any of those above but race. Default: stale-value."`
	Hub  bool   `help:"Play six matches through a hub, and serve its pages until Ctrl-C."`
	JSON bool   `help:"Print the finding as JSON."`
}

func (*demoCmd) Help() string { return bugsHelp() }

func (c *demoCmd) Run() error {
	bug, err := samplegame.ParseBug(c.Bug)
	if err != nil {
		return err
	}
	if bug == "" && c.Bug != "" {
		return errors.New("the demo needs a bug to find; leave out --bug, or see wsxd demo --help")
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, stop := interruptContext()
	defer stop()
	show := c.showMatch
	if c.Hub {
		show = c.showHub
	}
	err = show(ctx, demo.Config{Binary: binary, Dir: c.Dir, Bug: bug, Progress: os.Stderr})
	if errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "Stopped; the demo's processes have ended.")
		return exitInterrupted
	}
	return err
}

func (c *demoCmd) showMatch(ctx context.Context, config demo.Config) error {
	result, err := demo.Run(ctx, config)
	if err != nil {
		return err
	}
	if c.JSON {
		err = json.NewEncoder(os.Stdout).Encode(result)
	} else {
		result.Print(os.Stdout, ownCommand())
	}
	if err == nil && !result.Found {
		return exitDifference
	}
	return err
}

func (c *demoCmd) showHub(ctx context.Context, config demo.Config) error {
	playtest, err := demo.StartPlaytest(ctx, config)
	if err != nil {
		return err
	}
	if c.JSON {
		err = json.NewEncoder(os.Stdout).Encode(playtest)
	} else {
		playtest.Print(os.Stdout, ownCommand())
	}
	if err == nil {
		err = playtest.Serve(ctx)
	}
	return errors.Join(err, playtest.Close())
}

// ownCommand is how the user started wsxd, for commands that they can paste.
func ownCommand() string {
	if strings.Contains(filepath.ToSlash(os.Args[0]), "/go-build") {
		return "go run ./cmd/wsxd"
	}
	return os.Args[0]
}
