package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wsxd/wsxd/internal/hub/store"
)

const (
	bugsPerPage      = 20
	incidentsPerPage = 50
)

// choices fill the filter's menus.
type choices struct{ Games, Builds []string }

// choices also drops a build that was left in its menu when another game was chosen.
func (v *visit) choices() (c choices, err error) {
	c.Games, c.Builds, err = v.pages.Store.Choices(v.r.Context(), v.Filter.Game)
	if query := v.r.URL.Query(); query.Has("was") && query.Get("was") != v.Filter.Game && !slices.Contains(c.Builds, v.Filter.Build) {
		v.Filter.Build = ""
	}
	with := func(list []string, chosen string) []string {
		if chosen == "" || slices.Contains(list, chosen) {
			return list
		}
		return append(list, chosen)
	}
	return choices{with(c.Games, v.Filter.Game), with(c.Builds, v.Filter.Build)}, err
}

// Param is one of the address's parameters.
func (v *visit) Param(key string) string { return v.r.URL.Query().Get(key) }

// View returns the address of a page with this one's search and order, but for the given keys and values.
func (v *visit) View(page string, pairs ...string) string {
	for _, key := range []string{"state", "sort", "q", "match", "tester", "from", "to", "signature", "page"} {
		given := false
		for i := 0; i < len(pairs); i += 2 {
			given = given || pairs[i] == key
		}
		if !given {
			pairs = append(pairs, key, v.Param(key))
		}
	}
	return v.Link(page, pairs...)
}

// backTo ends a form's request on a page that shows what the form's page did.
func (v *visit) backTo(page string) error {
	return v.redirect(strings.TrimPrefix(v.View(page), v.Root))
}

func (v *visit) page(limit int) store.Page {
	const last = 1_000_000
	number, _ := strconv.Atoi(v.Param("page")) // Anything else is the first.
	return store.Page{Cursor: v.Param("cursor"), Limit: limit, Skip: (min(max(number, 1), last) - 1) * limit, Sort: v.Param("sort"), Whole: true}
}

// pager says which part of a list is shown, and leads to the rest.
type pager struct {
	First, Last, Total int
	// More says that Total is only as far as was counted.
	More           bool
	Previous, Next string
	// Anchor leads to a list that is not at the top of its page.
	Anchor string
}

func (v *visit) pager(path string, page store.Page, shown, total int, hasNext bool) pager {
	p, before := pager{First: page.Skip + 1, Last: page.Skip + shown, Total: total}, page.Skip/page.Limit
	if before > 0 {
		previous := before
		if shown == 0 { // The list has shrunk.
			previous = min(before, max(total-1, 0)/page.Limit+1)
		}
		p.Previous = v.View(path, "page", strconv.Itoa(previous))
	}
	if hasNext {
		p.Next = v.View(path, "page", strconv.Itoa(before+2))
	}
	return p
}

type incidentList struct {
	Incidents []store.Incident
	Pager     pager
}

func (p *Pages) listIncidents(v *visit, path, signature string) (incidentList, error) {
	search, err := store.ParseSearch(v.r.URL.Query())
	if err != nil {
		return incidentList{}, err
	}
	if search.Filter = v.Filter; signature != "" {
		search.Signature = signature
	}
	page := v.page(incidentsPerPage)
	found, err := p.Store.CountedIncidents(v.r.Context(), search, page)
	list := incidentList{found.Incidents, v.pager(path, page, len(found.Incidents), found.Total, found.Next != "")}
	list.Pager.More = found.More
	return list, err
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

// neighbours are the addresses of the incidents beside one in its bug.
type neighbours struct{ Older, Newer string }

// Neighbours is for the page of an incident.
func (v *visit) Neighbours(incident store.Incident) (neighbours, error) {
	link := func(id string) string {
		if id == "" {
			return ""
		}
		return v.Link("incidents/" + url.PathEscape(id))
	}
	older, newer, err := v.pages.Store.Neighbours(v.r.Context(), v.Filter, incident)
	return neighbours{link(older), link(newer)}, err
}
