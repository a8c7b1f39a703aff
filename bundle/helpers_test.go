package bundle

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

// machine is one player's part in a made-up desync.
type machine struct {
	detail    string
	trace     string // of the last tick
	input     string
	locale    string
	build     string
	firstTick uint32
}

type desync struct {
	tick     uint32
	agreed   string
	machines []machine
}

func between(ours, theirs string) desync {
	return desync{tick: 130, machines: []machine{{detail: ours}, {detail: theirs}}}
}

func (d desync) side(i int) Side {
	m := d.machines[i]
	hash, _ := laxjson.Hash([]byte(m.detail))
	s := Side{
		ID: 5_000_000_000_000 + uint64(i), Name: fmt.Sprintf("Tester%c", 'A'+i), FirstTick: &m.firstTick,
		Hashes:      &Hashes{Engine: hash, Components: []uint64{7, hash}},
		Detail:      []byte(m.detail),
		Environment: map[string]string{"build": string(orElse([]byte(m.build), "1.2.3.4")), "os": "linux", "locale": string(orElse([]byte(m.locale), "en_US"))},
	}
	for tick := max(d.tick-8, m.firstTick); tick < d.tick; tick++ {
		s.Steps = append(s.Steps, Step{Tick: tick, Trace: fmt.Appendf(nil, `[{"site":"ai.c:10","value":%d},{"site":"sparks","value":%d,"local":true}]`, tick, i), Input: []byte(`{"p":[1,2]}`)})
	}
	s.Steps = append(s.Steps, Step{Tick: d.tick, Trace: orElse([]byte(m.trace), `[{"site":"ai.c:10","value":1}]`), Input: orElse([]byte(m.input), `{"p":[1,2]}`)})
	return s
}

// seenBy returns the evidence on one machine.
func (d desync) seenBy(self int) Evidence {
	e := Evidence{
		At: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC), PID: 42, Serial: 1, Tick: d.tick, Exact: true, LastAgreedTick: new(d.tick - 1),
		Version: "0.1.0", Game: "skirmish", Build: "1.2.3.4", Match: "m1", HashVersion: 1, TickMs: 20, Epsilon: DefaultEpsilon,
		Components: []string{"rng", "units"}, Local: d.side(self), Agreed: []byte(d.agreed),
	}
	players := map[uint64]int{}
	for i := range d.machines {
		s := d.side(i)
		players[s.Hashes.Engine]++
		if *s.FirstTick == d.tick {
			e.LastAgreedTick = nil
		}
		if i != self {
			e.Members = append(e.Members, Member{Side: s, Differs: s.Hashes.Engine != e.Local.Hashes.Engine, State: "diverged", Protocol: 1, ContributorsMatch: true})
		}
	}
	for _, engine := range slices.Sorted(maps.Keys(players)) {
		e.Groups = append(e.Groups, Group{Engine: Hash(engine), Players: players[engine], Ours: engine == e.Local.Hashes.Engine})
	}
	return e
}

func recording(t testing.TB, header wsr.Header, setup string, inputs ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	writer, err := wsr.NewWriter(&out, header, 1<<30)
	must(t, err)
	must(t, writer.Setup([]byte(setup)))
	var encoder wsr.Encoder
	for i, input := range inputs {
		encoder.Add(&wsr.Tick{Tick: uint32(i + 1), State: model.State{Engine: uint64(i)}}, []byte(input))
		must(t, writer.Batch(encoder.Take()))
	}
	must(t, writer.Detail(wsr.Detail{Tick: 1, State: []byte(setup)}))
	return out.Bytes()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// written is a bundle as any zip tool would see it.
type written struct {
	*Report
	zip     []byte
	entries map[string]string
}

func write(t testing.TB, e Evidence) written {
	t.Helper()
	packed, report, err := pack(&e, MaxSize, MaxUnpackedSize)
	must(t, err)
	var out bytes.Buffer
	must(t, packed.writeTo(&out))
	return written{report, out.Bytes(), unzip(t, out.Bytes())}
}

func unzip(t testing.TB, content []byte) map[string]string {
	t.Helper()
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	must(t, err)
	entries := map[string]string{}
	for _, f := range archive.File {
		body, err := f.Open()
		must(t, err)
		text, err := io.ReadAll(body)
		must(t, err)
		entries[f.Name] = string(text)
	}
	return entries
}

func zipOf(t testing.TB, namesAndContents ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for pair := range slices.Chunk(namesAndContents, 2) {
		body, err := archive.Create(pair[0])
		must(t, err)
		_, err = io.WriteString(body, pair[1])
		must(t, err)
	}
	must(t, archive.Close())
	return out.Bytes()
}

func read(t testing.TB, content []byte) *Bundle {
	t.Helper()
	b, err := Read(bytes.NewReader(content), int64(len(content)))
	must(t, err)
	return b
}

func (w written) absent(entry string) string {
	for _, absence := range w.Absent {
		if absence.Entry == entry {
			return absence.Reason
		}
	}
	return ""
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if unwanted, negated := strings.CutPrefix(want, "NOT "); negated && strings.Contains(text, unwanted) || !negated && !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%.3000s", want, text)
		}
	}
}

func fieldLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line[0] != '#' {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

func filesIn(t testing.TB, dir string) (names []string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, f := range files {
		names = append(names, f.Name())
	}
	return names
}
