package store

import (
	"context"
	"errors"
	"time"
)

const (
	// EventLease is how long a hub that took an event has before another may.
	EventLease = 30 * time.Second
	// MaxEventPause is the longest that ReturnEvent may hold the queue up.
	MaxEventPause = time.Hour
	maxEventAge   = 24 * time.Hour

	// nextEvent takes the time, and one beyond which a turn's end can only come from a wrong clock.
	nextEvent = `SELECT kind, bug, build, queued FROM events WHERE due <= ?1
		AND NOT EXISTS (SELECT 1 FROM event_turn WHERE ends > ?1 AND ends <= ?2) ORDER BY queued, kind, bug LIMIT 1`
)

// Event is news of a bug. Title, Game and Build come from bundles.
type Event struct {
	Kind, Bug          string
	Title, Game, Build string

	queued, lease time.Time
}

func (e *Event) columns() []any { return []any{&e.Kind, &e.Bug, &e.Build, asTime(&e.queued)} }

// TakeEvent returns the oldest event that is due and still true, or ErrNotFound.
// No hub gets any until it is returned, or EventLease has passed.
func (s *Store) TakeEvent(ctx context.Context, now time.Time) (Event, error) {
	times := []any{now.UnixMicro(), now.Add(2 * MaxEventPause).UnixMicro()}
	for {
		event, err := first(list(ctx, s.db, (*Event).columns, nextEvent, times...))
		if err != nil {
			return Event{}, err
		}
		bug, err := s.readBug(ctx, Filter{}, event.Bug)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return Event{}, err
		}
		expired := now.Sub(event.queued) > maxEventAge
		holds := !expired && (bug.State == StateReopened || bug.State == StateOpen && event.Kind == EventNew)
		err = s.write(ctx, recoverable, func(t *transaction) {
			if still := read(t, (*Event).columns, nextEvent, times...); len(still) == 0 || still[0] != event {
				t.refuse(ErrNotFound) // Another hub was quicker.
			}
			if !holds {
				event.remove(t)
				return
			}
			t.exec("INSERT INTO event_turn VALUES (1, ?1) ON CONFLICT (id) DO UPDATE SET ends = ?1", now.Add(EventLease).UnixMicro())
			t.exec("UPDATE known_bugs SET told = 1 WHERE signature = ?", event.Bug)
		})
		if err != nil {
			return Event{}, err
		}
		if holds {
			if event.Title, event.Game, event.lease = bug.Title, bug.Game, now.Add(EventLease); event.Kind == EventReopened {
				event.Build = bug.ReopenedBy
			}
			return event, nil
		}
		if expired {
			s.droppedEvents.Add(1)
		}
	}
}

// ReturnEvent ends a lease, and pauses the queue until next. An event that is not done stays in it.
func (s *Store) ReturnEvent(ctx context.Context, event Event, done bool, next time.Time) error {
	return s.write(ctx, synced, func(t *transaction) {
		if done {
			event.remove(t)
		}
		t.exec("UPDATE event_turn SET ends = ? WHERE ends = ?", next.UnixMicro(), event.lease.UnixMicro())
	})
}

// remove spares the event if it was queued anew meanwhile.
func (e Event) remove(t *transaction) {
	t.exec("DELETE FROM events WHERE kind = ? AND bug = ? AND queued = ?", e.Kind, e.Bug, e.queued.UnixMicro())
}

// WaitingEvents counts those in the queue.
func (s *Store) WaitingEvents(ctx context.Context) (int, error) {
	return first(list(ctx, s.db, itself[int], "SELECT count(*) FROM events"))
}

// DroppedEvents counts those that this hub dropped for their age or a full queue.
func (s *Store) DroppedEvents() int64 { return s.droppedEvents.Load() }
