package wsr

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

var writeFixture = flag.String("write-fixture", "", "save the test match there, as the fixture of a new format")

type entry struct {
	Tick  Tick
	Input string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testMatch has gaps, ticks without input, and contributors that change, rest and return to 0.
func testMatch(first uint32, n int) (entries []entry) {
	for i, tick := uint64(0), first; len(entries) < n; i, tick = i+1, tick+1 {
		if i%7 == 5 {
			continue
		}
		e := entry{Tick: Tick{Tick: tick, State: model.State{Engine: i * 0x9e3779b97f4a7c15, Mods: ^i, Components: [6]uint64{i, 2, 3, 4, 5, i * i}, Contributors: []uint64{i / 4, i % 2 * 9}}}}
		if i%3 != 0 {
			e.Input = fmt.Sprintf(`{"by":"alice","move":%d}`, i)
		}
		entries = append(entries, e)
	}
	return entries
}

func record(t testing.TB, entries []entry, batch int) []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file, Header{
		HashVersion: 3, Build: "1.2.3.4", StartUnix: 1700000000, TickMs: 20, Wsxd: "0.1.0", Game: "pong", Match: "m-76561198000000001", Player: "al",
		Components: []string{"ball"}, Contributors: []model.Contributor{{Name: "alice.mod", Version: 1, Every: 0}, {Name: "full", Version: 2, Every: 2}},
		Env: map[string]string{"os": "linux", "env.cwd": "/home/carol/game", "env.password": "hunter2"},
	}, 0)
	must(t, err)
	must(t, w.Setup([]byte(`{"host":"10.1.2.3","max_hp":9}`)))
	var encoder Encoder
	for part := range slices.Chunk(entries, batch) {
		for _, e := range part {
			encoder.Add(&e.Tick, []byte(e.Input))
		}
		must(t, w.Batch(encoder.Take()))
	}
	must(t, w.Detail(Detail{entries[3].Tick.Tick, []byte(`{"owner":"alice","x":0.5}`), []byte(`[{"site":"/home/carol/a.c:1"}]`)}))
	must(t, w.Divergence(Divergence{Source: "peer", Window: model.Window{Tick: 4}, Peers: []string{"bo"}, Contrib: "alice.mod"}))
	must(t, w.Check(model.Check{Tick: 5, Reasons: []model.Reason{{Code: "crc", Text: "alice differs"}}}))
	must(t, w.Check(model.Check{Tick: 6, OK: true}))
	must(t, w.Finish(Marks{}, EndCrash))
	return file.Bytes()
}

// read returns the ticks with their inputs, and with their contributors if asked.
func read(file []byte, contributors bool) (entries []entry, problem string, err error) {
	parts := Inputs
	if contributors {
		parts |= ContributorHashes
	}
	c, err := NewCursor(bytes.NewReader(file), parts)
	if err != nil {
		return nil, "", err
	}
	for c.Next() {
		e := entry{c.Tick, string(c.Input)}
		e.Tick.Contributors = slices.Clone(e.Tick.Contributors)
		entries = append(entries, e)
	}
	return entries, c.Problem(), nil
}

func summarize(t testing.TB, file []byte) *Summary {
	sum, err := Summarize(bytes.NewReader(file))
	must(t, err)
	return sum
}

func TestRoundTrip(t *testing.T) {
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		want := testMatch([]uint32{0, 1000, math.MaxUint32 - 22}[seed%3], 20)
		got, problem, err := read(record(t, want, 1+rng.IntN(25)), true)
		if err != nil || problem != "" || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: %q, %v\n got %v\nwant %v", seed, problem, err, got, want)
		}
	}
}

// Users keep recordings as regression tests, so this file must open for good.
func TestFormat1Fixture(t *testing.T) {
	want := testMatch(1, 20)
	if *writeFixture != "" {
		must(t, os.WriteFile(*writeFixture, record(t, want, 8), 0o644))
	}
	file, err := os.ReadFile("testdata/format1.wsr")
	must(t, err)
	if got, _, err := read(file, true); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("ticks: %v, %v", got, err)
	}
	sum := summarize(t, file)
	got := fmt.Sprintf("%v %s %d %d..%d -%d %d %v %s %v %d %s", sum.Complete, sum.Ending, sum.Ticks, sum.FirstTick, sum.LastTick, sum.MissingTicks(),
		sum.Inputs, sum.DetailTicks, sum.Divergences[0].Peers, sum.ChecksFailed, sum.ChecksPassed, sum.Setup)
	if want := `true crash 20 1..23 -3 13 [4] [bo] [{5 false [{crc alice differs}]}] 1 {"host":"10.1.2.3","max_hp":9}`; got != want {
		t.Errorf("summary:\n got %s\nwant %s", got, want)
	}
	details, err := Details(bytes.NewReader(file), 4, 5)
	if err != nil || len(details) != 1 || string(details[4].State) != `{"owner":"alice","x":0.5}` || !bytes.Contains(details[4].Trace, []byte("a.c:1")) {
		t.Errorf("details: %v, %v", details, err)
	}
	if m, _ := Lookup(bytes.NewReader(file), 9); len(m.Inputs) != 5 || m.Inputs[4].Tick != 9 {
		t.Errorf("inputs up to tick 9: %v", m.Inputs)
	}
}

func TestMelangeSamples(t *testing.T) {
	whole := testenv.Data(t, "wsx1/sample-complete.wsr")
	sum := summarize(t, whole)
	if !sum.Complete || sum.Ticks != 597 || sum.FirstTick != 1 || sum.LastTick != 600 || sum.Ending != EndMatch || sum.Header.Build != "1077" || !sum.HasForeignInputs() {
		t.Errorf("complete: %+v", sum)
	}
	entries, _, _ := read(whole, false)
	if first := entries[0].Tick; first.Engine != 0xb5120a449fa8162b || entries[548].Tick.Tick != 549 || entries[549].Tick.Tick != 553 {
		t.Errorf("ticks: %+v, gap at %d", first, entries[548].Tick.Tick)
	}
	if all, _, _ := read(whole, true); !slices.Equal(all[48].Tick.Contributors, []uint64{0x315446a086a23133, 0x3a7da0d876808246}) {
		t.Errorf("contributors: %x", all[48].Tick.Contributors)
	}
	const beforeFirstCTRB = 13857
	if all, _, _ := read(whole[:beforeFirstCTRB], true); all[48].Tick.Contributors != nil {
		t.Errorf("contributors that were cut off read as %x", all[48].Tick.Contributors)
	}
	if sum := summarize(t, testenv.Data(t, "wsx1/sample-truncated.wsr")); sum.Complete || sum.Ticks != 500 {
		t.Errorf("truncated: %+v", sum)
	}

	var copied bytes.Buffer
	result, err := Redact(&copied, bytes.NewReader(whole), redact.New(redact.Identities{}), 0)
	if again, problem, _ := read(copied.Bytes(), false); err != nil || problem != "" || !reflect.DeepEqual(again, entries) || !slices.Equal(result.LeftOut, []string{"DETL", "INPT"}) {
		t.Errorf("redacted: %+v, %q, %v", result, problem, err)
	}
}

func TestDamageNeverYieldsAWrongTick(t *testing.T) {
	want := testMatch(1, 9)
	file := record(t, want, 3)
	lengths := map[int]bool{}
	check := func(what string, damaged []byte) {
		got, _, err := read(damaged, true)
		if err != nil {
			return
		}
		for i := range got {
			if got[i].Tick.Contributors == nil { // reported as unknown
				got[i].Tick.Contributors = want[i].Tick.Contributors
			}
		}
		if lengths[len(got)] = true; len(got) > 0 && !reflect.DeepEqual(got, want[:len(got)]) {
			t.Fatalf("%s: %v", what, got)
		}
		if summarize(t, damaged).Complete {
			t.Fatalf("%s went unnoticed", what)
		}
	}
	for i := range file {
		check(fmt.Sprint("a cut at byte ", i), file[:i])
		for _, bits := range []byte{0x01, 0xff} {
			flipped := bytes.Clone(file)
			flipped[i] ^= bits
			check(fmt.Sprintf("flipping %#x of byte %d", bits, i), flipped)
		}
	}
	if len(lengths) != 4 {
		t.Errorf("want results of 0, 3, 6 and 9 ticks, got %v", lengths)
	}
}

func TestLaterChunksAreSkippedAndLaterFormatsRefused(t *testing.T) {
	var file bytes.Buffer
	w, err := NewWriter(&file, Header{}, 0)
	must(t, err)
	must(t, w.write("WXYZ", tickRange{}, []byte("new")))
	must(t, w.Finish(Marks{}, ""))
	if sum := summarize(t, file.Bytes()); !sum.Complete || sum.Chunks[1].Tag != "WXYZ" {
		t.Errorf("%+v", sum)
	}
	head := []byte(`{"format":2}`)
	later := append(appendChunkHeader([]byte(Magic), tagHeader, 0, len(head), head), head...)
	if _, err := Summarize(bytes.NewReader(later)); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("format 2: %v", err)
	}
}

func unpacked(t *testing.T, file []byte) string {
	s, err := newScanner(bytes.NewReader(file))
	must(t, err)
	var all []byte
	for more := true; more; more = s.next() {
		payload, _ := s.payload()
		all = append(all, payload...)
	}
	return string(all)
}

func TestRedact(t *testing.T) {
	file := record(t, testMatch(1, 20), 8)
	const intoTheIndex = 40
	var out bytes.Buffer
	r := redact.New(redact.Identities{Users: []string{"max", "crash", "format", "site"}, Players: []string{"alice"}, Keep: []string{"1.2.3.4"}})
	result, err := Redact(&out, bytes.NewReader(file[:len(file)-intoTheIndex]), r, 0)
	if err != nil || !result.Setup || !result.Inputs || result.Absent(23) != "" {
		t.Fatalf("%+v, %v", result, err)
	}
	before, after := unpacked(t, file), unpacked(t, out.Bytes())
	for _, identity := range []string{"alice", "carol", "76561198", "10.1.2.3", `"al"`, `"bo"`, "hunter2"} {
		if !strings.Contains(before, identity) || strings.Contains(after, identity) {
			t.Errorf("%s was not there, or still is", identity)
		}
	}
	for _, evidence := range []string{"1.2.3.4", "max_hp", `"site"`, `"move":22`} {
		if !strings.Contains(after, evidence) {
			t.Errorf("%s is gone", evidence)
		}
	}
	sum := summarize(t, out.Bytes())
	if m := sum.Marks; !sum.Complete || sum.Ticks != 20 || sum.Ending != EndCrash || !sum.Header.Redacted || !m.SetupRedacted || *m.InputsRedactedFrom != 2 || !m.SourceDamaged {
		t.Errorf("%+v", sum)
	}
}

func TestRedactKeepsTheStartWithinTheLimit(t *testing.T) {
	file := record(t, testMatch(1, 2000), 100)
	whole, _, _ := read(file, false)
	for limit := int64(2000); limit < int64(len(file)); limit += 1777 {
		var out bytes.Buffer
		result, err := Redact(&out, bytes.NewReader(file), redact.New(redact.Identities{}), limit)
		must(t, err)
		got, problem, _ := read(out.Bytes(), false)
		if int64(out.Len()) > limit || problem != "" || !result.Cut || result.Inputs || !summarize(t, out.Bytes()).Marks.Cut {
			t.Fatalf("limit %d: %d bytes, %+v, %q", limit, out.Len(), result, problem)
		}
		if len(got) > 0 && (!reflect.DeepEqual(got, whole[:len(got)]) || result.LastTick != got[len(got)-1].Tick.Tick) {
			t.Fatalf("limit %d: not the start", limit)
		}
	}
}

// The fuzzer cannot forge checksums, so it also gets to fill a well-formed chunk.
func FuzzRead(f *testing.F) {
	start := record(f, testMatch(1, 5), 5)
	f.Add(start, uint8(0))
	f.Add([]byte("\x09\x00\x00\x00\x02\x00\x00\x00{}"), uint8(1))
	start = start[:bytes.Index(start, []byte(tagDetail))]
	f.Fuzz(func(t *testing.T, data []byte, tag uint8) {
		wrapped := append(appendChunkHeader(bytes.Clone(start), knownTags[int(tag)%len(knownTags)], 0, len(data), data), data...)
		for _, file := range [][]byte{data, wrapped} {
			entries, _, err := read(file, true)
			if err != nil {
				continue
			}
			for i := 1; i < len(entries); i++ {
				if entries[i].Tick.Tick <= entries[i-1].Tick.Tick {
					t.Fatal("ticks do not rise")
				}
			}
			summarize(t, file)
			_, err = Lookup(bytes.NewReader(file), 9)
			must(t, err)
			_, err = Redact(io.Discard, bytes.NewReader(file), redact.New(redact.Identities{}), 0)
			must(t, err)
		}
	})
}

func TestAnUnfinishedFileSaysThatItWasCut(t *testing.T) {
	var file bytes.Buffer
	w, err := NewWriter(&file, Header{Wsxd: "1"}, 4096)
	var encoder Encoder
	for tick := uint32(1); err == nil; tick++ {
		encoder.Add(&Tick{Tick: tick}, nil)
		err = w.Batch(encoder.Take())
	}
	copied, _ := Redact(io.Discard, bytes.NewReader(file.Bytes()), redact.New(redact.Identities{}), 0)
	if !errors.Is(err, ErrFull) || !summarize(t, file.Bytes()).Marks.Cut || !strings.Contains(copied.Absent(0), "size limit") {
		t.Errorf("%v; absent: %q", err, copied.Absent(0))
	}
	if must(t, w.Finish(Marks{Cut: true}, EndReplaced)); file.Len() > 4096 {
		t.Errorf("%d bytes", file.Len())
	}
}
