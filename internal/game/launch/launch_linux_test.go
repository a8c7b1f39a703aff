package launch

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

type sidecar struct {
	*exec.Cmd
	t      *testing.T
	log    string
	stdin  io.WriteCloser
	stdout *os.File
	lines  *bufio.Reader
}

func startSidecar(t *testing.T, game ...string) *sidecar {
	t.Helper()
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	return startSidecarOn(t, read, write, game...)
}

func startSidecarOn(t *testing.T, read, write *os.File, game ...string) *sidecar {
	t.Helper()
	defer write.Close()
	s := &sidecar{t: t, log: filepath.Join(t.TempDir(), "log"), stdout: read, lines: bufio.NewReader(read)}
	s.Cmd = exec.Command(os.Args[0], append([]string{"sidecar", s.log}, game...)...)
	s.Stdout, s.Stderr, s.SysProcAttr = write, write, &syscall.SysProcAttr{Setsid: true}
	s.stdin, _ = s.StdinPipe()
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	killAll := func() { _ = syscall.Kill(-s.Process.Pid, syscall.SIGKILL) }
	watchdog := time.AfterFunc(30*time.Second, killAll)
	t.Cleanup(func() {
		watchdog.Stop()
		killAll()
		read.Close()
	})
	return s
}

func (s *sidecar) expect(want string) {
	s.t.Helper()
	if got, err := s.lines.ReadString('\n'); got != want+"\n" {
		s.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func (s *sidecar) expectExit(want int) {
	s.t.Helper()
	if err := s.Wait(); s.ProcessState.ExitCode() != want {
		s.t.Fatalf("got %v, want exit code %d", err, want)
	}
}

func TestInputOutputAndExitCode(t *testing.T) {
	s := startSidecar(t, "sh", "-c", `read -r line; echo "$line"; echo "$0" >&2; printf last; exit 3`, "å b")
	fmt.Fprintln(s.stdin, "typed")
	const want = "typed\nå b\nlast"
	if got, _ := io.ReadAll(s.lines); string(got) != want {
		t.Errorf("got %q", got)
	}
	s.expectExit(3)
	if !holds(s.log, "å b\n")() || !holds(s.log, "<cut off>")() {
		t.Error("the copy is incomplete")
	}
}

func TestExitCodesAsAShellGivesThem(t *testing.T) {
	script := filepath.Join(t.TempDir(), "my gäme")
	if err := os.WriteFile(script, []byte("exit 5\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	startSidecar(t, script).expectExit(5)
	startSidecar(t, "sh", "-c", "kill -KILL $$").expectExit(137)
	startSidecar(t, "no-such-game").expectExit(127)
	startSidecar(t, t.TempDir()).expectExit(126)
}

func TestEachSignalArrivesOnce(t *testing.T) {
	s := startSidecar(t, os.Args[0], "report-signals")
	s.expect("ready")
	await(t, "the launch is complete", holds(s.log, "started"))
	pid := s.Process.Pid
	for _, target := range []int{-pid, pid, -pid, -pid, pid} {
		_ = syscall.Kill(target, syscall.SIGINT)
		s.expect("interrupt")
		// A doubled interrupt would come before this.
		_ = syscall.Kill(pid, syscall.SIGQUIT)
		s.expect("quit")
	}
	_ = syscall.Kill(pid, syscall.SIGTERM)
	s.expect("terminated")
	s.expectExit(7)
}

func TestAProcessLeftBehindNeitherHoldsUsUpNorDies(t *testing.T) {
	dir := t.TempDir()
	s := startSidecar(t, "sh", "-c", `cd "$0"; (until [ -e go ]; do sleep .02; done; echo late; echo alive >result) & echo done; exit 4`, dir)
	if got, _ := io.ReadAll(s.lines); string(got) != "done\n" {
		t.Errorf("got %q", got)
	}
	s.expectExit(4)
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	await(t, "it has printed and lived", holds(filepath.Join(dir, "result"), "alive"))
}

func TestAChattyProcessLeftBehindDoesNotHoldUsUp(t *testing.T) {
	s := startSidecar(t, "sh", "-c", `while :; do echo chat; sleep .01; done & exit 4`)
	_, _ = io.Copy(io.Discard, s.lines)
	s.expectExit(4)
}

func TestTheGameOutlivesAKilledSidecar(t *testing.T) {
	s := startSidecar(t, "sh", "-c", `read -r line; echo "$line"; echo again`)
	await(t, "the launch is complete", holds(s.log, "started"))
	_ = s.Process.Kill()
	_, _ = s.Process.Wait()
	fmt.Fprintln(s.stdin, "still here")
	s.expect("still here")
	s.expect("again")
}

func TestAClosedOutputReachesTheGameAndSparesUs(t *testing.T) {
	s := startSidecar(t, "sh", "-c", `trap '' PIPE; while echo line; do :; done 2>/dev/null; exit 9`)
	s.expect("line")
	s.stdout.Close()
	s.expectExit(9)
}

func TestASlowReaderLosesNothing(t *testing.T) {
	const size = 100_000 // more than one pipe holds, less than two
	marker := filepath.Join(t.TempDir(), "marker")
	s := startSidecar(t, "sh", "-c", fmt.Sprintf(`head -c %d /dev/zero; echo exited >"$0"`, size), marker)
	await(t, "the game has exited", holds(marker, "exited"))
	time.Sleep(2 * quietLooks * quietLookEvery)
	if got, _ := io.ReadAll(s.lines); len(got) != size {
		t.Errorf("got %d bytes", len(got))
	}
	s.expectExit(0)
}

func TestAStalledReaderDoesNotMakeUsDeafToSignals(t *testing.T) {
	const size = 100_000 // more than one pipe holds, less than two
	marker := filepath.Join(t.TempDir(), "marker")
	s := startSidecar(t, "sh", "-c", fmt.Sprintf(`trap '' TERM; head -c %d /dev/zero; echo exited >"$0"`, size), marker)
	await(t, "the game has exited", holds(marker, "exited"))
	await(t, "the launch is complete", holds(s.log, "started"))
	_ = s.Process.Signal(syscall.SIGTERM)
	s.expectExit(0)
	if got, _ := io.ReadAll(s.lines); len(got) != size {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestTheGameStillSeesATerminal(t *testing.T) {
	screen, terminal, err := openPseudoTerminal()
	if err != nil {
		t.Skip("no pseudo-terminals here:", err)
	}
	if err := unix.IoctlSetWinsize(int(screen.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 31, Col: 97}); err != nil {
		t.Fatal(err)
	}
	s := startSidecarOn(t, screen, terminal, "sh", "-c", `[ -t 1 ] && [ -t 2 ] && stty -echo <&1 && stty size <&1; read -r line`)
	s.expect("31 97\r")
	if modes, _ := unix.IoctlGetTermios(int(screen.Fd()), unix.TCGETS); modes.Lflag&unix.ECHO != 0 {
		t.Error("the game's modes did not reach the terminal")
	}
	fmt.Fprintln(s.stdin)
	s.expectExit(0)
	if !holds(s.log, "31 97\n")() {
		t.Error("the output was not copied")
	}
}

func TestStopKillsAGameThatWillNotEnd(t *testing.T) {
	ready := filepath.Join(t.TempDir(), "ready")
	game, err := Start(Config{Args: []string{"sh", "-c", `trap '' TERM; echo ready >"$0"; exec sleep 60`, ready}, NoStdin: true})
	if err != nil {
		t.Fatal(err)
	}
	await(t, "the game is ready", holds(ready, "ready"))
	if exit := game.Stop(time.Millisecond); exit != (Exit{Code: 137, Signal: "killed"}) {
		t.Errorf("got %+v", exit)
	}
}

func TestAStoppedSidecarCostsOnlyLinesOfItsLog(t *testing.T) {
	const lines = 2_000_000 // 15 MB
	s := startSidecar(t, "sh", "-c", fmt.Sprintf(`read -r line; seq %d`, lines))
	await(t, "the launch is complete", holds(s.log, "started"))
	_ = s.Process.Signal(syscall.SIGSTOP)
	await(t, "wsxd is stopped", holds(fmt.Sprintf("/proc/%d/status", s.Process.Pid), "State:\tT"))
	fmt.Fprintln(s.stdin)
	for n := 1; n <= lines; n++ {
		if got, err := s.lines.ReadString('\n'); got != strconv.Itoa(n)+"\n" {
			t.Fatalf("line %d is %q, %v", n, got, err)
		}
	}
	_ = s.Process.Signal(syscall.SIGCONT)
	s.expectExit(0)

	// Every line is either whole in the log, or counted where it is missing.
	log, _ := os.ReadFile(s.log)
	next := 1
	for line := range strings.Lines(strings.TrimPrefix(string(log), "started\n")) {
		missing := 1
		if line != strconv.Itoa(next)+"\n" {
			if _, err := fmt.Sscanf(line, "(%d lines were left out", &missing); err != nil {
				t.Fatalf("the log has %q for line %d", line, next)
			}
		}
		next += missing
	}
	if next != lines+1 || len(log) > 3*maxBacklog || !strings.HasSuffix(string(log), fmt.Sprintln(lines)) {
		t.Errorf("the log has %d bytes, and accounts for %d lines", len(log), next-1)
	}
}
