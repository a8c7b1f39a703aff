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

// RoleOf places a machine with these hashes in a report's vote. A report that names no suspect blames nobody.
func RoleOf(r *Report, engine, mods *model.Hash) string {
	var majority state
	if r.Suspect == model.SuspectThem {
		majority = r.ourState()
	} else if i, ok := rules.Majority(r.Groups, r.Unheard); ok && r.Suspect == model.SuspectUs {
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
