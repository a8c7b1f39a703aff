package wsr

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/patch"
	compact "github.com/wsxd/wsxd/internal/record"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/states"
)

var writeStatesFixture = flag.String("write-states-fixture", "", "save a match with every state there")

// stateAt is a record on even ticks and JSON on odd ones. Its owner changes by a letter, which is all that a patch would hold.
func stateAt(tick uint32, padding int) (text states.Text, detail string) {
	owner, pad := []string{"alicx", "alice"}[tick/2%2], strings.Repeat("-", padding)
	detail = fmt.Sprintf(`{"owner":%q,"pad":%q,"n":%d}`, owner, pad, tick)
	if tick%2 == 1 {
		return states.TextOf([]byte(detail), []byte(`{"path":"/home/carol/x"}`)), detail
	}
	out := append(compact.Append(nil, compact.String, "owner", 5), owner...)
	out = append(compact.Append(out, compact.String, "pad", uint64(padding)), pad...)
	out = compact.Append(compact.Append(out, compact.Uint, "n", uint64(tick)), compact.Watch, "", 0)
	return states.Text{Record: true, Bytes: append(append(compact.Append(out, compact.String, "host", 8), "10.1.2.3"...), byte(compact.End))}, detail
}

func recordStates(t testing.TB, ticks uint32, padding int) []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file, Header{Wsxd: "1"}, 0)
	must(t, err)
	var encoder Encoder
	for tick := range ticks {
		text, _ := stateAt(tick, padding)
		must(t, w.State(tick, text, []byte(`[{"site":"/home/carol/a.c"}]`)))
		if encoder.Add(&Tick{Tick: tick}, nil); tick%10 == 9 {
			must(t, w.Batch(encoder.Take()))
			must(t, w.FlushStates())
		}
	}
	must(t, w.Finish(Marks{}, EndMatch))
	return file.Bytes()
}

func wantStates(t *testing.T, file []byte, padding int, ticks ...uint32) {
	t.Helper()
	details, err := Details(bytes.NewReader(file), ticks...)
	must(t, err)
	for _, tick := range ticks {
		if _, want := stateAt(tick, padding); string(details[tick].State) != want || !bytes.Contains(details[tick].Trace, []byte("a.c")) {
			t.Errorf("tick %d: %.100s, %s", tick, details[tick].State, details[tick].Trace)
		}
	}
}

func TestStatesFixture(t *testing.T) {
	if *writeStatesFixture != "" {
		must(t, os.WriteFile(*writeStatesFixture, recordStates(t, 30, 40), 0o644))
	}
	file, err := os.ReadFile("testdata/states1.wsr")
	must(t, err)
	wantStates(t, file, 40, 0, 1, 10, 29)
	if sum := summarize(t, file); !sum.Complete || sum.States != 30 || sum.Ticks != 30 {
		t.Errorf("%+v", sum)
	}
}

func TestStatesAreFoundAcrossRunsAndUpToACut(t *testing.T) {
	file := recordStates(t, 2500, 40)
	wantStates(t, file, 40, 0, longestRun-1, longestRun, 2499)
	moment, err := Lookup(bytes.NewReader(file[:len(file)/2]), 0)
	must(t, err)
	if n := len(moment.DetailTicks); n < longestRun {
		t.Fatalf("%d states are left", n)
	}
	wantStates(t, file[:len(file)/2], 40, moment.DetailTicks[len(moment.DetailTicks)-1])
}

func TestARunUpLosesItsEarliestTicks(t *testing.T) {
	file := recordStates(t, 1100, 900)
	for maxBytes, want := range map[int]int{1 << 20: 51, 10_000: 10, 1: 1} {
		moments, err := RunUp(bytes.NewReader(file), 1000, 1050, maxBytes)
		if err != nil || len(moments) != want {
			t.Fatalf("%d ticks in %d bytes, %v", len(moments), maxBytes, err)
		}
		for i, m := range moments {
			if _, detail := stateAt(uint32(1051-want+i), 900); string(m.Detail) != detail || m.Watch == nil || m.Trace == nil {
				t.Errorf("tick %d: %.40s, %s, %s", m.Tick, m.Detail, m.Watch, m.Trace)
			}
		}
	}
}

func TestALookupListsOnlyTheNextStates(t *testing.T) {
	moment, err := Lookup(bytes.NewReader(recordStates(t, maxListed+20, 1)), 10)
	must(t, err)
	if ticks := moment.DetailTicks; len(ticks) != maxListed || ticks[0] != 10 {
		t.Errorf("%d ticks, from %d", len(ticks), ticks[0])
	}
}

func TestARedactedCopyHasNoNameInAnyStateOrPatch(t *testing.T) {
	var copied bytes.Buffer
	result, err := Redact(&copied, bytes.NewReader(recordStates(t, 30, 40)), redact.New(redact.Identities{Players: []string{"alice"}}), 0)
	if err != nil || result.Absent(0) != "" {
		t.Fatal(result, err)
	}
	s, err := newScanner(&copied)
	must(t, err)
	var reader stateReader
	count := 0
	for s.next() {
		seen, _ := s.payload()
		if seen = bytes.Clone(seen); s.tag == tagStates {
			s.eachState(func(stored *storedState) error {
				reader.take(stored)
				text, err := reader.rebuild(stored)
				if detail, watch, _ := text.JSON(); bytes.HasSuffix(detail, fmt.Appendf(nil, `"n":%d}`, stored.tick)) && watch != nil && stored.trace != nil {
					count++
				}
				seen = append(seen, text.Bytes...)
				return err
			})
		}
		for _, planted := range []string{"alice", "carol", "10.1.2.3"} {
			if bytes.Contains(seen, []byte(planted)) {
				t.Errorf("%s holds %s", s.tag, planted)
			}
		}
	}
	if count != 30 {
		t.Errorf("%d states are whole", count)
	}
}

func TestAnExcerptKeepsEveryTickAndTheStatesNearOne(t *testing.T) {
	const padding = excerptAfter/8 - 1000
	var excerpt bytes.Buffer
	must(t, Excerpt(&excerpt, bytes.NewReader(recordStates(t, 60, padding)), 40, 0))
	wantStates(t, excerpt.Bytes(), padding, 8, 40, 48)
	if sum := summarize(t, excerpt.Bytes()); !sum.Complete || sum.Ticks != 60 || sum.States != 41 || !sum.Marks.StatesMissing || sum.Ending != EndMatch {
		t.Errorf("%+v", sum)
	}
}

func TestStatesLeaveHalfOfTheFileToTheTicks(t *testing.T) {
	var file bytes.Buffer
	w, err := NewWriter(&file, Header{Wsxd: "1"}, 64<<10)
	must(t, err)
	var encoder Encoder
	for tick := range uint32(200) {
		encoder.Add(&Tick{Tick: tick}, nil)
		must(t, w.Batch(encoder.Take()))
		must(t, w.State(tick, states.TextOf(fmt.Append(nil, rand.New(rand.NewPCG(uint64(tick), 0)).Perm(200)), nil), nil))
		must(t, w.FlushStates())
	}
	must(t, w.Finish(Marks{}, EndMatch))
	if sum := summarize(t, file.Bytes()); !sum.Complete || sum.Ticks != 200 || sum.States == 0 || sum.States == 200 || sum.Marks != (Marks{StatesMissing: true}) {
		t.Errorf("%+v", sum)
	}
}

func FuzzStates(f *testing.F) {
	change := patch.Make(nil, nil, []byte("[1]"))
	f.Add(le.AppendUint32(appendInput([]byte{statesVersion, flagStartsRun | flagHasDetail}, Input{9, change}), 0))
	start := recordStates(f, 10, 4)
	start = start[:bytes.Index(start, []byte(tagEnding))]
	f.Fuzz(func(t *testing.T, payload []byte) {
		file := append(appendChunkHeader(bytes.Clone(start), tagStates, 0, len(payload), payload), payload...)
		summarize(t, file)
		_, err := Details(bytes.NewReader(file), 9, 10)
		must(t, err)
		_, err = RunUp(bytes.NewReader(file), 5, 10, 1<<20)
		must(t, err)
		wantStates(t, file, 4, 9)
		must(t, Excerpt(io.Discard, bytes.NewReader(file), 9, 0))
		_, err = Redact(io.Discard, bytes.NewReader(file), redact.New(redact.Identities{}), 0)
		must(t, err)
	})
}
