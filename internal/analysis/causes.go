package analysis

import (
	"slices"

	"github.com/wsxd/wsxd/internal/model"
)

// The causes here come from the circumstances; those in causes_fields.go from the differing fields.

// A member counts as having just left if it went within this many ticks of the desync.
const justLeft = 150

func (f *Findings) test() *Cause { return when(f.Test, Cause{}) }

func (f *Findings) setup() *Cause {
	for _, s := range f.Settings {
		if s.Key == "build" || s.Key == "content" || s.Key == "mods" {
			return &Cause{Settings: []Setting{s}}
		}
	}
	return nil
}

// counts reports whether there is a difference that may mean something.
func (d *StepDifference) counts() bool { return d != nil && !d.Routine }

func (f *Findings) input() *Cause {
	if !f.Input.counts() {
		return nil
	}
	return &Cause{Step: f.Input, Departure: f.departureNear(f.Input.Tick)}
}

func (f *Findings) departure() *Cause {
	departure := f.departureNear(f.Tick)
	return when(departure != nil && !f.has(Input), Cause{Departure: departure})
}

// departureNear finds a member that left at about the given tick. News of it may
// come a little later, since the game and the lobby notice separately.
func (f *Findings) departureNear(tick model.Tick) *Departure {
	for _, peer := range f.Peers {
		if peer.LeftAtTick == nil || peer.Differs {
			continue
		}
		// A game that runs fast is far ahead when the news comes, so the member's own last tick is the better witness.
		left := *peer.LeftAtTick
		if peer.TheirTick != nil {
			left = min(left, *peer.TheirTick)
		}
		if before := int64(tick) - int64(left); before <= justLeft && (before >= 0 || before >= -justLeft && peer.Engine == nil) {
			return &Departure{Peer: peer.Peer, Tick: left, Before: before >= 0}
		}
	}
	return nil
}

func (r *Report) isTick(tick *model.Tick) bool { return tick != nil && *tick == r.Tick }

func (r *Report) isEarlier(tick *model.Tick) bool { return tick != nil && *tick < r.Tick }

// beganHere reports whether a side is proven to differ from its very start. That
// its first known tick differs is no proof: it may have shed ticks, or its daemon restarted.
func (f *Findings) beganHere(first *model.Tick) bool {
	return !f.Test && WindowOf(f.Report).FromStart() && f.isTick(first)
}

func (f *Findings) firstTick() *Cause {
	return when(f.load() == nil && (f.beganHere(f.FirstTick) || f.beganHere(PeerOf(f.Report).FirstTick)), Cause{})
}

func (f *Findings) load() *Cause {
	ours, theirs := f.FirstTick, PeerOf(f.Report).FirstTick
	if f.beganHere(ours) && f.isEarlier(theirs) {
		return &Cause{Side: Ours}
	}
	return when(f.beganHere(theirs) && f.isEarlier(ours), Cause{Side: Theirs})
}

// occasionalContributor returns the one that differs while everything hashed on every tick agrees.
func (r *Report) occasionalContributor() *ContributorPair {
	var found *ContributorPair
	for i, c := range slices.Backward(r.Contributors) {
		if c.Differs || c.Name == r.Contrib {
			if c.Every <= 1 {
				return nil
			}
			found = &r.Contributors[i]
		}
	}
	if r.Engine.Differs {
		return nil
	}
	return found
}

func (f *Findings) blindSpot() *Cause {
	blind := f.occasionalContributor()
	return when(blind != nil, Cause{Contributor: blind})
}

// traceIsTelling reports whether the traces part, and not as a consequence of something found earlier.
func (f *Findings) traceIsTelling() bool {
	return f.Trace.counts() && !f.has(Load) && (!f.has(Input) || f.Input.Tick > f.Trace.Tick)
}

func (f *Findings) extraCall() *Cause {
	if !f.traceIsTelling() || f.Trace.OnlyOn == "" {
		return nil
	}
	return &Cause{Step: f.Trace, Side: f.Trace.OnlyOn}
}

func (f *Findings) tracesPart() *Cause {
	return when(f.traceIsTelling() && !f.has(ExtraCall, Order), Cause{Step: f.Trace})
}

func (f *Findings) contributor() *Cause {
	return when(f.Contrib != "" && !f.Engine.Differs && !f.has(BlindSpot, FailedContributor), Cause{})
}

func (f *Findings) failedContributor() *Cause {
	for i, c := range f.Contributors {
		if c.Name == f.Contrib && c.Differs && (*c.Ours == 0 || *c.Theirs == 0) {
			return when(!f.Engine.Differs && !f.has(BlindSpot), Cause{Contributor: &f.Contributors[i]})
		}
	}
	return nil
}

func (f *Findings) earlyCheck() *Cause {
	for i, check := range f.Checks {
		if !check.OK && f.LastAgreedTick != nil && check.Tick <= *f.LastAgreedTick {
			return &Cause{Check: &f.Checks[i]}
		}
	}
	return nil
}

func (f *Findings) timeZone() *Cause {
	zones := f.settingsAbout("timezone")
	return when(zones != nil && f.has(Value), Cause{Settings: zones})
}
