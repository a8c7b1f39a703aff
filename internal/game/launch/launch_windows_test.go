package launch

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/windows"
)

func TestCtrlBreakReachesTheGameAndSparesUs(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	command := exec.Command(os.Args[0], "sidecar", log, os.Args[0], "report-signals", "once")
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = command.Process.Kill() }()
	await(t, "the game is ready", holds(log, "ready"))
	if err := windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(command.Process.Pid)); err != nil {
		t.Skip("there is no console:", err)
	}
	await(t, "the game has the signal", holds(log, "interrupt"))
	if err := command.Wait(); command.ProcessState.ExitCode() != 7 {
		t.Errorf("got %v", err)
	}
}

func TestACrashKeepsItsStatusCode(t *testing.T) {
	const accessViolation = 0xc0000005
	exit, err := RunBare([]string{"cmd", "/c", "exit", "-1073741819"})
	if err != nil || uint32(exit.Code) != accessViolation || exit.String() != "exit code 0xc0000005" {
		t.Errorf("got %v, %v", exit, err)
	}
}

func TestOnlyAClosedConsoleDoomsUs(t *testing.T) {
	for sent, want := range map[os.Signal]bool{os.Interrupt: false, syscall.SIGTERM: true} {
		game, signals := &Game{doomed: make(chan struct{})}, make(chan os.Signal, 1)
		signals <- sent
		game.forward(signals)()
		doomed := false
		select {
		case <-game.Doomed():
			doomed = true
		default:
		}
		if doomed != want {
			t.Errorf("after %v, doomed is %v", sent, doomed)
		}
	}
}

func TestAnElevatedGameKeepsItsExitCode(t *testing.T) {
	if !windows.GetCurrentProcessToken().IsElevated() {
		t.Skip("Windows would ask for consent")
	}
	config := Config{Args: []string{"cmd", "/c", "exit", "42"}}
	game, err := startElevated(config, os.Getenv("ComSpec"), windows.ERROR_ELEVATION_REQUIRED)
	if err != nil {
		t.Fatal(err)
	}
	if exit := game.wait(); exit.Code != 42 {
		t.Errorf("got %v", exit)
	}
	if _, err := startElevated(config, os.Getenv("ComSpec"), os.ErrNotExist); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("another cause became %v", err)
	}
}
