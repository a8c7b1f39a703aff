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
	state proto.Pair
	ours  bool
	// members has those best asked for evidence first.
	members []*remote
}

// groups sorts the members by state: ours first, then that of the first dissenter.
func (v *vote) groups() []*stateGroup {
	groups := []*stateGroup{{state: v.ours.Pair(), ours: true}}
	lead := v.dissenters()[0]
	voters := slices.Clone(v.match.remotes)
	if !slices.Contains(voters, lead) {
		voters = append(voters, lead)
	}
	// Those whose mods hash cannot be compared go last, and by engine hash alone.
	for _, byMods := range []bool{true, false} {
		for _, p := range voters {
			if state, _ := v.hashesOf(p); state != nil && p.modsCompared() == byMods {
				groups = join(groups, p, *state, p.dispute.partedAt(v.tick))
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

// join puts a member in its group. One that would fit several cannot vote; if it
// is a dissenter it must still appear, and goes to the first.
func join(groups []*stateGroup, p *remote, state proto.Pair, dissenter bool) []*stateGroup {
	var fitting []*stateGroup
	for _, c := range groups {
		if !rules.Differ(c.state, state, p.modsCompared()) {
			fitting = append(fitting, c)
		}
	}
	switch {
	case len(fitting) == 0:
		return append(groups, &stateGroup{state: state, members: []*remote{p}})
	case len(fitting) == 1 || dissenter:
		fitting[0].members = append(fitting[0].members, p)
	}
	return groups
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
		count.Add(p.spectator, p.authority)
	}
	if c.ours {
		count.Add(v.match.Spectator, v.match.Authority)
	}
	return count
}

func (c *stateGroup) describe(v *vote) Group {
	count := c.count(v)
	g := Group{Engine: c.state.Engine, Mods: c.state.Mods, Ours: c.ours, Players: count.Players, Spectators: count.Spectators, Authorities: count.Authorities}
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
