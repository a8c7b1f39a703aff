package analysis

import (
	"bytes"
	"cmp"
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

// earlyField follows one pattern of paths through the ticks before the desync.
type earlyField struct {
	// at is where its latest unbroken difference began, and first and last are that difference's ends.
	at          int
	first, last diff.Change
	lastAt      int
	runs        int
	// lasted says that it still differed just before the desync, and linked that the desync began in the same entity.
	lasted, linked, cosmetic bool
	// leads says that it had been equal, and is taken for the desync's start.
	leads bool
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
	fields, unhashed, before := map[string]*earlyField{}, map[string]bool{}, -1
	for at, m := range found.moments[0] {
		if m.Tick > p.Tick && small && found.metAgain == nil && p.fields != nil && p.fields.Total > 0 && p.detailsEqual(m, found.moments[1][at]) {
			found.metAgain = new(m.Tick)
		}
		if m.Tick < from || m.Tick >= p.Tick {
			continue
		}
		before = at
		changes, total := p.momentChanges(found.moments, at, found.origin == nil)
		switch origin := found.origin; {
		case total > 0 && origin == nil:
			follows := at > 0 && found.moments[0][at-1].Tick+1 == m.Tick
			found.origin = &Origin{Tick: m.Tick, Exact: proven && follows || p.beganAt(m.Tick), DifferenceCount: total}
			found.origin.Differences = changes[:min(len(changes), reportedDifferences)]
		case total == 0 && origin != nil && origin.MetAgain == nil && m.Detail != nil && found.moments[1][at].Detail != nil:
			origin.MetAgain = new(m.Tick)
		}
		for _, change := range changes {
			follow(fields, change, at)
			if p.agreedAt(m.Tick) && len(unhashed) < mostUnhashed && !strings.HasPrefix(change.Path, WatchPrefix) {
				unhashed[change.Pattern] = true
			}
		}
	}
	if found.origin != nil {
		found.origin.Unhashed = append([]string{}, slices.Sorted(maps.Keys(unhashed))...)
		p.weighEarly(&found, fields, before)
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

func follow(fields map[string]*earlyField, change diff.Change, at int) {
	field := fields[change.Pattern]
	switch {
	case field == nil && len(fields) < mostEarlyFields:
		fields[change.Pattern] = &earlyField{at: at, first: change, last: change, lastAt: at, runs: 1}
	case field == nil || field.lastAt == at:
	case field.lastAt == at-1:
		field.last, field.lastAt = change, at
	default:
		*field = earlyField{at: at, first: change, last: change, lastAt: at, runs: field.runs + 1}
	}
}

// weighEarly tells what led to the desync from what merely differs, as a camera does. before indexes the last tick before the desync.
func (p *pair) weighEarly(found *past, fields map[string]*earlyField, before int) {
	found.differingBefore = map[string]bool{}
	for pattern, field := range fields {
		if field.lasted = field.lastAt == before; field.lasted && p.agreedAt(found.moments[0][before].Tick) {
			found.differingBefore[pattern] = true
		}
	}
	entities := map[string]bool{}
	if p.fields != nil {
		for _, change := range p.fields.Changes {
			if entity := entityOf(change); entity != "" && !found.differingBefore[change.Pattern] {
				entities[entity] = true
			}
		}
	}
	for pattern, field := range fields {
		field.linked, field.cosmetic = entities[entityOf(field.last)], cosmeticWords.In(pattern)
		// What differs from a load on may have been equal until then.
		parted := field.at > 0 || p.joinedAt(found.moments[0][0].Tick) && !field.cosmetic && (field.linked || field.isSteady())
		field.leads = parted && field.runs <= 2 && (field.linked || field.lasted && !field.cosmetic)
		found.early = append(found.early, field)
	}
	slices.SortFunc(found.early, func(a, b *earlyField) int {
		if a.leads && b.leads {
			return cmp.Or(a.at-b.at, cmp.Compare(a.first.Pattern, b.first.Pattern))
		}
		return cmp.Or(trueFirst(a.leads, b.leads), trueFirst(a.isSuspicious(), b.isSuspicious()), trueFirst(a.linked, b.linked),
			trueFirst(a.isSteady(), b.isSteady()), trueFirst(a.at > 0, b.at > 0), a.runs-b.runs, cmp.Compare(a.first.Pattern, b.first.Pattern))
	})
}

// isSteady reports whether it kept its two values, as a setting or a stale variable does.
func (f *earlyField) isSteady() bool {
	return f.first.Ours == f.last.Ours && f.first.Theirs == f.last.Theirs
}

// isSuspicious is for a field that always differed. A game's own entities should not, while a single value may tell which player this is.
func (f *earlyField) isSuspicious() bool {
	inEntity := entityOf(f.first) != ""
	return f.lasted && f.runs == 1 && !f.cosmetic && (f.linked || inEntity && f.isSteady() && !identityWords.In(lastName(f.first.Pattern)))
}

// entityOf is the path up to its last id or index, which the state and the watch share for one entity.
func entityOf(c diff.Change) string {
	path := strings.TrimPrefix(cmp.Or(c.IDPath, c.Path), WatchPrefix)
	return path[:strings.LastIndexByte(path, ']')+1]
}

// start returns the early field that the desync began with, or nil.
func (f past) start() *earlyField {
	if len(f.early) > 0 && f.early[0].leads {
		return f.early[0]
	}
	return nil
}
