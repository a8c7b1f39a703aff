package web

import (
	"cmp"
	"errors"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/render/plot"
)

const (
	bugsPerPage      = 20
	incidentsPerPage = 50
)

// choices fill the filter's menus.
type choices struct{ Games, Builds []string }

func (v *visit) choices() (c choices, err error) {
	c.Games, c.Builds, err = v.pages.Store.Choices(v.Filter.Game)
	with := func(list []string, chosen string) []string {
		if chosen == "" || slices.Contains(list, chosen) {
			return list
		}
		return append(list, chosen)
	}
	return choices{with(c.Games, v.Filter.Game), with(c.Builds, v.Filter.Build)}, err
}

func (v *visit) page(limit int) store.Page {
	return store.Page{Cursor: v.r.URL.Query().Get("cursor"), Limit: limit}
}

type bugRow struct {
	store.Bug
	// Series is the bug's colour in the plot.
	Series int
	Spark  template.HTML
}

type bugsPage struct {
	Choices choices
	store.Overview
	State, Next string
	Bundles     int64
	Bytes       int64
	Plot        chart
	Bugs        []bugRow
}

func (p *Pages) bugs(v *visit) (err error) {
	page := bugsPage{State: cmp.Or(v.r.URL.Query().Get("state"), store.StateOpen)}
	if page.Bundles, page.Bytes, err = p.Store.Totals(); err != nil {
		return err
	}
	if page.Bundles == 0 {
		return v.render(http.StatusOK, "empty", "Bugs", nil)
	}
	if page.Choices, err = v.choices(); err != nil {
		return err
	}
	if page.Overview, err = p.Store.Overview(v.Filter); err != nil {
		return err
	}
	bugs, next, err := p.Store.Bugs(v.Filter, page.State, v.page(bugsPerPage))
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
	page.Next, page.Plot = next, newChart(span, all, leading)
	return v.render(http.StatusOK, "bugs", "Bugs", page)
}

func (p *Pages) timeline(v *visit, signature string, s span) ([]int, error) {
	return p.Store.Timeline(v.Filter, signature, s.from, s.period, s.periods)
}

type incidentList struct {
	Incidents []store.Incident
	// Older is the address of the next page.
	Older string
}

func (p *Pages) listIncidents(v *visit, page, signature string) (incidentList, error) {
	incidents, next, err := p.Store.Incidents(v.Filter, signature, v.page(incidentsPerPage))
	if next != "" {
		next = v.Link(page, "cursor", next)
	}
	return incidentList{incidents, next}, err
}

func (p *Pages) bug(v *visit) (err error) {
	var page struct {
		Choices choices
		store.Bug
		Found findings
		Plot  chart
		List  incidentList
	}
	signature := v.r.PathValue("signature")
	if page.Bug, err = p.Store.Bug(v.Filter, signature); errors.Is(err, store.ErrNotFound) {
		page.Bug, err = p.Store.Bug(store.Filter{}, signature)
		page.Incidents = 0
	}
	if err != nil {
		return err
	}
	signature = page.Signature // The address may be an older one.
	if page.Choices, err = v.choices(); err != nil {
		return err
	}
	if page.List, err = p.listIncidents(v, "bugs/"+signature, signature); err != nil {
		return err
	}
	span := spanFor(page.FirstSeen, time.Now(), page.Incidents)
	counts, err := p.timeline(v, signature, span)
	if err != nil {
		return err
	}
	page.Plot, page.Found = newChart(span, counts, []series{{page.Title, counts}}), p.findingsOf(page.Latest)
	return v.render(http.StatusOK, "bug", page.Title, page)
}

func (p *Pages) mark(v *visit) error {
	signature := v.r.PathValue("signature")
	if err := p.Store.Mark(signature, v.r.PostFormValue("state") == store.StateFixed, time.Now()); err != nil {
		return err
	}
	return v.redirect("bugs/" + signature)
}

func (p *Pages) incidents(v *visit) (err error) {
	var page struct {
		Choices choices
		List    incidentList
	}
	if page.Choices, err = v.choices(); err != nil {
		return err
	}
	if page.List, err = p.listIncidents(v, "incidents", ""); err != nil {
		return err
	}
	return v.render(http.StatusOK, "incidents", "Incidents", page)
}
