package daemon

import (
	"testing"
	"time"

	"github.com/wsxd/wsxd/peer"
)

func TestWhenAComparisonCountsAsStalled(t *testing.T) {
	// Each game plays for 5 seconds with its peer a few ticks behind, and then as the case says, for a minute.
	for name, c := range map[string]struct {
		stride, behind      uint32
		ours, theirs, lines uint32 // a second
		stalledAfter        int    // seconds; 0 is never
	}{
		"both play":                  {stride: 1, behind: 24, ours: 50, theirs: 50, lines: 50},
		"both pause":                 {stride: 1, behind: 24},
		"both pause, sparse ticks":   {stride: 100, behind: 2},
		"the peer lags, but follows": {stride: 1, behind: 24, ours: 50, theirs: 10, lines: 50},
		"the peer stops":             {stride: 1, ours: 50, lines: 50, stalledAfter: 4},
		"the peer of a slow game":    {stride: 1, ours: 1, lines: 1, stalledAfter: 11},
		"our game stops confirming":  {stride: 1, lines: 50, stalledAfter: 11},
	} {
		var w watch
		ours, theirs, lines, stalledAfter := uint32(100), 100-c.behind, uint32(100), 0
		for second := -5; second <= 60 && stalledAfter == 0; second++ {
			if second <= 0 {
				ours, theirs, lines = ours+50, theirs+50, lines+50
			} else {
				ours, theirs, lines = ours+c.ours, theirs+c.theirs, lines+c.lines
			}
			now := time.Duration(second+5) * time.Second
			summary := peer.Summary{Ticks: uint64(ours), FirstTick: &c.stride, LastTick: new(ours * c.stride)}
			p := peer.Status{Compared: uint64(theirs), LastCommonTick: new(theirs * c.stride)}
			if w.followPeers(now, uint64(lines), &summary, []peer.Status{p}); w.stalled(now, &summary, &p, peer.DefaultBatchTicks) {
				stalledAfter = second
			}
		}
		if stalledAfter != c.stalledAfter {
			t.Errorf("%s: stalled after %d s, want %d", name, stalledAfter, c.stalledAfter)
		}
	}
}
