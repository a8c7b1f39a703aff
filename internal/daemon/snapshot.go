package daemon

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/bounded"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/internal/version"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/transport"
)

const (
	// silenceShownAsDown is far less than the transport waits before it gives a link up.
	silenceShownAsDown = 5 * time.Second
	earlierMatchesKept = 16
)

// Reasons under which the daemon itself drops things.
const (
	DropReply       = "game_not_reading"
	dropGameAbsent  = "game_not_carrying"
	dropEvidenceJob = "evidence_queue_full"
	dropLogLine     = "log_line"
)

// monitor gives the account of the other parts.
type monitor struct {
	*core
	network  *network
	findings *findings
	console  *console
	packer   *worker
	// account is snapshot, or a Host's.
	account func() *status.Status
	// scraping lets one scrape at a time into the event loop's queue.
	scraping sync.Mutex

	earlier []status.Match
	watch   watch
	// periodsLogged is the last warning about periods that was logged.
	periodsLogged string
	// last may be read once concluded is closed.
	last      *status.Status
	concluded chan struct{}
}

// keepFigures is for a match that is about to be forgotten.
func (mon *monitor) keepFigures(m *live.Match) {
	mon.earlier = bounded.Append(mon.earlier, mon.matchStatus(m), earlierMatchesKept)
}

// status returns a fresh account of the daemon. It is safe from any goroutine.
func (mon *monitor) status() *status.Status {
	mon.scraping.Lock()
	defer mon.scraping.Unlock()
	answer := make(chan *status.Status, 1)
	if mon.loop.post(func() { answer <- mon.account() }) {
		select {
		case snapshot := <-answer:
			return snapshot
		case <-mon.loop.stopped:
		case <-mon.loop.stop:
		}
	}
	select {
	case <-mon.loop.stop:
		<-mon.concluded
		return mon.last
	default:
		return mon.stoppedStatus()
	}
}

// conclude sets the last report, which may be nil if there is none to give.
func (mon *monitor) conclude(last *status.Status) {
	mon.last = cmp.Or(last, mon.stoppedStatus())
	mon.last.Stopped = true
	close(mon.concluded)
}

func (mon *monitor) stoppedStatus() *status.Status {
	out := mon.emptyStatus()
	out.Summary = "The daemon has stopped checking."
	return out
}

func (mon *monitor) emptyStatus() *status.Status {
	return &status.Status{
		Version: version.Number, Name: mon.self.shown.Load().name, PID: os.Getpid(), StartedAt: mon.loop.started.UTC(), Verdict: status.Idle,
		Warnings: []string{}, Peers: []status.Peer{}, Earlier: []status.Match{}, Findings: []status.Finding{},
	}
}

func (mon *monitor) snapshot() *status.Status {
	mon.watchMatch()
	out, m, network := mon.emptyStatus(), mon.comparer.Latest(), mon.network.stats()
	if hello := mon.session.Hello; hello != nil {
		out.Game = &status.Game{Name: hello.Game, Build: hello.Build, Connected: mon.session.Connected()}
	}
	if out.Lobby = mon.network.status(); out.Lobby != nil || mon.network.carriedSelf != 0 {
		out.ID = strconv.FormatUint(mon.network.memberID(), 10)
	}
	out.Earlier = append(out.Earlier, mon.earlier...)
	serial := 0
	for _, open := range mon.comparer.Matches {
		if open == m {
			out.Match, serial = new(mon.matchStatus(m)), m.Serial
		} else {
			out.Earlier = append(out.Earlier, mon.matchStatus(open))
		}
	}
	slices.SortFunc(out.Earlier, func(a, b status.Match) int { return a.Serial - b.Serial })
	peers := mon.detector.Peers(serial)
	for _, p := range peers {
		out.Peers = append(out.Peers, mon.peerStatus(m, &p, network.Links))
	}
	for _, finding := range mon.findings.list {
		out.Findings = append(out.Findings, *finding)
	}
	if mon.uploads != nil {
		out.Uploads = mon.uploads.Status()
		out.Uploads.Matches = mon.reporter.status()
	}
	out.Totals = mon.totalsStatus(network)
	out.Verdict, out.Summary = mon.verdict(m, out.Peers)
	builds := differingBuilds(m, peers)
	out.Summary = strings.TrimSpace(builds + " " + out.Summary)
	out.Warnings = slices.DeleteFunc(append([]string{builds}, mon.warnings(m, out.Peers)...), func(text string) bool { return text == "" })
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

func (mon *monitor) matchStatus(m *live.Match) status.Match {
	summary := m.Summary()
	out := status.Match{
		ID: m.Begin.Match, Serial: m.Serial, Running: m.EndReason == "",
		FirstTick: summary.FirstTick, LastTick: summary.LastTick, Ticks: summary.Ticks,
		Compared: summary.Compared, Missed: summary.Missed, Lost: m.Coverage().Lost, Settled: mon.session.Stage(m.Match) >= game.Expecting,
		Recording: m.Recorder.Path(), FailedChecks: []status.FailedCheck{},
	}
	for _, check := range m.FailedChecks {
		out.FailedChecks = append(out.FailedChecks, status.FailedCheck{Tick: check.Tick, Reasons: game.Reasons(check), TicksAfterDesync: m.TicksAfterDesync(check.Tick)})
	}
	return out
}

func (mon *monitor) peerStatus(m *live.Match, p *peer.Status, links map[uint64]transport.LinkStats) status.Peer {
	out := status.Peer{
		ID: strconv.FormatUint(p.ID, 10), State: string(p.State), Reason: p.Reason, Left: true,
		Extended: p.Extended, Spectator: p.Spectator, Authority: p.Authority, Version: p.Version,
		Compared: p.Compared, Missed: p.Missed, Complete: p.Complete, LastCommonTick: p.LastCommonTick,
		LagTicks: p.LagTicks, DivergedTick: p.DivergedTick, ApartTicks: p.ApartTicks,
		ModsCompared: p.ModsCompared, ModsNote: p.ModsNote, Link: linkStatus(links, p.ID),
		Totals: status.PeerTotals{Traffic: []status.Traffic{}, Requests: []status.Requests{}},
	}
	if m != nil {
		known := m.Participant(p.ID)
		out.Name, out.Build = known.Name, known.Build()
	}
	if member := mon.network.roster.find(p.ID); member != nil {
		out.Name, out.Slot, out.Left = member.name, member.slot, member.silent
	}
	if m != nil && p.State != peer.Diverged {
		mon.markStale(m, p, &out)
	}
	if link, tried := links[p.ID]; tried && !link.Up && link.Problem != "" && p.State == peer.Waiting {
		out.Reason = "no link yet: " + link.Problem
	}
	if mon.cfg.NoExchange {
		out.Reason = "this daemon only records (--no-exchange)"
	}
	totals := mon.detector.PeerTotals(p.ID)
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

func (mon *monitor) totalsStatus(network transport.Stats) status.Totals {
	played, found, detector := &mon.session.Totals, mon.findings, mon.detector.Totals()
	out := status.Totals{
		Matches: played.Matches, Ticks: played.Ticks, BadLines: played.BadLines, FailedChecks: played.FailedChecks,
		Desyncs: found.desyncs, Bundles: found.bundles, BundleErrors: found.bundleErrors, TimeToVerdict: found.timeToVerdict,
		Compared: detector.Compared, Missed: detector.Missed, WireBytesSent: network.BytesSent,
		PacketsDropped: map[string]uint64{dropGameAbsent: mon.network.uncarried},
		QueueDrops: map[string]uint64{
			DropReply: played.DroppedReplies, dropEvidenceJob: mon.packer.refused, dropLogLine: mon.console.dropped.Load() + mon.book.Dropped(),
		},
	}
	for _, counts := range []map[string]uint64{detector.Dropped, network.Dropped} {
		for reason, count := range counts {
			out.PacketsDropped[reason] += count
		}
	}
	return out
}
