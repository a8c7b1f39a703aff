package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/game/launch"
)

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
func rescueLaunch(flags, game []string, cause error) error {
	if len(game) == 0 || !slices.Contains(flags, "run") {
		return cause
	}
	return runWithoutSidecar(game, meantAsCheck(flags), cause)
}

// meantAsCheck errs towards yes: a CI job must not pass because its --check went
// unread. kong stops at the first bad flag, so each is looked at alone.
func meantAsCheck(flags []string) bool {
	config := os.Getenv("WSXD_CONFIG")
	for i, flag := range flags {
		name, value, joined := strings.Cut(flag, "=")
		switch key := foldKey(name); {
		case !strings.HasPrefix(name, "-"):
		case key == "check", key == "expectpeers", key == "result":
			return true
		case key == "config" && joined:
			config = value
		case key == "config" && i+1 < len(flags):
			config = flags[i+1]
		}
	}
	return mayBeOn(os.Getenv("WSXD_CHECK")) || configMaySetCheck(config)
}

func mayBeOn(value string) bool {
	return !slices.Contains([]string{"", "false", "no", "0"}, strings.ToLower(value))
}

func configMaySetCheck(path string) bool {
	path, _ = expandPath(path)
	switch info, err := os.Stat(path); {
	case err != nil || info.IsDir():
		return errors.Is(err, fs.ErrPermission)
	case !info.Mode().IsRegular():
		return true // a pipe cannot be read again
	}
	text, err := readConfig(path)
	if err != nil {
		return true
	}
	if document, err := parseTOML(text); err == nil {
		return setsCheck(document)
	}
	// Most lines of a broken file are sound by themselves.
	for line := range strings.Lines(tidier.Replace(text)) {
		document, err := parseTOML(line)
		if equals := strings.LastIndex(line, "="); equals >= 0 {
			line = line[:equals]
		}
		if setsCheck(document) || err != nil && (strings.Contains(foldKey(line), "check") || strings.Contains(line, "\x00")) {
			return true
		}
	}
	return false
}

func setsCheck(table map[string]any) bool {
	for key, value := range table {
		if inner, _ := value.(map[string]any); setsCheck(inner) || foldKey(key) == "check" && mayBeOn(fmt.Sprint(value)) {
			return true
		}
	}
	return false
}

func launchFailure(err error, check bool) error {
	if check {
		return err
	}
	printError(err)
	launch.HoldWindow()
	return exitCode(launch.FailureCode(err))
}
