package upload

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	firstDelay = time.Second
	lastDelay  = 2 * time.Minute
)

// Backoff spaces the tries after failures. Its zero value starts at one second.
type Backoff struct{ delay time.Duration }

// After returns the wait after a failure: 1.5 to 2 times the last one, so that
// clients drift apart, or longer if the hub asked for that.
func (b *Backoff) After(failure error) time.Duration {
	grown := time.Duration(float64(min(b.delay, lastDelay/2)) * (1.5 + rand.Float64()/2))
	b.delay = max(firstDelay, grown)
	return max(b.delay, askedWait(failure))
}

func askedWait(failure error) time.Duration {
	var answer *HubError
	if errors.As(failure, &answer) {
		return answer.RetryAfter
	}
	return 0
}

// keepTrying calls send for as long as something is waiting, and backs off while that fails.
// A kick has it look again, and try a second after the last failure, unless the hub asked for a longer wait.
func keepTrying(ctx context.Context, kick <-chan struct{}, waiting func() bool, send func() error) {
	var backoff Backoff
	var notBefore time.Time
	for ctx.Err() == nil {
		var retry <-chan time.Time
		due := waiting()
		if wait := time.Until(notBefore); due && wait > 0 {
			retry = time.After(wait)
		} else if due {
			err := send()
			if err == nil {
				backoff = Backoff{}
				continue
			}
			notBefore, retry = time.Now().Add(max(askedWait(err), firstDelay)), time.After(backoff.After(err))
		}
		select {
		case <-ctx.Done():
		case <-retry:
		case <-kick:
			backoff = Backoff{}
		}
	}
}

// wake signals on a channel of capacity 1, and never waits.
func wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
