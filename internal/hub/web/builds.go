package web

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/hub/store"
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
	// Latest is the newest build under the filter, if any.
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
	// The rows share a scale, or a low rate would look like a high one.
	scale := scaleFor(slices.Concat(slices.Collect(maps.Values(days))...))
	row := func(b store.MatchBuild) buildRow {
		rate := rateOf(b.Desynced, b.Matches)
		return buildRow{b, rate, changeFrom(all.Before(b), rate), newTrend(days[b.ID], scale, now)}
	}
	page := buildsPage{Games: gamesOf(all, v.Filter.Game), Pager: v.pager("builds", part, len(shown), len(chosen), next != ""), Few: fewMatches}
	for _, b := range shown {
		page.Builds = append(page.Builds, row(b))
	}
	if newest := chosen.Newest(); newest != nil {
		page.Latest = new(row(*newest))
	}
	if v.Filter.Build == "" {
		whole, err := p.Store.GameDays(ctx, v.Filter.Game, now, trendDays)
		if err != nil {
			return err
		}
		page.Trend = newTrend(whole, scaleFor(whole), now)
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
