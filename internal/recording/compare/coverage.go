package compare

import (
	"fmt"
	"slices"

	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// gap is a part of the match that was played and not compared.
type gap struct{ why, next string }

// uncovered returns what keeps recordings without a difference from passing, or
// nil. One that merely ends first is no gap: its player may have left.
func (t *tally) uncovered(recordings []*Recording) *gap {
	for i, r := range recordings {
		for _, tick := range t.desyncsOnRecord(r, i) {
			if short := slices.IndexFunc(t.sides, func(s Side) bool { return *s.LastTick < tick }); short >= 0 {
				return &gap{
					fmt.Sprintf("%s tells of a desync at tick %d, but the recording in %s stops at tick %d", r.Name, tick, t.sides[short].File, *t.sides[short].LastTick),
					"Read that desync with `wsxd inspect`, or compare recordings that reach its tick.",
				}
			}
		}
	}
	for i, side := range t.sides {
		marks := t.cursors[i].Marks
		othersGoOn := false
		for other := range t.sides {
			othersGoOn = othersGoOn || other != i && (*t.sides[other].LastTick > *side.LastTick || t.stopsEarly(other))
		}
		switch {
		case marks.LostFrom != nil:
			return &gap{fmt.Sprintf("%s lost ticks from %d on that its game played", side.File, *marks.LostFrom), wsr.MendLosses}
		case marks.Cut && othersGoOn:
			return &gap{
				fmt.Sprintf("%s stops at tick %d, at a size limit, and the match went on", side.File, *side.LastTick),
				"Compare the whole recordings from each player's recordings folder, or raise --record-max-size and play again.",
			}
		case t.stopsEarly(i) && othersGoOn:
			return &gap{fmt.Sprintf("damage hides all that %s has after tick %d", side.File, *side.LastTick), "Get a sound copy of that file."}
		}
	}
	return nil
}

func (t *tally) desyncsOnRecord(r *Recording, i int) []uint32 {
	if r.bundle == nil {
		return t.cursors[i].Desyncs
	}
	return append(t.cursors[i].Desyncs, r.bundle.Report.Tick)
}

// stopsEarly reports whether a recording's match is known to have gone on beyond it.
func (t *tally) stopsEarly(i int) bool {
	cursor := t.cursors[i]
	return cursor.Marks.Cut || cursor.Marks.SourceDamaged || cursor.Damaged()
}

// mayHavePlayed reports whether the game behind a recording may have run a tick that the recording lacks.
func (t *tally) mayHavePlayed(i int, tick uint32) bool {
	side, cursor := &t.sides[i], t.cursors[i]
	before := side.Ticks > 0 && tick < *side.FirstTick
	after := side.Ticks == 0 || tick > *side.LastTick
	return (!before || cursor.Header.Resumed) && (!after || cursor.Marks.Cut || !side.Complete || cursor.Marks.LostFrom != nil)
}
