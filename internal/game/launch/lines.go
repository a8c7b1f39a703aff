package launch

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/wsxd/wsxd/internal/redact"
)

const (
	// A longer line is left out of Copy: a cut could halve an identifier, which redaction would miss.
	longestLine = 256 << 10
	// maxBacklog is as much of a log as a bundle takes.
	maxBacklog = 4 << 20
)

// lineWriter passes on whole lines, so that a loss cannot split a secret.
type lineWriter struct {
	out     io.Writer
	lock    sync.Mutex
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

// flush ends the copy, with what is safe of an open line.
func (w *lineWriter) flush() {
	w.lock.Lock()
	defer w.lock.Unlock()
	_, _ = w.out.Write(redact.EndLine(w.pending))
	w.pending, w.out = nil, io.Discard
}

// backlog is a writer that never waits for its reader. Beyond maxBacklog it
// drops the oldest lines, since a game's last words matter most.
type backlog struct {
	wake chan struct{}
	done chan struct{}

	mu      sync.Mutex
	pending []byte
	dropped int
	closed  bool
}

func newBacklog(out io.WriteCloser) *backlog {
	b := &backlog{wake: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(b.done)
		defer out.Close()
		for range b.wake {
			b.mu.Lock()
			text, dropped := b.pending, b.dropped
			b.pending, b.dropped = nil, 0
			b.mu.Unlock()
			if dropped > 0 {
				fmt.Fprintf(out, "(%d lines were left out while wsxd was not reading)\n", dropped)
			}
			if len(text) > 0 {
				_, _ = out.Write(text) // fails if wsxd has gone
			}
		}
	}()
	return b
}

func (b *backlog) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return len(text), nil
	}
	if b.pending = append(b.pending, text...); len(b.pending) > maxBacklog {
		_, kept, _ := bytes.Cut(b.pending[len(b.pending)/2:], []byte("\n"))
		b.dropped += max(1, bytes.Count(b.pending[:len(b.pending)-len(kept)], []byte("\n")))
		b.pending = append(b.pending[:0], kept...)
	}
	select {
	case b.wake <- struct{}{}:
	default:
	}
	return len(text), nil
}

// Close drops what is written later. Once the rest is read, done closes.
func (b *backlog) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	close(b.wake)
	return nil
}
