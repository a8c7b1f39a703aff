//go:build unix

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/replay"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// desk is a folder in which client/c/examples/dice.c is built and replayed.
type desk struct {
	t   *testing.T
	dir string
}

func newDesk(t *testing.T) desk {
	wsxdBinary(t)
	testenv.Program(t, "gcc")
	d := desk{t, t.TempDir()}
	d.write("wsxd.h", d.source("wsxd.h"))
	d.write("dice.c", d.source("examples/dice.c"))
	return d
}

func (d desk) source(name string) string {
	text, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(d.t), "client", "c", name))
	if err != nil {
		d.t.Fatal(err)
	}
	return string(text)
}

func (d desk) write(name, text string) {
	if err := os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600); err != nil {
		d.t.Fatal(err)
	}
}

// start runs a shell line, in which `$BUILD NAME` compiles the game.
func (d desk) start(line string) *process {
	cmd := command(d.t, testenv.Program(d.t, "sh"), "-ec", line)
	cmd.Dir = d.dir
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(wsxdBinary(d.t))+string(os.PathListSeparator)+os.Getenv("PATH"),
		"BUILD=gcc -g dice.c -o", "GIT_CONFIG_GLOBAL="+os.DevNull, "DEBUGINFOD_URLS=", "LC_ALL=C")
	return startProcess(d.t, cmd)
}

func (d desk) run(code int, line string) string {
	d.t.Helper()
	p := d.start(line)
	p.mustExit(code)
	return p.stdout.String() + p.stderr.String()
}

// configure edits the game into another revision. Its bug is the roll in the assert, which moves the lines below it too.
func (d desk) configure(build string, bug, hashVersion int) {
	text := d.source("examples/dice.c")
	replace := func(old, edited string) {
		mustContain(d.t, text, old)
		text = strings.Replace(text, old, edited, 1)
	}
	const send = "wsxd_state_send(s);"
	replace(`.build = "1.0"`, fmt.Sprintf(".build = %q", build))
	replace(".hash_version = 1", fmt.Sprint(".hash_version = ", hashVersion))
	if hashVersion > 1 {
		replace(send, `wsxd_uint(s, "round", tick / 10); `+send)
	}
	replace(send, fmt.Sprintf(`wsxd_watch(s); wsxd_uint(s, "fuse", %d && tick >= 60); wsxd_pop(s); `, bug)+send)
	if bug == 0 {
		text = regexp.MustCompile(`.*assert\(.*\n`).ReplaceAllString(text, "")
	}
	d.write("dice.c", text)
}

func (d desk) record(file, flags string) {
	d.run(0, "wsxd run --dir made --http off "+flags+" -- ./good; mv made/recordings/*.wsr "+file)
}

func TestGitBisectPassesOverALaterHashVersion(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	testenv.Program(t, "git")
	testenv.Program(t, "make")
	// Each commit is compiled once for all three searches.
	d.write("Makefile", "built := game-$(shell git rev-parse HEAD)\nall: $(built)\n\tln -sf $< game\n$(built):\n\t$(BUILD) $@\n")
	d.run(0, "git init -q; git config user.name dev; git config user.email dev@example.com")
	// git tries the middle first, which has the new hash version.
	for i, c := range []struct{ bug, hashVersion int }{{0, 1}, {0, 1}, {1, 1}, {1, 1}, {1, 2}, {1, 2}, {1, 2}, {1, 2}, {1, 2}} {
		d.configure(fmt.Sprint("r", i), c.bug, c.hashVersion)
		if d.run(0, fmt.Sprintf("git add dice.c; git commit -qm change-%d", i)); i == 0 {
			d.run(0, "git tag v1.0; $BUILD good")
		}
	}
	d.record("hashes.wsr", "")
	d.record("golden.wsr", "--record-states")
	for flags, how := range map[string]string{
		"hashes.wsr":                    "The states of the game and the recording differ at tick 256",
		"golden.wsr":                    "The states of the game and the recording differ first at tick 211",
		"hashes.wsr --reference ./good": "compared by their states",
	} {
		recipe := strings.Replace(shellBlocks(t, "ci.md", "Bisecting")[0], "golden.wsr", flags, 1)
		printed := d.run(0, recipe+"git log -1 --format='blamed %s' bisect/bad; git bisect reset")
		mustContain(t, printed, "is the first bad commit", "blamed change-2", how)
	}
	d.configure("mended", 0, 2)
	d.run(0, "$BUILD mended; wsxd replay --bisect golden.wsr -- ./mended")
	for _, line := range []string{"hashes.wsr -- ./mended", "hashes.wsr -- ./unbuilt", "hashes.wsr -- true", "missing.wsr -- ./good", "hashes.wsr --no-such-flag -- ./good"} {
		d.run(125, "wsxd replay --bisect "+line)
	}
}

func TestDeskGuideTracksDownBothMistakes(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	testenv.Program(t, "clang")
	testenv.Program(t, "gdb")
	if runtime.GOARCH != "amd64" {
		t.Skip("elsewhere gcc may evaluate arguments as clang does")
	}
	// firstLead follows a section, and returns the first lead of the bundle that its last command names.
	firstLead := func(heading string) analysis.Lead {
		var last string
		followPageIn(t, d.dir, "desk.md", heading, func(_, _, printed string) { last = printed })
		path := regexp.MustCompile(`(?m)^  bundle +(.*)`).FindStringSubmatch(last)
		if path == nil {
			t.Fatalf("no bundle in:\n%s", last)
		}
		var report bundle.Report
		if err := json.Unmarshal([]byte(readZip(t, path[1])["report.json"]), &report); err != nil || len(report.Leads) == 0 {
			t.Fatalf("no lead in %s: %v", path[1], err)
		}
		return report.Leads[0]
	}

	lead := firstLead("Debug against Release")
	mustContain(t, fmt.Sprintln(lead.Kind, lead.Confidence, lead.Text), "random-draws likely", "dice.c:29", "in an assert", "cc.asserts")
	mustContain(t, strings.Split(d.source("examples/dice.c"), "\n")[29-1], "assert(roll(6) <= 6)")

	lead = firstLead("gcc against clang")
	mustContain(t, fmt.Sprintln(lead.Kind, lead.Confidence, lead.Text, lead.Next), "platform likely", "gcc", "clang", "pawn.x", "pawn.y", "order of arguments")

	followPageIn(t, d.dir, "desk.md", "Stopping in a debugger", func(_, _, printed string) {
		mustContain(t, printed, "dice.c:29", "run_tick (tick=211)")
	})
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
	mustContain(t, readZip(t, filepath.Join(d.dir, "bug.zip"))["diff.txt"], "theirs is the reference", "dice.c:29")

	const gdb, faulty = " -- gdb -nx -batch -ex run ", "in pay_bonus ("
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
