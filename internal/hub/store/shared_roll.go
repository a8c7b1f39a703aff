package store

import (
	"context"
	"crypto/rand"

	"github.com/wsxd/wsxd/internal/hub/index"
)

const maxHubs = 256

// Hub is one process on the roll of those that share a database.
type Hub struct {
	ID string
	// Card is what it tells the others of itself.
	Card string
	// Beats rises for as long as it lives.
	Beats int64
}

// Roll is how a hub keeps up with the others. It has connections of its own,
// since a hub that queued behind its uploads would be taken for dead.
type Roll struct{ store Store }

// OpenRoll is for a Config with a Database.
func OpenRoll(ctx context.Context, config Config) (*Roll, error) {
	db, err := openIndex(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Roll{Store{db: db}}, nil
}

// Close must come after every other call has returned.
func (r *Roll) Close() error { return r.store.db.Close() }

// LinkSecret is random, and the same for all hubs of the database.
func (r *Roll) LinkSecret(ctx context.Context) ([]byte, error) {
	return r.store.offerSecret(ctx, "link", []byte(rand.Text()))
}

// CallRoll enters or renews one hub, and returns all by their ids.
func (r *Roll) CallRoll(ctx context.Context, self Hub) (all []Hub, err error) {
	err = r.store.write(ctx, index.Mode{Lazy: true}, func(t *transaction) {
		t.exec("INSERT INTO hubs (id, card, beats) VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET card = excluded.card, beats = excluded.beats",
			self.ID, self.Card, self.Beats)
		all = read(t, func(h *Hub) []any { return []any{&h.ID, &h.Card, &h.Beats} }, "SELECT id, card, beats FROM hubs ORDER BY id LIMIT ?", maxHubs)
	})
	return all, err
}

// StrikeHub removes a hub unless it has gone beyond that count of beats.
func (r *Roll) StrikeHub(ctx context.Context, id string, beats int64) error {
	return r.store.write(ctx, index.Mode{Lazy: true}, func(t *transaction) {
		t.exec("DELETE FROM hubs WHERE id = ? AND beats <= ?", id, beats)
	})
}

// Access is who may use the hubs, in brief.
type Access struct {
	Admin AdminKey
	// Revoked counts tokens. None comes back, so this changes with each revocation.
	Revoked int
}

// Access is cheap enough to ask each second.
func (r *Roll) Access(ctx context.Context) (Access, error) {
	return first(list(ctx, r.store.db, func(a *Access) []any { return []any{(*[]byte)(&a.Admin), &a.Revoked} },
		"SELECT value, (SELECT count(revoked) FROM testers) FROM secrets WHERE name = 'admin'"))
}

// RevokedTokens returns their ids in rising order.
func (r *Roll) RevokedTokens(ctx context.Context) ([]int64, error) {
	return list(ctx, r.store.db, itself[int64], "SELECT id FROM testers WHERE revoked IS NOT NULL ORDER BY id")
}
