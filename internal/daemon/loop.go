package daemon

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

const (
	callQueue   = 256
	workerQueue = 128
)

var errWorkerBusy = errors.New("too many jobs were waiting")

// loop is the event loop's clock, and the way into the loop from other goroutines.
type loop struct {
	started  time.Time
	calendar func() time.Time
	calls    chan func()
	// stop asks the loop to end, and stopped says that it has.
	stop, stopped chan struct{}
	background    sync.WaitGroup

	// The rest belongs to the loop's goroutine.
	now    time.Duration
	waiter *waiter
}

// waiter is a condition that the event loop checks for another goroutine.
type waiter struct {
	holds func() bool
	done  chan struct{}
}

func newLoop() *loop {
	return &loop{started: time.Now(), calendar: time.Now, calls: make(chan func(), callQueue), stop: make(chan struct{}), stopped: make(chan struct{})}
}

func (l *loop) readClock() { l.now = time.Since(l.started) }

// wallClock dates a moment of the loop's time. It counts back from the present,
// since the calendar may have been stepped, or have run on during sleep, after the start.
func (l *loop) wallClock(at time.Duration) time.Time {
	return l.calendar().Add(at - time.Since(l.started)).UTC()
}

// post runs call on the event loop. It reports false once the loop has ended.
func (l *loop) post(call func()) bool {
	select {
	case l.calls <- call:
		return true
	case <-l.stop:
		return false
	case <-l.stopped:
		return false
	}
}

// await runs first on the event loop, and returns once holds is true there or ctx is done.
func (l *loop) await(ctx context.Context, first func(), holds func() bool) {
	w := &waiter{holds: holds, done: make(chan struct{})}
	if l.post(func() { first(); l.waiter = w }) {
		select {
		case <-w.done:
		case <-ctx.Done():
		case <-l.stopped:
		}
	}
}

func (l *loop) checkWaiter() (waiting bool) {
	if l.waiter != nil && l.waiter.holds() {
		close(l.waiter.done)
		l.waiter = nil
	}
	return l.waiter != nil
}

// guarded turns a panic into an error: a launched game writes its output
// through this process, and must not die of a fault in it.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

// worker runs slow jobs one at a time, off the event loop.
type worker struct {
	loop *loop
	jobs chan func()
	// refused counts the jobs that found the queue full.
	refused uint64
}

func (l *loop) startWorker() *worker {
	w := &worker{loop: l, jobs: make(chan func(), workerQueue)}
	l.background.Go(func() {
		for {
			select {
			case job := <-w.jobs:
				job()
			case <-l.stop:
				return
			}
		}
	})
	return w
}

// submit calls done on the event loop in any case: also if the job panics, or finds the queue full.
func (w *worker) submit(job func() error, done func(error)) {
	select {
	case w.jobs <- func() {
		err := guarded(job)
		w.loop.post(func() { done(err) })
	}:
	default:
		w.refused++
		done(errWorkerBusy)
	}
}
