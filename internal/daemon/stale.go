package daemon

import (
	"fmt"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/peer"
)

// stallPatience lets a lost batch be repaired before the comparison counts as stalled.
const stallPatience = 3 * time.Second

// pace is how the comparison with one peer stood when it last moved, or had nothing to do.
type pace struct {
	compared, lines uint64
	at              time.Duration
}

// ticksAfter estimates how many of our ticks follow the last that was compared: a game may send only some.
func ticksAfter(summary *peer.Summary, p *peer.Status) uint64 {
	switch {
	case p.LastCommonTick == nil:
		return summary.Ticks
	case *p.LastCommonTick >= *summary.LastTick:
		return 0
	}
	return max(1, uint64(*summary.LastTick-*p.LastCommonTick)*(summary.Ticks-1)/uint64(*summary.LastTick-*summary.FirstTick))
}

func (w *watch) followPeers(now time.Duration, lines uint64, summary *peer.Summary, peers []peer.Status) {
	if lines != w.lines {
		w.lines, w.playedAt = lines, now
	}
	paces := make(map[uint64]pace, len(peers))
	for _, p := range peers {
		old, known := w.paces[p.ID]
		paces[p.ID] = old
		if !known || p.Compared != old.compared || lines == old.lines && ticksAfter(summary, &p) == 0 {
			paces[p.ID] = pace{p.Compared, lines, now}
		}
	}
	w.paces = paces
}

// stalled tells a game that has run on without a peer from one that is paused, a few ticks ahead of it.
func (w *watch) stalled(now time.Duration, summary *peer.Summary, p *peer.Status, batchTicks int) bool {
	since := w.paces[p.ID].at
	farAhead := ticksAfter(summary, p) > uint64(2*max(batchTicks, peer.DefaultBatchTicks))
	return now-since > stallPatience && farAhead || w.playedAt-since > quietLimit
}

// markStale is the one place that decides whether a peer still vouches for our game.
// One that can send nothing more is shown as waiting; one that is merely behind still exchanges.
func (mon *monitor) markStale(m *live.Match, p *peer.Status, out *status.Peer) {
	summary := m.Summary()
	open := ticksAfter(&summary, p)
	// A plain peer keeps its last, incomplete batch to itself.
	covered := p.Compared > 0 && (open == 0 || !p.Extended && open <= peer.DefaultBatchTicks)
	switch {
	case covered && !summary.Running:
		return
	case p.State != peer.Exchanging:
		out.Stale = p.Compared > 0
		return
	case out.Left:
		out.State, out.Reason = string(peer.Waiting), "it has left"
	case out.Link != nil && !out.Link.Up:
		out.State, out.Reason = string(peer.Waiting), "its link is down"
	case p.Ended && p.TheirTick != nil && p.LastCommonTick != nil && *p.LastCommonTick >= *p.TheirTick:
		out.State, out.Reason = string(peer.Waiting), fmt.Sprintf("its game ended the match, or crashed, after tick %d", *p.TheirTick)
	case p.Ended && p.TheirTick == nil:
		out.State, out.Reason = string(peer.Waiting), "its game ended the match, or crashed, before its first tick"
	case p.Compared == 0:
		return
	case summary.Settled || mon.watchOf(m).stalled(mon.loop.now, &summary, p, mon.cfg.BatchTicks):
		out.Reason = fmt.Sprintf("our game has gone on, but nothing was compared after tick %d", *p.LastCommonTick)
	default:
		return
	}
	out.Stale = true
}
