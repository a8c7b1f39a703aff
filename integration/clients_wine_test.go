//go:build linux

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

const mingw = "x86_64-w64-mingw32-gcc"

// wine is a Windows of the test's own, with wsxd.exe in it.
type wine struct{ prefix, wsxd string }

func startWine(t *testing.T) wine {
	testenv.Program(t, "wine")
	testenv.Program(t, "wineserver")
	builder := clientBuilder(t)
	library := builder.Build(t, "bcryptprimitives.dll", mingw, "-shared", "-o", "OUT", "integration/testdata/bcryptprimitives.c", "-ladvapi32")
	w := wine{
		prefix: t.TempDir(),
		wsxd:   builder.Build(t, "wsxd-windows.exe", "env", "GOOS=windows", "GOARCH=amd64", "go", "build", "-o", "OUT", "./cmd/wsxd"),
	}
	// This ends only the processes of this prefix.
	t.Cleanup(func() {
		_ = w.command(t, "wineserver", "--kill").Run()
		_ = w.command(t, "wineserver", "--wait").Run()
	})
	startProcess(t, w.command(t, "wine", "wineboot", "--init")).mustExit(0)
	linkFile(t, library, filepath.Join(w.prefix, "drive_c", "windows", "system32", "bcryptprimitives.dll"))
	return w
}

func linkFile(t *testing.T, from, to string) {
	_ = os.Remove(to) // a newer Wine has the library
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(from, to); err != nil {
		t.Fatal(err)
	}
}

func (w wine) command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := command(t, program, args...)
	cmd.Env = append(cmd.Env, "WINEPREFIX="+w.prefix, "WINEDEBUG=-all", "LC_ALL=C.UTF-8", "DISPLAY=", "WSXD_ADDRESS_FILE=",
		"WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=")
	return cmd
}

func (w wine) run(t *testing.T, args ...string) *exec.Cmd {
	return w.command(t, "wine", append([]string{w.wsxd, "run", "--transport", "game", "--http", "off"}, args...)...)
}

func (w wine) files(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(w.prefix, "drive_c", pattern))
	return paths
}

func TestWindowsUnderWine(t *testing.T) {
	t.Parallel()
	const game, addressFile = `C:\Meine Spiele\Würmer 虫.exe`, "users/*/AppData/Local/wsxd/address"
	driver := clientBuilder(t).Build(t, "driver-windows.exe", mingw,
		append([]string{"-std=c99", "-o", "OUT", "client/testdata/driver.c", "-lws2_32"}, clienttest.StrictC...)...)
	w := startWine(t)
	linkFile(t, driver, filepath.Join(w.prefix, "drive_c", "Meine Spiele", "Würmer 虫.exe"))

	t.Run("a launched game yields a bundle", func(t *testing.T) {
		games := [2]*clienttest.Driver{clienttest.Run(t, w.run(t, "--dir", `C:\Größe 虫`, "--linger", "0s", "--", game)), clientBuilder(t).Start(t, "go")}
		games[0].Do("open")
		games[0].Await("connected")
		startSidecar(t, "--transport", "game").openClient(games[1], "0 0")
		playApart(t, games)
		bundles := w.files("Größe 虫/bundles/*.zip")
		if len(bundles) != 1 {
			t.Fatalf("the bundles are %q", bundles)
		}
		mustContain(t, readZip(t, bundles[0])["diff.txt"], "worms[0].energy 100 -> 1", "os Windows")
	})

	t.Run("a game started otherwise finds the address file", func(t *testing.T) {
		launch := clienttest.Run(t, w.run(t, "--", game))
		launch.Stats()
		if len(w.files(addressFile)) != 1 {
			t.Fatal("there is no address file")
		}
		other := clienttest.Run(t, w.command(t, "wine", game))
		other.Do("open")
		other.Await("connected")
	})

	t.Run("the Go client plays", func(t *testing.T) {
		p := startProcess(t, w.run(t, "--result", `C:\result.json`, "--", "Z:"+w.wsxd, "sample-game", "--ticks", "200", "--speed", "20"))
		p.mustExit(0)
		result, _ := os.ReadFile(filepath.Join(w.prefix, "drive_c", "result.json"))
		mustContain(t, strings.ReplaceAll(string(result), " ", ""), `"ticks":200`)
	})

	w.testGameComesFirst(t)

	t.Run("the exit code is the game's and no daemon is left", func(t *testing.T) {
		cmd := w.run(t, "--", game)
		cmd.Stdin = strings.NewReader("open\nbegin m\ntick 1 1\nflush\nexit 42\n")
		startProcess(t, cmd).mustExit(42)
		// The server ends once the last Windows process has.
		startProcess(t, w.command(t, "wineserver", "--wait")).mustExit(0)
		if left := w.files(addressFile); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
	})
}
