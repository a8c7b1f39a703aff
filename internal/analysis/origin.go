package analysis

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

const (
	// WatchPrefix starts the paths of what a game sent as watch.
	WatchPrefix = "watch."

	mostEarlyFields = 1000
	mostUnhashed    = 20
	// The traces and inputs of so many ticks up to an origin are read from the histories.
	originSteps = 16
	// Larger states are not compared again after the desync.
	mostRecompared = 1 << 20
)

// Past is one side's history.
type Past struct {
	// Search is nil for our own side, and where there was none.
	Search *model.Search
	// Moments rise. It is called only when they are needed, since that is slow.
	Moments func() []model.Moment
}

// Origin is the first tick at which the kept states differ, if that is before the hashes do.
type Origin struct {
	Tick model.Tick `json:"tick"`
	// Exact says that no earlier tick differs.
	Exact           bool          `json:"exact"`
	Differences     []diff.Change `json:"differences"`
	DifferenceCount int           `json:"differenceCount"`
	// Unhashed lists the fields that differed while the hashes agreed, without indexes.
	Unhashed []string `json:"unhashed"`
	// MetAgain is the first later tick at which the states were equal again, if that is before the desync.
	MetAgain *model.Tick `json:"metAgain"`
}

// The parts of a moment that are compared. A tick may have one and lack the other.
const (
	statePart = iota
	watchPart
)

func partOf(c diff.Change) int {
	if strings.HasPrefix(c.Path, WatchPrefix) || strings.HasPrefix(c.Path, "watch[") || c.Path == "watch" {
		return watchPart
	}
	return statePart
}

// past is what the histories show.
type past struct {
	origin *Origin
	// moments are those that both sides kept, rising.
	moments [2][]model.Moment
	// early has the field that most likely matters first.
	early []*earlyField
	// differingBefore holds the patterns that differed at the last kept tick before the desync.
	differingBefore map[string]bool
	metAgain        *model.Tick
}

// lookBack compares the histories tick by tick.
func (p *pair) lookBack() (found past) {
	if p.ours.Past == nil || p.theirs.Past == nil {
		return found
	}
	from, proven := p.searchedUpTo()
	small := len(p.ours.Detail) <= mostRecompared
	if from >= p.Tick && !small {
		return found
	}
	found.moments = commonMoments(p.ours.Past.Moments(), p.theirs.Past.Moments())
	fields, unhashed := map[string]*earlyField{}, map[string]bool{}
	// turns counts each part's comparisons so far, and previous says which parts the tick before had.
	var turns [2]int
	var previous, differed [2]bool
	for at, m := range found.moments[0] {
		theirs := found.moments[1][at]
		if m.Tick >= p.Tick {
			if m.Tick > p.Tick && small && found.metAgain == nil && p.fields != nil && p.fields.Total > 0 && p.detailsEqual(m, theirs) {
				found.metAgain = new(m.Tick)
			}
			continue
		}
		has := [2]bool{m.Detail != nil && theirs.Detail != nil, m.Watch != nil && theirs.Watch != nil}
		var changes []diff.Change
		total := 0
		if m.Tick >= from {
			changes, total = p.momentChanges(found.moments, at, found.origin == nil)
		}
		for _, change := range changes {
			part := partOf(change)
			differed[part] = true
			follow(fields, change, at, turns[part])
			if p.agreedAt(m.Tick) && len(unhashed) < mostUnhashed && part == statePart {
				unhashed[change.Pattern] = true
			}
		}
		covers := func(parts [2]bool) bool {
			return (parts[statePart] || !differed[statePart]) && (parts[watchPart] || !differed[watchPart])
		}
		switch origin := found.origin; {
		case total > 0 && origin == nil:
			follows := at > 0 && found.moments[0][at-1].Tick+1 == m.Tick && covers(previous)
			found.origin = &Origin{Tick: m.Tick, Exact: proven && follows || p.beganAt(m.Tick), DifferenceCount: total}
			found.origin.Differences = changes[:min(len(changes), reportedDifferences)]
		case total == 0 && origin != nil && origin.MetAgain == nil && covers(has):
			origin.MetAgain = new(m.Tick)
		}
		for part, compared := range has {
			if compared {
				turns[part]++
			}
		}
		previous = has
	}
	if found.origin != nil {
		found.origin.Unhashed = append([]string{}, slices.Sorted(maps.Keys(unhashed))...)
		p.weighEarly(&found, fields, turns)
	}
	return found
}

// searchedUpTo returns the tick before which the daemons' own search found all equal, and whether it left out none.
func (p *pair) searchedUpTo() (from model.Tick, proven bool) {
	from, proven = p.Tick, false
	for _, search := range []*model.Search{p.ours.Past.Search, p.theirs.Past.Search} {
		switch {
		case search == nil:
		case !search.Proven:
			return 0, false
		case search.First != nil:
			from, proven = min(from, *search.First), true
		default:
			proven = true
		}
	}
	if !proven {
		return 0, false
	}
	return from, true
}

func commonMoments(ours, theirs []model.Moment) (both [2][]model.Moment) {
	for len(ours) > 0 && len(theirs) > 0 {
		a, b := ours[0], theirs[0]
		if a.Tick == b.Tick {
			both[0], both[1] = append(both[0], a), append(both[1], b)
		}
		if a.Tick <= b.Tick {
			ours = ours[1:]
		}
		if b.Tick <= a.Tick {
			theirs = theirs[1:]
		}
	}
	return both
}

func (p *pair) detailsEqual(a, b model.Moment) bool {
	if a.Detail == nil || b.Detail == nil {
		return false
	}
	result, err := diff.Compare(a.Detail, b.Detail, p.options(nil))
	return err == nil && result.Total == 0 && result.HiddenTotal == 0
}

// momentChanges compares the states and the watch of one tick. With agreed, the tick before gives the last agreed values.
func (p *pair) momentChanges(moments [2][]model.Moment, at int, agreed bool) (changes []diff.Change, total int) {
	var before model.Moment
	if agreed && at > 0 {
		before = moments[0][at-1]
	}
	compare := func(a, b, before []byte) {
		if a == nil || b == nil || bytes.Equal(a, b) {
			return
		}
		if result, err := diff.Compare(a, b, p.options(before)); err == nil {
			listed := slices.DeleteFunc(slices.Clone(result.Changes), func(c diff.Change) bool { return c.Trait == diff.Spelling })
			if len(listed) > 0 {
				changes, total = append(changes, listed...), total+result.Total-len(result.Changes)+len(listed)
			}
		}
	}
	watch := func(m model.Moment) []byte {
		if m.Watch == nil {
			return nil
		}
		return slices.Concat([]byte(`{"watch":`), m.Watch, []byte("}"))
	}
	a, b := moments[0][at], moments[1][at]
	compare(a.Detail, b.Detail, before.Detail)
	compare(watch(a), watch(b), watch(before))
	return changes, total
}
