package view

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/model"
)

func filesOf(t *testing.T, d hubtest.Desync) (files []File) {
	for i, zip := range d.Bundles(t) {
		b, err := bundle.Read(bytes.NewReader(zip), int64(len(zip)))
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, File{b, string(rune('a'+i)) + ".zip"})
	}
	return files
}

func TestOnlyAnotherStateFillsTheMissingSide(t *testing.T) {
	files := filesOf(t, hubtest.Desync{Field: "gold", OneSided: true})
	for _, c := range []struct {
		files          []File
		names, verdict string
	}{
		{files[:1], "a.zip", "unknown"},
		{files[1:], "b.zip", "unknown"},
		{[]File{files[1], files[2], files[0]}, "b.zip and a.zip", "differs"},
	} {
		source, err := Join(c.files...)
		if err != nil {
			t.Fatal(err)
		}
		pauses := 0
		source.Pause = func() { pauses++ }
		line := source.Timeline()
		if pauses < len(line.Frames) {
			t.Errorf("%d pauses in %d ticks", pauses, len(line.Frames))
		}
		at := line.Frames[slices.IndexFunc(line.Frames, func(f frame) bool { return f.Tick == line.Tick })]
		if source.Names() != c.names || at.Verdict != c.verdict {
			t.Errorf("%s: %s, want %s: %s", source.Names(), at.Verdict, c.names, c.verdict)
		}
	}
	if _, err := Join(files[0], filesOf(t, hubtest.Desync{Match: "another", Field: "hp"})[0]); !errors.Is(err, bundle.ErrOtherIncident) {
		t.Errorf("two desyncs were joined: %v", err)
	}
}

func TestATickIsCalledEqualOnlyWithProof(t *testing.T) {
	moment := func(detail, watch string) model.Moment {
		return model.Moment{Detail: []byte(detail), Watch: []byte(watch)}
	}
	ours := moment(`{"who":"hash:1a2b3c4d"}`, "1")
	for verdict, theirs := range map[string]model.Moment{
		"equal": ours, "differs": moment(string(ours.Detail), "2"), "hidden": moment(`{"who":"hash:00000000"}`, "1"), "unknown": moment("{", "1"),
	} {
		if f := new(Source).compare(ours, theirs, diff.Options{OtherKeys: verdict == "hidden"}, 1); f.Verdict != verdict || verdict == "differs" && !f.Changes[0].Watch {
			t.Errorf("got %+v, want %s", f, verdict)
		}
	}
}

func TestRareFieldsAreNotCrowdedOut(t *testing.T) {
	f := new(Source).compare(model.Moment{Detail: []byte(`{"a":[1,2,3,4],"z":1}`)}, model.Moment{Detail: []byte(`{"a":[5,6,7,8],"z":2}`)}, diff.Options{}, 4)
	if len(f.Changes) != 4 || !slices.Equal(f.Changes[0].Keys[0], []string{"a", "0"}) || f.Changes[1].Path != "z" {
		t.Errorf("got %+v", f.Changes)
	}
}

func TestEachSidesTreeIsMarkedAtItsOwnIndex(t *testing.T) {
	f := new(Source).compare(model.Moment{Detail: []byte(`{"a b":[{"id":1,"x":1}]}`)}, model.Moment{Detail: []byte(`{"a b":[{"id":2,"x":5},{"id":1,"x":2}]}`)}, diff.Options{}, 9)
	var got []string
	for _, c := range f.Changes {
		got = append(got, strings.Join(c.Keys[0], "/")+" and "+strings.Join(c.Keys[1], "/"))
	}
	if slices.Sort(got); !slices.Equal(got, []string{"a b and a b/0", "a b/0/x and a b/1/x"}) {
		t.Errorf("got %q", got)
	}
}

func TestCommandsInAdviceAreSetAsCode(t *testing.T) {
	for text, want := range map[string]template.HTML{
		"run `wsxd x '<i>'`, or use `watch`.": "run <code>wsxd x &#39;&lt;i&gt;&#39;</code>, or use <code>watch</code>.",
		"read a`b`c and <i>`":                 "read a`b`c and &lt;i&gt;`",
	} {
		if got := WithCode(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCommandsTakeNothingThatAShellWouldRun(t *testing.T) {
	for text, want := range map[string]string{
		"a.zip": "a.zip", "units[id=5].hp": `"units[id=5].hp"`, `C:\My games\a.zip`: `"C:\My games\a.zip"`,
		"$(x)": "X", "a`b`": "X", `a"b`: "X", "%PATH%": "X", "a\nb": "X", `a\`: "X", "--json": "X", "": "X",
	} {
		if got := word(text, "X"); got != want {
			t.Errorf("%q became %s, want %s", text, got, want)
		}
	}
}

func TestEveryTickOfEitherSideIsVisitedOnceInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var sides [2]diff.Side
		var want [12][2]string
		failures := 0
		for n := range sides {
			var moments []model.Moment
			for tick := range want {
				if random.IntN(2) == 0 {
					want[tick][n] = fmt.Sprint(n, tick)
					moments = append(moments, model.Moment{Tick: model.Tick(tick), Detail: []byte(want[tick][n])})
				}
			}
			fails := random.IntN(2)
			failures += fails
			sides[n].Moments = func(yield func(model.Moment, error) bool) {
				if !slices.ContainsFunc(moments, func(m model.Moment) bool { return !yield(m, nil) }) && fails > 0 {
					yield(model.Moment{}, errors.New("cut short"))
				}
			}
		}
		var got [12][2]string
		next := model.Tick(0)
		inStep(sides[0], sides[1], func(tick model.Tick, ours, theirs model.Moment) {
			if tick < next {
				t.Fatalf("tick %d comes out of order", tick)
			}
			got[tick], next = [2]string{string(ours.Detail), string(theirs.Detail)}, tick+1
		}, func(diff.Side, error) { failures-- })
		if got != want || failures != 0 {
			t.Fatalf("got %q, want %q; %d failures were not told", got, want, failures)
		}
	}
}

func TestACheckIsKnownOnlyAsFarAsTheEvidenceGoes(t *testing.T) {
	passed, failed := Check{Machine: "A", Passed: new(model.Tick(30))}, Check{Machine: "A", Failed: new(model.Tick(900))}
	recorded := Check{Machine: "A", recorded: new(model.Tick(500))}
	for _, c := range []struct {
		checks []Check
		want   string
		marks  int
	}{
		{[]Check{{Machine: "A"}}, "No result is known", 0},
		{[]Check{passed}, "A: last passed at tick 30, 10 ticks before the hashes differed, and later results are not known", 0},
		{[]Check{passed, recorded}, "A: never failed in its recording, which ends at tick 500", 0},
		{[]Check{passed, recorded, failed, failed}, "A: first failed at tick 900", 1},
	} {
		line := Timeline{Tick: 40}
		if line.addChecks(c.checks); !strings.HasPrefix(line.Checks[0], c.want) || len(line.Marks) != c.marks {
			t.Errorf("got %q and %v, want %q", line.Checks, line.Marks, c.want)
		}
	}
}

func TestAThirdStateIsASuspectsOnlyBesideAMajority(t *testing.T) {
	for want, locales := range map[string][]string{"Another suspect": nil, "Another machine": {"C", "C"}} {
		source, err := Join(filesOf(t, hubtest.Desync{Locales: locales})[0])
		if err != nil {
			t.Fatal(err)
		}
		if got := source.machineWith(new(model.Hash(0xbad))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOfALongTextOnlyADifferingByteIsPlotted(t *testing.T) {
	text := func(last string) model.Moment {
		return model.Moment{Detail: fmt.Appendf(nil, `{"log":"%s%s","ram":"%s%[2]s"}`, strings.Repeat("x", 400), last, strings.Repeat("ab", 256))}
	}
	f := new(Source).compare(text("01"), text("02"), diff.Options{Agreed: text("03").Detail}, 9)
	if slices.ContainsFunc(f.Changes, func(c change) bool { return c.Agreed != "" }) {
		t.Errorf("a text's start stands beside its end: %+v", f.Changes)
	}
	if got := slices.Compact(f.plotted); f.Total != 2 || !slices.Equal(got, []string{"ram[0x100]"}) {
		t.Errorf("%d fields differ, and %q are plotted", f.Total, got)
	}
}
