package index

import (
	"context"
	"sync"
)

// locks are named mutexes within this process. It keeps only those in use.
type locks struct {
	mu   sync.Mutex
	held map[string]*lock
}

type lock struct {
	turn  chan struct{}
	users int // the holder and the waiters
}

// take waits in order of arrival until ctx ends. Without wait it fails with ErrHeld.
func (l *locks) take(ctx context.Context, name string, wait bool) (release func(), err error) {
	l.mu.Lock()
	if l.held == nil {
		l.held = map[string]*lock{}
	}
	one := l.held[name]
	if one == nil {
		one = &lock{turn: make(chan struct{}, 1)}
		l.held[name] = one
	} else if !wait {
		l.mu.Unlock()
		return nil, ErrHeld
	}
	one.users++
	l.mu.Unlock()
	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if one.users--; one.users == 0 {
			delete(l.held, name)
		}
	}
	select {
	case one.turn <- struct{}{}:
		return func() { <-one.turn; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
