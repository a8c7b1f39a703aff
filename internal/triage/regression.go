package triage

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/render/term"
	"github.com/wsxd/wsxd/internal/replay"
)

// This file makes the command that serves as the regression test.

// Test is a command that exits 1 while the bug is there, and 0 without it.
type Test struct {
	// Command is Args as a shell takes them.
	Command string   `json:"command"`
	Args    []string `json:"args"`
	// FailsHere says that the experiments made it fail on this machine. Text says what it is good for.
	FailsHere bool   `json:"failsHere"`
	Text      string `json:"text"`
}

const failsUntilFixed = "This fails until the bug is fixed"

func (t *triage) regressionTest(found finding) *Test {
	test, err := t.testWithRecording(found)
	if err != nil {
		t.note("No recording was kept for the regression test: %v.", err)
	}
	if test == nil {
		test = t.testByTriage(found)
	}
	test.Command = term.ShellCommand(test.Args, runtime.GOOS)
	return test
}

// testWithRecording returns nil where no recording is known to be what a fixed game computes.
func (t *triage) testWithRecording(found finding) (*Test, error) {
	switch {
	case found.syncTest != nil:
		at := slices.IndexFunc(t.syncTests, func(s *syncTest) bool { return s.of == nil && s.verdict == found.verdict && s.differs() })
		if at < 0 {
			return nil, nil
		}
		s := t.syncTests[at]
		return t.command(s.base.condition, copyOf(s.base.recording), true, failsUntilFixed,
			"synctest", "--depth", strconv.Itoa(s.options.Depth), "--fresh-every", strconv.Itoa(s.options.FreshEvery))
	case found.alters != nil:
		return t.replayOf(found.alters.inputs, found.alters.condition, true, failsUntilFixed)
	case found.verdict == VerdictInput:
		return t.replayOf(t.other(t.suspect()), found.contrast.good.condition, false,
			"No replay can test how inputs are delivered; that takes a live match with --check. This holds the simulation to its inputs, and passes already")
	case found.verdict == VerdictSetting && t.outvoted() != nil && found.contrast.good.first.side == t.other(t.outvoted()):
		return t.replayOf(found.contrast.good.first.side, found.contrast.bad.condition, true, failsUntilFixed)
	case found.verdict == VerdictNotReproduced && t.replays[0].steady():
		here, right := t.replays[0], t.other(t.suspect())
		if here.first.side == right {
			return t.replayOf(right, here.condition, false, "This passes here; on a machine that has the bug it should fail")
		} else if t.outvoted() != nil {
			return t.replayOf(right, here.condition, true, "This fails until the game computes what the majority did")
		}
	}
	return nil, nil
}

// replayOf holds the game, under a condition, to a side that was right.
func (t *triage) replayOf(right *side, c condition, fails bool, text string) (*Test, error) {
	var write func(io.Writer) error
	if at := slices.IndexFunc(t.replays, func(e *replays) bool { return e.runs > 0 && e.first.side == right && e.inputs == c.inputs }); at >= 0 {
		write = t.upToDesync(t.replays[at].recording, right)
	} else if right.hashed {
		write = func(w io.Writer) error {
			return t.write(w, right.tape.endingIn(wsr.Tick{Tick: t.tick, State: right.state}), right.detail)
		}
	} else {
		t.note("Too few of %s hashes are known to hold the game to them. For such a test, also give that side's bundle.", right.whose())
		return nil, nil
	}
	return t.command(c, write, fails, text, "replay")
}

// upToDesync copies a run as far as it is known to be the side's.
func (t *triage) upToDesync(path string, s *side) func(io.Writer) error {
	return func(w io.Writer) error {
		run, err := compare.Open(path)
		if err != nil {
			return err
		}
		defer run.Close()
		out := newTapeWriter(w, run.Header, run.Setup)
		for tick, input := range recordedTape(run, new(wsr.Summary)).ticks {
			if tick.Tick <= t.tick {
				out.add(tick, input)
			}
		}
		return out.finish(wsr.Detail{Tick: t.tick, State: s.detail}, t.marks)
	}
}

func copyOf(path string) func(io.Writer) error {
	return func(w io.Writer) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	}
}

// command keeps the recording, and returns nil for a condition that a command line cannot set.
func (t *triage) command(c condition, write func(io.Writer) error, fails bool, text, verb string, flags ...string) (*Test, error) {
	env := c.env()
	if c.oneCore || len(env) > 0 && (runtime.GOOS == "windows" || strings.Contains(t.Program, "=")) {
		return nil, nil
	}
	path, err := t.keep(write)
	if err != nil {
		return nil, err
	}
	args := slices.Concat([]string{t.Program, verb, path}, flags, t.gameArgs())
	if len(env) > 0 {
		args = slices.Concat([]string{"env"}, env, args)
	}
	return &Test{Args: args, FailsHere: fails, Text: text + ". Keep its recording with the game's tests"}, nil
}

func (t *triage) keep(write func(io.Writer) error) (string, error) {
	const prefix = "triage-"
	dir, err := filepath.Abs(filepath.Join(t.Replay.Dir, "replays"))
	if err != nil {
		return "", err
	}
	// A failure leaves old files for the next triage to remove.
	_, _ = retain.Prune(dir, time.Now(), retain.Policy{
		MaxAge: 30 * 24 * time.Hour, MaxBytes: 1 << 30, Match: func(name string) bool { return strings.HasPrefix(name, prefix) },
	})
	path := filepath.Join(dir, fmt.Sprintf("%s%s-p%d.wsr", prefix, time.Now().UTC().Format("20060102-150405"), os.Getpid()))
	return path, retain.WriteNew(path, write)
}

// testByTriage does not depend on which result a fix settles on.
func (t *triage) testByTriage(found finding) *Test {
	args := []string{t.Program, "triage"}
	for _, b := range t.Bundles {
		path, err := filepath.Abs(b.Name)
		if err != nil {
			path = b.Name
		}
		args = append(args, path)
	}
	args = append(args, "--repeat", strconv.Itoa(t.Repeat), "--budget", "0")
	for _, v := range t.Vary {
		args = append(args, "--vary", v.String())
	}
	test := &Test{Args: append(args, t.gameArgs()...), FailsHere: found.verdict != VerdictNotReproduced, Text: "This passes here, and fails where it finds a cause"}
	if test.FailsHere {
		test.Text = failsUntilFixed + ", whichever result the fix settles on"
	}
	if found.race != nil {
		test.Text = "This fails whenever the race shows, whichever result the fix settles on; a rare one takes a larger --repeat"
	}
	return test
}

// gameArgs ends a command. A fix makes another build.
func (t *triage) gameArgs() []string {
	args := []string{"--allow-other-build"}
	for _, code := range t.Replay.GameExitOK {
		args = append(args, "--game-exit-ok="+strconv.Itoa(code))
	}
	if t.Replay.Timeout == 0 || t.Replay.Timeout > replay.DefaultTimeout { // a game that needed it will again
		args = append(args, "--timeout="+t.Replay.Timeout.String())
	}
	if t.NoInputs {
		args = append(args, "--no-inputs")
	}
	if t.Replay.Socket != "" {
		args = append(args, "--socket="+t.Replay.Socket)
	}
	if t.Replay.Web.Address != "" {
		args = append(args, "--web-socket="+t.Replay.Web.Address)
	}
	for _, origin := range t.Replay.Web.Origins {
		args = append(args, "--allow-origin="+origin)
	}
	return slices.Concat(args, []string{"--"}, t.Replay.Game)
}
