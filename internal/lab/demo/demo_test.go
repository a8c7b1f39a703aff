package demo

import (
	"strings"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/lab/samplegame"
)

func TestOnlyTheRightFindingCounts(t *testing.T) {
	field := []bundle.Difference{{Path: "x"}}
	for name, c := range map[string]struct {
		report bundle.Report
		want   string
	}{
		"exact":           {bundle.Report{Tick: 120, Exact: true, Suspect: "us", Differences: field}, ""},
		"in its window":   {bundle.Report{Tick: 150, LastAgreedTick: new(uint32(100)), Suspect: "us", Differences: field}, ""},
		"a tick late":     {bundle.Report{Tick: 121, Exact: true, LastAgreedTick: new(uint32(120)), Suspect: "us", Differences: field}, "names tick 121"},
		"a later window":  {bundle.Report{Tick: 200, LastAgreedTick: new(uint32(150)), Suspect: "us", Differences: field}, "names tick 200"},
		"another suspect": {bundle.Report{Tick: 120, Exact: true, Suspect: "them", Differences: field}, "did not blame"},
		"no field":        {bundle.Report{Tick: 120, Exact: true, Suspect: "us"}, "no field"},
	} {
		if got := shortfall(&c.report, 120); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAMatchWithoutADesyncIsAMiss(t *testing.T) {
	quiet := &status.Status{Summary: "Nothing was compared."}
	result, err := newMatch(Config{Dir: "out"}, samplegame.NaN, 1).judge([]*status.Status{quiet, quiet, quiet})
	if err != nil || result.Found {
		t.Fatalf("got %+v, %v", result, err)
	}
	var out strings.Builder
	result.Print(&out, "wsxd")
	if want := "\nMissed the nan bug: player-3 saw no desync: Nothing was compared.\nNext: read the daemons' logs under out.\n"; out.String() != want {
		t.Errorf("got %q", &out)
	}
}
