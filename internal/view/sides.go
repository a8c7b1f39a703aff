package view

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

// sidesMost is more than a lobby has members.
const sidesMost = 32

// Sides returns a bundle's kept ticks: ours, theirs, and those of each further state.
func Sides(b *bundle.Bundle) []diff.Side {
	sides := []diff.Side{bundleSide(b, "ours", "local"), bundleSide(b, "theirs", "peer")}
	for n := 2; n < sidesMost; n++ {
		if name := fmt.Sprint("peer-", n); holds(b, "detail-"+name+".json") {
			sides = append(sides, bundleSide(b, name, name))
		}
	}
	return sides
}

func holds(b *bundle.Bundle, entry string) bool {
	return slices.ContainsFunc(b.Entries, func(e bundle.Entry) bool { return e.Name == entry })
}

// bundleSide yields a side's ticks, rising: its history, and the whole states that it lacks, which are all that an older daemon gives.
func bundleSide(b *bundle.Bundle, name, suffix string) diff.Side {
	type whole struct {
		tick  model.Tick
		entry string
	}
	wholes := []whole{{b.Report.Tick, "detail-" + suffix + ".json"}}
	if agreed := b.Report.LastAgreedTick; agreed != nil && *agreed < b.Report.Tick && suffix == "local" {
		wholes = slices.Insert(wholes, 0, whole{*agreed, bundle.EntryDetailAgreed})
	}
	return diff.Side{Name: name, Moments: func(yield func(model.Moment, error) bool) {
		var failure error
		left := slices.DeleteFunc(slices.Clone(wholes), func(w whole) bool { return !holds(b, w.entry) })
		// take completes a moment with the next whole state.
		take := func(m model.Moment) model.Moment {
			if m.Tick = left[0].tick; m.Detail == nil {
				var err error
				m.Detail, err = b.ReadEntry(left[0].entry)
				failure = errors.Join(failure, err)
			}
			left = left[1:]
			return m
		}
		for m, err := range history(b, suffix) {
			if err != nil {
				failure = errors.Join(failure, err)
				break
			}
			for len(left) > 0 && left[0].tick < m.Tick {
				if !yield(take(model.Moment{}), nil) {
					return
				}
			}
			if len(left) > 0 && left[0].tick == m.Tick {
				m = take(m)
			}
			if !yield(m, nil) {
				return
			}
		}
		for len(left) > 0 {
			if !yield(take(model.Moment{}), nil) {
				return
			}
		}
		if failure != nil {
			yield(model.Moment{}, failure)
		}
	}}
}

func history(b *bundle.Bundle, suffix string) iter.Seq2[model.Moment, error] {
	for _, h := range b.Report.History {
		if h.Entry == "history-"+suffix+".wsh" {
			return timeline.Open(h.Entry, h.Base, b.ReadEntry)
		}
	}
	return func(func(model.Moment, error) bool) {}
}

// inStep visits each tick that either side has. A side that lacks it gives an empty moment.
func inStep(ours, theirs diff.Side, visit func(tick model.Tick, ours, theirs model.Moment), failed func(diff.Side, error)) {
	next, stop := iter.Pull2(theirs.Moments)
	defer stop()
	var ahead model.Moment
	var pulled, ended bool
	// upTo visits the ticks that only they have before one, and returns theirs of that tick.
	upTo := func(tick int64) (m model.Moment) {
		for !ended {
			if !pulled {
				var err error
				if ahead, err, pulled = next(); err != nil {
					failed(theirs, err)
				}
				ended = !pulled || err != nil
			}
			if ended || int64(ahead.Tick) > tick {
				break
			}
			if m, ahead, pulled = ahead, (model.Moment{}), false; int64(m.Tick) == tick {
				return m
			}
			visit(m.Tick, model.Moment{}, m)
		}
		return model.Moment{}
	}
	for m, err := range ours.Moments {
		if err != nil {
			failed(ours, err)
			break
		}
		visit(m.Tick, m, upTo(int64(m.Tick)))
	}
	upTo(math.MaxInt64)
}
