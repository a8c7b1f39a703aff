package dev

import (
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/fetch"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/timeline"
	"github.com/wsxd/wsxd/internal/version"
)

// searchedGroups bounds the other states whose past one bundle looks into.
const searchedGroups = 3

// supplier returns whose evidence stands for the group, or nil while a state may yet come.
func (g group) supplier() *voter {
	if at := slices.IndexFunc(g, func(v *voter) bool { return v.side.Detail != nil }); at >= 0 {
		return g[at]
	}
	if slices.ContainsFunc(g, func(v *voter) bool { return v.draft == nil }) {
		return nil
	}
	return g[0]
}

// submit has each bundle written whose evidence is in, and reports whether that was the last.
func (i *incident) submit() (done bool) {
	// Votes are counted again only when more evidence has come, since a breakpoint may last for hours.
	in := count(i.voters, func(v *voter) bool { return v.draft != nil })
	if in > i.drafts && !i.play.desk.host.Backlogged() && i.submitReady() {
		i.drafts = in
	}
	if !slices.ContainsFunc(i.voters, func(v *voter) bool { return v.lead != nil && !v.submitted }) {
		return true
	}
	if p := i.play; !i.stalled && in < len(i.voters) && p.desk.now()-i.at > 2*votePatience {
		i.stalled = true
		owing := p.names(func(s *seat) bool { v := i.voterOf(s); return v != nil && v.draft == nil })
		p.desk.host.Print(fmt.Sprintf("The bundle waits for %s to send the state of tick %d. If it stands at a breakpoint, let it go on.", owing, i.tick))
	}
	return false
}

// submitReady begins with the suspects, whose finding is the one to print. It reports false if the writer had no room for all.
func (i *incident) submitReady() (all bool) {
	votes := map[*voter]vote{}
	for _, v := range i.voters {
		if v.lead != nil && !v.submitted && v.draft != nil {
			votes[v] = i.voteOf(v)
		}
	}
	for _, suspects := range []bool{true, false} {
		for _, v := range i.voters {
			seen, due := votes[v]
			if due && (seen.suspect == model.SuspectUs) == suspects && !slices.ContainsFunc(seen.groups[1:], func(g group) bool { return g.supplier() == nil }) {
				if i.play.desk.host.Backlogged() {
					return false
				}
				v.submitted = true
				i.write(v, &seen)
			}
		}
	}
	return true
}

func (i *incident) write(v *voter, seen *vote) {
	p, draft := i.play, v.draft
	draft.Local.ID, draft.Contrib, draft.Incident = v.client.id, v.lead.Divergence.Contrib, fmt.Sprintf("%016x", p.key^uint64(i.tick))
	draft.Suspect, draft.Groups, draft.Unheard = seen.suspect, seen.counts, seen.unheard

	// The bundle's peer is its first member that differs.
	var seats []*seat
	steps := []uint64{v.state.Steps}
	for _, g := range seen.groups[1:] {
		seats, steps = append(seats, g.supplier().seat), append(steps, g[0].state.Steps)
	}
	suppliers := len(seats)
	for _, s := range p.seats {
		if s != v.seat && !slices.Contains(seats[:suppliers], s) {
			seats = append(seats, s)
		}
	}
	groupOf := map[uint64]int{}
	for n, s := range seats {
		groupOf[s.client.id] = seen.groupOf(s)
		draft.Members = append(draft.Members, i.member(v, s, seen.groupOf(s), n < suppliers))
	}
	draft.ShowSteps(steps, func(m *bundle.Member) int { return groupOf[m.ID] })

	blame := seen.describe()
	p.desk.host.Write(v.client.session, v.Match, draft, i.search(v, seats[:suppliers]),
		func(path string, report *bundle.Report) { p.show(v.client.name, blame, path, report) })
}

func (i *incident) member(v *voter, s *seat, group int, supplies bool) bundle.Member {
	m := bundle.Member{Differs: group > 0, State: stateOtherVersion, Version: version.Number, Content: s.Begin.Content}
	if supplies {
		m.Side = i.voterOf(s).side
		m.History = &timeline.History{Kept: m.History.Kept}
	}
	m.ID, m.Name, m.Spectator, m.Authority, m.Environment = s.client.id, s.client.name, s.Begin.Spectator, s.Begin.Authority, s.Environment
	if s.ticks > 0 {
		m.FirstTick, m.TheirTick = new(s.first), new(s.last)
	}
	if !s.running() && s.last < v.last {
		m.LeftAtTick = m.TheirTick
	}
	both := v.pairWith(s)
	if both == nil {
		return m
	}
	m.State, m.ContributorsMatch, m.Compared, m.LastCommonTick = stateWaiting, both.WithMods, uint64(both.Compared), both.common.end()
	if both.Divergence != nil {
		m.State, m.DivergedTick = stateDiverged, &both.Divergence.Tick
	} else if both.common.any {
		m.State = stateExchanging
	}
	if group >= 0 {
		if m.Hashes = game.Hashes(&i.voterOf(s).state); !both.WithMods {
			m.Hashes.Contributors = nil
		}
	}
	return m
}

func (i *incident) newPast(v *voter) *fetch.Side {
	return &fetch.Side{
		Tick: i.tick, Kept: v.side.History.Kept, Redactor: i.redactor, Notes: func(*redact.Redactor) []byte { return nil },
		Twins: i.twins, Fingerprint: v.history.Fingerprints(),
	}
}

// search returns the slow job that finds where the first few suppliers' states really parted from a voter's.
func (i *incident) search(v *voter, suppliers []*seat) func() {
	ours := i.newPast(v)
	var theirs []*fetch.Side
	for _, s := range suppliers[:min(len(suppliers), searchedGroups)] {
		other := i.voterOf(s)
		if other.past == nil {
			other.past = i.newPast(other)
		}
		theirs = append(theirs, other.past)
	}
	members := v.draft.Members
	return func() {
		for n, side := range theirs {
			members[n].History.Search = fetch.Search(ours, side)
		}
	}
}
