package analysis

import (
	"cmp"

	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
)

// Borrowing is something that came from another player's bundle.
type Borrowing int

// The borrowings.
const (
	BothStates Borrowing = iota
	OurState
	TheirState
)

// state identifies what one machine had at the tick, as far as it is known.
type state struct{ engine, mods *model.Hash }

func (r *Report) ourState() state { return state{r.Engine.Ours, r.Mods.Ours} }

func (r *Report) theirState() state { return state{r.Engine.Theirs, r.Mods.Theirs} }

// is reports whether both states are known to be one. Mods count only where r found that they matter.
func (r *Report) is(a, b state) bool {
	modsDiffer := r.Mods.Compared && PairOf(a.mods, b.mods).Differs
	return a.engine != nil && b.engine != nil && *a.engine == *b.engine && !modsDiffer
}

// SameDesync reports whether two reports are of one desync.
func SameDesync(a, b *Report) bool {
	return a.Tick == b.Tick && (a.Incident == b.Incident || a.is(a.theirState(), b.ourState()) || a.is(a.ourState(), b.theirState()) || a.is(a.ourState(), b.ourState()))
}

func (e *Evidence) agreesWith(o *Evidence) bool {
	known := e.Engine.Ours != nil && o.Engine.Ours != nil
	if known && !e.is(e.ourState(), o.ourState()) {
		return false
	}
	// A hash may miss what the states show.
	fields, err := diff.Compare(e.Ours.Detail, o.Ours.Detail, diff.Options{OtherKeys: true})
	if err != nil {
		return known
	}
	return fields.Total == 0
}

// Merge takes what e lacks from another player's evidence of the same desync,
// and reports whether that player had our state. If o is the only other
// evidence and has a third state, e is compared with that.
func (e *Evidence) Merge(o *Evidence, onlyOther bool) (agrees bool) {
	agrees = e.agreesWith(o)
	var ours, theirs Side
	switch isOurPeer := e.is(e.theirState(), o.ourState()); {
	case agrees:
		if ours = o.Ours; e.is(e.theirState(), o.theirState()) {
			theirs = o.Theirs
		}
	case isOurPeer || onlyOther:
		if !isOurPeer {
			e.turnTo(o)
		}
		if theirs = o.Ours; e.is(e.ourState(), o.theirState()) {
			ours = o.Theirs
		}
		e.learnAbout(o)
	default:
		return agrees
	}
	if e.Agreed == nil && e.LastAgreedTick != nil && o.LastAgreedTick != nil && *e.LastAgreedTick == *o.LastAgreedTick {
		e.Agreed = o.Agreed
	}
	switch {
	case e.Ours.Detail != nil && e.Theirs.Detail != nil:
	case ours.Detail != nil && theirs.Detail != nil:
		e.Ours, e.Theirs, e.otherKeys = ours, theirs, false
		e.Borrowed = append(e.Borrowed, BothStates)
	case e.Ours.Detail == nil && ours.Detail != nil:
		e.Ours, e.otherKeys = ours, true
		e.Borrowed = append(e.Borrowed, OurState)
	case e.Theirs.Detail == nil && theirs.Detail != nil:
		e.Theirs, e.otherKeys = theirs, true
		e.Borrowed = append(e.Borrowed, TheirState)
	}
	return agrees
}

// turnTo makes the writer of o our peer, in place of the one that e was written about.
func (e *Evidence) turnTo(o *Evidence) {
	e.Theirs, e.Peer = Side{}, ""
	for _, peer := range e.Peers {
		if e.is(state{peer.Engine, peer.Mods}, o.ourState()) {
			e.Peer = peer.Peer
		}
	}
	e.Engine, e.Mods.HashPair = PairOf(e.Engine.Ours, o.Engine.Ours), PairOf(e.Mods.Ours, o.Mods.Ours)
	for i := range e.Components {
		e.Components[i].HashPair = PairOf(e.Components[i].Ours, nil)
	}
	for i := range e.Contributors {
		e.Contributors[i].HashPair = PairOf(e.Contributors[i].Ours, nil)
	}
	SumUpHashes(e.Report)
}

// learnAbout fills in what our peer's own bundle says about it.
func (e *Evidence) learnAbout(o *Evidence) {
	learned := false
	learn := func(pair *model.HashPair, theirs *model.Hash) {
		if pair.Theirs == nil && theirs != nil {
			*pair, learned = PairOf(pair.Ours, theirs), true
		}
	}
	for i := range min(len(e.Components), len(o.Components)) {
		learn(&e.Components[i].HashPair, o.Components[i].Ours)
	}
	for i := range min(len(e.Contributors), len(o.Contributors)) {
		if e.ContributorsMatch {
			learn(&e.Contributors[i].HashPair, o.Contributors[i].Ours)
		}
	}
	if learned {
		SumUpHashes(e.Report)
	}
	peer := PeerOf(e.Report)
	peer.FirstTick, peer.Course = cmp.Or(peer.FirstTick, o.FirstTick), cmp.Or(peer.Course, o.Course)
	if len(peer.Environment) == 0 && len(o.Environment) > 0 {
		peer.Environment, e.borrowedEnvironment = o.Environment, true
	}
}
