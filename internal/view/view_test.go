package view

import (
	"bytes"
	"errors"
	"slices"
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
		line := source.Timeline()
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
		if f := compare(ours, theirs, diff.Options{OtherKeys: verdict == "hidden"}, 1); f.Verdict != verdict || verdict == "differs" && !f.Changes[0].Watch {
			t.Errorf("got %+v, want %s", f, verdict)
		}
	}
}

func TestRareFieldsAreNotCrowdedOut(t *testing.T) {
	f := compare(model.Moment{Detail: []byte(`{"a":[1,2,3,4],"z":1}`)}, model.Moment{Detail: []byte(`{"a":[5,6,7,8],"z":2}`)}, diff.Options{}, 2)
	if len(f.Changes) != 2 || !slices.Equal(f.Changes[0].Keys, []string{"a", "0"}) || f.Changes[1].Path != "z" {
		t.Errorf("got %+v", f.Changes)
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
