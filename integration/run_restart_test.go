package integration

import (
	"encoding/base64"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gopsutil "github.com/shirou/gopsutil/v4/process"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
)

// restart kills the daemon and starts another on its folder.
func (s *sidecar) restart(args ...string) *sidecar {
	s.t.Helper()
	s.kill()
	return s.startOnSameFolder(args...)
}

func (s *sidecar) startOnSameFolder(args ...string) *sidecar {
	s.t.Helper()
	next := startSidecar(s.t, append([]string{"--dir", s.dir}, args...)...)
	next.dir = s.dir
	return next
}

func (s *sidecar) resume(match string) *rawGame {
	game := s.connect()
	game.send(`{"type":"begin","match":%q,"resume":true}`, match)
	return game
}

// waitThrough waits until the daemon has that many peers, each compared up to a tick, and no verdict is outstanding.
func (s *sidecar) waitThrough(peers int, tick uint32) *status.Status {
	s.t.Helper()
	return s.waitStatus("all peers to be compared", func(now *status.Status) bool {
		return len(now.Peers) == peers && now.Verdict != status.Checking &&
			!slices.ContainsFunc(now.Peers, func(p status.Peer) bool { return p.LastCommonTick == nil || *p.LastCommonTick != tick })
	})
}

func TestADivergedPlayerThatRestartsIsReportedOnce(t *testing.T) {
	t.Parallel()
	for restarts, name := range []string{"the host", "a guest"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := []*sidecar{startSidecar(t, "--host", "127.0.0.1:0")}
			address := all[0].lobbyAddress()
			for range 3 {
				all = append(all, startSidecar(t, "--join", address))
			}
			waitLinked(all...)
			games, offsets := connectAll(all, `"match":"m"`), make([]int, len(all))
			play := func(from, to int) {
				for i, game := range games {
					game.play(from, to, offsets[i])
				}
				for _, s := range all {
					s.waitThrough(3, uint32(to))
				}
			}
			play(1, 39)
			offsets[restarts] = 1000
			play(40, 100)
			for _, s := range all {
				s.waitBundle()
			}

			before := all[restarts].status()
			for round := 1; round <= 3; round++ {
				all[restarts] = all[restarts].restart([]string{"--host", "--join"}[restarts], address)
				games[restarts] = all[restarts].resume("m")
				play(100*round+1, 100*round+100)
				now := all[restarts].waitStatus("the old desync", func(now *status.Status) bool {
					return now.Verdict != status.Checking && !slices.ContainsFunc(now.Peers, func(p status.Peer) bool { return p.State != "diverged" })
				})
				if now.ID == "" || now.ID != before.ID || now.Name != before.Name || now.Verdict != status.Desync || len(now.Findings) > 0 {
					t.Fatalf("%s (%s) came back as %+v", before.Name, before.ID, now)
				}
				mustContain(t, now.Summary, "joined or restarted", "no bundle")
			}

			offsets[2] = 2000
			play(401, 450)
			for _, s := range all[2:] {
				now := s.waitStatus("the second bundle", func(now *status.Status) bool { return now.Totals.Bundles >= 2 })
				if len(now.Findings) != 2 || now.Findings[1].Tick != 401 || len(s.bundles()) != 2 {
					t.Errorf("findings: %+v", now.Findings)
				}
			}
			if got := all[restarts].bundles(); len(got) != 1 {
				t.Errorf("the player that restarted has the bundles %v", got)
			}
		})
	}
}

func TestAReleasedHostKnowsARestartedPlayerWhoseOldConnectionLingers(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, _ edition) {
		host := startSidecarOf(t, old.binary, "--host", "127.0.0.1:0")
		guest := startSidecar(t, "--join", host.lobbyAddress())
		waitLinked(host, guest)
		games := connectAll([]*sidecar{host, guest}, `"match":"m"`)
		games[0].play(1, 50, 0)
		games[1].play(1, 50, 0)
		before := host.waitThrough(1, 50).Peers[0]

		// A frozen daemon holds its connection open. The copy stands for its folder once the lock is gone.
		copied := t.TempDir()
		if err := os.CopyFS(copied, os.DirFS(guest.dir)); err != nil {
			t.Fatal(err)
		}
		guest.freeze()
		startSidecar(t, "--dir", copied, "--join", host.lobbyAddress()).resume("m").play(51, 100, 0)
		games[0].play(51, 100, 0)
		if now := host.waitThrough(1, 100).Peers[0]; now.ID != before.ID || now.Name != before.Name {
			t.Errorf("%+v came back as %+v", before, now)
		}
	})
}

func (p *process) freeze() {
	p.t.Helper()
	process, err := gopsutil.NewProcess(int32(p.cmd.Process.Pid))
	if err == nil {
		err = process.Suspend()
	}
	if err != nil {
		p.t.Fatal(err)
	}
}

func TestTwoDaemonsOnOneFolderOrOnACopyOfItAreTwoPlayers(t *testing.T) {
	t.Parallel()
	host := startSidecar(t, "--host", "127.0.0.1:0")
	copied := t.TempDir()
	if err := os.CopyFS(copied, os.DirFS(host.dir)); err != nil {
		t.Fatal(err)
	}
	sharing := host.startOnSameFolder("--join", host.lobbyAddress())
	waitLinked(host, sharing)
	if warnings := sharing.status().Warnings; len(warnings) > 0 {
		t.Errorf("warnings: %q", warnings)
	}
	twin := startSidecar(t, "--dir", copied, "--join", host.lobbyAddress())
	waitLinked(host, sharing, twin)
	mustContain(t, strings.Join(append(host.status().Warnings, twin.status().Warnings...), "\n"), "a copy of its folder")
}

func TestAPlayerCannotBeFollowedBetweenLobbies(t *testing.T) {
	t.Parallel()
	player, seen := startSidecar(t), map[string]bool{}
	game, names, hostGames := player.connect(), map[string]bool{}, map[*sidecar]*rawGame{}
	visit := func(host *sidecar, name, secret string) {
		if hostGames[host] == nil {
			hostGames[host] = host.connect()
		}
		hostGames[host].send(`{"type":"join","lobby":%q,"secret":%q}`, name, secret)
		game.send(`{"type":"join","lobby":%q,"secret":%q,"server":%q}`, name, secret, host.lobbyAddress())
		met := host.waitStatus("a player not seen before", func(now *status.Status) bool {
			return len(now.Peers) == 1 && !seen[now.Peers[0].ID] && now.Peers[0].Link != nil && now.Peers[0].Link.Up
		}).Peers[0]
		if own := player.status(); own.ID != met.ID || own.Name != met.Name {
			t.Errorf("%s (%s) is known as %+v", own.Name, own.ID, met)
		}
		seen[met.ID], names[met.Name] = true, true
	}
	host := startSidecar(t, "--host", "127.0.0.1:0")
	visit(host, "room", "one")
	visit(host, "room", "two")
	visit(host, "hall", "two")
	visit(startSidecar(t, "--host", "127.0.0.1:0"), "hall", "two")
	// Two made-up names may be equal by chance.
	if len(names) < 2 {
		t.Errorf("the name was always %v", names)
	}
}

func TestAMatchIsNotComparedAgainInTheNextLobby(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2, "--linger", "10m")
	games := connectAll(all, `"match":"first"`)
	for _, game := range games {
		game.play(1, 50, 0)
		game.send(`{"type":"end"}` + "\n" + `{"type":"join","lobby":"next"}` + "\n" + `{"type":"begin","match":"second"}`)
	}
	for _, s := range all {
		s.waitStatus("the next lobby", func(now *status.Status) bool { return now.Lobby.Name == "next" })
	}
	for _, game := range games {
		game.play(1, 20, 0)
	}
	all[0].waitCompared("player-2", 20)
	if now := all[0].status(); now.Totals.Compared != 70 || !now.Earlier[0].Settled {
		t.Errorf("%d ticks were compared; the first match: %+v", now.Totals.Compared, now.Earlier[0])
	}
}

func TestAFolderThatCannotKeepThePlayerSaysSoAndCompares(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "players"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	host := startSidecar(t, "--dir", dir, "--host", "127.0.0.1:0")
	waitLinked(host, startSidecar(t, "--join", host.lobbyAddress()))
	mustContain(t, strings.Join(host.status().Warnings, "\n"), "a new player to its peers if it restarts")
}

func TestThePlayersSecretStaysInItsFile(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2, "--log-level", "debug")
	for i, game := range connectAll(all, `"match":"m"`) {
		game.play(1, 30, i)
	}
	s, export := all[0], filepath.Join(t.TempDir(), "export.zip")
	texts := slices.Collect(maps.Values(readZip(t, s.waitBundle())))
	s.interrupt()
	runWsxd(t, 0, "export", "--dir", s.dir, "--out", export)
	texts = append(slices.AppendSeq(texts, maps.Values(readZip(t, export))), s.stdout.String(), s.stderr.String())
	kept, err := os.ReadFile(filepath.Join(s.dir, "players", "1.json"))
	if err != nil {
		t.Fatal(err)
	}
	secret, everything := decodeJSON[userdir.Player](t, string(kept)).Secret, strings.Join(texts, "\n")
	for _, form := range []string{string(secret), hex.EncodeToString(secret), base64.RawStdEncoding.EncodeToString(secret)} {
		if strings.Contains(everything, form) {
			t.Error("the secret has left its file")
		}
	}
}
