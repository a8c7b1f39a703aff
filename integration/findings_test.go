package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
)

// Each bug of the sample game is played twice through three real daemons, with
// another seed, tick and culprit. Every player's bundle must name it.
func TestEverySampleBugIsNamedFromTheEvidence(t *testing.T) {
	t.Parallel()
	bugOf := map[string]string{}
	for _, c := range []struct {
		bug, kinds string
		want       []string
	}{
		{"stale-value", "unexplained branch", []string{"].energy ", "last agreed ", "stale"}},
		{"float-drift", "rounding", []string{"\nworms[1].vx ", "1 ulp as f32: 0x", " -> 0x"}},
		{"overflow", "overflow", []string{"\nclock.msLeft ", "looks like an overflow"}},
		{"nan", "non-finite", []string{"\nworms[0].facing ", "is NaN"}},
		{"map-order", "order", []string{"# 1 field differs", "same elements, another order"}},
		{"extra-draw", "random-draws", []string{"trace: first difference", "has an entry from simulation.go:"}},
		{"locale", "locale", []string{"\nclock.bannerTicks ", "The locales differ", "sv-SE"}},
		{"rollback-leak", "rollback", []string{"\nteams[0].moves ", "at a confirmed tick"}},
		{"lost-input", "input", []string{"the inputs differ at tick"}},
		{"bad-load", "load", []string{"differs from its first tick", "saving and loading"}},
		{"blind-spot", "hidden-state", []string{"tick: a window", "The per-tick hash missed it", "\nterrain[8] "}},
		{"mod-global", "mod", []string{"contributor: weather", "\nweather.raindrops "}},
	} {
		t.Run(c.bug, func(t *testing.T) {
			signature := checkBug(t, c.bug, strings.Fields(c.kinds), c.want)
			if other := bugOf[signature]; other != "" {
				t.Errorf("it shares its signature with %s", other)
			}
			bugOf[signature] = c.bug
		})
	}
}

// checkBug has a lobby of its own.
func checkBug(t *testing.T, bug string, kinds, want []string) (signature string) {
	players := startLobby(t, 3)
	for culprit, bugTick := range []int{60, 137} {
		incident := ""
		for i, entries := range playBug(t, players, fmt.Sprint("match-", culprit), bug, culprit, bugTick) {
			var report bundle.Report
			if err := json.Unmarshal([]byte(entries["report.json"]), &report); err != nil {
				t.Fatal(err)
			}
			suspect := "(theirs) is the suspect"
			if i == culprit {
				suspect = "this machine (ours) is the suspect"
			}
			mustContain(t, entries["diff.txt"], append(want, suspect, "\n# next: ")...)
			for rank, lead := range report.Leads {
				if (rank == 0 || lead.Confidence != "possible") && !slices.Contains(kinds, string(lead.Kind)) {
					t.Errorf("match %d, player %d: lead %d is %s, %s, want %v", culprit, i, rank+1, lead.Kind, lead.Confidence, kinds)
				}
			}
			signature, incident = cmp.Or(signature, report.Signature), cmp.Or(incident, report.Incident)
			if report.Signature != signature || report.Incident != incident {
				t.Errorf("match %d, player %d: signature %s and incident %s, want %s and %s", culprit, i, report.Signature, report.Incident, signature, incident)
			}
		}
	}
	return signature
}

// playBug plays one match and returns the entries of each player's bundle.
func playBug(t *testing.T, players []*sidecar, match, bug string, culprit, bugTick int) (bundles []map[string]string) {
	t.Helper()
	var games []*process
	for i, player := range players {
		args := fmt.Sprintf("--match %s --seed %d --player %d --ticks 160 --speed 0", match, bugTick, i)
		if bug == "rollback-leak" {
			args += " --rollback"
		}
		if i == culprit {
			args += fmt.Sprintf(" --bug %s --bug-tick %d", bug, bugTick)
		}
		games = append(games, player.startSampleGame(strings.Fields(args)...))
	}
	for i, player := range players {
		games[i].mustExit(0)
		now := player.waitStatus("the bundle of "+match, func(now *status.Status) bool {
			last := len(now.Findings) - 1
			return last >= 0 && now.Findings[last].Match == match && now.Findings[last].BundleAt != nil
		})
		bundles = append(bundles, readZip(t, now.Findings[len(now.Findings)-1].Bundle))
	}
	return bundles
}

func TestALostInputIsTracedToTheMemberThatLeft(t *testing.T) {
	t.Parallel()
	demo := sidecar{dir: t.TempDir()}
	runWsxd(t, 0, "demo", "--bug", "lost-input", "--dir", demo.dir)
	if len(demo.bundles()) != 3 {
		t.Fatalf("got the bundles %v", demo.bundles())
	}
	for _, path := range demo.bundles() {
		mustContain(t, readZip(t, path)["diff.txt"], "the inputs differ at tick 120", "A member left just before")
	}
}
