package render_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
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

func TestNotesNameTheSides(t *testing.T) {
	got := render.Sides{Ours: "X", Theirs: "Y", TheirsFirst: true}.Notes([]string{
		"1 ulp as f32: 0x01 -> 0x02", "3 steps of fixed16: 5 -> 8", "[1] is [2] on their side", "bit 3 (0x8) only on our side", "at 0x2 01 against 02", "line 3: a against b", "a comma against a point",
	})
	if want := []string{
		"1 ulp as f32: 0x02 on Y, 0x01 on X", "3 steps of fixed16: 8 on Y, 5 on X", "[1] is [2] on Y", "bit 3 (0x8) only on X", "at 0x2: 02 on Y, 01 on X", "line 3: a against b (X against Y)", "a comma against a point",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
