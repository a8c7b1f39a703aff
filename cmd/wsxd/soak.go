package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/wsxd/wsxd/internal/lab/soak"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/transport"
)

type soakCmd struct {
	Peers        int                  `default:"4" placeholder:"N" help:"Daemons, each with a game (default ${default})."`
	Duration     time.Duration        `default:"1m" placeholder:"D" help:"Wall time to play for (default ${default})."`
	Matches      int                  `placeholder:"N" help:"Play this many matches instead, however long they take."`
	Speed        float64              `default:"1" placeholder:"X" help:"Game speed as a multiple of real time; 0 is flat out (default ${default})."`
	MatchTicks   int                  `default:"1500" placeholder:"N" help:"Ticks in a match (default ${default})."`
	Impair       transport.Impairment `default:"loss=10%,delay=25ms,jitter=5ms" placeholder:"SPEC" help:"Damage to each daemon's UDP packets (default ${default})."`
	RestartEvery time.Duration        `placeholder:"D" help:"Kill and restart a daemon or a game this often, at most once a match."`
	Settle       time.Duration        `default:"1m" placeholder:"D" help:"Longest wait for a match's comparisons and verdicts (default ${default})."`
	Seed         uint64               `placeholder:"N" help:"Picks the faults and the kills. Default: a random one."`
	Dir          string               `placeholder:"D" help:"Keep logs and bundles here. Default: a temporary folder, kept only after a failure."`
	Report       string               `placeholder:"FILE" help:"The HTML report, or off. Default: wsxd-soak-<time>.html, in --dir or else here."`
	JSON         bool                 `name:"json" help:"Print the result as JSON."`
	Game         []string             `arg:"" optional:"" passthrough:"" help:"After --: your own game, in place of the sample game. {match}, {seed}, {player}, {players}, {ticks} and {speed} are filled in."`
}

func (c *soakCmd) Run() error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	report, err := c.reportPath()
	if err != nil {
		return fmt.Errorf("cannot write the report: %w; give --report another file, or off", err)
	}
	game := c.Game
	if len(game) > 0 && game[0] == "--" {
		game = game[1:]
	}
	ctx, stop := interruptContext()
	defer stop()
	progress, finish := soakProgress()
	result, err := soak.Run(ctx, soak.Config{
		Binary: binary, Peers: c.Peers, Duration: c.Duration, Matches: c.Matches, Speed: c.Speed, MatchTicks: c.MatchTicks,
		Impair: c.Impair, RestartEvery: c.RestartEvery, Settle: c.Settle, Seed: c.Seed, Dir: c.Dir, Game: game, Progress: progress,
	})
	finish()
	if err != nil {
		return err
	}
	var reportErr error
	if report != "" && result.Matches > 0 {
		reportErr = writeSoakReport(result, report)
	}
	if c.JSON {
		err = json.NewEncoder(os.Stdout).Encode(result)
	} else {
		result.Print(os.Stdout, term.PaletteFor(os.Stdout))
	}
	switch {
	case err != nil:
		return err
	case len(result.Problems) > 0 && reportErr == nil:
		return exitDifference
	case !result.Passed && reportErr == nil:
		return exitTrouble
	}
	return reportErr
}

// reportPath tries the folder now, not at the end of a night's run.
func (c *soakCmd) reportPath() (string, error) {
	path := c.Report
	switch {
	case strings.EqualFold(path, "off"):
		return "", nil
	case path == "":
		path = filepath.Join(c.Dir, time.Now().UTC().Format("wsxd-soak-20060102-150405.html"))
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a folder", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	probe, err := os.CreateTemp(filepath.Dir(path), "wsxd-soak-")
	if err != nil {
		return "", err
	}
	probe.Close()
	return path, os.Remove(probe.Name())
}

func writeSoakReport(result *soak.Result, path string) error {
	var page strings.Builder
	err := result.WriteReport(&page)
	if err == nil {
		err = os.WriteFile(path, []byte(page.String()), 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	result.Report = path
	return nil
}

// soakProgress draws a bar on a terminal, and elsewhere writes a line now and then.
func soakProgress() (update func(soak.Progress), finish func()) {
	describe := func(p soak.Progress) string {
		return fmt.Sprintf("match %d, %d compared, %d problems", p.Match, p.Compared, p.Problems)
	}
	if !term.IsTerminal(os.Stderr) {
		var printed time.Time
		return func(p soak.Progress) {
			if time.Since(printed) >= 10*time.Second {
				printed = time.Now()
				fmt.Fprintf(os.Stderr, "%3.0f%%  %s\n", 100*p.Done, describe(p))
			}
		}, func() {}
	}
	const steps = 1000
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(24), progressbar.OptionClearOnFinish())
	return func(p soak.Progress) {
		bar.Describe(describe(p))
		_ = bar.Set(min(steps-1, int(p.Done*steps))) // a bar that cannot be drawn stops nothing
	}, func() { _ = bar.Finish() }
}
