package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/render/term"
)

type statusCmd struct {
	HTTP        string `name:"http" placeholder:"ADDR" help:"The daemon's HTTP address. Default: that of the daemon started last, from the address file."`
	AddressFile string `placeholder:"PATH" help:"The address file, if the daemon was given another."`
	Watch       bool   `short:"w" help:"Show it anew every second, until Ctrl-C."`
	JSON        bool   `name:"json" help:"Print the status as JSON; with --watch, one line each time."`
}

func (c *statusCmd) Run() error {
	ctx, stop := interruptContext()
	defer stop()
	if c.Watch {
		return c.watch(ctx)
	}
	s, err := c.fetch(ctx, panel.Fetch)
	if err != nil {
		return err
	}
	if c.JSON {
		out := json.NewEncoder(os.Stdout)
		out.SetIndent("", "  ")
		return out.Encode(s)
	}
	panel.Print(os.Stdout, s, term.PaletteFor(os.Stdout))
	return nil
}

// fetch looks the address up each time, since a restarted daemon may have another.
func (c *statusCmd) fetch(ctx context.Context, from func(context.Context, string) (*status.Status, error)) (*status.Status, error) {
	address := c.HTTP
	if address == "" {
		saved, err := userdir.ReadAddress(c.AddressFile)
		switch {
		case errors.Is(err, fs.ErrNotExist) && c.AddressFile == "":
			address = panel.DefaultAddress
		case err != nil:
			return nil, err
		default:
			address = saved.HTTP
		}
	}
	if address == "" || strings.EqualFold(address, "off") {
		return nil, errors.New("the daemon serves no status; start it without --http off")
	}
	s, err := from(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%w; start one with `wsxd run`, or name it with --http", err)
	}
	return s, nil
}

func (c *statusCmd) watch(ctx context.Context) error {
	colours := term.PaletteFor(os.Stdout)
	lastReports := make(chan *status.Status)
	go c.awaitLastReports(ctx, lastReports)
	var last *status.Status
	for {
		s, err := c.fetch(ctx, panel.Fetch)
		if err == nil && !s.Stopped {
			last = nil
		}
		var frame strings.Builder
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && c.JSON:
			fmt.Fprintln(os.Stderr, "wsxd:", term.Safe(err.Error()))
		case err != nil:
			fmt.Fprintln(&frame, colours.Yellow(term.Safe(err.Error())))
		case c.JSON:
			_ = json.NewEncoder(&frame).Encode(s) // it was just read from JSON
		default:
			panel.Print(&frame, s, colours)
		}
		// A last report stays on the screen until another daemon answers, and is one line of JSON.
		if err != nil && last != nil {
			if c.JSON {
				_ = json.NewEncoder(&frame).Encode(last)
				last = nil
			} else {
				panel.Print(&frame, last, colours)
			}
		}
		text := frame.String()
		if !c.JSON {
			text = asFrame(text, colours.On)
		}
		if _, err := os.Stdout.WriteString(text); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case last = <-lastReports:
		case <-time.After(time.Second):
		}
	}
}

func (c *statusCmd) awaitLastReports(ctx context.Context, reports chan<- *status.Status) {
	for ctx.Err() == nil {
		var offer chan<- *status.Status
		var retry <-chan time.Time
		s, err := c.fetch(ctx, panel.AwaitLast)
		if err == nil {
			offer = reports
		} else {
			retry = time.After(time.Second) // watch tells why no daemon answers
		}
		select {
		case offer <- s:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// asFrame draws over the last frame, which unlike clearing it does not flicker.
func asFrame(text string, escapes bool) string {
	if !escapes {
		return "--- " + time.Now().Format(time.TimeOnly) + "\n" + text
	}
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	return home + clearLine + strings.ReplaceAll(text, "\n", "\n"+clearLine) + clearBelow
}
