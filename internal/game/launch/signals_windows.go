package launch

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	return signals
}

// forward has nothing to send: Windows gives Ctrl-C, Ctrl-Break and the closing
// of a console to every process on it. Go reports the last as SIGTERM, and no
// process on the console outlives it, though a game with a window does.
func (g *Game) forward(signals chan os.Signal) (stop func()) {
	stopped := make(chan struct{})
	doom := sync.OnceFunc(func() { close(g.doomed) })
	go func() {
		defer close(stopped)
		for s := range signals {
			if g.interrupted.Store(true); s == syscall.SIGTERM {
				doom()
			}
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
		<-stopped
	}
}
