package render

import (
	"fmt"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/model"
)

// RightSide names the side that a report's vote proves right.
func RightSide(r *analysis.Report) string {
	if analysis.Authorities(r) > 0 {
		return "authority"
	}
	return "majority"
}

// NoSuspect says why a vote blames nobody.
func NoSuspect(unheard int) string {
	switch {
	case unheard == 1:
		return "1 vote was not heard, so no side can be blamed"
	case unheard > 1:
		return fmt.Sprintf("%d votes were not heard, so no side can be blamed", unheard)
	}
	return "no majority says which side is wrong"
}

// vote retells a report's verdict, with the sizes of our group and of the largest other.
func vote(r *analysis.Report) string {
	if r.Source == analysis.SourceReplay {
		return "ours is this run, theirs is " + theirName(r)
	}
	ours, most := 0, 0
	for _, group := range r.Groups {
		if group.Ours {
			ours += group.Players
		} else {
			most = max(most, group.Players)
		}
	}
	count := ""
	if ours+most > 0 {
		count = fmt.Sprintf(": %s had our state, %d another", Counted(ours, "player"), most)
	}
	switch authorities := analysis.Authorities(r); {
	case authorities > 1:
		return fmt.Sprintf("the authorities disagree, so no side can be blamed; ours is this machine, theirs is %s", theirName(r))
	case authorities == 1 && r.Suspect == model.SuspectUs:
		count = ": the authority had another state"
	case authorities == 1 && r.Suspect == model.SuspectThem:
		count = ": the authority had our state"
	}
	switch r.Suspect {
	case model.SuspectUs:
		return fmt.Sprintf("this machine (ours) is the suspect%s; theirs is %s", count, theirName(r))
	case model.SuspectThem:
		return fmt.Sprintf("%s (theirs) is the suspect%s; ours is this machine", theirName(r), count)
	}
	return fmt.Sprintf("%s%s; ours is this machine, theirs is %s", NoSuspect(analysis.UnheardVotes(r)), count, theirName(r))
}
