package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
)

type compareCmd struct {
	Files       []string `arg:"" name:"file" help:"Two or more recordings or bundles of one match, or with --tick-pattern a game's own text logs."`
	TickPattern string   `help:"Compare text logs. The first group of this regular expression is the tick of its line and of those after it." placeholder:"REGEX"`
	ignoreFlag
	AnyMatch bool    `help:"Compare although the game, match id or setup differs."`
	Epsilon  epsilon `default:"${epsilon}" help:"Floats closer than this are marked as drift."`
	JSON     bool    `help:"Print the result as JSON."`
}

func (c *compareCmd) compareRecordings() (*compare.Result, error) {
	if len(c.Ignore) > 0 {
		return nil, errors.New("--ignore is for text logs, and needs --tick-pattern")
	}
	var recordings []*compare.Recording
	for _, path := range c.Files {
		recording, err := compare.Open(path)
		if errors.Is(err, wsr.ErrNotRecording) {
			return nil, fmt.Errorf("%w; for a game's own text logs, give --tick-pattern", err)
		} else if err != nil {
			return nil, err
		}
		defer recording.Close()
		recordings = append(recordings, recording)
	}
	return compare.Recordings(recordings, compare.Options{AnyMatch: c.AnyMatch, Epsilon: float64(c.Epsilon)})
}

func (c *compareCmd) compareLogs() (*compare.Result, error) {
	pattern, err := regexp.Compile(c.TickPattern)
	if err != nil {
		return nil, fmt.Errorf("--tick-pattern: %w", err)
	}
	ignore, err := c.patterns()
	if err != nil {
		return nil, err
	}
	var logs []*compare.SyncLog
	for _, path := range c.Files {
		file, err := readInput(path)
		if err != nil {
			return nil, err
		}
		text := file.text()
		if err := checkLineEnds(path, text); err != nil {
			return nil, err
		}
		log, err := compare.ParseSyncLog(path, text, pattern)
		if err != nil && holdsNULs(text) {
			return nil, fmt.Errorf("%w; it holds NULs: %s", err, wideTextAdvice)
		} else if err != nil {
			return nil, err
		}
		logs = append(logs, log)
	}
	return compare.SyncLogs(logs, ignore)
}

func (c *compareCmd) Run() error {
	compareFiles := c.compareRecordings
	if c.TickPattern != "" {
		compareFiles = c.compareLogs
	}
	result, err := compareFiles()
	if err != nil {
		return err
	}
	code := exitTrouble
	switch result.Verdict {
	case compare.VerdictAgree:
		code = 0
	case compare.VerdictDiffer:
		code = exitDifference
	}
	sheet := newVerdictSheet()
	if c.JSON {
		return sheet.json(result, code)
	}
	sheet.verdict(result.Summary, code)
	for _, side := range result.Recordings {
		if side.Ticks > 0 {
			sheet.row("recording", "%s: %s, %d to %d", side.File, render.Counted(side.Ticks, "tick"), *side.FirstTick, *side.LastTick)
		}
	}
	if d := result.Divergence; d != nil {
		sheet.row("ticks", "%d compared, %d matched", result.Compared, result.Matched)
		sheet.divergence(&d.Divergence)
		sheet.vote(d)
		sheet.stateDiff(d)
	}
	return sheet.close(result.Notes, result.Next, code)
}

// verdictSheet prints the verdicts of compare and replay, and a recording's summary.
type verdictSheet struct {
	out     *tabwriter.Writer
	palette term.Palette
}

func newVerdictSheet() verdictSheet {
	return verdictSheet{tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), term.PaletteFor(os.Stdout)}
}

func (s verdictSheet) verdict(summary string, code exitCode) {
	paint := map[exitCode]func(string) string{0: s.palette.Green, exitDifference: s.palette.Red, exitTrouble: s.palette.Yellow}[code]
	fmt.Fprintln(s.out, s.palette.Bold(paint(term.Safe(summary))))
}

func (s verdictSheet) row(label, format string, args ...any) {
	fmt.Fprintf(s.out, "%s\t%s\n", s.palette.Dim("  "+label), term.Safe(fmt.Sprintf(format, args...)))
}

func (s verdictSheet) divergence(p *model.Divergence) {
	if p.LastAgreedTick != nil {
		s.row("last agreed", "tick %d", *p.LastAgreedTick)
	}
	if p.Engine.Differs {
		s.row("engine hash", "%s -> %s", p.Engine.Ours, p.Engine.Theirs)
	}
	if p.Mods.Differs {
		s.row("mods hash", "%s -> %s", p.Mods.Ours, p.Mods.Theirs)
	}
	if len(p.Differing) > 0 {
		s.row("components", "%s", strings.Join(p.Differing, ", "))
	}
	if p.Contrib != "" {
		s.row("contributor", "%s", p.Contrib)
	}
}

func (s verdictSheet) vote(d *compare.Divergence) {
	if len(d.Groups) > 2 || len(d.Groups[0].Files)+len(d.Groups[1].Files) > 2 {
		for i, group := range d.Groups {
			s.row(fmt.Sprint("state ", i+1), "%s (votes: %d)", strings.Join(group.Files, ", "), group.Players)
		}
	}
	if len(d.Suspects) > 0 {
		s.row("suspect", "%s", strings.Join(d.Suspects, ", "))
	} else if d.Unheard > 0 {
		s.row("suspect", "unknown: %d of the players' recordings lack that tick or the hash that differs, and could turn the vote", d.Unheard)
	} else {
		s.row("suspect", "unknown: the vote is tied")
	}
}

func (s verdictSheet) stateDiff(d *compare.Divergence) {
	if d.Input != nil {
		s.row("input", "differs at tick %d: %s", d.Input.Tick, d.Input.Change)
	}
	if d.Lines != nil {
		s.listing(fmt.Sprint("tick ", d.Tick), d.Ours+" -> "+d.Theirs, d.Lines.Text())
		return
	}
	if d.Diff == nil {
		s.row("fields", "unknown: from tick %d on, there is no tick whose state both keep", d.Tick)
		return
	}
	s.fields(d.Diff, *d.DiffTick, d.Tick, d.Ours+" -> "+d.Theirs)
}

func (s verdictSheet) fields(result *diff.Result, at, parted uint32, sides string) {
	when := fmt.Sprintf("tick %d", at)
	if at != parted {
		when += ", the next that both keep"
	}
	if result.Total+result.HiddenTotal == 0 {
		s.row("fields", "none differs at %s", when)
		return
	}
	s.listing(when, sides, result.Text())
}

func (s verdictSheet) listing(when, sides, text string) {
	fmt.Fprintf(s.out, "\nAt %s (%s):\n%s", when, term.Safe(sides), render.Paint(text, s.palette))
}

func (s verdictSheet) close(notes []string, next string, code exitCode) error {
	fmt.Fprintln(s.out)
	for _, note := range notes {
		fmt.Fprintln(s.out, s.palette.Yellow("Note:"), term.Safe(note))
	}
	_, err := fmt.Fprintln(s.out, s.palette.Bold("Next:"), term.Safe(next))
	if err := cmp.Or(err, s.out.Flush()); err != nil {
		return err
	}
	return code
}

func (s verdictSheet) json(value any, code exitCode) error {
	if err := printIndentedJSON(value); err != nil {
		return err
	}
	return code
}
