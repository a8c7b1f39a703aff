package replay

import (
	"context"
	"os"

	"github.com/wsxd/wsxd/internal/game"
	"github.com/wsxd/wsxd/internal/game/launch"
	"github.com/wsxd/wsxd/internal/proctree"
)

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
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return nil, nil, err
	}
	defer null.Close()
	var tail logTail
	r, err := newReplayer(cfg, func(c launch.Config) (started process, err error) {
		c.Stdout, c.Stderr, c.NoStdin, c.Copy = null, null, true, &tail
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
	return result, tail.snapshot(), err
}

func (a *attempt) observe(frame *game.Frame) {
	o := a.observer
	if o.Tick(frame); frame.Tick == o.StateAt {
		a.withState(frame.Tick, func(p *game.Pin) { o.State(p.Detail) })
	}
}
