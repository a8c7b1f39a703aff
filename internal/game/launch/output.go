package launch

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	copyBufferSize = 32 << 10
	// A longer line is left out of Copy: a cut could halve an identifier, which redaction would miss.
	longestLine = 256 << 10

	// After the game's exit, what it wrote is within one pipe's capacity. A
	// stream is left when it has been quiet, or has given more than that.
	quietLooks     = 10
	quietLookEvery = 20 * time.Millisecond
	pipeCapacity   = 1 << 20
	longestTail    = 2 * time.Second
)

// output stands between the game and our standard output and error.
type output struct {
	// stdout and stderr are what the game gets.
	stdout, stderr *os.File
	streams        []*stream
}

// stream copies from a pipe or pseudo-terminal to one of our outputs.
type stream struct {
	read, write *os.File
	target      *os.File
	// terminal is nil for a pipe.
	terminal *terminal
	standIn  *standIn
	lines    lineWriter

	waiting atomic.Bool
	copied  atomic.Int64
	left    atomic.Bool
	done    chan struct{}
}

func openOutput(stdout, stderr *os.File, log io.Writer) (*output, error) {
	o := &output{stdout: stdout, stderr: stderr}
	if log == nil {
		return o, nil
	}
	targets := []*os.File{stdout, stderr}
	if sameFile(stdout, stderr) {
		targets = targets[:1] // one stream keeps their order
	}
	logLock := new(sync.Mutex)
	for _, target := range targets {
		s := &stream{target: target, lines: lineWriter{out: log, lock: logLock}, done: make(chan struct{})}
		if s.read, s.write, s.terminal = openTerminal(target); s.terminal == nil {
			var err error
			if s.read, s.write, err = os.Pipe(); err != nil {
				o.abandon()
				return nil, err
			}
		}
		o.streams = append(o.streams, s)
	}
	o.stdout, o.stderr = o.streams[0].write, o.streams[len(o.streams)-1].write
	return o, nil
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (o *output) abandon() {
	for _, s := range o.streams {
		s.terminal.close()
		s.read.Close()
		s.write.Close()
	}
}

func (o *output) start() {
	for _, s := range o.streams {
		s.write.Close()
		s.standIn = startStandIn(s.read, s.target)
		go s.copy()
	}
}

func (o *output) finish() {
	var streams sync.WaitGroup
	for _, s := range o.streams {
		streams.Go(s.finish)
	}
	streams.Wait()
}

func (s *stream) copy() {
	defer close(s.done)
	defer s.read.Close()
	defer s.standIn.dismiss()
	buffer := make([]byte, copyBufferSize)
	for {
		s.waiting.Store(true)
		n, err := s.read.Read(buffer)
		s.waiting.Store(false)
		if err != nil {
			return
		}
		s.copied.Add(int64(n))
		if !s.left.Load() {
			s.lines.write(buffer[:n])
			s.terminal.passOnModes()
		}
		// When our reader has gone, the game learns it as it would have without
		// us. After any other failure, such as a full disk, its log goes on.
		if _, err := s.target.Write(buffer[:n]); isBrokenPipe(err) {
			return
		}
	}
}

// finish waits for the rest of the game's output, but not for a process that
// inherited the stream.
func (s *stream) finish() {
	defer s.terminal.close()
	defer s.lines.flush()
	defer s.left.Store(true)
	atExit, deadline := s.copied.Load(), time.Now().Add(longestTail)
	for quiet, seen := 0, atExit; quiet < quietLooks && seen-atExit <= pipeCapacity; {
		select {
		case <-s.done:
			return
		case <-time.After(quietLookEvery):
		}
		copied := s.copied.Load()
		if s.waiting.Load() && (copied == seen || time.Now().After(deadline)) {
			quiet++
		} else if time.Now().Before(deadline) {
			quiet = 0
		}
		seen = copied
	}
	s.standIn.letGoOfPipe()
}

// lineWriter keeps the lines of two streams from mixing, and a secret from
// being split between two writes.
type lineWriter struct {
	out     io.Writer
	lock    *sync.Mutex
	pending []byte
	// skipping is set within a line that was left out.
	skipping bool
}

func (w *lineWriter) write(text []byte) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.skipping {
		_, rest, ended := bytes.Cut(text, []byte("\n"))
		text, w.skipping = rest, !ended
	}
	w.pending = append(w.pending, text...)
	end := bytes.LastIndexByte(w.pending, '\n') + 1
	if len(w.pending)-end > longestLine {
		w.pending = fmt.Appendf(w.pending[:end], "(a line of more than %d KiB was left out)\n", longestLine>>10)
		end, w.skipping = len(w.pending), true
	}
	if end > 0 {
		_, _ = w.out.Write(w.pending[:end]) // a failing log must not stop the game
		w.pending = append(w.pending[:0], w.pending[end:]...)
	}
}

func (w *lineWriter) flush() {
	w.lock.Lock()
	defer w.lock.Unlock()
	if len(w.pending) > 0 {
		_, _ = w.out.Write(append(w.pending, '\n'))
		w.pending = nil
	}
}
