//go:build linux

package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

// testGameComesFirst is part of TestWindowsUnderWine, since a Wine takes long to set up.
func (w wine) testGameComesFirst(t *testing.T) {
	const game = `C:\R&D\game.exe`
	onC := func(name string) string { return filepath.Join(w.prefix, "drive_c", name) }
	builder := clientBuilder(t)
	linkFile(t, builder.Build(t, "windows-game.exe", mingw, "-o", "OUT", "integration/testdata/windows_game.c"), onC("R&D/game.exe"))

	t.Run("two pipes stay apart and a new folder is private", func(t *testing.T) {
		p := startProcess(t, w.run(t, "--dir", `C:\private`, "--", game))
		p.mustExit(42)
		mustContain(t, p.stderr.String(), "to stderr")
		if got := p.stdout.String(); got != "to stdout\r\n" {
			t.Errorf("standard output has %q", got)
		}
		// Wine keeps an access list as a mode.
		if info, err := os.Stat(onC("private")); err != nil || info.Mode().Perm()&0o007 != 0 {
			t.Errorf("got %v, %v", info, err)
		}
	})

	for name, signal := range map[string]syscall.Signal{"stopped": syscall.SIGSTOP, "killed": syscall.SIGKILL} {
		t.Run("a game prints on while wsxd is "+name, func(t *testing.T) {
			p := startProcess(t, w.run(t, "--", game, "flood", `C:\go-`+name, `C:\done-`+name))
			waitFor(t, "the game", func() bool { return strings.Contains(p.stdout.String(), "ready") })
			_ = p.cmd.Process.Signal(signal)
			writeHubFile(t, onC("."), "go-"+name, nil)
			waitFor(t, "all of its output to be taken", func() bool { return len(w.files("done-"+name)) == 1 })
			if signal == syscall.SIGSTOP {
				_ = p.cmd.Process.Signal(syscall.SIGCONT)
				p.mustExit(0)
				if lines := strings.Count(p.stdout.String(), "\n"); lines != 10001 {
					t.Errorf("%d lines arrived", lines)
				}
			}
		})
	}

	t.Run("the address file is replaced while it is read", func(t *testing.T) {
		writeHubFile(t, onC("."), "held", []byte("old"))
		cmd := w.command(t, "wine", game, "hold", `C:\held`)
		release, _ := cmd.StdinPipe()
		defer release.Close()
		reader := startProcess(t, cmd)
		waitFor(t, "the reader", func() bool { return strings.Contains(reader.stdout.String(), "ready") })
		startProcess(t, w.run(t, "--address-file", `C:\held`, "--", game)).mustExit(42)
		text, _ := os.ReadFile(onC("held"))
		mustContain(t, string(text), "socket=tcp:")
	})

	t.Run("wsxd-play.cmd takes a path with an ampersand and keeps the exit code", func(t *testing.T) {
		writeHubFile(t, onC("kit"), "wsxd-play.cmd", bytes.ReplaceAll(deployFile(t, "launchers/wsxd-play.cmd"), []byte("\n"), []byte("\r\n")))
		play := func(path, want string) {
			line := `cmd /c ""C:\kit\wsxd-play.cmd" ` + path + `"`
			cmd := w.command(t, "wine", game, "run", line)
			// Wine's cmd does not set the first.
			cmd.Env = append(cmd.Env, "CMDCMDLINE="+line, "WSXD_TRANSPORT=game", "WSXD_HTTP=off")
			p := startProcess(t, cmd)
			p.mustExit(42)
			mustContain(t, p.stdout.String()+p.stderr.String(), want)
		}
		play(game, "starting the game without it")
		linkFile(t, w.wsxd, onC("kit/wsxd.exe"))
		play(`"`+game+`"`, "will only record")
		writeHubFile(t, onC("kit"), "wsxd.toml", []byte("name = 'from-the-file'\n"))
		play(game, "from-the-file")
	})

	t.Run("a Windows game reaches a Linux daemon, as under Proton", func(t *testing.T) {
		driver := clienttest.Run(t, w.command(t, wsxdBinary(t), "run", "--http", "off", "--dir", t.TempDir(),
			"--address-file", filepath.Join(t.TempDir(), "address"), "--", "wine", `C:\Meine Spiele\Würmer 虫.exe`))
		driver.Do("open")
		driver.Await("connected")
	})

	// The others need a console, or fail to remove their folders under Wine 8.
	t.Run("the launcher's own tests pass", func(t *testing.T) {
		tests := builder.Build(t, "launch-test.exe", "env", "GOOS=windows", "GOARCH=amd64", "go", "test", "-c", "-o", "OUT", "./internal/game/launch")
		p := startProcess(t, w.command(t, "wine", tests, "-test.v", "-test.run", "Contained|Elevated|Dooms|StatusCode"))
		p.mustExit(0)
		if passed := strings.Count(p.stdout.String(), "--- PASS"); passed != 4 {
			t.Errorf("%d of 4 ran", passed)
		}
	})
}
