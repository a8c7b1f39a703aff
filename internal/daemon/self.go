package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/wsxd/wsxd/internal/bounded"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/lobby"
)

const (
	// Two members with one key unseat each other at each of their retries, which are at most a second apart.
	twinUnseatings = 6
	twinWithin     = 10 * time.Second

	troubleNewPlayer = "this daemon will be a new player to its peers if it restarts"
)

// self is who this daemon is.
type self struct {
	player *userdir.Player
	// shown is who we are in the present lobby, or were in the last.
	shown atomic.Pointer[persona]
}

// persona is the player as one lobby sees it: the same after a restart, and unlike that in any other lobby.
type persona struct {
	identity lobby.Identity
	name     string
}

func (c *core) claimPlayer() {
	role := fmt.Sprintf("name %q, socket %q, http %q, hosting %t", c.cfg.Name, c.cfg.Socket, c.cfg.HTTP, c.cfg.Host != "")
	var err error
	if c.self.player, err = userdir.ClaimPlayer(c.cfg.Dir, role); err != nil {
		c.self.player = userdir.NewPlayer()
		c.troubles.add(troubleNewPlayer, err)
	}
	c.appearAs(c.personaIn(lobby.Invite{}))
}

func (c *core) personaIn(invite lobby.Invite) *persona {
	identity := lobby.DeriveIdentity(c.self.player.Secret, invite)
	return &persona{identity, cmp.Or(c.cfg.Name, madeUpName(identity.ID()))}
}

func (c *core) appearAs(as *persona) {
	c.self.shown.Store(as)
	c.privacy.noteMember(as.identity.ID(), as.name)
	c.session.SetPlayer(as.name)
}

// madeUpName says nothing that the member id does not.
func madeUpName(id uint64) string {
	colours := [...]string{"amber", "azure", "coral", "ivory", "jade", "lilac", "ochre", "olive", "ruby", "sable", "teal", "umber"}
	animals := [...]string{"bison", "crane", "dingo", "finch", "gecko", "heron", "ibex", "lemur", "lynx", "otter", "stoat", "tapir"}
	return fmt.Sprintf("%s-%s-%d", colours[id%uint64(len(colours))], animals[(id>>16)%uint64(len(animals))], 10+(id>>32)%90)
}

func (n *network) memberID() uint64 { return cmp.Or(n.carriedSelf, n.self.shown.Load().identity.ID()) }

// yieldToTwin notes that we lost our seat. If that keeps happening, a copy of
// our folder is in the lobby too, and we enter it again as somebody else, once.
func (n *network) yieldToTwin() (yielded bool) {
	n.unseatedAt = bounded.Append(n.unseatedAt, n.loop.now, twinUnseatings)
	if len(n.unseatedAt) < twinUnseatings || n.loop.now-n.unseatedAt[0] > twinWithin || !n.self.player.Kept() {
		return false
	}
	n.self.player.Release()
	n.self.player = userdir.NewPlayer()
	n.troubles.add(troubleNewPlayer, errors.New("it kept losing its seat in the lobby, as when another daemon runs on a copy of its folder; if so, delete players/ in the copy"))
	if err := n.enterLobby(n.invite, n.hosting); err != nil {
		n.troubles.add("no lobby", err)
	}
	return true
}
