package dev

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/wsxd/wsxd/internal/bounded"
	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/peer"
)

const accountsKept = 16

// A game is shown as a peer is.
const (
	stateWaiting      = string(peer.Waiting)
	stateExchanging   = string(peer.Exchanging)
	stateDiverged     = string(peer.Diverged)
	stateOtherVersion = string(peer.VersionMismatch)
)

// ledger is what outlasts plays and games.
type ledger struct {
	compared, missed uint64
	departed         tally
	// recent holds the last few plays, and worst the first with the worst verdict of all.
	recent    []*account
	worst     *account
	concluded int
	// caveats are those of the first play that had any.
	caveats string
	// unlaunchedPlayed counts the matches played by games that came through the common socket.
	unlaunchedPlayed int
}

func (l *ledger) enter(a *account) {
	l.recent = bounded.Append(l.recent, a, accountsKept)
	if l.caveats == "" && a.caveats != "" {
		l.caveats = fmt.Sprintf(" In %s:%s", a.title, a.caveats)
	}
	if l.concluded++; l.worst == nil || a.worseThan(l.worst) {
		l.worst = a
	}
}

// tally sums the totals of sessions.
type tally struct {
	game.Totals
	// firstRefused is whose FirstRefusal it is.
	firstRefused string
}

func (t *tally) add(c *client) {
	more := c.session.Totals
	if t.BadLines == 0 {
		t.FirstRefusal, t.firstRefused = more.FirstRefusal, c.name
	}
	t.Matches, t.Ticks, t.BadLines = t.Matches+more.Matches, t.Ticks+more.Ticks, t.BadLines+more.BadLines
	t.FailedChecks, t.DroppedReplies = t.FailedChecks+more.FailedChecks, t.DroppedReplies+more.DroppedReplies
	t.RefusedMatch = cmp.Or(t.RefusedMatch, more.RefusedMatch)
}

func (d *desk) totals() tally {
	all := d.departed
	for _, c := range d.clients {
		all.add(c)
	}
	return all
}

// Describe implements daemon.Guest. The verdict is that of the worst open play, else of the last; once stopped, of the worst of all.
func (d *desk) Describe(out *status.Status) {
	accounts := slices.Clone(d.recent)
	var shown *account
	for _, p := range d.plays {
		a := p.account()
		if accounts = append(accounts, a); shown == nil || !shown.worseThan(a) {
			shown = a
		}
	}
	if d.stopped && d.worst != nil && (shown == nil || d.worst.worseThan(shown)) {
		shown = d.worst
	} else if shown == nil && len(accounts) > 0 {
		shown = accounts[len(accounts)-1]
	}
	out.Summary = "No match has begun."
	if shown != nil {
		out.Verdict, out.Summary, out.Match = shown.verdict, fmt.Sprintf("%s That is %s.", shown.summary, shown.title), &shown.Match
	}
	if d.stopped && d.concluded > 1 && out.Verdict == status.InSync {
		out.Summary = fmt.Sprintf("All %d plays were in sync.%s", d.concluded, d.caveats)
	}
	for _, a := range accounts {
		if a != shown {
			out.Earlier = append(out.Earlier, a.Match)
		}
	}
	for _, c := range d.clients {
		out.Peers = append(out.Peers, c.describe())
	}
	if d.newest != nil {
		out.Game = &status.Game{Name: d.newest.Game, Build: d.newest.Build, Connected: len(d.byConn) > 0}
	}
	all := d.totals()
	out.Totals.Matches, out.Totals.Ticks, out.Totals.BadLines, out.Totals.FailedChecks = all.Matches, all.Ticks, all.BadLines, all.FailedChecks
	out.Totals.Compared, out.Totals.Missed, out.Totals.QueueDrops[daemon.DropReply] = d.compared, d.missed, all.DroppedReplies
	if all.BadLines > 0 {
		out.Warnings = append(out.Warnings, fmt.Sprintf("Lines from games were refused (%d), such as line %d of %s: %s.", all.BadLines, all.FirstRefusal.Line, all.firstRefused, all.FirstRefusal.Message))
	}
}

func (c *client) describe() status.Peer {
	out := status.Peer{State: stateWaiting, Reason: "in no match"}
	if s := c.latest(); s != nil && s.shown != nil {
		out = *s.shown
	} else if s != nil && s.play != nil {
		out = s.describe()
	}
	out.Slot, out.ID, out.Name, out.Left = c.slot, strconv.FormatUint(c.id, 10), c.name, c.conn == nil
	out.Build, out.Extended = c.session.Hello.Build, true
	out.Totals = status.PeerTotals{Compared: c.compared, Missed: c.missed, Traffic: []status.Traffic{}, Requests: []status.Requests{}}
	return out
}

func (s *seat) describe() status.Peer {
	coverage, missed := s.coverage()
	out := status.Peer{
		State: stateWaiting, Reason: s.play.String(), Stale: s.stale(), Spectator: s.Begin.Spectator, Authority: s.Begin.Authority,
		Compared: coverage.Compared, Missed: missed, LastCommonTick: s.common.end(), Complete: s.common.has(s.last),
		ModsCompared: slices.ContainsFunc(s.pairs, func(p *pair) bool { return p.WithMods }),
	}
	why, remedy := s.shortfall()
	if why != "" {
		out.Reason += ": " + why
	}
	switch {
	case len(s.reported) > 0:
		out.State, out.DivergedTick = stateDiverged, new(slices.Min(s.reported))
	case s.common.any:
		out.State = stateExchanging
	case remedy == remedyVersion:
		out.State = stateOtherVersion
	}
	if s.ticks > 0 {
		newest := slices.MaxFunc(s.play.seats, func(a, b *seat) int { return cmp.Compare(a.last, b.last) })
		out.LagTicks = new(int64(newest.last - s.last))
	}
	return out
}

// judge completes an outcome once all plays are concluded.
func (d *desk) judge(outcome *daemon.Outcome) {
	outcome.RefusedMatch, outcome.Matches = d.totals().RefusedMatch, d.concluded
	silent := d.silentInstances()
	switch {
	case d.worst == nil:
	case d.worst.verdict == status.Desync:
		outcome.Desync = true
	case len(silent) > 0:
		outcome.Unproven = fmt.Sprintf("no tick that counts came from %s.", listNames(silent))
		outcome.Remedy = "make every instance connect to the WSXD_SOCKET that it is given, and play."
	case d.worst.verdict != status.InSync:
		outcome.Unproven, outcome.Remedy = outcome.Status.Summary, d.worst.remedy
	default:
		outcome.FewestPeers = 1
	}
	if len(silent) > 0 && outcome.Status.Verdict == status.InSync {
		outcome.Status.Verdict, outcome.Status.Summary = status.PartlyCompared, "Partly compared: what was compared agrees, but "+outcome.Unproven
	}
}
