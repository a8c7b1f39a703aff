package web

import (
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"
)

const maxTickets = 256

// tickets are random codes that expire. They live in memory, so a restart, which
// a new admin token needs, ends them all. Each is only a hash and a time, as a table's row would be.
type tickets struct {
	mu      sync.Mutex
	expires map[[sha256.Size]byte]time.Time
}

func (t *tickets) issue(life time.Duration) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.expires == nil {
		t.expires = map[[sha256.Size]byte]time.Time{}
	}
	if len(t.expires) == maxTickets {
		var oldest [sha256.Size]byte
		for key, at := range t.expires {
			if before, known := t.expires[oldest]; !known || at.Before(before) {
				oldest = key
			}
		}
		delete(t.expires, oldest)
	}
	code := rand.Text()
	t.expires[sha256.Sum256([]byte(code))] = time.Now().Add(life)
	return code
}

func (t *tickets) valid(code string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Now().Before(t.expires[sha256.Sum256([]byte(code))])
}

// spend ends a ticket, and reports whether it was valid.
func (t *tickets) spend(code string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := sha256.Sum256([]byte(code))
	defer delete(t.expires, key)
	return time.Now().Before(t.expires[key])
}
