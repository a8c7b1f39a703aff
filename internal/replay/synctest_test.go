package replay

import (
	"archive/zip"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/recording/wsr"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

const canSave = `,"can":["snapshots"]`

type hook = func(g *fakeGame, message string, tick uint32) bool

// badLoad has a load of the ticks from..to go wrong, in a new process or in the old one. It shows at once, or at a later tick.
func badLoad(fresh bool, from, to, showsAt uint32) hook {
	return func(g *fakeGame, message string, tick uint32) bool {
		if message == "load" && (g.ran == 0) == fresh && tick >= from && tick <= to {
			g.hidden = 1000
		}
		if message == "input" && tick >= showsAt {
			g.sum, g.hidden = g.sum+g.hidden, 0
		}
		return false
	}
}

func syncTestOf(t *testing.T, cfg Config, games ...fakeGame) (*Result, []*fakeGame) {
	t.Helper()
	cfg.SyncTest, cfg.Until = cmp.Or(cfg.SyncTest, &SyncTest{Depth: 3, FreshEvery: 25}), cmp.Or(cfg.Until, new(uint32(70)))
	for i := range games {
		games[i].hello = canSave
	}
	return replayTo(t, cfg, games...)
}

func TestSyncTestNamesTheFieldAndTheFirstSave(t *testing.T) {
	t.Parallel()
	for mode, game := range map[string]fakeGame{
		"push": {}, "own line": {ownLine: true}, "pull": {pull: true}, "rollback": {rollback: true},
		"rollback, pull": {rollback: true, pull: true}, "confirms ahead": {rollback: true, confirmsAhead: true},
	} {
		for name, c := range map[string]struct {
			hook hook
			want string
			lead analysis.Kind
		}{
			"leak":           {badLoad(false, 33, 99, 0), "rollback-differs save=33 tick=34", analysis.Rollback},
			"late leak":      {badLoad(false, 12, 99, 50), "rollback-differs save=12 tick=50", analysis.Rollback},
			"last save":      {badLoad(false, 69, 99, 0), "rollback-differs save=69 tick=70", analysis.Rollback},
			"bad load":       {badLoad(true, 33, 99, 0), "load-differs save=33 tick=34", analysis.Load},
			"late, any save": {badLoad(true, 7, 99, 66), "load-differs save=7 tick=66", analysis.Load},
		} {
			t.Run(mode+"/"+name, func(t *testing.T) {
				if mode != "push" && (mode != "rollback, pull" || name != "leak") {
					testenv.Long(t)
				}
				game := game
				game.hook = c.hook
				result, _ := syncTestOf(t, Config{}, game)
				d := result.Divergence
				if d == nil || d.report == nil || result.SyncTest == nil || result.SyncTest.Save == nil {
					t.Fatal(describe(result))
				}
				got := fmt.Sprintf("%s save=%d tick=%d", result.Verdict, *result.SyncTest.Save, d.Tick)
				if lead := d.report.Leads[0]; got != c.want || result.SyncTest.Field != "sum" || lead.Kind != c.lead || lead.Confidence != analysis.Shown || !d.Exact {
					t.Errorf("%s, field %q, lead %+v: %s", got, result.SyncTest.Field, lead, describe(result))
				}
				mustHoldNoSnapshot(t, d.Bundle)
			})
		}
		result, games := syncTestOf(t, Config{}, game)
		mustContain(t, describe(result), "match 70/70/70", "69 rollbacks and 2 loads")
		if len(result.Notes) > 0 || games[1].ran != 70+67*3+2+1 {
			t.Errorf("%s: ran %d ticks: %s", mode, games[1].ran, describe(result))
		}
	}
}

func mustHoldNoSnapshot(t *testing.T, path string) {
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	for _, file := range archive.File {
		entry, err := file.Open()
		must(t, err)
		content, err := io.ReadAll(entry)
		must(t, err)
		if text := string(content); strings.Contains(text, snapshotMark) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(snapshotMark[:12]))) {
			t.Errorf("%s holds a snapshot", file.Name)
		}
	}
}

func TestSyncTestVerdicts(t *testing.T) {
	t.Parallel()
	on := func(wanted string, from uint32, do func(g *fakeGame) bool) fakeGame {
		return fakeGame{hook: func(g *fakeGame, message string, tick uint32) bool { return message == wanted && tick >= from && do(g) }}
	}
	answer := func(line string) fakeGame {
		return on("save", 9, func(g *fakeGame) bool { g.send("%s", line); return true })
	}
	both := func(g *fakeGame, message string, tick uint32) bool {
		return badLoad(true, 5, 99, 0)(g, message, tick) || badLoad(false, 60, 99, 0)(g, message, tick)
	}
	for name, c := range map[string]struct {
		cfg   Config
		games []fakeGame
		want  []string
	}{
		"differs plainly":  {games: []fakeGame{{bugAt: 20, hook: both}}, want: []string{"diverged 19/70", "not tried"}},
		"both":             {games: []fakeGame{{hook: both}}, want: []string{"rollback-differs", "save of tick 60"}},
		"no rollbacks":     {Config{SyncTest: &SyncTest{FreshEvery: 500}}, []fakeGame{{hook: both}}, []string{"load-differs", "save of tick 5 "}},
		"deeper than long": {Config{SyncTest: &SyncTest{Depth: 9}, Until: new(uint32(4))}, []fakeGame{{}}, []string{"match", "3 rollbacks and 0 loads"}},
		"no bundle":        {Config{NoBundle: true}, []fakeGame{{hook: both}}, []string{"rollback-differs", "sum differs"}},
		"once":             {games: []fakeGame{{}, {bugAt: 20}, {}}, want: []string{"nondeterministic", "went another way"}},
		"right once":       {games: []fakeGame{{}, {bugAt: 20}}, want: []string{"nondeterministic", "two plain runs differ first at tick 20"}},
		"saving harms":     {games: []fakeGame{on("save", 0, func(g *fakeGame) bool { g.sum++; return false })}, want: []string{"rollback-differs", "Saving changes the game"}},
		"crash on load":    {games: []fakeGame{on("load", 30, func(g *fakeGame) bool { return g.conn.Close() == nil })}, want: []string{"stopped-short", "save of tick 30", "went away"}},
		"cannot save":      {games: []fakeGame{answer(`"snapshot","error":"disk full"`)}, want: []string{"stopped-short", "disk full"}},
		"not base64":       {games: []fakeGame{answer(`"snapshot","tick":9,"data":"?"`)}, want: []string{"stopped-short", "snapshot was refused"}},
		"another tick":     {games: []fakeGame{answer(`"snapshot","tick":10,"data":"AA=="`)}, want: []string{"stopped-short", "saved tick 10 when tick 9"}},
		"fails at the end": {games: []fakeGame{{}, {exitCode: 3}}, want: []string{"game-failed", "exit code 3"}},
		"mute when again":  {games: []fakeGame{on("load", 30, func(g *fakeGame) bool { g.omit = 32; return false })}, want: []string{"stopped-short", "left out tick 32"}},
		"ignores save": {Config{Timeout: 400 * time.Millisecond}, []fakeGame{on("save", 0, func(*fakeGame) bool { return true })},
			[]string{"stopped-short", "did not answer the save of tick 1 "}},
	} {
		t.Run(name, func(t *testing.T) {
			result, games := syncTestOf(t, c.cfg, c.games...)
			mustContain(t, describe(result), c.want...)
			for i, game := range games {
				select {
				case <-game.done:
				default:
					t.Errorf("launch %d is still running", i+1)
				}
			}
		})
	}
	result, games := replayTo(t, Config{SyncTest: &SyncTest{Depth: 1}}, fakeGame{})
	if result.Verdict != VerdictRefused || result.Snapshots || len(games) != 1 || !strings.Contains(result.Next, `"can":["snapshots"]`) {
		t.Error(describe(result))
	}
}

func TestALoadThatFailsIsCountedAndBlamesNoLaterLine(t *testing.T) {
	t.Parallel()
	result, _ := syncTestOf(t, Config{}, fakeGame{hook: func(g *fakeGame, message string, tick uint32) bool {
		if message == "load" && tick == 30 {
			g.send(`"snapshot","error":"too old"`)
			g.send(`"tick","tick":1,"engine":1`)
		}
		return false
	}})
	if mustContain(t, describe(result), "save of tick 30", "too old"); result.SyncTest.Rollbacks != 30 || len(result.Notes) > 0 {
		t.Errorf("%d rollbacks: %s", result.SyncTest.Rollbacks, describe(result))
	}
}

func TestARaceIsNoRollbackBug(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	caught := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		result, _ := syncTestOf(t, Config{NoBundle: true, Until: new(uint32(20))}, fakeGame{hook: func(g *fakeGame, message string, tick uint32) bool {
			if message == "input" && tick == 10 && random.IntN(4) == 0 {
				g.sum++
			}
			return false
		}})
		if result.Verdict == VerdictNondeterministic {
			caught++
		} else if result.Verdict != VerdictDiverged && result.Verdict != VerdictMatch {
			t.Errorf("seed %d: %s", seed, describe(result))
		}
	}
	if caught == 0 {
		t.Error("no race came as far as the controls")
	}
}

func TestAScriptLoadsEachSaveOnceAndHoldsFew(t *testing.T) {
	recording, random := recorded(t, wsr.Marks{}), rand.New(rand.NewPCG(1, 1))
	for range 100 {
		p := plan{to: 1 + random.Uint32N(lastTick), depth: 1 + random.IntN(12), firstSave: 1 + random.Uint32N(50), lastSave: random.Uint32N(lastTick)}
		inputs, err := wsr.NewCursor(recording.Reader(), wsr.Inputs)
		must(t, err)
		hashes, err := wsr.NewCursor(recording.Reader(), 0)
		must(t, err)
		s, at, nextLoad, saved := newScript(p, inputs, hashes), uint32(0), p.firstSave, map[uint32]bool{}
		for o := s.next(); o != nil; o = s.next() {
			good := len(s.open) <= p.depth && len(s.orders) <= p.depth+3
			switch o.kind {
			case orderInput:
				good = good && o.tick == at+1
			case orderSave:
				good, saved[o.tick] = good && o.tick == at, true
			case orderLoad:
				good = good && saved[o.tick] && o.tick == nextLoad && at == min(o.tick+uint32(p.depth), p.to)
				nextLoad++
			}
			if !good {
				t.Fatalf("%+v: after tick %d comes order %d of tick %d", p, at, o.kind, o.tick)
			}
			at = o.tick
			s.sent()
		}
		if at != p.to || nextLoad != max(p.firstSave, min(p.lastSave+1, p.to)) {
			t.Fatalf("%+v ends at tick %d, before the load of %d", p, at, nextLoad)
		}
	}
}

func TestAShelfIsBoundedAndEven(t *testing.T) {
	for _, size := range []int{10, 1 << 20, 18 << 20} {
		s, data := shelf{stride: firstStride}, make([]byte, size)
		for tick := uint32(1); tick <= 200_000; tick++ {
			if s.due(tick) {
				s.ask(tick)
				s.add(&save{tick, data})
			}
			if len(s.saves) > shelfSaves || len(s.saves)*size > shelfBytes {
				t.Fatalf("%d saves of %d bytes", len(s.saves), size)
			}
		}
		for tick := uint32(2); tick <= 200_000; tick += 97 {
			if gap := tick - s.before(tick).tick; gap > 2*s.stride || int(s.stride)*min(shelfSaves, shelfBytes/size) > 3*200_000 {
				t.Fatalf("size %d: tick %d is %d after a save, with a stride of %d", size, tick, gap, s.stride)
			}
		}
	}
}

func TestGoingBackBySnapshots(t *testing.T) {
	t.Parallel()
	cannotSave := func(g *fakeGame, message string, _ uint32) bool {
		if message == "save" {
			g.send(`"snapshot","error":"disk full"`)
		}
		return message == "save"
	}
	const thereAndBack = "to 400\nto 120\ndump\nto 60\nto 130\nto 110\nresume"
	for name, c := range map[string]struct {
		script string
		game   fakeGame
		want   []string
	}{
		"push":            {want: []string{"match 600/600/600", "snapshot of tick 101|paused after tick 120|saved the state of tick 120", "launches=1"}},
		"pull":            {game: fakeGame{pull: true}, want: []string{"match 600/600/600", "saved the state of tick 120", "launches=1"}},
		"rollback":        {game: fakeGame{rollback: true}, want: []string{"match 600/600/600", "launches=1"}},
		"after a desync":  {game: fakeGame{bugAt: 115}, want: []string{"diverged 114/600/600", "launches=1"}},
		"before any save": {script: "to 40\nto 1", want: []string{"stopped-short 1/1/600", "launches=2"}},
		"a wrong load":    {game: fakeGame{hook: badLoad(false, 0, 999, 0)}, want: []string{"match 600/600/600", "does not play as before", "paused after tick 120"}},
		"it shows later":  {game: fakeGame{hook: badLoad(false, 0, 999, 500)}, want: []string{"match 600/600/600", "which may be why", "launches=2"}},
		"it cannot save":  {game: fakeGame{hook: cannotSave}, want: []string{"match 600/600/600", "disk full", "launches=4"}},
	} {
		t.Run(name, func(t *testing.T) {
			var told []string
			c.game.hello = canSave
			result, games := replayTo(t, Config{
				Pace: Pace{Paused: true}, Scripted: true, Commands: ReadCommands(strings.NewReader(cmp.Or(c.script, thereAndBack)), func(err error) { t.Error(err) }),
				Notify: func(message string) { told = append(told, message) },
			}, c.game)
			text := fmt.Sprintf("%s %s launches=%d", describe(result), strings.Join(told, "|"), len(games))
			if mustContain(t, text, c.want...); strings.Contains(text, "refused") {
				t.Error(text)
			}
		})
	}
	replayTo(t, Config{Commands: make(chan Command)}, fakeGame{hello: canSave, hook: func(_ *fakeGame, message string, _ uint32) bool {
		if message == "save" {
			t.Error("a replay that nobody steers asked for a save")
		}
		return false
	}})
}
