package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/render/plot"
)

const (
	buildsPerPage = 20
	trendDays     = 30
)

type buildRow struct {
	store.MatchBuild
	Rate   desyncRate
	Change *change
	Trend  trend
}

type buildsPage struct {
	Games []string
	// Latest is the newest single build under the filter that has a compared match, if any.
	Latest *buildRow
	Builds []buildRow
	Pager  pager
	Trend  trend
	Few    int
}

func (p *Pages) builds(v *visit) error {
	ctx, now := v.r.Context(), time.Now()
	all, err := p.Store.MatchBuilds(ctx)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return v.render(http.StatusOK, "builds_empty", "Builds", nil)
	}
	chosen, part := all.Under(v.Filter), v.page(buildsPerPage)
	shown, next, err := chosen.Page(part)
	if err != nil {
		return err
	}
	days, err := p.Store.MatchDays(ctx, shown, now, trendDays)
	if err != nil {
		return err
	}
	row := func(b store.MatchBuild) buildRow {
		rate := rateOf(b.Desynced, b.Matches)
		return buildRow{b, rate, changeFrom(all.Before(b), rate), newTrend(days[b.ID], now)}
	}
	page := buildsPage{Games: gamesOf(all, v.Filter.Game), Pager: v.pager("builds", part, len(shown), len(chosen), next != ""), Few: fewMatches}
	for _, b := range shown {
		page.Builds = append(page.Builds, row(b))
	}
	if i := slices.IndexFunc(chosen, func(b store.MatchBuild) bool { return b.Mixed == nil && b.Matches > 0 }); i >= 0 {
		page.Latest = new(row(chosen[i]))
	}
	if v.Filter.Build == "" {
		whole, err := p.Store.GameDays(ctx, v.Filter.Game, now, trendDays)
		if err != nil {
			return err
		}
		page.Trend = newTrend(whole, now)
	} else if page.Latest != nil {
		page.Trend = page.Latest.Trend
	}
	return v.render(http.StatusOK, "builds", "Builds", page)
}

func gamesOf(builds store.MatchBuilds, chosen string) []string {
	games := []string{chosen}
	for _, b := range builds {
		games = append(games, b.Game)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(games))), func(game string) bool { return game == "" })
}

// BuildLink is the address of a page under the filter of one build. Link would prefer the present filter.
func (v *visit) BuildLink(page, game, build string) string {
	other := visit{Root: v.Root, Filter: store.Filter{Game: game, Build: build}}
	return other.Link(page)
}

// trend is the rate of each day, laid out in percentages of a plot, from its left and its top.
type trend struct {
	Days           []trendDay
	Levels, Labels []trendMark
}

type trendDay struct {
	X, Y, Low, High string
	Few             bool
	Title           string
}

type trendMark struct{ At, Text string }

func newTrend(days []store.MatchDay, now time.Time) (t trend) {
	// The ranges of small samples are cut off, or one would flatten all the others.
	extent := 0.0
	for _, day := range days {
		r := rateOf(day.Desynced, day.Matches)
		if extent = max(extent, r.share); !r.Few() {
			extent = max(extent, r.high)
		}
	}
	tops := []float64{0.001, 0.002, 0.004, 0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 1}
	top := tops[slices.IndexFunc(tops, func(top float64) bool { return top == 1 || extent > 0 && top >= extent })]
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
			t.Days = append(t.Days, trendDay{x, level(r.share), level(r.low), level(r.high), r.Few(), date + ": " + r.describe()})
		}
	}
	return t
}
