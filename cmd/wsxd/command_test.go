package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestSplitCommand(t *testing.T) {
	t.Setenv("OLD", "old build")
	for command, want := range map[string]string{
		`./game -x`:                  `["./game" "-x"]`,
		`"$OLD/game" 'a $b' c\ d ""`: `["old build/game" "a $b" "c d" ""]`,
		`game *.go`:                  `["game" "*.go"]`,
		"game `other`":               "no shell runs",
		`game "${OLD:+$(other)}"`:    "no shell runs",
		`game {a,b} \{c,d}`:          `["game" "{a,b}" "{c,d}"]`,
		`$WSXD_NOT_SET/game`:         "WSXD_NOT_SET",
		`game > log`:                 "no shell runs",
		`game; other`:                "no shell runs",
		`game $(other)`:              "no shell runs",
		`game 'open`:                 "no shell runs",
		`LANG=de game`:               "begin it with env",
		` `:                          "no program",
	} {
		words, err := splitCommand(command)
		if got := fmt.Sprintf("%q %v", words, err); !strings.Contains(got, want) {
			t.Errorf("%s: %s", command, got)
		}
	}
}

func TestAMistypedBisectionBlamesNoCommit(t *testing.T) {
	for _, c := range []struct {
		variable, flag string
		skips          bool
	}{{"", "--bisect", true}, {"", "--bisect=true", true}, {"1", "--json", true}, {"1", "--bisect=false", false}, {"", "--json", false}} {
		t.Setenv("WSXD_BISECT", c.variable)
		if err := execute([]string{"replay", "x.wsr", c.flag, "--timeout", "soon"}); errors.Is(err, exitCannotTell) != c.skips {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func FuzzSplitCommand(f *testing.F) {
	f.Add(`a "b c" <(d) ${e:-f}`)
	f.Fuzz(func(t *testing.T, command string) {
		if words, err := splitCommand(command); err == nil && words[0] == "" {
			t.Errorf("%q names no program", command)
		}
	})
}
