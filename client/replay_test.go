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

// startReplay has a game that offers snapshots begin a match with these flags.
func startReplay(t *testing.T, d *clienttest.Driver, flags string) *fakeDaemon {
	daemon := connect(t, d, fmt.Sprint(smallBuffer, " 0 1"))
	daemon.tell(d, welcome, replayLine)
	d.Do("begin m %s; flush", clienttest.Word(flags))
	daemon.expect("begin")
	return daemon
}

func TestHelloSaysWhatTheGameCanAndALiveGameNeverSaves(t *testing.T) {
	for snapshots, want := range []string{"[break]", "[break snapshots]"} {
		t.Run(want, func(t *testing.T) {
			eachClient(t, func(t *testing.T, d *clienttest.Driver) {
				daemon := listen(t, "tcp", "127.0.0.1:0")
				d.Do("open %s %% 0 0 %d; saves secret; begin m; tick 1 1", daemon.address, snapshots)
				equal(t, "can", fmt.Sprint(daemon.accept().Can), want)
				daemon.tell(d, saveLine, loadLine(0, []byte("x")))
				d.Do("end")
				for _, messageType := range []string{"begin", "tick", "end"} {
					daemon.expect(messageType)
				}
				daemon.thaw()
			})
		})
	}
}

func TestASaveWaitsForTheTicksBeforeIt(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := startReplay(t, d, "")
		daemon.say(strings.Join([]string{aboutTick("input", 1), aboutTick("input", 2), saveLine, aboutTick("input", 3), saveLine, ""}, "\n"))
		d.Await("input")
		d.Await("input")
		equal(t, "before the ticks", d.Ask("saves one; tick 1 1; next 0"), "none")
		d.Do("saves two; tick 2 1")
		d.Await("input")
		daemon.expect("tick")
		daemon.expect("tick")
		equal(t, "snapshot", daemon.line(), `{"type":"snapshot","tick":2,"data":"dHdv"}`)
		d.Ask("next 1") // a game that waits has dropped its input
		equal(t, "the next one's tick", daemon.expect("snapshot").Tick, 2)
		daemon.thaw()
	})
}

func TestSnapshotsOfAnySizeGoBothWays(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := startReplay(t, d, "")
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

func TestAFailedSaveOrLoadSaysWhy(t *testing.T) {
	eachClient(t, func(t *testing.T, d *clienttest.Driver) {
		daemon := startReplay(t, d, "")
		refuses := func(line, want string) {
			daemon.tell(d, line)
			if got := daemon.expect("snapshot"); !strings.Contains(got.Error, want) || got.Data != "" {
				t.Errorf("%s gives %+v, want %q", line, got, want)
			}
		}
		refuses(saveLine, "no tick")
		d.Do("tick 1 1; flush")
		daemon.expect("tick")
		refuses(saveLine, "could not save")
		refuses(loadLine(1, nil), "could not load")
		refuses(`{"type":"load","tick":1,"data":"A!=="}`, "not base64")
		d.Do("end")
		daemon.expect("end")
		refuses(saveLine, "no match")
		daemon.thaw()
	})
}

func TestAfterALoadStatesAndTracesAreThoseOfTheNewTicks(t *testing.T) {
	for _, mode := range []string{"t", "tp", "trp"} {
		t.Run(mode, func(t *testing.T) {
			eachClient(t, func(t *testing.T, d *clienttest.Driver) {
				daemon := startReplay(t, d, mode)
				evidence := func(x int) string { return fmt.Sprintf(`{"x":%d} [{"site":"s","value":%[1]d}]`, x) }
				pull := func(tick int) string {
					daemon.tell(d, aboutTick("want-detail", tick))
					m := daemon.expect("detail")
					return fmt.Sprintf("%s %s", m.Detail, m.Trace)
				}
				for round, from := range []int{3, 4, 1} { // the first is a new process's
					d.Do("enter setup; trace setup 1; input 9")
					daemon.tell(d, loadLine(from, []byte("x")))
					d.Do("flush")
					daemon.expect("log")
					for tick := from + 1; tick <= 6; tick++ {
						x := 100*round + tick
						d.Do("trace s %d; state %d; int x %[1]d; send; confirm %[2]d; flush", x, tick)
						m := daemon.expect("tick")
						if strings.Contains(mode, "r") {
							equal(t, "confirmed", daemon.expect("confirm").Tick, tick)
						}
						got := fmt.Sprintf("%s %s%s", m.Detail, m.Trace, m.Input)
						if strings.Contains(mode, "p") {
							got = pull(tick)
						}
						equal(t, fmt.Sprint("round ", round, ", tick ", tick), got, evidence(x))
					}
					if strings.Contains(mode, "p") && round == 1 {
						equal(t, "the tick that was loaded", pull(4), evidence(4))
					}
				}
				daemon.thaw()
			})
		})
	}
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
