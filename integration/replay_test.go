package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/replay"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func followReplayGuide(t *testing.T, heading string, after func(dir, line, printed string)) (lines int) {
	return followPage(t, "replay.md", heading, after)
}

// followPage runs the shell lines under a heading of the manual, and
// holds each to the exit code and the words in its comment.
func followPage(t *testing.T, page, heading string, after func(dir, line, printed string)) (lines int) {
	return followPageIn(t, t.TempDir(), page, heading, after)
}

func followPageIn(t *testing.T, dir, page, heading string, after func(dir, line, printed string)) (lines int) {
	shell := testenv.Program(t, "sh")
	promise := regexp.MustCompile(`# exit (\d):? ?(.*)`)
	for _, block := range shellBlocks(t, page, heading) {
		for line := range strings.Lines(block) {
			cmd := command(t, shell, "-c", line)
			cmd.Dir = dir
			cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(wsxdBinary(t))+string(os.PathListSeparator)+os.Getenv("PATH"), "DEBUGINFOD_URLS=")
			p, code, words := startProcess(t, cmd), 0, ""
			if promised := promise.FindStringSubmatch(line); promised != nil {
				code, _ = strconv.Atoi(promised[1])
				words = promised[2]
			}
			p.mustExit(code)
			mustContain(t, p.stdout.String(), words)
			after(dir, line, p.stdout.String())
			lines++
		}
	}
	return lines
}

func TestReplayGuideFromABundleToTheField(t *testing.T) {
	keepUnderShort(t)
	t.Parallel()
	lines := followReplayGuide(t, "From a bundle to the field", func(dir, line, printed string) {
		if !strings.HasPrefix(line, "wsxd demo") {
			return
		}
		_, named, _ := strings.Cut(printed, "Next: wsxd inspect ")
		if err := os.Link(strings.TrimSpace(named), filepath.Join(dir, "bug.zip")); err != nil {
			t.Fatal(err)
		}
	})
	if lines != 4 {
		t.Errorf("followed %d lines", lines)
	}
}

func TestReplayGuideBesideAGoodBuild(t *testing.T) {
	t.Parallel()
	if lines := followReplayGuide(t, "Beside a good build", func(_, _, _ string) {}); lines != 3 {
		t.Errorf("followed %d lines", lines)
	}
}

func TestCIGuideGoldenRecording(t *testing.T) {
	keepUnderShort(t)
	t.Parallel()
	lines := followPage(t, "ci.md", "A golden recording", func(_, line, printed string) {
		if strings.Contains(line, "race") {
			mustContain(t, printed, "outcome 2", ".crates ")
		}
	})
	if lines != 5 {
		t.Errorf("followed %d lines", lines)
	}
}

// recordAlone plays the sample game flat out without peers, and returns its recording.
func recordAlone(t testing.TB, gameArgs ...string) string {
	dir := t.TempDir()
	runWsxd(t, 0, append([]string{"run", "--dir", dir, "--http", "off", "--", wsxdBinary(t), "sample-game", "--speed", "0"}, gameArgs...)...)
	paths, _ := filepath.Glob(filepath.Join(dir, "recordings", "*.wsr"))
	if len(paths) != 1 {
		t.Fatalf("recordings: %v", paths)
	}
	return paths[0]
}

func TestRecordingsMadeAloneAreCompared(t *testing.T) {
	t.Parallel()
	clean, rolledBack, wrong := recordAlone(t), recordAlone(t, "--rollback"), recordAlone(t, "--bug", "mod-global", "--bug-tick", "200")
	mustContain(t, runWsxd(t, 0, "inspect", clean), "A complete recording", "500, from 1 to 500", "match-end")
	mustContain(t, runWsxd(t, 0, "compare", clean, rolledBack), "agree on all 500 ticks", "Next:")
	mustContain(t, runWsxd(t, 2, "compare", clean, recordAlone(t, "--seed", "2", "--ticks", "5")), "not of the same match")

	var result compare.Result
	if err := json.Unmarshal([]byte(runWsxd(t, 1, "compare", "--json", clean, wrong, rolledBack)), &result); err != nil {
		t.Fatal(err)
	}
	if d := result.Divergence; d.Tick != 200 || !d.Exact || d.Contrib != "weather" || len(d.Suspects) != 1 || d.Suspects[0] != wrong || *d.DiffTick != 256 {
		t.Errorf("%+v", d)
	}
}

func TestReplayExitCodes(t *testing.T) {
	t.Parallel()
	recording := recordAlone(t, "--rollback")
	content, err := os.ReadFile(recording)
	if err != nil {
		t.Fatal(err)
	}
	cut := filepath.Join(t.TempDir(), "cut.wsr")
	if err := os.WriteFile(cut, content[:len(content)-20], 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		file, flags, game string
		code              int
		verdict           string
		complete          bool
	}{
		{recording, "--socket tcp:127.0.0.1:0", "sample-game", 0, replay.VerdictMatch, true},
		{recording, "--dump-at 130", "sample-game --detail pull --bug nan", 1, replay.VerdictDiverged, true},
		{recording, "--dump-at 130", "sample-game --detail none", 2, replay.VerdictMatch, true},
		{recording, "", "sample-game --build 2", 2, replay.VerdictRefused, true},
		{recording, "--allow-other-build", "sample-game --build 2", 0, replay.VerdictMatch, true},
		{recording, "--run-to 7", "sample-game", 2, replay.VerdictStoppedShort, true},
		{recording, "", "--version", 2, replay.VerdictStoppedShort, true},
		{cut, "", "sample-game", 0, replay.VerdictMatch, false},
	} {
		args := append([]string{"replay", c.file, "--json"}, strings.Fields(c.flags)...)
		args = append(append(args, "--", wsxdBinary(t)), strings.Fields(c.game)...)
		var result replay.Result
		if err := json.Unmarshal([]byte(runWsxd(t, c.code, args...)), &result); err != nil || result.Verdict != c.verdict || result.RecordingComplete != c.complete {
			t.Errorf("%+v: %+v, %v", c, result, err)
		}
	}
}

func TestCtrlCEndsAReplayWithoutAPass(t *testing.T) {
	t.Parallel()
	p := startWsxd(t, "replay", recordAlone(t), "--speed", "0.25", "--dump-at", "1", "--", wsxdBinary(t), "sample-game")
	waitFor(t, "the first tick", func() bool { return strings.Contains(p.stderr.String(), "saved the state") })
	if code := p.interrupt(); code != 2 {
		t.Errorf("exit code %d", code)
	}
	mustContain(t, p.stdout.String(), "Not passed", "the replay was stopped")
}
