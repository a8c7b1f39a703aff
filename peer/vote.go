package peer

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/wsxd/wsxd/proto"
)

// camp is the members that share one state at an inquiry's tick.
type camp struct {
	state proto.Pair
	ours  bool
	// members has those best asked for evidence first.
	members []*pair
}

// camps sorts the members by state: ours first, then that of the first dissenter.
func (q *inquiry) camps() []*camp {
	camps := []*camp{{state: proto.Pair{Engine: q.ours.Engine, Mods: q.ours.Mods}, ours: true}}
	lead := q.dissenters()[0]
	voters := slices.Clone(q.match.pairs)
	if !slices.Contains(voters, lead) {
		voters = append(voters, lead)
	}
	// Those whose mods hash cannot be compared go last, and by engine hash alone.
	for _, byMods := range []bool{true, false} {
		for _, p := range voters {
			if state, _ := q.stance(p); state != nil && p.modsCompared() == byMods {
				camps = join(camps, p, *state, p.finding != nil && p.finding.tick == q.tick)
			}
		}
	}
	for n, c := range camps {
		slices.SortFunc(c.members, func(a, b *pair) int { return cmp.Compare(q.preference(b), q.preference(a)) })
		if n > 1 && slices.Contains(c.members, lead) {
			camps[1], camps[n] = c, camps[1]
		}
	}
	return camps
}

// join puts a member in its camp. One that would fit several cannot vote; if it
// is a dissenter it must still appear, and goes to the first.
func join(camps []*camp, p *pair, state proto.Pair, dissenter bool) []*camp {
	var fitting []*camp
	for _, c := range camps {
		if c.state.Engine == state.Engine && (c.state.Mods == state.Mods || !p.modsCompared()) {
			fitting = append(fitting, c)
		}
	}
	switch {
	case len(fitting) == 0:
		return append(camps, &camp{state: state, members: []*pair{p}})
	case len(fitting) == 1 || dissenter:
		fitting[0].members = append(fitting[0].members, p)
	}
	return camps
}

// preference ranks whom to ask for evidence: one that parted at this tick has
// it pinned, and an extended one has more of it. Among equals, each machine
// picks differently.
func (q *inquiry) preference(p *pair) uint64 {
	high, low := bits.Mul64(p.member.id^p.d.config.Self, 0x9e3779b97f4a7c15)
	rank := (high ^ low) >> 2
	if p.finding != nil && p.finding.tick == q.tick {
		rank |= 1 << 63
	}
	if p.member.extended {
		rank |= 1 << 62
	}
	return rank
}

// supplier returns the member whose evidence has arrived, if any.
func (c *camp) supplier(item proto.Item) *pair {
	for _, p := range c.members {
		if t := p.download(item); t != nil && t.done {
			return p
		}
	}
	return nil
}

func (c *camp) group(q *inquiry) Group {
	g := Group{Engine: c.state.Engine, Mods: c.state.Mods, Ours: c.ours}
	count := func(spectator bool) {
		if spectator {
			g.Spectators++
		} else {
			g.Players++
		}
	}
	for _, p := range c.members {
		g.Members = append(g.Members, p.member.id)
		count(p.spectator)
	}
	slices.Sort(g.Members)
	if c.ours {
		count(q.match.Spectator)
		return g
	}
	item := evidenceItem(q.tick)
	if p := c.supplier(item); p != nil {
		t := p.download(item)
		g.From, g.Evidence, g.Bare = p.member.id, t.data, t.bare
		return g
	}
	g.From, g.Absent = c.members[0].member.id, "the peer left, or the match closed, before its detail could be asked for"
	for _, p := range slices.Backward(c.members) {
		if t := p.download(item); t != nil {
			g.From, g.Absent = p.member.id, t.whyAbsent()
		}
	}
	return g
}

// suspectOf blames the side that is not in the one largest group of players.
func suspectOf(groups []Group) string {
	var largest Group
	tied := true
	for _, g := range groups {
		if g.Players >= largest.Players {
			largest, tied = g, g.Players == largest.Players
		}
	}
	switch {
	case tied:
		return "unknown"
	case largest.Ours:
		return "them"
	}
	return "us"
}
