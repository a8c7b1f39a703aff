package model

// The most that a Course holds.
const (
	MaxLoads     = 64
	MaxRollbacks = 512
)

// Course is how one machine came to the tick of a desync, besides playing on.
type Course struct {
	// Loads are the latest ticks that did not follow from this game's own tick before them:
	// it began the match again there, after loading or restarting. Its FirstTick is not among them.
	Loads []Tick `json:"loads,omitempty"`
	// Rollbacks are the latest that began at or before the desync's tick, the oldest first.
	Rollbacks []Rollback `json:"rollbacks,omitempty"`
	// RollbacksFrom is the tick from which Rollbacks is complete.
	RollbacksFrom Tick `json:"rollbacksFrom"`
	// Proven says that a synctest saw the difference come and go with the last load or rollback.
	Proven bool `json:"proven,omitempty"`
}

// Rollback says that the ticks From..To were simulated again.
type Rollback struct {
	From Tick `json:"from"`
	To   Tick `json:"to"`
	// Changed is the first of them that got other hashes although it, and each
	// one before it from From on, had an input and the same one as before. Or nil.
	Changed *Tick `json:"changed,omitempty"`
}
