package launch

import (
	"io"
	"io/fs"
	"os"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// A relay is this program, run as: relayCommand direct|throughWsxd LIFELINE LOG.
	relayCommand = "--relay-game-output"
	direct       = "direct"
	// throughWsxd is for a Windows console, which a click can pause and only its own processes can write to.
	throughWsxd = "console"

	copyBufferSize = 32 << 10

	// After the game's exit, what it wrote is within one pipe's capacity. A
	// stream is left when it has been quiet, or has given more than that.
	quietLooks     = 10
	quietLookEvery = 20 * time.Millisecond
	pipeCapacity   = 1 << 20
	longestTail    = 2 * time.Second
)

// Here and not in main, so that every program that can launch a game can be its relay.
func init() {
	if len(os.Args) == 5 && os.Args[1] == relayCommand {
		runRelay(os.Args[2], inherited(os.Args[3]), inherited(os.Args[4]))
		os.Exit(0)
	}
}

func inherited(descriptor string) *os.File {
	number, err := strconv.ParseUint(descriptor, 10, 32)
	if err != nil {
		os.Exit(2)
	}
	return os.NewFile(uintptr(number), descriptor)
}

// relay copies one stream of the game from standard input to standard output,
// and offers its lines to wsxd without ever waiting for that. As a process of
// its own it goes on while wsxd is stopped, and after wsxd is killed.
type relay struct {
	target io.Writer
	// terminal is nil for a pipe.
	terminal *terminal
	lines    lineWriter

	waiting atomic.Bool
	copied  atomic.Int64
	done    chan struct{}
}

// runRelay writes a byte to log when it is ready, and closes log when the
// game's output is complete. A byte on lifeline says that the game has exited,
// and the end of lifeline that wsxd has.
func runRelay(mode string, lifeline, log *os.File) {
	ignoreSignals()
	backlogs := []*backlog{newBacklog(log)}
	r := &relay{target: os.Stdout, terminal: followTerminal(os.Stdin, os.Stdout), lines: lineWriter{out: backlogs[0]}, done: make(chan struct{})}
	if mode == throughWsxd {
		screen := newBacklog(os.Stdout)
		r.target, backlogs = screen, append(backlogs, screen)
	}
	_, _ = log.WriteString("\n") // fails if wsxd has gone
	go r.copy()

	gameExited, wsxdExited := make(chan struct{}), make(chan struct{})
	go func() {
		if _, err := lifeline.Read(make([]byte, 1)); err == nil {
			close(gameExited)
			_, _ = io.Copy(io.Discard, lifeline)
			close(wsxdExited)
		}
	}()
	select {
	case <-gameExited:
		r.awaitTail()
	case <-r.done:
	}
	r.lines.flush()
	r.terminal.close()
	for _, b := range backlogs {
		b.Close()
	}
	select {
	case <-wsxdExited:
		// Whoever reads wsxd's output is spared the wait for a process that the
		// game left behind. A terminal or file keeps getting that process's output.
		if info, err := os.Stdout.Stat(); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
			os.Stdout.Close()
		}
		<-r.done
	case <-r.done:
	}
	for _, b := range backlogs {
		<-b.done
	}
}

func (r *relay) copy() {
	defer close(r.done)
	defer os.Stdin.Close()
	buffer := make([]byte, copyBufferSize)
	for {
		r.waiting.Store(true)
		n, err := os.Stdin.Read(buffer)
		r.waiting.Store(false)
		if err != nil {
			return
		}
		r.copied.Add(int64(n))
		r.lines.write(buffer[:n])
		r.terminal.passOnModes()
		// When our reader has gone, the game learns it as it would have without
		// us. After any other failure, such as a full disk, its log goes on.
		if _, err := r.target.Write(buffer[:n]); isBrokenPipe(err) {
			return
		}
	}
}

// awaitTail waits for the rest of the game's output, but not for a process that
// inherited the stream.
func (r *relay) awaitTail() {
	atExit, deadline := r.copied.Load(), time.Now().Add(longestTail)
	for quiet, seen := 0, atExit; quiet < quietLooks && seen-atExit <= pipeCapacity; {
		select {
		case <-r.done:
			return
		case <-time.After(quietLookEvery):
		}
		copied := r.copied.Load()
		if r.waiting.Load() && (copied == seen || time.Now().After(deadline)) {
			quiet++
		} else if time.Now().Before(deadline) {
			quiet = 0
		}
		seen = copied
	}
}
