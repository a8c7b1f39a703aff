package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

// readHistories rebuilds all that a bundle holds of the past, by entry and tick.
func readHistories(t testing.TB, path string) (*bundle.Report, map[string]map[model.Tick]model.Moment) {
	t.Helper()
	b, err := bundle.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	all := map[string]map[model.Tick]model.Moment{}
	for _, history := range b.Report.History {
		all[history.Entry] = map[model.Tick]model.Moment{}
		for m, err := range timeline.Open(history.Entry, history.Base, b.ReadEntry) {
			if err != nil {
				t.Fatal(err)
			}
			all[history.Entry][m.Tick] = m
		}
	}
	return b.Report, all
}

func TestBundlesReachBackToWhereWatchFirstDiffered(t *testing.T) {
	keepUnderShort(t)
	t.Parallel()
	const written, verdict, last = 20, 211, 240
	all := startLobby(t, 2)
	games := connectAll(all, `"match":"m"`)
	radius := func(player int, tick model.Tick) string {
		return fmt.Sprintf(`{"radius":%d}`, 16+player*int(min(tick/written, 1)))
	}
	for player, game := range games {
		for tick := model.Tick(1); tick <= last; tick++ {
			x := int(tick) + player*int(tick/verdict)
			game.send(`{"type":"tick","tick":%d,"detail":{"x":%d,"owner":"player-2","local":%d},"watch":%s}`, tick, x, player, radius(player, tick))
		}
		all[player].waitStatus("the ticks", func(now *status.Status) bool { return now.Totals.Ticks == last })
	}
	for player, s := range all {
		report, histories := readHistories(t, s.waitBundle())
		for entry, whose := range map[string]int{"history-local.wsh": player, "history-peer.wsh": 1 - player} {
			for tick := map[bool]model.Tick{true: 1, false: written - 10}[whose == player]; tick <= verdict; tick++ {
				m := histories[entry][tick]
				if string(m.Watch) != radius(whose, tick) || !strings.Contains(string(m.Detail), `"owner":"hash:`) {
					t.Fatalf("%s has %s and %s at tick %d; absent: %v", entry, m.Detail, m.Watch, tick, report.Absent)
				}
			}
		}
		// The first player had played on before the second began.
		if entry := []string{"history-local.wsh", "history-peer.wsh"}[player]; histories[entry][verdict+timeline.Aftermath].Detail == nil {
			t.Errorf("%s lacks the ticks after the verdict", entry)
		}
		mustContain(t, runWsxd(t, 0, "inspect", s.waitBundle()), "history-peer.wsh: ", "it first differs from ours at tick 20 (20 compared, from tick 1)")
	}
}

func TestABundleWaitsForTheDiskAndTheGameHearsTheEnd(t *testing.T) {
	t.Parallel()
	all := startLobby(t, 2)
	for _, s := range all {
		if err := os.WriteFile(filepath.Join(s.dir, "bundles"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	games := connectAll(all, `"match":"m"`)
	for i, game := range games {
		game.play(1, 30, i)
	}
	for _, s := range all {
		s.waitStatus("the failure", func(now *status.Status) bool { return now.Totals.BundleErrors == 1 })
	}
	if err := os.Remove(filepath.Join(all[0].dir, "bundles")); err != nil {
		t.Fatal(err)
	}
	var reply struct{ Path, Message string }
	games[0].expect("bundle", &reply)
	mustContain(t, readZip(t, reply.Path)["diff.txt"], "score 1 -> 2")
	all[0].waitStatus("the warning to go", func(now *status.Status) bool {
		return now.Totals.Bundles == 1 && !strings.Contains(strings.Join(now.Warnings, " "), "bundle")
	})

	all[1].interrupt()
	games[1].expect("error", &reply)
	mustContain(t, reply.Message, `the bundle for tick 1 of match "m" is lost`)
}
