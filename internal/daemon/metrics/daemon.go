package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/wsxd/wsxd/internal/daemon/status"
)

func collectDaemon(out series, s *status.Status) {
	out.with("version", s.Version).with("name", s.Name).gauge("info", "The daemon's version and display name.", 1)
	for _, verdict := range []string{status.Idle, status.NothingCompared, status.InSync, status.PartlyCompared, status.NotComparing, status.Checking, status.Desync} {
		out.with("verdict", verdict).flag("verdict", "1 for the verdict on the current or last match.", s.Verdict == verdict)
	}
	out.flag("game_connected", "Whether a game is connected.", s.Game != nil && s.Game.Connected)
	out.flag("match_running", "Whether a match is running.", s.Match != nil && s.Match.Running)
	if s.Match != nil {
		gaugeIfKnown(out, "match_last_tick", "The newest final tick of the current or last match.", s.Match.LastTick)
	}
	if s.Lobby != nil {
		out.flag("lobby_connected", "Whether the lobby's server is reached.", s.Lobby.Connected)
	}
	present := 0
	for _, peer := range s.Peers {
		if !peer.Left {
			present++
		}
	}
	out.gauge("peers", "Other members.", float64(present))
	if len(s.Findings) > 0 {
		latest := s.Findings[len(s.Findings)-1].VerdictAt
		out.gauge("last_desync_timestamp_seconds", "When the latest desync was found.", float64(latest.UnixMilli())/1000)
	}
	if s.Uploads != nil {
		out.gauge("uploads_pending", "Bundles that the hub has not stored yet.", float64(s.Uploads.Pending))
		out.gauge("uploads_refused", "Bundles that the hub would not take.", float64(len(s.Uploads.Refused)))
		out.counter("uploads_total", "Bundles that the hub has stored.", s.Uploads.Uploaded)
	}
	collectTotals(out, s.Totals)
}

func collectTotals(out series, totals status.Totals) {
	out.counter("matches_total", "Matches begun.", totals.Matches)
	out.counter("ticks_total", "Final ticks taken in from the game.", totals.Ticks)
	out.counter("ticks_compared_total", "Ticks compared, summed over peers, departed ones included.", totals.Compared)
	out.counter("ticks_missed_total", "Ticks that both sides had but that were not compared, summed over peers.", totals.Missed)
	out.counter("desyncs_total", "Desyncs found.", totals.Desyncs)
	out.counter("bundles_total", "Bundles written.", totals.Bundles)
	out.counter("bundle_errors_total", "Bundles that could not be written.", totals.BundleErrors)
	out.counter("bad_lines_total", "Lines from the game that were answered with an error.", totals.BadLines)
	out.counter("failed_checks_total", "Failures of the game's own sync check.", totals.FailedChecks)
	out.counter("wire_sent_bytes_total", "UDP payload sent to all peers, with ICE's and QUIC's own.", totals.WireBytesSent)
	for reason, count := range totals.PacketsDropped {
		out.with("reason", reason).counter("packets_dropped_total", "Packets dropped, by reason.", count)
	}
	for reason, count := range totals.QueueDrops {
		out.with("reason", reason).counter("queue_drops_total", "Replies, log lines, details and recorded ticks shed by a full queue.", count)
	}

	times := totals.TimeToVerdict
	buckets := make(map[float64]uint64, len(status.VerdictBounds))
	for i, bound := range status.VerdictBounds {
		buckets[bound] = times.AtMost[i]
	}
	description := out.describe("time_to_verdict_seconds", "From the game handing over a diverging tick to the verdict.")
	out.out <- prometheus.MustNewConstHistogram(description, times.Count, times.SumSeconds, buckets)
}
