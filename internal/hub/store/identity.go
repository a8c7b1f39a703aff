package store

// Identity is random, and the same for every hub that opens this store.
func (s *Store) Identity() (string, error) {
	return first(list(s.db, itself[string], "SELECT id FROM identity"))
}
