//go:build unix

package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// launchPair runs two daemons in one lobby under --check, each around its game.
func launchPair(t *testing.T, first, second []string) (host, joiner *sidecar) {
	t.Helper()
	address := unusedAddress(t)
	host = startSidecar(t, append([]string{"--check", "--host", address, "--linger", "60s"}, first...)...)
	joiner = startSidecar(t, append([]string{"--check", "--join", address, "--linger", "60s"}, second...)...)
	return host, joiner
}

func unusedAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func sampleGameArgs(t *testing.T, args ...string) []string {
	return append([]string{"--", wsxdBinary(t), "sample-game", "--match", "m", "--seed", "1", "--speed", "0"}, args...)
}

func TestAGameInAnotherLanguageGetsItsValueNamed(t *testing.T) {
	t.Parallel()
	game := []string{"--", testenv.Program(t, "python3"), "testdata/lux_game.py", testenv.DataPath(t, "lux-states.jsonl.gz")}
	host, joiner := launchPair(t, game, append(game[:4:4], "200"))
	for s, line := range map[*sidecar]string{host: " -> 7777", joiner: "researchPoints 7777 -> "} {
		s.mustExit(1)
		path := s.waitBundle()
		entries := readZip(t, path)
		mustContain(t, path, "-t200.zip")
		mustContain(t, entries["diff.txt"], "researchPoints", line)
		mustContain(t, s.stderr.String(), "Next: wsxd inspect "+path)
	}
}

func TestCheckPassesWhenEveryTickWasCompared(t *testing.T) {
	keepUnderShort(t)
	t.Parallel()
	result := filepath.Join(t.TempDir(), "result.json")
	game := sampleGameArgs(t, "--ticks", "3000")
	host, joiner := launchPair(t, append([]string{"--result", result}, game...), game)
	host.mustExit(0)
	joiner.mustExit(0)
	text, _ := os.ReadFile(result)
	var final status.Status
	if err := json.Unmarshal(text, &final); err != nil || final.Verdict != status.InSync || final.Peers[0].Compared != final.Match.Ticks || final.Match.Ticks < 3000 {
		t.Errorf("%v: %s", err, text)
	}
}

func TestCheckFailsWithoutProof(t *testing.T) {
	t.Parallel()
	host, joiner := launchPair(t, sampleGameArgs(t, "--ticks", "300"), sampleGameArgs(t, "--ticks", "200"))
	host.mustExit(2)
	joiner.mustExit(0)
	for want, args := range map[string][]string{
		"0 of the 1 expected peers": sampleGameArgs(t, "--ticks", "10"),
		"exit code 3":               {"--", "sh", "-c", "exit 3"},
		"sent no tick":              {"--expect-peers", "0", "--", "true"},
		"--on-desync":               {"--on-desync", "pause", "--", "true"},
	} {
		p := startWsxd(t, append([]string{"run", "--check", "--http", "off"}, args...)...)
		p.mustExit(2)
		mustContain(t, p.stderr.String(), want)
	}
}

func TestALaunchedGameKeepsItsStreamsAndExitCode(t *testing.T) {
	t.Parallel()
	notAFolder := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notAFolder, []byte("x = "), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, flags := range map[string][]string{
		"alone":             nil,
		"lobby unreachable": {"--join", unusedAddress(t)},
		"no socket":         {"--socket", "unix:" + notAFolder + "/socket"},
		"unwritable folder": {"--dir", notAFolder + "/dir"},
		"unknown flag":      {"--no-such-flag"},
		"broken config":     {"--config", notAFolder},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := `cat; echo "[$WSXD_SECRET$WSXD_HUB_TOKEN]"; echo to-stderr >&2; exit 7`
			cmd := command(t, wsxdBinary(t), append(append([]string{"run", "--http", "off"}, flags...), "--", "sh", "-c", script)...)
			cmd.Env = append(cmd.Env, "WSXD_SECRET=hunter22", "WSXD_HUB_TOKEN=token-of-hub")
			cmd.Stdin = strings.NewReader("typed\n")
			p := startProcess(t, cmd)
			p.mustExit(7)
			if got := p.stdout.String(); got != "typed\n[]\n" {
				t.Errorf("standard output is %q", got)
			}
			mustContain(t, p.stderr.String(), "to-stderr\n")
		})
	}
}

func TestABrokenConfigThatAsksForACheckFails(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "ci.toml")
	if err := os.WriteFile(config, []byte("Check = true\r\nlingr = '5s'\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	runWsxd(t, 2, "run", "--config", config, "--", "true")
	runWsxd(t, 2, "run", "--check=1", "--linger", "5", "--", "true")
}

func TestAGameGetsItsArgumentsByteForByte(t *testing.T) {
	t.Parallel()
	if got := runWsxd(t, 0, "run", "--http", "off", "--", "printf", "%s|", "caf\xe9", "--", "a,b", ""); got != "caf\xe9|--|a,b||" {
		t.Errorf("got %q", got)
	}
}

func TestAChildThatHoldsTheSocketDoesNotHoldTheExit(t *testing.T) {
	t.Parallel()
	script := `exec 3<>/dev/tcp/127.0.0.1/${WSXD_SOCKET##*:}
		echo "{\"type\":\"hello\",\"protocol\":1,\"game\":\"g\",\"token\":\"$WSXD_SOCKET_TOKEN\"}" >&3
		printf '%s\n' '{"type":"begin","match":"m"}' '{"type":"tick","tick":1,"engine":1}' >&3
		cat <&3 >/dev/null 2>&1 &
		exit 5`
	printed := runWsxd(t, 5, "run", "--json", "--http", "off", "--socket", "tcp:127.0.0.1:0", "--", testenv.Program(t, "bash"), "-c", script)
	mustContain(t, printed, `"lastTick": 1`)
}

func TestASignalReachesTheLaunchedGame(t *testing.T) {
	t.Parallel()
	p := startWsxd(t, "run", "--http", "off", "--", "sh", "-c", `trap 'exit 9' TERM; echo ready; for i in $(seq 1200); do sleep 0.1; done`)
	waitFor(t, "the game", func() bool { return strings.Contains(p.stdout.String(), "ready") })
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.mustExit(9)
}

func TestAGivenSecretIsNeverShownOrStored(t *testing.T) {
	t.Parallel()
	const secret = "correct horse battery"
	all := startLobby(t, 2, "--secret", secret, "--log-level", "debug")
	stranger := startSidecar(t, "--join", all[0].lobbyAddress(), "--secret", "wrong horse battery")
	stranger.waitStatus("the refusal", func(now *status.Status) bool { return strings.Contains(now.Lobby.Error, "secret") })
	for i, s := range all {
		game := s.connect()
		game.send(`{"type":"log","text":"joining with %s"}`, secret)
		game.send(`{"type":"begin","match":"m"}`+"\n"+`{"type":"tick","tick":1,"engine":%d}`+"\n"+`{"type":"end"}`, i)
	}
	for _, s := range all {
		seen := fmt.Sprint(readZip(t, s.waitBundle()))
		now, _ := json.Marshal(s.status())
		if len(s.status().Peers) != 1 || s.interrupt() != 0 {
			t.Errorf("status: %s", now)
		}
		logs, _ := filepath.Glob(filepath.Join(s.dir, "logs", "*", "*"))
		for _, path := range logs {
			text, _ := os.ReadFile(path)
			seen += string(text)
		}
		mustContain(t, seen, "joining with")
		if seen += string(now) + s.stdout.String() + s.stderr.String(); strings.Contains(seen, "horse") {
			t.Errorf("the secret shows in:\n%s", seen)
		}
	}
}

func TestACrashInMidLineLeavesHalfAnAddressOnlyInTheOutput(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := startWsxd(t, "run", "--http", "off", "--dir", dir, "--", "sh", "-c", `printf 'whole\npeer 203.0.11'; kill -KILL $$`)
	p.mustExit(137)
	logs, _ := filepath.Glob(filepath.Join(dir, "logs", "*", "game.log"))
	kept, err := os.ReadFile(strings.Join(logs, ""))
	if p.stdout.String() != "whole\npeer 203.0.11" || string(kept) != "whole\npeer <cut off>\n" {
		t.Errorf("printed %q and kept %q, %v", p.stdout.String(), kept, err)
	}
}
