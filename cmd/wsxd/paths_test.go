package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func setHome(t *testing.T) string {
	home := t.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE", "LOCALAPPDATA"} {
		t.Setenv(name, home)
	}
	return home
}

func TestExpandPath(t *testing.T) {
	home := setHome(t)
	t.Setenv("NESTED", "$HOME")
	for path, want := range map[string]string{
		"~": home, "~/a": home + "/a", `~\a`: home + "/a", "$HOME/a": home + "/a", "${HOME}a": home + "a",
		`%LOCALAPPDATA%Low\a\b`: home + "Low/a/b", `%userprofile%\a`: home + "/a", "$NESTED": "$HOME",
		"": "", "~a": "~a", "a/~/b": "a/~/b", "PROGRA~1": "PROGRA~1", "/$Recycle.Bin": "/$Recycle.Bin", "c$/100%/5%": "c$/100%/5%",
	} {
		if got, err := expandPath(path); err != nil || filepath.ToSlash(got) != filepath.ToSlash(want) {
			t.Errorf("%q gave %q, %v", path, got, err)
		}
	}
}

func TestPathsAreExpandedFromEverySource(t *testing.T) {
	home := setHome(t)
	_ = os.WriteFile(filepath.Join(home, "wsxd.toml"), []byte("log-file = ['%LOCALAPPDATA%/a.log', '%UNSET%/b.log']\nsecret = '$HOME'"), 0o600)
	t.Setenv("WSXD_DIR", "$HOME/d")
	parse := func(args ...string) (*cli, error) {
		commands := new(cli)
		parser, _ := parserFor(commands, args)
		parsed, err := parser.Parse(args)
		if err != nil {
			t.Fatal(err)
		}
		return commands, expandPaths(parsed.Flags())
	}
	got, err := parse("run", "--config=~/wsxd.toml", "--socket=unix:~/s", "--result=~/r", "--", "~/game")
	run := got.Run
	texts := append([]string{run.Dir, run.Socket, run.Result, run.Secret, run.Game[0]}, run.LogFile...)
	if want := []string{home + "/d", "unix:" + home + "/s", home + "/r", "$HOME", "~/game", home + "/a.log", "%UNSET%/b.log"}; err != nil || !slices.Equal(texts, want) {
		t.Errorf("got %q, %v", texts, err)
	}
	if got, _ := parse("hub", "--tls-key=$HOME/k"); got.Hub.Dir != home+"/d" || got.Hub.TLSKey != home+"/k" {
		t.Errorf("got %+v", got.Hub)
	}
	if _, err := parse("export", "--dir=%UNSET%/d"); err == nil || !strings.Contains(err.Error(), "--dir: %UNSET% is not set") {
		t.Errorf("got %v", err)
	}
}

func FuzzExpandPath(f *testing.F) {
	f.Add(`~\${A}%B%$C`)
	f.Fuzz(func(t *testing.T, path string) {
		if got, _ := expandPath(path); got != path && !strings.ContainsAny(path, "~$%") {
			t.Fatalf("%q became %q", path, got)
		}
	})
}
