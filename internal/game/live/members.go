package live

import (
	"slices"
	"strconv"

	"github.com/wsxd/wsxd/internal/game/content"
	"github.com/wsxd/wsxd/peer"
)

// participantsKept bounds the members of one match, those that left included.
const participantsKept = 256

// Member is another machine that is present.
type Member struct {
	peer.Member
	Name string
}

// Participant is what a match remembers of a member.
type Participant struct {
	Name        string
	Environment map[string]string
	files       *content.Summary
	compare     []string
	leftAtTick  *uint32
}

// SetMembers tells the detector and the matches who is there.
func (c *Comparer) SetMembers(present []Member) {
	c.present = present
	members := make([]peer.Member, len(present))
	for i, member := range present {
		members[i] = member.Member
	}
	c.detector.SetMembers(c.now(), members)
	for _, m := range c.Matches {
		m.enrol(present)
	}
}

func (m *Match) enrol(present []Member) {
	last, started := m.Last()
	for id, p := range m.Members {
		switch {
		case slices.ContainsFunc(present, func(member Member) bool { return member.ID == id }):
		case len(m.Members) > participantsKept:
			delete(m.Members, id)
		case p.leftAtTick == nil && started && m.EndReason == "":
			p.leftAtTick = &last
		}
	}
	for _, member := range present {
		p := m.Participant(member.ID)
		p.Name, p.leftAtTick, m.Members[member.ID] = member.Name, nil, p
	}
}

// Participant never returns nil: the detector may name a member that m has forgotten.
func (m *Match) Participant(id uint64) *Participant {
	if p := m.Members[id]; p != nil {
		return p
	}
	return &Participant{Name: strconv.FormatUint(id, 10)}
}

// Names returns the names of members.
func (m *Match) Names(ids []uint64) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = m.Participant(id).Name
	}
	return names
}
