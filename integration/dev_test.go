package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
)

func startDev(t testing.TB, args ...string) *sidecar {
	t.Helper()
	return startDaemon(t, nil, wsxdBinary(t), "dev", args...)
}

// wsxdCommands returns the arguments of a block's commands.
func wsxdCommands(t *testing.T, block string) (commands [][]string) {
	t.Helper()
	for line := range strings.Lines(block) {
		words := strings.Fields(line)[1:]
		for i := range words {
			if words[i] == "wsxd" {
				words[i] = wsxdBinary(t)
			}
		}
		commands = append(commands, words)
	}
	return commands
}

func TestDevComparesTwoEditorsOnEveryPlay(t *testing.T) {
	t.Parallel()
	s := startDev(t)
	for play := 1; play <= 2; play++ {
		var editors []*process
		for _, args := range wsxdCommands(t, shellBlocks(t, "desk.md", "Two editors")[1]) {
			// The other seed would be an alarm at tick 1, if plays were mixed up.
			cmd := command(t, wsxdBinary(t), append(args, "--speed", "4", "--ticks", "1000000", "--match", "same", "--seed", fmt.Sprint(play))...)
			cmd.Env = append(cmd.Env, "WSXD_ADDRESS_FILE="+s.addressFile)
			editors = append(editors, startProcess(t, cmd))
		}
		now := s.waitStatus("both bundles", func(now *status.Status) bool { return now.Totals.Bundles >= uint64(2*play) })
		for _, finding := range now.Findings {
			if finding.Tick != 120 || !finding.Exact || len(now.Findings) != 2*play {
				t.Fatalf("the findings are %+v", now.Findings)
			}
		}
		for _, editor := range editors {
			editor.kill()
		}
	}
	if code := s.interrupt(); code != 0 {
		t.Errorf("it exited with %d", code)
	}
	mustContain(t, s.stdout.String(), `game-4 began play 2 of "same".`, "game-1 disconnected", "first at tick 120", ".energy", "  Lead (", "  Next: ", "wsxd inspect "+s.dir)
	if _, err := os.Stat(s.addressFile); err == nil {
		t.Error("the address file was left")
	}
}

func TestDevsLineForCIPasses(t *testing.T) {
	keepUnderShort(t)
	t.Parallel()
	args := wsxdCommands(t, shellBlocks(t, "ci.md", "Several copies")[0])[0]
	p := startWsxd(t, append([]string{args[0], "--http=off", "--json"}, args[1:]...)...)
	p.mustExit(0)
	mustContain(t, p.stderr.String(), "check passed. In sync from tick 1 to 500")
	var final status.Status
	printed := p.stdout.String()
	if err := json.Unmarshal([]byte(printed[strings.Index(printed, "{"):]), &final); err != nil || final.Totals.Compared != 3*500 {
		t.Errorf("%v: %s", err, printed)
	}
}

// startInstances runs a shell script three times, with the binary as $0.
func startInstances(t *testing.T, script string, flags ...string) *sidecar {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs a shell")
	}
	return startDev(t, append(flags, "--instances", "3", "--", "sh", "-c", script, wsxdBinary(t))...)
}

func TestDevNamesTheOddInstanceAndItsCause(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"push", "pull"} {
		s := startInstances(t, `[ $WSXD_INSTANCE = 2 ] && bug=extra-draw; exec "$0" sample-game --speed 0 --detail `+mode+` --bug "$bug"`, "--check")
		s.mustExit(1)
		mustContain(t, s.stdout.String(), "As game-2 sees it", "Suspect: game-2\n")
		suspects := map[string]int{}
		for _, path := range s.bundles() {
			entries := readZip(t, path)
			var report bundle.Report
			if err := json.Unmarshal([]byte(entries["report.json"]), &report); err != nil {
				t.Fatal(err)
			}
			if suspects[report.Suspect]++; report.Tick != 120 || report.Leads[0].Kind != "random-draws" && report.Leads[0].Kind != "branch" {
				t.Errorf("%s: tick %d, leads %+v", mode, report.Tick, report.Leads)
			}
			for _, name := range []string{"detail-local.json", "detail-peer.json", "detail-agreed.json", "trace-peer.jsonl", "history-peer.wsh", "match.wsr"} {
				if entries[name] == "" {
					t.Errorf("%s: a bundle lacks %s", mode, name)
				}
			}
		}
		if suspects["us"] != 1 || suspects["them"] != 2 {
			t.Errorf("%s: the suspects are %v", mode, suspects)
		}
	}
}

func TestDevsCheckNeedsProof(t *testing.T) {
	t.Parallel()
	const game = `"$0" sample-game --speed 0 --ticks 50 `
	for want, c := range map[string]struct {
		script string
		flags  []string
		code   int
	}{
		"the game failed (exit code 7)": {game + `; [ {instance} = 2 ] && exit 7; true`, nil, 2},
		"check passed":                  {game + `; exit 7`, []string{"--game-exit-ok", "7"}, 0},
		"the game failed (exit code 9)": {`[ {instance} = 2 ] && exit 9; sleep 300`, nil, 2},
		"came from game-3":              {`[ {instance} = 3 ] || ` + game, nil, 2},
		"Nothing compared":              {game + `--match m{instance}`, nil, 2},
		"sent no tick":                  {`true`, nil, 2},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			s := startInstances(t, c.script, append(c.flags, "--check")...)
			s.mustExit(c.code)
			mustContain(t, s.stderr.String(), want)
		})
	}
	runWsxd(t, 2, "dev", "--instances", "2")
	runWsxd(t, 2, "dev", "--http=off", "--check", "--", filepath.Join(t.TempDir(), "missing"))
}

func TestDevLeavesNoProcessBehind(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("reads /proc")
	}
	for _, interrupt := range []bool{false, true} {
		pids, last := filepath.Join(t.TempDir(), "pids"), "exit"
		if interrupt {
			last = "wait"
		}
		s := startInstances(t, fmt.Sprintf(`sleep 300 & echo $! >>%q; %s`, pids, last))
		var children [][]byte
		waitFor(t, "the children", func() bool {
			text, _ := os.ReadFile(pids)
			children = bytes.Fields(text)
			return len(children) == 3
		})
		if interrupt {
			s.interrupt()
		}
		s.wait()
		for _, pid := range children {
			waitFor(t, "a child's end", func() bool {
				line, _ := os.ReadFile(fmt.Sprintf("/proc/%s/cmdline", pid))
				return len(line) == 0
			})
		}
	}
}

func TestDevGamesThatFloodStallOrDieDisturbNoOther(t *testing.T) {
	t.Parallel()
	s := startDev(t, "--no-record")
	// None of these ever reads its replies.
	var flooding sync.WaitGroup
	var flooders []net.Conn
	for _, line := range []string{
		`{"type":"tick","tick":%d,"engine":1}`,
		`not JSON %d`,
		`{"type":"begin","match":"again"}` + "\n" + `{"type":"tick","tick":%d,"engine":1}`,
	} {
		network, address, _ := strings.Cut(s.address.Socket, ":")
		conn, err := net.Dial(network, address)
		if err != nil {
			t.Fatal(err)
		}
		flooders = append(flooders, conn)
		_, err = fmt.Fprintf(conn, `{"type":"hello","protocol":1,"game":"flood","token":%q}`+"\n"+`{"type":"begin","match":"flood-%d"}`+"\n", s.address.Token, len(flooders))
		flooding.Go(func() {
			for n := 1; err == nil && n < 5_000_000; n++ {
				_, err = fmt.Fprintf(conn, line+"\n", n)
			}
		})
	}
	defer flooding.Wait()
	for _, conn := range flooders {
		defer conn.Close()
	}
	s.waitStatus("a full queue of replies", func(now *status.Status) bool { return now.Totals.QueueDrops["game_not_reading"] > 0 })

	games := connectAll([]*sidecar{s, s, s, s}, `"match":"m"`)
	dying, stalled := games[2], games[3]
	dying.play(1, 20, 0)
	stalled.play(1, 20, 0)
	_, _ = stalled.conn.Write([]byte(`{"type":"tick","ti`))
	games[0].play(1, 300, 0)
	games[1].play(1, 199, 0)
	s.waitStatus("all four", func(now *status.Status) bool { return now.Totals.Compared == 199+5*20 })
	_, _ = dying.conn.Write([]byte(`{"type":"tick","ti`))
	dying.conn.Close()
	games[1].play(200, 300, 1)
	for _, game := range games[:2] {
		var desync struct {
			Tick  int
			Exact bool
		}
		if game.expect("desync", &desync); desync.Tick != 200 || !desync.Exact {
			t.Errorf("the verdict is %+v", desync)
		}
		game.expect("bundle", nil)
	}
	if now := s.status(); now.Totals.Missed > 0 || now.Totals.Desyncs != 2 {
		t.Errorf("the totals are %+v", now.Totals)
	}
	waitFor(t, "the lines of the others", func() bool { return strings.Count(s.stdout.String(), `of "m".`) >= 4 })
}
