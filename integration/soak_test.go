package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/lab/soak"
)

func runSoak(t *testing.T, wantCode int, args ...string) (result soak.Result) {
	t.Helper()
	printed := runWsxd(t, wantCode, append([]string{"soak", "--json", "--dir", t.TempDir()}, args...)...)
	if err := json.Unmarshal([]byte(printed), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

// soakTargets waits for a soak's daemons and returns their HTTP addresses.
func soakTargets(t *testing.T, pattern string) []string {
	t.Helper()
	var groups []struct{ Targets []string }
	waitFor(t, "the soak's list of daemons", func() bool {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			return false
		}
		content, _ := os.ReadFile(paths[0])
		return json.Unmarshal(content, &groups) == nil
	})
	return groups[0].Targets
}

func TestSoakUnderLoss(t *testing.T) {
	t.Parallel()
	r := runSoak(t, 0, "--peers", "3", "--matches", "3", "--match-ticks", "400", "--speed", "10", "--impair", "loss=30%,delay=25ms")
	if r.Compared != 3*400*3*2 || r.Missed+r.FalseAlarms != 0 || r.Injected != 2 || r.FoundExact != 2 || r.Bundles != 6 || r.TimeToVerdict.Count != 6 || r.WireBytes == 0 {
		t.Errorf("got %+v", r)
	}
	page, err := os.ReadFile(r.Report)
	if err != nil {
		t.Fatal(err)
	}
	mustContain(t, string(page), "<h1>Passed</h1>", "7,200", "<polyline")
}

func TestSoakWithRestarts(t *testing.T) {
	t.Parallel()
	// The first kill takes a daemon, in the faulty match; the second a game.
	r := runSoak(t, 0, "--peers", "3", "--matches", "2", "--match-ticks", "300", "--speed", "2", "--restart-every", "1ns", "--impair", "delay=5ms")
	if r.Restarts == 0 || r.FoundExact != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestSoakWithTheUsersOwnGame(t *testing.T) {
	t.Parallel()
	// This game uses one match id every time, and would play for days.
	r := runSoak(t, 0, "--peers", "2", "--matches", "2", "--match-ticks", "200", "--speed", "10", "--impair", "", "--",
		wsxdBinary(t), "sample-game", "--ticks", "99999999", "--wait", "--speed", "{speed}", "--player", "{player}")
	if r.Compared != 2*200*2 || r.FoundExact != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestSoakAdaptsToAGameThatEndsSooner(t *testing.T) {
	t.Parallel()
	r := runSoak(t, 0, "--peers", "2", "--matches", "1", "--match-ticks", "300000", "--seed", "1", "--impair", "", "--",
		wsxdBinary(t), "sample-game", "--ticks", "40", "--speed", "0", "--rollback")
	if r.Matches != 2 || r.Compared != 2*40*2 || r.FoundExact != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestSoakFailsWhenNothingGetsThrough(t *testing.T) {
	t.Parallel()
	r := runSoak(t, 1, "--peers", "2", "--matches", "1", "--match-ticks", "100", "--speed", "0", "--impair", "loss=100%", "--settle", "1s")
	if r.Compared != 0 || r.Missed != 200 || r.Injected != 1 || r.FoundExact != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestSoakFailsWhenTheGamesDisagreeByThemselves(t *testing.T) {
	t.Parallel()
	r := runSoak(t, 1, "--peers", "2", "--matches", "1", "--match-ticks", "100", "--impair", "", "--",
		wsxdBinary(t), "sample-game", "--speed", "0", "--seed", "1{player}")
	if r.FalseAlarms != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestSoakExplainsTrouble(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"--peers must be from 2 to 32": {"--peers", "1"},
		"--speed must be":              {"--speed=-1"},
		"without sending a tick":       {"--peers", "2", "--", wsxdBinary(t), "--version"},
		"failed in match 1":            {"--peers", "2", "--", wsxdBinary(t), "sample-game", "--bug", "none-such"},
	} {
		p := startWsxd(t, append([]string{"soak", "--impair", "", "--dir", t.TempDir()}, args...)...)
		p.mustExit(2)
		mustContain(t, p.stderr.String(), want)
	}
}

func TestStatusOfASoakAndItsCleanUpAfterCtrlC(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a test cannot send Ctrl-C on Windows")
	}
	t.Parallel()
	temp := t.TempDir()
	cmd := command(t, wsxdBinary(t), "soak", "--peers", "2", "--duration", "1h", "--match-ticks", "100000", "--seed", "1", "--report", "off")
	cmd.Env = append(cmd.Env, "TMPDIR="+temp)
	p := startProcess(t, cmd)
	targets := soakTargets(t, filepath.Join(temp, "*", "targets.json"))

	watch := startWsxd(t, "status", "--watch", "--http", targets[0])
	waitFor(t, "the panel to show agreement", func() bool { return strings.Contains(watch.stdout.String(), "IN SYNC") })
	mustContain(t, watch.stdout.String(), "peer-2", "exchanging")
	addressFile, _ := filepath.Glob(filepath.Join(temp, "*", "peer-2", "address"))
	var second status.Status
	if err := json.Unmarshal([]byte(runWsxd(t, 0, "status", "--json", "--address-file", addressFile[0])), &second); err != nil || second.Name != "peer-2" {
		t.Errorf("got %q, %v", second.Name, err)
	}

	if code := p.interrupt(); code != 2 {
		t.Errorf("exit code %d", code)
	}
	mustContain(t, p.stdout.String(), "Interrupted.")
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	for _, target := range targets {
		if _, err := panel.Fetch(t.Context(), target); err == nil {
			t.Errorf("the daemon at %s still runs", target)
		}
	}
	waitFor(t, "the panel to show the loss", func() bool { return strings.Contains(watch.stdout.String(), "no daemon answers") })
	if code := watch.interrupt(); code != 0 {
		t.Errorf("status --watch: exit code %d", code)
	}
}
