package userdir

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/wsxd/wsxd/internal/files/private"
	"github.com/wsxd/wsxd/internal/files/retain"
)

const (
	playerFormat     = 1
	maxPlayers       = 64
	maxPlayerFile    = 64 << 10
	playerSecretSize = 32
	// The system may take a moment to drop the lock of a process that was killed.
	lockPatience = 250 * time.Millisecond
	lockRetry    = 10 * time.Millisecond
)

// Player is who a daemon is, from one start to the next. A folder keeps one for
// each daemon that has run on it at the same time, as players/N.json.
type Player struct {
	Format int `json:"format"`
	// Secret must never leave the folder.
	Secret []byte `json:"secret"`
	// Role is how its last daemon was started, so that each of several finds its own again.
	Role string `json:"role"`

	// lock is on a file of its own, since Windows bars reading what is locked.
	lock *flock.Flock
}

// NewPlayer returns a player that no folder keeps.
func NewPlayer() *Player {
	p := &Player{Format: playerFormat, Secret: make([]byte, playerSecretSize)}
	rand.Read(p.Secret)
	return p
}

// ClaimPlayer takes a player of the folder that no running daemon has, by
// preference one that had this role. It is ours until Release or the end of the process.
func ClaimPlayer(dir, role string) (*Player, error) {
	dir = filepath.Join(dir, "players")
	if err := private.MkdirAll(dir); err != nil {
		return nil, err
	}
	var ours, others []string
	for n := 1; n <= maxPlayers; n++ {
		path := filepath.Join(dir, strconv.Itoa(n)+".json")
		if p, _ := readPlayer(path); p != nil && p.Role == role {
			ours = append(ours, path)
		} else {
			others = append(others, path)
		}
	}
	for i, path := range append(ours, others...) {
		lock := flock.New(path + ".lock")
		locked, err := lock.TryLock()
		if !locked && err == nil && i == 0 && len(ours) > 0 {
			ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
			locked, _ = lock.TryLockContext(ctx, lockRetry) // it fails if that daemon is still running
			cancel()
		}
		if err != nil {
			return nil, fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
		}
		if locked {
			return takePlayer(path, role, lock)
		}
	}
	return nil, fmt.Errorf("%d other daemons are running on this folder", maxPlayers)
}

func takePlayer(path, role string, lock *flock.Flock) (*Player, error) {
	p, err := readPlayer(path)
	switch {
	case err != nil:
	case p == nil:
		p = NewPlayer()
		// A game's launch waits for this. If a power cut takes it, the next start makes another.
		err = p.save(retain.ReplaceUnsynced, path, role)
	case p.Role != role:
		_ = p.save(retain.Replace, path, role) // the secret is there, and the role only a preference
	}
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	p.lock = lock
	return p, nil
}

// readPlayer returns nil for a file that is absent or damaged.
func readPlayer(path string) (*Player, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxPlayerFile))
	if err != nil {
		return nil, err
	}
	p := new(Player)
	if json.Unmarshal(content, p) != nil || p.Format != playerFormat || len(p.Secret) != playerSecretSize {
		return nil, nil
	}
	return p, nil
}

func (p *Player) save(write func(string, []byte) error, path, role string) error {
	p.Role = role
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return write(path, content)
}

// Kept reports whether a folder keeps the player.
func (p *Player) Kept() bool { return p.lock != nil }

// Release lets the next daemon be this player.
func (p *Player) Release() {
	if p.Kept() {
		_ = p.lock.Unlock() // the end of the process does it too
	}
}
