// Package ratelimit holds limits that are given the time, as a duration on any
// monotonic clock. They read no clock and are not safe for concurrent use.
package ratelimit

import (
	"math"
	"time"
)

const forever = time.Duration(math.MaxInt64)

// Window allows a number of events in any span of time. A token bucket of the
// same rate would let nearly twice as many through in one span.
type Window struct {
	limit  int
	span   time.Duration
	times  []time.Duration // a ring, once it has grown to limit
	oldest int
}

// NewWindow returns a Window that allows limit events in any span. With a limit
// below 1 it allows none.
func NewWindow(limit int, span time.Duration) *Window {
	return &Window{limit: limit, span: span}
}

// Allow reports whether an event may happen now, and counts it if so.
func (w *Window) Allow(now time.Duration) bool {
	switch {
	case w.Wait(now) > 0:
		return false
	case len(w.times) < w.limit:
		w.times = append(w.times, now)
	default:
		w.times[w.oldest] = now
		w.oldest = (w.oldest + 1) % w.limit
	}
	return true
}

// Wait returns how long it is until Allow succeeds: 0 if it would now.
func (w *Window) Wait(now time.Duration) time.Duration {
	if w.limit < 1 {
		return forever
	}
	if len(w.times) < w.limit {
		return 0
	}
	return max(0, w.span-(now-w.times[w.oldest]))
}

// Idle reports whether every counted event has left the window, so that a new
// Window would behave the same.
func (w *Window) Idle(now time.Duration) bool {
	n := len(w.times)
	return n == 0 || now-w.times[(w.oldest+n-1)%n] >= w.span
}
