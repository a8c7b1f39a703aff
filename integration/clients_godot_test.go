package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/testutil/clienttest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// godotGame returns the command of a project in client/godot/testdata, which runs as fast as it can.
func godotGame(t testing.TB, name string) []string {
	t.Helper()
	return append(clienttest.GodotProject(t, name), "--fixed-fps", "60")
}

// playTwice runs a game twice under wsxd dev, as the guide says.
func playTwice(t *testing.T, game []string, wantCode int, env ...string) *sidecar {
	t.Helper()
	args := append([]string{"--instances", "2", "--check", "--"}, game...)
	s := startDaemon(t, append(env, "WSXD_WAIT=1"), wsxdBinary(t), "dev", args...)
	s.mustExit(wantCode)
	mustRunCleanly(t, s.process)
	return s
}

// Godot prints a script's errors and goes on.
func mustRunCleanly(t *testing.T, p *process) {
	t.Helper()
	for _, found := range regexp.MustCompile(`.*ERROR.*\n.*`).FindAllString(p.stderr.String(), 10) {
		if !strings.Contains(found, "locale") { // it does not know "C"
			t.Errorf("Godot printed %s", found)
		}
	}
}

func onlyRecording(t *testing.T, game []string) string {
	t.Helper()
	dir := t.TempDir()
	runWsxd(t, 0, append([]string{"run", "--dir", dir, "--http", "off", "--"}, game...)...)
	recordings, _ := filepath.Glob(filepath.Join(dir, "recordings", "*.wsr"))
	if len(recordings) != 1 {
		t.Fatalf("the recordings are %q", recordings)
	}
	return recordings[0]
}

func mustReplay(t *testing.T, game []string, ticks string) (recording string) {
	t.Helper()
	recording = onlyRecording(t, game)
	p := startWsxd(t, append([]string{"replay", recording, "--"}, game...)...)
	p.mustExit(0)
	mustRunCleanly(t, p)
	mustContain(t, p.stdout.String(), ticks)
	return recording
}

func TestGodotBodiesAgreeAndReplayWithoutCode(t *testing.T) {
	t.Parallel()
	game := godotGame(t, "pile")
	s := playTwice(t, game, 0)
	mustContain(t, s.stdout.String()+s.stderr.String(), "In sync from tick 1 to 300")
	mustReplay(t, game, "300")
}

func TestGodotNamesADriftAtItsTickAndField(t *testing.T) {
	t.Parallel()
	for fault, field := range map[string]string{"heat": "heat", "push": "linear_velocity.x"} {
		entries := readZip(t, playTwice(t, godotGame(t, "pile"), 1, "FAULT="+fault).bundles()[0])
		var report bundle.Report
		if err := json.Unmarshal([]byte(entries["report.json"]), &report); err != nil || report.Tick != 50 || !report.Exact {
			t.Errorf("%s: %v, at tick %d, exact: %t", fault, err, report.Tick, report.Exact)
		}
		fields := regexp.MustCompile(`(?m)^[^#\s]\S*`).FindAllString(entries["diff.txt"], -1)
		if want := `nodes["Main/Ball#4"].` + field; len(fields) != 1 || fields[0] != want {
			t.Errorf("the fields are %q, want %s", fields, want)
		}
	}
}

func TestGodotDescribesEveryKindOfValue(t *testing.T) {
	t.Parallel()
	s := playTwice(t, godotGame(t, "values"), 1)
	mustContain(t, s.stdout.String(), "first at tick 5.", "nodes.Main.process_priority")
	mustContain(t, s.stderr.String(), `WSXD_LOCAL in res://main.gd names "misspelt"`)
	entries := readZip(t, s.bundles()[0])
	var detail bytes.Buffer
	if err := json.Compact(&detail, []byte(entries["detail-local.json"])); err != nil {
		t.Fatal(err)
	}
	mustContain(t, detail.String(),
		`"generator":{"seed":5}`,
		`"keyed":{"(0.5,1)":5,"1":2,"<Main>":17,"b":4}`,
		`"loops":[{"self":"<cycle, 1 up>"},["<cycle, 2 up>"],[]]`,
		`"numbers":[-9007199254740993,0.3333333333333333,"NaN",true,"<null>","é\u000a"]`,
		`"packed":["01ff",[0.1],[{"x":1.0,"y":2.0}]]`,
		`"references":["<Main/Node>","/root/Main/@@","<Main/Node>","<null>","<handle>","<res://main.tscn>","<Curve>"]`,
		`"shapes":[{"x":0.1,"y":2.0},{"position":{"x":1.0,"y":2.0},"size":{"x":3.0,"y":4.0}},{"x":0.0,"y":0.0,"z":0.0,"w":1.0},`,
		`"units":[{"friend":{"friend":"<same as Main.units.0>"}},"<same as Main.units.0.friend>"]`,
		`"Main/A":{},"Main/B":{},"Main/Node":{}},"local":{"Main.units.0.friend.selected":`, `"Main.instance":`)
	if strings.Contains(detail.String(), "skipped") || strings.Contains(detail.String(), "plan") {
		t.Errorf("the detail is %s", &detail)
	}
	mustContain(t, entries["diff.txt"], `watch["Main.plan"]`)
}

func TestGodotPassesNoPartOfAStateForAll(t *testing.T) {
	t.Parallel()
	s := playTwice(t, godotGame(t, "values"), 2, "FAULT=huge")
	mustContain(t, s.stderr.String(), "list large variables in WSXD_SKIP")
}

// godotGuide returns the command of the guide's game, with some of its text replaced.
func godotGuide(t *testing.T, oldNew ...string) []string {
	t.Helper()
	guide, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(t), "docs", "client-godot.md"))
	if err != nil {
		t.Fatal(err)
	}
	game := godotGame(t, "crowd")
	script := regexp.MustCompile("(?s)```gdscript\r?\n(.*?)```").FindSubmatch(guide)[1]
	if err := os.WriteFile(filepath.Join(game[2], "main.gd"), []byte(strings.NewReplacer(oldNew...).Replace(string(script))), 0o600); err != nil {
		t.Fatal(err)
	}
	return game
}

func TestGodotGuideAgreesReplaysAndRunsAlone(t *testing.T) {
	t.Parallel()
	game := godotGuide(t)
	s := playTwice(t, game, 0)
	mustContain(t, s.stdout.String()+s.stderr.String(), "In sync from tick 1 to 500")
	recording := mustReplay(t, game, "500")
	mustContain(t, runWsxd(t, 0, append([]string{"synctest", "--depth", "2", "--fresh-every", "400", recording, "--"}, game...)...), "500")
	alone := startProcess(t, command(t, game[0], game[1:]...))
	alone.mustExit(0)
	mustRunCleanly(t, alone)
}

// Only the first instance has a debugger, and so call sites.
func TestGodotCallSitesRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	game := godotGuide(t, `{"setup": setup}`, `{"setup": setup, "compare_trace": true}`,
		"\tWsxd.tick(tick)", "\tballs[0].x += int(tick == 40 and get_stack().empty())\n\tWsxd.tick(tick)")
	s := playTwice(t, append([]string{"sh", "-c", `[ $WSXD_INSTANCE = 1 ] && debug=-d; exec "$0" "$@" $debug`}, game...), 1)
	mustContain(t, s.stdout.String(), "first at tick 40.")
	mustContain(t, s.stderr.String(), "use trace.at")
	entries := readZip(t, s.bundles()[0])
	mustContain(t, entries["trace-local.jsonl"]+entries["trace-peer.jsonl"], `"main.gd:`, `"kicks"`)
	mustContain(t, entries["diff.txt"], "no comparable entry")
}

func TestGodotBreaksInItsDebugger(t *testing.T) {
	t.Parallel()
	recording := onlyRecording(t, godotGuide(t, "== 500", "== 50"))
	game := godotGuide(t, "\tWsxd.input(input)", "\trng += int(tick == 30)")
	// Godot's debugger reads its commands from the standard input.
	script := `echo c | "$0" "$@" -d`
	p := startWsxd(t, append([]string{"replay", "--break", recording, "--", "sh", "-c", script}, game...)...)
	p.mustExit(1)
	mustContain(t, p.stdout.String()+p.stderr.String(), "wsxd: stopping at the start of tick 30", "Debugger Break")
}

func TestGodotKeepsInputsExactAndMakesThePinnedPatches(t *testing.T) {
	t.Parallel()
	game := godotGame(t, "formats")
	cmd := command(t, game[0], game[1:]...)
	cmd.Env = append(cmd.Env, "PATCHES="+filepath.Join(testenv.ModuleRoot(t), "internal", "patch", "testdata", "patches.txt"))
	p := startProcess(t, cmd)
	p.mustExit(0)
	mustRunCleanly(t, p)
	if !regexp.MustCompile(`(?m)^[1-9]\d* patches`).MatchString(p.stdout.String()) {
		t.Error("no patch was checked")
	}
}

func TestGodotExplainsADaemonWithOnlyAUnixSocket(t *testing.T) {
	t.Parallel()
	game := godotGame(t, "pile")
	cmd := command(t, game[0], game[1:]...)
	cmd.Env = append(cmd.Env, "WSXD_SOCKET=unix:"+filepath.Join(t.TempDir(), "game.sock"))
	p := startProcess(t, cmd)
	p.mustExit(0)
	if count := strings.Count(p.stderr.String(), "start it with --socket tcp:127.0.0.1:0"); count != 1 {
		t.Errorf("the remedy was printed %d times", count)
	}
}

// BenchmarkGodot reports the game's time for a tick of 100 nodes with 10 numbers each.
func BenchmarkGodot(b *testing.B) {
	for _, details := range []string{"push", "pull", "none"} {
		b.Run(details, func(b *testing.B) {
			for b.Loop() {
				cmd := command(b, wsxdBinary(b), append([]string{"run", "--http", "off", "--"}, godotGame(b, "crowd")...)...)
				cmd.Env = append(cmd.Env, fmt.Sprint("DETAILS=", details))
				p := startProcess(b, cmd)
				p.mustExit(0)
				median, _ := strconv.ParseFloat(regexp.MustCompile(`microseconds: (\d+)`).FindStringSubmatch(p.stdout.String())[1], 64)
				b.ReportMetric(median, "µs/tick")
			}
		})
	}
}
