package launch

import (
	"errors"
	"fmt"
	"io"
	"net"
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
		fmt.Printf("%q %s\n", os.Args[2:], typed)
		os.Exit(42)
	case "both":
		for range 100 {
			fmt.Println("out")
			fmt.Fprintln(os.Stderr, "err")
		}
		os.Exit(0)
	case "launcher":
		if exec.Command(os.Args[0], "stubborn", os.Args[2]).Start() != nil {
			os.Exit(1)
		}
		os.Exit(0)
	case "stubborn":
		signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM)
		if conn, err := net.Dial("tcp", os.Args[2]); err == nil {
			_, _ = io.ReadAll(conn)
		}
		os.Exit(0)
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
	if want := fmt.Sprintf("%q typed\n", args); string(got) != want || command.ProcessState.ExitCode() != 42 || !holds(log, want)() {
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

func TestTwoPipesStayApartAndOneStaysInOrder(t *testing.T) {
	for _, shared := range []bool{false, true} {
		var out, errs strings.Builder
		command := exec.Command(os.Args[0], "sidecar", filepath.Join(t.TempDir(), "log"), os.Args[0], "both")
		command.Stdout, command.Stderr = &out, &errs
		want := strings.Repeat("out\n", 100) + "|" + strings.Repeat("err\n", 100)
		if shared {
			command.Stderr, want = &out, strings.Repeat("out\nerr\n", 100)+"|"
		}
		if err := command.Run(); err != nil || out.String()+"|"+errs.String() != want {
			t.Errorf("%v: got %q and %q", err, &out, &errs)
		}
	}
}

func TestStopEndsWhatAContainedLauncherLeft(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	game, err := Start(Config{Args: []string{os.Args[0], "launcher", listener.Addr().String()}, NoStdin: true, Contained: true})
	if err != nil {
		t.Fatal(err)
	}
	child, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	game.Wait()
	game.Stop(time.Millisecond)
	_ = child.SetReadDeadline(time.Now().Add(30 * time.Second))
	if _, err := child.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the launcher's child lives on")
	}
}

func TestWhatIsASteamGame(t *testing.T) {
	t.Setenv("SteamAppId", "")
	for files, want := range map[string]bool{
		"a[1]/game.exe a[1]/steam_api64.dll":                   true,
		"game.exe game_Data/Plugins/x86_64/steam_api64.dll":    true,
		"game.exe lib64/libsteam_api.so":                       true,
		"SteamApps/common/g/game.exe":                          true,
		"not-steamapps/game.exe not-steamapps/steam-notes.txt": false,
	} {
		dir, names := t.TempDir(), strings.Fields(files)
		for _, name := range names {
			path := filepath.Join(dir, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o700)); err != nil {
				t.Fatal(err)
			}
		}
		if IsSteamGame([]string{filepath.Join(dir, names[0])}) != want {
			t.Errorf("%s: want %v", files, want)
		}
	}
}
