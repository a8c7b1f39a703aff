package daemon

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/outbox"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/internal/matchline"
	"github.com/wsxd/wsxd/peer"
)

const (
	// instanceKey is the member key by which a reporter tells its instance to those that it cannot exchange with.
	instanceKey = "wsxd.instance"
	// lastLinePatience is all that a hub can delay an exit by for lines, which can as well go at the next launch.
	lastLinePatience = 2 * time.Second
)

// reporter keeps a line about each match up to date. A nil one does nothing.
type reporter struct {
	mon     *monitor
	lines   *upload.Lines
	reports map[int]*report
}

// report is what has been seen of a match. It only grows, since the hub cannot take a line back.
type report struct {
	began time.Time
	// seats has ours first.
	seats []matchline.Tag
	// pairs has a tag for each member that may be in the match unheard, and 0 for one that we would have heard.
	pairs   map[uint64]matchline.Tag
	builds  []string
	outcome matchline.Outcome
	// told is what the queue has.
	told      matchline.Line
	toldFinal bool
}

func newReporter(mon *monitor, lines *upload.Lines) *reporter {
	return &reporter{mon: mon, lines: lines, reports: map[int]*report{}}
}

// lobbyKeys are our member keys in a lobby that we enter now.
func (n *network) lobbyKeys() map[string]string {
	keys := n.cfg.memberKeys()
	if keys != nil && n.reporter != nil {
		keys[instanceKey] = strconv.FormatUint(uint64(n.instance), 10)
	}
	return keys
}

// lookAtAll is called each second, so that a line survives even the daemon's death.
func (r *reporter) lookAtAll() {
	if r == nil {
		return
	}
	for _, m := range r.mon.comparer.Matches {
		stage := r.mon.session.Stage(m.Match)
		r.look(m, m.Peers())
		r.tell(m, stage == game.Finished)
	}
}

// forget is the last look at a match. Its members were last seen when the detector closed it.
func (r *reporter) forget(m *live.Match) {
	if r != nil {
		r.look(m, nil)
		r.tell(m, true)
		delete(r.reports, m.Serial)
	}
}

func (r *reporter) look(m *live.Match, peers []peer.Status) {
	if r == nil {
		return
	}
	seen := r.reports[m.Serial]
	if seen == nil {
		seen = &report{began: time.Now(), pairs: map[uint64]matchline.Tag{}, builds: []string{matchline.Name(m.Hello.Build)}}
		r.reports[m.Serial] = seen
	}
	outcome := r.outcome(m, peers)
	// Whoever comes to the lobby after a match is over has no part in it, unless it was compared all the same.
	if !seen.toldFinal || m.EndReason == "" || outcome > seen.outcome {
		r.tag(seen, m, peers)
	}
	for _, p := range peers {
		if other := m.Participant(p.ID); p.Compared > 0 && m.BuildDiffers(other) {
			seen.builds = include(seen.builds, matchline.Name(other.Build()), matchline.MaxBuilds)
		}
	}
	seen.outcome = max(seen.outcome, outcome)
}

func include[T comparable](list []T, item T, limit int) []T {
	if len(list) == limit || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// tag notes who is in the match. Its own lobby's ids say nothing of a player, but a game's may be Steam's.
func (r *reporter) tag(seen *report, m *live.Match, peers []peer.Status) {
	n, match := r.mon.network, matchline.Match{LobbyKey: m.LobbyKey, ID: m.Begin.Match}
	member := func(id uint64, instance uint32) matchline.Member {
		if n.cfg.GameCarriesPackets {
			id = 0
		}
		return matchline.Member{ID: id, Instance: instance}
	}
	us, links := member(n.memberID(), n.instance), n.stats().Links
	seen.seats = include(seen.seats, match.Seat(us), matchline.MaxTags)
	for _, p := range peers {
		if p.Instance != nil {
			seen.seats = include(seen.seats, match.Seat(member(p.ID, *p.Instance)), matchline.MaxTags)
		}
		listed := n.roster.find(p.ID)
		pair, known := seen.pairs[p.ID]
		if listed == nil || !known && len(seen.pairs) == matchline.MaxTags {
			continue
		}
		mayBeUnheard := p.Instance == nil && !links[p.ID].Up && (!known || pair != 0)
		if instance, err := strconv.ParseUint(listed.keys[instanceKey], 10, 32); err != nil {
			continue // it reports nothing
		} else if mayBeUnheard || p.State == peer.VersionMismatch {
			seen.pairs[p.ID] = match.Pair(us, member(p.ID, uint32(instance)))
		} else {
			seen.pairs[p.ID] = 0
		}
	}
}

// outcome puts the daemon's verdict in a line's terms. Until a match has settled, no peer vouches for all of it.
func (r *reporter) outcome(m *live.Match, peers []peer.Status) matchline.Outcome {
	var vouching []status.Peer
	if m.Summary().Settled {
		for _, p := range peers {
			vouching = append(vouching, r.mon.peerStatus(m, &p, nil))
		}
	}
	switch verdict, _ := r.mon.verdict(m, vouching); verdict {
	case status.NothingCompared:
		return matchline.NothingCompared
	case status.InSync:
		return matchline.InSync
	case status.Desync:
		if first := r.mon.findings.first(m); first != nil && first.Test {
			return matchline.Test
		}
		return matchline.Desync
	}
	return matchline.PartlyCompared
}

// tell hands the queue a line that has changed. A match without a tick was not played.
func (r *reporter) tell(m *live.Match, final bool) {
	seen := r.reports[m.Serial]
	line := matchline.Line{Tags: slices.Clone(seen.seats), Game: matchline.Name(m.Hello.Game), Builds: slices.Clone(seen.builds), Outcome: seen.outcome}
	for _, tag := range slices.Sorted(maps.Values(seen.pairs)) {
		if tag != 0 {
			line.Tags = include(line.Tags, tag, matchline.MaxTags)
		}
	}
	same := slices.Equal(line.Tags, seen.told.Tags) && slices.Equal(line.Builds, seen.told.Builds) && line.Outcome == seen.told.Outcome
	if m.TickLines == 0 || same && (seen.toldFinal || !final) {
		return
	}
	seen.told, seen.toldFinal = line, final
	r.lines.Put(m.Serial, outbox.WaitingLine{Began: seen.began, Line: line}, final)
}

func (r *reporter) status() *status.MatchLines {
	if r == nil {
		return nil
	}
	return r.lines.Status()
}

func (r *reporter) close() {
	if r != nil {
		r.lines.Close(min(r.mon.cfg.Linger, lastLinePatience))
	}
}
