package compare

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
	"github.com/wsxd/wsxd/proto"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run describes one machine's match. Its zero value is the clean one, of ticks 1 to 100.
type run struct {
	header      func(*wsr.Header)
	setup       string
	first, last uint32
	has         func(tick uint32) bool
	change      func(*wsr.Tick) // before the mods hash is folded
	mods        uint64          // instead of the fold, from tick 50 on
	inputs      map[uint32]string
	states      map[uint32]string
	marks       wsr.Marks
	desync      uint32 // the tick of one on record
}

func brokenFrom(tick uint32, by uint64) func(*wsr.Tick) {
	return func(t *wsr.Tick) {
		if t.Tick >= tick {
			t.Engine, t.Components[1] = t.Engine+by, t.Components[1]+by
		}
	}
}

func (r run) content(t testing.TB) []byte {
	header := wsr.Header{Wsxd: "1", Game: "g", Match: "m", Build: "b", Components: []string{"rng", "worms"},
		Contributors: []model.Contributor{{Name: "camera"}, {Name: "full", Every: 10}}}
	if r.header != nil {
		r.header(&header)
	}
	var file bytes.Buffer
	w, err := wsr.NewWriter(&file, header, 0)
	must(t, err)
	must(t, w.Setup([]byte(cmp.Or(r.setup, `{"seed":1,"host":"10.0.0.1"}`))))
	var encoder wsr.Encoder
	for n := max(r.first, 1); n <= cmp.Or(r.last, 100); n++ {
		tick := wsr.Tick{Tick: n, State: model.State{Engine: uint64(n), Contributors: []uint64{7, 0}}}
		if n%10 == 0 {
			tick.Contributors[1] = uint64(n)
		}
		if r.change != nil {
			r.change(&tick)
		}
		if tick.Mods = proto.FoldMods([]proto.Contributor{{Name: "camera"}, {Name: "full"}}, tick.Contributors); r.mods != 0 && n >= 50 {
			tick.Mods = r.mods
		}
		if r.has == nil || r.has(n) {
			encoder.Add(&tick, []byte(cmp.Or(r.inputs[n], "0")))
		}
		if encoder.Size() > 256<<10 {
			must(t, w.Batch(encoder.Take()))
		}
	}
	if batch := encoder.Take(); batch != nil {
		must(t, w.Batch(batch))
	}
	for tick, state := range r.states {
		must(t, w.Detail(wsr.Detail{Tick: tick, State: []byte(state)}))
	}
	if r.desync > 0 {
		must(t, w.Divergence(wsr.Divergence{Window: model.Window{Tick: r.desync}}))
	}
	must(t, w.Finish(r.marks, wsr.EndMatch))
	return file.Bytes()
}

func openFile(t testing.TB, path, name string) *Recording {
	r, err := Open(path)
	must(t, err)
	t.Cleanup(func() { r.Close() })
	r.Name = name
	return r
}

// save names the recordings a, b, c and so on.
func save(t testing.TB, runs ...run) (recordings []*Recording) {
	dir := t.TempDir()
	for i, r := range runs {
		name := string(rune('a' + i))
		must(t, os.WriteFile(filepath.Join(dir, name), r.content(t), 0o600))
		recordings = append(recordings, openFile(t, filepath.Join(dir, name), name))
	}
	return recordings
}

func describe(t testing.TB, recordings []*Recording, options Options) string {
	r, err := Recordings(recordings, options)
	must(t, err)
	text := fmt.Sprintf("%s %d/%d: %s %s", r.Verdict, r.Matched, r.Compared, r.Summary, strings.Join(r.Notes, " "))
	if d := r.Divergence; d != nil {
		text += fmt.Sprintf(" in%v contrib=%s suspects%v input%v", d.Differing, d.Contrib, d.Suspects, d.Input)
		if d.Diff != nil {
			text += fmt.Sprintf(" diff@%d %s", *d.DiffTick, d.Diff.Text())
		}
	}
	return text
}

func TestVerdicts(t *testing.T) {
	broken, cut := run{change: brokenFrom(40, 1)}, wsr.Marks{Cut: true}
	spectator := run{change: broken.change, header: func(h *wsr.Header) { h.Spectator = true }}
	contributor := func(i int, value uint64) func(*wsr.Tick) {
		return func(t *wsr.Tick) {
			if t.Tick >= 50 && t.Contributors[i] != 0 {
				t.Contributors[i] = value
			}
		}
	}
	for name, c := range map[string]struct {
		runs []run
		want []string
	}{
		"equal":                    {[]run{{}, {setup: `{"host":"10.0.0.1", "seed":1.0}`}}, []string{"agree 100/100"}},
		"shorter":                  {[]run{{}, {first: 11, last: 60}}, []string{"agree 50/50", "50 of the ticks in a"}},
		"both cut":                 {[]run{{last: 30, marks: cut}, {last: 30, marks: cut, change: broken.change}}, []string{"not-compared 30/30", "size limit"}},
		"one cut":                  {[]run{{last: 30, marks: cut}, broken}, []string{"not-compared 30/30", "a stops at tick 30"}},
		"a copy of a damaged file": {[]run{{last: 30, marks: wsr.Marks{SourceDamaged: true}}, broken}, []string{"not-compared 30/30", "damage hides all that a has"}},
		"a reused hash hides nothing between others": {[]run{{}, {change: contributor(0, 0), mods: 5}, {change: contributor(1, 9), has: func(n uint32) bool { return n != 50 }}}, []string{"differ", "contrib=full"}},
		"cut after the other's end":                  {[]run{{last: 60, marks: cut}, {last: 50}}, []string{"agree 50/50"}},
		"cut after the desync":                       {[]run{{last: 60, marks: cut}, broken}, []string{"differ", "first at tick 40"}},
		"lost ticks":                                 {[]run{{}, {has: func(n uint32) bool { return n < 35 || n > 42 }, marks: wsr.Marks{LostFrom: new(uint32(35))}}}, []string{"not-compared", "lost ticks from 35"}},
		"ends before a desync on record":             {[]run{{last: 30}, {change: broken.change, desync: 40}}, []string{"not-compared", "b tells of a desync at tick 40"}},
		"the same in Melange's layout":               {[]run{{last: 30}, {desync: 40, header: func(h *wsr.Header) { h.Wsxd = "" }}}, []string{"not-compared", "b tells of a desync at tick 40"}},
		"another list hides nothing between others":  {[]run{{header: func(h *wsr.Header) { h.Contributors[0].Version = 2 }}, {}, {change: contributor(0, 9)}}, []string{"differ", "contrib=camera suspects[]"}},
		"a desync with a third":                      {[]run{{desync: 40}, {desync: 40}}, []string{"agree 100/100"}},
		"cut voters":                                 {[]run{{}, broken, broken, {last: 30, marks: cut}, {last: 30, marks: cut}}, []string{"first at tick 40", "suspects[]"}},
		"a voter who left":                           {[]run{{}, broken, broken, {last: 30}}, []string{"suspects[a]"}},
		"start not seen":                             {[]run{{}, {first: 45, change: broken.change, header: func(h *wsr.Header) { h.Resumed = true }}}, []string{"at tick 45; the cause lies there or earlier"}},
		"lasting":                                    {[]run{{}, broken}, []string{"differ 39/100", "first at tick 40", "in[worms]", "suspects[]"}},
		"late joiner":                                {[]run{{}, {first: 45, change: broken.change}}, []string{"from their first common tick, 45"}},
		"gap":                                        {[]run{{has: func(n uint32) bool { return n < 35 || n > 42 }}, broken}, []string{"at tick 43; the cause lies after tick 34"}},
		"gap of one in 3":                            {[]run{{}, {}, {change: broken.change, has: func(n uint32) bool { return n < 35 || n > 42 }}}, []string{"after tick 34", "suspects[c]"}},
		"vote":                                       {[]run{broken, {}, {}, {change: brokenFrom(40, 2)}}, []string{"suspects[a d]"}},
		"spectators":                                 {[]run{{}, spectator, spectator}, []string{"suspects[b c]"}},
		"contributor":                                {[]run{{}, {change: contributor(0, 9)}}, []string{"first at tick 50", "in[] contrib=camera"}},
		"occasional":                                 {[]run{{}, {change: contributor(1, 9)}}, []string{"at tick 50; the cause lies after tick 40", "contrib=full"}},
		"failed":                                     {[]run{{}, {change: contributor(0, 0)}}, []string{"differ", "contrib=camera"}},
		"reused":                                     {[]run{{}, {change: contributor(0, 0), mods: 5}}, []string{"agree 100/100", "reuses old"}},
		"other list":                                 {[]run{{}, {change: contributor(0, 9), header: func(h *wsr.Header) { h.Contributors[0].Version = 2 }}}, []string{"agree", "other contributors"}},
		"other build":                                {[]run{{}, {header: func(h *wsr.Header) { h.Build = "c" }}}, []string{"agree", "Builds differ"}},
		"other id":                                   {[]run{{}, {header: func(h *wsr.Header) { h.Match = "n" }}}, []string{"other-match 0/0", "not of the same match"}},
		"other setup":                                {[]run{{}, {setup: `{"seed":2,"host":"10.0.0.1"}`}}, []string{"other-match", "setup.seed 1 -> 2"}},
		"other version":                              {[]run{{}, {header: func(h *wsr.Header) { h.HashVersion = 2 }}}, []string{"not-compared", "hash version"}},
		"nothing in common":                          {[]run{{last: 50}, {last: 50}, {first: 51}}, []string{"not-compared", "for c"}},
		"input":                                      {[]run{{inputs: map[uint32]string{20: "5"}}, {change: broken.change, inputs: map[uint32]string{40: "1"}}}, []string{"input&{40 input 0 -> 1"}},
		"other list to compare":                      {[]run{{}, {header: func(h *wsr.Header) { h.Compare = []string{"trace"} }}}, []string{"agree", "a counts neither, and b counts trace"}},
		"field types on one side": {
			[]run{
				{states: map[uint32]string{40: `{"x":65536}`}},
				{change: broken.change, states: map[uint32]string{40: `{"x":98304}`}, header: func(h *wsr.Header) { h.FieldTypes = []byte(`{"x":"fixed16"}`) }},
			},
			[]string{"x 1.0 -> 1.5"},
		},
		"later state": {
			[]run{{states: map[uint32]string{10: `{}`, 41: `{}`, 64: `{"hp":1}`}}, {change: broken.change, states: map[uint32]string{10: `{}`, 64: `{"hp":2}`}}},
			[]string{"diff@64", "hp 1 -> 2"},
		},
	} {
		got := describe(t, save(t, c.runs...), Options{})
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s: %q is missing from %q", name, want, got)
			}
		}
	}
	if got := describe(t, save(t, run{}, run{setup: "2"}), Options{AnyMatch: true}); !strings.HasPrefix(got, "agree") {
		t.Errorf("AnyMatch: %s", got)
	}
}

func TestTheFirstSharedDifferenceIsFound(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		const last = 3 * blockTicks
		fault, holes := 1+rng.Uint32N(last), [2]uint32{2 + rng.Uint32N(5), 2 + rng.Uint32N(5)}
		want := fault
		for want%holes[0] == 0 || want%holes[1] == 0 {
			want++
		}
		result, err := Recordings(save(t,
			run{last: last + 10, has: func(n uint32) bool { return n%holes[0] != 0 }},
			run{last: last + 10, has: func(n uint32) bool { return n%holes[1] != 0 }, change: brokenFrom(fault, 1)}), Options{})
		must(t, err)
		d := result.Divergence
		if d == nil || d.Tick != want || d.LastAgreedTick != nil && *d.LastAgreedTick >= fault || d.Exact && want != fault {
			t.Fatalf("seed %d: a fault at %d should show at %d: %+v", seed, fault, want, d)
		}
	}
}

func TestBundlesAreRedactedUnderOtherKeys(t *testing.T) {
	var bundles []*Recording
	for i, r := range []run{{}, {change: brokenFrom(40, 1)}} {
		r.header = func(h *wsr.Header) { h.Match = "m-76561198000000001" }
		detail := fmt.Appendf(nil, `{"from":"10.0.0.1","hp":%d}`, i)
		path, _, err := bundle.Write(t.TempDir(), bundle.Evidence{Tick: 40, Recording: r.content(t), Local: bundle.Side{Detail: detail}})
		must(t, err)
		bundles = append(bundles, openFile(t, path, "bundle"))
	}
	if got := describe(t, bundles, Options{}); !strings.Contains(got, "diff@40") || !strings.Contains(got, "1 field differs, ours first:\nhp 0 -> 1") {
		t.Error(got)
	}
}

func TestBundlesWhoseRecordingsStopBeforeTheirDesyncDoNotPass(t *testing.T) {
	var bundles []*Recording
	for range 2 {
		path, report, err := bundle.Write(t.TempDir(), bundle.Evidence{Tick: 40, Recording: run{last: 30, marks: wsr.Marks{Cut: true}}.content(t)})
		must(t, err)
		if !slices.ContainsFunc(report.Absent, func(a bundle.Absence) bool { return a.Entry == bundle.EntryRecording }) {
			t.Errorf("absent does not tell of the cut: %v", report.Absent)
		}
		bundles = append(bundles, openFile(t, path, "bundle"))
	}
	if got := describe(t, bundles, Options{}); !strings.HasPrefix(got, "not-compared") || !strings.Contains(got, "desync at tick 40") {
		t.Error(got)
	}
}

func TestDamageThatHidesADesyncDoesNotPass(t *testing.T) {
	const last = 20_000
	content := run{last: last, change: brokenFrom(last-10, 1)}.content(t)
	content[len(content)*3/4]++
	path := filepath.Join(t.TempDir(), "damaged")
	must(t, os.WriteFile(path, content, 0o600))
	if got := describe(t, append(save(t, run{last: last}), openFile(t, path, "damaged")), Options{}); !strings.HasPrefix(got, "not-compared") || !strings.Contains(got, "damage hides") {
		t.Error(got)
	}
}

func TestMelangeSamples(t *testing.T) {
	whole, cut := openFile(t, testenv.DataPath(t, "wsx1/sample-complete.wsr"), "whole"), openFile(t, testenv.DataPath(t, "wsx1/sample-truncated.wsr"), "cut")
	if got := describe(t, []*Recording{whole, cut}, Options{}); !strings.HasPrefix(got, "agree 500/500") || !strings.Contains(got, "cut is incomplete") {
		t.Error(got)
	}
}

func TestOpenNamesTheCause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	for content, want := range map[string]string{"": "not a recording", "{}": "not a recording", "WSR1": "no HEAD", "PK\x03\x04": "zip"} {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

// BenchmarkMillionTicks compares random hashes that part near the end. With a
// contributor that changes on every tick, they must be deflated to fit 80 bytes.
func BenchmarkMillionTicks(b *testing.B) {
	const ticks = 1_000_000
	for _, contributors := range []int{0, 1} {
		random := func(fault uint32) run {
			rng, breaks := rand.New(rand.NewPCG(1, 0)), brokenFrom(fault, 1)
			return run{last: ticks, change: func(t *wsr.Tick) {
				t.Engine, t.Contributors = rng.Uint64(), []uint64{rng.Uint64()}[:contributors]
				for i := range t.Components {
					t.Components[i] = rng.Uint64()
				}
				breaks(t)
			}}
		}
		b.Run(fmt.Sprint("contributors=", contributors), func(b *testing.B) {
			recordings := save(b, random(ticks+1), random(ticks-10))
			b.ReportAllocs()
			for b.Loop() {
				result, err := Recordings(recordings, Options{})
				if err != nil || !slices.Equal(result.Divergence.Differing, []string{"worms"}) {
					b.Fatal(result, err)
				}
			}
			b.ReportMetric(float64(recordings[0].content.Size())/ticks, "disk-B/tick")
		})
	}
}

func TestFieldsThatRedactionMayHideAreNamed(t *testing.T) {
	const state = `{"hp":1,"target":"/home/%USERNAME%/a"}`
	result, err := Recordings(save(t, run{states: map[uint32]string{40: state}}, run{change: brokenFrom(40, 1), states: map[uint32]string{40: state}}), Options{})
	must(t, err)
	if d := result.Divergence; !slices.Equal(d.Diff.Hidden, []string{"target"}) || !strings.Contains(d.next(), "Redaction may hide the difference, as in target") {
		t.Errorf("hidden: %q; next: %s", d.Diff.Hidden, d.next())
	}
}
