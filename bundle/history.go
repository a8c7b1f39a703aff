package bundle

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

// maxHistorySize bounds one side's changes, unless its essential ticks alone have more.
const maxHistorySize = 4 << 20

// historyEntry names the history that goes with a state's entry.
func historyEntry(detailEntry string) string {
	return "history" + strings.TrimSuffix(strings.TrimPrefix(detailEntry, "detail"), ".json") + ".wsh"
}

// addHistories follows the states, since each history starts from the entry with its side's state.
func (b *builder) addHistories(a *archive) {
	if b.Local.History == nil {
		return // the caller keeps no history at all
	}
	first := b.Tick
	for _, index := range b.states {
		first = min(first, b.firstDiffering(b.Members[index].History))
	}
	b.addHistory(a, b.Local.History, b.redacted.Ours, first)
	for n, side := range append([]analysis.Side{b.redacted.Theirs}, b.redacted.Further...)[:len(b.states)] {
		history := b.Members[b.states[n]].History
		b.addHistory(a, history, side, b.firstDiffering(history))
	}
}

func (b *builder) firstDiffering(h *timeline.History) uint32 {
	if h == nil || h.Search == nil || h.Search.First == nil {
		return b.Tick
	}
	return *h.Search.First
}

func (b *builder) addHistory(a *archive, h *timeline.History, side analysis.Side, first uint32) {
	if h == nil {
		b.absent(historyEntry(side.Entry), "none was supplied")
		return
	}
	held := analysis.History{Entry: historyEntry(side.Entry), Search: h.Search}
	var base []byte
	if a.has(side.Entry) {
		held.Base, base = side.Entry, side.Detail
	}
	stretch := timeline.Gather(h.Kept.Ticks(), first, b.Tick, func(tick model.Tick) model.Moment {
		return timeline.Redacted(h.Kept.At(tick), b.redactJSON)
	})
	stored, ticks := stretch.Store(base, maxHistorySize)
	switch {
	case len(ticks) == 0:
		b.absent(held.Entry, cmp.Or(b.text(h.Cut), "no state of these ticks was kept"))
		return
	case !a.add(file{held.Entry, stored}):
		b.absent(held.Entry, "the other entries leave no room for it")
		return
	case len(ticks) < stretch.Wanted:
		b.absent(held.Entry, fmt.Sprintf("%d of %d ticks are left out: they were not valid, or beyond the limits of %d MiB of JSON and %d MiB of changes",
			stretch.Wanted-len(ticks), stretch.Wanted, timeline.MaxText>>20, maxHistorySize>>20))
	}
	if h.Cut != "" {
		b.absent(held.Entry, b.text(h.Cut))
	}
	held.Ticks, held.From, held.To = len(ticks), ticks[0], ticks[len(ticks)-1]
	b.report.History = append(b.report.History, held)
}
