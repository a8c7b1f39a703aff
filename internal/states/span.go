package states

import (
	"iter"

	"github.com/cespare/xxhash/v2"

	"github.com/wsxd/wsxd/internal/model"
)

const refused = "the game's detail for this tick was refused: "

// Span is a view of one match's kept ticks that never changes. Any goroutine may read it.
type Span struct {
	serial        int
	states, steps []*entry
	losses
}

// Ticks lists those with a state or a watch, rising.
func (s Span) Ticks() (ticks []model.Tick) {
	for _, e := range s.states {
		if e.state != nil {
			ticks = append(ticks, e.Tick)
		}
	}
	return ticks
}

// At rebuilds one tick.
func (s Span) At(tick model.Tick) model.Moment { return s.read(new(Reader), tick) }

// Fingerprints returns a function that hashes a tick's state and watch as they are kept, far quicker than At
// makes their JSON. It gives 0 for a tick without a detail, and serves one goroutine.
func (s Span) Fingerprints() func(model.Tick) uint64 {
	var reader Reader
	return func(tick model.Tick) uint64 {
		state, _ := s.state(tick)
		if !state.HasDetail() {
			return 0
		}
		text, err := reader.Text(state)
		if err != nil {
			return 0
		} else if text.Record {
			return ^xxhash.Sum64(text.Bytes)
		}
		return xxhash.Sum64(text.Bytes)
	}
}

// Between rebuilds the ticks of which anything is kept, with both ends.
func (s Span) Between(from, to model.Tick) iter.Seq[model.Moment] {
	return func(yield func(model.Moment) bool) {
		var reader Reader
		first, last := Key{s.serial, from}, Key{s.serial, to}
		for rest := [][]*entry{within(s.states, first, last), within(s.steps, first, last)}; len(rest[0])+len(rest[1]) > 0; {
			next := to
			for _, entries := range rest {
				if len(entries) > 0 {
					next = min(next, entries[0].Tick)
				}
			}
			for i, entries := range rest {
				if len(entries) > 0 && entries[0].Tick == next {
					rest[i] = entries[1:]
				}
			}
			if !yield(s.read(&reader, next)) {
				return
			}
		}
	}
}

func (s Span) read(reader *Reader, tick model.Tick) model.Moment {
	state, noDetail := s.state(tick)
	moment := reader.Moment(tick, state, noDetail)
	if at, found := search(s.steps, Key{s.serial, tick}); found {
		moment.Trace, moment.Input = s.steps[at].trace, s.steps[at].input
	}
	return moment
}

// Moment rebuilds a state, or says why that fails. noDetail is the reason for one without a detail.
func (r *Reader) Moment(tick model.Tick, state *State, noDetail string) model.Moment {
	detail, watch, err := r.JSON(state)
	if err != nil {
		noDetail = refused + err.Error()
	}
	return model.Moment{Tick: tick, Detail: detail, Watch: watch, NoDetail: noDetail}
}

func (s Span) state(tick model.Tick) (state *State, noDetail string) {
	at, found := search(s.states, Key{s.serial, tick})
	if found {
		state = s.states[at].state
	}
	switch {
	case state.HasDetail():
		return state, ""
	case found && s.states[at].refusal != "":
		return state, refused + s.states[at].refusal
	case !found && s.crowded.has(tick):
		return nil, "more ticks waited to be compared than the history holds, and the oldest of them were kept; raise --detail-memory"
	case !found && s.aged.has(tick):
		return nil, "the tick had left the history of states; raise --detail-memory"
	}
	return state, "the game sent no detail for this tick"
}
