package view

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

const (
	// sidesMost is more than a lobby has members.
	sidesMost = 32
	// heldMost bounds the JSON of all sides together.
	heldMost = 256 << 20
)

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

// bundleSide yields a side's whole states, which are all that an older daemon gives, and then its history.
func bundleSide(b *bundle.Bundle, name, suffix string) diff.Side {
	return diff.Side{Name: name, Moments: func(yield func(model.Moment, error) bool) {
		whole := func(entry string, tick model.Tick) bool {
			state, err := b.ReadEntry(entry)
			return errors.Is(err, fs.ErrNotExist) || yield(model.Moment{Tick: tick, Detail: state}, err)
		}
		if !whole("detail-"+suffix+".json", b.Report.Tick) {
			return
		}
		if agreed := b.Report.LastAgreedTick; agreed != nil && suffix == "local" && !whole(bundle.EntryDetailAgreed, *agreed) {
			return
		}
		if i := slices.IndexFunc(b.Report.History, func(h analysis.History) bool { return h.Entry == "history-"+suffix+".wsh" }); i >= 0 {
			timeline.Open(b.Report.History[i].Entry, b.Report.History[i].Base, b.ReadEntry)(yield)
		}
	}}
}

// kept is one side's states and watches.
type kept map[model.Tick]model.Moment

// keep reads a side as far as room allows, and says why if it stops early.
func keep(side diff.Side, room int) (kept, error) {
	moments := kept{}
	for m, err := range side.Moments {
		if err != nil {
			return moments, err
		}
		held := moments[m.Tick]
		if held.Detail == nil {
			held.Detail, room = bytes.Clone(m.Detail), room-len(m.Detail)
		}
		held.Watch, room = bytes.Clone(m.Watch), room-len(m.Watch)
		if room < 0 || len(moments) > timeline.MaxTicks {
			return moments, fmt.Errorf("there is no room for those from tick %d on", m.Tick)
		}
		moments[m.Tick] = held
	}
	return moments, nil
}
