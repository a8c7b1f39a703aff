//go:build unix

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/replay"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// desk is a folder in which testdata/dice_game.c is built and replayed.
type desk struct {
	t   *testing.T
	dir string
}

func newDesk(t *testing.T) desk {
	wsxdBinary(t)
	testenv.Program(t, "gcc")
	return desk{t, t.TempDir()}
}

// start runs a shell line, in which `$BUILD NAME` compiles the game.
func (d desk) start(line string) *process {
	root := testenv.ModuleRoot(d.t)
	cmd := command(d.t, testenv.Program(d.t, "sh"), "-ec", line)
	cmd.Dir = d.dir
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(wsxdBinary(d.t))+string(os.PathListSeparator)+os.Getenv("PATH"),
		fmt.Sprintf("BUILD=gcc -g -I. -I%s/client/c %s/integration/testdata/dice_game.c -o", root, root),
		"GIT_CONFIG_GLOBAL="+os.DevNull, "DEBUGINFOD_URLS=", "LC_ALL=C")
	return startProcess(d.t, cmd)
}

func (d desk) run(code int, line string) string {
	d.t.Helper()
	p := d.start(line)
	p.mustExit(code)
	return p.stdout.String() + p.stderr.String()
}

func (d desk) configure(build string, bug, hashVersion int) {
	text := fmt.Sprintf("#define BUILD %q\n#define BUG %d\n#define HASH_VERSION %d\n", build, bug, hashVersion)
	if err := os.WriteFile(filepath.Join(d.dir, "dice_build.h"), []byte(text), 0o600); err != nil {
		d.t.Fatal(err)
	}
}

func (d desk) record(file, flags string) {
	d.run(0, "wsxd run --dir made --http off "+flags+" -- ./good; mv made/recordings/*.wsr "+file)
}

func TestGitBisectPassesOverALaterHashVersion(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	testenv.Program(t, "git")
	d.run(0, "git init -q; git config user.name dev; git config user.email dev@example.com")
	// git tries the middle first, which has the new hash version.
	for i, c := range []struct{ bug, hashVersion int }{{0, 1}, {0, 1}, {1, 1}, {1, 1}, {1, 2}, {1, 2}, {1, 2}, {1, 2}, {1, 2}} {
		d.configure(fmt.Sprint("r", i), c.bug, c.hashVersion)
		if d.run(0, fmt.Sprintf("git add dice_build.h; git commit -qm change-%d", i)); i == 0 {
			d.run(0, "git tag first; $BUILD good")
		}
	}
	d.record("hashes.wsr", "")
	d.record("states.wsr", "--record-states")
	for flags, how := range map[string]string{
		"hashes.wsr":                    "The states of the game and the recording differ at tick 256",
		"states.wsr":                    "The states of the game and the recording differ first at tick 211",
		"hashes.wsr --reference ./good": "compared by their states",
	} {
		printed := d.run(0, `git bisect start HEAD first
			git bisect run sh -c 'game=game-$(git rev-parse HEAD); test -e $game || $BUILD $game; wsxd replay `+flags+` --bisect -- ./$game'
			git log -1 --format='blamed %s' bisect/bad; git bisect reset`)
		mustContain(t, printed, "is the first bad commit", "blamed change-2", how)
	}
	d.configure("mended", 0, 2)
	d.run(0, "$BUILD mended; wsxd replay --bisect states.wsr -- ./mended")
	for _, line := range []string{"hashes.wsr -- ./mended", "hashes.wsr -- ./unbuilt", "hashes.wsr -- true", "missing.wsr -- ./good", "hashes.wsr --no-such-flag -- ./good"} {
		d.run(125, "wsxd replay --bisect "+line)
	}
}

func TestFromAReferenceToTheFaultyCallInGDB(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	testenv.Program(t, "gdb")
	testenv.Program(t, "ps")
	d.configure("release", 0, 1)
	d.run(0, "$BUILD good")
	d.configure("debug", 1, 1)
	d.run(0, "$BUILD bad")
	d.record("golden.wsr", "")

	var result replay.Result
	if err := json.Unmarshal([]byte(d.run(1, "wsxd replay golden.wsr --dir . --json --reference ./good -- ./bad 2>/dev/null")), &result); err != nil {
		t.Fatal(err)
	}
	if found := result.Divergence; found.Tick != 211 || *found.DiffTick != 211 || !strings.Contains(found.Diff.Text(), "rng") {
		t.Errorf("%+v", found)
	}
	d.run(0, "cp "+result.Divergence.Bundle+" bug.zip")
	mustContain(t, readZip(t, filepath.Join(d.dir, "bug.zip"))["diff.txt"], "theirs is the reference", "dice_game.c:101")

	const gdb, faulty = " -- gdb -nx -batch -ex run ", "in spawn_sparks ("
	// The bad build reproduces this bundle's recording, and stands for longer than the timeout.
	printed := d.run(2, "wsxd replay bug.zip --break --timeout 200ms"+gdb+"-ex 'shell sleep 0.5' -ex bt --args ./bad")
	if mustContain(t, printed, faulty, "run_tick (tick=211)"); strings.Contains(printed, "first pass") {
		t.Errorf("a needless first pass:\n%s", printed)
	}
	printed = d.run(1, "wsxd replay golden.wsr --break --reference ./good"+gdb+"-ex bt -ex continue --args ./bad")
	mustContain(t, printed, "first pass, without the debugger", "--break-at 211:2", faulty, "400 compared",
		"At tick 60, where the states first differ (this run -> the reference):\nwatch.fuse 1 -> 0")

	// Neither an interrupt nor a second run ends the replay. $PPID is gdb.
	interrupt := `-ex 'shell kill -INT $(ps -o ppid= -p $PPID); sleep 0.3' `
	printed = d.run(1, "wsxd replay golden.wsr --break-at 211:2"+gdb+interrupt+"-ex run -ex bt -ex continue --args ./bad")
	mustContain(t, printed, "started again", faulty, "400 compared")
}
