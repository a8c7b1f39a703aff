package dev

import (
	"fmt"
	"slices"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/fetch"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/states"
	"github.com/wsxd/wsxd/internal/timeline"
)

const (
	reportsPerSeat = 3
	// maxUnwritten bounds one game's matches whose bundles are still to come.
	maxUnwritten = 32
	// gatherFor is how long a verdict waits to name all who differ.
	gatherFor = 200 * time.Millisecond
	// Bundles wait for the votes of slower games for votePatience, and for catchUpPatience while those play or are being launched.
	// One that comes to the tick later still gets its own.
	votePatience, catchUpPatience = time.Second, 10 * time.Second
	// standingStill ends the wait for the ticks that follow a desync.
	standingStill = 250 * time.Millisecond
)

// incident is the vote on one tick, and the bundles that come of it.
type incident struct {
	play   *play
	tick   model.Tick
	at     time.Duration
	voters []*voter
	// closed is set once evidence is being collected, and stalled once we have said whose it waits for.
	closed, stalled bool
	// drafts counts the voters whose evidence was in at the last look.
	drafts   int
	redactor *redact.Redactor
	// twins spares each bundle the states that an earlier one has searched. Only their writer may use it.
	twins *fetch.Twins
}

// voter is a seat that had the tick.
type voter struct {
	*seat
	state model.State
	// lead is the pair that tells most about its desync. It is nil for a mere witness, who gets no report.
	lead                 *pair
	announced, submitted bool
	// draft is nil until its evidence is in, and side is the part of it that others' bundles get.
	draft *game.Draft
	side  bundle.Side
	// history is the side's, as it is kept.
	history states.Span
	// past spares the bundles that it supplies from each working through its history. Only their writer may use it.
	past *fetch.Side
}

// part takes a pair's first difference. before spans the ticks at which it agreed.
func (p *play) part(parted *pair, before span) {
	tick := parted.Divergence.Tick
	if p.desync == "" || tick < p.desyncTick {
		p.desyncTick, p.desync = tick, fmt.Sprintf("%s and %s differ %s.", parted.seats[0].client.name, parted.seats[1].client.name, render.Where(parted.Divergence.Window))
	}
	for _, s := range parted.seats {
		if v := p.openVoter(s, tick); v != nil && v.lead != nil {
			if !v.announced && tellsMore(parted, v.lead) {
				v.lead = parted
				s.client.session.Secure(s.Match, tick, parted.Divergence.LastAgreedTick)
			}
			continue
		}
		// Two that have not agreed since an earlier desync only repeat it.
		repeats := slices.ContainsFunc(s.reported, func(earlier model.Tick) bool { return earlier <= tick && (!before.any || before.to < earlier) })
		flooding := s.client.unwritten() >= maxUnwritten || len(p.desk.plays) > 2*maxPlays
		if !repeats && !flooding && len(s.reported) < reportsPerSeat {
			s.reported = append(s.reported, tick)
			s.client.session.Secure(s.Match, tick, parted.Divergence.LastAgreedTick)
			p.incidentAt(tick).voterOf(s).lead = parted
		}
	}
}

func (c *client) unwritten() int {
	return count(c.seats, func(s *seat) bool { return s.Writing() || s.play != nil && len(s.play.incidents) > 0 })
}

func tellsMore(a, b *pair) bool {
	ours, theirs := a.Divergence.LastAgreedTick, b.Divergence.LastAgreedTick
	return ours != nil && (theirs == nil || *ours > *theirs)
}

func (p *play) openIncident(tick model.Tick) *incident {
	if at := slices.IndexFunc(p.incidents, func(i *incident) bool { return i.tick == tick && !i.closed }); at >= 0 {
		return p.incidents[at]
	}
	return nil
}

func (p *play) openVoter(s *seat, tick model.Tick) *voter {
	if open := p.openIncident(tick); open != nil {
		return open.voterOf(s)
	}
	return nil
}

func (p *play) incidentAt(tick model.Tick) *incident {
	i := p.openIncident(tick)
	if i == nil {
		i = &incident{play: p, tick: tick, at: p.desk.now()}
		p.incidents = append(p.incidents, i)
	}
	for _, s := range p.seats {
		i.hear(s)
	}
	return i
}

func (i *incident) voterOf(s *seat) *voter {
	if at := slices.IndexFunc(i.voters, func(v *voter) bool { return v.seat == s }); at >= 0 {
		return i.voters[at]
	}
	return nil
}

// hear takes a seat's hashes and secures its state, if it has the tick.
func (i *incident) hear(s *seat) {
	if state, _ := s.hashes.at(i.tick); state != nil && !i.closed && i.voterOf(s) == nil {
		i.voters = append(i.voters, &voter{seat: s, state: *state})
		s.client.session.Secure(s.Match, i.tick, nil)
	}
}

func (p *play) owesVerdict(s *seat) bool {
	return slices.ContainsFunc(p.incidents, func(i *incident) bool {
		v := i.voterOf(s)
		return v != nil && v.lead != nil && !v.announced
	})
}

// yetToReach reports whether a seat's vote may still come.
func (i *incident) yetToReach(s *seat) bool { return s.running() && (s.ticks == 0 || s.last < i.tick) }

// advance reports whether all its bundles have gone to be written.
func (i *incident) advance() (done bool) {
	if !i.closed {
		p, now := i.play, i.play.desk.now()
		waited, launching := now-i.at, p.awaitedInstances() > 0
		awaited := launching || slices.ContainsFunc(p.seats, i.yetToReach)
		if awaited && waited < gatherFor {
			return false
		}
		i.announce()
		coming := launching || slices.ContainsFunc(p.seats, func(s *seat) bool {
			return i.yetToReach(s) && (s.client.instance != 0 || now-s.tickAt < votePatience)
		})
		aftermath := slices.ContainsFunc(i.voters, func(v *voter) bool {
			return v.running() && v.last-i.tick < timeline.Aftermath && now-v.tickAt < standingStill
		})
		if (awaited || aftermath) && waited < votePatience || coming && waited < catchUpPatience {
			return false
		}
		i.collect()
	}
	return i.submit()
}

func (i *incident) announce() {
	p := i.play
	for _, v := range i.voters {
		if v.lead == nil || v.announced {
			continue
		}
		v.announced = true
		found, theirs := v.lead.Divergence, i.voterOf(v.lead.other(v.seat))
		event := gamesock.Desync{
			Source: bundle.SourcePeer, Tick: i.tick, Exact: found.Exact, LastAgreedTick: found.LastAgreedTick, Differing: found.Differing, Contrib: found.Contrib,
			Engine: gamesock.HashPair{Ours: v.state.Engine, Theirs: theirs.state.Engine}, Mods: gamesock.HashPair{Ours: v.state.Mods, Theirs: theirs.state.Mods},
		}
		theirAuthority := false
		for _, other := range i.dissenters(v) {
			event.Peers, event.PeerIDs = append(event.Peers, other.client.name), append(event.PeerIDs, other.client.id)
			theirAuthority = theirAuthority || other.Begin.Authority
		}
		event.Authority = gamesock.Authority(v.Begin.Authority, theirAuthority)
		finding := &status.Finding{
			Match: p.id, Serial: v.Serial, Tick: i.tick, Exact: found.Exact, LastAgreedTick: found.LastAgreedTick,
			Game: v.client.name, Peers: event.Peers, Differing: found.Differing, Contrib: found.Contrib,
		}
		event.Message = daemon.DescribeDesync(finding) + " The match goes on, and a report is being saved."
		p.desk.host.Announce(finding)
		v.client.session.Announce(v.Match, event, false)
		p.showVerdict(v.seat, theirs.seat, event.Peers, found.Window)
	}
}

// dissenters returns those who part from a voter at the tick, its lead first.
func (i *incident) dissenters(v *voter) []*voter {
	all := []*voter{i.voterOf(v.lead.other(v.seat))}
	for _, other := range i.voters {
		if both := v.pairWith(other.seat); both != nil && both != v.lead && both.Divergence != nil && both.Divergence.Tick == i.tick {
			all = append(all, other)
		}
	}
	return all
}

func (i *incident) collect() {
	i.closed, i.redactor, i.twins = true, i.play.desk.host.Redactor(), new(fetch.Twins)
	for _, v := range i.voters {
		window := model.Window{Tick: i.tick}
		if v.lead != nil {
			window = v.lead.Divergence.Window
		}
		v.client.session.Collect(v.Match, window, &v.state, func(draft *game.Draft) {
			v.draft, v.side, v.history = draft, draft.Local, v.client.session.History(v.Match)
		})
	}
}
