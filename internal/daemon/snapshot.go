package daemon

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game/match"
	"github.com/wsxd/wsxd/internal/version"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/transport"
)

// silenceShownAsDown is far less than the transport waits before it gives a link up.
const silenceShownAsDown = 5 * time.Second

// Status returns a fresh account of the daemon. It is safe from any goroutine.
func (d *Daemon) Status() *status.Status {
	d.scraping.Lock()
	defer d.scraping.Unlock()
	answer := make(chan *status.Status, 1)
	if d.post(func() { answer <- d.snapshot() }) {
		select {
		case snapshot := <-answer:
			return snapshot
		case <-d.stopped:
		case <-d.stop:
		}
	}
	stopped := d.emptyStatus()
	stopped.Summary = "The daemon has stopped checking."
	return stopped
}

func (d *Daemon) emptyStatus() *status.Status {
	return &status.Status{
		Version: version.Number, Name: d.cfg.Name, PID: os.Getpid(), StartedAt: d.started.UTC(), Verdict: status.Idle,
		Warnings: []string{}, Peers: []status.Peer{}, Earlier: []status.Match{}, Findings: []status.Finding{},
	}
}

func (d *Daemon) snapshot() *status.Status {
	out, s, network := d.emptyStatus(), d.sessions.latest(), d.network.stats()
	if hello := d.game.hello; hello != nil {
		out.Game = &status.Game{Name: hello.Game, Build: hello.Build, Connected: d.game.conn != nil}
	}
	out.Lobby = d.network.status()
	out.Earlier = append(out.Earlier, d.sessions.earlier...)
	serial := 0
	for _, open := range d.sessions.open {
		if open == s {
			out.Match, serial = new(d.matchStatus(s)), s.serial
		} else {
			out.Earlier = append(out.Earlier, d.matchStatus(open))
		}
	}
	slices.SortFunc(out.Earlier, func(a, b status.Match) int { return a.Serial - b.Serial })
	peers := d.detector.Peers(serial)
	for _, p := range peers {
		out.Peers = append(out.Peers, d.peerStatus(s, &p, network.Links))
	}
	for _, finding := range d.findings {
		out.Findings = append(out.Findings, *finding)
	}
	if d.uploads != nil {
		out.Uploads = d.uploads.Status()
	}
	out.Totals = d.totalsStatus(network)
	out.Verdict, out.Summary = d.verdict(s, peers)
	out.Warnings = d.warnings(s, peers)
	return out
}

func (n *network) status() *status.Lobby {
	if n.client == nil {
		return nil
	}
	out := &status.Lobby{Name: n.lobbyName(), Address: n.invite.Address(), Hosting: n.hosting, Connected: n.view.Connected}
	if n.invite.Secret == "" {
		out.Invite = n.invite.String()
	}
	if n.view.Err != nil {
		out.Error = n.view.Err.Error()
	}
	return out
}

func (d *Daemon) matchStatus(s *session) status.Match {
	summary := d.summarize(s)
	out := status.Match{
		ID: s.match.Begin.Match, Serial: s.serial, Running: s.endReason == "",
		FirstTick: summary.FirstTick, LastTick: summary.LastTick, Ticks: summary.Ticks,
		Compared: summary.Compared, Missed: summary.Missed, Settled: summary.Settled && s.unwritten == 0,
		Recording: s.recorder.Path(), FailedChecks: []status.FailedCheck{},
	}
	for _, check := range s.checks.failed {
		out.FailedChecks = append(out.FailedChecks, d.failedCheck(s, check))
	}
	return out
}

func (d *Daemon) peerStatus(s *session, p *peer.Status, links map[uint64]transport.LinkStats) status.Peer {
	out := status.Peer{
		ID: strconv.FormatUint(p.ID, 10), State: string(p.State), Reason: p.Reason, Left: true,
		Extended: p.Extended, Spectator: p.Spectator, Version: p.Version,
		Compared: p.Compared, Missed: p.Missed, Complete: p.Complete, LastCommonTick: p.LastCommonTick,
		LagTicks: p.LagTicks, DivergedTick: p.DivergedTick, ApartTicks: p.ApartTicks,
		ModsCompared: p.ModsCompared, ModsNote: p.ModsNote, Link: linkStatus(links, p.ID),
		Totals: status.PeerTotals{Traffic: []status.Traffic{}, Requests: []status.Requests{}},
	}
	if s != nil {
		known := s.participant(p.ID)
		out.Name, out.Build = known.name, known.environment[match.BuildKey]
	}
	if m := d.roster.find(p.ID); m != nil {
		out.Name, out.Slot, out.Left = m.name, m.slot, m.silent
	}
	if out.Left && p.State == peer.Exchanging && !p.Complete {
		out.State, out.Reason = string(peer.Waiting), "it has left"
	}
	if link, tried := links[p.ID]; tried && !link.Up && link.Problem != "" && p.State == peer.Waiting {
		out.Reason = "no link yet: " + link.Problem
	}
	if d.cfg.NoExchange {
		out.Reason = "this daemon only records (--no-exchange)"
	}
	totals := d.detector.PeerTotals(p.ID)
	out.Totals.Compared, out.Totals.Missed = totals.Compared, totals.Missed
	for _, traffic := range totals.Traffic {
		out.Totals.Traffic = append(out.Totals.Traffic, status.Traffic(traffic))
	}
	for _, requests := range totals.Requests {
		out.Totals.Requests = append(out.Totals.Requests, status.Requests(requests))
	}
	return out
}

func linkStatus(links map[uint64]transport.LinkStats, id uint64) *status.Link {
	link, known := links[id]
	if !known {
		return nil
	}
	out := &status.Link{Up: link.Up && link.Silence < silenceShownAsDown, Relayed: link.Relayed, Reconnects: link.Reconnects, BytesSent: link.BytesSent, BytesReceived: link.BytesReceived}
	if link.RTT > 0 {
		out.RTTMs, out.Loss = new(float64(link.RTT)/float64(time.Millisecond)), &link.Loss
	}
	return out
}

func (d *Daemon) totalsStatus(network transport.Stats) status.Totals {
	out, detector := d.totals, d.detector.Totals()
	out.Compared, out.Missed, out.WireBytesSent = detector.Compared, detector.Missed, network.BytesSent
	out.QueueDrops, out.PacketsDropped = maps.Clone(out.QueueDrops), maps.Clone(out.PacketsDropped)
	out.QueueDrops[dropLogLine] = d.console.dropped.Load() + d.book.Dropped()
	for _, counts := range []map[string]uint64{detector.Dropped, network.Dropped} {
		for reason, count := range counts {
			out.PacketsDropped[reason] += count
		}
	}
	return out
}

// verdict claims agreement only for ticks that were compared, and says which those are.
func (d *Daemon) verdict(s *session, peers []peer.Status) (verdict, summary string) {
	if s == nil {
		return status.Idle, "No match has begun."
	}
	switch finding := d.firstFinding(s); {
	case finding != nil:
		verdict, summary = status.Desync, describeDesync(finding)
	case s.summary.Diverged || s.summary.Pending:
		verdict, summary = status.Checking, "Hashes differ; the first differing tick is being looked for."
	case s.summary.Compared == 0:
		verdict, summary = status.NothingCompared, "Nothing compared: "+d.whyNothingCompared(s)+"."
	default:
		verdict, summary = status.InSync, describeAgreement(&s.summary, peers)+" "+s.uncompared(peers)
	}
	return verdict, strings.TrimSpace(s.differingBuilds(peers) + " " + summary)
}

func describeAgreement(summary *peer.Summary, peers []peer.Status) string {
	var upTo []uint32
	for _, p := range peers {
		if p.Compared > 0 && p.LastCommonTick != nil {
			upTo = append(upTo, *p.LastCommonTick)
		}
	}
	text := fmt.Sprintf("In sync with %d of %d peers", len(upTo), len(peers))
	if len(upTo) > 0 {
		text += fmt.Sprintf(" up to tick %d", slices.Min(upTo))
	}
	return fmt.Sprintf("%s: %d ticks compared, %d missed.", text, summary.Compared, summary.Missed)
}
