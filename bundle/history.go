package bundle

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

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

// history is one side's redacted stretch of ticks. It is gathered when first needed.
type history struct {
	*timeline.History
	side    *analysis.Side
	stretch func() timeline.Stretch
}

// admitHistories gives each redacted side its past.
func (b *builder) admitHistories() {
	if b.Local.History == nil {
		return // the caller keeps no history at all
	}
	first := b.Tick
	for _, index := range b.states {
		first = min(first, b.firstDiffering(b.Members[index].History))
	}
	b.admitHistory(b.Local.History, &b.redacted.Ours, first)
	for n, index := range b.states {
		side := &b.redacted.Theirs
		if n > 0 {
			side = &b.redacted.Further[n-1]
		}
		b.admitHistory(b.Members[index].History, side, b.firstDiffering(b.Members[index].History))
	}
}

func (b *builder) firstDiffering(h *timeline.History) uint32 {
	if h == nil || h.Search == nil || h.Search.First == nil {
		return b.Tick
	}
	return *h.Search.First
}

func (b *builder) admitHistory(h *timeline.History, side *analysis.Side, first uint32) {
	stretch := sync.OnceValue(func() timeline.Stretch {
		return timeline.Gather(h.Kept.Ticks(), first, b.Tick, func(tick model.Tick) model.Moment {
			return timeline.Redacted(h.Kept.At(tick), b.redactJSON)
		})
	})
	if b.histories = append(b.histories, history{h, side, stretch}); h != nil {
		side.Past = &analysis.Past{Search: h.Search, Moments: func() []model.Moment { return stretch().Moments() }}
	}
}

// addHistories follows the states, since each history starts from the entry with its side's state.
func (b *builder) addHistories(a *archive) {
	for i, h := range b.histories {
		if h.History == nil {
			b.absent(historyEntry(h.side.Entry), "none was supplied")
			continue
		}
		b.addHistory(a, h.History, h.side, h.stretch())
		b.histories[i], h.side.Past = history{}, nil // frees its states
	}
}

func (b *builder) addHistory(a *archive, h *timeline.History, side *analysis.Side, stretch timeline.Stretch) {
	held := analysis.History{Entry: historyEntry(side.Entry), Search: h.Search}
	var base []byte
	if a.has(side.Entry) {
		held.Base, base = side.Entry, side.Detail
	}
	stored, ticks := stretch.Store(base, maxHistorySize)
	switch {
	case len(ticks) == 0:
		b.absent(held.Entry, cmp.Or(b.text(h.Cut), "no state of these ticks was kept"))
		return
	case !a.add(file{held.Entry, stored}):
		b.absent(held.Entry, "the other entries leave no room for it")
		return
	case len(ticks) < stretch.Wanted:
		b.absent(held.Entry, fmt.Sprintf("%d of %d ticks are left out: %s", stretch.Wanted-len(ticks), stretch.Wanted, stretch.WhyFewer(len(ticks), maxHistorySize)))
	}
	if h.Cut != "" {
		b.absent(held.Entry, b.text(h.Cut))
	}
	held.Ticks, held.From, held.To = len(ticks), ticks[0], ticks[len(ticks)-1]
	b.report.History = append(b.report.History, held)
}
