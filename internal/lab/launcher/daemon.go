package launcher

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/daemon/panel"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/userdir"
)

// AnyPort is a free port on loopback.
const AnyPort = "127.0.0.1:0"

const (
	startTimeout = time.Minute
	pollEvery    = 25 * time.Millisecond
)

// Daemon is one `wsxd run` in a lobby.
type Daemon struct {
	Name, Dir, AddressFile string

	// These are set by Start, and Status is kept up by Await.
	*Process
	Address userdir.Address
	Status  *status.Status
}

// Start returns when the daemon answers. The command's Args follow those that
// name the daemon and its files. Even after an error the caller must Stop it.
func (d *Daemon) Start(ctx context.Context, command Command) (err error) {
	os.Remove(d.AddressFile) // a killed daemon leaves its own
	command.Args = slices.Concat([]string{"run", "--name", d.Name, "--dir", d.Dir, "--address-file", d.AddressFile}, command.Args)
	if d.Process, err = Start(command); err != nil {
		return fmt.Errorf("cannot start %s: %w", d.Name, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("no answer within %s", startTimeout))
	defer cancel()
	return d.Await(ctx, func(now *status.Status) bool { return now.Lobby != nil })
}

// Await polls the daemon until ready is true of its status.
func (d *Daemon) Await(ctx context.Context, ready func(*status.Status) bool) error {
	for {
		if address, err := userdir.ReadAddress(d.AddressFile); err == nil {
			if now, err := panel.Fetch(ctx, address.HTTP); err == nil && ready(now) {
				d.Address, d.Status = address, now
				return nil
			}
		}
		select {
		case <-time.After(pollEvery):
		case <-d.exited:
			return fmt.Errorf("the daemon of %s did not start: %s", d.Name, d.Ending())
		case <-ctx.Done():
			return fmt.Errorf("the daemon of %s did not get ready: %w", d.Name, context.Cause(ctx))
		}
	}
}

// Links counts the peers to which a daemon's link is up.
func Links(s *status.Status) (up int) {
	for _, peer := range s.Peers {
		if peer.Link != nil && peer.Link.Up {
			up++
		}
	}
	return up
}
