package store

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestTicketsExpireAreSpentOnceByConcurrentHubsAndStayFew(t *testing.T) {
	s, ctx, now := open(t, Config{Dir: t.TempDir()}), t.Context(), time.Now()
	links := s.Tickets("link", NewAdminKey("ours"))
	var codes []string
	for i := range maxTickets + 1 {
		code, err := links.Issue(ctx, now.Add(time.Duration(i+1)*time.Second))
		if err != nil {
			t.Fatal(err)
		}
		codes = append(codes, code)
	}
	for name, c := range map[string]struct {
		in   Tickets
		code string
		at   time.Time
		want bool
	}{
		"the oldest":        {links, codes[0], now, false},
		"the next":          {links, codes[1], now, true},
		"expired":           {links, codes[1], now.Add(2 * time.Second), false},
		"of another kind":   {s.Tickets("session", links.admin), codes[1], now, false},
		"under another key": {s.Tickets("link", NewAdminKey("ours")), codes[1], now, false},
	} {
		if valid, err := c.in.Valid(ctx, c.code, c.at); valid != c.want || err != nil {
			t.Errorf("%s: %v, %v", name, valid, err)
		}
	}
	var spenders sync.WaitGroup
	var spent atomic.Int64
	for range 8 {
		spenders.Go(func() {
			if valid, _ := links.Spend(ctx, codes[2], now); valid {
				spent.Add(1)
			}
		})
	}
	if spenders.Wait(); spent.Load() != 1 {
		t.Errorf("one link was spent %d times", spent.Load())
	}
}

// The key is stored, so its form must stay.
func TestAStoredAdminKeyFitsOnlyItsToken(t *testing.T) {
	key := AdminKey("sixteen byte sal" +
		"\x15\x0c\xd5\x6b\x60\x0b\x0a\xac\x06\xa2\x0d\x08\x2e\xb4\x59\xe8\x41\x72\xc4\x7d\xee\xfe\xeb\x5a\x18\x9c\x34\x00\x78\x9d\x69\xe3")
	if !key.Fits("typed") || key.Fits("typed ") || key.Fits("") || AdminKey(nil).Fits("") {
		t.Error("it does not")
	}
}
