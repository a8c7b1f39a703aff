package metrics

import (
	"strconv"

	"github.com/wsxd/wsxd/internal/daemon/status"
)

var peerStates = []string{"no exchange", "version mismatch", "waiting", "other match", "exchanging", "diverged"}

func collectPeer(out series, peer status.Peer) {
	out = out.with("peer", strconv.Itoa(peer.Slot))
	out.with("name", peer.Name).with("version", peer.Version).with("build", peer.Build).
		with("extended", strconv.FormatBool(peer.Extended)).with("spectator", strconv.FormatBool(peer.Spectator)).
		gauge("peer_info", "Who is in a peer slot.", 1)
	for _, state := range peerStates {
		out.with("state", state).flag("peer_state", "1 for the state that the peer is in.", peer.State == state)
	}
	out.flag("peer_stale", "Whether the comparison with the peer has stopped short of our game.", peer.Stale)
	out.counter("peer_ticks_compared_total", "Ticks compared with the peer.", peer.Totals.Compared)
	out.counter("peer_ticks_missed_total", "Ticks that both sides had but that were not compared.", peer.Totals.Missed)
	gaugeIfKnown(out, "peer_lag_ticks", "Our newest tick minus the peer's; negative when it is ahead.", peer.LagTicks)
	gaugeIfKnown(out, "peer_last_common_tick", "The newest tick compared with the peer.", peer.LastCommonTick)
	gaugeIfKnown(out, "peer_diverged_tick", "The first tick that differs from the peer's.", peer.DivergedTick)
	gaugeIfKnown(out, "peer_apart_ticks", "For how many ticks we and the peer have differed.", peer.ApartTicks)

	for _, traffic := range peer.Totals.Traffic {
		kind := out.with("kind", traffic.Kind)
		kind.counter("peer_sent_packets_total", "Packets sent to the peer.", traffic.PacketsSent)
		kind.counter("peer_received_packets_total", "Packets received from the peer.", traffic.PacketsReceived)
		kind.counter("peer_sent_bytes_total", "Bytes of packets sent to the peer.", traffic.BytesSent)
		kind.counter("peer_received_bytes_total", "Bytes of packets received from the peer.", traffic.BytesReceived)
	}
	for _, requests := range peer.Totals.Requests {
		kind := out.with("kind", requests.Kind)
		kind.counter("peer_requests_answered_total", "The peer's requests that were answered.", requests.Answered)
		kind.counter("peer_requests_limited_total", "The peer's requests that a rate limit refused.", requests.Limited)
	}
	if peer.Link != nil {
		collectLink(out, *peer.Link)
	}
}

func collectLink(out series, link status.Link) {
	out.flag("peer_link_up", "Whether the link to the peer is up.", link.Up)
	out.flag("peer_link_relayed", "1 through a TURN server, 0 direct.", link.Relayed)
	if link.RTTMs != nil {
		out.gauge("peer_rtt_seconds", "Smoothed round trip to the peer.", *link.RTTMs/1000)
	}
	gaugeIfKnown(out, "peer_loss_ratio", "The recent share of our packets to the peer that were lost.", link.Loss)
	out.counter("peer_link_reconnects_total", "Times that the link was set up again.", link.Reconnects)
	out.counter("peer_wire_sent_bytes_total", "Bytes sent on the link, with QUIC's own.", link.BytesSent)
	out.counter("peer_wire_received_bytes_total", "Bytes received on the link, with QUIC's own.", link.BytesReceived)
}
