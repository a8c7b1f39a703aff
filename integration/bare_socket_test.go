package integration

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// snippet returns the game that the manual has for a language.
func snippet(t *testing.T, language string) string {
	t.Helper()
	name := "bare-socket.md"
	if language == "python" {
		name = "first-steps.md"
	}
	page, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(t), "docs", name))
	_, rest, found := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), "```"+language+"\n")
	if !found {
		t.Fatalf("%s has no %s (%v)", name, language, err)
	}
	code, _, _ := strings.Cut(rest, "```")
	return code
}

// snippetGame builds the code, and returns its command.
func snippetGame(t *testing.T, language, code string) []string {
	t.Helper()
	dir := t.TempDir()
	source := filepath.Join(dir, "Pong."+language)
	if err := os.WriteFile(source, []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	compile := func(compiler string, args ...string) {
		if output, err := exec.Command(testenv.Program(t, compiler), append(args, source)...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", compiler, err, output)
		}
	}
	switch language {
	case "rust":
		compile("rustc", "-Dwarnings", "-o", filepath.Join(dir, "pong.exe"))
		return []string{filepath.Join(dir, "pong.exe")}
	case "java":
		compile("javac", "-Werror", "-J-XX:TieredStopAtLevel=1")
		return []string{testenv.Program(t, "java"), "-cp", dir, "Pong"}
	case "lua":
		lua := testenv.Program(t, "lua5.4")
		if exec.Command(lua, "-e", `require "socket"`).Run() != nil {
			testenv.Missing(t, "lua-socket is not installed")
		}
		return []string{lua, source}
	}
	return []string{testenv.Program(t, "python3"), source}
}

func TestFirstStepsLeadToTheBundleThatTheyShow(t *testing.T) {
	t.Parallel()
	wsxdBinary(t)
	testenv.Program(t, "python3")
	dir, last := t.TempDir(), ""
	if err := os.WriteFile(filepath.Join(dir, "pong.py"), []byte(snippet(t, "python")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, step := range []string{"3. ", "4. ", "5. "} {
		followPageIn(t, dir, "first-steps.md", step, func(_, _, printed string) { last = printed })
	}
	last = strings.ReplaceAll(last, "6 -> 7", "7 -> 6") // Either copy may begin first.
	_, pages := readManual(t)
	for line := range strings.Lines(regexp.MustCompile("(?s)```text\r?\n(.*?)```").FindStringSubmatch(pages["docs/first-steps.md"])[1]) {
		mustContain(t, last, strings.TrimRight(line, " …\r\n"))
	}
}

func TestTheGamesOnTheBareSocket(t *testing.T) {
	t.Parallel()
	for _, language := range []string{"python", "rust", "java", "lua"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			wsxdBinary(t) // skips under -short, before anything is compiled
			code := snippet(t, language)
			game := snippetGame(t, language, code)
			play := func(other ...string) (host, joiner *sidecar) {
				host = startSidecar(t, append([]string{"--check", "--host", "127.0.0.1:0", "--"}, game...)...)
				return host, startSidecar(t, append([]string{"--check", "--join", host.lobbyAddress(), "--socket", "tcp:127.0.0.1:0", "--"}, other...)...)
			}

			// Thirds agree with Python's only if all their digits are printed.
			host, joiner := play(snippetGame(t, "python", snippet(t, "python"))...)
			for _, s := range []*sidecar{host, joiner} {
				s.mustExit(0)
				mustContain(t, s.stderr.String(), "In sync with 1 of 1 peers up to tick 100")
			}

			host, joiner = play(append(game, "--cheat")...)
			for s, line := range map[*sidecar]string{host: "\nscore 6 -> 7", joiner: "\nscore 7 -> 6"} {
				s.mustExit(1)
				mustContain(t, readZip(t, s.waitBundle())["diff.txt"], "tick: 60 exactly", line)
				mustContain(t, s.stdout.String(), `"type":"welcome"`)
			}

			startProcess(t, command(t, game[0], game[1:]...)).mustExit(0)
			mustOutlastAFrozenDaemon(t, snippetGame(t, language, lastTick.ReplaceAllString(code, "200000")))
		})
	}
}

var lastTick = regexp.MustCompile(`\b10[01]\b`)

// mustOutlastAFrozenDaemon runs a game that writes more than a socket holds.
func mustOutlastAFrozenDaemon(t *testing.T, game []string) {
	t.Helper()
	frozen, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()
	cmd := command(t, game[0], game[1:]...)
	cmd.Env = append(cmd.Env, "WSXD_SOCKET=tcp:"+frozen.Addr().String())
	p := startProcess(t, cmd)
	p.mustExit(0)
	mustContain(t, p.stderr.String(), "going on without wsxd")
}
