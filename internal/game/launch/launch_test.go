package launch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The test binary also plays wsxd, and games.
func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case "sidecar":
		log, _ := os.Create(os.Args[2])
		game, err := Start(Config{Args: os.Args[3:], Copy: log})
		if err != nil {
			os.Exit(FailureCode(err))
		}
		fmt.Fprintln(log, "started")
		os.Exit(game.Wait().Code)
	case "echo":
		typed, _ := io.ReadAll(os.Stdin)
		fmt.Printf("%q %s", os.Args[2:], typed)
		os.Exit(42)
	case "report-signals":
		signals := make(chan os.Signal, 8)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
		fmt.Println("ready")
		for s := range signals {
			if fmt.Println(s); s == syscall.SIGTERM || slices.Contains(os.Args, "once") {
				os.Exit(7)
			}
		}
	}
	os.Exit(m.Run())
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func holds(path, text string) func() bool {
	return func() bool {
		content, _ := os.ReadFile(path)
		return strings.Contains(string(content), text)
	}
}

func TestAwkwardPathsAndArguments(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "Mina spel å 虫")
	game, log := filepath.Join(dir, "my gäme.exe"), filepath.Join(t.TempDir(), "log")
	self, err := os.ReadFile(os.Args[0])
	if err != nil || os.Mkdir(dir, 0o700) != nil || os.WriteFile(game, self, 0o700) != nil {
		t.Fatal("cannot copy the test binary", err)
	}
	args := []string{"two words", `a "quote"`, `C:\ends in\`, "", "虫", "%PATH%"}
	command := exec.Command(os.Args[0], append([]string{"sidecar", log, game, "echo"}, args...)...)
	command.Stdin = strings.NewReader("typed")
	got, err := command.Output()
	if want := fmt.Sprintf("%q typed", args); string(got) != want || command.ProcessState.ExitCode() != 42 || !holds(log, want)() {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestTheGameInheritsNoSecret(t *testing.T) {
	got := environment(
		[]string{"PATH=/bin", "WSXD_SECRET=a", "wsxd_hub_token=b", "WSXD_JOIN=c", "WSXD_SOCKET_TOKEN=old", "WSXD_OTHER=x-hush-x", "WSXD_SEED=1"},
		Config{Socket: "unix:/s", Env: []string{"WSXD_REPLAY=1"}, Secrets: []string{"", "hush"}})
	if want := []string{"PATH=/bin", "WSXD_SEED=1", "WSXD_SOCKET=unix:/s", "WSXD_REPLAY=1"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
