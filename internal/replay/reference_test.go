package replay

import (
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wsxd/wsxd/internal/recording/wsr"
)

const version2 = `,"hashVersion":2`

// from gives a state those fields before a tick, and others from there on.
func from(tick uint32, before, after string) func(uint32) string {
	return func(now uint32) string {
		if now < tick {
			return before
		}
		return after
	}
}

func always(fields string) func(uint32) string { return from(0, "", fields) }

func TestReference(t *testing.T) {
	const atTheTick = "diff at 211: sum"
	for name, c := range map[string]struct {
		good, game fakeGame
		timeout    time.Duration
		want       []string
	}{
		"agree":          {game: fakeGame{build: "debug"}, want: []string{"match 600", "agree with each other on all 600 ticks, compared by their hashes", "bisect good"}},
		"bug":            {good: fakeGame{build: "b0"}, game: fakeGame{bugAt: 211}, want: []string{"diverged 210", atTheTick, "bisect bad", "1 bundles"}},
		"both pull":      {good: fakeGame{pull: true}, game: fakeGame{pull: true, bugAt: 211}, want: []string{atTheTick}},
		"at the end":     {good: fakeGame{pull: true}, game: fakeGame{ownLine: true, bugAt: 600}, want: []string{"diff at 600: sum"}},
		"rollback":       {good: fakeGame{rollback: true}, game: fakeGame{bugAt: 211}, want: []string{atTheTick}},
		"own means":      {good: fakeGame{ownMeans: true}, game: fakeGame{rollback: true, bugAt: 211}, want: []string{atTheTick}},
		"bug and crash":  {game: fakeGame{bugAt: 211, stopAt: 212}, want: []string{atTheTick}},
		"both stray":     {good: fakeGame{bugAt: 5}, game: fakeGame{bugAt: 5}, want: []string{"diverged 4/", "does not match the recording either. The two builds agree", "1 bundles"}},
		"stray apart":    {good: fakeGame{bugAt: 5}, game: fakeGame{bugAt: 9}, want: []string{"either. The game and the reference differ first at tick 5", "2 bundles"}},
		"only it strays": {good: fakeGame{bugAt: 211}, want: []string{"reference-differs 600", atTheTick, "the reference does not"}},
		"it is absent":   {good: fakeGame{absent: true}, want: []string{"not-compared 600", "no tick that both played", "bisect skip"}},
		"it freezes":     {good: fakeGame{freezeAt: 9}, timeout: 300 * time.Millisecond, want: []string{"not-compared 600", "only 8 of the 600", "bisect skip"}},
		"game is absent": {game: fakeGame{absent: true}, want: []string{"stopped-short", "never connected", "bisect skip"}},
		"game fails":     {game: fakeGame{exitCode: 3}, want: []string{"game-failed", "bisect skip"}},
		"origin": {
			good: fakeGame{fields: always(`,"timer":0`), pull: true}, game: fakeGame{fields: from(30, `,"timer":0`, `,"timer":1`), bugAt: 500},
			want: []string{"diff at 500", "origin 30 exact true: timer"},
		},
		"hidden only": {
			good: fakeGame{fields: always(`,"timer":0`)}, game: fakeGame{fields: from(30, `,"timer":0`, `,"timer":1`)},
			want: []string{"match 600", "from tick 30 on, although their hashes agree"},
		},
		"other version": {game: fakeGame{begin: version2, salt: 7}, want: []string{"match 0/", "by their states, since their hash versions are 2 and 1", "bisect good"}},
		"other version, bug": {
			game: fakeGame{begin: version2, salt: 7, bugAt: 211, pull: true, fields: always(`,"wind":1`)},
			want: []string{"reference-differs", "first at tick 211", atTheTick, "Only one side's states have wind", "bisect bad", "1 bundles"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := Config{Reference: []string{"good"}, Bisect: true, Dir: t.TempDir(), Timeout: c.timeout}
			result, _ := replayTo(t, cfg, c.good, c.game)
			bundles, _ := filepath.Glob(filepath.Join(cfg.Dir, "bundles", "*.zip"))
			text := fmt.Sprintf("%s %s bisect %s; %d bundles", describe(result), result.Reference.Relation, result.Bisect, len(bundles))
			if d := result.Reference.Divergence; d != nil && d.Diff != nil {
				text += fmt.Sprintf("; diff at %d: %s", *d.DiffTick, d.Diff.Changes[0].Path)
				if o := d.Origin; o != nil {
					text += fmt.Sprintf("; origin %d exact %v: %s", o.Tick, o.Exact, o.Differences[0].Path)
				}
			}
			mustContain(t, text, c.want...)
		})
	}
}

func TestTheBuildsRunInStep(t *testing.T) {
	var slowAt, farthest atomic.Int64
	slow := fakeGame{fields: func(tick uint32) string {
		slowAt.Store(int64(tick))
		for range 200 {
			_ = fmt.Sprint(tick)
		}
		return ""
	}}
	quick := fakeGame{fields: func(tick uint32) string {
		farthest.Store(max(farthest.Load(), int64(tick)-slowAt.Load()))
		return ""
	}}
	if result, _ := replayTo(t, Config{Reference: []string{"good"}}, quick, slow); !result.Passed || farthest.Load() > maxLead {
		t.Errorf("%d ticks ahead: %s", farthest.Load(), describe(result))
	}
}

func TestBisectAgainstARecording(t *testing.T) {
	for name, c := range map[string]struct {
		everyState bool
		game       fakeGame
		want       string
	}{
		"another build":             {game: fakeGame{build: "b2"}, want: BisectGood},
		"bug":                       {game: fakeGame{build: "b2", bugAt: 9}, want: BisectBad},
		"other content":             {game: fakeGame{begin: `,"content":"dlc"`, bugAt: 9}, want: BisectSkip},
		"other setup":               {game: fakeGame{setup: `{"seed":2}`, bugAt: 1}, want: BisectSkip},
		"never connects":            {game: fakeGame{absent: true}, want: BisectSkip},
		"crashes":                   {game: fakeGame{stopAt: 9}, want: BisectSkip},
		"version, one equal state":  {game: fakeGame{begin: version2, salt: 7}, want: BisectSkip},
		"version, one other state":  {game: fakeGame{begin: version2, salt: 7, bugAt: 9}, want: BisectSkip},
		"version, all states":       {everyState: true, game: fakeGame{begin: version2, salt: 7, pull: true}, want: BisectGood},
		"version, all states, bug":  {everyState: true, game: fakeGame{begin: version2, salt: 7, bugAt: 9}, want: BisectBad},
		"version, never equal":      {everyState: true, game: fakeGame{begin: version2, bugAt: 1}, want: BisectSkip},
		"version, a new field":      {everyState: true, game: fakeGame{begin: version2, fields: always(`,"wind":1`)}, want: BisectGood},
		"version, a late new field": {everyState: true, game: fakeGame{begin: version2, fields: from(9, "", `,"wind":1`)}, want: BisectSkip},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if result, _ := replayTo(t, Config{Bisect: true, Recording: record(t, wsr.Marks{}, c.everyState)}, c.game); result.Bisect != c.want {
				t.Errorf("%s: %s", result.Bisect, describe(result))
			}
		})
	}
}

func TestStatesTellAnEntityFromAField(t *testing.T) {
	const start = `{"list":[{"id":1}],"byId":{"17":{"x":1}}}`
	for later, parts := range map[string]bool{
		`{"list":[{"id":1},{"id":2}],"byId":{"17":{"x":1}}}`:     true,
		`{"list":[{"id":1}],"byId":{"17":{"x":1},"18":{"x":5}}}`: true,
		`{"list":[{"id":1,"hp":2}],"byId":{"17":{"x":1}}}`:       false,
	} {
		var c stateCheck
		c.add(1, []byte(start), []byte(start))
		if c.add(2, []byte(later), []byte(start)); c.parted() != parts || c.equal != 1 {
			t.Errorf("%s: %+v", later, c)
		}
	}
	var c stateCheck
	c.add(1, []byte(`{"a":1}`), []byte(`{"a":1,"b":2}`))
	mustContain(t, c.doubt(1), "the game's lack b")
}
