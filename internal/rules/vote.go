package rules

import "github.com/wsxd/wsxd/internal/model"

// Majority returns the group that the players' vote proves right, so that all
// others are suspects. There is none in a tie, or if the players whose hash was
// not heard could still make one. Spectators do not vote.
func Majority(groups []model.Group, unheard int) (index int, ok bool) {
	largest, second := 0, 0
	for i, group := range groups {
		if group.Players > largest {
			index, largest, second = i, group.Players, largest
		} else {
			second = max(second, group.Players)
		}
	}
	return index, largest > second+unheard
}

// Suspect gives the vote as the machine whose group is marked Ours sees it.
func Suspect(groups []model.Group, unheard int) string {
	switch index, ok := Majority(groups, unheard); {
	case !ok:
		return model.SuspectUnknown
	case groups[index].Ours:
		return model.SuspectThem
	}
	return model.SuspectUs
}
