package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/lobby"
)

const (
	startTimeout = time.Minute
	stopGrace    = 2 * time.Second
	// A daemon that misses so many polls in a row is taken to hang.
	maxSilentPolls = 6
	anyPort        = "127.0.0.1:0"
)

// node is one player: a daemon and its game. The first hosts the lobby.
type node struct {
	index int
	dir   string
	// life counts the daemon's starts. Each has another name, so that its peers' figures for them stay apart.
	life int
	// address and lobbyAddress stay the same over restarts.
	address      userdir.Address
	lobbyAddress string
	secret       string

	daemon, game *process
	tap          *tap
	status       *status.Status
	silentPolls  int
}

func (n *node) label() string { return fmt.Sprintf("peer-%d", n.index+1) }

func (n *node) name() string {
	if n.life == 1 {
		return n.label()
	}
	return fmt.Sprintf("%s.%d", n.label(), n.life)
}

func (n *node) addressFile() string { return filepath.Join(n.dir, "address") }

func (s *soak) startDaemons(ctx context.Context) error {
	lobbyAddress, secret := anyPort, lobby.NewSecret()
	for i := range s.Peers {
		n := &node{index: i, lobbyAddress: lobbyAddress, secret: secret}
		n.dir = filepath.Join(s.Dir, n.label())
		n.address = userdir.Address{HTTP: anyPort, Socket: s.socketFor(n.label()), Token: lobby.NewSecret()}
		if err := os.MkdirAll(n.dir, 0o700); err != nil {
			return err
		}
		s.nodes = append(s.nodes, n)
		if err := s.startDaemon(ctx, n); err != nil {
			return err
		}
		if i == 0 {
			if n.status.Lobby == nil || !n.status.Lobby.Hosting {
				return fmt.Errorf("%s could not host the lobby", n.label())
			}
			lobbyAddress, n.lobbyAddress = n.status.Lobby.Address, n.status.Lobby.Address
		}
	}
	if err := s.writeTargets(); err != nil {
		return err
	}
	// A link that is still down is no reason to stop: it shows as ticks missed.
	return s.await(ctx, s.Settle, s.allLinked)
}

func (s *soak) socketFor(name string) string {
	const longestSocketPath = 100
	path := filepath.Join(s.scratch, name+".sock")
	if runtime.GOOS == "windows" || len(path) > longestSocketPath {
		return "tcp:" + anyPort
	}
	return "unix:" + path
}

func (s *soak) startDaemon(ctx context.Context, n *node) (err error) {
	n.life++
	impair := s.Impair
	if impair.Seed != 0 {
		impair.Seed += uint64(n.index) // or all would lose the same packets
	}
	role := "--join"
	if n.index == 0 {
		role = "--host"
	}
	os.Remove(n.addressFile())
	n.daemon, err = startProcess([]string{
		s.Binary, "run", role, n.lobbyAddress, "--name", n.name(), "--dir", n.dir, "--socket", n.address.Socket,
		"--http", n.address.HTTP, "--address-file", n.addressFile(), "--linger", s.Settle.String(), "--impair=" + impair.String(),
	}, []string{"WSXD_SECRET=" + n.secret, "WSXD_SOCKET_TOKEN=" + n.address.Token}, filepath.Join(n.dir, "daemon.log"))
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		if !n.daemon.running() {
			return fmt.Errorf("the daemon of %s did not start: %s", n.label(), n.daemon.obituary())
		}
		if address, err := userdir.ReadAddress(n.addressFile()); err == nil {
			if n.status, err = panel.Fetch(ctx, address.HTTP); err == nil && n.status.Lobby != nil {
				n.address = address
				return nil
			}
		}
		if err := sleep(ctx, pollInterval/10); err != nil {
			return err
		}
	}
	return fmt.Errorf("the daemon of %s did not answer within %s", n.label(), startTimeout)
}

// writeTargets lists the daemons for Prometheus' file_sd_configs.
func (s *soak) writeTargets() error {
	var group struct {
		Targets []string `json:"targets"`
	}
	for _, n := range s.nodes {
		group.Targets = append(group.Targets, n.address.HTTP)
	}
	data, _ := json.Marshal([]any{group}) // only strings
	return os.WriteFile(filepath.Join(s.Dir, "targets.json"), data, 0o644)
}

func (s *soak) allLinked() bool {
	for _, n := range s.nodes {
		for _, other := range s.nodes {
			if peer := findPeer(n.status, other.name()); n != other && (peer == nil || peer.Link == nil || !peer.Link.Up) {
				return false
			}
		}
	}
	return true
}

func findPeer(s *status.Status, name string) *status.Peer {
	if at := slices.IndexFunc(s.Peers, func(p status.Peer) bool { return p.Name == name }); at >= 0 {
		return &s.Peers[at]
	}
	return nil
}

func (n *node) refresh(ctx context.Context) error {
	latest, err := panel.Fetch(ctx, n.address.HTTP)
	switch {
	case err == nil:
		n.status, n.silentPolls = latest, 0
	case ctx.Err() != nil:
		return ctx.Err()
	case !n.daemon.running():
		return fmt.Errorf("the daemon of %s died: %s", n.label(), n.daemon.obituary())
	case n.silentPolls >= maxSilentPolls:
		return fmt.Errorf("the daemon of %s hangs: %w", n.label(), err)
	default:
		n.silentPolls++
	}
	return nil
}

func (n *node) stopGame(grace time.Duration) {
	n.game.stop(grace)
	n.game = nil
}

func (s *soak) stopAll() {
	var stopping sync.WaitGroup
	for _, n := range s.nodes {
		stopping.Go(func() {
			n.stopGame(stopGrace)
			n.tap.close()
			n.daemon.stop(stopGrace)
		})
	}
	stopping.Wait()
}
