package upload

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/outbox"
)

const (
	// matchRate, in bytes a second, leaves a home uplink to the game.
	matchRate     = 128 << 10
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

// Queue sends each bundle that belongs to its hub until the hub has acknowledged
// it. The folder is the queue: a bundle waits there until it is marked as sent.
type Queue struct {
	client  *Client
	box     outbox.Box
	hub     outbox.Hub
	log     *zap.Logger
	kick    chan struct{}
	cancel  context.CancelFunc
	stopped chan struct{}
	playing atomic.Bool
	pace    *rate.Limiter
	// sent covers for marks that could not be written. Only run uses it.
	sent map[string]bool

	mu        sync.Mutex
	kicks     int // since the folder was last looked at
	game      string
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
		client: client, box: outbox.Box(config.Dir), hub: outbox.HubAt(client.Hub, client.token), log: config.Log,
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
	wake(q.kick)
}

// Hub is what to bind a new bundle to: nowhere, on a nil Queue.
func (q *Queue) Hub() outbox.Hub {
	if q == nil {
		return outbox.Hub{}
	}
	return q.hub
}

// SetGame names the game being played, whose unbound bundles may go too. A nil Queue ignores it.
func (q *Queue) SetGame(game string) {
	if q == nil {
		return
	}
	q.mu.Lock()
	changed := q.game != game
	q.game = game
	q.mu.Unlock()
	if changed {
		q.Kick()
	}
}

// Playing slows uploads down while a match needs the link.
func (q *Queue) Playing(playing bool) { q.playing.Store(playing) }

func (q *Queue) paced(ctx context.Context) func(bytes int) {
	return func(bytes int) {
		if q.playing.Load() {
			_ = q.pace.WaitN(ctx, bytes)
		}
	}
}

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
	return q != nil && q.box.Sent(name)
}

// Close abandons a running upload.
func (q *Queue) Close() {
	q.cancel()
	<-q.stopped
	q.client.Close()
}

func (q *Queue) run(ctx context.Context) {
	defer close(q.stopped)
	var name string
	keepTrying(ctx, q.kick, func() bool { name = q.next(); return name != "" }, func() error { return q.send(ctx, name) })
}

// next returns the bundle to try, after a look at the folder if one is due.
func (q *Queue) next() string {
	select {
	case <-q.kick:
	default:
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if kicks, game := q.kicks, q.game; kicks > 0 {
		q.mu.Unlock()
		unsent := q.scan(game)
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

// scan lists this hub's unsent bundles, newest first, and forgets those that are gone.
func (q *Queue) scan(game string) (unsent []string) {
	q.box.Tidy()
	maps.DeleteFunc(q.sent, func(name string, _ bool) bool { return q.box.Gone(name) })
	entries, _ := os.ReadDir(string(q.box))
	for _, entry := range slices.Backward(entries) {
		if name := entry.Name(); entry.Type().IsRegular() && IsZip(name) && !q.sent[name] && !q.Uploaded(name) && q.box.Belongs(name, q.hub, game) {
			unsent = append(unsent, name)
		}
	}
	return unsent
}

// IsZip reports whether a file's name makes it worth sending.
func IsZip(name string) bool {
	return strings.EqualFold(filepath.Ext(name), ".zip") && !strings.HasPrefix(name, ".")
}

// send tries the first waiting bundle, and returns an error if it still waits.
func (q *Queue) send(ctx context.Context, name string) error {
	var err error
	done := q.Uploaded(name) || q.box.Gone(name) // by another daemon
	if !done {
		_, err = q.client.Send(ctx, filepath.Join(string(q.box), name), q.paced(ctx))
	}
	if !done && err == nil {
		q.sent[name] = q.box.MarkSent(name, q.hub) != nil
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
