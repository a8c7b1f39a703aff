package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/game/live"
	"github.com/wsxd/wsxd/lobby"
	"github.com/wsxd/wsxd/peer"
)

const (
	// longestJoinDelay bounds how long the old lobby may keep a game from the next, unless evidence is moving.
	longestJoinDelay = 5 * time.Second
	// midMatchDelay lets the ticks so far be compared when a game changes lobby without ending its match.
	midMatchDelay = time.Second
)

// move is a change of lobby that the game asked for. Games do that right after
// end, when the match's last ticks and its evidence have yet to travel.
type move struct {
	// to is nil for leave.
	to      *lobby.Invite
	hosting bool
	line    uint64
	askedAt time.Duration
	// serial is the last match that was played in the old lobby.
	serial int
}

// nextLobbyName is the lobby to which a match that begins now belongs.
func (n *network) nextLobbyName() string {
	if n.move != nil && n.move.to != nil {
		return cmp.Or(n.move.to.Lobby, lobby.DefaultName)
	}
	return n.lobbyName()
}

func (n *network) joinForGame(join *gamesock.Join) (err error) {
	if n.session.Stopped() {
		return nil
	}
	n.privacy.noteSecret(join.Secret)
	invite := n.home
	if join.Server != "" && !n.cfg.GameCarriesPackets {
		if invite, err = lobby.ParseInvite(join.Server); err != nil {
			return fmt.Errorf("server: %w", err)
		}
		n.privacy.noteSecret(invite.Secret)
	}
	invite.Lobby = cmp.Or(join.Lobby, invite.Lobby)
	invite.Secret = cmp.Or(join.Secret, invite.Secret, n.home.Secret)
	hosting := n.hostAddress != "" && (join.Server == "" || invite.Host == n.hostAddress)
	switch {
	case n.cfg.GameCarriesPackets:
		n.move, n.invite.Lobby = nil, invite.Lobby
		n.comparer.Rekey()
	case !hosting && invite.Host == "":
		return errors.New(`join needs a server: add "server", or start wsxd with --join or --host`)
	case n.client != nil && hosting == n.hosting && (hosting || invite.SameServer(n.invite)) &&
		invite.Lobby == n.invite.Lobby && invite.Secret == n.invite.Secret:
		// A game that reconnects repeats its join.
		n.move = nil
		n.comparer.Rekey()
	default:
		n.planMove(&move{to: &invite, hosting: hosting, line: join.Line})
	}
	return nil
}

func (n *network) planMove(m *move) {
	m.askedAt = n.loop.now
	if latest := n.session.Latest(); latest != nil {
		m.serial = latest.Serial
	}
	n.move = m
	n.detector.Flush(n.loop.now)
	n.moveWhenDue()
}

func (n *network) moveWhenDue() (waiting bool) {
	m := n.move
	if m == nil || n.stillNeedsLobby(m) {
		return m != nil
	}
	if n.move = nil; m.to == nil {
		n.leaveLobby()
	} else {
		n.session.Refuse(m.line, n.enterLobby(*m.to, m.hosting))
		n.comparer.Rekey()
	}
	return false
}

func (n *network) stillNeedsLobby(m *move) bool {
	waited, limit := n.loop.now-m.askedAt, n.cfg.Linger
	switch moving := n.detector.EvidenceMoving(n.loop.now); {
	case m.to != nil && !moving:
		limit = min(limit, longestJoinDelay)
	case m.to == nil && moving:
		limit = peer.Never // no game waits for a leave, and the detector bounds the transfer
	}
	return waited < limit && slices.ContainsFunc(n.comparer.Matches, func(played *live.Match) bool {
		stage, summary := n.session.Stage(played.Match), played.Summary()
		switch {
		case played.Serial > m.serial || summary.Ticks == 0:
			return false
		case stage == game.Playing:
			return len(n.roster.members) > 0 && (waited < midMatchDelay || summary.Pending || played.Writing())
		}
		return stage < game.Expecting
	})
}
