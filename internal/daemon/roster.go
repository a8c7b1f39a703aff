package daemon

import (
	"cmp"
	"crypto/ed25519"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
	"github.com/wsxd/wsxd/transport"
)

const (
	// A member counts as gone after so much silence on its link: soon if the
	// lobby's server has lost it too, later if there is no server to ask.
	silenceUnlisted = 3 * time.Second
	silenceNoServer = 10 * time.Second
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

// roster is who is there.
type roster struct {
	log     *zap.Logger
	members []*member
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

// update takes the current list, and the members that said goodbye. A list that the lobby's server vouches for ends any silence.
func (r *roster) update(listed []listing, departed []uint64, vouched bool) {
	for _, m := range r.members {
		m.listed = slices.ContainsFunc(listed, func(l listing) bool { return l.id == m.id })
		m.linked = m.linked && (m.listed || !slices.Contains(departed, m.id))
	}
	r.removeGone()
	for _, l := range listed {
		l.name = cmp.Or(l.name, strconv.FormatUint(l.id, 10))
		m := r.find(l.id)
		if m == nil {
			m = &member{slot: r.freeSlot(), listed: true}
			r.members = append(r.members, m)
			r.log.Info("member joined", zap.String("peer", l.name))
		}
		m.listing, m.silent = l, m.silent && !vouched
	}
}

func (r *roster) removeGone() {
	r.members = slices.DeleteFunc(r.members, func(m *member) bool {
		gone := !m.listed && !m.linked
		if gone {
			r.log.Info("member left", zap.String("peer", m.name))
		}
		return gone
	})
}

func (r *roster) unlinkAll() {
	for _, m := range r.members {
		m.linked = false
	}
}

func (n *network) updateRoster(listed []listing, departed []uint64) {
	for _, l := range listed {
		n.privacy.noteMember(l.id, l.name)
	}
	n.roster.update(listed, departed, n.view.Connected)
	n.publishRoster()
}

func (n *network) linkChanged(id uint64, up bool) {
	m := n.roster.find(id)
	if m == nil {
		return
	}
	m.linked, m.silent = up, m.silent && !up
	n.log.Info("link changed", zap.String("peer", m.name), zap.Bool("up", up))
	if up {
		n.publishRoster()
		n.detector.LinkUp(n.loop.now, id)
	}
}

// dropSilentMembers judges the members for which the lobby cannot vouch by their links.
func (n *network) dropSilentMembers() {
	serverLost := !n.view.Connected
	doubtful := func(m *member) bool { return !m.listed || serverLost }
	if n.transport == nil || !slices.ContainsFunc(n.roster.members, doubtful) {
		return
	}
	links := n.transport.Stats().Links
	for _, m := range n.roster.members {
		limit := silenceUnlisted
		if m.listed {
			limit = silenceNoServer
		}
		link := links[m.id]
		m.silent = doubtful(m) && (!link.Up || link.Silence > limit)
	}
	n.roster.removeGone()
	n.publishRoster()
}

// publishRoster tells the comparer and the transport who is there.
func (n *network) publishRoster() {
	var present []live.Member
	var reachable []transport.Peer
	for _, m := range n.roster.members {
		keys := m.keys
		if n.cfg.NoExchange {
			keys = nil
		}
		if !m.silent {
			present = append(present, live.Member{Member: peer.Member{ID: m.id, Keys: keys}, Name: m.name})
		}
		if keys[proto.MemberKey] == proto.MemberKeyValue {
			reachable = append(reachable, transport.Peer{ID: m.id, Key: m.publicKey})
		}
	}
	n.comparer.SetMembers(present)
	if n.transport != nil {
		n.transport.SetPeers(reachable)
	}
}
