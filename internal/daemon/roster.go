package daemon

import (
	"cmp"
	"crypto/ed25519"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
	"github.com/wsxd/wsxd/transport"
)

const (
	// A member counts as gone after so much silence on its link: soon if the
	// lobby's server has lost it too, later if there is no server to ask.
	silenceUnlisted = 3 * time.Second
	silenceNoServer = 10 * time.Second
	// participantsKept bounds the members of one match, those that left included.
	participantsKept = 256
)

// listing is a member as the lobby, or a game that carries packets, lists it.
type listing struct {
	id        uint64
	name      string
	keys      map[string]string
	publicKey ed25519.PublicKey
}

// member is another machine that is listed, or whose link has outlived its listing.
type member struct {
	listing
	slot   int
	listed bool
	linked bool
	// silent members are hidden from the detector, while the transport keeps trying them.
	silent bool
}

// participant is what a match remembers of a member.
type participant struct {
	name        string
	environment map[string]string
	leftAtTick  *uint32
}

type roster struct {
	members []*member
	// carriedSelf is our id in the lobby of a game that carries packets.
	carriedSelf uint64
}

func (r *roster) find(id uint64) *member {
	if i := slices.IndexFunc(r.members, func(m *member) bool { return m.id == id }); i >= 0 {
		return r.members[i]
	}
	return nil
}

func (r *roster) freeSlot() int {
	slot := 1
	for slices.ContainsFunc(r.members, func(m *member) bool { return m.slot == slot }) {
		slot++
	}
	return slot
}

// updateRoster takes the current list, and the members that said goodbye.
func (d *Daemon) updateRoster(listed []listing, departed []uint64) {
	for _, m := range d.roster.members {
		m.listed = slices.ContainsFunc(listed, func(l listing) bool { return l.id == m.id })
		m.linked = m.linked && (m.listed || !slices.Contains(departed, m.id))
	}
	d.removeGoneMembers()
	for _, l := range listed {
		d.privacy.noteMember(l.id, l.name)
		l.name = cmp.Or(l.name, strconv.FormatUint(l.id, 10))
		m := d.roster.find(l.id)
		if m == nil {
			m = &member{slot: d.roster.freeSlot(), listed: true}
			d.roster.members = append(d.roster.members, m)
			d.log.Info("member joined", zap.String("peer", l.name))
		}
		m.listing, m.silent = l, m.silent && !d.network.view.Connected
	}
	d.publishRoster()
}

func (d *Daemon) removeGoneMembers() {
	d.roster.members = slices.DeleteFunc(d.roster.members, func(m *member) bool {
		gone := !m.listed && !m.linked
		if gone {
			d.log.Info("member left", zap.String("peer", m.name))
		}
		return gone
	})
}

func (d *Daemon) clearRoster() {
	for _, m := range d.roster.members {
		m.linked = false
	}
	d.updateRoster(nil, nil)
}

func (d *Daemon) linkChanged(id uint64, up bool) {
	m := d.roster.find(id)
	if m == nil {
		return
	}
	m.linked, m.silent = up, m.silent && !up
	d.log.Info("link changed", zap.String("peer", m.name), zap.Bool("up", up))
	if up {
		d.publishRoster()
		d.detector.LinkUp(d.now, id)
	}
}

// dropSilentMembers judges the members for which the lobby cannot vouch by their links.
func (d *Daemon) dropSilentMembers() {
	serverLost := !d.network.view.Connected
	doubtful := func(m *member) bool { return !m.listed || serverLost }
	if d.network.transport == nil || !slices.ContainsFunc(d.roster.members, doubtful) {
		return
	}
	links := d.network.transport.Stats().Links
	for _, m := range d.roster.members {
		limit := silenceUnlisted
		if m.listed {
			limit = silenceNoServer
		}
		link := links[m.id]
		m.silent = doubtful(m) && (!link.Up || link.Silence > limit)
	}
	d.removeGoneMembers()
	d.publishRoster()
}

// publishRoster tells the detector, the transport and the open matches who is there.
func (d *Daemon) publishRoster() {
	var present []peer.Member
	var reachable []transport.Peer
	for _, m := range d.roster.members {
		keys := m.keys
		if d.cfg.NoExchange {
			keys = nil
		}
		if !m.silent {
			present = append(present, peer.Member{ID: m.id, Keys: keys})
		}
		if keys[proto.MemberKey] == proto.MemberKeyValue {
			reachable = append(reachable, transport.Peer{ID: m.id, Key: m.publicKey})
		}
	}
	d.detector.SetMembers(d.now, present)
	if d.network.transport != nil {
		d.network.transport.SetPeers(reachable)
	}
	d.enrolMembers()
}

func (d *Daemon) enrolMembers() {
	for _, s := range d.sessions.open {
		last, started := s.match.Last()
		for id, p := range s.members {
			m := d.roster.find(id)
			switch {
			case m != nil && !m.silent:
				p.name, p.leftAtTick = m.name, nil
			case len(s.members) > participantsKept:
				delete(s.members, id)
			case p.leftAtTick == nil && started && s.endReason == "":
				p.leftAtTick = &last
			}
		}
		for _, m := range d.roster.members {
			if s.members[m.id] == nil && !m.silent {
				s.members[m.id] = &participant{name: m.name}
			}
		}
	}
}

// participant never returns nil: the detector may name a member that s has forgotten.
func (s *session) participant(id uint64) *participant {
	if p := s.members[id]; p != nil {
		return p
	}
	return &participant{name: strconv.FormatUint(id, 10)}
}
