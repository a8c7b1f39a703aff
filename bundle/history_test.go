package bundle

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/timeline"
)

// unpacked rebuilds a history, or returns nil if the report lists none of that name.
func (w written) unpacked(t *testing.T, entry string) (moments timeline.List) {
	for _, history := range w.History {
		if history.Entry != entry {
			continue
		}
		for m, err := range timeline.Open(entry, history.Base, read(t, w.zip).ReadEntry) {
			must(t, err)
			moments = append(moments, m)
		}
	}
	return moments
}

func historyOf(last uint32, detail func(tick uint32) string) *timeline.History {
	var kept timeline.List
	for tick := range last + 1 {
		kept = append(kept, model.Moment{Tick: tick, Detail: []byte(detail(tick))})
	}
	return &timeline.History{Kept: kept}
}

func TestHistoriesRunFromTheRunUpToTheAftermathWithTheBundlesOwnTokens(t *testing.T) {
	e := between(`{"by":"TesterA","t":130}`, `{"by":"TesterA","t":-130}`).seenBy(0)
	search := &model.Search{First: new(uint32(125)), LastEqual: new(uint32(124)), Proven: true, Compared: 126}
	e.Local.History = historyOf(200, func(tick uint32) string { return fmt.Sprintf(`{"by":"TesterA","t":%d}`, tick) })
	e.Members[0].History = historyOf(132, func(tick uint32) string { return fmt.Sprintf(`{"by":"TesterA","t":-%d}`, tick) })
	e.Members[0].History.Search, e.Members[0].History.Cut = search, "TesterB left"
	w := write(t, e)
	want := []analysis.History{
		{Entry: "history-local.wsh", Base: EntryDetailLocal, Ticks: 136, From: 5, To: 140},
		{Entry: "history-peer.wsh", Base: EntryDetailPeer, Ticks: 128, From: 5, To: 132, Search: search},
	}
	for i, history := range want {
		if w.History[i] != history || string(w.unpacked(t, history.Entry).At(130).Detail) != w.entries[history.Base] {
			t.Errorf("got %+v, and %s", w.History[i], w.unpacked(t, history.Entry).At(130).Detail)
		}
	}
	contains(t, w.entries[EntryDetailPeer]+w.absent("history-peer.wsh")+w.absent("history-local.wsh"), `"by":"hash:`, " left", "NOT Tester", "NOT limit")
}

func TestAHistoryBeyondItsSizeKeepsWhatMattersAndSaysSo(t *testing.T) {
	e, random := between("", "2").seenBy(0), rand.New(rand.NewPCG(1, 1))
	e.Local.History = historyOf(140, func(uint32) string { return `"` + noise(random, maxHistorySize/100) + `"` })
	e.Members[0].History = &timeline.History{Kept: timeline.List{}, Search: &model.Search{First: new(uint32(10))}}
	w := write(t, e)
	kept := w.unpacked(t, "history-local.wsh")
	for _, tick := range []uint32{9, 10, 11, 129, 130, 131} {
		if kept.At(tick).Detail == nil {
			t.Errorf("tick %d is missing from %v", tick, kept.Ticks())
		}
	}
	if size := len(w.entries["history-local.wsh"]); size > maxHistorySize || !strings.HasPrefix(w.absent("history-local.wsh"), fmt.Sprint(141-len(kept), " of 141 ticks are left out")) {
		t.Errorf("%d bytes; absent: %v", size, w.Absent)
	}
	contains(t, w.absent("history-local.wsh"), "4 MiB of changes", "NOT JSON")
	contains(t, w.absent("history-peer.wsh"), "no state of these ticks was kept")
}
