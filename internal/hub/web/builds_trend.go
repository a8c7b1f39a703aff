package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/render/plot"
)

// trend is the rate of each day, laid out in percentages of a plot, from its left and its top.
type trend struct {
	Days           []trendDay
	Levels, Labels []trendMark
}

type trendDay struct {
	X, Y, Low, High string
	Few             bool
	// Beyond says that the rate lies above the plot.
	Beyond bool
	Title  string
}

type trendMark struct{ At, Text string }

// scaleFor is the rate at the top of a plot of these days. Small samples are cut off
// unless there are no others, or one would flatten all the rest.
func scaleFor(days []store.MatchDay) float64 {
	var sound, few float64
	for _, day := range days {
		if r := rateOf(day.Desynced, day.Matches); r.Few() {
			few = max(few, r.share)
		} else {
			sound = max(sound, r.high)
		}
	}
	extent, tops := cmp.Or(sound, few, 1), []float64{0.001, 0.002, 0.004, 0.01, 0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.6, 1}
	return tops[slices.IndexFunc(tops, func(top float64) bool { return top >= extent })]
}

func newTrend(days []store.MatchDay, top float64, now time.Time) (t trend) {
	level := func(share float64) string { return plot.Percent(1-min(share, top)/top, 1) }
	for _, share := range []float64{0, top / 2, top} {
		t.Levels = append(t.Levels, trendMark{level(share), percent(share) + "%"})
	}
	for i, day := range days {
		ago := len(days) - 1 - i
		x, date := plot.Percent(float64(i)+0.5, len(days)), now.UTC().AddDate(0, 0, -ago).Format("Jan 2")
		if ago%7 == 0 {
			t.Labels = append(t.Labels, trendMark{x, date})
		}
		if r := rateOf(day.Desynced, day.Matches); day.Matches > 0 {
			t.Days = append(t.Days, trendDay{x, level(r.share), level(r.low), level(r.high), r.Few(), r.share > top, date + ": " + r.describe()})
		}
	}
	return t
}
