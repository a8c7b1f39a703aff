package analysis

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/model"
)

type env = map[string]string

func draws(sites ...string) string {
	var entries []string
	for i, site := range sites {
		entries = append(entries, fmt.Sprintf(`{"site":%q,"value":%d}`, site, 10+i))
	}
	return "[" + strings.Join(entries, ",") + "]"
}

var (
	plainValue = states(`{"gold":50}`, `{"gold":61}`, `{"gold":77}`)
	offByOne   = states(`{"troops":500}`, `{"troops":612}`, `{"troops":613}`)
	oneUlp     = states(`{"v":1.0}`, `{"v":1.5}`, `{"v":1.5000001}`)
	compilers  = env{"env.compiler": "clang 17"}
)

func extraDraw(site string) func(bool, model.Tick) moment {
	return at(moment{detail: `{"rng":1}`, trace: draws("ai.c:10")},
		moment{detail: `{"rng":2}`, trace: draws("ai.c:10")}, moment{detail: `{"rng":3}`, trace: draws(site, "ai.c:10")})
}

func spawnIn(scope string) string {
	return fmt.Sprintf(`{"site":"spawn.c:5","scope":["tick",%q],"value":1}`, scope)
}

func checkpoints(hashes ...int) string {
	return fmt.Sprintf(`[{"site":"ai","checkpoint":true,"value":%d},{"site":"physics","checkpoint":true,"value":%d},{"site":"score","checkpoint":true,"value":%d}]`,
		hashes[0], hashes[1], hashes[2])
}

// overwritten has a radius that no hash covers go wrong long before a position does, beside a frame time that always differs.
func overwritten(odd bool, tick model.Tick) moment {
	radius, x, frame := 20, 5, tick
	if odd && tick >= 20 {
		radius = 31
	}
	if odd {
		frame *= 3
	}
	if odd && tick == 211 {
		x = 9
	}
	return moment{detail: fmt.Sprintf(`{"mobjs":[{"id":1,"x":%d,"radius":%d}]}`, x, radius), watch: fmt.Sprintf(`{"frameMs":%d}`, frame)}
}

func withInput(play func(bool, model.Tick) moment, input string, ticks ...model.Tick) func(bool, model.Tick) moment {
	return func(odd bool, tick model.Tick) moment {
		m := play(odd, tick)
		if m.input == "" {
			m.input = "[]"
		}
		if odd && slices.Contains(ticks, tick) {
			m.input = input
		}
		return m
	}
}

var stories = map[string]struct {
	story
	want string
}{
	"nothing stands out": {story{play: plainValue}, "unexplained possible 100 gold"},
	"an unhashed field":  {story{play: overwritten, tick: 211}, "hidden-state likely 20 mobjs[].radius"},
	"a camera that always differs": {story{play: func(odd bool, tick model.Tick) moment {
		m := extraDraw("dust.c:7")(odd, tick)
		m.watch = fmt.Sprintf(`{"camera":"%t %d"}`, odd, tick)
		return m
	}}, "random-draws likely 100 rng dust.c:7"},
	"an extra spawn through a shared function": {story{play: at(
		moment{detail: `{"things":[]}`, trace: "[" + spawnIn("fire") + "]"},
		moment{detail: `{"things":[{"id":1}]}`, trace: "[" + spawnIn("fire") + "]"},
		moment{detail: `{"things":[{"id":1},{"id":2}]}`, trace: "[" + spawnIn("blood") + "," + spawnIn("fire") + "]"},
	)}, "branch likely 100 things[] tick > blood spawn.c:5"},
	"a checkpoint": {story{play: at(
		moment{detail: `{"hp":1}`, trace: checkpoints(1, 1, 1)}, moment{detail: `{"hp":2}`, trace: checkpoints(1, 2, 2)}, moment{detail: `{"hp":5}`, trace: checkpoints(1, 3, 3)},
	)}, "unexplained possible 100 physics hp"},
	"a generator two draws ahead": {story{play: states(`{"seed":1015568748}`, `{"seed":1586005467}`, `{"seed":3027450565}`)}, "random-draws likely 100 seed count=2"},
	"an index into a table wraps": {story{play: states(`{"prndindex":250}`, `{"prndindex":255}`, `{"prndindex":2}`)}, "random-draws likely 100 prndindex count=3"},
	"a generator seeded again":    {story{play: states(`{"rng":1015568748}`, `{"rng":1586005467}`, `{"rng":77777777}`)}, "local-source likely 100 rng"},
	"values dealt out in another order": {story{play: states(
		`{"u":[{"id":1,"hp":0},{"id":2,"hp":0},{"id":3,"hp":0}]}`, `{"u":[{"id":1,"hp":11},{"id":2,"hp":22},{"id":3,"hp":33}]}`, `{"u":[{"id":1,"hp":22},{"id":2,"hp":33},{"id":3,"hp":11}]}`,
	)}, "order likely 100 u[].hp"},
	"an address": {story{play: states(`{"target":0}`, `{"target":93605446650672}`, `{"target":93877312227376}`)}, "local-source likely 100 address target"},
	"the clock":  {story{play: states(`{"born":0}`, `{"born":1798761600120}`, `{"born":1798761600187}`)}, "local-source likely 100 clock born"},

	"off by one between compilers": {story{play: offByOne, oddEnv: compilers}, "platform likely 100 off-by-one troops env.compiler"},
	"off by one on equal machines": {story{play: offByOne}, "unexplained possible 100 troops"},
	"debug against release":        {story{play: oneUlp, goodEnv: env{"build": "1.0-release"}, oddEnv: env{"build": "1.0-Debug"}}, "rounding likely 100 v build"},
	"a draw in an assert": {story{goodEnv: env{"build": "1.0-release"}, oddEnv: env{"build": "1.0-debug"}, play: extraDraw("ai.c:77")},
		"random-draws likely 100 rng ai.c:77 build"},
	"another version": {story{play: oneUlp, oddEnv: env{"build": "1.1"}}, "setup likely 100 v build"},
	"an option of the rules": {story{play: extraDraw("mobj.c:3"), goodEnv: env{"args": "-window -skill 3"}, oddEnv: env{"args": "-skill 3 -gameversion 1.666"}},
		"setup likely 100 rng mobj.c:3 args"},
	"arguments that only one side shares": {story{play: plainValue, oddEnv: env{"args": "-gameversion 1.666"}}, "unexplained possible 100 gold"},
	"a data file":                         {story{play: plainValue, goodEnv: env{"files": "hashed"}, oddEnv: env{"files": "hashed", "file.patch.deh": "12ab"}}, "setup likely 100 gold file.patch.deh"},
	"a setting of the outvoted": {story{play: plainValue, players: 3, goodEnv: env{"env.shadows": "on"}, oddEnv: env{"env.shadows": "off"}},
		"local-source possible 100 gold env.shadows"},

	"locales that only differ": {story{play: plainValue, oddEnv: env{"locale": "tr_TR"}}, "unexplained possible 100 gold"},
	"a locale of the outvoted": {story{play: plainValue, players: 3, oddEnv: env{"locale": "tr_TR"}}, "unexplained possible 100 gold locale"},
	"another depot on another Windows": {story{play: states(`{"depot":0}`, `{"depot":2}`, `{"depot":3}`), goodEnv: env{"env.os": "Windows 11"}, oddEnv: env{"env.os": "Windows 10"}},
		"unexplained possible 100 depot"},
	"clang is no language": {story{play: states(`{"s":"a"}`, `{"s":"i"}`, `{"s":"I"}`), oddEnv: env{"env.clang": "17"}}, "local-source possible 100 s env.clang"},
	"a dotless i":          {story{play: states(`{"s":"a"}`, `{"s":"link"}`, `{"s":"lınk"}`), oddEnv: env{"locale": "tr_TR"}}, "locale likely 100 written s locale"},
	"a translated name that takes a draw more": {story{players: 3, oddEnv: env{"locale": "de_DE"}, play: states(
		`{"rng":1,"name":""}`, `{"rng":2,"name":"Grey Axes"}`, `{"rng":3,"name":"Graue Wölfe"}`)}, "locale likely 100 translated name locale"},
	"a decimal comma": {story{play: states(`{"n":0}`, `{"n":1.25}`, `{"n":125}`), oddEnv: env{"locale": "de_DE"}}, "locale likely 100 parsed n locale"},
	"another collation": {story{play: states(`{"l":[]}`, `{"l":["Anna","Åsa","Bo","Ulf"]}`, `{"l":["Anna","Bo","Ulf","Åsa"]}`), oddEnv: env{"locale": "sv_SE"}},
		"locale likely 100 sorted l locale"},
	"half a turn": {story{play: states(`{"angle":5}`, `{"angle":7}`, `{"angle":2147483648}`)}, "unexplained possible 100 angle"},

	"a lost input":          {story{play: withInput(plainValue, `["fire"]`, 100)}, "input shown 100 gold [0]"},
	"a harmless input":      {story{play: withInput(extraDraw("bot.c:9"), `["chat"]`, 20, 98)}, "random-draws likely 100 rng bot.c:9"},
	"an order with a delay": {story{play: withInput(states(`{"goal":0}`, `{"goal":0}`, `{"goal":417}`), `[{"move":417}]`, 97)}, "input possible 97 goal [0]"},

	"an outvoted joiner":              {story{play: plainValue, players: 3, oddStart: 80}, "load likely 100 gold"},
	"a joiner with a call of its own": {story{play: extraDraw("menu.c:4"), players: 3, oddStart: 30}, "random-draws likely 100 rng menu.c:4"},
	"a joiner of long ago":            {story{play: plainValue, players: 3, oddStart: 30}, "load possible 100 gold"},
	"a rollback some while ago":       {story{play: oneUlp, oddRollbacks: []model.Rollback{{From: 80, To: 83}}}, "rollback possible 100 v"},
	"a watch that says which player this is": {story{oddStart: 10, play: func(odd bool, tick model.Tick) moment {
		m := extraDraw("dust.c:7")(odd, tick)
		if tick != 15 {
			m.watch = fmt.Sprintf(`{"playerIndex":%d}`, len(fmt.Sprint(odd)))
		}
		return m
	}}, "random-draws likely 100 rng dust.c:7"},
	"options that only sound like rules": {story{play: plainValue, goodEnv: env{"args": "--scroll-speed 3"}, oddEnv: env{"args": "--scroll-speed 5 --config-file a.cfg"}},
		"unexplained possible 100 gold"},
	"a patch in a home folder": {story{play: plainValue, goodEnv: env{"args": "-warp 1"}, oddEnv: env{"args": "-warp 1 -deh /home/%USERNAME%/x.deh"}}, "setup likely 100 gold args"},
	"seeds in a barn":          {story{play: states(`{"seedCount":9}`, `{"seedCount":10}`, `{"seedCount":13}`)}, "unexplained possible 100 seedCount"},
	"a step in another direction": {story{oddEnv: compilers, play: states(`{"u":[{"id":1,"x":0,"y":0}]}`, `{"u":[{"id":1,"x":40,"y":0}]}`, `{"u":[{"id":1,"x":0,"y":40}]}`)},
		"platform possible 100 u[].x env.compiler"},
	"other members on each side": {story{play: states(`{}`, `{"burning":3}`, `{"frozen":3}`)}, "branch likely 100 burning"},
	"a bad load": {story{oddStart: 100, play: func(odd bool, tick model.Tick) moment {
		return moment{detail: fmt.Sprintf(`{"units":[{"id":1,"vel":%d}],"mass":%d}`, int(tick)+len(fmt.Sprint(odd)), len(fmt.Sprint(odd)))}
	}}, "load likely 100 mass"},
	"the only rollback": {story{play: oneUlp, oddRollbacks: []model.Rollback{{From: 97, To: 99}}}, "rollback likely 100 v"},
	"a rollback between platforms": {story{play: states(`{"w":1.0}`, `{"w":1.5}`, `{"w":1.5000001}`), oddEnv: compilers, oddRollbacks: []model.Rollback{{From: 93, To: 96}}},
		"rounding likely 100 w env.compiler"},
}

func TestTheFirstLead(t *testing.T) {
	for name, s := range stories {
		odd, good := s.seenBy(true), s.seenBy(false)
		if summary(odd) != s.want || summary(good) != s.want || odd.Signature != good.Signature {
			t.Errorf("%s: want %q\n%q %s on the odd machine\n%q %s on a good one", name, s.want, summary(odd), odd.Signature, summary(good), good.Signature)
		}
		if slices.ContainsFunc(odd.Leads[1:], func(l Lead) bool { return l.Confidence != Possible }) {
			t.Errorf("%s has two confident leads: %+v", name, odd.Leads)
		}
		if len(odd.Differences) > 0 && slices.ContainsFunc(odd.Leads, func(l Lead) bool { return l.Kind == Platform && l.RestsOn.Field == nil }) {
			t.Errorf("%s blames the platform for no field: %+v", name, odd.Leads)
		}
	}
}

func TestTheOrigin(t *testing.T) {
	r := story{tick: 211, play: func(odd bool, tick model.Tick) moment {
		m := overwritten(odd, tick)
		m.watch = fmt.Sprintf(`{"path":%t}`, odd && tick == 12)
		return m
	}}.seenBy(true)
	o := r.Origin
	if o == nil || o.Tick != 12 || !o.Exact || o.Differences[0].Path != "watch.path" || *o.MetAgain != 13 || !slices.Equal(o.Unhashed, []string{"mobjs[].radius"}) {
		t.Fatalf("got %+v", o)
	}
	if got := summary(r); got != "hidden-state likely 20 mobjs[].radius" {
		t.Errorf("the lead is %q, though the watch had healed", got)
	}
	if r := (story{play: plainValue}).seenBy(true); r.Origin != nil {
		t.Errorf("got %+v, with no earlier difference", r.Origin)
	}
}

func TestWhatWasNotSentIsNeitherEqualNorMissing(t *testing.T) {
	r := story{tick: 211, play: func(odd bool, tick model.Tick) moment {
		m := overwritten(odd, tick)
		if m.watch = "1"; tick >= 15 && tick < 50 || tick == 60 {
			m.detail = ""
		}
		return m
	}}.seenBy(true)
	if o := r.Origin; o == nil || o.Tick != 50 || o.Exact || o.MetAgain != nil || summary(r) != "hidden-state likely 50 mobjs[].radius" {
		t.Errorf("got %+v and %q", o, summary(r))
	}

	r = story{shed: 3, play: func(odd bool, tick model.Tick) moment {
		if odd && tick >= 97 && tick < 100 {
			return moment{}
		}
		return withInput(extraDraw("bot.c:9"), "")(odd, tick)
	}}.seenBy(true)
	if got := summary(r); got != "random-draws likely 100 rng bot.c:9" {
		t.Errorf("after shed ticks the lead is %q", got)
	}
}

func TestAnUnrelatedEarlierDifferenceJoinsNoBugs(t *testing.T) {
	withCache := func(play func(bool, model.Tick) moment) *Report {
		return story{play: func(odd bool, tick model.Tick) moment {
			m := play(odd, tick)
			m.watch = fmt.Sprintf(`{"cacheFull":%t}`, odd && tick >= 10)
			return m
		}}.seenBy(true)
	}
	draw, nan := withCache(extraDraw("bot.c:9")), withCache(states(`{"v":1}`, `{"v":2}`, `{"v":"NaN"}`))
	if draw.Signature == nan.Signature || draw.Leads[0].Confidence != Possible || draw.Leads[1].Kind != RandomDraws || nan.Leads[1].Kind != NonFinite {
		t.Errorf("got %+v and %+v", draw.Leads, nan.Leads)
	}
}

func TestHarmlessDifferencesMakeNoConfidentLeadAndNoOtherSignature(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(values ...string) string { return values[random.IntN(len(values))] }
		for _, name := range slices.Sorted(maps.Keys(stories)) {
			s := stories[name].story
			plain, noisy := s.seenBy(true), s
			for _, environment := range []*env{&noisy.goodEnv, &noisy.oddEnv} {
				noise := env{
					"locale": pick("en_US", "de_DE", "ja_JP"), "cpu": pick("Ryzen 5", "Core i7"), "timezone": pick("UTC", "CET"),
					"env.args": pick("--window 800x600", "--volume 3 --zq", "--player 2 --log-level debug"),
				}
				if s.oddEnv["locale"] != "" {
					noise["locale"] = "en_US"
				}
				maps.Copy(noise, *environment)
				*environment = noise
			}
			if !strings.HasPrefix(stories[name].want, "input") {
				noisy.play = withInput(s.play, `["F7"]`, model.Tick(1+random.IntN(99)), model.Tick(1+random.IntN(99)))
			}
			r := noisy.seenBy(random.IntN(2) == 0)
			// Text that differs in its letter case does fit a difference in language.
			changed := r.Leads[0].Kind != plain.Leads[0].Kind && name != "clang is no language"
			if r.Signature != plain.Signature || changed && (r.Leads[0].Confidence != Possible || plain.Leads[0].Confidence != Possible) {
				t.Errorf("seed %d, %s: %q %s became %q %s", seed, name, summary(plain), plain.Signature, summary(r), r.Signature)
			}
		}
	}
}

func TestACallKeepsItsBugWhenItMoves(t *testing.T) {
	sign := func(site string) *Report { return story{play: extraDraw(site)}.seenBy(true) }
	for line := 1; line < 600; line += 7 {
		was, is, far := sign(fmt.Sprint("fx.c:", line)), sign(fmt.Sprint("/src/fx.c:", line+20)), sign(fmt.Sprint("fx.c:", line+2*sectionLines))
		if was.Signature != is.Signature && (was.Akin != is.Signature || is.Akin != was.Signature) || was.Signature == far.Signature || was.Akin == far.Signature {
			t.Errorf("line %d is %s (akin to %s), moved %s (akin to %s), and far off %s", line, was.Signature, was.Akin, is.Signature, is.Akin, far.Signature)
		}
	}
	if sign("dust fx.c:10").Signature != sign("dust fx.c:900").Signature || sign("dust fx.c:10").Signature == sign("rain fx.c:10").Signature {
		t.Error("a function's name must take the place of its line")
	}
}

// Traces, inputs and environments come from strangers.
func FuzzAnalyze(f *testing.F) {
	for _, s := range stories {
		m := s.play(true, 100)
		f.Add(s.play(false, 100).detail, m.detail, s.play(false, 100).trace, m.trace, m.input, s.oddEnv["args"])
	}
	f.Fuzz(func(t *testing.T, good, bad, goodTrace, badTrace, input, setting string) {
		s := story{
			play:   at(moment{detail: good, trace: goodTrace}, moment{detail: good, trace: goodTrace}, moment{bad, good, badTrace, input}),
			oddEnv: env{"args": setting, "build": setting, "setup": setting, "locale": setting}, goodEnv: env{"args": "-a", "setup": good}, oddStart: 90,
		}
		if r := s.seenBy(true); len(r.Leads) == 0 || !IsCurrent(r.Signature) {
			t.Errorf("got %+v", r)
		}
	})
}
