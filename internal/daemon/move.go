package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/lobby"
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

func (d *Daemon) joinForGame(join *gamesock.Join) (err error) {
	n := &d.network
	d.privacy.noteSecret(join.Secret)
	invite := n.home
	if join.Server != "" && !d.cfg.GameCarriesPackets {
		if invite, err = lobby.ParseInvite(join.Server); err != nil {
			return fmt.Errorf("server: %w", err)
		}
		d.privacy.noteSecret(invite.Secret)
	}
	invite.Lobby = cmp.Or(join.Lobby, invite.Lobby)
	invite.Secret = cmp.Or(join.Secret, invite.Secret, n.home.Secret)
	hosting := n.hostAddress != "" && (join.Server == "" || invite.Host == n.hostAddress)
	switch {
	case d.cfg.GameCarriesPackets:
		n.move, n.invite.Lobby = nil, invite.Lobby
		d.rekey()
	case !hosting && invite.Host == "":
		return errors.New(`join needs a server: add "server", or start wsxd with --join or --host`)
	case n.client != nil && hosting == n.hosting && (hosting || invite.SameServer(n.invite)) &&
		invite.Lobby == n.invite.Lobby && invite.Secret == n.invite.Secret:
		// A game that reconnects repeats its join.
		n.move = nil
		d.rekey()
	default:
		d.planMove(&move{to: &invite, hosting: hosting, line: join.Line})
	}
	return nil
}

func (d *Daemon) planMove(m *move) {
	m.askedAt = d.now
	if s := d.sessions.latest(); s != nil {
		m.serial = s.serial
	}
	d.network.move = m
	d.detector.Flush(d.now)
	d.moveWhenDue()
}

func (d *Daemon) moveWhenDue() {
	m := d.network.move
	if m == nil || d.stillNeedsLobby(m) {
		return
	}
	d.network.move = nil
	if m.to == nil {
		d.leaveLobby()
		return
	}
	if err := d.enterLobby(*m.to, m.hosting); err != nil {
		d.refuseLine(m.line, err)
	}
	d.rekey()
}

func (d *Daemon) stillNeedsLobby(m *move) bool {
	waited, limit := d.now-m.askedAt, d.cfg.Linger
	if m.to != nil && !d.detector.EvidenceMoving(d.now) {
		limit = min(limit, longestJoinDelay)
	}
	return waited < limit && slices.ContainsFunc(d.sessions.open, func(s *session) bool {
		summary := d.summarize(s)
		switch {
		case s.serial > m.serial || summary.Ticks == 0 || summary.Settled:
			return false
		case summary.Running:
			return len(d.roster.members) > 0 && (waited < midMatchDelay || summary.Pending || s.unwritten > 0)
		}
		return true
	})
}

func (d *Daemon) rekey() {
	if s := d.sessions.running(); s != nil {
		d.detector.Rekey(d.now, d.lobbyKey(s.match.Begin))
	}
}
