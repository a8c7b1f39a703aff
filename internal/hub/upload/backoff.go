package upload

import (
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
