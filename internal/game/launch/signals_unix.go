//go:build unix

package launch

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
)

// Once SIGPIPE is caught, a write to a closed output fails instead of ending
// wsxd. Ignoring the signal would do too, but the game would inherit that.
var catchBrokenPipes = sync.OnceFunc(func() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) })

var forwarded = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

func catchSignals() chan os.Signal {
	catchBrokenPipes()
	signals := make(chan os.Signal, 16)
	for _, s := range forwarded {
		if !signal.Ignored(s) { // under nohup, the game ignores it too
			signal.Notify(signals, s)
		}
	}
	return signals
}

// forward passes on the signals that were sent to wsxd alone. One sent to the
// process group, as Ctrl-C is, has reached the game already.
func (g *Game) forward(signals chan os.Signal) (stop func()) {
	stopped := make(chan struct{})
	watching := startWitness()
	go func() {
		defer close(stopped)
		for s := range signals {
			if s != syscall.SIGUSR1 && s != syscall.SIGUSR2 {
				g.interrupted.Store(true)
			}
			var seen os.Signal
			if !watching.alive() {
				seen = watching.dismiss()
				watching = startWitness()
			}
			if group, err := syscall.Getpgid(g.PID()); seen != s || err == nil && group != syscall.Getpgrp() {
				_ = g.signal(s) // fails if it has ended
			}
		}
		watching.dismiss()
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
		<-stopped
	}
}

// witness is an idle shell in our process group. Go does not tell whom a signal
// was addressed to, but the witness dies of one for the group and answers after
// any other. Where there is no shell it is nil, and every signal is passed on.
type witness struct {
	command  *exec.Cmd
	question io.WriteCloser
	answer   io.ReadCloser
}

func startWitness() *witness {
	command := exec.Command(shell, "-c", "ulimit -c 0; while read -r line; do echo; done", "wsxd-witness")
	command.Env = []string{}
	question, err := command.StdinPipe()
	if err != nil {
		return nil
	}
	answer, err := command.StdoutPipe()
	if err != nil || command.Start() != nil {
		question.Close()
		return nil
	}
	return &witness{command, question, answer}
}

func (w *witness) alive() bool {
	if w == nil {
		return false
	}
	newline := []byte("\n")
	if _, err := w.question.Write(newline); err != nil {
		return false
	}
	_, err := w.answer.Read(newline)
	return err == nil
}

// dismiss ends the witness and returns the signal that it died of, if any.
func (w *witness) dismiss() os.Signal {
	if w == nil {
		return nil
	}
	w.question.Close()
	if w.command.Wait() == nil || w.command.ProcessState == nil {
		return nil
	}
	if status, ok := w.command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return status.Signal()
	}
	return nil
}
