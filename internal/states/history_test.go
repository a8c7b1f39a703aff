package states

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/patch"
	"github.com/wsxd/wsxd/internal/record"
	"github.com/wsxd/wsxd/internal/testutil/crowd"
)

// noise is a detail that has nothing in common with another tick's.
func noise(tick uint32, size int) []byte {
	data := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{byte(tick), byte(tick >> 8)}).Read(data)
	return fmt.Appendf(nil, `"%x"`, data)
}

func addNoise(h *History, serial int, from, to uint32) {
	for tick := from; tick <= to; tick++ {
		h.Add(Key{serial, tick}, Sent{State: Whole(noise(tick, 800), nil), Input: []byte("1")})
	}
}

func wantKept(t *testing.T, h *History, serial int, reasons map[uint32]string) {
	t.Helper()
	for tick, want := range reasons {
		got := h.Span(serial, 0, math.MaxUint32).At(tick)
		if want == "" && !bytes.Equal(got.Detail, noise(tick, 800)) || want != "" && got.Detail != nil || !strings.Contains(got.NoDetail, want) {
			t.Errorf("tick %d has %d bytes and the reason %q, want the reason %q", tick, len(got.Detail), got.NoDetail, want)
		}
	}
	if h.Bytes() > h.limit {
		t.Errorf("%d bytes are kept", h.Bytes())
	}
}

const aged, crowded = "had left the history", "waited to be compared"

func TestUncomparedTicksGoLastAndTheOldestOfThemStay(t *testing.T) {
	h := NewHistory(128 << 10) // for about a hundred
	h.Hold(1, 300, true)
	addNoise(h, 1, 1, 380)
	wantKept(t, h, 1, map[uint32]string{1: aged, 300: "", 340: "", 380: "", 381: "sent no detail"})
	addNoise(h, 1, 381, 2000)
	wantKept(t, h, 1, map[uint32]string{299: aged, 300: "", 350: "", 1000: crowded, 1990: "", 2000: ""})
	if steps := h.Steps(Key{1, 300}, 1<<20); len(steps) != LeadingSteps || steps[LeadingSteps-1].Tick != 300 {
		t.Errorf("%d steps lead up to the held tick", len(steps))
	}
	if h.MakeRoom(64 << 10) {
		t.Error("held ticks made room")
	}
	h.Hold(1, 2000, true)
	addNoise(h, 1, 2001, 2070)
	wantKept(t, h, 1, map[uint32]string{300: aged, 2000: "", 2035: "", 2070: ""})
}

func TestTheTicksAroundAMismatchStayWhileTheMatchGoesOn(t *testing.T) {
	h := NewHistory(1 << 20)
	addNoise(h, 1, 1, 1000)
	h.HoldAround(Key{1, 900})
	addNoise(h, 1, 1001, 4000)
	addNoise(h, 2, 1, 1000)
	wantKept(t, h, 1, map[uint32]string{500: aged, 700: "", 900: "", 900 + aftermath: "", 901 + aftermath: aged})
	h.Relax(1)
	addNoise(h, 2, 1001, 1200)
	wantKept(t, h, 1, map[uint32]string{900: aged})
	h.Forget(1)
	wantKept(t, h, 2, map[uint32]string{1200: ""})
	if h.Forget(2); h.Bytes() != 0 {
		t.Errorf("%d bytes are left", h.Bytes())
	}
}

func TestUncomparedTicksOutlastThoseAroundAMismatch(t *testing.T) {
	h := NewHistory(512 << 10) // for about four hundred
	addNoise(h, 1, 1, 400)
	h.HoldAround(Key{1, 300})
	addNoise(h, 1, 401, 600)
	h.Hold(2, 1, true)
	addNoise(h, 2, 1, 250)
	wantKept(t, h, 1, map[uint32]string{250: "", 300: "", 310: "", 500: aged})
	addNoise(h, 2, 251, 380)
	wantKept(t, h, 1, map[uint32]string{210: aged, 300: "", 310: aged})
	if kept := len(h.Span(2, 0, math.MaxUint32).Ticks()); kept != 380 {
		t.Errorf("%d uncompared ticks are kept", kept)
	}
}

func TestStepsReachFurtherBackThanLargeStates(t *testing.T) {
	h := NewHistory(100 << 10)
	for tick := range uint32(200) {
		h.Add(Key{1, tick}, Sent{State: Whole(noise(tick, 20<<10), nil), Trace: []byte("[]")})
	}
	if kept, full := h.Reach(1); kept > 4 || !full || len(h.Steps(Key{1, 199}, 1<<20)) != LeadingSteps {
		t.Errorf("%d states, %d steps", kept, len(h.Steps(Key{1, 199}, 1<<20)))
	}
}

func TestALateStateCompletesItsTickAndLeavesSpansAlone(t *testing.T) {
	h := NewHistory(1 << 20)
	watchOnly, err := new(Stream).Patch(patch.Make(nil, nil, append(record.Append(record.Append(nil, record.Watch, "", 0), record.Int, "w", 1), byte(record.End))))
	if err != nil {
		t.Fatal(err)
	}
	h.Add(Key{1, 5}, Sent{State: watchOnly, Input: []byte("0")})
	h.Add(Key{1, 6}, Sent{NoDetail: "not JSON"})
	before := h.Span(1, 0, 9)
	h.Add(Key{1, 5}, Sent{State: Whole([]byte("5"), nil), Trace: []byte("[]")})
	h.Add(Key{1, 5}, Sent{State: Whole([]byte("55"), nil)})
	h.Add(Key{1, 4}, Sent{State: Whole([]byte("4"), []byte("44"))})
	for want, span := range map[string]Span{
		`5::{"w":1}::0:the game sent no detail for this tick 6:::::` + refused + "not JSON ": before,
		`4:4:44::: 5:5:{"w":1}:[]:0: 6:::::` + refused + "not JSON ":                         h.Span(1, 0, 9),
	} {
		got := ""
		for m := range span.Between(0, math.MaxUint32) {
			got += fmt.Sprintf("%d:%s:%s:%s:%s:%s ", m.Tick, m.Detail, m.Watch, m.Trace, m.Input, m.NoDetail)
		}
		if got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestJSONIsKeptAsChangesAgainOnceItSettles(t *testing.T) {
	var stream Stream
	for _, changing := range []int{1, 500, 1} {
		for tick := range changing {
			stream.JSON(noise(uint32(tick+1), 4000), nil)
		}
		whole := 0
		for range 2 * longestRest {
			if stream.JSON(noise(0, 4000), nil).Weight() > 4000 {
				whole++
			}
		}
		if whole > min(2*changing, longestRest) {
			t.Errorf("after %d texts of noise, %d were kept whole", changing, whole)
		}
	}
}

func heapInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// fill plays a crowd until the history has been full for a while, and returns the ticks that it reaches back.
func fill(tb testing.TB, h *History, entities, movingEvery int, asJSON bool) (reach int) {
	var stream Stream
	var base, next, change []byte
	c := crowd.New(entities, movingEvery)
	for tick, extra := uint32(0), 0; extra < 3*longestRun; tick++ {
		c.Step()
		next = c.Record(next[:0])
		var state *State
		var err error
		if asJSON {
			var detail []byte
			detail, _, err = record.JSON(next)
			state = stream.JSON(detail, nil)
		} else {
			change = patch.Make(change[:0], base, next)
			state, err = stream.Patch(change)
		}
		if err != nil {
			tb.Fatal(err)
		}
		base, next = next, base
		h.Add(Key{1, tick}, Sent{State: state, Input: []byte("[0,1]")})
		if kept, full := h.Reach(1); full {
			if extra++; reach == 0 || kept < reach {
				reach = kept
			}
		}
	}
	return reach
}

func TestTheLimitIsThatOfTheHeap(t *testing.T) {
	const limit = 2 << 20
	for _, entities := range []int{1, 40} {
		before, h := heapInUse(), NewHistory(limit)
		reach := fill(t, h, entities, 10, false)
		if used := heapInUse() - before; used > limit*11/10 || reach < 3000 {
			t.Errorf("%d entities: %d ticks take %d bytes", entities, reach, used)
		}
		runtime.KeepAlive(h)
	}
}

// BenchmarkReach reports how many ticks 64 MiB hold at the least, and how many they would as whole JSON.
func BenchmarkReach(b *testing.B) {
	for _, load := range []struct {
		name                  string
		entities, movingEvery int
		asJSON                bool
	}{{"tenth", 400, 10, false}, {"tenth-as-json", 400, 10, true}, {"everything", 400, crowd.Everything, false}, {"tenth-x10", 4000, 10, false}} {
		b.Run(load.name, func(b *testing.B) {
			const limit = 64 << 20
			for b.Loop() {
				before, h := heapInUse(), NewHistory(limit)
				b.ReportMetric(float64(fill(b, h, load.entities, load.movingEvery, load.asJSON)), "ticks")
				b.ReportMetric(float64(heapInUse()-before)/(1<<20), "heap-MiB")
				span := h.Span(1, 0, math.MaxUint32)
				b.ReportMetric(float64(limit/len(span.At(span.Ticks()[0]).Detail)), "ticks-as-whole-JSON")
				runtime.KeepAlive(h)
			}
		})
	}
}
