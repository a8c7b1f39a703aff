// Package states keeps the history of a game's states.
package states

import (
	"iter"

	"github.com/wsxd/wsxd/internal/model"
)

// Span is a view of one match's kept ticks that never changes. Any goroutine may read it.
type Span struct{ moments []model.Moment }

// SpanOf keeps moments whose ticks rise.
func SpanOf(moments ...model.Moment) Span { return Span{moments} }

// Ticks lists those with a state or a watch, rising.
func (s Span) Ticks() (ticks []model.Tick) {
	for _, m := range s.moments {
		if m.Detail != nil || m.Watch != nil {
			ticks = append(ticks, m.Tick)
		}
	}
	return ticks
}

// At rebuilds one tick.
func (s Span) At(tick model.Tick) model.Moment {
	for m := range s.Between(tick, tick) {
		return m
	}
	return model.Moment{Tick: tick, NoDetail: "the game sent no detail for this tick"}
}

// Between rebuilds the ticks of which anything is kept, with both ends.
func (s Span) Between(from, to model.Tick) iter.Seq[model.Moment] {
	return func(yield func(model.Moment) bool) {
		for _, m := range s.moments {
			if m.Tick >= from && m.Tick <= to && !yield(m) {
				return
			}
		}
	}
}
