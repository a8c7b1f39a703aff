package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/redact"
)

// maxGap is how far apart the bundles of one desync may have been written.
const maxGap = 10 * time.Minute

// separate sorts bundles that report the same incident into desyncs. That id
// comes from the lobby, the match id and the tick, which other games and each
// run of a CI job may share. Desyncs and their bundles come in order of arrival.
func separate(rows []indexed) (desyncs [][]indexed) {
	slices.SortFunc(rows, func(a, b indexed) int { return cmp.Or(a.summary.Written.Compare(b.summary.Written), byArrival(a, b)) })
	for _, row := range rows {
		if i := slices.IndexFunc(desyncs, func(d []indexed) bool { return writtenTogether(d[0], row) }); i >= 0 {
			desyncs[i] = append(desyncs[i], row)
		} else {
			desyncs = append(desyncs, []indexed{row})
		}
	}
	// A tester's clock may be wrong, so bundles that complete each other need only weaker signs.
	for _, sign := range []func(a, b []indexed) bool{arrivedTogether, eitherHasNoClock} {
		sortByArrival(desyncs)
		for i := len(desyncs) - 1; i > 0; i-- {
			for j := i - 1; j >= 0; j-- {
				if both := slices.Concat(desyncs[j], desyncs[i]); sign(desyncs[j], desyncs[i]) && couldBeOneDesync(both) {
					desyncs[j] = both
					desyncs = slices.Delete(desyncs, i, i+1)
					break
				}
			}
		}
	}
	sortByArrival(desyncs)
	return desyncs
}

func byArrival(a, b indexed) int {
	return cmp.Or(a.received.Compare(b.received), cmp.Compare(a.id, b.id))
}

func sortByArrival(desyncs [][]indexed) {
	for _, rows := range desyncs {
		slices.SortFunc(rows, byArrival)
	}
	slices.SortFunc(desyncs, func(a, b []indexed) int { return byArrival(a[0], b[0]) })
}

func withinGap(a, b time.Time) bool { return a.Sub(b).Abs() <= maxGap }

// sameGame allows for a game whose name holds that of a tester, and so was redacted.
func sameGame(a, b indexed) bool { return redact.MayBeEqual(a.summary.Game, b.summary.Game, false) }

func writtenTogether(a, b indexed) bool {
	return sameGame(a, b) && withinGap(a.summary.Written, b.summary.Written)
}

// arrivedTogether also holds if one came at once, and the other late with a clock that is right.
func arrivedTogether(these, those []indexed) bool {
	return slices.ContainsFunc(these, func(a indexed) bool {
		return slices.ContainsFunc(those, func(b indexed) bool {
			return withinGap(a.received, b.received) || withinGap(a.received, b.summary.Written) || withinGap(a.summary.Written, b.received)
		})
	})
}

// eitherHasNoClock holds if all of one's times of writing are missing or plainly wrong.
func eitherHasNoClock(these, those []indexed) bool {
	believed := func(row indexed) bool { return withinGap(row.summary.Written, row.summary.Seen) }
	return !slices.ContainsFunc(these, believed) || !slices.ContainsFunc(those, believed)
}

// couldBeOneDesync reports whether each bundle knows enough machines to have written them all.
func couldBeOneDesync(rows []indexed) bool {
	writers := map[string]int{}
	for _, row := range rows {
		writers[row.summary.Machines[0].State]++
	}
	return !slices.ContainsFunc(rows, func(row indexed) bool {
		unaccounted := 0
		for state, n := range writers {
			unaccounted += max(0, n-count(row.summary.Machines, func(m Machine) bool { return state != "" && m.State == state }))
		}
		return unaccounted > count(row.summary.Machines, func(m Machine) bool { return m.State == "" }) || !sameGame(row, rows[0])
	}) && len(reporters(rows)) == len(rows)
}
