package peer

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
	"github.com/wsxd/wsxd/proto"
)

// stateGroup is the members that share one state at a vote's tick.
type stateGroup struct {
	state model.Hashes
	ours  bool
	// members has those best asked for evidence first.
	members []*remote
	// undecided are those of them that fit another group as well, and so have no vote.
	undecided []*remote
}

// groups sorts the members by state: ours first, then that of the first dissenter.
func (v *vote) groups() []*stateGroup {
	groups := []*stateGroup{{state: model.HashesOf(&v.ours), ours: true}}
	lead := v.dissenters()[0]
	voters := slices.Clone(v.match.remotes)
	if !slices.Contains(voters, lead) {
		voters = append(voters, lead)
	}
	// Those whose mods hash cannot be compared go last, and by engine hash alone. Nobody
	// joins a group until all are founded, since one whose steps are not known may fit several.
	var joiners []*remote
	for _, byMods := range []bool{true, false} {
		for _, p := range voters {
			switch state, _ := v.hashesOf(p); {
			case state == nil || p.modsCompared() != byMods:
			case len(fitting(groups, p, *state)) == 0:
				groups = append(groups, &stateGroup{state: *state, members: []*remote{p}})
			default:
				joiners = append(joiners, p)
			}
		}
	}
	for _, p := range joiners {
		// One that fits several cannot vote; if it is a dissenter it must still appear, and goes to the first.
		state, _ := v.hashesOf(p)
		if fits := fitting(groups, p, *state); len(fits) == 1 || p.dispute.partedAt(v.tick) {
			if fits[0].members = append(fits[0].members, p); len(fits) > 1 {
				fits[0].undecided = append(fits[0].undecided, p)
			}
		}
	}
	for n, c := range groups {
		slices.SortFunc(c.members, func(a, b *remote) int { return cmp.Compare(v.preference(b), v.preference(a)) })
		if n > 1 && slices.Contains(c.members, lead) {
			groups[1], groups[n] = c, groups[1]
		}
	}
	return groups
}

// fitting returns the groups from which a member does not differ.
func fitting(groups []*stateGroup, p *remote, state model.Hashes) []*stateGroup {
	return slices.DeleteFunc(slices.Clone(groups), func(c *stateGroup) bool { return rules.Differ(c.state, state, p.modsCompared()) })
}

// preference ranks whom to ask for evidence: one that parted at this tick has
// it pinned, and an extended one has more of it. Among equals, each machine
// picks differently.
func (v *vote) preference(p *remote) uint64 {
	high, low := bits.Mul64(p.member.id^p.d.config.Self, 0x9e3779b97f4a7c15)
	rank := (high ^ low) >> 2
	if p.dispute.partedAt(v.tick) {
		rank |= 1 << 63
	}
	if p.member.extended {
		rank |= 1 << 62
	}
	return rank
}

// supplier returns the member whose evidence has arrived, if any.
func (c *stateGroup) supplier(item proto.Item) *remote {
	for _, p := range c.members {
		if t := p.transfers.download(item); t != nil && t.done {
			return p
		}
	}
	return nil
}

func (c *stateGroup) count(v *vote) model.Group {
	count := model.Group{Ours: c.ours}
	for _, p := range c.members {
		votes := !slices.Contains(c.undecided, p)
		count.Add(p.spectator || !votes, p.authority && votes)
	}
	if c.ours {
		count.Add(v.match.Spectator, v.match.Authority)
	}
	return count
}

func (c *stateGroup) describe(v *vote) Group {
	count := c.count(v)
	g := Group{Engine: c.state.Engine, Mods: c.state.Mods, Steps: c.state.Steps, Ours: c.ours, Players: count.Players, Spectators: count.Spectators, Authorities: count.Authorities}
	for _, p := range c.members {
		g.Members = append(g.Members, p.member.id)
	}
	if slices.Sort(g.Members); c.ours {
		return g
	}
	item := evidenceItem(v.tick)
	if p := c.supplier(item); p != nil {
		t := p.transfers.download(item)
		g.From, g.Evidence, g.Bare = p.member.id, t.data, t.bare
		return g
	}
	g.From, g.Absent = c.members[0].member.id, "the peer left, or the match closed, before its detail could be asked for"
	for _, p := range slices.Backward(c.members) {
		if t := p.transfers.download(item); t != nil {
			g.From, g.Absent = p.member.id, t.whyAbsent()
		}
	}
	return g
}
