package web

import (
	"cmp"
	"errors"
	"html/template"
	"net/http"
	"time"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/render/plot"
)

type bugRow struct {
	store.Bug
	// Series is the bug's colour in the plot.
	Series int
	Spark  template.HTML
}

type bugsPage struct {
	Choices choices
	store.Overview
	State   string
	Pager   pager
	Bundles int64
	Bytes   int64
	Plot    chart
	Bugs    []bugRow
}

func (p *Pages) bugs(v *visit) (err error) {
	page := bugsPage{State: cmp.Or(v.r.URL.Query().Get("state"), store.StateOpen)}
	if page.Bundles, page.Bytes, err = p.Store.Totals(v.r.Context()); err != nil {
		return err
	}
	if page.Bundles == 0 {
		return v.render(http.StatusOK, "empty", "Bugs", nil)
	}
	if page.Choices, err = v.choices(); err != nil {
		return err
	}
	if page.Overview, err = p.Store.Overview(v.r.Context(), v.Filter); err != nil {
		return err
	}
	part := v.page(bugsPerPage)
	bugs, next, err := p.Store.Bugs(v.r.Context(), v.Filter, page.State, part)
	if err != nil {
		return err
	}
	span := spanFor(page.FirstSeen, time.Now(), page.Incidents)
	all, err := p.timeline(v, "", span)
	if err != nil {
		return err
	}
	var leading []series
	for i, bug := range bugs {
		counts, err := p.timeline(v, bug.Signature, span)
		if err != nil {
			return err
		}
		if i < colouredBugs {
			leading = append(leading, series{bug.Title, counts})
		}
		page.Bugs = append(page.Bugs, bugRow{bug, min(i, colouredBugs), plot.Spark(counts)})
	}
	total := map[string]int{store.StateOpen: page.Open, store.StateFixed: page.Fixed, store.StateIgnored: page.Ignored, store.StateTest: page.Tests}[page.State]
	page.Pager, page.Plot = v.pager("", part, len(bugs), total, next != ""), newChart(span, all, leading)
	return v.render(http.StatusOK, "bugs", "Bugs", page)
}

func (p *Pages) timeline(v *visit, signature string, s span) ([]int, error) {
	return p.Store.Timeline(v.r.Context(), v.Filter, signature, s.from, s.period, s.periods)
}

func (p *Pages) bug(v *visit) (err error) {
	var page struct {
		Choices choices
		store.Bug
		Found findings
		Plot  chart
		List  incidentList
		// GameBuilds are offered as the one with the fix.
		GameBuilds []string
	}
	if page.Choices, err = v.choices(); err != nil {
		return err
	}
	signature := v.r.PathValue("signature")
	if page.Bug, err = p.Store.Bug(v.r.Context(), v.Filter, signature); errors.Is(err, store.ErrNotFound) {
		page.Bug, err = p.Store.Bug(v.r.Context(), store.Filter{}, signature)
		page.Incidents, page.SinceMark = 0, 0
	}
	if err != nil {
		return err
	}
	signature = page.Signature // The address may be an older one.
	if _, page.GameBuilds, err = p.Store.Choices(v.r.Context(), page.Game); err != nil {
		return err
	}
	if page.List, err = p.listIncidents(v, "bugs/"+signature, signature); err != nil {
		return err
	}
	page.List.Pager.Anchor = "incidents"
	span := spanFor(page.FirstSeen, time.Now(), page.Incidents)
	counts, err := p.timeline(v, signature, span)
	if err != nil {
		return err
	}
	if page.Found, err = p.findingsOf(v.r.Context(), page.Latest); err != nil {
		return err
	}
	page.Plot = newChart(span, counts, []series{{page.Title, counts}})
	return v.render(http.StatusOK, "bug", page.Title, page)
}
