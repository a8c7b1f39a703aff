package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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

var checkSetting = regexp.MustCompile(`(?im)^(--(check|expect-peers|result)\b|\s*(run\.)?check\s*=\s*["']?(true|yes|1))`)

// meantAsCheck looks at the raw settings: a CI job must not pass because its --check went unread.
func meantAsCheck(flags []string) bool {
	settings := strings.Join(flags, "\n") + "\ncheck=" + os.Getenv("WSXD_CHECK")
	config := os.Getenv("WSXD_CONFIG")
	for i, flag := range flags {
		if path, joined := strings.CutPrefix(flag, "--config="); joined {
			config = path
		} else if flag == "--config" && i+1 < len(flags) {
			config = flags[i+1]
		}
	}
	text, _ := readConfig(config) // a file that cannot be read has no settings
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return checkSetting.MatchString(settings + "\n" + string(text))
}

func launchFailure(err error, check bool) error {
	if check {
		return err
	}
	printError(err)
	return exitCode(launch.FailureCode(err))
}
