package integration

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/matchline"
)

func (h *bundleHub) matchCounts() map[string]store.MatchCounts {
	var page struct{ Builds []store.MatchBuild }
	h.call(http.MethodGet, "api/v1/builds", nil, &page)
	counts := map[string]store.MatchCounts{}
	for _, b := range page.Builds {
		counts[b.Build] = b.MatchCounts
	}
	return counts
}

func (h *bundleHub) mustCount(want map[string]store.MatchCounts) {
	h.t.Helper()
	if got := h.matchCounts(); !maps.Equal(got, want) {
		h.t.Fatalf("the hub counts %+v, not %+v", got, want)
	}
}

// waitingLines returns what the daemon's folder holds.
func (s *sidecar) waitingLines() (text string) {
	paths, _ := filepath.Glob(filepath.Join(s.dir, "matches", "*.json"))
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		text += string(content)
	}
	return text
}

func (s *sidecar) beginAs(build, match string, members ...string) *rawGame {
	game := s.connect(fmt.Sprintf(`"build":%q`, build))
	game.send(`{"type":"begin","match":%q%s}`, match, strings.Join(append([]string{""}, members...), ","))
	return game
}

// stopAll ends the daemons, which send their lines as they go.
func stopAll(all ...*sidecar) {
	for _, s := range all {
		_ = s.cmd.Process.Signal(os.Interrupt)
	}
	for _, s := range all {
		s.wait()
	}
}

// Every launch is in the same lobby with the same folders, and calls its match m1.
func TestTheHubCountsEachMatchOnce(t *testing.T) {
	t.Parallel()
	h := startBundleHub(t)
	var dirs, configs [3]string
	for i := range dirs {
		dirs[i], configs[i] = t.TempDir(), h.testerConfig(fmt.Sprint("qa-", i), "--lobby", "the-lobby", "--direct", "--report-matches")
	}
	launch := func(i int, flags ...string) *sidecar {
		s := startSidecar(t, append([]string{"--dir", dirs[i], "--config", configs[i], "--name", fmt.Sprint("player-", i)}, flags...)...)
		s.dir = dirs[i]
		return s
	}
	// In play, each daemon's game has a build, and differs from tick 6 on if that ends in "!".
	play := func(all []*sidecar, builds ...string) {
		waitLinked(all...)
		for i, s := range all {
			build, differs := strings.CutSuffix(builds[i], "!")
			game := s.beginAs(build, "m1")
			game.play(1, 5, 0)
			game.play(6, 10, map[bool]int{true: 1}[differs])
			game.send(`{"type":"end"}`)
		}
		for _, s := range all {
			s.waitStatus("the match to settle", func(now *status.Status) bool { return now.Match != nil && now.Match.Ticks == 10 && now.Match.Settled })
		}
		stopAll(all...)
	}
	play([]*sidecar{launch(0), launch(1), launch(2)}, "1.0", "1.0", "1.0")
	play([]*sidecar{launch(0), launch(1), launch(2)}, "1.0", "1.0", "1.0")
	play([]*sidecar{launch(0), launch(1), launch(2)}, "1.0", "1.0!", "1.0")
	play([]*sidecar{launch(0)}, "1.0")
	play([]*sidecar{launch(0)}, "1.0")
	play([]*sidecar{launch(0), launch(1, "--desync-test", "3", "--report-matches=false")}, "1.0", "1.0")
	play([]*sidecar{launch(0), launch(1)}, "1.0", "1.1!")
	want := map[string]store.MatchCounts{"1.0": {Matches: 3, Desynced: 1, Uncompared: 2, Tests: 1}, "1.0 + 1.1": {Matches: 1, Desynced: 1}}
	h.mustCount(want)

	// The third cannot be compared, for its hash version. The game of the second crashes, the first daemon is killed, and the hub is away.
	all := []*sidecar{launch(0), launch(1), launch(2)}
	waitLinked(all...)
	games := []*rawGame{all[0].beginAs("2.0", "m1"), all[1].beginAs("2.0", "m1"), all[2].beginAs("2.1", "m1", `"hashVersion":7`)}
	for _, game := range games {
		game.play(1, 10, 0)
	}
	all[0].waitCompared("player-1", 10)
	waitFor(t, "a draft on disk", func() bool { return strings.Contains(all[0].waitingLines(), matchline.PartlyCompared.String()) })
	for i, mismatches := range []int{1, 1, 2} {
		all[i].waitStatus("the mismatch", func(now *status.Status) bool {
			return len(slices.DeleteFunc(now.Peers, func(p status.Peer) bool { return p.State != "version mismatch" })) == mismatches
		})
	}
	h.kill()
	games[1].conn.Close()
	all[0].kill()
	stopAll(all[1:]...)
	for _, s := range all {
		line := s.waitingLines()
		if line == "" || strings.Contains(line, "m1") || strings.Contains(line, "lobby") || strings.Contains(line, "player") {
			t.Errorf("what waits is %q", line)
		}
	}
	h.start(t)
	for _, i := range []int{2, 0, 1} {
		s := launch(i)
		s.waitStatus("its line to go", func(now *status.Status) bool { return now.Uploads.Matches.Sent > 0 })
		if i == 2 && h.matchCounts()["2.1"].Uncompared != 1 {
			t.Errorf("after the first line: %+v", h.matchCounts())
		}
		stopAll(s)
	}
	got := h.matchCounts()["2.0"]
	want["2.0"] = store.MatchCounts{Matches: 1, Partly: got.Partly} // which depends on who went first
	h.mustCount(want)
}

// A daemon with no game stays in the lobby throughout. Relay-only daemons get no link, since this hub has no relay.
func TestMatchesAreToldApartBesideAnIdleMemberAndJoinedWithoutALink(t *testing.T) {
	t.Parallel()
	h := startBundleHub(t, "--relay-listen", "off")
	config := h.testerConfig("qa", "--lobby", "ours", "--report-matches")
	if file, _ := os.ReadFile(config); strings.Contains(string(file), "relay-only") {
		t.Errorf("the file for a hub without a relay is:\n%s", file)
	}
	startSidecar(t, "--config", config)
	for range 2 {
		pair := []*sidecar{startSidecar(t, "--config", config, "--relay-only"), startSidecar(t, "--config", config, "--relay-only")}
		for _, s := range pair {
			s.waitStatus("the others", func(now *status.Status) bool { return len(now.Peers) >= 2 })
			s.beginAs("1.0", "m1").play(1, 10, 0)
			waitFor(t, "a draft on disk", func() bool { return s.waitingLines() != "" })
		}
		stopAll(pair...)
	}
	h.mustCount(map[string]store.MatchCounts{"1.0": {Uncompared: 2}})
}

// The two reporters are never there together, and the first is killed and comes back in between.
func TestAReleasedDaemonHoldsAMatchOfReportersTogether(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, _ edition) {
		h := startBundleHub(t)
		host := startSidecarOf(t, old.binary, "--host", "127.0.0.1:0", "--name", "host")
		host.beginAs("1.0", "m1").play(1, 30, 0)
		flags := []string{"--join", host.lobbyAddress(), "--upload", h.url, "--hub-token", h.token("qa"), "--report-matches"}
		join := func(s *sidecar, from int) *sidecar {
			s.beginAs("1.0", "m1", `"resume":true`).play(from, from+9, 0)
			s.waitCompared("host", 10)
			waitFor(t, "a draft on disk", func() bool { return strings.Contains(s.waitingLines(), matchline.PartlyCompared.String()) })
			return s
		}
		first := join(startSidecar(t, flags...), 1).restart(flags...)
		first.waitStatus("its draft to go", func(now *status.Status) bool { return now.Uploads.Matches.Sent > 0 })
		stopAll(join(first, 11))
		stopAll(join(startSidecar(t, flags...), 21))
		if got := h.matchCounts(); len(got) != 1 || got["1.0"].Matches != 1 || got["1.0"].Uncompared != 0 {
			t.Errorf("the hub counts %+v", got)
		}
	})
}

func TestAReleasedHubLeavesLinesWaitingAndTakesBundles(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, _ edition) {
		h := old.startHub(t, t.TempDir())
		all := startLobby(t, 2, "--upload", h.url, "--hub-token", editionAdmin, "--report-matches")
		for i, s := range all {
			game := s.beginAs("1.0", "m1")
			game.play(1, 10, i)
			game.send(`{"type":"end"}`)
		}
		for _, s := range all {
			s.waitStatus("the hub's answers", func(now *status.Status) bool {
				return now.Uploads.Uploaded == 1 && strings.Contains(now.Uploads.Matches.LastError, "does not count matches")
			})
		}
		stopAll(all...)
		mustContain(t, all[0].waitingLines(), `"outcome":"desync"`)
	})
}

// A tester's file says to remove its upload line in order to send nothing.
func TestWithoutAHubMatchesAreCheckedAndNotReported(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2, "--report-matches")
	for _, s := range all {
		s.beginAs("1.0", "m1").play(1, 10, 0)
	}
	all[0].waitStatus("a comparison", func(now *status.Status) bool { return len(now.Peers) == 1 && now.Peers[0].Compared == 10 })
	stopAll(all...)
	if mustContain(t, all[0].stderr.String(), "no match is reported"); all[0].waitingLines() != "" {
		t.Error("a line waits for no hub")
	}
}
