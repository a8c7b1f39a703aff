package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

// earlyField follows one pattern of paths through the ticks before the desync.
type earlyField struct {
	// at indexes the moment at which its latest unbroken difference began, and first and last are that difference's ends.
	at          int
	first, last diff.Change
	// turn counts the comparisons of its part before the one that last found it to differ.
	turn, runs int
	// wasEqual says that its part was compared before at.
	wasEqual bool
	// lasted says that it still differed just before the desync, and linked that the desync began in the same entity.
	lasted, linked, cosmetic bool
	// leads says that it is taken for the desync's start.
	leads bool
}

func follow(fields map[string]*earlyField, change diff.Change, at, turn int) {
	field, begun := fields[change.Pattern], earlyField{at: at, first: change, last: change, turn: turn, runs: 1, wasEqual: turn > 0}
	switch {
	case field == nil && len(fields) < mostEarlyFields:
		fields[change.Pattern] = &begun
	case field == nil || field.turn == turn:
	case field.turn == turn-1:
		field.last, field.turn = change, turn
	default:
		begun.runs += field.runs
		*field = begun
	}
}

// weighEarly tells what led to the desync from what merely differs, as a camera does. turns counts each part's comparisons.
func (p *pair) weighEarly(found *past, fields map[string]*earlyField, turns [2]int) {
	found.differingBefore = map[string]bool{}
	for pattern, field := range fields {
		if field.lasted = field.turn == turns[partOf(field.last)]-1; field.lasted && p.agreedAt(found.moments[0][field.at].Tick) {
			found.differingBefore[pattern] = true
		}
	}
	joined := p.joinedAt(found.moments[0][0].Tick)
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
		parted := field.wasEqual || joined && field.at == 0 && !field.cosmetic && !identityWords.In(lastName(pattern)) && (field.linked || field.isSteady())
		field.leads = parted && field.runs <= 2 && (field.linked || field.lasted && !field.cosmetic)
		found.early = append(found.early, field)
	}
	slices.SortFunc(found.early, func(a, b *earlyField) int {
		if a.leads && b.leads {
			return cmp.Or(a.at-b.at, cmp.Compare(a.first.Pattern, b.first.Pattern))
		}
		return cmp.Or(trueFirst(a.leads, b.leads), trueFirst(a.isSuspicious(), b.isSuspicious()), trueFirst(a.linked, b.linked),
			trueFirst(a.isSteady(), b.isSteady()), trueFirst(a.wasEqual, b.wasEqual), a.runs-b.runs, cmp.Compare(a.first.Pattern, b.first.Pattern))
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
