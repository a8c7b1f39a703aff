package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/lobby"
	"github.com/wsxd/wsxd/peer"
	"github.com/wsxd/wsxd/proto"
	"github.com/wsxd/wsxd/transport"
)

const packetQueue = 1024

type inbound struct {
	from uint64
	data []byte
}

// network is the daemon's seat in a lobby, and its links.
type network struct {
	*core
	roster  roster
	packets chan inbound
	// carriedSelf is our id in the lobby of a game that carries packets, and uncarried counts the packets that it was not there for.
	carriedSelf, uncarried uint64

	// home is the server, lobby and secret from the flags; a game's join falls back on them.
	home lobby.Invite
	// hostAddress is where this daemon serves its lobby, with the port that it really got.
	hostAddress string
	// hub is the only server that is sent the hub token.
	hub *lobby.Invite

	client  *lobby.Client
	invite  lobby.Invite
	hosting bool
	view    lobby.View
	// seat counts the lobbies entered, so that late callbacks from an old one are ignored.
	seat int
	// unseatedAt holds the last few times at which we lost our seat.
	unseatedAt []time.Duration
	// move is a game's join or leave that waits for the last match's comparisons.
	move *move

	transport *transport.Transport
	// linkedAs is the member id that the transport proves.
	linkedAs uint64
	loopback bool
	// replacing is set while a transport closes, which must free the port before the next one opens.
	replacing bool
	// retired adds up the counters of closed transports.
	retired transport.Stats
}

func newNetwork(c *core) *network {
	if c.cfg.GameCarriesPackets {
		c.detector.SetHashRate(carriedHashRate)
	}
	return &network{core: c, roster: roster{log: c.log}, packets: make(chan inbound, packetQueue)}
}

// Send implements live.Network.
func (n *network) Send(packet peer.Packet) {
	switch {
	case n.cfg.GameCarriesPackets:
		if !n.session.Send(gamesock.SendPacket{Peer: packet.To, Reliable: packet.Reliable, Data: packet.Data}) {
			n.uncarried++
		}
	case n.transport != nil:
		n.transport.Send(packet.To, packet.Data, packet.Reliable)
	}
}

// LobbyKey does not follow the lobby's owner, who may leave in mid-match.
func (n *network) LobbyKey(begin *gamesock.Begin) uint64 {
	owner, id := uint64(0), lobby.ID(n.nextLobbyName())
	if begin.OwnerID != nil {
		owner = *begin.OwnerID
	}
	if begin.LobbyID != nil {
		id = *begin.LobbyID
	}
	return proto.MatchKey(owner, id)
}

// ExpectsPeers implements live.Network.
func (n *network) ExpectsPeers() bool {
	inLobby := n.client != nil && !errors.Is(n.view.Err, lobby.ErrUnnamed)
	return !n.cfg.NoExchange && (inLobby || len(n.roster.members) > 0)
}

// close sends the last packets first: peers drop a member as soon as it says goodbye.
func (n *network) close() {
	if n.transport != nil {
		_ = n.transport.Close() // nothing is left to do about a failure
	}
	if n.client != nil {
		n.client.Close()
	}
}

func (n *network) lobbyName() string { return cmp.Or(n.invite.Lobby, lobby.DefaultName) }

func (n *network) open() (err error) {
	if n.cfg.Join != "" {
		if n.home, err = lobby.ParseInvite(n.cfg.Join); err != nil {
			return fmt.Errorf("--join: %w", err)
		}
		n.privacy.noteSecret(n.home.Secret)
		// An invite comes from a peer, so the server that it names is not the user's choice of hub.
		if !isInvite(n.cfg.Join) {
			n.hub = &n.home
		}
	}
	if n.cfg.Upload != "" {
		n.hub = n.uploadHub()
	}
	n.home.Lobby, n.home.Secret = cmp.Or(n.cfg.Lobby, n.home.Lobby), cmp.Or(n.cfg.Secret, n.home.Secret)
	n.invite.Lobby, n.hostAddress = n.home.Lobby, n.cfg.Host
	if n.cfg.Host == "" && n.cfg.Join == "" {
		return nil
	}
	return n.enterLobby(n.home, n.cfg.Host != "")
}

func isInvite(address string) bool {
	address = strings.ToLower(address)
	return strings.Contains(address, "wsxd://") || strings.Contains(address, "wsxds://")
}

func (n *network) uploadHub() *lobby.Invite {
	address, err := upload.ParseHub(n.cfg.Upload, n.cfg.AllowInsecureHub)
	if err != nil {
		return nil // openUploads reports it
	}
	hub, err := lobby.ParseInvite(address.String())
	if err != nil {
		return nil
	}
	return &hub
}

func (n *network) enterLobby(invite lobby.Invite, hosting bool) (err error) {
	n.leaveLobby()
	seat := n.seat
	whileSeated := func(call func()) {
		n.loop.post(func() {
			if n.seat == seat {
				call()
			}
		})
	}
	var as *persona
	config := lobby.Config{
		Introduce: func(final lobby.Invite) (lobby.Identity, string) {
			as = n.personaIn(final)
			return as.identity, as.name
		},
		Invite: invite, Keys: n.lobbyKeys(), AllowInsecure: n.cfg.AllowInsecureHub,
		OnView: func(view lobby.View) { whileSeated(func() { n.takeView(view) }) },
		OnSignal: func(from uint64, signal []byte) {
			whileSeated(func() {
				if n.transport != nil {
					n.transport.HandleSignal(from, signal)
				}
			})
		},
	}
	if hosting {
		n.client, err = lobby.Host(n.hostAddress, config)
	} else {
		if n.hub != nil && invite.SameServer(*n.hub) {
			config.Token = n.cfg.HubToken
		}
		n.client, err = lobby.Join(config)
	}
	if err != nil {
		return err
	}
	n.invite, n.hosting = n.client.Invite(), hosting
	n.appearAs(as)
	if hosting {
		n.announceLobby(invite.Secret)
	}
	return n.openTransport()
}

// announceLobby shows a secret only if wsxd made it up; one that the user gave is never printed.
func (n *network) announceLobby(givenSecret string) {
	n.hostAddress = n.client.ListenAddress()
	arguments := "--join " + n.invite.Reveal()
	if givenSecret != "" {
		arguments = "--join " + n.invite.String() + " --secret <the lobby's secret>"
	} else {
		n.home.Secret = n.invite.Secret
		n.privacy.noteSecret(n.invite.Secret)
	}
	n.log.Info("hosting a lobby", zap.String("lobby", n.lobbyName()), zap.String("address", n.hostAddress))
	if n.cfg.OnInvite != nil {
		n.loop.background.Go(func() { n.cfg.OnInvite(arguments) })
	}
}

func (n *network) leaveLobby() {
	n.seat++
	if client := n.client; client != nil {
		n.reporter.lookAtAll()
		next := rand.Uint32()
		n.detector.LeaveLobby(n.loop.now, next)
		n.comparer.Drain()
		n.instance = next
		client.Leave()
		n.loop.background.Go(client.Close)
	}
	n.client, n.view, n.unseatedAt = nil, lobby.View{}, nil
	n.roster.unlinkAll()
	n.updateRoster(nil, nil)
}

func (n *network) takeView(view lobby.View) {
	if n.view.Connected && !view.Connected && n.yieldToTwin() {
		return
	}
	switch {
	case view.Connected && !n.view.Connected:
		n.log.Info("in the lobby", zap.String("lobby", view.Lobby), zap.String("server", n.invite.Address()))
		if n.cfg.RelayOnly && !view.Hub && !n.hosting && !n.loopback {
			n.troubles.add("the member who hosts the lobby sees our address", errors.New("--relay-only hides it from all only on a hub"))
		}
	case errors.Is(view.Err, lobby.ErrUnnamed):
		n.log.Info("waiting for the game to name a lobby on the hub")
	case view.Err != nil && (n.view.Err == nil || n.view.Err.Error() != view.Err.Error()):
		n.log.Warn("trouble with the lobby", zap.Error(view.Err))
	}
	// A member's goodbye must not overtake its last packets.
	for range len(n.packets) {
		packet := <-n.packets
		n.detector.Receive(n.loop.now, packet.from, packet.data)
	}
	n.view = view
	n.shareICEServers()
	listed := make([]listing, len(view.Members))
	for i, m := range view.Members {
		listed[i] = listing{id: m.ID, name: m.Name, keys: m.Keys, publicKey: m.PublicKey}
	}
	n.updateRoster(listed, view.Left)
}
