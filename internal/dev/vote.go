package dev

import (
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/rules"
)

// group is the voters that share a state.
type group []*voter

// vote is an incident as one voter sees it.
type vote struct {
	// groups has the voter's own first, and its lead's next.
	groups []group
	counts []model.Group
	// unheard counts the games that may have played the tick and did not vote, and missingVotes their votes.
	unheard, missingVotes int
	suspect               string
}

func (v *voter) differs(other *voter) bool {
	both := v.pairWith(other.seat)
	return rules.Differ(model.HashesOf(&v.state), model.HashesOf(&other.state), both.WithMods)
}

func (i *incident) voteOf(v *voter) vote {
	lead := i.voterOf(v.lead.other(v.seat))
	out := vote{groups: []group{{v}, {lead}}}
	fitting := func(other *voter) (fits []int) {
		for n, g := range out.groups {
			if !g[0].differs(other) {
				fits = append(fits, n)
			}
		}
		return fits
	}
	var joiners []*voter
	for _, other := range i.voters {
		switch {
		case other == v || other == lead || v.pairWith(other.seat) == nil:
		case len(fitting(other)) == 0:
			out.groups = append(out.groups, group{other})
		default:
			joiners = append(joiners, other)
		}
	}
	// One that does not hash what parts the groups fits several, and abstains.
	for _, other := range joiners {
		if fits := fitting(other); len(fits) == 1 {
			out.groups[fits[0]] = append(out.groups[fits[0]], other)
		}
	}
	for n, g := range out.groups {
		counted := model.Group{Engine: model.Hash(g[0].state.Engine), Mods: model.Hash(g[0].state.Mods), Ours: n == 0}
		for _, member := range g {
			counted.Add(member.Begin.Spectator, member.Begin.Authority)
		}
		out.counts = append(out.counts, counted)
	}
	out.unheard = i.play.awaitedInstances()
	out.missingVotes = out.unheard
	for _, s := range i.play.seats {
		mayHavePlayed := i.yetToReach(s) || s.ticks > 0 && s.last >= i.tick && (s.first <= i.tick || s.MissedStart)
		if mayHavePlayed && out.groupOf(s) < 0 {
			out.unheard++
			out.missingVotes += rules.Votes(s.Begin.Spectator, s.Begin.Authority)
		}
	}
	out.suspect = rules.Suspect(out.counts, out.missingVotes)
	return out
}

func (v *vote) groupOf(s *seat) int {
	return slices.IndexFunc(v.groups, func(g group) bool {
		return slices.ContainsFunc(g, func(member *voter) bool { return member.seat == s })
	})
}

// describe names the suspects.
func (v *vote) describe() string {
	right, proven := rules.Majority(v.counts, v.missingVotes)
	if !proven {
		return render.NoSuspect(v.unheard)
	}
	var names []string
	for _, wrong := range slices.Concat(slices.Delete(slices.Clone(v.groups), right, right+1)...) {
		names = append(names, wrong.client.name)
	}
	return listNames(names)
}
