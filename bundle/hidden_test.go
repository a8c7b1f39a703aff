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
			if !slices.Equal(r.Hidden, want) || analysis.Reported(r).Leads[0].Kind != analysis.Redacted {
				t.Errorf("hidden: %q, causes: %+v", r.Hidden, analysis.Reported(r).Leads)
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

func TestANestedKeyLikeAPlayersOrAUsersNameChangesNoSignature(t *testing.T) {
	for _, state := range []string{
		`{"army":{"tank":{"hp":%d},"gold":5}}`, `{"army":{"Tank":{"hp":%d},"gold":5}}`, `{"army":{"tank":%d}}`,
		`{"tank":%d,"round":1}`, `{"teams":[{"tank":%d,"gold":5}]}`, `{"tank":%d`,
	} {
		d := between(fmt.Sprintf(state, 1), fmt.Sprintf(state, 2))
		want := signedWith(t, d, 0, "Ann", "Bob").Signature
		for _, name := range []string{"tank", "Tank"} {
			if got := signedWith(t, d, 0, name, "Bob").Signature; got != want {
				t.Errorf("%s is signed otherwise with a player called %s", state, name)
			}
		}
		for _, users := range [][2]string{{"tank", "kim"}, {"kim", "tank"}, {"tank", "tank"}} {
			e := d.seenBy(0)
			e.Components, e.Identities.Users = []string{"rng", "tank"}, users[:1]
			if sent, err := redact.Outbound(Identities{Users: users[1:]}).JSON(e.Members[0].Detail); err == nil {
				e.Members[0].Detail = sent
			}
			if write(t, e).Signature != want {
				t.Errorf("%s is signed otherwise between the users %q", state, users)
			}
		}
	}
}

func TestAPeersValueLikeOurUsersNameChangesNoSignature(t *testing.T) {
	e := between(`{"type":"Ghost"}`, `{"type":"Tank"}`).seenBy(0)
	want := write(t, e).Signature
	if e.Identities.Users = []string{"tank"}; write(t, e).Signature != want {
		t.Error("the user's name changes the signature")
	}
}

func TestATableOfUsersIsSignedWithoutTheirNames(t *testing.T) {
	signature := func(us, them string) string {
		const state = `{"score":{"%s":%d,"%s":0,"bot":0}}`
		sent, err := redact.Outbound(Identities{Users: []string{them}}).JSON(fmt.Appendf(nil, state, us, 2, them))
		must(t, err)
		e := between(fmt.Sprintf(state, us, 1, them), string(sent)).seenBy(0)
		e.Identities.Users = []string{us}
		return write(t, e).Signature
	}
	if signature("kim", "lee") != signature("ann", "bob") {
		t.Error("the users' names change the signature")
	}
}

func TestATableOfPlayersIsSignedWithoutTheirNames(t *testing.T) {
	for _, state := range [][2]string{
		{`{"score":{"%s":1,"%s":0,"bot":0}}`, `{"score":{"%s":2,"%s":0,"bot":0}}`},
		{`{"%s":1,"%s":0,"round":0}`, `{"%s":2,"%s":0,"round":0}`},
		{`{"score":{"%[1]s":1,"bot":0}}`, `{"score":{"%s":2,"%s":0,"bot":0}}`},
		{`{"stunned":{"%[2]s":1}}`, `{"stunned":{"%[2]s":2}}`},
	} {
		var signatures []string
		for _, names := range [][]string{{"Ann", "Bob"}, {"ghost", "Orc"}} {
			d := between(fmt.Sprintf(state[0], names[0], names[1]), fmt.Sprintf(state[1], names[0], names[1]))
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
