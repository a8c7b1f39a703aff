package replay

// The defaults of a SyncTest.
const (
	DefaultDepth      = 8
	DefaultFreshEvery = 100
)

// SyncTest makes a replay try the game's snapshots. Zero leaves a part out.
type SyncTest struct {
	// Depth is how many ticks are simulated again after every tick.
	Depth int
	// FreshEvery is how many ticks lie between the saves that a new process loads.
	FreshEvery int
}

// SyncTested is what a synctest did and found. The fields that differ are in the Result's Divergence.
type SyncTested struct {
	// Rollbacks counts the loads in the process that saved, and Loads those in a new one.
	Rollbacks int64 `json:"rollbacks"`
	Loads     int64 `json:"loads"`
	// Save is the tick of the first save that was seen to lead to a difference.
	Save *uint32 `json:"save"`
}
