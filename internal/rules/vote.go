package rules

import "github.com/wsxd/wsxd/internal/model"

// authorityVotes outweighs any lobby.
const authorityVotes = 1 << 20

// Votes is what a machine whose hash was not heard adds to the unheard votes.
func Votes(spectator, authority bool) int {
	switch {
	case authority:
		return authorityVotes
	case spectator:
		return 0
	}
	return 1
}

// Authorities counts the groups that have one.
func Authorities(groups []model.Group) (count, last int) {
	for i, group := range groups {
		if group.Authorities > 0 {
			count, last = count+1, i
		}
	}
	return count, last
}

// Majority returns the group that the vote proves right, so that all others are
// suspects. That is the authority's, unless another disagrees or was not heard.
// Without one it is the players' largest. There is none in a tie, or if the
// unheard votes could still make one. Spectators do not vote.
func Majority(groups []model.Group, unheard int) (index int, ok bool) {
	if count, last := Authorities(groups); count > 0 {
		return last, count == 1 && unheard < authorityVotes
	}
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
