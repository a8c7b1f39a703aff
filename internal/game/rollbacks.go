package game

import (
	"bytes"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
)

const (
	// rollbacksKept is over half an hour of one in every tick, since a verdict can come long after its tick.
	rollbacksKept = 1 << 18
	// The evidence of a tick has the rollbacks of so many ticks before it.
	rollbackReach = 600
)

// rollback is a model.Rollback that needs no allocation.
type rollback struct {
	from, to, changedAt model.Tick
	changed             bool
	// unseen stands for lost lines instead, among which rollbacks may have begun at from..to.
	unseen bool
}

// oldVersion is what a tick was before a rollback.
type oldVersion struct {
	tick         model.Tick
	engine, mods uint64
	input        []byte
}

// rollbacks is the log of one match's.
type rollbacks struct {
	log []rollback
	// completeFrom follows the starts of those that were dropped from the log.
	completeFrom model.Tick
	// before holds the newest rollback's old versions that may yet show a change, the next one last.
	before []oldVersion
}

func (r *rollbacks) append(entry rollback) {
	if len(r.log) == rollbacksKept {
		for _, dropped := range r.log[:rollbacksKept/2] {
			r.completeFrom = max(r.completeFrom, dropped.lastStart()+1)
		}
		r.log = slices.Delete(r.log, 0, rollbacksKept/2)
	}
	r.log = append(r.log, entry)
	r.stopWatching()
}

func (entry rollback) lastStart() model.Tick {
	if entry.unseen {
		return entry.to
	}
	return entry.from
}

func (r *rollbacks) stopWatching() {
	clear(r.before)
	r.before = r.before[:0]
}

// begin takes the frames that a tick replaces. Unless that follows a tick that
// we have, the game may have gone back further, to inputs that we do not know.
func (r *rollbacks) begin(from model.Tick, replaced []Frame, follows bool) {
	r.append(rollback{from: from, to: replaced[len(replaced)-1].Tick})
	for i, old := range replaced {
		if !follows || old.Tick != from+model.Tick(i) || old.doubt.any() || old.wholeInput == nil {
			break
		}
		r.before = append(r.before, oldVersion{old.Tick, old.Engine, old.Mods, old.wholeInput})
	}
	slices.Reverse(r.before)
}

// watch holds each new frame against its old version. open is the first tick that is not final.
func (r *rollbacks) watch(frame *Frame, open model.Tick) {
	if frame.doubt.any() {
		r.append(rollback{from: open, to: frame.Tick, unseen: true})
	}
	if len(r.before) == 0 {
		return
	}
	next := len(r.before) - 1
	switch old := r.before[next]; {
	case old.tick != frame.Tick || !bytes.Equal(old.input, frame.wholeInput):
		r.stopWatching()
	case old.engine != frame.Engine || old.mods != frame.Mods:
		newest := &r.log[len(r.log)-1]
		newest.changed, newest.changedAt = true, frame.Tick
		r.stopWatching()
	default:
		r.before = slices.Delete(r.before, next, next+1)
	}
}

// upTo lists the latest that began at or before a tick, and says from where the list is complete.
func (r *rollbacks) upTo(tick model.Tick) (list []model.Rollback, completeFrom model.Tick) {
	reach := tick - min(tick, rollbackReach)
	completeFrom = max(r.completeFrom, reach)
	for _, entry := range slices.Backward(r.log) {
		switch {
		case entry.from > tick || entry.to < reach:
		case entry.unseen || len(list) == model.MaxRollbacks:
			completeFrom = max(completeFrom, entry.lastStart()+1)
		case entry.changed:
			list = append(list, model.Rollback{From: entry.from, To: entry.to, Changed: new(entry.changedAt)})
		default:
			list = append(list, model.Rollback{From: entry.from, To: entry.to})
		}
	}
	slices.Reverse(list)
	return list, completeFrom
}
