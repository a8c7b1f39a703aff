package daemon

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/game/content"
	"github.com/wsxd/wsxd/internal/recording/compare"
)

func openBundle(t *testing.T, path string) *bundle.Bundle {
	t.Helper()
	written, err := bundle.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { written.Close() })
	return written
}

func TestWhatGamesDeclareAndDoReachesBothBundles(t *testing.T) {
	t.Parallel()
	const entry = `{"site":"spawn","value":%d,"scope":["combat","/home/marta/x"],"entity":7,"checkpoint":true}`
	for _, state := range []string{`"engine":%d`, `"detail":{"x":%d}`} {
		paths := play(t, [2]*carrier{startCarrier(t), startCarrier(t)}, func(i int, game *carrier) {
			game.send(`{"type":"begin","match":"m","rollback":true,"setup":{"seed":%d, "password":"hunter22"},"fieldTypes":{"by.jo@example.org.x":"bits"}}`, i)
			for _, x := range []int{0, i} {
				game.send(`{"type":"tick","tick":1,"input":0,"trace":[`+entry+`],`+state+`}`, x, x)
			}
			game.send(`{"type":"confirm","tick":1}`)
		})
		for i, path := range paths {
			written := openBundle(t, path)
			r, theirs := written.Report, written.Report.Peers[0]
			if r.Course == nil || theirs.Course == nil {
				t.Fatalf("%s: the courses are %v and %v", state, r.Course, theirs.Course)
			}
			if (r.Course.Rollbacks[0].Changed != nil) != (i == 1) || (theirs.Course.Rollbacks[0].Changed != nil) != (i == 0) {
				t.Errorf("game %d has the courses %+v and %+v", i, r.Course, theirs.Course)
			}
			if got, want := theirs.Environment["setup"], fmt.Sprintf(`{"password":"%%SECRET%%","seed":%d}`, 1-i); got != want {
				t.Errorf("their setup is %s", got)
			}
			recording, err := compare.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			recording.Close()
			for _, types := range []string{string(r.FieldTypes), string(recording.Header.FieldTypes)} {
				if !strings.Contains(types, `"bits"`) || strings.Contains(types, "jo@") {
					t.Errorf("the field types are %s", types)
				}
			}
			for _, name := range []string{bundle.EntryTraceLocal, bundle.EntryTracePeer} {
				if trace, _ := written.ReadEntry(name); !strings.Contains(string(trace), `"scope":["combat","/home/%USERNAME%/x"],"entity":7,"checkpoint":true`) {
					t.Errorf("%s is %s", name, trace)
				}
			}
		}
	}
}

func TestArgumentsAndFilesReachThePeersBundleEvenIfHashedLate(t *testing.T) {
	t.Parallel()
	var games [2]*carrier
	for i := range games {
		games[i] = startCarrier(t, func(c *Config) { c.Game, c.ShareArgs = []string{"game", "-fast", "-connect", "203.0.113.9"}, i == 0 })
	}
	hashed := func(i int, game *carrier) {
		files := content.Set{1: {Name: "a.wad", ID: 1, Hash: uint64(i + 1)}}
		game.loop.await(t.Context(), func() { game.comparer.Files = files }, func() bool { return true })
	}
	hashed(0, games[0])
	paths := play(t, games, func(i int, game *carrier) {
		game.send(`{"type":"begin","match":"m"}`)
		game.loop.await(t.Context(), func() {}, func() bool { return game.session.Running() != nil })
		hashed(i, game)
		game.send(`{"type":"tick","tick":1,"detail":%d}`, i)
	})
	for i, path := range paths {
		r := openBundle(t, path).Report
		for side, environment := range map[int]map[string]string{i: r.Environment, 1 - i: r.Peers[0].Environment} {
			if environment["args"] != []string{"-fast -connect …", ""}[side] || environment["files"] == "" || environment["file.a.wad"] != fmt.Sprintf("%016x", side+1) {
				t.Errorf("in bundle %d, game %d has %v", i, side, environment)
			}
		}
		if hints := strings.Join(r.Hints, " "); strings.Contains(hints, "-fast") {
			t.Errorf("arguments that one side does not share are a lead: %s", hints)
		}
	}
}

func TestAnAuthoritySettlesATieInBundlesAndRecordings(t *testing.T) {
	t.Parallel()
	paths := play(t, [2]*carrier{startCarrier(t), startCarrier(t)}, func(i int, game *carrier) {
		game.send(`{"type":"begin","match":"m","authority":%d,"spectator":%[1]d}`, i)
		game.send(`{"type":"tick","tick":1,"detail":%d}`, i)
	})
	for i, path := range paths {
		written := openBundle(t, path)
		text, _ := written.ReadEntry(bundle.EntryDiff)
		if r := written.Report; r.Suspect != []string{"us", "them"}[i] || r.Peers[0].Authority != (i == 0) || !strings.Contains(string(text), "the authority had") {
			t.Errorf("game %d suspects %s:\n%s", i, r.Suspect, text)
		}
	}
	if got := compareRecordings(t, paths).Suspects; len(got) != 1 || got[0] != paths[0] {
		t.Errorf("compare suspects %v", got)
	}
}

func compareRecordings(t *testing.T, paths [2]string) *compare.Divergence {
	t.Helper()
	var recordings []*compare.Recording
	for _, path := range paths {
		recording, err := compare.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer recording.Close()
		recordings = append(recordings, recording)
	}
	result, err := compare.Recordings(recordings, compare.Options{})
	if err != nil || result.Divergence == nil {
		t.Fatalf("%+v: %v", result, err)
	}
	return result.Divergence
}

func TestATraceThatCountsIsADesyncOnlyWhereBothSidesHaveItWhole(t *testing.T) {
	t.Parallel()
	paths := play(t, [2]*carrier{startCarrier(t), startCarrier(t)}, func(i int, game *carrier) {
		game.send(`{"type":"begin","match":"m","components":["world"],"compare":["trace","input"]}`)
		for tick, trace := range [][2]string{
			{`[]`, `null`}, {`["a"]`, `[],"partial":true`}, {`["a"]`, `[{bad}]`}, {`["a"]`, `"a"`}, {`["x/a.c:1"]`, `["y/a.c:2"]`}, {`["a"]`, `["b"]`},
		} {
			game.send(`{"type":"tick","tick":%d,"components":[1],"detail":{},"input":[1],"trace":%s}`, tick, trace[i])
		}
	})
	for _, path := range paths {
		if r := openBundle(t, path).Report; r.Tick != 5 || !r.Exact || fmt.Sprint(r.Differing, r.Compare) != "[trace] [trace input]" || r.Groups[0].Engine == r.Groups[1].Engine {
			t.Errorf("tick %d, in %v of %v, with the groups %v", r.Tick, r.Differing, r.Compare, r.Groups)
		}
	}
	if d := compareRecordings(t, paths); d.Tick != 5 || fmt.Sprint(d.Differing) != "[trace]" {
		t.Errorf("compare finds %v at tick %d", d.Differing, d.Tick)
	}
}

func TestOnlyAnotherListToCompareIsWarnedOf(t *testing.T) {
	t.Parallel()
	for theirs, want := range map[string]string{`["trace"]`: "", `[]`: "it counts neither", `["input","trace"]`: "we count trace, and it counts trace and input"} {
		games := [2]*carrier{startCarrier(t), startCarrier(t)}
		paths := play(t, games, func(i int, game *carrier) {
			game.send(`{"type":"begin","match":"m","compare":%s}`, []string{`["trace"]`, theirs}[i])
			game.send(`{"type":"tick","tick":1,"detail":%d}`, i)
		})
		var got string
		games[0].loop.await(t.Context(), func() { got = strings.Join(games[0].monitor.snapshot().Warnings, " ") }, func() bool { return true })
		if !strings.Contains(got, want) || strings.Contains(got, "are not compared") != (want != "") {
			t.Errorf("against %s the warnings are %q", theirs, got)
		}
		if environment := openBundle(t, paths[0]).Report.Peers[0].Environment; environment["compare"] != "" {
			t.Errorf("the list is in %v", environment)
		}
	}
}

func TestASetupWithIdsAndSecretsAsNumbersStillNamesItsDifference(t *testing.T) {
	t.Parallel()
	paths := play(t, [2]*carrier{startCarrier(t), startCarrier(t)}, func(i int, game *carrier) {
		game.send(`{"type":"begin","match":"m","setup":{"owner":76561198000000001,"password":12345678,"seed":%d}}`, i)
		game.send(`{"type":"tick","tick":1,"detail":%d}`, i)
	})
	r := openBundle(t, paths[0]).Report
	if all := fmt.Sprint(r.Environment, r.Peers[0].Environment); strings.Contains(all, "7656119") || strings.Contains(all, "12345678") {
		t.Errorf("the environments are %s", all)
	}
	if hints := strings.Join(r.Hints, " "); !strings.Contains(hints, "setup.seed") {
		t.Errorf("the hints are %s", hints)
	}
}
