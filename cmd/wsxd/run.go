package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/launch"
	"github.com/wsxd/wsxd/internal/status"
	"github.com/wsxd/wsxd/internal/term"
)

const (
	// interruptedLinger is long enough to send the last ticks, and short enough for someone who pressed Ctrl-C.
	interruptedLinger = 2 * time.Second
	// interruptedDrain is for the lines of a game that has only just ended.
	interruptedDrain = 250 * time.Millisecond
	// gcPercent keeps the heap near the history's size; that holds no pointers, so collecting often is cheap.
	gcPercent = 25
)

func (c *runCmd) Run() error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// A closed log pipe must not end the daemon.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	interrupted, stop := interruptContext()
	defer stop()
	config, err := c.daemonConfig()
	var sidecar *daemon.Daemon
	if err == nil {
		sidecar, err = daemon.Start(config)
	}
	switch {
	case err != nil && len(c.Game) > 0:
		return runWithoutSidecar(c.Game, c.Check, err)
	case err != nil:
		return err
	case len(c.Game) > 0:
		return c.runAround(sidecar)
	}
	<-interrupted.Done()
	lastLines, cancel := context.WithTimeout(context.Background(), interruptedDrain)
	defer cancel()
	sidecar.Drain(lastLines)
	lingerBriefly(sidecar)
	return c.conclude(sidecar.Close(), launch.Exit{})
}

func lingerBriefly(sidecar *daemon.Daemon) {
	interrupted, stop := interruptContext()
	defer stop()
	brief, cancel := context.WithTimeout(interrupted, interruptedLinger)
	defer cancel()
	sidecar.Linger(brief)
}

func (c *runCmd) runAround(sidecar *daemon.Daemon) error {
	address := sidecar.Address()
	game, err := launch.Start(launch.Config{
		Args: c.Game, Socket: address.Socket, Token: address.Token, Secrets: []string{c.Secret, c.HubToken}, Copy: sidecar.GameOutput(),
	})
	if err != nil {
		sidecar.Close()
		return launchFailure(err, c.Check)
	}
	exit := game.Wait()
	sidecar.Log().Info("game exited", zap.Stringer("how", exit))
	interrupted, stop := interruptContext()
	defer stop()
	sidecar.Drain(interrupted)
	if exit.Interrupted {
		lingerBriefly(sidecar)
	} else {
		sidecar.Linger(interrupted)
	}
	return c.conclude(sidecar.Close(), exit)
}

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
		for _, line := range verdict {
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
		return exitDifference, lines
	case outcome.Failed:
		return exitTrouble, []string{"check failed: wsxd itself failed. Next: report the error above."}
	case exit.Code != 0:
		return exitTrouble, []string{fmt.Sprintf("check failed: the game failed (%s). Next: read its output.", exit)}
	case outcome.Matches == 0:
		return exitTrouble, []string{"check failed: the game sent no tick. Next: make it connect to WSXD_SOCKET and send hello, begin and tick."}
	case outcome.FewestPeers < expectPeers:
		return exitTrouble, []string{
			fmt.Sprintf("check failed: %d of the %d expected peers were compared to the last tick. %s", outcome.FewestPeers, expectPeers, final.Summary),
			"Next: see that all daemons are in one lobby and that their games play the same match to its end, or raise --linger.",
		}
	}
	return 0, []string{"check passed. " + final.Summary + " Nothing more to do."}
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

// printInvite keeps out of standard output when that belongs to a game or to JSON.
func (c *runCmd) printInvite(arguments string) {
	out := os.Stdout
	if len(c.Game) > 0 || c.JSON {
		out = os.Stderr
	}
	fmt.Fprintln(out, "Others join with: wsxd run", term.Safe(arguments))
}

// runWithoutSidecar lets a player play although wsxd cannot start. Under --check there would be no point.
func runWithoutSidecar(game []string, check bool, cause error) error {
	if check {
		return cause
	}
	printError(fmt.Errorf("%w; starting the game without desync checks", cause))
	exit, err := launch.RunBare(game)
	if err != nil {
		return launchFailure(err, false)
	}
	return exitCode(exit.Code)
}

// rescueLaunch handles a command line or config file that cannot be read.
func rescueLaunch(args []string, cause error) error {
	split := slices.Index(args, "--")
	if split < 0 || split == len(args)-1 || !slices.Contains(args[:split], "run") {
		return cause
	}
	check := slices.Contains(args[:split], "--check") || slices.Contains(args[:split], "--check=true") || os.Getenv("WSXD_CHECK") != ""
	return runWithoutSidecar(args[split+1:], check, cause)
}

func launchFailure(err error, check bool) error {
	if check {
		return err
	}
	printError(err)
	return exitCode(launch.FailureCode(err))
}
