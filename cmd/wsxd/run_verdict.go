package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game/launch"
	"github.com/wsxd/wsxd/internal/render/term"
)

func (c *runCmd) conclude(outcome daemon.Outcome, exit launch.Exit) error {
	resultErr := c.writeResult(outcome.Status)
	printError(resultErr)
	if len(c.Game) > 0 && !c.Check {
		return exitCode(exit.Code)
	}
	var code exitCode
	if c.Check {
		var verdict []string
		code, verdict = judge(outcome, exit, c.ExpectPeers)
		for _, line := range slices.Concat(outcome.Status.Warnings, verdict) {
			fmt.Fprintln(os.Stderr, "wsxd:", term.Safe(line))
		}
	}
	if code == 0 && (resultErr != nil || outcome.Failed) {
		code = exitTrouble
	}
	return code
}

// judge returns the exit code of --check, and the reason for it.
func judge(outcome daemon.Outcome, exit launch.Exit, expectPeers int) (exitCode, []string) {
	final := outcome.Status
	switch {
	case outcome.Desync:
		lines := []string{"check failed: the games did not agree."}
		for _, finding := range final.Findings {
			if finding.Bundle == "" {
				lines = append(lines, fmt.Sprintf("Desync at tick %d. Next: make room for its bundle, which failed: %s", finding.Tick, finding.Error))
			} else {
				lines = append(lines, finding.Headline, "Next: wsxd inspect "+finding.Bundle)
			}
		}
		if len(final.Findings) == 0 {
			lines = append(lines, "They had parted before this daemon joined or restarted. Next: read the bundle of a machine that saw it happen.")
		}
		return exitDifference, lines
	case outcome.Failed:
		return exitTrouble, []string{"check failed: wsxd itself failed. Next: report the error above."}
	case exit.Code != 0:
		return exitTrouble, []string{fmt.Sprintf("check failed: the game failed (%s). Next: read its output.", exit)}
	case outcome.RefusedMatch != nil:
		return exitTrouble, []string{"check failed: the game played a match whose begin was refused. Next: mend that: " + outcome.RefusedMatch.Error()}
	case outcome.Matches == 0:
		return exitTrouble, []string{
			"check failed: the game sent no tick that counts. " + final.Summary,
			"Next: make it connect to WSXD_SOCKET and send hello, begin and tick, and with rollback also confirm.",
		}
	case outcome.PartialMatch != "" && (outcome.Partial.Compared > 0 || outcome.FewestPeers >= expectPeers):
		next := "Next: mend the lines that were refused, confirm ticks as they become final, and make the client wait instead of shedding."
		if outcome.Partial.Lost == 0 && !outcome.Partial.Cut {
			next = "Next: read what wsxd says on that machine; this one lost none."
		}
		return exitTrouble, []string{
			fmt.Sprintf("check failed: in match %q, %d ticks were compared, but %s.", outcome.PartialMatch, outcome.Partial.Compared, daemon.DescribeLoss(outcome.Partial)),
			next,
		}
	case outcome.FewestPeers < expectPeers:
		shortfall := fmt.Sprintf("check failed: in match %q, %d of the %d expected peers were compared to the last tick.",
			outcome.WeakestMatch, outcome.FewestPeers, expectPeers)
		if final.Verdict == status.NothingCompared {
			shortfall += " " + final.Summary
		}
		return exitTrouble, []string{
			shortfall,
			"Next: see that all daemons are in one lobby and that their games play the same match to its end, or raise --linger.",
		}
	}
	return 0, []string{"check passed. " + final.Summary + " Nothing more to do."}
}

// removeOldResult keeps an earlier run's file from passing for this one's. A device or a pipe stays.
func (c *runCmd) removeOldResult() {
	if info, err := os.Lstat(c.Result); err == nil && info.Mode().IsRegular() {
		_ = os.Remove(c.Result) // writeResult reports a file that cannot be replaced
	}
}

func (c *runCmd) writeResult(final *status.Status) error {
	text, err := json.MarshalIndent(final, "", "  ")
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if c.JSON {
		if _, err := os.Stdout.Write(text); err != nil {
			return err
		}
	}
	if c.Result == "" {
		return nil
	}
	if err := os.WriteFile(c.Result, text, 0o600); err != nil {
		return fmt.Errorf("--result: %w", err)
	}
	return nil
}
