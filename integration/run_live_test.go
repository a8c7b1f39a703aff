package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
	"github.com/wsxd/wsxd/proto"
)

// startInSync returns daemons whose games have played ticks 1 to 100 of match m.
func startInSync(t *testing.T, count int) ([]*sidecar, []*rawGame) {
	all := startLobby(t, count)
	games := connectAll(all, `"match":"m"`)
	for _, game := range games {
		game.play(1, 100, 0)
	}
	for _, s := range all {
		s.waitThrough(count-1, 100)
	}
	return all, games
}

func (s *sidecar) waitVerdict(verdict string) *status.Status {
	s.t.Helper()
	return s.waitStatus(verdict, func(now *status.Status) bool { return now.Verdict == verdict })
}

func TestTheVerdictIsGreenOnlyWhileTicksAreCompared(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stop          func(*sidecar, *rawGame)
		state, reason string
	}{
		"the daemon is killed": {func(s *sidecar, _ *rawGame) { s.kill() }, "waiting", "it has left"},
		"the daemon freezes":   {func(s *sidecar, _ *rawGame) { s.freeze() }, "waiting", "its link is down"},
		"the game crashes":     {func(_ *sidecar, g *rawGame) { g.conn.Close() }, "waiting", "or crashed, after tick 100"},
		"the game hangs":       {func(*sidecar, *rawGame) {}, "exchanging", "nothing was compared after tick 100"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all, games := startInSync(t, 2)
			c.stop(all[1], games[1])
			games[0].play(101, 1000, 0)
			now := all[0].waitStatus(c.reason, func(now *status.Status) bool {
				return now.Totals.Ticks == 1000 && strings.Contains(now.Peers[0].Reason, c.reason)
			})
			if p := now.Peers[0]; now.Verdict != status.NotComparing || !p.Stale || p.State != c.state {
				t.Errorf("%s: %+v", now.Verdict, p)
			}
			mustContain(t, runWsxd(t, 0, "status", "--address-file", all[0].addressFile), "NOT COMPARING", "with player-2 after tick 100")
			metrics, _ := panel.Get(t.Context(), all[0].address.HTTP, "/metrics")
			mustContain(t, string(metrics), `wsxd_verdict{verdict="in sync"} 0`, `wsxd_verdict{verdict="not comparing"} 1`)
			games[0].send(`{"type":"end"}`)
			all[0].waitVerdict(status.PartlyCompared)
		})
	}
}

func TestTheVerdictCountsOnlyThePeersThatKeepUp(t *testing.T) {
	t.Parallel()
	all, games := startInSync(t, 3)
	games[2].conn.Close()
	games[0].play(101, 200, 0)
	games[1].play(101, 200, 0)
	now := all[0].waitStatus("one peer", func(now *status.Status) bool {
		return strings.HasPrefix(now.Summary, "In sync with 1 of 2 peers up to tick 200")
	})
	mustContain(t, now.Summary, "nothing was compared with player-3 after tick 100")
}

func TestAPeerThatIsBackIsNotSaidToBeUncompared(t *testing.T) {
	t.Parallel()
	for peers, name := range map[int]string{1: "on its folder", 2: "on another folder"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all, games := startInSync(t, 2)
			all[1].kill()
			all[0].waitVerdict(status.NotComparing)
			dir := []string{all[1].dir, t.TempDir()}[peers-1]
			startSidecar(t, "--dir", dir, "--name", "player-2", "--join", all[0].lobbyAddress()).resume("m").play(101, 200, 0)
			games[0].play(101, 200, 0)
			now := all[0].waitStatus("the peer", func(now *status.Status) bool { return strings.Contains(now.Summary, "up to tick 200") })
			if now.Verdict != status.InSync || len(now.Peers) != peers || len(now.Warnings) > 0 || strings.Contains(now.Summary, "nothing") {
				t.Errorf("%s %q %+v", now.Summary, now.Warnings, now.Peers)
			}
		})
	}
}

func TestWatchEndsWithADesyncInTheLastTicks(t *testing.T) {
	t.Parallel()
	all, games := startInSync(t, 2)
	watch := startWsxd(t, "status", "--watch", "--address-file", all[0].addressFile)
	waitFor(t, "two frames", func() bool { return strings.Count(watch.stdout.String(), "IN SYNC") >= 2 })
	games[1].play(101, 105, 1)
	games[1].conn.Close()
	games[0].play(101, 105, 0)
	games[0].conn.Close()
	all[0].interrupt()
	waitFor(t, "the last report", func() bool {
		return strings.Contains(watch.stdout.String(), "its last report.\nDESYNC  Desync with player-2 at tick 101")
	})
}

func TestTheLivePageInChromium(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	tab := openBrowserTab(t)
	all, games := startInSync(t, 2)
	shows := func(text, script, verdictTone, peerTone string) {
		t.Helper()
		tab.until(text, script)
		want := fmt.Sprintf("verdict %s/pill %s", verdictTone, peerTone)
		if got := tab.run(`verdict.className + "/" + document.querySelector(".pill").className`); got != want {
			t.Errorf("with %q the page is %q, want %q", text, got, want)
		}
	}
	open := func(s *sidecar) string { return fmt.Sprintf("location = %q", "http://"+s.address.HTTP) }
	tab.call("Emulation.setDeviceMetricsOverride", `{"width":1100,"height":700,"deviceScaleFactor":1,"mobile":false}`)
	shows("In sync with 1 of 1 peers up to tick 100", open(all[0]), "good", "good")
	games[0].play(101, 200, 0)
	shows("our game has gone on", "", "warn", "warn")
	games[1].conn.Close()
	shows("or crashed", "", "warn", "warn")
	all[1].kill()
	shows("it has left", "", "warn", "warn")

	all[1] = all[1].restart("--name", "player-2", "--join", all[0].lobbyAddress())
	games[1] = all[1].resume("m")
	games[1].play(101, 200, 0)
	shows("In sync with 1 of 1 peers up to tick 200", "", "good", "good")

	address := all[0].lobbyAddress()
	for i, game := range games {
		game.play(201, 205, i)
	}
	all[0].interrupt()
	shows("Desync with player-2 at tick 201. The daemon has stopped", "", "bad", "bad")
	mustContain(t, tab.run("finding.innerText"), all[0].bundles()[0])

	all[0] = all[0].restart("--name", "player-1", "--host", address)
	all[0].resume("m").play(206, 300, 0)
	games[1].play(206, 300, 1)
	shows("It gets no bundle now", open(all[0]), "bad", "bad")
	if got := tab.run("finding.innerText"); got != "" || len(tab.complaints) > 0 {
		t.Errorf("the finding is %q; Chromium complains of %q", got, tab.complaints)
	}
}

func TestAPeriodIsWarnedOfOnceWhenItMeetsAPlainPeer(t *testing.T) {
	t.Parallel()
	s := startSidecar(t, "--transport", "game")
	game, list := s.connect(), []proto.Contributor{{Name: "wind", Version: 1}, {Name: "terrain", Version: 1}}
	game.send(`{"type":"members","self":"2","members":[{"id":"1","name":"melange","keys":{"mlg.ws":"1"}}]}`)
	for serial, c := range []struct {
		every, theirVersion uint32
		warned              bool
	}{{1, 1, false}, {10, 2, false}, {10, 1, true}, {10, 1, true}} {
		list[1].Version = c.theirVersion
		hello := proto.Hello{HashVersion: 1, MatchKey: proto.MatchKey(1, uint64(serial)), ListHash: proto.ContributorListHash(list), Contributors: list}
		game.send(`{"type":"begin","match":"m%d","ownerId":1,"lobbyId":%[1]d,"hashVersion":1,"contributors":[{"name":"wind","version":1},{"name":"terrain","version":1,"every":%d}]}`, serial, c.every)
		game.send(`{"type":"packet","peer":"1","data":"%x"}`, hello.Append(nil))
		now := s.waitStatus("the HELLO", func(now *status.Status) bool {
			return now.Match != nil && now.Match.Serial == serial+1 && now.Peers[0].State == "exchanging"
		})
		if warned := slices.ContainsFunc(now.Warnings, func(text string) bool { return strings.Contains(text, `for "terrain" (every 10). Drop`) }); warned != c.warned {
			t.Errorf("%+v: %q", c, now.Warnings)
		}
	}
	if s.interrupt(); strings.Count(s.stderr.String(), "false desync") != 1 {
		t.Errorf("the log: %s", s.stderr.String())
	}
}
