package upload

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/outbox"
	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/matchline"
)

// batchBytes keeps a request short on a slow link. One more line still fits in matchline.MaxBody.
const batchBytes = 64 << 10

// Lines sends the lines about matches, by a Queue's rules but beside it, so that neither holds up the other.
// One goroutine puts them on disk and another sends them: a hub that hangs must not keep a line from the disk.
type Lines struct {
	queue         *Queue
	folder        outbox.Lines
	toWrite, kick chan struct{}
	stop          context.CancelFunc
	running       sync.WaitGroup
	closed        bool
	// drafts has the files of matches that go on, by serial, and memory what the folder holds. Only write uses them.
	drafts map[int]string
	memory retain.Memory
	// notBefore is the end of the wait that the hub asked for. Only send uses it.
	notBefore time.Time

	mu sync.Mutex
	// fresh holds the newest line of each match until it is written.
	fresh map[int]freshLine
	// waiting names the files to send. One that the disk would not take has its line here.
	waiting   map[string]*outbox.WaitingLine
	sent      uint64
	lastError error
	// backingOff says that send will be called again without a kick.
	backingOff bool
}

type freshLine struct {
	outbox.WaitingLine
	final bool
}

// StartLines begins with whatever earlier launches left in a folder for the Queue's hub.
func (q *Queue) StartLines(dir string) *Lines {
	ctx, stop := context.WithCancel(context.Background())
	l := &Lines{
		queue: q, folder: outbox.Lines(dir), toWrite: make(chan struct{}, 1), kick: make(chan struct{}, 1), stop: stop,
		drafts: map[int]string{}, fresh: map[int]freshLine{}, waiting: map[string]*outbox.WaitingLine{},
	}
	l.running.Go(func() {
		l.prune()
		left := map[string]*outbox.WaitingLine{}
		for _, name := range l.folder.For(q.hub) {
			left[name] = nil
		}
		l.mu.Lock()
		l.waiting = left // all at once, so that they go in whole batches
		l.mu.Unlock()
		l.running.Go(func() { keepTrying(ctx, l.kick, l.anyWaiting, func() error { return l.send(ctx) }) })
		for {
			select {
			case <-l.toWrite:
				l.write()
			case <-ctx.Done():
				return
			}
		}
	})
	return l
}

// Put takes the present line of a match, and never waits. One that is not final stays on disk
// until the next replaces it, and is sent only if this daemon dies: by the next to start.
func (l *Lines) Put(serial int, line outbox.WaitingLine, final bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.fresh[serial]; known || len(l.fresh) < outbox.MaxLines {
		l.fresh[serial] = freshLine{line, final}
	}
	wake(l.toWrite)
}

func (l *Lines) write() {
	l.mu.Lock()
	fresh := l.fresh
	l.fresh = map[int]freshLine{}
	l.mu.Unlock()
	for serial, line := range fresh {
		name, err := l.folder.Write(line.WaitingLine, l.queue.hub)
		if draft := l.drafts[serial]; draft != "" && err == nil {
			l.folder.Remove(draft)
		}
		switch {
		case line.final && err != nil:
			l.queue.log.Warn("cannot save the line about a match; it is lost if the hub does not take it before wsxd exits", zap.Error(err))
			delete(l.drafts, serial)
			l.enqueue(name, &line.WaitingLine)
		case line.final:
			delete(l.drafts, serial)
			l.enqueue(name, nil)
		case err == nil:
			l.drafts[serial] = name
		}
	}
	l.prune()
}

func (l *Lines) prune() {
	if removed := l.folder.Prune(time.Now(), &l.memory); removed > 0 {
		l.queue.log.Warn("lines about matches were dropped unsent, as too old or too many", zap.Int("lines", removed))
		there := map[string]bool{}
		for _, name := range l.folder.For(l.queue.hub) {
			there[name] = true
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		maps.DeleteFunc(l.waiting, func(name string, unsaved *outbox.WaitingLine) bool { return unsaved == nil && !there[name] })
	}
}

func (l *Lines) enqueue(name string, unsaved *outbox.WaitingLine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if unsaved == nil || len(l.waiting) < outbox.MaxLines {
		l.waiting[name] = unsaved
	}
	// While the hub fails, matches that end must not undo the back-off: a whole beta would knock every few seconds.
	if !l.backingOff {
		wake(l.kick)
	}
}

func (l *Lines) anyWaiting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backingOff = l.backingOff && len(l.waiting) > 0
	return len(l.waiting) > 0
}

// nextBatch reads as many waiting lines as fit in a request, and gives up on those that cannot be read.
func (l *Lines) nextBatch() (names []string, lines []matchline.Line) {
	l.mu.Lock()
	waiting := maps.Clone(l.waiting)
	l.mu.Unlock()
	size := 0
	for name, line := range waiting {
		if line == nil {
			saved, err := l.folder.Read(name)
			if line = &saved; err != nil {
				if !errors.Is(err, fs.ErrNotExist) { // else another daemon has sent it
					l.queue.log.Warn("cannot read the line about a match; it is kept", zap.String("file", name), zap.Error(err))
				}
				l.drop(name)
				continue
			}
		}
		aged := line.Line
		aged.Age = uint32(min(max(0, time.Since(line.Began)), matchline.MaxAge) / time.Second)
		text, _ := json.Marshal(aged) // a line always encodes
		names, lines, size = append(names, name), append(lines, aged), size+len(text)
		if len(lines) == matchline.MaxLines || size >= batchBytes {
			break
		}
	}
	return names, lines
}

func (l *Lines) drop(names ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range names {
		delete(l.waiting, name)
	}
}

// send tries one batch, and returns an error if it still waits. Refused lines stay on disk for the next start.
func (l *Lines) send(ctx context.Context) error {
	names, lines := l.nextBatch()
	if len(lines) == 0 {
		return nil
	}
	receipt, err := l.queue.client.report(ctx, lines, l.queue.paced(ctx))
	if err != nil && ctx.Err() != nil {
		return err
	}
	if err != nil && !Refused(err) {
		l.notBefore = time.Now().Add(askedWait(err))
		l.note(0, err, true)
		return err
	}
	if err == nil {
		for i, name := range names {
			if !slices.ContainsFunc(receipt.Refused, func(r matchline.Refusal) bool { return r.Line == i }) {
				l.folder.Remove(name)
			}
		}
		if len(receipt.Refused) > 0 {
			err = fmt.Errorf("the hub refused %d lines: %.500s", len(receipt.Refused), receipt.Refused[0].Reason)
		}
	}
	l.drop(names...)
	l.note(receipt.Accepted, err, false)
	return nil
}

func (l *Lines) note(sent int, err error, backingOff bool) {
	l.mu.Lock()
	previous := l.lastError
	l.sent, l.lastError, l.backingOff = l.sent+uint64(sent), err, backingOff
	l.mu.Unlock()
	if err != nil && (previous == nil || previous.Error() != err.Error()) {
		l.queue.log.Warn("cannot report matches; their lines are kept and will be tried again", zap.Error(err))
	}
}

// Status returns a snapshot.
func (l *Lines) Status() *status.MatchLines {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := &status.MatchLines{Pending: len(l.waiting), Sent: l.sent}
	if l.lastError != nil {
		now.LastError = l.lastError.Error()
	}
	return now
}

// Close saves what was put, and sends what waits until that fails or patience ends. Later calls do nothing.
func (l *Lines) Close(patience time.Duration) {
	if l.closed {
		return
	}
	l.closed = true
	l.stop()
	l.running.Wait()
	l.write()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for ctx.Err() == nil && l.anyWaiting() && !time.Now().Before(l.notBefore) {
		if l.send(ctx) != nil {
			return
		}
	}
}

// report posts one batch.
func (c *Client) report(ctx context.Context, lines []matchline.Line, sent func(bytes int)) (matchline.Receipt, error) {
	content, err := json.Marshal(matchline.Batch{Format: matchline.Format, Lines: lines})
	if err != nil {
		return matchline.Receipt{}, err
	}
	var receipt matchline.Receipt
	err = c.call(ctx, http.MethodPost, matchline.Route, payload{bytes.NewReader(content), int64(len(content)), "application/json", sent}, &receipt)
	switch {
	case hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed):
		return matchline.Receipt{}, fmt.Errorf("%s does not count matches, as a hub of 0.1.0 does not: %w", c.Hub, err)
	case err != nil:
		return matchline.Receipt{}, err
	case receipt.Accepted < 0 || receipt.Accepted+len(receipt.Refused) != len(lines):
		return matchline.Receipt{}, c.notAHub()
	}
	return receipt, nil
}
