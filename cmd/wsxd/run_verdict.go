package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game/launch"
	"github.com/wsxd/wsxd/internal/render/term"
)

// What --check found out about the peers, whatever became of the game.
const (
	peersAgreed   = "agreed"
	peersDiffered = "differed"
	peersUnproven = "unproven"
)

// checkResult is the verdict of --check.
type checkResult struct {
	Passed     bool   `json:"passed"`
	Peers      string `json:"peers"`
	GameFailed bool   `json:"gameFailed"`
	// GameExitCode is nil if wsxd did not launch the game.
	GameExitCode *int `json:"gameExitCode"`

	code  exitCode
	lines []string
}

func (c *runCmd) conclude(outcome daemon.Outcome, exit launch.Exit) error {
	var check *checkResult
	if c.Check {
		check = c.judge(outcome, exit)
	}
	resultErr := c.writeResult(outcome.Status, check)
	printError(resultErr)
	if len(c.Game) > 0 && !c.Check {
		return exitCode(exit.Code)
	}
	var code exitCode
	if c.Check {
		code = check.code
		for _, line := range slices.Concat(outcome.Status.Warnings, check.lines) {
			fmt.Fprintln(os.Stderr, "wsxd:", term.Safe(line))
		}
	}
	if code == 0 && (resultErr != nil || outcome.Failed) {
		code = exitTrouble
	}
	return code
}

func (c *runCmd) judge(outcome daemon.Outcome, exit launch.Exit) *checkResult {
	r := &checkResult{Peers: peersUnproven, GameFailed: exit.Failed(c.GameExitOK), code: exitTrouble}
	if len(c.Game) > 0 {
		r.GameExitCode = &exit.Code
	}
	why, next := shortfall(outcome, c.ExpectPeers)
	if why == "" && outcome.FewestPeers > 0 {
		r.Peers = peersAgreed
	}
	failure := fmt.Sprintf("check failed: the game failed (%s).", exit)
	switch {
	case outcome.Desync:
		r.Peers, r.code, r.lines = peersDiffered, exitDifference, []string{"check failed: the games did not agree."}
		if r.GameFailed {
			r.lines[0] += fmt.Sprintf(" The game also failed (%s).", exit)
		}
		r.lines = append(r.lines, desyncLines(outcome.Status.Findings)...)
	case r.GameFailed && !outcome.Failed:
		peers := "The peers agreed as far as the game played. " + outcome.Status.Summary
		if r.Peers != peersAgreed {
			peers = "No desync was seen, but agreement is not proven: " + cmp.Or(why, "no peer was compared to the last tick.")
		}
		r.lines = []string{failure, peers, "Next: read the game's output. If that exit code is no failure, name it with --game-exit-ok."}
	case why != "":
		r.lines = []string{"check failed: " + why, "Next: " + next}
	default:
		r.Passed, r.code, r.lines = true, 0, []string{"check passed. " + outcome.Status.Summary + " Nothing more to do."}
	}
	return r
}

func desyncLines(findings []status.Finding) (lines []string) {
	for i, finding := range findings {
		// Under dev, each game has a finding of the one desync.
		same := func(other status.Finding) bool {
			return other.Match == finding.Match && other.Tick == finding.Tick && other.Bundle != ""
		}
		if finding.Game != "" && slices.ContainsFunc(findings[:i], same) {
			continue
		}
		if finding.Bundle == "" {
			lines = append(lines, fmt.Sprintf("Desync at tick %d. Next: make room for its bundle, which failed: %s", finding.Tick, finding.Error))
		} else if finding.Game != "" {
			lines = append(lines, fmt.Sprintf("As %s sees it: %s", finding.Game, finding.Headline), "Next: wsxd inspect "+finding.Bundle)
		} else {
			lines = append(lines, finding.Headline, "Next: wsxd inspect "+finding.Bundle)
		}
	}
	if len(findings) == 0 {
		return []string{"They had parted before this daemon joined or restarted. Next: read the bundle of a machine that saw it happen."}
	}
	return lines
}

// shortfall says what keeps a run without a desync from passing, if anything does but its game's exit.
func shortfall(outcome daemon.Outcome, expectPeers int) (why, next string) {
	final := outcome.Status
	switch {
	case outcome.Failed:
		return "wsxd itself failed.", "report the error above."
	case outcome.RefusedMatch != nil:
		return "the game played a match whose begin was refused.", "mend that: " + outcome.RefusedMatch.Error()
	case outcome.Matches == 0:
		return "the game sent no tick that counts. " + final.Summary,
			"make it connect to WSXD_SOCKET and send hello, begin and tick, and with rollback also confirm."
	case outcome.Unproven != "":
		return outcome.Unproven, outcome.Remedy
	case outcome.PartialMatch != "" && (outcome.Partial.Compared > 0 || outcome.FewestPeers >= expectPeers):
		next = "mend the lines that were refused, confirm ticks as they become final, and make the client wait instead of shedding."
		if outcome.Partial.Lost == 0 && !outcome.Partial.Cut {
			next = "read what wsxd says on that machine; this one lost none."
		}
		return fmt.Sprintf("in match %q, %d ticks were compared, but %s.", outcome.PartialMatch, outcome.Partial.Compared, daemon.DescribeLoss(outcome.Partial)), next
	case outcome.FewestPeers < expectPeers:
		why = fmt.Sprintf("in match %q, %d of the %d expected peers were compared to the last tick.", outcome.WeakestMatch, outcome.FewestPeers, expectPeers)
		if final.Verdict == status.NothingCompared {
			why += " " + final.Summary
		}
		return why, "see that all daemons are in one lobby and that their games play the same match to its end, or raise --linger."
	}
	return "", ""
}

// removeOldResult keeps an earlier run's file from passing for this one's. A device or a pipe stays.
func (c *runCmd) removeOldResult() {
	if info, err := os.Lstat(c.Result); err == nil && info.Mode().IsRegular() {
		_ = os.Remove(c.Result) // writeResult reports a file that cannot be replaced
	}
}

func (c *runCmd) writeResult(final *status.Status, check *checkResult) error {
	text, err := json.MarshalIndent(struct {
		*status.Status
		Check *checkResult `json:"check,omitempty"`
	}{final, check}, "", "  ")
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
