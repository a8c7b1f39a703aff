package bundle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

func complete(t testing.TB) Evidence {
	d := between(`{"worms":[{"energy":100}],"local":{"fps":60}}`, `{"worms":[{"energy":1}],"local":{"fps":30}}`)
	d.agreed = `{"worms":[{"energy":100}]}`
	d.machines = append(d.machines, machine{detail: `{"worms":[{"energy":2}]}`}, d.machines[0])
	e := d.seenBy(0)
	e.Suspect = SuspectThem
	e.ModList = []byte(`[{"name":"camera","version":"2.0.0.1"}]`)
	e.Contributors = []Contributor{{Name: "camera", Version: 1}}
	e.Checks = []Check{{Tick: 100, OK: true}, {Tick: 150, Reasons: []Reason{{Code: "crc", Text: "worm table"}, {Code: "rng", Text: "seed"}}}}
	e.Logs = []Log{{"game.log", []byte("turn 3\n")}, {"session.jsonl", []byte(`{"level":"info","msg":"began"}` + "\n")}, {`C:\logs\Player.log`, []byte("x")}}
	e.Recording = recording(t, wsr.Header{Game: "skirmish"}, `{"seed":1}`, slices.Repeat([]string{`{"p":[1,2]}`}, int(e.Tick))...)
	e.Members[0].Link = &Link{Up: true, RTTMs: new(50.0)}
	return e
}

func TestBundleHoldsEveryEntryAndKey(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "bundles")
	path, _, err := Write(dir, complete(t))
	must(t, err)
	if got := filesIn(t, dir); !slices.Equal(got, []string{"desync-20260304-050607-p42-m1-t130.zip"}) {
		t.Fatalf("got %v", got)
	}
	content, err := os.ReadFile(path)
	must(t, err)
	entries := unzip(t, content)
	want := "detail-agreed.json detail-local.json detail-peer-2.json detail-peer.json diff.txt inputs-local.jsonl inputs-peer.jsonl " +
		"logs/Player.log logs/game.log logs/session.jsonl match.wsr mods.json report.json sysinfo.txt trace-local.jsonl trace-peer.jsonl"
	if got := strings.Join(slices.Sorted(maps.Keys(entries)), " "); got != want {
		t.Errorf("got %s", got)
	}
	if got := fieldLines(entries[EntryDiff]); !slices.Equal(got, []string{"worms[0].energy 100 -> 1  # last agreed 100"}) {
		t.Errorf("got %q", got)
	}
	contains(t, entries[EntryDiff], "is the suspect", "component: units", "wsxd knew 20 ticks earlier", "crc: worm table", "rng: seed", "detail-peer-2.json", "# next: ")
	contains(t, entries[EntryDetailPeer], `"fps":30`)
	contains(t, entries[EntryMods], "2.0.0.1")
	contains(t, entries[EntryReport], `"absent": []`, `"timeMs": 2600`, `"compMask": 2`, `"exeBuild": "1.2.3.4"`, `"recording": "match.wsr"`, `"rttMs": 50`)

	var report struct{ Peers []map[string]any }
	var keys map[string]any
	must(t, json.Unmarshal([]byte(entries[EntryReport]), &report))
	must(t, json.Unmarshal([]byte(entries[EntryReport]), &keys))
	for key := range strings.FieldsSeq(`format source serial tick timeMs peer engine mods compMask differing components contrib contributorsMatch
		contributors peers engineChecks engineCorrelation detail recording engineHash exeBuild game match test exact lastAgreedTick suspect groups incident signature hints absent`) {
		if keys[key] == nil {
			t.Errorf("report.json lacks %s", key)
		}
	}
	for key := range strings.FieldsSeq("peer state protocol melange content contributorsMatch compared lastCommonTick theirTick divergedTick link") {
		if _, ok := report.Peers[2][key]; !ok {
			t.Errorf("a peer lacks %s", key)
		}
	}
}

func TestEmptyEvidenceStillMakesABundle(t *testing.T) {
	write(t, Evidence{Epsilon: math.Inf(1), Members: []Member{{Link: &Link{Loss: new(math.NaN())}}}})
	w := write(t, Evidence{})
	must(t, read(t, w.zip).Verify())
	contains(t, w.entries[EntryDiff], "both states are missing")
	contains(t, w.entries[EntryReport], `"peers": []`, `"groups": []`, `"lastAgreedTick": null`)
}

// Two instances on one PC, in the same second, whose tick has left the history.
func TestConcurrentBundlesOfOneNameNeverReplaceEachOther(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for i := range 6 {
		writers.Go(func() {
			e := between(`1`, `2`).seenBy(i % 2)
			e.Local.Detail, e.Local.NoDetail = nil, fmt.Sprintf("tick 130 has left history %d", i)
			if _, _, err := Write(dir, e); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	reasons := map[string]bool{}
	for _, name := range filesIn(t, dir) {
		b, err := Open(filepath.Join(dir, name))
		must(t, err)
		must(t, b.Close())
		if fileName.Get().MatchString(name) {
			reasons[written{Report: b.Report}.absent(EntryDetailLocal)] = true
		}
	}
	if len(reasons) != 6 {
		t.Errorf("got %v", reasons)
	}
}

func TestAPeerThatDiesMidwayLeavesAPartialBundle(t *testing.T) {
	e := between(`{"a":1}`, `{"a":2}`).seenBy(0)
	peer := &e.Members[0]
	peer.Detail, peer.Steps, peer.NoDetail = nil, nil, "TesterB left before its detail arrived"
	w := write(t, e)
	if w.Detail != (Details{Local: true}) || w.absent(EntryTracePeer) == "" || w.Input != nil || w.Trace != nil {
		t.Errorf("got %s", w.entries[EntryReport])
	}
	contains(t, w.entries[EntryDiff], "left before its detail arrived", "component units", "wsxd diff", "NOT TesterB")
}

func TestWhatIsNotJSONIsLeftOutAndListed(t *testing.T) {
	e := between(`{"a":1}`, `{"a":2}`).seenBy(0)
	e.Members[0].Detail, e.ModList, e.Recording = []byte(`{"who":"kim@example.org`), []byte(`[`), []byte("junk")
	e.Members[0].Steps[3].Trace = []byte(`{`)
	w := write(t, e)
	for _, entry := range []string{EntryDetailPeer, EntryMods, EntryRecording} {
		if _, kept := w.entries[entry]; kept || !strings.Contains(w.absent(entry), "could not be redacted") {
			t.Errorf("%s: kept %v, %q", entry, kept, w.absent(entry))
		}
	}
	if w.Trace != nil || w.Input != nil || w.absent(EntryTracePeer) == "" {
		t.Errorf("a hole in the steps was taken for a difference: %s", w.entries[EntryDiff])
	}
}

func TestAPeersTraceOfTinyEntriesIsRefusedBeforeItIsDecoded(t *testing.T) {
	if entries, err := analysis.TraceEntries([]byte("[" + strings.Repeat("1,", maxStepsSize/16) + "1]")); err == nil || len(entries) > 0 {
		t.Errorf("%d entries: %v", len(entries), err)
	}
}

func noise(random *rand.Rand, size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = byte('g' + random.IntN(20))
	}
	return string(text)
}

func TestBundleFitsItsLimitsAndSaysWhatWasCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	d := desync{tick: 130}
	for range 6 {
		d.machines = append(d.machines, machine{detail: `{"noise":"` + noise(random, 100_000) + `"}`})
	}
	var inputs []string
	for range 200 {
		inputs = append(inputs, `"`+noise(random, 2000)+`"`)
	}
	for _, limit := range []struct{ packed, unpacked int64 }{{250_000, 1 << 30}, {1 << 30, 450_000}} {
		e := d.seenBy(0)
		e.Recording = recording(t, wsr.Header{}, `{}`, inputs...)
		packed, report, err := pack(&e, reserve+limit.packed, reserve+limit.unpacked)
		must(t, err)
		var size, unpacked int64
		for _, entry := range packed.entries[2:] {
			size, unpacked = size+int64(len(entry.stored)), unpacked+int64(entry.header.UncompressedSize64)
		}
		w := written{Report: report}
		if size > limit.packed || unpacked > limit.unpacked || report.Detail != (Details{Local: true, Peer: true}) ||
			!strings.Contains(w.absent("detail-peer-5.json"), "limits") || w.absent(EntryRecording) == "" || report.Peers[4].Detail != "" {
			t.Errorf("%v: %d and %d bytes, absent: %v", limit, size, unpacked, report.Absent)
		}
	}
}

func TestOutsizedFactsStillGiveAReadableReport(t *testing.T) {
	e := desync{tick: 130, machines: make([]machine, 32)}.seenBy(0)
	for i := range e.Members {
		e.Members[i].Differs = true
		for key := range 300 {
			e.Members[i].Environment[fmt.Sprint("env.", key)] = strings.Repeat("{", 200) + fmt.Sprint(i)
		}
	}
	e.Checks = slices.Repeat([]Check{{Reasons: slices.Repeat([]Reason{{Code: "c", Text: strings.Repeat("t", 400)}}, 70)}}, 120)
	w := write(t, e)
	must(t, read(t, w.zip).Verify())
	if w.absent(EntryReport) == "" || len(w.entries[EntryDiff])+len(w.entries[EntryReport]) > reserve {
		t.Errorf("absent: %v", w.Absent)
	}
}

func TestLogsOfAnyKind(t *testing.T) {
	e := between(`1`, `2`).seenBy(0)
	utf16 := []byte{0xff, 0xfe}
	for _, c := range []byte("from 10.1.2.3 ok\r\n") {
		utf16 = append(utf16, c, 0)
	}
	huge := append(bytes.Repeat([]byte("a line without a timestamp\n"), maxLogSize/25), "the end\n"...)
	e.Logs = []Log{{"a/out.log", utf16}, {"b/OUT.log", []byte("bad \xff\xc0 10.1.2.3")}, {"../..", nil}, {"huge", huge}, {"mixed", []byte("one\nt\x00w\x00o\x00\nthree\n")}}
	e.Reasons = map[string]string{"logs/gone.log": "no such file"}
	w := write(t, e)
	contains(t, w.entries["logs/out.log"], "from hash:", " ok")
	contains(t, w.entries["logs/2-OUT.log"], "bad ", "NOT \xff", "NOT 10.1.2.3")
	if w.entries["logs/mixed"] != "one\nthree\n" || !strings.HasPrefix(w.absent("logs/mixed"), "1 of its lines") {
		t.Errorf("got %q, absent %v", w.entries["logs/mixed"], w.Absent)
	}
	if kept := w.entries["logs/huge"]; len(kept) > maxLogSize || !strings.HasPrefix(kept, "a line") || !strings.HasSuffix(kept, "the end\n") || w.absent("logs/huge") == "" {
		t.Errorf("kept %d bytes", len(kept))
	}
	if _, ok := w.entries["logs/log"]; !ok || w.absent("logs/gone.log") != "no such file" {
		t.Errorf("got %v, absent %v", slices.Collect(maps.Keys(w.entries)), w.Absent)
	}
}

func TestUnwritableFolderIsReported(t *testing.T) {
	blocker := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(blocker, nil, 0o600))
	if _, _, err := Write(filepath.Join(blocker, "bundles"), complete(t)); err == nil || !strings.Contains(err.Error(), blocker) {
		t.Errorf("got %v", err)
	}
}

func TestPruneRemovesOldAndUploadedBundlesFirst(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	name := func(tick int) string { return fmt.Sprintf("desync-20260101-000000-p1-m1-t%d.zip", tick) }
	for file, days := range map[string]int{"notes.zip": 90, name(1): 31, name(2): 20, name(3): 10, name(4): 1} {
		path, at := filepath.Join(dir, file), now.AddDate(0, 0, -days)
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Truncate(path, 400<<20))
		must(t, os.Chtimes(path, at, at))
	}
	must(t, Prune(dir, now, func(file string) bool { return file == name(3) }))
	if got := filesIn(t, dir); !slices.Equal(got, []string{name(2), name(4), "notes.zip"}) {
		t.Errorf("got %v", got)
	}
}

func BenchmarkWrite16MiBStates(b *testing.B) {
	var state strings.Builder
	for i := 0; state.Len() < 16<<20-100; i++ {
		fmt.Fprintf(&state, `{"id":%d,"kind":"archer","pos":[%g,%g]},`, i, float32(i)*0.37, float32(i)/7)
	}
	d := between(`[`+state.String()+`{"id":-1,"hp":1}]`, `[`+state.String()+`{"id":-1,"hp":2}]`)
	d.agreed = d.machines[0].detail
	e, dir := d.seenBy(0), b.TempDir()
	b.ReportAllocs()
	for b.Loop() {
		_, _, err := Write(dir, e)
		must(b, err)
	}
}
