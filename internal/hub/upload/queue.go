package upload

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/retain"
)

const (
	// matchRate, in bytes a second, leaves a home uplink to the game.
	matchRate     = 128 << 10
	markSuffix    = ".sent"
	shownRefusals = 20
)

// Config says what a Queue sends, and where.
type Config struct {
	// Dir holds the bundles. Marks are kept beside it, in uploads/. Daemons may share both.
	Dir           string
	URL           string
	Token         string
	AllowInsecure bool
	Log           *zap.Logger
}

// Queue sends each zip in a folder until a hub has acknowledged it. The folder
// is the queue: a bundle waits there for as long as it has no mark.
type Queue struct {
	client     *Client
	dir, marks string
	log        *zap.Logger
	kick       chan struct{}
	cancel     context.CancelFunc
	stopped    chan struct{}
	playing    atomic.Bool
	pace       *rate.Limiter
	// sent covers for marks that could not be written. Only run uses it.
	sent map[string]bool

	mu        sync.Mutex
	kicks     int // since the folder was last looked at
	waiting   []string
	refused   []status.Refusal // tried again at the next start
	uploaded  uint64
	lastError error
}

// Start begins with whatever earlier launches left unsent.
func Start(config Config) (*Queue, error) {
	client, err := NewClient(config.URL, config.Token, config.AllowInsecure)
	if err != nil {
		return nil, err
	}
	return start(client, config), nil
}

func start(client *Client, config Config) *Queue {
	ctx, cancel := context.WithCancel(context.Background())
	q := &Queue{
		client: client, dir: config.Dir, marks: filepath.Join(config.Dir, "..", "uploads"), log: config.Log,
		kick: make(chan struct{}, 1), cancel: cancel, stopped: make(chan struct{}),
		pace: rate.NewLimiter(matchRate, 32<<10), sent: map[string]bool{}, kicks: 1,
	}
	if q.log == nil {
		q.log = zap.NewNop()
	}
	go q.run(ctx)
	return q
}

// Kick looks at the folder again and tries a second after the last failure,
// unless the hub asked for a longer wait.
func (q *Queue) Kick() {
	q.mu.Lock()
	q.kicks++
	q.mu.Unlock()
	select {
	case q.kick <- struct{}{}:
	default:
	}
}

// Playing slows uploads down while a match needs the link.
func (q *Queue) Playing(playing bool) { q.playing.Store(playing) }

// Pending is above zero while there is something worth waiting for.
func (q *Queue) Pending() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if TokenRejected(q.lastError) {
		return 0
	}
	return max(len(q.waiting), min(q.kicks, 1))
}

// Status returns a snapshot.
func (q *Queue) Status() *status.Uploads {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := &status.Uploads{
		Hub: q.client.Hub.String(), Pending: len(q.waiting), Uploaded: q.uploaded,
		Refused: append([]status.Refusal{}, q.refused[max(0, len(q.refused)-shownRefusals):]...),
	}
	if q.lastError != nil {
		now.LastError = q.lastError.Error()
	}
	return now
}

// Uploaded reports whether a hub has acknowledged the bundle of this base name.
// It reads the disk, and is false on a nil Queue.
func (q *Queue) Uploaded(name string) bool {
	if q == nil {
		return false
	}
	_, err := os.Stat(filepath.Join(q.marks, name+markSuffix))
	return err == nil
}

// Close abandons a running upload.
func (q *Queue) Close() {
	q.cancel()
	<-q.stopped
	q.client.Close()
}

func (q *Queue) run(ctx context.Context) {
	defer close(q.stopped)
	var backoff Backoff
	var notBefore time.Time
	for ctx.Err() == nil {
		var retry <-chan time.Time
		name := q.next()
		if wait := time.Until(notBefore); name != "" && wait > 0 {
			retry = time.After(wait)
		} else if name != "" {
			err := q.send(ctx, name)
			if err == nil {
				backoff = Backoff{}
				continue
			}
			notBefore, retry = time.Now().Add(max(askedWait(err), firstDelay)), time.After(backoff.After(err))
		}
		select {
		case <-ctx.Done():
		case <-retry:
		case <-q.kick:
			backoff = Backoff{}
		}
	}
}

// next returns the bundle to try, after a look at the folder if one is due.
func (q *Queue) next() string {
	select {
	case <-q.kick:
	default:
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if kicks := q.kicks; kicks > 0 {
		q.mu.Unlock()
		unsent := q.scan()
		q.mu.Lock()
		q.kicks -= kicks
		q.refused = slices.DeleteFunc(q.refused, func(r status.Refusal) bool { return !slices.Contains(unsent, r.Bundle) })
		q.waiting = slices.DeleteFunc(unsent, func(name string) bool {
			return slices.ContainsFunc(q.refused, func(r status.Refusal) bool { return r.Bundle == name })
		})
	}
	if len(q.waiting) == 0 {
		return ""
	}
	return q.waiting[0]
}

// scan lists the unsent bundles, newest first, and forgets those that are gone.
func (q *Queue) scan() (unsent []string) {
	marks, _ := os.ReadDir(q.marks)
	for _, mark := range marks {
		if name, isMark := strings.CutSuffix(mark.Name(), markSuffix); isMark && q.gone(name) {
			os.Remove(filepath.Join(q.marks, mark.Name()))
		}
	}
	for name := range q.sent {
		if q.gone(name) {
			delete(q.sent, name)
		}
	}
	entries, _ := os.ReadDir(q.dir)
	for _, entry := range slices.Backward(entries) {
		if name := entry.Name(); entry.Type().IsRegular() && IsZip(name) && !q.sent[name] && !q.Uploaded(name) {
			unsent = append(unsent, name)
		}
	}
	return unsent
}

func (q *Queue) gone(name string) bool {
	_, err := os.Lstat(filepath.Join(q.dir, name))
	return errors.Is(err, fs.ErrNotExist)
}

// IsZip reports whether a file's name makes it worth sending.
func IsZip(name string) bool {
	return strings.EqualFold(filepath.Ext(name), ".zip") && !strings.HasPrefix(name, ".")
}

// send tries the first waiting bundle, and returns an error if it still waits.
func (q *Queue) send(ctx context.Context, name string) error {
	var err error
	done := q.Uploaded(name) || q.gone(name) // by another daemon
	if !done {
		_, err = q.client.Send(ctx, filepath.Join(q.dir, name), func(bytes int) {
			if q.playing.Load() {
				_ = q.pace.WaitN(ctx, bytes)
			}
		})
	}
	if !done && err == nil {
		q.sent[name] = retain.Replace(filepath.Join(q.marks, name+markSuffix), []byte(q.client.Hub.String()+"\n")) != nil
		q.log.Info("bundle uploaded", zap.String("bundle", name))
	}

	q.mu.Lock()
	previous := q.lastError
	q.waiting = q.waiting[1:]
	switch {
	case done:
	case err == nil:
		q.uploaded, q.lastError = q.uploaded+1, nil
	case Refused(err):
		q.refused, q.lastError = append(q.refused, status.Refusal{Bundle: name, Reason: err.Error()}), nil
	default:
		// To the back, so that one troublesome bundle holds up no other.
		q.waiting, q.lastError = append(q.waiting, name), err
	}
	q.mu.Unlock()

	if Refused(err) {
		q.log.Warn("bundle refused; it is kept", zap.String("bundle", name), zap.Error(err))
		return nil
	}
	if err != nil && ctx.Err() == nil && (previous == nil || previous.Error() != err.Error()) {
		q.log.Warn("upload failed; the bundle is kept and will be tried again", zap.String("bundle", name), zap.Error(err))
	}
	return err
}
