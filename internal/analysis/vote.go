package analysis

import (
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/rules"
)

// Roles of a machine in the vote.
const (
	RoleSuspect  = "suspect"
	RoleMajority = "majority"
	RoleUnknown  = "unknown"
)

// UnheardVotes is how many of a report's Unheard may have had a vote, which mere spectators do not.
func UnheardVotes(r *Report) int {
	var silent model.Group
	for _, peer := range r.Peers {
		if peer.Engine == nil {
			silent.Add(peer.Spectator && !peer.Authority, peer.Authority)
		}
	}
	// Not all the silent are unheard: some had left, or joined later.
	return max(r.Unheard-silent.Spectators, min(r.Unheard, silent.Players), 0)
}

// Authorities counts the states at a report's tick that an authority had. With one, RoleMajority means that state, however few had it.
func Authorities(r *Report) int {
	count, _ := rules.Authorities(r.Groups)
	return count
}

// RoleOf places a machine with these hashes in a report's vote. A report that names no suspect blames nobody.
func RoleOf(r *Report, engine, mods *model.Hash) string {
	var majority state
	if r.Suspect == model.SuspectThem {
		majority = r.ourState()
	} else if i, ok := rules.Majority(r.Groups, 0); ok && r.Suspect == model.SuspectUs { // Its writer has weighed the unheard.
		majority = state{&r.Groups[i].Engine, &r.Groups[i].Mods}
	}
	switch {
	case majority.engine == nil || engine == nil:
		return RoleUnknown
	case r.is(majority, state{engine, mods}):
		return RoleMajority
	}
	return RoleSuspect
}

// Roles places the two sides of a report in its vote.
func Roles(r *Report) (ours, theirs string) {
	switch r.Suspect {
	case model.SuspectUs:
		return RoleSuspect, RoleOf(r, r.Engine.Theirs, r.Mods.Theirs)
	case model.SuspectThem:
		return RoleMajority, RoleSuspect
	}
	return RoleUnknown, RoleUnknown
}
