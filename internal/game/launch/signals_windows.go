package launch

import (
	"os"
	"os/signal"
	"syscall"
)

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	return signals
}

// forward has nothing to send: Windows gives Ctrl-C, Ctrl-Break and the closing
// of a console to every process on it. wsxd only has to outlive the game.
func (g *Game) forward(signals chan os.Signal) (stop func()) {
	return func() {
		signal.Stop(signals)
		g.interrupted.Store(len(signals) > 0)
	}
}
