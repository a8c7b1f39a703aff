package compare

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/analysis/diff"
)

var framePattern = regexp.MustCompile(`^f(\S+)`)

func compareLogs(ignore diff.Ignore, texts ...string) (*Result, error) {
	var logs []*SyncLog
	for i, text := range texts {
		log, err := ParseSyncLog(string(rune('a'+i)), []byte(text), framePattern)
		if err != nil {
			return nil, err
		}
		logs = append(logs, log)
	}
	return SyncLogs(logs, ignore)
}

func TestSyncLogs(t *testing.T) {
	const whole = "f1 x\nf2 x\n hp 10\n mp 1\nf3 x\n"
	for _, c := range []struct{ name, other, want string }{
		{"a preamble, CRLF and no last line end", "player 2\r\n\r\nf1 x\r\nf2 x\r\n hp 10\r\n mp 1\r\nf3 x", "agree on all 3"},
		{"an ignored line", "f1 x\n time 5\nf2 x\n hp 10\n mp 1\nf3 x\n", "agree on all 3"},
		{"one ends first", "f1 x\n", "agree on all 1"},
		{"a value", "f1 x\nf2 x\n hp 1\n mp 1\nf3 x\n", "differ first at tick 2"},
		{"a shorter value at the end", "f1 x\nf2 x\n hp 1\n", "differ first at tick 2"},
		{"a silent tick", "f1 x\nf3 x\n", "differ first at tick 2"},
		{"no agreement before", "f2 y\n", "there or earlier"},
		{"a rollback", "f1 x\nf2 guess\nf3 guess\nf2 x\n hp 10\n mp 1\nf3 x\n", "agree on all 3"},
		{"a line that mentions an earlier tick", "f1 x\nf2 y\nf3 y\nf2 x\n hp 10\n mp 1\n", "line 4 goes back to tick 2, and tick 3 does not come again"},
		{"cut in a line", "f1 x\nf2 x\n hp 1", "b may be cut short"},
		{"cut in a tick", "f1 x\nf2 x\n hp 10\n", "b may be cut short"},
		{"no tick in common", "f7 x\n", "Nothing compared"},
	} {
		r, err := compareLogs(diff.Ignore{regexp.MustCompile("time")}, whole, c.other)
		if err != nil || !strings.Contains(r.Summary, c.want) {
			t.Errorf("%s: %+v, %v", c.name, r, err)
		}
	}
	if r, _ := compareLogs(nil, "f1 x\nf2 x\nf2 y\nf3 x\n", "f2 y\nf3 x\n"); r.Verdict != VerdictNotCompared || r.Compared != 1 {
		t.Errorf("a log that starts within a tick: %+v", r)
	}
	if r, _ := compareLogs(diff.Ignore{regexp.MustCompile(".")}, whole, whole); r.Verdict != VerdictNotCompared {
		t.Errorf("all lines ignored: %+v", r)
	}
	if r, _ := compareLogs(nil, whole, whole, "f1 x\nf2 y\n", "f1 x\n"); len(r.Divergence.Suspects) > 0 || r.Divergence.Unheard != 1 {
		t.Errorf("a vote that was not heard: %+v", r.Divergence)
	}
	if r, _ := compareLogs(nil, whole, whole, "f2 y\n"); r.Divergence.Exact || r.Divergence.LastAgreedTick != nil {
		t.Errorf("a log that differs from its first tick on: %+v", r.Divergence)
	}
	if r, _ := compareLogs(nil, "f2 x\n", "f1 x\nf2 x\n", "f1 x\nf2 y\n"); !r.Divergence.Exact {
		t.Errorf("a newcomer beside two that agreed: %+v", r.Divergence)
	}
	run := func(from, to int, value string) (text string) {
		for tick := from; tick <= to; tick++ {
			text += fmt.Sprintln(fmt.Sprint("f", tick), value)
		}
		return text
	}
	for name, c := range map[string]struct {
		first, backTo, last int
		want                string
	}{
		"a loaded game":             {deepestRollback + 5, 5, 300, "too far for a rollback"},
		"two short matches":         {3, 0, 3, "as a second match would"},
		"a short and a long match":  {40, 0, 900, "as a second match would"},
		"a rollback to the opening": {3, 0, 60, "agree on all 61"},
	} {
		again := run(c.backTo, c.last, "x")
		if r, _ := compareLogs(nil, run(0, c.first, "x")+again, run(0, c.backTo-1, "x")+run(c.backTo, c.first, "y")+again); !strings.Contains(r.Summary, c.want) {
			t.Errorf("%s: %+v", name, r)
		}
	}
	for text, want := range map[string]string{"g1": "no line of a matches", "f1\nf-2": "a, line 2", "f4294967296": "not a tick"} {
		if _, err := compareLogs(nil, text, whole); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestSyncLogsNameThePlantedTickAndPlayer(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 3))
		texts := make([]string, 3+random.IntN(3))
		wrong, fault, faultLine := random.IntN(len(texts)), 10+random.IntN(20), 0
		for i := range texts {
			for tick := random.IntN(10); tick < 40; tick++ {
				if random.IntN(5) == 0 {
					texts[i] += fmt.Sprintf("f%d guess\nf%d guess\n", tick, tick+1)
				}
				hp := tick
				if i == wrong && tick >= fault {
					hp++
				}
				texts[i] += fmt.Sprintf("f%d\n hp %d\n", tick, hp)
				if i == wrong && tick == fault {
					faultLine = strings.Count(texts[i], "\n")
				}
			}
		}
		r, err := compareLogs(nil, texts...)
		if err != nil {
			t.Fatal(err)
		}
		d := r.Divergence
		if d == nil || int(d.Tick) != fault || !d.Exact || !slices.Equal(d.Suspects, []string{string(rune('a' + wrong))}) {
			t.Fatalf("seed %d: %+v", seed, d)
		}
		if change := d.Lines.Changes[0]; d.Lines.Total != 1 || map[bool]int{true: change.OurLine, false: change.TheirLine}[wrong == 0] != faultLine {
			t.Fatalf("seed %d: %+v, want line %d", seed, d.Lines, faultLine)
		}
	}
}

func FuzzSyncLogs(f *testing.F) {
	f.Add("f1\n a\nf2\nf1\n", "x\nf1\r\n b")
	f.Fuzz(func(t *testing.T, a, b string) {
		r, err := compareLogs(nil, a, b)
		if err != nil {
			return
		}
		if d := r.Divergence; d != nil && d.Lines.Total == 0 || a == b && r.Verdict != VerdictAgree && !strings.Contains(r.Summary, "goes back") {
			t.Errorf("%+v", r)
		}
		if back, _ := compareLogs(nil, b, a); back.Verdict != r.Verdict {
			t.Errorf("%s one way, %s the other", r.Verdict, back.Verdict)
		}
	})
}
