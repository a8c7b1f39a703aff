package bundle

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

const leastReport = `{"format":1,"tick":5}`

func check(content []byte) (*Bundle, error) {
	b, err := Read(bytes.NewReader(content), int64(len(content)))
	if err == nil {
		err = b.Verify()
	}
	return b, err
}

// claiming makes a zip whose entries hold a few bytes, whatever their headers say.
func claiming(t *testing.T, headers ...zip.FileHeader) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	report, err := archive.Create(EntryReport)
	must(t, err)
	fmt.Fprint(report, leastReport)
	for _, header := range headers {
		header.CompressedSize64 = max(header.CompressedSize64, 4)
		body, err := archive.CreateRaw(&header)
		must(t, err)
		fmt.Fprint(body, "data")
	}
	must(t, archive.Close())
	return out.Bytes()
}

func TestDamagedAndHostileZipsAreRefused(t *testing.T) {
	many := func(n int) (headers []zip.FileHeader) {
		for i := range n {
			headers = append(headers, zip.FileHeader{Name: fmt.Sprint(i), UncompressedSize64: 60 << 20})
		}
		return headers
	}
	link := zip.FileHeader{Name: "link"}
	link.SetMode(fs.ModeSymlink)
	for _, c := range []struct {
		content  []byte
		want     string
		tooLarge bool
	}{
		{nil, "not a zip", false},
		{zipOf(t, "manifest.json", "{}"), "no report.json; if it is an export, unpack it", false},
		{zipOf(t, EntryReport, "{"), "report.json cannot be read", false},
		{zipOf(t, EntryReport, `{"format":1,"tick":-1}`), "report.json cannot be read", false},
		{zipOf(t, EntryReport, `{}`), "lacks format or tick", false},
		{zipOf(t, EntryReport, `{"format":2,"tick":1}`), "newer wsxd", false},
		{zipOf(t, EntryReport, leastReport, EntryReport, leastReport), "twice", false},
		{zipOf(t, EntryReport, leastReport, "../x", ""), "unsafe", false},
		{zipOf(t, EntryReport, leastReport, `logs\..\..\x`, ""), "unsafe", false},
		{zipOf(t, EntryReport, leastReport, "/etc/x", ""), "unsafe", false},
		{zipOf(t, EntryReport, leastReport, "C:x", ""), "unsafe", false},
		{zipOf(t, EntryReport, leastReport, "a\x1b[2J", ""), "unsafe", false},
		{claiming(t, link), "link", false},
		{claiming(t, zip.FileHeader{Name: "a", Flags: 1}), "encrypted", false},
		{claiming(t, zip.FileHeader{Name: "a", Method: 12}), "method", false},
		{claiming(t, zip.FileHeader{Name: "a", UncompressedSize64: 2}), "a is damaged", false},
		{claiming(t, zip.FileHeader{Name: "a", CompressedSize64: 1 << 20}), "overlap", false},
		{claiming(t, zip.FileHeader{Name: "a.wsr", UncompressedSize64: 1<<64 - 1}), "512 MiB", true},
		{claiming(t, zip.FileHeader{Name: EntryDetailPeer, UncompressedSize64: 65 << 20}), "64 MiB", true},
		{claiming(t, many(9)...), "512 MiB", true},
		{claiming(t, many(300)...), "limit is 256", true},
		{claiming(t, many(30_000)...), "list of entries", true},
		{zipOf(t, EntryReport, leastReport+strings.Repeat(" ", 3<<20)), "2 MiB", true},
		{zipOf(t, EntryReport, `{"format":1,"tick":1,"peers":[`+strings.Repeat("{},", 30_000)+`{}]}`), "objects", true},
	} {
		if _, err := check(c.content); !errors.Is(err, ErrInvalid) || errors.Is(err, ErrTooLarge) != c.tooLarge || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
	if _, err := Read(bytes.NewReader(nil), MaxSize+1); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestAHugeLogCostsNeitherTheBundleNorMemory(t *testing.T) {
	for _, name := range []string{"logs/game.log", "logs/session.jsonl", "crash.dmp"} {
		b := read(t, claiming(t, zip.FileHeader{Name: name, UncompressedSize64: 400 << 20}))
		if _, err := b.ReadEntry(name); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCutOrFlippedBundleIsRefusedOrIntact(t *testing.T) {
	w := write(t, complete(t))
	for at := 0; at < len(w.zip); at += 3 {
		if _, err := check(w.zip[:at]); !errors.Is(err, ErrInvalid) {
			t.Fatalf("cut at %d: %v", at, err)
		}
		flipped := slices.Clone(w.zip)
		flipped[at] ^= 0x10
		b, err := check(flipped)
		if err != nil && !errors.Is(err, ErrInvalid) {
			t.Fatalf("flipped at %d: %v", at, err)
		} else if err != nil {
			continue
		}
		if text, err := b.ReadEntry(EntryDiff); err == nil && string(text) != w.entries[EntryDiff] {
			t.Fatalf("flipped at %d: diff.txt changed unnoticed", at)
		}
	}
}

func TestBundleZippedAgainWithItsFolderOpens(t *testing.T) {
	b := read(t, zipOf(t, "desync/", "", `desync\report.json`, "\ufeff"+leastReport+"\r\n", `desync\logs\game.log`, "x"))
	if text, err := b.ReadEntry("logs/game.log"); string(text) != "x" || b.Report.Tick != 5 {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestFormat1StillOpens(t *testing.T) {
	b, err := Open("testdata/format1.zip")
	must(t, err)
	defer b.Close()
	must(t, b.Verify())
	r := b.Report
	if r.Tick != 130 || *r.LastAgreedTick != 129 || r.Build != "1.2.3.4" || r.Suspect != SuspectThem || len(r.Groups) != 3 || !r.Components[1].Differs ||
		r.Differences[0].Path != "worms[0].energy" || r.Peers[0].Environment["locale"] != "en_US" || r.Checks[1].Reasons[0].Code != "crc" || len(b.Entries) != 16 {
		t.Errorf("got %+v", r)
	}
	analysis, err := Analyze(0, b)
	must(t, err)
	contains(t, analysis.Text, "worms[0].energy 100 -> 1  # last agreed 100", "inputs: equal in ticks 122..130")
}

// melangeBundle has only Melange's keys, some of them with types that wsxd does not write.
func melangeBundle(t testing.TB, ours, theirs string, entries ...string) []byte {
	report := fmt.Sprintf(`{"format":1,"source":"peer","serial":2,"tick":130,"timeMs":2600,"peer":"hash:0badf00d",
		"engine":{"ours":%q,"theirs":%q,"differs":true},"mods":{"ours":"00","theirs":"00","differs":false,"compared":true},
		"compMask":4,"differing":["worms"],"components":[{"name":"worms","ours":%[1]q,"differs":true}],"contrib":"","contributorsMatch":true,
		"contributors":[],"peers":[{"peer":"hash:0badf00d","state":"diverged","protocol":"1","melange":"0.9","content":true,"lastCommonTick":130}],
		"engineChecks":[{"reason":3}],"engineCorrelation":"","detail":{"local":true,"peer":false},"recording":"","engineHash":1,"exeBuild":"1077"}`, ours, theirs)
	return zipOf(t, append(entries, EntryReport, report)...)
}

func TestMelangeBundlesSupplyEachOthersSide(t *testing.T) {
	a := read(t, melangeBundle(t, "aa", "bb", EntryDetailLocal, `{"by":"hash:11111111","worms":[{"energy":100}]}`))
	b := read(t, melangeBundle(t, "bb", "aa", EntryDetailLocal, `{"by":"hash:22222222","worms":[{"energy":1}]}`))
	alone, err := Analyze(0, a)
	must(t, err)
	contains(t, alone.Text, "their state is missing", "component worms")
	ab, err := Analyze(0, a, b)
	must(t, err)
	ba, err := Analyze(0, b, a)
	must(t, err)
	if got := fieldLines(ab.Text); !slices.Equal(got, []string{"worms[0].energy 100 -> 1"}) || ab.SameSide {
		t.Errorf("got %s", ab.Text)
	}
	if a.Report.Incident != b.Report.Incident || ab.Report.Signature != ba.Report.Signature || a.Report.Signature != "" {
		t.Errorf("got %+v\nand %+v", ab.Report, ba.Report)
	}
}

func TestMerging(t *testing.T) {
	state := `{"host":"10.0.0.7","by":{"76561197960287930":{"hp":%d},"76561197960287931":{"hp":5}}}`
	d := desync{tick: 130}
	for _, hp := range []int{1, 2, 1, 3} {
		d.machines = append(d.machines, machine{detail: fmt.Sprintf(state, hp)})
	}
	open := func(self int, local, peers bool) *Bundle {
		e := d.seenBy(self)
		for i, s := range e.sides() {
			if i == 0 && !local || i > 0 && !peers {
				s.Detail = nil
			}
		}
		return read(t, write(t, e).zip)
	}
	for name, c := range map[string]struct {
		a, b     *Bundle
		want     string
		sameSide bool
	}{
		"each has its own":     {open(0, true, false), open(1, true, false), ".hp 1 -> 2", false},
		"the other has both":   {open(0, false, false), open(1, true, true), ".hp 1 -> 2", false},
		"each has the other's": {open(0, false, true), open(1, false, true), ".hp 1 -> 2", false},
		"a third state":        {open(0, true, true), open(3, true, false), ".hp 1 -> 3", false},
		"the same side":        {open(0, true, false), open(2, true, true), ".hp 1 -> 2", true},
	} {
		analysis, err := Analyze(0, c.a, c.b)
		must(t, err)
		if got := fieldLines(analysis.Text); len(got) != 1 || !strings.HasSuffix(got[0], c.want) || analysis.SameSide != c.sameSide || strings.Contains(analysis.Text, "absent: detail-peer.json") {
			t.Errorf("%s:\n%s", name, analysis.Text)
		}
	}
	if _, err := Analyze(0, open(0, true, true), read(t, write(t, complete(t)).zip)); !errors.Is(err, ErrOtherIncident) {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(write(f, complete(f)).zip)
	f.Fuzz(func(t *testing.T, content []byte) {
		if _, err := check(content); err != nil && !errors.Is(err, ErrInvalid) {
			t.Errorf("a refusal that is not ErrInvalid: %v", err)
		}
	})
}

// FuzzAnalyze reaches behind the zip's checksums.
func FuzzAnalyze(f *testing.F) {
	for _, b := range bugs {
		w := write(f, b.seenBy(1, 2, 0))
		f.Add(w.entries[EntryReport], w.entries[EntryDetailLocal], w.entries[EntryDetailPeer], w.entries[EntryTraceLocal], w.entries[EntryTracePeer])
	}
	other := read(f, write(f, bugs[0].seenBy(1, 2, 1)).zip)
	f.Fuzz(func(t *testing.T, report, ours, theirs, ourSteps, theirSteps string) {
		b, err := check(zipOf(t, EntryReport, report, EntryDetailLocal, ours, EntryDetailPeer, theirs, EntryTraceLocal, ourSteps, EntryTracePeer, theirSteps, EntryInputsLocal, ourSteps))
		if err != nil {
			return
		}
		analysis, err := Analyze(1, b, other)
		if errors.Is(err, ErrOtherIncident) {
			analysis, err = Analyze(1, b)
		}
		must(t, err)
		if len(fieldLines(analysis.Text)) > analysis.Report.DifferenceCount || strings.ContainsAny(analysis.Text, "\x1b\r") {
			t.Errorf("outside text got loose:\n%q", analysis.Text)
		}
	})
}

func BenchmarkReadAndVerify(b *testing.B) {
	content := write(b, complete(b)).zip
	b.ReportAllocs()
	for b.Loop() {
		_, err := check(content)
		must(b, err)
	}
}
