package store

// Hub is one process on the roll of those that share a database.
type Hub struct {
	ID string
	// Card is what it tells the others of itself.
	Card string
	// Beats rises for as long as it lives.
	Beats int64
}
