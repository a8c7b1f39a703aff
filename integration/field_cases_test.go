package integration

import (
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
)

// These are failures of other desync tools that only a whole daemon can show.
// Those that concern the detector alone are in internal/lab/sim.

func TestGamesThatAreNotComparedAreWarnedAbout(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2)
	ours := connectAll(all[:1], `"match":"ours"`)[0]
	connectAll(all[1:], `"match":"theirs"`)[0].play(1, 100, 1)
	tick := 0
	now := all[0].waitStatus("a warning", func(now *status.Status) bool {
		tick++
		ours.play(tick, tick, 0)
		return len(now.Warnings) > 0
	})
	mustContain(t, now.Warnings[0], "Nothing compared", "player-2: other match")
	if now.Verdict != status.NothingCompared || strings.Contains(strings.ToLower(now.Summary), "in sync") {
		t.Errorf("verdict %q: %s", now.Verdict, now.Summary)
	}
}

func TestDifferingBuildsLeadTheStatusAndBothReports(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2)
	for i, build := range []string{`"build":"1.0"`, `"build":"1.1"`} {
		game := all[i].connect(build)
		game.send(`{"type":"begin","match":"m"}`)
		game.play(1, 20, 0)
		game.play(21, 30, i)
	}
	for _, s := range all {
		report := readReport(t, readZip(t, s.waitBundle()))
		if report.Tick != 21 || len(report.Hints) == 0 || !strings.Contains(report.Hints[0], "builds differ") {
			t.Errorf("tick %d, hints %q", report.Tick, report.Hints)
		}
		if summary := s.status().Summary; !strings.HasPrefix(summary, "Builds differ") {
			t.Errorf("summary %q", summary)
		}
	}
}
