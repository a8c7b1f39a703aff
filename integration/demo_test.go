package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/lab/demo"
)

func TestDemoTellsAPersonWhatItFound(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my öutput")
	cmd := command(t, wsxdBinary(t), "demo", "--dir", dir)
	cmd.Env = append(cmd.Env, "WSXD_NO_EXCHANGE=true", "WSXD_SEED=5") // not meant for the demo's daemons
	p := startProcess(t, cmd)
	p.mustExit(0)
	bundles, _ := filepath.Glob(filepath.Join(dir, "bundles", "*.zip"))
	if len(bundles) != 3 {
		t.Fatalf("bundles: %q", bundles)
	}
	mustContain(t, p.stdout.String(), append(bundles, "tick 120", "player-3 differs", "Component   worms", "].energy ", "Next: ")...)
}

// These are the bugs for which the demo stages more than a flag on one game.
func TestDemoStagesWhatABugNeeds(t *testing.T) {
	t.Parallel()
	for bug, lead := range map[string]string{
		"lost-input":    "member left just before",
		"bad-load":      "differs from its first tick",
		"rollback-leak": "at a confirmed tick",
		"blind-spot":    "per-tick hash missed it",
	} {
		t.Run(bug, func(t *testing.T) {
			t.Parallel()
			var result demo.Result
			if err := json.Unmarshal([]byte(runWsxd(t, 0, "demo", "--json", "--bug", bug, "--dir", t.TempDir())), &result); err != nil {
				t.Fatal(err)
			}
			if len(result.Bundles) != 3 || result.Exact == (bug == "blind-spot") {
				t.Errorf("got %+v", result)
			}
			mustContain(t, strings.Join(result.Hints, "\n"), lead)
		})
	}
}

func TestDemoRefusesWhatItCannotShow(t *testing.T) {
	t.Parallel()
	for bug, want := range map[string]string{"race": "--repeat", "typo": "stale-value, float-drift", "none": "needs a bug"} {
		p := startWsxd(t, "demo", "--bug", bug)
		p.mustExit(2)
		mustContain(t, p.stderr.String(), want)
	}
}

func TestDemoLeavesNothingRunningAfterCtrlC(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/self/environ"); err != nil {
		t.Skip("finding the demo's processes needs /proc")
	}
	scratch := t.TempDir()
	cmd := command(t, wsxdBinary(t), "demo")
	cmd.Env = append(cmd.Env, "TMPDIR="+scratch)
	p := startProcess(t, cmd)
	waitFor(t, "the match", func() bool { return strings.Contains(p.stderr.String(), "Playing") })
	started := descendants(p.cmd.Process.Pid)
	if code := p.interrupt(); code != 130 || len(started) < 6 {
		t.Errorf("exit code %d, with %d processes", code, len(started))
	}
	for _, pid := range started {
		if _, err := os.Stat(filepath.Join("/proc", pid)); err == nil {
			t.Errorf("process %s is left", pid)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(scratch, "wsxd-demo*")); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}

func descendants[PID int | string](parent PID) (pids []string) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%v/task/*/children", parent))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, child := range strings.Fields(string(children)) {
			pids = append(append(pids, child), descendants(child)...)
		}
	}
	return pids
}

func TestDemoFillsAHub(t *testing.T) {
	t.Parallel()
	p := startWsxd(t, "demo", "--hub", "--json", "--dir", t.TempDir())
	waitFor(t, "the playtest", func() bool { return strings.HasSuffix(p.stdout.String(), "\n") || !p.running() })
	var playtest demo.Playtest
	if err := json.Unmarshal([]byte(p.stdout.String()), &playtest); err != nil {
		t.Fatal(err)
	}
	if playtest.Bugs != 3 || playtest.Incidents != 6 {
		t.Errorf("got %+v", playtest)
	}
	cookies, _ := cookiejar.New(nil)
	page, err := (&http.Client{Jar: cookies}).Get(playtest.LoginURL)
	if err != nil {
		t.Fatal(err)
	}
	defer page.Body.Close()
	text, _ := io.ReadAll(page.Body)
	mustContain(t, string(text), "bannerTicks", "energy")
	if code := p.interrupt(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}
