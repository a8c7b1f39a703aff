package samplegame

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/wsxd/wsxd/client"
)

// replay takes the setup and every tick's input from `wsxd replay`.
func (g *game) replay(ctx context.Context) error {
	begun := false
	for ctx.Err() == nil {
		event, ok := g.client.Next(100 * time.Millisecond)
		switch {
		case !ok && !g.client.Connected():
			return errors.New("the replay's daemon has gone")
		case event.Kind == client.EventReplay:
			if err := g.beginReplay(event); err != nil {
				return fmt.Errorf("this recording's setup is not the sample game's: %w", err)
			}
			begun = true
		case event.Kind == client.EventInput && begun:
			if err := g.replayTick(event); err != nil {
				return fmt.Errorf("the input of tick %d is not the sample game's: %w", event.Tick, err)
			}
		case event.Kind == client.EventReplayEnd:
			g.end(ctx)
			return nil
		default:
			g.show(event)
		}
	}
	return ctx.Err()
}

func (g *game) beginReplay(event client.Event) error {
	g.setup = setup{}
	if err := json.Unmarshal(event.Setup, &g.setup); err != nil {
		return err
	}
	if err := g.setup.validate(); err != nil {
		return err
	}
	g.begin(event.Match, event.Tick, false)
	return nil
}

func (g *game) replayTick(event client.Event) (err error) {
	g.skipTo(event.Tick) // a recording may have gaps
	inputs := botInputs(g.setup, event.Tick)
	if event.Input != nil {
		if inputs, err = parseInputs(event.Input, g.setup.Players); err != nil {
			return err
		}
	}
	g.runTick(g.received(inputs))
	g.check(inputs)
	return nil
}
