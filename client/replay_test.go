package client_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/testutil/clienttest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

const (
	replayLine = `{"type":"replay","match":"m","firstTick":1,"lastTick":9}`
	saveLine   = `{"type":"save"}`
)

func loadLine(tick int, data []byte) string {
	return fmt.Sprintf(`{"type":"load","tick":%d,"data":"%s"}`, tick, base64.StdEncoding.EncodeToString(data))
}

func TestSnapshotsOfAnySizeGoBothWays(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := connect(t, d, fmt.Sprint(smallBuffer, " 0 1"))
		daemon.tell(d, welcome, replayLine)
		d.Do("begin m; flush")
		daemon.expect("begin")
		sizes := []int{1, 2, 3, 4, 5, 100_000, gamesock.MaxSnapshot, gamesock.MaxSnapshot + 1}
		if testing.Short() {
			sizes = sizes[:6]
		}
		for tick, size := range sizes {
			data := make([]byte, size)
			for i := range data {
				data[i] = byte(255 - i - i>>8)
			}
			d.Do("next -1")
			daemon.say(loadLine(tick, data) + "\n" + saveLine + strings.Repeat(" ", 100) + "\n" + `{"type":"replay-end"}` + "\n")
			equal(t, "the loaded tick", daemon.expect("log").Text, fmt.Sprint(tick))
			got := daemon.expect("snapshot")
			if fits := size <= gamesock.MaxSnapshot; got.Tick != tick || fits != (got.Data == base64.StdEncoding.EncodeToString(data)) || fits == strings.Contains(got.Error, "24 MiB") {
				t.Errorf("%d bytes come back as %d digits of tick %d, with the error %q", size, len(got.Data), got.Tick, got.Error)
			}
			equal(t, "the event after them", d.Ask("flush"), "replay-end")
		}
		daemon.thaw()
	})
}

// breakScript runs ticks 1 to 3 of a replay, each with two entries that count, and logs each step before it takes it.
func breakScript(address string) string {
	script := fmt.Sprintf("open %s %% 0 1\nnext -1\nbegin m\n", address)
	for tick := 1; tick <= 3; tick++ {
		for i, step := range []string{"next -1", "trace a 1 1", "trace b 1", "trace c 1 1", "checkpoint d 1", fmt.Sprint("tick ", tick, " 1")} {
			script += fmt.Sprintf("log %d.%d\n%s\n", tick, i, step)
		}
	}
	return script + "close\n"
}

// runToBreak runs a driver's process, and returns all that it printed and the last log line that the daemon got.
func runToBreak(t *testing.T, cmd *exec.Cmd, lines string) (output, lastLog string) {
	daemon := listen(t, "tcp", "127.0.0.1:0")
	var printed bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(breakScript(daemon.address)), &printed, &printed
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS=")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	daemon.accept()
	daemon.say(strings.Join([]string{lines, aboutTick("input", 1), aboutTick("input", 2), aboutTick("input", 3), ""}, "\n"))
	for _, m := range daemon.thaw()() {
		if m.Type == "log" {
			lastLog = m.Text
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("%v: %s", err, &printed)
	}
	return printed.String(), lastLog
}

var breaks = []struct{ members, place, step, call string }{
	{`"tick":2`, "the start of tick 2", "2.0", "wsxd_next"},
	{`"tick":1,"entry":0`, "trace entry 0 of tick 1", "1.2", "wsxd_trace_at"},
	{`"tick":2,"entry":1`, "trace entry 1 of tick 2", "2.4", "wsxd_checkpoint"},
	{`"tick":2,"entry":2`, "the end of tick 2", "2.5", "wsxd_tick"},
}

func TestWithoutADebuggerABreakIsOnlyReported(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip("this system does not tell whether there is a debugger")
	}
	for _, language := range clienttest.Languages {
		t.Run(language, func(t *testing.T) {
			for _, c := range breaks {
				output, last := runToBreak(t, builder.Command(t, language), replayLine+"\n"+`{"type":"break",`+c.members+"}")
				if strings.Count(output, "wsxd:") != 1 || !strings.Contains(output, "no debugger is attached to stop at "+c.place) || last != "3.5" {
					t.Errorf("%s: ran to step %s, and printed %s", c.members, last, output)
				}
			}
			if output, _ := runToBreak(t, builder.Command(t, language), aboutTick("break", 2)+"\n"+welcome); strings.Contains(output, "wsxd:") {
				t.Errorf("a live game printed %s", output)
			}
		})
	}
}

func TestABreakStopsUnderGDBWithTheGamesCallOnTheStack(t *testing.T) {
	t.Parallel()
	for _, language := range []string{"c", "go"} {
		t.Run(language, func(t *testing.T) {
			for _, c := range breaks {
				args := append([]string{"-nx", "-batch", "-ex", "run", "-ex", "bt 12", "-ex", "kill", "--args"}, builder.Command(t, language).Args...)
				output, last := runToBreak(t, exec.Command(testenv.Program(t, "gdb"), args...), replayLine+"\n"+`{"type":"break",`+c.members+"}")
				stack := c.call + ` .*\n#\d .* at \S*driver\.c:\d+`
				if language == "go" {
					stack = `\n#\d .* at \S*godriver\.go:\d+`
				}
				if last != c.step || !strings.Contains(output, "SIGTRAP") || !regexp.MustCompile(stack).MatchString(output) {
					t.Errorf("%s: stopped in step %s, want %s, with %s", c.members, last, c.step, output)
				}
			}
		})
	}
}
