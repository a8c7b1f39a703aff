package store

import (
	"context"
	"time"

	"github.com/wsxd/wsxd/internal/hub/index"
)

// A bundle's origin is what its zip does not say: who sent it when, and where it was filed. That outlasts
// a zip which goes missing, since the cause is mostly a disk that is not mounted or a flag that was left out.

// lostZips are the senders' rows of bundles that were acknowledged and are not in the index.
const lostZips = "senders WHERE NOT EXISTS (SELECT 1 FROM bundles WHERE id = senders.bundle)"

func keepOrigin(t *transaction, id string) {
	t.exec("INSERT INTO former_incidents SELECT id, incident FROM bundles JOIN senders ON bundle = id WHERE id = ? ON CONFLICT DO NOTHING", id)
}

func forgetOrigin(t *transaction, id string) {
	for _, table := range []string{"senders", "former_bugs", "former_incidents"} {
		t.exec("DELETE FROM "+table+" WHERE bundle = ?", id)
	}
}

// sweepLost forgets the origins of lost zips that would have been pruned by now.
func (s *Store) sweepLost(ctx context.Context) error {
	if s.maxAge <= 0 {
		return nil
	}
	return s.write(index.Patient(ctx), recoverable, func(t *transaction) {
		for _, id := range read(t, itself[string], "SELECT bundle FROM "+lostZips+" AND received < ?", time.Now().Add(-s.maxAge).UnixMicro()) {
			forgetOrigin(t, id)
		}
	})
}
