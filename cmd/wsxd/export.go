package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize/english"

	"github.com/wsxd/wsxd/internal/files/export"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/render/term"
)

type exportCmd struct {
	Dir string `placeholder:"D" help:"The folder that 'wsxd run' wrote to (default: the same as its)."`
	Out string `short:"o" aliases:"output" default:"." placeholder:"PATH" help:"The zip to write, or a folder for it (default: the current one)."`
}

func (c *exportCmd) Run() (err error) {
	if c.Dir == "" {
		if c.Dir, err = userdir.Default(); err != nil {
			return err
		}
	}
	now := time.Now()
	path := c.path(now)
	manifest, err := export.Write(path, c.Dir, redact.Local(), now)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; choose another --out", path)
	}
	if err != nil {
		return err
	}
	held := map[string]int{}
	for _, file := range manifest.Files {
		held[file.Kind]++
	}
	for _, absence := range manifest.Absent {
		if strings.HasSuffix(absence.Entry, "/") {
			fmt.Fprintf(os.Stderr, "Left out %s: %s.\n", absence.Entry, absence.Reason)
		}
	}
	count := func(kind string) string { return english.Plural(held[kind], kind, "") }
	fmt.Fprintf(os.Stderr, "Packed %s, %s and %s from the launch of %s, redacted. Next: send this file to the game's developer.\n",
		count(export.KindBundle), count(export.KindRecording), count(export.KindLog), manifest.Launched.Local().Format("2 Jan 15:04"))
	fmt.Println(term.Safe(path))
	return nil
}

// path is --out, or a free name in it if it is a folder.
func (c *exportCmd) path(now time.Time) string {
	out := kong.ExpandPath(c.Out)
	_, last := filepath.Split(c.Out)
	if info, err := os.Stat(out); last != "" && (err != nil || !info.IsDir()) {
		return out
	}
	stem := filepath.Join(out, "wsxd-export-"+now.UTC().Format("20060102-150405"))
	for path, n := stem+".zip", 2; ; path, n = fmt.Sprintf("%s-%d.zip", stem, n), n+1 {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
}
