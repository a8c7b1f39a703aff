package web

import (
	"testing"

	"github.com/wsxd/wsxd/internal/hub/store"
)

func TestRatesAreWordedWithTheirRange(t *testing.T) {
	for sample, want := range map[[2]int]string{
		{0, 20}: "0% 0–16%", {1, 3}: "33% 6.1–79%", {81, 263}: "31% 26–37%", {29, 29}: "100% 88–100%",
		{1, 1_000_000}: "0.00010% 0.000018–0.00057%", {999, 1000}: ">99% >99–>99%",
	} {
		if r := rateOf(sample[0], sample[1]); r.Percent()+" "+r.Range() != want {
			t.Errorf("%v is %s %s, not %s", sample, r.Percent(), r.Range(), want)
		}
	}
}

func TestAChangeIsNamedOnlyIfTheSamplesShowIt(t *testing.T) {
	for samples, want := range map[[4]int]string{
		{19, 19, 0, 1000}: "Too few to tell", {0, 1000, 5, 5}: "Too few to tell",
		{1, 50, 3, 50}: "No clear change", {0, 20, 0, 20}: "No clear change",
		{20, 1000, 60, 1000}: "Higher", {60, 1000, 20, 1000}: "Lower",
	} {
		before := &store.MatchBuild{MatchCounts: store.MatchCounts{Desynced: samples[0], Matches: samples[1]}}
		if got := changeFrom(before, rateOf(samples[2], samples[3])).Verdict; got != want {
			t.Errorf("%v: %s, not %s", samples, got, want)
		}
	}
}
