package game

import (
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/game/gamesock"
	"github.com/wsxd/wsxd/internal/laxjson"
	"github.com/wsxd/wsxd/internal/rules"
)

func stepsOf(trace, input string) uint64 {
	message := &gamesock.Tick{Trace: []byte(trace)}
	if input != "" {
		message.Input = []byte(input)
	}
	return newStepHasher([]string{"trace", "input"}).steps(message)
}

func TestOnlyWhatAGameDidCountsInItsTrace(t *testing.T) {
	// Each row is one trace in several spellings.
	rows := [][]string{
		{``, `[]`, `[{"site":"fx","value":3,"local":true},{"site":"fx","LOCAL":1}]`},
		{
			`[{"site":"ai.c:12","value":1}]`, `[ {"value":1.0, "Site":"/home/jo/src/ai.c:14:2","scope":[],"entity":null} ]`,
			`[{"site":"Think() in C:\\My Game\\AI.c:line 9","value":1e0},{"site":"fx","local":true}]`, `[{"site":"think (ai.c(3))","value":1,"local":false}]`,
		},
		{`[{"site":"ai.c:12","value":2}]`},
		{`[{"site":"fx.c:12","value":1}]`},
		{`[{"site":"ai.c:12","value":1,"entity":1}]`},
		{`[{"site":"ai.c:12","value":1,"scope":["combat"]}]`},
		{`["a","b"]`, `[{"site":"a"},{"site":"\u0062"}]`},
		{`["b","a"]`},
		{`[{"x":1,"y":2}]`, `[{"value":{"y":2,"x":1}}]`},
	}
	for i, row := range rows {
		for _, trace := range row {
			for j, other := range rows {
				if rules.StepsDiffer(stepsOf(trace, ""), stepsOf(other[0], "")) != (i != j) {
					t.Errorf("%s against %s", trace, other[0])
				}
			}
		}
	}
}

func TestStepHashesNeverChange(t *testing.T) {
	if got := stepsOf(`[{"site":"src/ai.c:12","value":1,"scope":["combat"],"entity":7}]`, `{"a":[1]}`); got != 0xd8f0e356bc24f4d8 {
		t.Errorf("%#x", got)
	}
}

func TestATickWithAPartMissingAgreesWithAll(t *testing.T) {
	whole := stepsOf(`["a"]`, "1")
	partial := newStepHasher([]string{"trace", "input"}).steps(&gamesock.Tick{Partial: true})
	otherList := newStepHasher([]string{"trace"}).steps(&gamesock.Tick{})
	if rules.StepsDiffer(whole, partial) || rules.StepsDiffer(whole, otherList) || !rules.StepsDiffer(whole, stepsOf(`["a"]`, "")) {
		t.Errorf("%x, %x, %x", whole, partial, otherList)
	}
}

func FuzzStepHash(f *testing.F) {
	f.Add(`[{"site":"a/b.c:1","scope":["x",1],"local":0},"s",3]`)
	f.Fuzz(func(t *testing.T, trace string) {
		if strict, err := laxjson.Strict([]byte(trace)); err == nil && stepsOf(string(strict), "") != stepsOf(" "+string(strict), "") {
			t.Error("white space counts")
		}
	})
}

func TestAGameThatResumesWithAnotherListIsHashedByThat(t *testing.T) {
	r := newRig(t, &gamesock.Begin{Match: "a", Compare: []string{"trace", "input"}}, hungUp, hello, &gamesock.Begin{Match: "a", Resume: true, Compare: []string{"input"}})
	if steps := mustAdd(t, r.Latest().finalizer, tick(1, 1))[0].Steps; rules.StepHash(steps, 0) != 0 || rules.StepHash(steps, 1) == 0 {
		t.Errorf("the steps are %x", steps)
	}
}

func BenchmarkStepHash(b *testing.B) {
	const entry = `{"site":"src/game/ai.c:120","value":1234567,"scope":["combat"],"entity":7}`
	hasher, message := newStepHasher([]string{"trace"}), &gamesock.Tick{Trace: []byte("[" + strings.Repeat(entry+",", 99) + entry + "]")}
	b.ReportAllocs()
	for b.Loop() {
		hasher.steps(message)
	}
}
