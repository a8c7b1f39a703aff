package store

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wsxd/wsxd/internal/hub/index"
	"github.com/wsxd/wsxd/internal/matchline"
)

const (
	// linesAtOnce bounds a transaction, and linesWaiting all that wait for one.
	linesAtOnce  = 1000
	linesWaiting = 20_000

	// matchesKeptFor outlasts a daemon's queue, so that no line comes after its match is forgotten.
	matchesKeptFor = matchline.MaxAge + 5*24*time.Hour
	matchesKept    = 5_000_000
	matchDaysKept  = 400
)

// counting has lines join matches one transaction at a time, over all hubs. Two lines of one match may
// have no row in common until a third comes, so locks on rows would not do.
var counting = index.Mode{Lock: "matches"}

// MatchCounter counts match lines. Those that arrive during a transaction share the next, so the
// rate does not depend on how many a request brings.
type MatchCounter struct {
	store *Store
	turn  chan struct{}

	mu      sync.Mutex
	waiting []*lineRequest
	lines   int
}

// lineRequest is the lines of one request.
type lineRequest struct {
	sender Tester
	lines  []*matchline.Line
	at     time.Time

	// The rest may be read once done is closed.
	done    chan struct{}
	refused []matchline.Refusal
	err     error
}

// NewMatchCounter returns a counter. It starts nothing.
func (s *Store) NewMatchCounter() *MatchCounter {
	return &MatchCounter{store: s, turn: make(chan struct{}, 1)}
}

// Count returns once the lines are durable. It passes over those that are nil.
func (c *MatchCounter) Count(ctx context.Context, sender Tester, lines []*matchline.Line, now time.Time) ([]matchline.Refusal, error) {
	d := &lineRequest{sender: sender, lines: lines, at: now, done: make(chan struct{})}
	if !c.admit(d) {
		return nil, fmt.Errorf("%w: too many match lines are waiting", index.ErrUnavailable)
	}
	for {
		select {
		case <-d.done:
			return d.refused, d.err
		case c.turn <- struct{}{}:
			// Others' lines are in it too, so it must not end with this request.
			c.writeSome(context.WithoutCancel(ctx))
		}
	}
}

func (c *MatchCounter) admit(d *lineRequest) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lines >= linesWaiting {
		return false
	}
	c.waiting, c.lines = append(c.waiting, d), c.lines+len(d.lines)
	return true
}

func (c *MatchCounter) take() []*lineRequest {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken, lines := 0, 0
	for ; taken < len(c.waiting) && lines < linesAtOnce; taken++ {
		lines += len(c.waiting[taken].lines)
	}
	group := slices.Clone(c.waiting[:taken])
	c.waiting, c.lines = slices.Delete(c.waiting, 0, taken), c.lines-lines
	return group
}

// writeSome gives up the turn. After a panic too, everybody in the group has an answer.
func (c *MatchCounter) writeSome(ctx context.Context) {
	group, err := c.take(), index.ErrUnavailable
	defer func() {
		for _, d := range group {
			d.err = err
			close(d.done)
		}
		<-c.turn
	}()
	if len(group) > 0 {
		err = c.store.write(ctx, counting, func(t *transaction) { countLines(t, group) })
	}
}

// PruneMatches forgets some of the matches that no line can name any more, or that are too many, and
// reports whether there may be more. Their counts stay.
func (s *Store) PruneMatches(ctx context.Context, now time.Time) (more bool, err error) {
	return s.pruneMatches(ctx, now, matchesKept)
}

func (s *Store) pruneMatches(ctx context.Context, now time.Time, kept int64) (more bool, err error) {
	const atOnce = 2000
	type row struct{ id, arrived, newest int64 }
	expired := now.Add(-matchesKeptFor).UnixMicro()
	err = s.write(ctx, index.Mode{Lock: counting.Lock, Lazy: true}, func(t *transaction) {
		oldest := read(t, func(r *row) []any { return []any{&r.id, &r.arrived, &r.newest} },
			"SELECT id, arrived, (SELECT max(id) FROM matches) FROM matches ORDER BY id LIMIT ?", atOnce)
		if stays := slices.IndexFunc(oldest, func(r row) bool { return r.arrived >= expired && r.newest-r.id < kept }); stays >= 0 {
			oldest = oldest[:stays]
		}
		if len(oldest) > 0 {
			t.exec("DELETE FROM match_tags WHERE match_id <= ?", oldest[len(oldest)-1].id)
			t.exec("DELETE FROM matches WHERE id <= ?", oldest[len(oldest)-1].id)
		}
		if more = len(oldest) == atOnce; more {
			return
		}
		// Old builds make room for new ones, once none of their matches is remembered.
		const spare = "(SELECT id FROM match_builds WHERE last_seen < ?1 AND last_seen < (SELECT last_seen FROM match_builds ORDER BY last_seen DESC LIMIT 1 OFFSET ?2))"
		t.exec("DELETE FROM match_days WHERE build IN "+spare, expired, oldBuildsKept-1)
		t.exec("DELETE FROM match_builds WHERE id IN "+spare, expired, oldBuildsKept-1)
		t.exec("DELETE FROM match_days WHERE day < ?", dayOf(now)-matchDaysKept)
	})
	return more && err == nil, err
}

func dayOf(at time.Time) int64 { return hourOf(at) / 24 }
