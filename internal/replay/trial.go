package replay

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/launch"
	"github.com/wsxd/wsxd/internal/proctree"
)

const lastOutput = 200 * time.Millisecond

// Trial makes a replay one of many: the game gets no input, and its output is not shown.
type Trial struct {
	// OneCore needs proctree.CanPin.
	OneCore bool
	// Observer, if not nil, takes the place of the recorded hashes: a game that plays every tick matches.
	Observer *Observer
}

// Observer hears what a game computes.
type Observer struct {
	Begin func(*game.Match)
	// Tick must not keep the frame.
	Tick func(*game.Frame)
	// State gets the state of the tick StateAt, or nil.
	State   func(detail []byte)
	StateAt uint32
}

// Run replays, and also returns the end of the game's output.
func (t Trial) Run(ctx context.Context, cfg Config) (result *Result, output []byte, err error) {
	// One pipe serves all launches, and spares each the process that relays a game's output.
	read, write, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	var tail logTail
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer read.Close()
		_, _ = io.Copy(&tail, read) // the output is only a hint
	}()
	defer func() {
		write.Close()
		select {
		case <-copied:
		case <-time.After(lastOutput): // a process that left the game's tree still has the pipe
		}
		output = tail.snapshot()
	}()
	r, err := newReplayer(cfg, func(c launch.Config) (started process, err error) {
		c.Stdout, c.Stderr, c.NoStdin, c.Copy = write, write, true, nil
		start := func() error {
			started, err = startProcess(c)
			return err
		}
		if t.OneCore {
			err = proctree.OnOneCore(start)
		} else {
			err = start()
		}
		return started, err
	})
	if err != nil {
		return nil, nil, err
	}
	r.observer, r.unbundled = t.Observer, true
	result, err = r.replay(ctx)
	return result, nil, err
}

func (a *attempt) observe(frame *game.Frame) {
	o := a.observer
	if o.Tick(frame); frame.Tick == o.StateAt {
		a.withState(frame.Tick, func(p *game.Pin) { o.State(p.Detail) })
	}
}
