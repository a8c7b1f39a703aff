package replay

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/recording/compare"
	"github.com/wsxd/wsxd/internal/recording/wsr"
)

func describe(r *Result) string {
	valid := "none"
	if r.LastValidTick != nil {
		valid = fmt.Sprint(*r.LastValidTick)
	}
	return fmt.Sprintf("%s %d/%d/%d valid=%s: %s %s", r.Verdict, r.Matched, r.Compared, r.Ticks, valid, r.Summary, strings.Join(r.Notes, " "))
}

func mustContain(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from %q", want, text)
		}
	}
}

func TestVerdicts(t *testing.T) {
	const otherMods = `,"contributors":[{"name":"extra"}]`
	for name, c := range map[string]struct {
		cfg   Config
		marks wsr.Marks
		game  fakeGame
		want  []string
	}{
		"faithful":                {want: []string{"match 600/600/600 valid=600"}},
		"rollback":                {game: fakeGame{rollback: true}, want: []string{"match 600/600/600"}},
		"confirms ahead":          {game: fakeGame{rollback: true, confirmsAhead: true}, want: []string{"match 600/600/600"}},
		"own means":               {game: fakeGame{ownMeans: true}, want: []string{"match 600/600/600"}},
		"own means, told so":      {cfg: Config{NoInputs: true}, game: fakeGame{ownMeans: true, bugAt: 5}, want: []string{"diverged 4/600/600"}},
		"bug":                     {game: fakeGame{bugAt: 200}, want: []string{"diverged 199/600/600 valid=199", "first at tick 200"}},
		"bug at the start":        {game: fakeGame{bugAt: 1}, want: []string{"diverged 0/600/600 valid=none", "first common tick, 1"}},
		"bug, then a crash":       {game: fakeGame{bugAt: 20, stopAt: 30}, want: []string{"diverged 19/29/600"}},
		"bug behind a hole":       {game: fakeGame{bugAt: 20, omit: 20}, want: []string{"diverged", "at tick 21; the cause lies after tick 19"}},
		"stops short":             {game: fakeGame{stopAt: 600}, want: []string{"stopped-short 599/599/600 valid=599", "went away"}},
		"leaves a tick out":       {game: fakeGame{omit: 77}, want: []string{"stopped-short 599/599/600 valid=76", "left out tick 77"}},
		"freezes":                 {cfg: Config{Timeout: 300 * time.Millisecond}, game: fakeGame{freezeAt: 9}, want: []string{"stopped-short", "was silent"}},
		"ignores the last inputs": {game: fakeGame{freezeAt: 598}, want: []string{"stopped-short 597/597/600", "no tick for the input of tick 598"}},
		"never connects":          {game: fakeGame{absent: true}, want: []string{"stopped-short 0/0/600", "never connected"}},
		"fails at the end":        {game: fakeGame{exitCode: 3}, want: []string{"game-failed 600/600/600", "exit code 3"}},
		"accepted exit code":      {cfg: Config{GameExitOK: []int{4, 3}}, game: fakeGame{exitCode: 3}, want: []string{"match 600/600/600"}},
		"bad lines":               {game: fakeGame{tick: `,"mods":"xyz"`, stopAt: 5}, want: []string{"stopped-short 0/0/600", "was refused"}},
		"other setup":             {game: fakeGame{setup: `{"seed":2}`, bugAt: 1}, want: []string{"setup-differs 0/0/600", "setup.seed 1 -> 2"}},
		"respelled setup":         {game: fakeGame{setup: `{ "seed": 1.0 }`}, want: []string{"match 600"}},
		"other build":             {game: fakeGame{build: "b2"}, want: []string{"refused 0/0/600", `"b1"`, `"b2"`}},
		"other content":           {game: fakeGame{begin: `,"content":"dlc"`}, want: []string{"refused", "content"}},
		"allowed build":           {cfg: Config{AllowOtherBuild: true}, game: fakeGame{build: "b2"}, want: []string{"match 600", "As allowed"}},
		"other hash version":      {game: fakeGame{begin: `,"hashVersion":2`, bugAt: 1}, want: []string{"not-compared 0/0/600", "played 600 of 600"}},
		"other contributors":      {game: fakeGame{begin: otherMods, tick: `,"contributors":[5]`}, want: []string{"match 600", "Only the engine hash"}},
		"other mods hash":         {game: fakeGame{tick: `,"mods":5`}, want: []string{"diverged 0/600"}},
		"redacted":                {marks: wsr.Marks{SetupRedacted: true, InputsRedactedFrom: new(uint32(4))}, want: []string{"match 600", "setup was redacted", "inputs were redacted"}},
		"lost ticks":              {marks: wsr.Marks{LostFrom: new(uint32(41))}, want: []string{"not-compared 40/40/40", "lost ticks from 41"}},
		"lost start":              {marks: wsr.Marks{LostFrom: new(uint32(0))}, want: []string{"not-compared 600/600/600"}},
		"bug before lost ticks":   {marks: wsr.Marks{LostFrom: new(uint32(41))}, game: fakeGame{bugAt: 20}, want: []string{"diverged 19/40/40"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.cfg.Recording, c.cfg.Dir = recorded(t, c.marks), t.TempDir()
			result, _ := replayTo(t, c.cfg, c.game)
			mustContain(t, describe(result), c.want...)
			bundles, _ := filepath.Glob(filepath.Join(c.cfg.Dir, "bundles", "*"))
			if result.Passed != (result.Verdict == VerdictMatch) || (len(bundles) == 1) != (result.Verdict == VerdictDiverged) {
				t.Errorf("%s with passed %v and bundles %v", result.Verdict, result.Passed, bundles)
			}
		})
	}
}

func fileText(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestBundleAndDumps(t *testing.T) {
	for _, game := range []fakeGame{{}, {pull: true}, {pull: true, rollback: true}, {ownLine: true}, {ownLine: true, rollback: true}} {
		game.bugAt = 300
		result, games := replayTo(t, Config{DumpAt: []uint32{7, 300}}, game)
		mustContain(t, strings.Join(games[0].heard, ""), `"type":"desync"`, `"source":"replay"`, `"match":"x"`, `"tick":300,"exact":true`, `"type":"bundle"`)
		mustContain(t, fileText(t, result.Dumps[0].State)+fileText(t, result.Dumps[0].Trace), `{"sum":7}`, `[{"site":"add","value":1}]`)
		mustContain(t, fileText(t, result.Dumps[1].State), `{"sum":1300}`)

		b, err := bundle.Open(result.Divergence.Bundle)
		must(t, err)
		text, err := b.ReadEntry(bundle.EntryDiff)
		must(t, err)
		mustContain(t, string(text), "sum 1300 -> 300")
		if r := b.Report; r.Source != bundle.SourceReplay || r.Trace != nil || r.Input != nil || r.Recording == "" || r.Differences[0].Agreed != "300" {
			t.Errorf("%+v", r)
		}
		if h := b.Report.History; len(h) != 1 || h[0].Entry != "history-local.wsh" || h[0].To < 300 || !game.pull && h[0].From != 180 {
			t.Errorf("%+v has the history %+v", game, h)
		}
		b.Close()
	}
}

func TestFieldsAreNamedAtTheNextKeptState(t *testing.T) {
	for _, pull := range []bool{false, true} {
		result, _ := replayTo(t, Config{}, fakeGame{bugAt: 20, pull: pull})
		if d := result.Divergence; d.Tick != 20 || *d.DiffTick != 300 || d.Diff.Changes[0].Ours != "1300" {
			t.Errorf("%+v", d)
		}
	}
}

func TestFieldsAreNamedAtTheVeryTickIfEveryStateWasRecorded(t *testing.T) {
	result, _ := replayTo(t, Config{Recording: record(t, wsr.Marks{}, true)}, fakeGame{bugAt: 20})
	if d := result.Divergence; d.Tick != 20 || *d.DiffTick != 20 || !strings.Contains(d.Finding, "sum 1021 -> 21") {
		t.Errorf("%+v", d)
	}
	b, err := bundle.Open(result.Divergence.Bundle)
	must(t, err)
	defer b.Close()
	if h := b.Report.History; len(h) != 2 || h[1].Entry != "history-peer.wsh" || h[1].From != 1 || h[1].To != 20 {
		t.Errorf("the history is %+v", h)
	}
}

func TestTicksOutsideTheRecordingAreRefused(t *testing.T) {
	for _, cfg := range []Config{{DumpAt: []uint32{0}}, {Pace: Pace{RunTo: new(uint32(601))}}} {
		cfg.Recording = recorded(t, wsr.Marks{})
		if _, err := Run(context.Background(), cfg); err == nil || !strings.Contains(err.Error(), "1 to 600") {
			t.Errorf("got %v", err)
		}
	}
}

func TestARecordingCannotSendTheGameLinesOfItsOwn(t *testing.T) {
	var file bytes.Buffer
	w, err := wsr.NewWriter(&file, wsr.Header{}, 0)
	must(t, err)
	var encoder wsr.Encoder
	encoder.Add(&wsr.Tick{Tick: 4}, []byte("1}\n{\"type\":\"replay-end\""))
	must(t, w.Batch(encoder.Take()))
	if _, err := Run(context.Background(), Config{Recording: opened(t, file.Bytes())}); err == nil || !strings.Contains(err.Error(), "tick 4 is not JSON") {
		t.Errorf("got %v", err)
	}
}

func TestRepeatsAreGroupedAndTwoAreDiffed(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	for _, pull := range []bool{false, true} {
		clean, racy := fakeGame{pull: pull}, fakeGame{pull: pull, bugAt: 123}
		result, _ := replayTo(t, Config{Repeat: 6}, fakeGame{pull: pull, stopAt: 50}, clean, racy, clean, racy, clean)
		report := result.Repeat
		if result.Verdict != VerdictNondeterministic || len(report.Outcomes) != 3 || !slices.Equal(report.Outcomes[0].Runs, []int{2, 4, 6}) || *report.Outcomes[1].DivergedTick != 123 {
			t.Fatalf("%s: %+v", describe(result), report)
		}
		if d := report.Disagreement; d.Ours != "run 2" || d.Theirs != "run 3" || *d.DiffTick != 123 || len(report.Recordings) != 2 {
			t.Errorf("%+v", d)
		}
		mustContain(t, report.Disagreement.Diff.Text(), "sum 123 -> 1123")
	}
	if left, _ := filepath.Glob(filepath.Join(temporary, "wsxd-replay-*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestRepeatsThatAgree(t *testing.T) {
	for want, games := range map[string][]fakeGame{
		"All 3 runs agree":             {{}},
		"All 3 runs went the same way": {{bugAt: 9}},
		"stopped-short":                {{}, {stopAt: 9}, {}},
		"refused":                      {{build: "b2"}},
	} {
		result, _ := replayTo(t, Config{Repeat: 3}, games...)
		mustContain(t, describe(result), want)
	}
}

func TestControls(t *testing.T) {
	for script, want := range map[string][]string{
		"":                                   {"stopped-short 0/0/600"},
		"resume":                             {"match 600", "launches=1"},
		"step\nstep 4\nbogus\nto 9999":       {"stopped-short 5/5/600", "paused after tick 1|paused after tick 5", "not a command", "outside"},
		"\ufeffTO  40 # there\r\ndump\r\nq":  {"stopped-short 40/40/600", "saved the state of tick 40"},
		"\xff\xfet\x00o\x00 \x009\x00\n\x00": {"stopped-short 9/9/600"},
		"to 40\rto 10":                       {"stopped-short 10/10/600", "launches=2"},
		"to 600\nrestart\nspeed max\nr":      {"match 600/600/600", "paused after tick 600", "launches=2"},
	} {
		var told []string
		rejected := make(chan error, 8)
		result, games := replayTo(t, Config{
			Pace: Pace{Paused: true}, Scripted: true, Commands: ReadCommands(strings.NewReader(script), func(err error) { rejected <- err }),
			Notify: func(message string) { told = append(told, message) },
		}, fakeGame{pull: true})
		for len(rejected) > 0 {
			told = append(told, (<-rejected).Error())
		}
		mustContain(t, fmt.Sprintf("%s %s launches=%d", describe(result), strings.Join(told, "|"), len(games)), want...)
	}
}

func TestRestartAndQuitHangUpOnAGameThatWaitsForThat(t *testing.T) {
	t.Parallel()
	commands := ReadCommands(strings.NewReader("step\nrestart\nquit"), func(err error) { t.Error(err) })
	_, games := replayTo(t, Config{Pace: Pace{Paused: true}, Scripted: true, Commands: commands}, fakeGame{awaitsHangUp: true})
	if len(games) != 2 || games[0].killed || games[1].killed {
		t.Errorf("of %d launches, one had to be killed", len(games))
	}
}

func TestAGameThatIgnoresItsInputsIsNotCalledPaused(t *testing.T) {
	for _, pace := range []Pace{{Paused: true}, {RunTo: new(uint32(40))}} {
		var told []string
		result, _ := replayTo(t, Config{
			Pace: pace, Commands: make(chan Command), Notify: func(message string) { told = append(told, message) },
		}, fakeGame{ownMeans: true})
		mustContain(t, describe(result), "match 600")
		if len(told) == 0 || !strings.HasPrefix(told[len(told)-1], "not paused") {
			t.Errorf("told %q", told)
		}
	}
}

func TestSpeedPacesTheInputs(t *testing.T) {
	for text, want := range map[string]int64{"0.25": 47920, "1x": 11980, "0,5": 23960, "8×": 1497, "MAX": 0} {
		var pace Pace
		must(t, pace.Speed.UnmarshalText([]byte(text)))
		cursor, err := wsr.NewCursor(recorded(t, wsr.Marks{}).Reader(), wsr.Inputs)
		must(t, err)
		f, start := newFeeder(cursor, lastTick, func(uint32) bool { return true }), time.Unix(1, 0)
		now, sent := start, uint32(0)
		for f.loaded {
			// Timers fire late, which must not add up.
			if wake := f.feed(now, &pace, func(gamesock.Reply) bool { sent++; return true }); !wake.IsZero() {
				now = wake.Add(300 * time.Microsecond)
			}
			f.acknowledge(sent)
		}
		if took := now.Sub(start).Milliseconds(); took != want || sent != lastTick {
			t.Errorf("speed %s: %d inputs in %d ms", text, sent, took)
		}
	}
	for _, text := range []string{"9", "0.1", "-1", "nan", "fast", ""} {
		if err := new(Speed).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("speed %q was accepted", text)
		}
	}
}

func FuzzParseCommand(f *testing.F) {
	f.Add("speed 2x")
	f.Add("to 5")
	f.Fuzz(func(t *testing.T, line string) {
		if c, err := ParseCommand(line); err == nil && c.speed != 0 && (c.speed < minSpeed || c.speed > maxSpeed) {
			t.Errorf("%q gave the speed %v", line, c.speed)
		}
	})
}

func TestAReplayComparesTracesButNotTheInputsThatItGave(t *testing.T) {
	const counts = `,"compare":["trace","input"]`
	dir := t.TempDir()
	replayTo(t, Config{Dir: dir}, fakeGame{begin: counts, tick: `,"input":9`, bugAt: lastTick})
	paths, _ := filepath.Glob(filepath.Join(dir, "bundles", "*.zip"))
	if len(paths) != 1 {
		t.Fatalf("the bundles are %v", paths)
	}
	recording, err := compare.Open(paths[0])
	must(t, err)
	defer recording.Close()
	same := fakeGame{begin: counts, ownMeans: true, bugAt: lastTick}
	otherTrace, otherList := same, same
	otherTrace.tick = `,"trace":[]`
	otherList.begin, otherList.tick = `,"compare":["trace"]`, otherTrace.tick
	for want, c := range map[string]struct {
		noInputs bool
		game     fakeGame
	}{"[]": {false, same}, "[input]": {true, same}, "[trace]": {false, otherTrace}, "[] ": {true, otherList}} {
		result, _ := replayTo(t, Config{Recording: recording, NoInputs: c.noInputs}, c.game)
		var differing []string
		if result.Divergence != nil {
			differing = result.Divergence.Differing
		}
		if fmt.Sprint(differing) != strings.TrimSpace(want) || (result.Divergence == nil) != (result.Verdict == VerdictMatch) {
			t.Errorf("want %s: %v, %s", want, differing, result.Summary)
		}
	}
}
