package rules

import (
	"slices"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/proto"
)

// Source is one of the hashes on which runs can agree. An agreeing tick proves
// something about a source only if both runs computed it there.
type Source struct {
	// contributor is a place in the list, counted from 1. It is 0 for the engine hash.
	contributor int
	// byPeriod takes a mods hash that comes without its parts to cover the
	// contributors that are due.
	byPeriod bool
}

// Engine is the source that every tick computes.
var Engine Source

// ComputedIn reports whether one run's state at a tick covers the source.
func (s Source) ComputedIn(list []model.Contributor, tick model.Tick, state *model.State) bool {
	if s == Engine {
		return true
	}
	c := s.contributor - 1
	due := lastDue(list[c], tick) == tick
	if len(state.Contributors) != len(list) {
		return due
	}
	return state.Contributors[c] != 0 || s.byPeriod && due && onlyMods(list, state)
}

// onlyMods reports whether a state has a mods hash but none of its parts.
func onlyMods(list []model.Contributor, state *model.State) bool {
	return !slices.ContainsFunc(state.Contributors, func(hash uint64) bool { return hash != 0 }) && state.Mods != proto.FoldMods(list, nil)
}

func lastDue(c model.Contributor, tick model.Tick) model.Tick { return tick - tick%max(c.Every, 1) }

// Past returns the last tick before a mismatch at which both runs computed a
// source and agreed, or nil.
type Past func(Source) *model.Tick

// Window places the cause of the first mismatch. atStart says that one of the
// runs is known to have begun at its tick, with nothing missed before.
func (m *Mismatch) Window(past Past, atStart bool) model.Window {
	return WindowAfter(m.lastAgreed(past), m.Tick, atStart)
}

// WindowAfter places the cause of a mismatch, given the last tick that is proven to agree, if any.
func WindowAfter(last *model.Tick, tick model.Tick, atStart bool) model.Window {
	return model.Window{Tick: tick, LastAgreedTick: last, Exact: last == nil && atStart || last != nil && *last == tick-1}
}

// NarrowedBy reports whether agreement at an earlier tick, where one run has
// this state, would say anything about the mismatch.
func (m *Mismatch) NarrowedBy(tick model.Tick, state *model.State) bool {
	return !m.ModsOnly() || m.lastAgreed(func(s Source) *model.Tick {
		if s.ComputedIn(m.List, tick, state) {
			return &tick
		}
		return nil
	}) != nil
}

func (m *Mismatch) lastAgreed(past Past) *model.Tick {
	last := past(Engine)
	if !m.ModsOnly() || last == nil {
		return last
	}
	if differing := m.differingContributors(); len(differing) > 0 {
		// Each of them has gone wrong, so the one seen to agree most recently narrows the window most.
		var latest *model.Tick
		for _, c := range differing {
			if at := past(Source{contributor: c + 1}); at != nil && (latest == nil || *at > *latest) {
				latest = at
			}
		}
		return latest
	}
	// Any that was due since the last agreement may be the one, so the window must hold them all.
	earliest := last
	for c, contributor := range m.List {
		shownEqual := m.contributorsKnown() && m.Ours.Contributors[c] != 0
		if shownEqual || lastDue(contributor, m.Tick) <= *last {
			continue
		}
		at := past(Source{contributor: c + 1, byPeriod: true})
		if at == nil {
			return nil
		} else if *at < *earliest {
			earliest = at
		}
	}
	return earliest
}
