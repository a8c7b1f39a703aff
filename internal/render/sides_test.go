package render_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/analysis/diff"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/model"
	"github.com/wsxd/wsxd/internal/render"
)

func TestEveryWritersFindingsReadAlikeFromOutside(t *testing.T) {
	for want, locales := range map[string][]string{
		"gold is 101 on the majority, 100 on the suspect": {"sv_SE", "en_US", "en_US"},
		"gold is 101 on side A, 100 on side B":            {"sv_SE", "en_US"},
		"gold is 100 on side A, 101 on side B":            {"C", "C"},
	} {
		var first []string
		for player, zip := range (hubtest.Desync{Locales: locales}).Bundles(t) {
			b, err := bundle.Read(bytes.NewReader(zip), int64(len(zip)))
			if err != nil {
				t.Fatal(err)
			}
			headline, leads := render.ForThirdParty(b.Report)
			words := []string{headline}
			for _, lead := range leads {
				words = append(words, lead.Text)
			}
			if player == 0 {
				first = words
			}
			if !strings.HasSuffix(headline, want) || !slices.Equal(words, first) || strings.Contains(strings.Join(words, ""), "->") {
				t.Errorf("player %d: %q, and player 0: %q; want %q", player, words, first, want)
			}
		}
	}
}

func TestAThirdMachinesSettingIsNotTheOtherSides(t *testing.T) {
	hash := func(n model.Hash) *model.Hash { return &n }
	headline, _ := render.ForThirdParty(&analysis.Report{
		Signature: "any", Suspect: model.SuspectThem, Peer: "b", Engine: analysis.PairOf(hash(1), hash(2)), Environment: map[string]string{"build": "1"},
		Peers: []analysis.Peer{
			{Peer: "b", Differs: true, Engine: hash(2), Environment: map[string]string{"build": "1"}},
			{Peer: "c", Differs: true, Engine: hash(3), Environment: map[string]string{"build": "2"}},
		},
	})
	if !strings.HasPrefix(headline, "builds differ (1 on the majority, 2 on another suspect)") {
		t.Error(headline)
	}
}

func TestALeadWithoutAFieldGivesNoValues(t *testing.T) {
	_, leads := render.ForThirdParty(&analysis.Report{
		Signature: "any", Leads: []analysis.Lead{{Kind: analysis.Platform, RestsOn: analysis.Grounds{Observation: analysis.PlatformsDiffer}}},
	})
	if !strings.HasSuffix(leads[0].Text, " differs.") {
		t.Error(leads[0].Text)
	}
}

// The notes come from package diff itself, so that a change of its words cannot go unnoticed.
func TestNotesNameTheSidesAndLeaveTheGamesWords(t *testing.T) {
	lines := func(last string) string { return fmt.Sprintf(`{"log":"%s%s"}`, strings.Repeat(`a line\n`, 60), last) }
	ram := func(last string) string { return fmt.Sprintf(`{"ram":"%s%s"}`, strings.Repeat("ab", 256), last) }
	for _, c := range []struct{ ours, theirs, want string }{
		{`{"x":1.0}`, `{"x":1.0000001}`, "1 ulp as f32: 0x3f800001 on Y, 0x3f800000 on X"},
		{`{"x":1}`, `{"x":[]}`, "a list on Y, a number on X"},
		{`{"x":"hash:1a2b3c4d"}`, `{"x":null}`, "null on Y, a redacted value on X"},
		{`{"flags":9}`, `{"flags":7}`, "bit 3 (0x8) only on X; bits 1, 2 (0x6) only on Y"},
		{`[{"id":1,"x":1}]`, `[{"id":2,"x":5},{"id":1,"x":2}]`, "[1] on Y, [0] on X"},
		{`[{"id":1,"x":1},{"id":2,"x":7}]`, `[{"id":11,"x":1},{"id":12,"x":7}]`, "10 higher on Y"},
		{`{"hand":[{"id":1,"x":4}],"deck":[]}`, `{"hand":[],"deck":[{"id":1,"x":4}]}`, "moved: in deck on Y, in hand on X"},
		{ram("01"), ram("02"), "at 0x100: 02 on Y, 01 on X"},
		{lines("goal on our side"), lines("goal on their side"), "line 61 (X against Y): goal on our side against goal on their side"},
		{lines(""), lines(`more\n`), "line 61 of Y (X against Y): (none) against more"},
		{`[{"name":"flag on our side","x":1}]`, `[{"name":"flag on our side","x":2}]`, "flag on our side"},
	} {
		result, err := diff.Compare([]byte(c.ours), []byte(c.theirs), diff.Options{})
		if err != nil {
			t.Fatal(err)
		}
		var notes []string
		for _, change := range result.Changes {
			notes = append(notes, render.Sides{Ours: "X", Theirs: "Y", TheirsFirst: true}.Notes(change.Notes)...)
		}
		if got := strings.Join(notes, "; "); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
