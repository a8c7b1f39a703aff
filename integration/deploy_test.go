package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func deployFile(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(t), "deploy", name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestExampleConfigsWork(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if len(startBundleHub(t, "--config", writeHubFile(t, dir, "hub.toml", deployFile(t, "config/hub.toml"))).bugs()) != 0 {
		t.Error("a new hub has bugs")
	}
	startSidecar(t, "--config", writeHubFile(t, dir, "wsxd.toml", deployFile(t, "config/wsxd.toml"))).status()
	// Any command checks every key, those that are commented out here too.
	state := writeHubFile(t, dir, "state.json", []byte("{}"))
	for _, name := range []string{"hub.toml", "wsxd.toml"} {
		all := regexp.MustCompile(`(?m)^# ([a-z-]+ = )`).ReplaceAll(deployFile(t, "config/"+name), []byte("$1"))
		runWsxd(t, 0, "diff", "--config", writeHubFile(t, dir, "all-"+name, all), state, state)
	}
}

func TestContainerSettingsAreFlags(t *testing.T) {
	t.Parallel()
	help := runWsxd(t, 0, "hub", "--help")
	for _, name := range []string{"docker/Dockerfile", "docker/compose.yaml", "systemd/wsxd-hub.service"} {
		for _, variable := range regexp.MustCompile(`WSXD_\w+`).FindAllString(string(deployFile(t, name)), -1) {
			mustContain(t, help, "($"+variable+")")
		}
	}
	config := writeHubFile(t, t.TempDir(), "prometheus.yml", deployFile(t, "docker/prometheus.yml"))
	startProcess(t, command(t, testenv.Program(t, "promtool"), "check", "config", config)).mustExit(0)
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"wsxd-hub.service", "wsxd.service"} {
		unit := strings.ReplaceAll(string(deployFile(t, "systemd/"+name)), "/usr/bin/wsxd", wsxdBinary(t))
		verify := startProcess(t, command(t, testenv.Program(t, "systemd-analyze"), "verify", "--man=no", writeHubFile(t, t.TempDir(), name, []byte(unit))))
		// An unknown key is only a warning to systemd.
		if verify.mustExit(0); strings.Contains(verify.stderr.String(), name) {
			t.Error(verify.stderr.String())
		}
	}
}

func TestLauncherKeepsTheGamesArgumentsAndExitCode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("this launcher is for Linux and macOS")
	}
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my games")
	script := writeHubFile(t, dir, "wsxd-play.sh", deployFile(t, "launchers/wsxd-play.sh"))
	writeHubFile(t, dir, "wsxd.toml", []byte("http = 'off'\nname = 'from-the-file'\n"))
	if err := os.Symlink(wsxdBinary(t), filepath.Join(dir, "wsxd")); err != nil {
		t.Fatal(err)
	}
	for game, socket := range map[string]string{"a game": "unix:", "A Game.EXE": "tcp:127.0.0.1:"} {
		launched := startProcess(t, command(t, "sh", script, "sh", "-c", `echo "$0|$WSXD_SOCKET"; exit 7`, game))
		launched.mustExit(7)
		mustContain(t, launched.stdout.String()+launched.stderr.String(), game+"|"+socket, "from-the-file")
	}
}
