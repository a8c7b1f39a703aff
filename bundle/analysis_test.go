package bundle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/render"
	"github.com/wsxd/wsxd/internal/render/term"
)

// bug makes the evidence of one mistake, with other ticks, entities and values for each n.
type bug struct {
	name   string
	plant  func(n int, good, bad *machine)
	adjust func(e *Evidence, self int)
	want   []string // in the diff.txt of the faulty machine, for n = 1
}

func world(n int, field string) string {
	units := make([]string, 4+n)
	for i := range units {
		units[i] = fmt.Sprintf(`{"id":%d,"team":%d}`, 10*n+i, i%2)
	}
	units[n] = fmt.Sprintf(`{"id":%d,%s}`, 11*n, field)
	return `{"units":[` + strings.Join(units, ",") + `]}`
}

func inField(good, bad string) func(int, *machine, *machine) {
	return func(n int, g, b *machine) {
		g.detail, b.detail = world(n, strings.ReplaceAll(good, "@", fmt.Sprint(n))), world(n, strings.ReplaceAll(bad, "@", fmt.Sprint(n)))
	}
}

// inContributor moves the difference from the engine hash to a contributor.
func inContributor(name string, every uint32) func(*Evidence, int) {
	return func(e *Evidence, _ int) {
		e.Contributors = []Contributor{{Name: "quiet"}, {Name: name, Every: every}}
		for _, s := range e.sides() {
			s.Hashes = &Hashes{Engine: 1, Mods: s.Hashes.Engine, Contributors: []uint64{5, s.Hashes.Engine}}
		}
		if every > 1 {
			e.Exact, e.LastAgreedTick = false, new(e.Tick-every)
		}
	}
}

var bugs = []bug{
	{name: "stale value", plant: inField(`"hp":10@`, `"hp":@`), want: []string{"units[1].hp 1 -> 101  # id 11; last agreed 101", "only this machine changed it", "stale"}},
	{name: "another stale value", plant: inField(`"gold":10@`, `"gold":@`)},
	{name: "float drift", plant: inField(`"vel":@.5`, `"vel":@.5000002`), want: []string{"2 ulps as f32: 0x3fc00002 -> 0x3fc00000", "rounding"}},
	{name: "overflow", plant: inField(`"hp":@`, `"hp":-2147483648`), want: []string{"units[1].hp looks like an overflow (one side is at an integer's limit", "one side is the least int32"}},
	{name: "nan", plant: inField(`"vel":@.5`, `"vel":-nan(ind)`), want: []string{`units[1].vel "-nan(ind)" -> 1.5`, "division by zero"}},
	{name: "map order", plant: inField(`"seen":[@,20,30,40]`, `"seen":[40,30,@,20]`), want: []string{"same elements, another order", "hash map", "# 1 field differs"}},
	{name: "missing entity", plant: inField(`"bag":[{"id":1},{"id":2@}]`, `"bag":[{"id":1}]`), want: []string{"is gone only on this machine"}},
	{name: "extra draw", plant: func(n int, good, bad *machine) {
		inField(`"f@x":1`, `"f@x":2`)(n, good, bad)
		before := strings.Repeat(`{"site":"ai.c:10","value":4},`, n)
		good.trace = `[` + before + `{"site":"/src/hit.c:7","value":5}]`
		bad.trace = `[` + before + fmt.Sprintf(`{"site":"dust fx.c:%d","value":5},{"site":"C:\\src\\hit.c:7","value":6}]`, 30+n)
	}, want: []string{"first difference at tick 130, entry 1", "ours:   dust fx.c:31 = 5  (only on this side)", "theirs: /src/hit.c:7 = 5", "random stream"}},
	{name: "another extra draw", plant: func(n int, good, bad *machine) {
		inField(`"f@x":1`, `"f@x":2`)(n, good, bad)
		good.trace, bad.trace = `[]`, `[{"site":"fx.c:90"}]`
	}},
	{name: "locale", plant: func(n int, good, bad *machine) {
		inField(`"label":"i@"`, `"label":"ı@"`)(n, good, bad)
		bad.locale = "tr_TR"
	}, want: []string{"environment: locale tr_TR -> en_US", "The locales differ", "units[1].label"}},
	{name: "rollback leak", plant: inField(`"shots":@`, `"shots":@0`), adjust: func(e *Evidence, _ int) { e.Rollback = true },
		want: []string{"units[1].shots differs at a confirmed tick"}},
	{name: "lost input", plant: func(n int, good, bad *machine) {
		inField(`"f@x":1`, `"f@x":2`)(n, good, bad)
		bad.input = `{"p":[1]}`
	}, adjust: func(e *Evidence, _ int) {
		e.Members = append(e.Members, Member{Side: Side{ID: 77}, LeftAtTick: new(e.Tick - 2)})
	}, want: []string{"the inputs differ at tick 130: p[1] (none) -> 2", "A member left just before: 77, at tick 128"}},
	{name: "bad load", plant: func(n int, good, bad *machine) {
		inField(`"grid":@`, `"grid":0`)(n, good, bad)
		bad.firstTick = 130 * uint32(n)
	}, want: []string{"This machine joined or resumed at tick 130 and differs from its first tick", "saving and loading"}},
	{name: "blind spot", plant: inField(`"fog":@`, `"fog":0`), adjust: inContributor("full", 50), want: []string{"The per-tick hash missed it", "in ticks 81..130"}},
	{name: "mod global", plant: inField(`"zoom":@`, `"zoom":0`), adjust: inContributor("camera", 0), want: []string{"contributor: camera", "units[1].zoom 0 -> 1", "NOT blind"}},
}

func (b bug) seenBy(n, players, self int) Evidence {
	var good, bad machine
	b.plant(n, &good, &bad)
	d := desync{tick: 130 * uint32(n), agreed: good.detail, machines: append([]machine{bad}, slices.Repeat([]machine{good}, players-1)...)}
	e := d.seenBy(self)
	e.Match, e.Epsilon = fmt.Sprint("match-", n), float64(self)
	if b.adjust != nil {
		b.adjust(&e, self)
	}
	return e
}

func TestEachKindOfBugIsNamed(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			w := write(t, b.seenBy(1, 3, 0))
			contains(t, w.entries[EntryDiff], append(b.want, "# lead: ", "NOT (s)")...)
			again, err := Analyze(0, read(t, w.zip))
			must(t, err)
			if again.Text != w.entries[EntryDiff] {
				t.Errorf("written:\n%s\nread back:\n%s", w.entries[EntryDiff], again.Text)
			}
		})
	}
}

func TestSignatureTellsBugsApartAndNothingElse(t *testing.T) {
	owners := map[string]string{}
	for _, b := range bugs {
		first := write(t, b.seenBy(1, 2, 0))
		if other, taken := owners[first.Signature]; taken || !analysis.IsCurrent(first.Signature) {
			t.Errorf("%s has the signature %s, like %s", b.name, first.Signature, other)
		}
		owners[first.Signature] = b.name
		for n := 2; n <= 3; n++ {
			incidents := map[string]bool{first.Incident: true}
			for self := range n + 1 {
				w := write(t, b.seenBy(n, n+1, self))
				if incidents[w.Incident] = true; w.Signature != first.Signature {
					t.Errorf("%s, match %d, player %d:\n%s", b.name, n, self, w.entries[EntryDiff])
				}
			}
			if len(incidents) != 2 {
				t.Errorf("%s: two matches gave the incidents %v", b.name, incidents)
			}
		}
	}
}

func TestSignatureIsSharedAmongManyDistinctStates(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		d := desync{tick: 130, machines: make([]machine, 3+random.IntN(3))}
		for i := range d.machines {
			d.machines[i].detail = fmt.Sprintf(`{"n":%d,"a":%d,"b":%s,"c":%s}`, i/2, random.IntN(2),
				[]string{"1", "1.0000001", "2", "1"}[random.IntN(4)], []string{"[1,2]", "[1,2]", "[1,2]", "[2,1]", "[1]"}[random.IntN(5)])
		}
		first := write(t, d.seenBy(0))
		for self := 1; self < len(d.machines); self++ {
			if w := write(t, d.seenBy(self)); w.Signature != first.Signature || w.Incident != first.Incident {
				t.Fatalf("seed %d, player %d: %v", seed, self, d.machines)
			}
		}
	}
}

// Rewording a finding is free, but hubs hold signatures: a change to this one needs a new signatureVersion.
func TestSignatureRuleIsPinned(t *testing.T) {
	if got := write(t, complete(t)).Signature; got != "v2-f7c1e20cfe46be17" {
		t.Errorf("got %s", got)
	}
	// The cause, the signature, and the incident, which is as in 0.1.0.
	released := map[string]string{
		"stale value":         "value v2-a5c4afe3a71c3353 7c13cee5b075bf28",
		"another stale value": "value v2-f34919fd5f6c62ea d442316cbe8c94b1",
		"float drift":         "drift v2-367d218485bb056c 40e465c2abc32509",
		"overflow":            "overflow v2-76cdadf623d1e917 37324410867dde1a",
		"nan":                 "non-finite v2-1f7ccfcbdd04061c 01e853204458a3bb",
		"map order":           "order v2-a3e5d9947a9145ab d6b3d7027df5cea7",
		"missing entity":      "value v2-7225b3455f5e2773 7835efd6c6ef4bfd",
		"extra draw":          "trace v2-6d9c5cb972a7247b 7cd8d1e38780bcb3",
		"another extra draw":  "trace v2-b6abe977aebca086 7cd8d1e38780bcb3",
		"locale":              "value v2-23d6367822ec5e15 c429435f94795da7",
		"rollback leak":       "value v2-a13ed53adb4ac9ac 948ec9b8a286d102",
		"lost input":          "input v2-ba46128a5cd8965b 7cd8d1e38780bcb3",
		"bad load":            "first-tick v2-699d627bc43eba6f 3bf5e5b6f4bcaa37",
		"blind spot":          "blind-spot v2-b3bd83c10d417bc9 7c1cb1deeb542e4a",
		"mod global":          "value v2-dba2a4dc5b19214b ba306aed8db72ae5",
	}
	for _, b := range bugs {
		if w := write(t, b.seenBy(1, 3, 0)); w.Cause+" "+w.Signature+" "+w.Incident != released[b.name] {
			t.Errorf("%s: got %s %s %s", b.name, w.Cause, w.Signature, w.Incident)
		}
	}
}

func TestDifferingBuildLeads(t *testing.T) {
	d := between(`{"a":1}`, `{"a":2}`)
	d.machines[1].build = "1.2.3.5"
	w := write(t, d.seenBy(0))
	if want := "builds differ (1.2.3.4 -> 1.2.3.5)"; !strings.HasPrefix(w.Headline, want) || !strings.HasPrefix(w.Hints[0], "The builds differ") {
		t.Errorf("got %q and %q", w.Headline, w.Hints)
	}
	contains(t, w.entries[EntrySysinfo], "!  build   1.2.3.4  1.2.3.5")
}

func TestAPlainPeersOtherContentIsALead(t *testing.T) {
	e := between(`{"a":1}`, `{"a":2}`).seenBy(0)
	e.Local.Environment["content"], e.Members[0].Environment = "00aa00aa00aa00aa00aa", nil
	for theirs, want := range map[string]string{"00aa00aa00aa00aa": "NOT content", "": "NOT content", "00bb00bb00bb00bb": "The content differs"} {
		e.Members[0].Content = theirs
		contains(t, write(t, e).entries[EntryDiff], want)
	}
}

func TestEqualDetailsNameTheComponent(t *testing.T) {
	e := between(`{"a":1}`, `{"a":2}`).seenBy(0)
	e.Members[0].Detail = e.Local.Detail
	contains(t, write(t, e).entries[EntryDiff], "details are equal", "lacks some state that goes into component units")
	e.Test = true
	contains(t, write(t, e).entries[EntryDiff], "This was a test", "NOT lacks some state")
}

func TestALocaleThatAnAgreeingMachineSharesIsNoLead(t *testing.T) {
	d := desync{tick: 130, machines: []machine{{detail: `[1]`}, {detail: `[2]`, locale: "sv_SE"}, {detail: `[1]`, locale: "sv_SE"}}}
	contains(t, write(t, d.seenBy(0)).entries[EntryDiff], "environment: locale en_US -> sv_SE", "NOT The locales differ")
}

func TestInputsThatAlwaysDifferAreNoLead(t *testing.T) {
	e := between(`{"a":1}`, `{"a":2}`).seenBy(0)
	plain := write(t, e)
	for i := range e.Local.Steps {
		e.Local.Steps[i].Input = []byte(`{"myKeys":1}`)
	}
	if w := write(t, e); w.Signature != plain.Signature || !slices.Equal(w.Hints, plain.Hints) || !w.Input.Routine {
		t.Errorf("got %s", w.entries[EntryDiff])
	}
}

func TestAnEarlierInputIsFoundAndAShedTraceIsNot(t *testing.T) {
	e := between(`{"a":1}`, `{"a":2}`).seenBy(0)
	e.Local.Steps[2].Trace, e.Local.Steps[5].Input = nil, nil
	if w := write(t, e); w.Trace != nil || w.Input == nil || w.Input.Tick != 127 || w.Input.OnlyOn != "theirs" {
		t.Errorf("got %s", w.entries[EntryDiff])
	}
}

func TestTracesAloneNameTheCall(t *testing.T) {
	d := between(`1`, `2`)
	d.machines[0].trace = `[]`
	e := d.seenBy(0)
	e.Local.Detail, e.Members[0].Detail = nil, nil
	contains(t, write(t, e).Headline, "only the peer has the trace entry ai.c:10")
}

func TestOutsideTextCannotForgeLines(t *testing.T) {
	const forged = "x\nforged 1 -> 2\x1b[2J"
	e := between(`{"a":1}`, `{"a":2}`).seenBy(0)
	e.Components[1], e.Contrib, e.Local.Environment["env."+forged] = forged, forged, forged
	e.Checks = []Check{{Reasons: []Reason{{Code: forged, Text: forged}}}}
	e.Local.Steps[8].Trace = []byte(`[{"site":"x\nforged 1 -> 2\u001b"}]`)
	w := write(t, e)
	if got := fieldLines(w.entries[EntryDiff]); !slices.Equal(got, []string{"a 1 -> 2"}) {
		t.Errorf("got %q", got)
	}
	contains(t, w.entries[EntryDiff]+w.entries[EntrySysinfo]+w.Headline, "NOT \x1b")
}

func TestReplayIsWordedAsOne(t *testing.T) {
	e := between(`{"a":1}`, `{"a":2}`).seenBy(0)
	e.Source = SourceReplay
	contains(t, write(t, e).entries[EntryDiff], "ours is this run, theirs is the recording", "NOT peer", "NOT majority")
	e.Members[0].Detail = nil
	contains(t, write(t, e).entries[EntryDiff], "wsxd replay --reference", "NOT other player")
}

func TestOnlyAProvenStartIsCalledOne(t *testing.T) {
	for _, starts := range [][2]uint32{{130, 1}, {1, 130}, {130, 130}} {
		d := between(`{"a":1}`, `{"a":2}`)
		d.machines[0].firstTick, d.machines[1].firstTick, d.machines[0].trace = starts[0], starts[1], `[{"site":"ai.c:10","value":2}]`
		e := d.seenBy(0)
		proven := write(t, e)
		contains(t, proven.Headline, "first tick")
		e.Exact = false
		w := write(t, e)
		contains(t, w.entries[EntryDiff]+render.Title(w.Report), "the cause may lie earlier", "The traces part", "NOT first tick", "NOT join", "NOT loading")
	}
}

func TestNobodyJoinedLateUnlessAnotherBeganEarlier(t *testing.T) {
	d := between(`{"a":1}`, `{"a":2}`)
	d.machines[0].firstTick = d.tick
	e := d.seenBy(0)
	e.Members[0].FirstTick = nil
	contains(t, write(t, e).entries[EntryDiff], "differs from the first tick", "NOT join")
}

func TestUnheardVotesAreNoTie(t *testing.T) {
	e := desync{tick: 130, machines: []machine{{detail: `[1]`}, {detail: `[2]`}, {detail: `[2]`}}}.seenBy(0)
	e.Unheard = 2
	contains(t, write(t, e).entries[EntryDiff], "2 votes were not heard", "NOT no majority", "NOT is the suspect")
}

func TestAnUnheardSpectatorIsNoUnheardVote(t *testing.T) {
	e := between(`[1]`, `[2]`).seenBy(0)
	e.Unheard, e.Members = 1, append(e.Members, Member{Side: Side{ID: 77, Spectator: true}})
	contains(t, write(t, e).entries[EntryDiff], "no majority", "NOT not heard")
	e.Members = append(e.Members, Member{Side: Side{ID: 78}})
	contains(t, write(t, e).entries[EntryDiff], "1 vote was not heard")
}

// The hub words a bundle from report.json alone.
func TestAReportsTypedKeysGiveTheLeadsOfItsEvidence(t *testing.T) {
	for _, b := range bugs {
		for self := range 2 {
			r := read(t, write(t, b.seenBy(1, 3, self)).zip).Report
			found := analysis.Reported(r)
			found.Headline, found.Hints = "", nil
			if render.AsWriter(r).Word(found); found.Headline != r.Headline || !slices.Equal(found.Hints, r.Hints) {
				t.Errorf("%s: got %q %q, want %q %q", b.name, found.Headline, found.Hints, r.Headline, r.Hints)
			}
			headline, hints := forThirdParty(r)
			contains(t, strings.ToLower(fmt.Sprint(headline, hints)), "NOT this machine", "NOT the peer")
		}
	}
}

func TestAllWordingsAgreeOnTheFirstCause(t *testing.T) {
	d := between(`{"hp":1,"ids":[1,2]}`, `{"hp":2,"ids":[2,1]}`)
	w := write(t, d.seenBy(0))
	if w.Cause != "order" || render.Title(w.Report) != "ids is in another order" ||
		!strings.HasPrefix(w.Headline, "ids has the same elements") || !strings.HasPrefix(w.Hints[0], "ids has the same elements") {
		t.Errorf("cause %s, title %q, headline %q, hints %q", w.Cause, render.Title(w.Report), w.Headline, w.Hints)
	}
}

func TestAFieldBeyondTheReportsListIsNotMistakenForAListedOne(t *testing.T) {
	state := func(n, last int) string {
		return fmt.Sprintf(`{"a":[%s0],"z":%d}`, strings.Repeat(fmt.Sprint(n, ","), 60), last)
	}
	w := write(t, between(state(1, 1<<31-1), state(2, -1<<31)).seenBy(0))
	contains(t, w.Hints[0], "z looks like an overflow")
	headline, hints := forThirdParty(w.Report)
	contains(t, fmt.Sprint(headline, hints), "60 more fields", "z looks like an overflow", "NOT a[0]")
}

// The hub words every upload, so no report may make that panic or break a line.
func FuzzWordingOfAReport(f *testing.F) {
	for _, b := range bugs {
		f.Add([]byte(write(f, b.seenBy(1, 3, 0)).entries[EntryReport]))
	}
	f.Add([]byte(`{"format":1,"tick":1,"signature":"s","differenceCount":1,"differences":[{"trait":"overflow"},{"trait":"rounding","ours":"1 ","theirs":"-1e999"}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if r, err := parseReport(text); err == nil {
			headline, hints := forThirdParty(r)
			if all := headline + strings.Join(hints, ""); term.Safe(all) != all || render.Title(r) == "" {
				t.Errorf("got %q", all)
			}
		}
	})
}

func TestTheKeyFieldIsTheOneThatRanksFirst(t *testing.T) {
	fields := []struct{ name, ours, theirs, cause string }{
		{"speed", `"NaN"`, "1.5", "non-finite"}, {"range", "-2147483648", "2147483647", "overflow"}, {"angle", "1.5", "1.5000001", "drift"},
		{"list", "[1,2]", "[2,1]", "order"}, {"gold", "1", "2", "value"},
	}
	for i, first := range fields {
		for _, later := range fields[i+1:] {
			const state = `{%q:%s,%q:%s}`
			d := between(fmt.Sprintf(state, later.name, later.ours, first.name, first.ours), fmt.Sprintf(state, later.name, later.theirs, first.name, first.theirs))
			w := write(t, d.seenBy(0))
			if w.Cause != first.cause {
				t.Errorf("%s beside %s has the cause %s", first.name, later.name, w.Cause)
			}
			for _, words := range []string{w.Headline, w.Hints[0], render.Title(w.Report)} {
				words, _, _ = strings.Cut(words, "Also differing")
				contains(t, words, first.name, "NOT "+later.name)
			}
		}
	}
}

func forThirdParty(r *Report) (headline string, hints []string) {
	headline, leads := render.ForThirdParty(r)
	for _, lead := range leads {
		hints = append(hints, lead.Text, lead.Next)
	}
	return headline, hints
}
