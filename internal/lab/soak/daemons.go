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
	"github.com/wsxd/wsxd/internal/files/private"
	"github.com/wsxd/wsxd/internal/files/userdir"
	"github.com/wsxd/wsxd/internal/lab/launcher"
	"github.com/wsxd/wsxd/lobby"
)

const (
	stopGrace = 2 * time.Second
	// A daemon that misses so many polls in a row is taken to hang.
	maxSilentPolls = 6
)

// node is one player: a daemon and its game. The first hosts the lobby.
type node struct {
	// The daemon's addresses stay the same over restarts.
	launcher.Daemon
	index                int
	lobbyAddress, secret string

	game        *launcher.Process
	tap         *tap
	silentPolls int
}

func (n *node) label() string { return fmt.Sprintf("peer-%d", n.index+1) }

func (s *soak) startDaemons(ctx context.Context) error {
	lobbyAddress, secret := launcher.AnyPort, lobby.NewSecret()
	for i := range s.Peers {
		n := &node{index: i, lobbyAddress: lobbyAddress, secret: secret}
		n.Dir = filepath.Join(s.Dir, n.label())
		n.AddressFile = filepath.Join(n.Dir, "address")
		n.Address = userdir.Address{HTTP: launcher.AnyPort, Socket: s.socketFor(n.label()), Token: lobby.NewSecret()}
		if err := private.MkdirAll(n.Dir); err != nil {
			return err
		}
		s.nodes = append(s.nodes, n)
		if err := s.startDaemon(ctx, n); err != nil {
			return err
		}
		if i == 0 {
			if !n.Status.Lobby.Hosting {
				return fmt.Errorf("%s could not host the lobby", n.label())
			}
			lobbyAddress, n.lobbyAddress = n.Status.Lobby.Address, n.Status.Lobby.Address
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
		return "tcp:" + launcher.AnyPort
	}
	return "unix:" + path
}

func (s *soak) startDaemon(ctx context.Context, n *node) error {
	n.Name = n.label()
	impair := s.Impair
	if impair.Seed != 0 {
		impair.Seed += uint64(n.index) // or all would lose the same packets
	}
	role := "--join"
	if n.index == 0 {
		role = "--host"
	}
	return n.Start(ctx, launcher.Command{
		Program: s.Binary,
		Args:    []string{role, n.lobbyAddress, "--socket", n.Address.Socket, "--http", n.Address.HTTP, "--linger", s.Settle.String(), "--impair=" + impair.String()},
		Env:     []string{"WSXD_SECRET=" + n.secret, "WSXD_SOCKET_TOKEN=" + n.Address.Token},
		Output:  filepath.Join(n.Dir, "daemon.log"),
	})
}

// writeTargets lists the daemons for Prometheus' file_sd_configs.
func (s *soak) writeTargets() error {
	var group struct {
		Targets []string `json:"targets"`
	}
	for _, n := range s.nodes {
		group.Targets = append(group.Targets, n.Address.HTTP)
	}
	data, _ := json.Marshal([]any{group}) // only strings
	return os.WriteFile(filepath.Join(s.Dir, "targets.json"), data, 0o644)
}

func (s *soak) allLinked() bool {
	return !slices.ContainsFunc(s.nodes, func(n *node) bool { return launcher.Links(n.Status) < s.Peers-1 })
}

func findPeer(s *status.Status, name string) *status.Peer {
	if at := slices.IndexFunc(s.Peers, func(p status.Peer) bool { return p.Name == name }); at >= 0 {
		return &s.Peers[at]
	}
	return nil
}

func (n *node) refresh(ctx context.Context) error {
	latest, err := panel.Fetch(ctx, n.Address.HTTP)
	switch {
	case err == nil:
		n.Status, n.silentPolls = latest, 0
	case ctx.Err() != nil:
		return ctx.Err()
	case !n.Running():
		return fmt.Errorf("the daemon of %s died: %s", n.label(), n.Ending())
	case n.silentPolls >= maxSilentPolls:
		return fmt.Errorf("the daemon of %s hangs: %w", n.label(), err)
	default:
		n.silentPolls++
	}
	return nil
}

func (n *node) stopGame(grace time.Duration) {
	n.game.Stop(grace)
	n.game = nil
}

func (s *soak) stopAll() {
	var stopping sync.WaitGroup
	for _, n := range s.nodes {
		stopping.Go(func() {
			n.stopGame(stopGrace)
			n.tap.close()
			n.Stop(stopGrace)
		})
	}
	stopping.Wait()
}
