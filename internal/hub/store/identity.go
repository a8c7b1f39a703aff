package store

import "context"

// Identity is random, and the same for every hub that opens this store.
func (s *Store) Identity(ctx context.Context) (string, error) {
	return first(list(ctx, s.db, itself[string], "SELECT id FROM identity"))
}
