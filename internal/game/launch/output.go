package launch

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

const relayStartPatience = 10 * time.Second

// output stands between the game and our standard output and error.
type output struct {
	// stdout and stderr are what the game gets.
	stdout, stderr *os.File
	streams        []*stream
	logLock        sync.Mutex
}

// stream is wsxd's end of one relay.
type stream struct {
	// write is the game's, and lifeline ours until we exit.
	write, lifeline *os.File
	logged, shown   chan struct{}
}

func openOutput(config Config) *output {
	o := &output{stdout: cmp.Or(config.Stdout, os.Stdout), stderr: cmp.Or(config.Stderr, os.Stderr)}
	switch {
	case config.Copy == nil:
	case sameFile(o.stdout, o.stderr): // one stream keeps their order
		o.stdout = o.relayed(o.stdout, config)
		o.stderr = o.stdout
	default:
		o.stdout, o.stderr = o.relayed(o.stdout, config), o.relayed(o.stderr, config)
	}
	return o
}

// relayed returns what the game gets in place of target. If no relay starts,
// that is target itself: the game matters more than its log.
func (o *output) relayed(target *os.File, config Config) *os.File {
	s := &stream{logged: make(chan struct{}), shown: make(chan struct{})}
	read, write := openTerminal(target)
	var readErr error
	if read == nil {
		read, write, readErr = os.Pipe()
	}
	watched, lifeline, lifelineErr := os.Pipe()
	log, logEnd, logErr := os.Pipe()
	screen, screenEnd, screenErr := os.Pipe()
	command := &exec.Cmd{Args: []string{"output-relay", relayCommand, direct}, Env: environment(os.Environ(), Config{Secrets: config.Secrets})}
	command.Stdin, command.Stdout = read, target
	if isConsole(target) {
		command.Args[2], command.Stdout = throughWsxd, screenEnd
	}
	err := cmp.Or(readErr, lifelineErr, logErr, screenErr)
	if err == nil {
		err = startRelay(command, watched, logEnd)
	}
	closeAll(read, watched, logEnd, screenEnd)
	if err == nil {
		giveUp := time.AfterFunc(relayStartPatience, func() { _ = command.Process.Kill() })
		if _, err = log.Read(make([]byte, 1)); !giveUp.Stop() {
			err = os.ErrDeadlineExceeded
		}
		go func() {
			_ = command.Wait() // it has nothing to tell
			lifeline.Close()
		}()
	}
	if err != nil {
		closeAll(write, lifeline, log, screen)
		return target
	}
	go func() {
		defer close(s.logged)
		defer log.Close()
		o.copyLines(config.Copy, log)
	}()
	go func() {
		defer close(s.shown)
		defer screen.Close()
		_, _ = io.Copy(target, screen) // fails when the console has gone
	}()
	s.write, s.lifeline = write, lifeline
	o.streams = append(o.streams, s)
	return write
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// copyLines keeps the lines of two streams from mixing. The relay bounds their length.
func (o *output) copyLines(to io.Writer, from io.Reader) {
	for lines := bufio.NewReaderSize(from, copyBufferSize); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		o.logLock.Lock()
		_, _ = to.Write(line) // a failing log must not stop the game
		o.logLock.Unlock()
	}
}

// handOver leaves the streams to the game alone.
func (o *output) handOver() {
	for _, s := range o.streams {
		s.write.Close()
	}
}

// finish tells the relays that the game has exited, and waits for the rest of its
// output. A reader that has stalled holds that up, unless we are hurried; the relay serves it without us.
func (o *output) finish(hurried func() bool) {
	for _, s := range o.streams {
		_, _ = s.lifeline.WriteString("\n") // fails if the relay has ended
	}
	for _, s := range o.streams {
		for !closesSoon(s.logged) {
			if hurried() {
				return
			}
		}
		closesSoon(s.shown) // a paused console must not hold up the bundles
	}
}

func closesSoon(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(longestTail):
		return false
	}
}

func sameOnDisk(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
