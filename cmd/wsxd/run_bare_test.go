package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnUnreadCheckIsToldFromAPlayersMistake(t *testing.T) {
	path := filepath.Join(t.TempDir(), "wsxd.toml")
	for config, want := range map[string]bool{
		"Check = true\r\nlingr = '5s'":          true,
		"x = \n[run]\ncheck = 'yes'":            true,
		"x = \rrun.check = 1":                   true,
		"'check' = true\nlingr = 1":             true,
		"run = {lingr = 1, check = true}":       true,
		"run = {lingr = , check = true}":        true,
		"check = True":                          true,
		"check: true":                           true,
		"name = 'caf\xe9'\ncheck = true":        true,
		"c\x00h\x00e\x00c\x00k\x00=\x001\x00":   true,
		strings.Repeat("#", maxConfigBytes+100): true,

		"x = ":                 false,
		"check = false\nx = ":  false,
		"# check = true\n[run": false,
		`dir = C:\Checkers`:    false,
		"name = 'caf\xe9'":     false,
		"lingr = 1\nlog-file = [\n'check.log',\n]": false,
	} {
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := meantAsCheck([]string{"run", "--bad", "--config", path}); got != want {
			t.Errorf("%.60q: got %v", config, got)
		}
	}
	for flags, want := range map[string]bool{
		"--bad --check": true, "--Check=maybe": true, "-check": true, "--expect_peers 2": true, "--result=x": true,
		"--bad --name check": false, "--config=" + path + ".missing": false,
	} {
		if got := meantAsCheck(strings.Fields("run " + flags)); got != want {
			t.Errorf("%s: got %v", flags, got)
		}
	}
	for value, want := range map[string]bool{"1": true, "on": true, "False": false} {
		if t.Setenv("WSXD_CHECK", value); meantAsCheck([]string{"run"}) != want {
			t.Errorf("WSXD_CHECK=%s: got %v", value, !want)
		}
	}
}
