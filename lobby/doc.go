// Package lobby does for wsxd what a Steam lobby does for a game: it lists
// members with their names and member keys, names an owner, and carries the
// signals with which members find a direct path to each other.
//
// The server is not trusted. It learns a lobby's name and its members' public
// keys; names, member keys and signals pass through it sealed for one member.
// docs/trust.md has the full model and the wire format.
package lobby

const (
	// Path is the route at which a Server is mounted.
	Path = "/api/v1/lobby"
	// DefaultName is the lobby of a daemon that was given no name for it.
	DefaultName = "default"
	// MaxMembers is the size of a full lobby.
	MaxMembers = 32
	// MaxSignal is the most bytes in one signal.
	MaxSignal = 8 << 10
)
