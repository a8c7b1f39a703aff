package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/hub/upload"
	"github.com/wsxd/wsxd/lobby"
	"github.com/wsxd/wsxd/transport"
)

// network is the daemon's seat in a lobby, and its links.
type network struct {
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
	// move is a game's join or leave that waits for the last match's comparisons.
	move *move

	transport *transport.Transport
	loopback  bool
	// replacing is set while a transport closes, which must free the port before the next one opens.
	replacing bool
	// retired adds up the counters of closed transports.
	retired transport.Stats
}

func (n *network) lobbyName() string { return cmp.Or(n.invite.Lobby, lobby.DefaultName) }

func (d *Daemon) openNetwork() (err error) {
	n := &d.network
	if d.cfg.Join != "" {
		if n.home, err = lobby.ParseInvite(d.cfg.Join); err != nil {
			return fmt.Errorf("--join: %w", err)
		}
		d.privacy.noteSecret(n.home.Secret)
		// An invite comes from a peer, so the server that it names is not the user's choice of hub.
		if !isInvite(d.cfg.Join) {
			n.hub = &n.home
		}
	}
	if d.cfg.Upload != "" {
		n.hub = d.uploadHub()
	}
	n.home.Lobby, n.home.Secret = cmp.Or(d.cfg.Lobby, n.home.Lobby), cmp.Or(d.cfg.Secret, n.home.Secret)
	n.invite.Lobby, n.hostAddress = n.home.Lobby, d.cfg.Host
	if d.cfg.Host == "" && d.cfg.Join == "" {
		return nil
	}
	return d.enterLobby(n.home, d.cfg.Host != "")
}

func isInvite(address string) bool {
	address = strings.ToLower(address)
	return strings.Contains(address, "wsxd://") || strings.Contains(address, "wsxds://")
}

func (d *Daemon) uploadHub() *lobby.Invite {
	address, err := upload.ParseHub(d.cfg.Upload, d.cfg.AllowInsecureHub)
	if err != nil {
		return nil // openUploads reports it
	}
	hub, err := lobby.ParseInvite(address.String())
	if err != nil {
		return nil
	}
	return &hub
}

func (d *Daemon) enterLobby(invite lobby.Invite, hosting bool) (err error) {
	d.leaveLobby()
	n := &d.network
	seat := n.seat
	whileSeated := func(call func()) {
		d.post(func() {
			if n.seat == seat {
				call()
			}
		})
	}
	config := lobby.Config{
		Identity: d.identity, Invite: invite, Name: d.cfg.Name, Keys: d.memberKeys(), AllowInsecure: d.cfg.AllowInsecureHub,
		OnView: func(view lobby.View) { whileSeated(func() { d.takeView(view) }) },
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
			config.Token = d.cfg.HubToken
		}
		n.client, err = lobby.Join(config)
	}
	if err != nil {
		return err
	}
	n.invite, n.hosting = n.client.Invite(), hosting
	if hosting {
		d.announceLobby(invite.Secret)
	}
	return d.openTransport()
}

// announceLobby shows a secret only if wsxd made it up; one that the user gave is never printed.
func (d *Daemon) announceLobby(givenSecret string) {
	n := &d.network
	n.hostAddress = n.client.ListenAddress()
	arguments := "--join " + n.invite.Reveal()
	if givenSecret != "" {
		arguments = "--join " + n.invite.String() + " --secret <the lobby's secret>"
	} else {
		n.home.Secret = n.invite.Secret
		d.privacy.noteSecret(n.invite.Secret)
	}
	d.log.Info("hosting a lobby", zap.String("lobby", n.lobbyName()), zap.String("address", n.hostAddress))
	if d.cfg.OnInvite != nil {
		d.background.Go(func() { d.cfg.OnInvite(arguments) })
	}
}

func (d *Daemon) leaveLobby() {
	n := &d.network
	n.seat++
	if client := n.client; client != nil {
		client.Leave()
		d.background.Go(client.Close)
	}
	n.client, n.view = nil, lobby.View{}
	d.clearRoster()
}

func (d *Daemon) takeView(view lobby.View) {
	n := &d.network
	switch {
	case view.Connected && !n.view.Connected:
		d.log.Info("in the lobby", zap.String("lobby", view.Lobby), zap.String("server", n.invite.Address()))
		if d.cfg.RelayOnly && !view.Hub && !n.hosting && !n.loopback {
			d.trouble("the member who hosts the lobby sees our address", errors.New("--relay-only hides it from all only on a hub"))
		}
	case errors.Is(view.Err, lobby.ErrUnnamed):
		d.log.Info("waiting for the game to name a lobby on the hub")
	case view.Err != nil && (n.view.Err == nil || n.view.Err.Error() != view.Err.Error()):
		d.log.Warn("trouble with the lobby", zap.Error(view.Err))
	}
	// A member's goodbye must not overtake its last packets.
	for range len(d.packets) {
		packet := <-d.packets
		d.detector.Receive(d.now, packet.from, packet.data)
	}
	n.view = view
	d.shareICEServers()
	listed := make([]listing, len(view.Members))
	for i, m := range view.Members {
		listed[i] = listing{id: m.ID, name: m.Name, keys: m.Keys, publicKey: m.PublicKey}
	}
	d.updateRoster(listed, view.Left)
}
