package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/testutil/clienttest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

var clientPrograms = sync.OnceValue(func() *clienttest.Builder { return &clienttest.Builder{Dir: built.dir} })

// clientBuilder compiles into the binary's folder, which TestMain removes.
func clientBuilder(t testing.TB) *clienttest.Builder {
	wsxdBinary(t)
	return clientPrograms()
}

// guideGame compiles all the code in a language's guide as one program, and returns its command.
// "dotnet" is C# on .NET. The edits are pairs of old and new text.
func guideGame(t *testing.T, name string, edits ...string) []string {
	t.Helper()
	language := strings.Replace(name, "dotnet", "csharp", 1)
	guide, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(t), "docs", "client-"+language+".md"))
	if err != nil {
		t.Fatal(err)
	}
	var code []byte
	for _, block := range regexp.MustCompile("(?s)```"+language+"\r?\n(.*?)```").FindAllSubmatch(guide, -1) {
		code = append(code, block[1]...)
	}
	program := "guide"
	if len(edits) > 0 {
		program, code = "edited-guide", []byte(strings.NewReplacer(edits...).Replace(string(code)))
	}
	source := filepath.Join(t.TempDir(), "game."+strings.Replace(language, "csharp", "cs", 1))
	if err := os.WriteFile(source, code, 0o600); err != nil {
		t.Fatal(err)
	}
	switch builder := clientBuilder(t); name {
	case "c":
		return []string{builder.SanitizedC(t, program+"-c", source)}
	case "csharp":
		return builder.CSharp(t, program+"-csharp.exe", source)
	case "dotnet":
		return builder.CSharpOn(t, name, program, source)
	default:
		return []string{builder.Build(t, program+"-go.exe", "go", "build", "-o", "OUT", source)}
	}
}

// mustAgree waits until the daemon has compared that many ticks with each peer, and found nothing.
func mustAgree(t *testing.T, s *sidecar, ticks uint64) {
	t.Helper()
	now := s.waitStatus("all comparisons", func(now *status.Status) bool {
		return len(now.Findings) > 0 || now.Totals.Compared >= ticks*uint64(len(now.Peers))
	})
	if now.Verdict != status.InSync || now.Totals.Missed+now.Totals.BadLines > 0 {
		t.Errorf("%s; totals: %+v", now.Summary, now.Totals)
	}
}

func TestGuidesInThreeLanguagesAgreeInOneLobby(t *testing.T) {
	t.Parallel()
	var games [][]string // built first, since a daemon does not wait long for the others to play
	for _, language := range clienttest.Languages {
		games = append(games, guideGame(t, language))
	}
	daemons := startLobby(t, len(games))
	for i, game := range games {
		daemons[i].startGame(game[0], game[1:]...).mustExit(0)
	}
	for _, s := range daemons {
		mustAgree(t, s, 500)
	}
}

// Equal details from different languages must not look different.
func TestGuidesYieldABundleWithoutInventedFields(t *testing.T) {
	t.Parallel()
	c, csharp := guideGame(t, "c"), guideGame(t, "csharp")
	host := startSidecar(t, "--host", "127.0.0.1:0")
	joiner := startWsxd(t, append([]string{"run", "--http", "off", "--check", "--join", host.lobbyAddress(), "--desync-test", "200", "--"}, csharp...)...)
	host.startGame(c[0]).mustExit(0)
	joiner.mustExit(1)
	entries := readZip(t, host.waitBundle())
	mustContain(t, entries["diff.txt"], "200")
	mustContain(t, entries["detail-local.json"], `"speed"`)
	mustContain(t, entries["trace-peer.jsonl"], "game.cs:")
	if entries["detail-local.json"] != entries["detail-peer.json"] {
		t.Errorf("the details differ:\n%s\n%s", entries["detail-local.json"], entries["detail-peer.json"])
	}
}

func TestGuidesReplayARecordingAndRunAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	runWsxd(t, 0, "run", "--dir", dir, "--http", "off", "--", guideGame(t, "go")[0])
	recordings, _ := filepath.Glob(filepath.Join(dir, "recordings", "*.wsr"))
	if len(recordings) != 1 {
		t.Fatalf("the recordings are %q", recordings)
	}
	for _, language := range append([]string{"dotnet"}, clienttest.Languages...) {
		t.Run(language, func(t *testing.T) {
			game := guideGame(t, language)
			mustContain(t, runWsxd(t, 0, append([]string{"replay", recordings[0], "--"}, game...)...), "500")
			startProcess(t, command(t, game[0], game[1:]...)).mustExit(0)
		})
	}
}

func TestHeaderCompilesAsCPlusPlusInTwoFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"wsxd.cpp": "#include \"wsxd.h\"\n#define WSXD_IMPLEMENTATION\n#include \"wsxd.h\"\n#include \"wsxd.h\"\n",
		"main.cpp": `#include "wsxd.h"
			int main() {
				wsxd_options options = {};
				wsxd *w = wsxd_open(&options);
				wsxd_int(wsxd_state_begin(w, 1), "x", 1);
				return wsxd_close(w);
			}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	args := append([]string{"-std=c++11", "-Wconversion", "-o", "OUT", filepath.Join(dir, "wsxd.cpp"), filepath.Join(dir, "main.cpp")}, clienttest.StrictC...)
	startProcess(t, command(t, clientBuilder(t).Build(t, "cpp", "g++", args...))).mustExit(0)
}

func chipmunkGame(t *testing.T, name, flags string) string {
	t.Helper()
	if _, err := os.Stat("/usr/include/chipmunk/chipmunk.h"); err != nil {
		testenv.Missing(t, "libchipmunk-dev is not installed")
	}
	args := append(strings.Fields(flags), fmt.Sprintf("-DBUILD_FLAGS=%q", flags), "-o", "OUT", "client/c/examples/chipmunk.c", "-lchipmunk", "-lm")
	return clientBuilder(t).Build(t, name, "gcc", append(args, clienttest.StrictC...)...)
}

const unfusedFlags = "-O2 -ffp-contract=off"

func TestChipmunkRunsClean(t *testing.T) {
	t.Parallel()
	game, daemons := chipmunkGame(t, "chipmunk-plain", unfusedFlags), startLobby(t, 2)
	for _, p := range []*process{daemons[0].startGame(game, "100000"), daemons[1].startGame(game, "100000")} {
		p.mustExit(0)
		if !regexp.MustCompile(`100000 ticks, \d{4,} hits`).MatchString(p.stdout.String()) {
			t.Errorf("the bodies came to rest: %s", p.stdout.String())
		}
	}
	for _, s := range daemons {
		mustAgree(t, s, 100000)
	}
}

func TestChipmunkDesyncsByFusedMultiplyAdd(t *testing.T) {
	t.Parallel()
	fusedFlags := "-O2 -ffp-contract=fast"
	if cpu.X86.HasFMA {
		fusedFlags += " -mfma"
	} else if runtime.GOARCH != "arm64" {
		testenv.Missing(t, "this processor has no fused multiply-add")
	}
	games := []string{chipmunkGame(t, "chipmunk-plain", unfusedFlags), chipmunkGame(t, "chipmunk-fused", fusedFlags)}
	daemons := startLobby(t, 2)
	for i, s := range daemons {
		s.startGame(games[i]).mustExit(0)
	}
	for _, s := range daemons {
		diff := readZip(t, s.waitBundle())["diff.txt"]
		finding := s.waitStatus("the finding", func(now *status.Status) bool { return len(now.Findings) > 0 }).Findings[0]
		// The game's own arithmetic starts at tick 100, and touches only the drone's velocity.
		if !finding.Exact || finding.Tick < 100 || finding.Tick > 110 {
			t.Errorf("found %+v", finding)
		}
		mustContain(t, diff, fmt.Sprint("tick ", finding.Tick), "bodies.drone.v", "ulp", unfusedFlags, fusedFlags)
		for _, field := range regexp.MustCompile(`(?m)^[^#\s]\S*`).FindAllString(diff, -1) {
			mustContain(t, field, "bodies.drone.v")
		}
	}
}
