package states

import (
	"cmp"
	"math"
	"slices"

	"github.com/wsxd/wsxd/internal/model"
)

const (
	// LeadingSteps is how many traces and inputs are held with a held tick.
	LeadingSteps = 128
	// aftermath is how many ticks after a mismatch are held with it.
	aftermath = 256
	// maxMismatches bounds those of one match whose surroundings are held.
	maxMismatches = 8
)

// stretch is some ticks, with both ends. Its zero value is none.
type stretch struct {
	from, to model.Tick
	any      bool
}

func (s stretch) has(tick model.Tick) bool { return s.any && tick >= s.from && tick <= s.to }

func (s *stretch) add(tick model.Tick) {
	if !s.any {
		*s = stretch{tick, tick, true}
	}
	s.from, s.to = min(s.from, tick), max(s.to, tick)
}

// losses are the ticks of a match whose states were dropped: for their age, or although they were held.
type losses struct{ aged, crowded stretch }

// mismatch is the ticks that are held around one.
type mismatch struct {
	stretch
	tick model.Tick
}

// match is what a History knows of one.
type match struct {
	losses
	uncompared stretch
	mismatches []mismatch
	// stepped is set once the game has sent a trace or an input: a tick without is then evidence too.
	stepped bool
}

// History keeps the states, traces and inputs of all matches within one limit.
// The oldest go first, then those around a mismatch, and last the uncompared. Traces and inputs are
// sure of a quarter, so that they reach further back than large states do.
type History struct {
	limit         int
	states, steps lane
	matches       map[int]*match
}

// NewHistory keeps at most limit bytes.
func NewHistory(limit int) *History { return &History{limit: limit, matches: map[int]*match{}} }

// SetLimit changes the limit. What is held gives way only as more is added.
func (h *History) SetLimit(limit int) {
	h.limit = limit
	h.MakeRoom(0)
}

func (h *History) match(serial int) *match {
	if h.matches[serial] == nil {
		h.matches[serial] = new(match)
	}
	return h.matches[serial]
}

// Sent is what a game has sent of a tick, beside its hashes.
type Sent struct {
	State *State
	// NoDetail says why a detail that the game sent was refused.
	NoDetail string
	// Trace and Input are strict JSON, or nil.
	Trace, Input []byte
}

// Add takes ticks in any order. Of one that it has, it takes only what was missing.
func (h *History) Add(key Key, sent Sent) {
	m := h.match(key.Serial)
	if m.stepped = m.stepped || sent.Trace != nil || sent.Input != nil; m.stepped {
		if old := h.steps.get(key); old == nil {
			h.steps.put(&entry{Key: key, trace: sent.Trace, input: sent.Input})
		} else if old.trace == nil && sent.Trace != nil {
			h.steps.put(&entry{Key: key, trace: sent.Trace, input: old.input})
		}
	}
	if sent.State != nil || sent.NoDetail != "" {
		old := cmp.Or(h.states.get(key), new(entry))
		if !old.state.HasDetail() || !sent.State.HasDetail() {
			h.states.put(&entry{Key: key, state: Join(old.state, sent.State), refusal: cmp.Or(sent.NoDetail, old.refusal)})
		}
	}
	for !h.MakeRoom(0) {
		switch {
		case h.narrow():
		case h.steps.all.bytes() > h.limit/4:
			h.steps.dropHeld(func(Key) {})
		default:
			h.states.dropHeld(func(key Key) { h.matches[key.Serial].crowded.add(key.Tick) })
		}
	}
}

// narrow lets go of the far half of what is held for mismatches alone: of their
// aftermath first, since the cause lies in the run-up. It reports whether there was any.
func (h *History) narrow() (some bool) {
	for _, runUp := range []bool{false, true} {
		for _, m := range h.matches {
			for i := range m.mismatches {
				switch around := &m.mismatches[i]; {
				case m.uncompared.has(around.from): // it would stay
				case runUp && around.from < around.tick:
					around.from, some = around.tick-(around.tick-around.from)/2, true
				case !runUp && around.to > around.tick && !m.uncompared.has(around.tick):
					around.to, some = around.tick+(around.to-around.tick)/2, true
				}
			}
		}
		if some {
			h.states.unswept, h.steps.unswept = true, true
			break
		}
	}
	return some
}

// Bytes is the memory in use.
func (h *History) Bytes() int { return h.states.all.bytes() + h.steps.all.bytes() }

// MakeRoom drops what is not held, and reports whether so many more bytes then fit.
func (h *History) MakeRoom(bytes int) bool {
	for h.Bytes()+bytes > h.limit {
		if h.steps.all.bytes() > h.limit/4 && h.dropStep() || h.dropState() {
			continue
		}
		// Within their quarter, steps give way only to states that are held.
		if !h.dropStep() {
			return false
		}
	}
	return true
}

func (h *History) dropState() bool {
	return h.states.dropUnheld(func(key Key) bool { return h.holds(key, 0) }, func(key Key) { h.matches[key.Serial].aged.add(key.Tick) })
}

func (h *History) dropStep() bool {
	return h.steps.dropUnheld(func(key Key) bool { return h.holds(key, LeadingSteps) }, func(Key) {})
}

// holds reports whether a tick is held, or precedes one that is by at most lead.
func (h *History) holds(key Key, lead model.Tick) bool {
	has := func(s stretch) bool {
		s.from -= min(s.from, lead)
		return s.has(key.Tick)
	}
	m := h.matches[key.Serial]
	return has(m.uncompared) || slices.ContainsFunc(m.mismatches, func(around mismatch) bool { return has(around.stretch) })
}

// Hold says from which tick on a match may still be disputed, if at all.
func (h *History) Hold(serial int, from model.Tick, open bool) {
	if m, now := h.match(serial), (stretch{from, math.MaxUint32, open}); m.uncompared != now {
		m.uncompared, h.states.unswept, h.steps.unswept = now, true, true
	}
}

// HoldAround holds what followed a mismatch, and as much of its run-up as takes a quarter of the memory.
func (h *History) HoldAround(key Key) {
	m := h.match(key.Serial)
	end := key.Tick + min(aftermath, math.MaxUint32-key.Tick)
	if len(m.mismatches) == maxMismatches || slices.ContainsFunc(m.mismatches, func(around mismatch) bool { return around.tick == key.Tick }) {
		return
	}
	around, room := mismatch{stretch{key.Tick, end, true}, key.Tick}, 0
	var runUp tally
	for _, e := range slices.Backward(h.states.between(Key{Serial: key.Serial}, key)) {
		// The first also pays for the key that the others share.
		if runUp.add(e); room == 0 {
			room = runUp.bytes() + h.limit/4
		} else if runUp.bytes() > room {
			break
		}
		around.from = e.Tick
	}
	m.mismatches = append(m.mismatches, around)
}

// Relax undoes a match's calls of HoldAround.
func (h *History) Relax(serial int) {
	h.match(serial).mismatches, h.states.unswept, h.steps.unswept = nil, true, true
}

// Forget frees what is kept of one match.
func (h *History) Forget(serial int) {
	h.states.forget(serial)
	h.steps.forget(serial)
	delete(h.matches, serial)
}

// Span returns what is kept of a match from one tick to another.
func (h *History) Span(serial int, from, to model.Tick) Span {
	first, last := Key{serial, from}, Key{serial, to}
	span := Span{serial: serial, states: h.states.between(first, last), steps: h.steps.between(first, last)}
	if m := h.matches[serial]; m != nil {
		span.losses = m.losses
	}
	return span
}

// State returns what is kept of a tick, and why that has no detail if it has none.
func (h *History) State(key Key) (state *State, noDetail string) {
	return h.Span(key.Serial, key.Tick, key.Tick).state(key.Tick)
}

// Steps returns the traces and inputs up to a tick, rising: at most
// LeadingSteps and, beyond the last of them, maxBytes.
func (h *History) Steps(upTo Key, maxBytes int) (steps []model.Step) {
	for _, half := range [][]*entry{h.steps.recent, h.steps.aside} {
		for _, e := range slices.Backward(within(half, Key{Serial: upTo.Serial}, upTo)) {
			if maxBytes -= e.size(); len(steps) == LeadingSteps || maxBytes < 0 && len(steps) > 0 {
				break
			}
			steps = append(steps, model.Step{Tick: e.Tick, Trace: e.trace, Input: e.input})
		}
	}
	slices.Reverse(steps)
	return steps
}

// Reach is the number of states kept, and whether the limit is what decides that for a match.
func (h *History) Reach(serial int) (states int, full bool) {
	m := h.matches[serial]
	return len(h.states.aside) + len(h.states.recent), m != nil && (m.aged.any || m.crowded.any) && h.Bytes() > h.limit/2
}
