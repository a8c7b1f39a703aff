package store

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/wsxd/wsxd/internal/hub/index"
)

// maxTickets is for each kind. The oldest make room.
const maxTickets = 256

// Tickets are random codes of one kind, which expire. Only a hash of each is
// stored, and it covers the admin's key, so a new admin token ends them all.
type Tickets struct {
	store *Store
	kind  string
	admin AdminKey
}

// Tickets returns those of a kind that hold under this key.
func (s *Store) Tickets(kind string, admin AdminKey) Tickets { return Tickets{s, kind, admin} }

func (t Tickets) hash(code string) []byte { return hashToken(string(t.admin) + code) }

// Issue returns a new code.
func (t Tickets) Issue(ctx context.Context, expires time.Time) (string, error) {
	code := rand.Text()
	return code, t.store.write(ctx, index.Mode{Lock: "tickets"}, func(tx *transaction) {
		tx.exec("DELETE FROM tickets WHERE kind = ?1 AND hash NOT IN (SELECT hash FROM tickets WHERE kind = ?1 ORDER BY expires DESC LIMIT ?2)", t.kind, maxTickets-1)
		tx.exec("INSERT INTO tickets (kind, hash, expires) VALUES (?, ?, ?)", t.kind, t.hash(code), expires.UnixMicro())
	})
}

// Valid reports whether the code was issued, and has neither expired nor been spent.
func (t Tickets) Valid(ctx context.Context, code string, now time.Time) (bool, error) {
	if code == "" {
		return false, nil
	}
	found, err := list(ctx, t.store.db, itself[int], "SELECT 1 FROM tickets WHERE kind = ? AND hash = ? AND expires > ?", t.kind, t.hash(code), now.UnixMicro())
	return len(found) > 0, err
}

// Spend ends a ticket. Of all who try, one learns that it was valid.
func (t Tickets) Spend(ctx context.Context, code string, now time.Time) (valid bool, err error) {
	// Anyone may present a code, and must not cost a write with it.
	if valid, err = t.Valid(ctx, code, now); !valid {
		return false, err
	}
	err = t.store.write(ctx, index.Mode{}, func(tx *transaction) {
		valid = tx.changes("DELETE FROM tickets WHERE kind = ? AND hash = ?", t.kind, t.hash(code)) > 0
	})
	return valid && err == nil, err
}
