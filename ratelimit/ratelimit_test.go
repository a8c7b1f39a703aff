package ratelimit

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestWindowAllowsExactlyWhatFitsInAnySpan(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit, span := random.IntN(9), time.Duration(1+random.IntN(60))*time.Second
		window := NewWindow(limit, span)
		var allowed []time.Duration
		now := -time.Minute
		for range 300 {
			now += time.Duration(random.IntN(4)) * time.Second
			recent := 0
			for _, at := range allowed {
				if now-at < span {
					recent++
				}
			}
			if idle := window.Idle(now); idle != (recent == 0) {
				t.Fatalf("seed %d: Idle is %v with %d recent events", seed, idle, recent)
			}
			wait := window.Wait(now)
			if limit > 0 && wait > 0 && (window.Wait(now+wait) != 0 || window.Wait(now+wait-1) == 0) {
				t.Fatalf("seed %d: a wait of %v is not the shortest that helps", seed, wait)
			}
			ok := window.Allow(now)
			if ok != (recent < limit) || ok != (wait == 0) {
				t.Fatalf("seed %d: Allow is %v and Wait %v with %d of %d used", seed, ok, wait, recent, limit)
			}
			if ok {
				allowed = append(allowed, now)
			}
		}
	}
}

func TestBucketGivesItsBurstAndThenItsRate(t *testing.T) {
	bucket := NewBucket(1000, 500)
	taken := 0
	for now := time.Duration(0); now <= 10*time.Second; now += bucket.Wait(now, 100) {
		if !bucket.Take(now, 100) {
			t.Fatalf("refused at %v, after the wait it named", now)
		}
		taken += 100
	}
	if taken != 10_500 {
		t.Errorf("took %d in 10 s, want 10500", taken)
	}
}

func TestBucketSlowsAnAmountAboveItsBurst(t *testing.T) {
	bucket := NewBucket(100, 100)
	if !bucket.Take(0, 1000) || bucket.Take(9*time.Second, 1000) || !bucket.Take(10*time.Second, 1000) {
		t.Error("want one amount of 1000 every 10 s")
	}
}
