package ratelimit

import "time"

// Bucket paces an amount, such as bytes, to an average rate.
type Bucket struct {
	perSecond int64
	depth     time.Duration // how long an empty bucket takes to fill
	fullAt    time.Duration
	used      bool
}

// NewBucket returns a full Bucket that holds burst and refills at perSecond.
// A rate below 1 counts as 1.
func NewBucket(perSecond, burst int) *Bucket {
	b := &Bucket{perSecond: int64(max(perSecond, 1))}
	b.depth = b.cost(burst)
	return b
}

// cost is the time in which n flows in, rounded up.
func (b *Bucket) cost(n int) time.Duration {
	return time.Duration((int64(n)*int64(time.Second) + b.perSecond - 1) / b.perSecond)
}

// Take removes n if the bucket holds that much. A full bucket gives any amount
// and runs into debt, so that an amount above the burst is slowed, not barred.
func (b *Bucket) Take(now time.Duration, n int) bool {
	if b.Wait(now, n) > 0 {
		return false
	}
	if !b.used || b.fullAt < now {
		b.fullAt, b.used = now, true
	}
	b.fullAt += b.cost(n)
	return true
}

// Wait returns how long it is until Take(n) succeeds: 0 if it would now.
func (b *Bucket) Wait(now time.Duration, n int) time.Duration {
	if !b.used || b.fullAt <= now {
		return 0
	}
	return max(0, b.fullAt-now-max(0, b.depth-b.cost(n)))
}
