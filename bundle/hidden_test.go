package bundle

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/redact"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

// betweenSessions takes the last states of two sample sessions.
func betweenSessions(t *testing.T, name string) desync {
	var states []string
	for _, side := range []string{"a", "b"} {
		lines := testenv.DataLines(t, "redaction/"+name+"-"+side+".jsonl")
		var tick struct{ Detail json.RawMessage }
		must(t, json.Unmarshal(lines[len(lines)-2], &tick))
		states = append(states, string(tick.Detail))
	}
	return between(states[0], states[1])
}

func TestFieldsThatRedactionMayHideAreNamed(t *testing.T) {
	const state = `{"cover":"50%%","id":"76561198000000001","saves":[{"at":"/home/%s/a"}],"password":%[1]q,"hp":1}`
	check := func(t *testing.T, d desync, want ...string) {
		e := d.seenBy(0)
		sent, err := redact.Outbound(Identities{}).JSON(e.Members[0].Detail)
		must(t, err)
		e.Members[0].Detail = sent
		w := write(t, e)
		stored := read(t, w.zip)
		again, err := Analyze(0, stored)
		must(t, err)
		for _, r := range []*Report{stored.Report, again.Report} {
			if !slices.Equal(r.Hidden, want) || analysis.Reported(r).Causes[0].Kind != analysis.Redacted {
				t.Errorf("hidden: %q, causes: %+v", r.Hidden, analysis.Reported(r).Causes)
			}
			contains(t, r.Headline, "redaction", want[0])
		}
		contains(t, w.entries[EntryDiff], "NOT details are equal", "NOT no field differs")
	}
	check(t, between(fmt.Sprintf(state, "kim"), fmt.Sprintf(state, "lee")), "saves[0].at", "password")
	t.Run("sample", func(t *testing.T) { check(t, betweenSessions(t, "hidden-field"), "target") })
}

func signedWith(t *testing.T, d desync, self int, names ...string) written {
	e := d.seenBy(self)
	e.Local.Name, e.Members[0].Name = names[self], names[1-self]
	e.Components = []string{"rng", "tank"}
	return write(t, e)
}

func TestAPlayerCalledLikeAWordOfTheGameChangesNoSignature(t *testing.T) {
	check := func(t *testing.T, d desync) {
		want := signedWith(t, d, 0, "Ann", "Bob")
		for self, names := range [][]string{{"Ghost", "Tank"}, {"tank", "Infinity"}} {
			got := signedWith(t, d, self, names...)
			if got.Signature != want.Signature || got.Cause != want.Cause {
				t.Errorf("%q sign %+v as %s %s, others as %s %s", names, d.machines, got.Cause, got.Signature, want.Cause, want.Signature)
			}
			for _, content := range got.entries {
				contains(t, content, "NOT tank", "NOT Tank")
			}
		}
	}
	extraCall := between(`{"a":1}`, `{"a":2}`)
	extraCall.machines[0].trace = `[{"site":"Tank::fire","value":1},{"site":"ai.c:10","value":1}]`
	noStates := between(`{"a":1`, `{"a":2}`)
	for _, d := range []desync{between(`{"tank":{"hp":1},"x":0}`, `{"tank":{"hp":2},"x":0}`), between(`{"x":1}`, `{"x":"Infinity"}`), extraCall, noStates} {
		check(t, d)
	}
	t.Run("sample", func(t *testing.T) { check(t, betweenSessions(t, "names-as-words")) })
}

func TestATableOfPlayersIsSignedWithoutTheirNames(t *testing.T) {
	for _, state := range []string{`{"score":{"%s":%d,"%s":0,"bot":0}}`, `{"%s":%d,"%s":0,"round":0}`} {
		var signatures []string
		for _, names := range [][]string{{"Ann", "Bob"}, {"ghost", "Orc"}} {
			d := between(fmt.Sprintf(state, names[0], 1, names[1]), fmt.Sprintf(state, names[0], 2, names[1]))
			signatures = append(signatures, signedWith(t, d, 0, names...).Signature)
		}
		if signatures[0] != signatures[1] {
			t.Errorf("%s is signed %q", state, signatures)
		}
	}
}

func TestARedactedNumberIsStillANumber(t *testing.T) {
	w := write(t, between(`{"owner":76561198000000001,"b":76561198000000001}`, `{"owner":0,"b":null}`).seenBy(0))
	if got := w.Differences[0]; got.Trait != "value" || got.Kind != "exact" {
		t.Errorf("got %+v", got)
	}
	contains(t, w.entries[EntryDiff], "NOT a string against", "a redacted value against null")
}
