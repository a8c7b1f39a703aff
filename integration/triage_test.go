//go:build linux

package integration

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/triage"
)

// suspectsGame is the sample game behind a script, which a test can change as a fix would. Its path needs quoting.
type suspectsGame struct {
	t    *testing.T
	path string
}

// newSuspectsGame takes shell lines, in which `play` starts the game.
func newSuspectsGame(t *testing.T, lines string) suspectsGame {
	g := suspectsGame{t, filepath.Join(t.TempDir(), "it's $my game")}
	g.become(lines)
	return g
}

func (g suspectsGame) become(lines string) {
	script := "play() { exec '" + wsxdBinary(g.t) + "' sample-game \"$@\"; }\n" + lines + "\n"
	if err := os.WriteFile(g.path, []byte(script), 0o600); err != nil {
		g.t.Fatal(err)
	}
}

func (g suspectsGame) start(args ...string) *process {
	cmd := command(g.t, wsxdBinary(g.t), slices.Concat([]string{"triage", "--repeat", "2", "--dir", filepath.Dir(g.path)}, args, []string{"--", "sh", g.path})...)
	cmd.Env = append(cmd.Env, "LC_ALL=C", "TZ=UTC")
	return startProcess(g.t, cmd)
}

// triage demands a verdict, and whose state this machine reproduces unless that is "".
func (g suspectsGame) triage(verdict, reproduces string, args ...string) (r triage.Result) {
	g.t.Helper()
	p := g.start(append(args, "--json")...)
	p.mustExit(map[bool]int{false: 1}[verdict == triage.VerdictNotReproduced])
	if err := json.Unmarshal([]byte(p.stdout.String()), &r); err != nil {
		g.t.Fatal(err)
	}
	if r.Verdict != verdict || reproduces != "" && r.Reproduces != reproduces {
		g.t.Fatalf("want %s and %s, got %s", verdict, reproduces, p.stdout.String())
	}
	return r
}

// mustServeAsTest runs the command with the bug, and after a fix in another build.
func (g suspectsGame) mustServeAsTest(r triage.Result) {
	g.t.Helper()
	startProcess(g.t, command(g.t, "sh", "-c", r.Test.Command)).mustExit(map[bool]int{true: 1}[r.Test.FailsHere])
	g.become("play --build fixed")
	startProcess(g.t, command(g.t, "sh", "-c", r.Test.Command)).mustExit(0)
}

// demoBundles returns those of the odd machine and of a good one.
func demoBundles(t *testing.T, bug string) (odd, good string) {
	dir := t.TempDir()
	runWsxd(t, 0, "demo", "--bug", bug, "--dir", dir)
	paths, _ := filepath.Glob(filepath.Join(dir, "bundles", "*.zip"))
	for _, path := range paths {
		b, err := bundle.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if b.Close(); b.Report.Suspect == bundle.SuspectUs {
			odd = path
		} else {
			good = path
		}
	}
	return odd, good
}

// tiedBundles plays the sample game under two daemons, with further flags for the second.
func tiedBundles(t *testing.T, ticks string, flags ...string) (first, second string) {
	lobby, both := startLobby(t, 2), []string{"--speed", "8", "--ticks", ticks}
	lobby[0].startSampleGame(both...)
	lobby[1].startSampleGame(append(both, flags...)...)
	return lobby[0].waitBundle(), lobby[1].waitBundle()
}

func TestTriageTellsBugsApartFromEitherSide(t *testing.T) {
	t.Parallel()
	for bug, verdict := range map[string]string{
		"locale": triage.VerdictSetting, "lost-input": triage.VerdictInput, "rollback-leak": triage.VerdictRollback, "bad-load": triage.VerdictLoad,
	} {
		t.Run(bug, func(t *testing.T) {
			t.Parallel()
			odd, good := demoBundles(t, bug)
			game, fromOdd, fromGood := newSuspectsGame(t, "play --bug "+bug), triage.Theirs, triage.Ours
			if bug == "lost-input" { // it loses the input in a replay too
				fromOdd, fromGood = fromGood, fromOdd
			}
			a, b := game.triage(verdict, fromOdd, odd), game.triage(verdict, fromGood, good)
			for _, r := range []triage.Result{a, b} {
				if r.Proven == (bug == "lost-input") || !r.Test.FailsHere || (bug == "locale") != (r.Setting == "LC_ALL=sv_SE.UTF-8") {
					t.Errorf("got %+v", r)
				}
			}
			switch game.mustServeAsTest(a); bug {
			case "lost-input":
				if r := game.triage(verdict, triage.Both, odd, good, "--allow-other-build"); !r.Proven {
					t.Errorf("got %+v", r)
				}
			case "rollback-leak":
				game.become("play --bug bad-load")
				r := game.triage(triage.VerdictNotReproduced, triage.Ours, good)
				mustContain(t, strings.Join(r.Notes, "\n"), "Synctest found a fault", "Nothing ties that to this desync")
			}
		})
	}
}

func TestAGameThatLosesAnInputItselfSettlesNoTie(t *testing.T) {
	t.Parallel()
	const bug = "--bug lost-input --bug-tick 20"
	good, _ := tiedBundles(t, "40", strings.Fields(bug)...)
	mustContain(t, newSuspectsGame(t, "play "+bug).triage(triage.VerdictInput, triage.Theirs, good).Sides, "does not settle the tie")
}

func TestTriageFindsARace(t *testing.T) {
	t.Parallel()
	dir, desynced := t.TempDir(), false
	for try := 0; try < 10 && !desynced; try++ { // one match in 16 stays in sync
		desynced = startWsxd(t, "dev", "--dir", dir, "--http", "off", "--check", "--instances", "2", "--",
			wsxdBinary(t), "sample-game", "--bug", "race", "--bug-tick", "20", "--ticks", "30", "--speed", "0").wait() == 1
	}
	bundles, _ := filepath.Glob(filepath.Join(dir, "bundles", "*.zip"))
	if len(bundles) != 2 {
		t.Fatalf("bundles: %q", bundles)
	}
	game := newSuspectsGame(t, "play --bug race --bug-tick 20")
	game.triage(triage.VerdictRace, "", bundles[0], "--repeat", "30")
	game.mustServeAsTest(game.triage(triage.VerdictRace, "", bundles[1], "--repeat", "20"))
}

func TestTriageOfAJoinerLongAfterTheStart(t *testing.T) {
	t.Parallel()
	const bug = "--bug bad-load --bug-tick 700"
	lobby := startLobby(t, 2)
	lobby[0].startSampleGame("--speed", "0", "--ticks", "720")
	lobby[1].startSampleGame(append(strings.Fields(bug), "--ticks", "720")...)
	host, joiner, game := lobby[0].waitBundle(), lobby[1].waitBundle(), newSuspectsGame(t, "play "+bug)
	mustContain(t, strings.Join(game.triage(triage.VerdictLoad, triage.Theirs, joiner).Notes, "\n"), "the bundle of a player who was there from the start")
	if r := game.triage(triage.VerdictLoad, triage.Theirs, joiner, host); !r.Proven || len(r.Notes) > 0 {
		t.Errorf("got %+v", r)
	}
}

// withEnvironment copies a bundle, with other values in the peer's environment.
func withEnvironment(t *testing.T, path string, values map[string]string) string {
	entries, report := readZip(t, path), new(bundle.Report)
	if err := json.Unmarshal([]byte(entries[bundle.EntryReport]), report); err != nil {
		t.Fatal(err)
	}
	for key, value := range values {
		report.Peers[0].Environment[key] = value
	}
	text, _ := json.Marshal(report)
	entries[bundle.EntryReport] = string(text)
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range entries {
		entry, _ := archive.Create(name)
		_, _ = entry.Write([]byte(content))
	}
	archive.Close()
	path = filepath.Join(t.TempDir(), "edited.zip")
	if err := os.WriteFile(path, packed.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTriageOfATie(t *testing.T) {
	t.Parallel()
	const bug = "--bug stale-value --bug-tick 20"
	good, odd := tiedBundles(t, "40", strings.Fields(bug)...)
	run := func(name string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t) })
	}
	run("a bug that this machine lacks", func(t *testing.T) {
		game := newSuspectsGame(t, "play")
		game.mustServeAsTest(game.triage(triage.VerdictNotReproduced, triage.Theirs, odd))
		p := game.start(good, "--allow-other-build")
		p.mustExit(0)
		mustContain(t, p.stdout.String(), "Not reproduced", "makes theirs the odd one out", "the same as plain play", "Next: ")
		mustContain(t, p.stderr.String(), "trying our inputs")
	})
	run("a variable, of whose values one crashes", func(t *testing.T) {
		game := newSuspectsGame(t, `case $GPU in old) play `+bug+`;; none) echo no device; exit 3;; esac; play`)
		r := game.triage(triage.VerdictSetting, triage.Ours, good, "--vary", "GPU=none,new,old")
		failed := slices.DeleteFunc(r.Experiments, func(e triage.Experiment) bool { return e.Failed == 0 })
		if r.Setting != "GPU=old" || len(failed) != 1 || !strings.Contains(failed[0].Result, "no device") {
			t.Errorf("setting %q, failed %+v", r.Setting, failed)
		}
	})
	run("one core", func(t *testing.T) {
		if runtime.NumCPU() == 1 {
			t.Skip("this machine has one core")
		}
		game := newSuspectsGame(t, `test $(nproc) = 1 && play `+bug+`; play`)
		if r := game.triage(triage.VerdictSetting, triage.Ours, good); r.Setting != "one core" {
			t.Errorf("got %+v", r)
		}
	})
	run("a stranger's settings", func(t *testing.T) {
		edited := withEnvironment(t, good, map[string]string{"timezone": "Mars/Olympus", "locale": "C EXTRA=de", "env.EXTRA": "de"})
		game := newSuspectsGame(t, `case "$EXTRA$LC_ALL" in *de*) exit 3;; esac; test "$TZ" = Mars/Olympus && play `+bug+`; play`)
		r := game.triage(triage.VerdictSetting, triage.Ours, edited)
		text, _ := json.Marshal(r)
		mustContain(t, string(text), `"setting":"TZ=Mars/Olympus"`, "Mars/Olympus is not installed", "does not have a form")
		if slices.ContainsFunc(r.Experiments, func(e triage.Experiment) bool { return e.Failed > 0 }) {
			t.Errorf("the game was given more than a locale: %s", text)
		}
	})
	run("a game that hangs", func(t *testing.T) {
		game := newSuspectsGame(t, `sleep 600 & echo $! $$ >>"$0.pids"; wait`)
		launched := func() []string {
			text, _ := os.ReadFile(game.path + ".pids")
			return strings.Fields(string(text))
		}
		interrupted := game.start(good)
		waitFor(t, "the game", func() bool { return len(launched()) > 0 })
		if code := interrupted.interrupt(); code != 2 {
			t.Errorf("exit code %d", code)
		}
		for says, p := range map[string]*process{
			"you stopped": interrupted, "skipped: the time was up": game.start(good, "--budget", "300ms"), "1 run failed": game.start(good, "--timeout", "200ms"),
		} {
			p.mustExit(2)
			mustContain(t, p.stdout.String(), "Nothing was shown", says)
		}
		for _, pid := range launched() {
			waitFor(t, "the end of process "+pid, func() bool {
				stat, err := os.ReadFile("/proc/" + pid + "/stat")
				return err != nil || strings.Contains(string(stat), ") Z ")
			})
		}
	})
}
