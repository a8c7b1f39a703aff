package daemon

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestDatesFollowAStepOfTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop()
		for _, step := range []time.Duration{8 * time.Hour, -time.Hour} {
			l.calendar = func() time.Time { return time.Now().Add(step) }
			l.readClock()
			want := l.calendar()
			time.Sleep(time.Second)
			if got := l.wallClock(l.now); !got.Equal(want) {
				t.Errorf("after a step of %v, %v is dated %v", step, want, got)
			}
		}
	})
}
