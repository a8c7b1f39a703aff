package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// runIn runs a program that must succeed in a folder, and returns what it printed.
func runIn(t *testing.T, dir string, cmd *exec.Cmd) string {
	t.Helper()
	cmd.Dir = dir
	p := startProcess(t, cmd)
	p.mustExit(0)
	return p.stdout.String()
}

func TestJSUnitTests(t *testing.T) {
	t.Parallel()
	dir := clientBuilder(t).JSPackage(t)
	files, _ := filepath.Glob(filepath.Join(dir, "test", "*.test.js"))
	cmd := command(t, testenv.Program(t, "node"), append([]string{"--test", "--test-reporter=tap"}, files...)...)
	cmd.Env = append(cmd.Env, "PATCH_VECTORS="+filepath.Join(testenv.ModuleRoot(t), "internal", "patch", "testdata", "patches.txt"))
	if report := runIn(t, dir, cmd); len(files) == 0 || !regexp.MustCompile(`# pass \d\d`).MatchString(report) {
		t.Errorf("too few tests ran:\n%s", report)
	}
}

// installJSGuide installs the packed package in an empty project, with the guide's code as game.mjs.
func installJSGuide(t *testing.T) (project string) {
	t.Helper()
	built, npm, source, project := clientBuilder(t).JSPackage(t), testenv.Program(t, "npm"), t.TempDir(), t.TempDir()
	if err := clienttest.CopyJS(built, source); err != nil { // without dist, which packing must make
		t.Fatal(err)
	}
	runIn(t, source, command(t, npm, "pack", "--offline", "--pack-destination", project))
	archives, _ := filepath.Glob(filepath.Join(project, "wsxd-*.tgz"))
	_, pages := readManual(t)
	var code string
	for _, block := range regexp.MustCompile("(?s)```js\r?\n(.*?)```").FindAllStringSubmatch(pages["docs/client-js.md"], -1) {
		code += block[1]
	}
	for name, text := range map[string]string{"package.json": "{}", "game.mjs": code, "typed.mts": typedGame} {
		if err := os.WriteFile(filepath.Join(project, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	runIn(t, project, command(t, npm, append([]string{"install", "--offline", "--no-audit", "--no-fund"}, archives...)...))
	return project
}

const typedGame = `import { open, type Client, type WsxdEvent } from "wsxd";
const wsxd: Client = await open({ game: "g", onEvent: (e: WsxdEvent) => e.type === "desync" && e.peers.length });
wsxd.begin({ id: "m", fields: { x: "float" } });
wsxd.tick(1, { x: 1 });
wsxd.tick(2, (s) => s.float("x", 1));
// @ts-expect-error: there is no such mark
wsxd.begin({ id: "m", fields: { x: "f32" } });
`

func TestJSGuideFromThePackedPackage(t *testing.T) {
	t.Parallel()
	project, node := installJSGuide(t), testenv.Program(t, "node")
	game := filepath.Join(project, "game.mjs")
	t.Run("has types", func(t *testing.T) {
		compiler := filepath.Join(clientBuilder(t).JSPackage(t), "node_modules", "typescript", "bin", "tsc")
		runIn(t, project, command(t, node, compiler, "--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "--lib", "es2022", "typed.mts"))
	})
	t.Run("runs alone", func(t *testing.T) { runIn(t, project, command(t, node, game)) })
	t.Run("agrees with C, C# and Go in one lobby", func(t *testing.T) {
		games := [][]string{{node, game}, guideGame(t, "c"), guideGame(t, "csharp"), guideGame(t, "go")}
		daemons := startLobby(t, len(games))
		for i, game := range games {
			daemons[i].startGame(game[0], game[1:]...).mustExit(0)
		}
		for _, s := range daemons {
			mustAgree(t, s, 500)
		}
	})
	t.Run("replays, saves and loads", func(t *testing.T) {
		dir := t.TempDir()
		runWsxd(t, 0, "run", "--dir", dir, "--http", "off", "--", node, game)
		recordings, _ := filepath.Glob(filepath.Join(dir, "recordings", "*.wsr"))
		if len(recordings) != 1 {
			t.Fatalf("the recordings are %q", recordings)
		}
		mustContain(t, runWsxd(t, 0, "replay", recordings[0], "--", node, game), "500")
		mustContain(t, runWsxd(t, 0, "synctest", recordings[0], "--fresh-every", "200", "--", node, game), "500")
	})
}

// playPhysics plays the Rapier game in Node and in Chromium, both through the WebSocket. The arguments are those of Chromium's side.
func playPhysics(t *testing.T, ticks int, place, nudgeAt string) *sidecar {
	t.Helper()
	run := filepath.Join(clientBuilder(t).JSPackage(t), "test", "physics", "run.js")
	script := fmt.Sprintf(`[ $WSXD_INSTANCE = 1 ] && exec "$0" --experimental-websocket "$1" node %d; exec "$0" "$1" %s %[1]d %[3]s`, ticks, place, nudgeAt)
	return startDaemon(t, []string{"CHROMIUM=" + testenv.Program(t, "chromium")}, wsxdBinary(t), "dev", "--web-socket", "127.0.0.1:0", "--check",
		"--instances", "2", "--", testenv.Program(t, "sh"), "-c", script, testenv.Program(t, "node"), run)
}

func TestJSPhysicsAgreesBetweenChromiumAndNode(t *testing.T) {
	t.Parallel()
	s := playPhysics(t, 10000, "page", "0")
	s.mustExit(0)
	mustContain(t, s.stdout.String(), "In sync from tick 1 to 10000", "page events: connected\n", "node events: connected\n")
	wiring, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(t), "client", "js", "test", "physics", "play.js"))
	if lines := len(regexp.MustCompile(`(?m)^.*(wsxd|events).*$`).FindAll(wiring, -1)); err != nil || lines > 10 {
		t.Errorf("the wiring takes %d lines (%v)", lines, err)
	}
}

func TestJSPhysicsNamesOneBitAtItsTickAndField(t *testing.T) {
	t.Parallel()
	s := playPhysics(t, 1000, "worker", "777")
	s.mustExit(1)
	mustContain(t, s.stdout.String(), "first at tick 777")
	diff := readZip(t, s.waitBundle())["diff.txt"]
	fields := regexp.MustCompile(`(?m)^[^#\s]\S*`).FindAllString(diff, -1)
	if mustContain(t, diff, "1 ulp"); strings.Join(fields, " ") != "bodies[5].spin" {
		t.Errorf("the diff is:\n%s", diff)
	}
}
