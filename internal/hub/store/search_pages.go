package store

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// Counted is a page of incidents, with how many there are in all.
type Counted struct {
	Incidents []Incident
	// Next is empty on the last page.
	Next  string
	Total int
	// More says that Total is only as far as was counted.
	More bool
}

// Incidents lists incidents, by SortNewest unless it is SortOldest. next is empty on the last page.
func (s *Store) Incidents(ctx context.Context, search Search, page Page) (incidents []Incident, next string, err error) {
	places, err := s.places(ctx, search, page)
	if err != nil {
		return nil, "", err
	}
	return s.incidentsAt(ctx, places, page)
}

// CountedIncidents is Incidents with their number. One pass finds both, since a search may have to read every incident.
func (s *Store) CountedIncidents(ctx context.Context, search Search, page Page) (c Counted, err error) {
	if search == (Search{Filter: search.Filter, Signature: search.Signature}) {
		if c.Total, err = s.keptCount(ctx, search); err == nil {
			c.Incidents, c.Next, err = s.Incidents(ctx, search, page)
		}
		return c, err
	}
	places, err := s.places(ctx, search, Page{Limit: MaxCounted, Sort: page.Sort})
	if err != nil {
		return c, err
	}
	c.Total, c.More = min(len(places), MaxCounted), len(places) > MaxCounted
	if page.Cursor != "" || c.More && page.Skip+page.Limit > MaxCounted {
		c.Incidents, c.Next, err = s.Incidents(ctx, search, page)
	} else {
		c.Incidents, c.Next, err = s.incidentsAt(ctx, pageOf(places, page.Skip, page.Limit), page)
	}
	return c, err
}

// pageOf keeps one beyond the limit, which shows that there is a next page.
func pageOf(places []place, skip, limit int) []place {
	return places[min(skip, len(places)):min(skip+limit+1, len(places))]
}

func (s *Store) bugsIn(ctx context.Context, search Search) ([]string, error) {
	if search.Signature == "" {
		return []string{""}, nil
	}
	return s.bugsAt(ctx, search.Signature)
}

// keptCount heeds only the search's filter and signature.
func (s *Store) keptCount(ctx context.Context, search Search) (total int, err error) {
	bugs, err := s.bugsIn(ctx, search)
	for _, bug := range bugs {
		found, err := first(list(ctx, s.db, itself[int], "SELECT coalesce(sum(incidents), 0) FROM bug_counts WHERE scope = ? AND signature = ?", search.scope(), bug))
		if err != nil {
			return 0, err
		}
		total += found
	}
	return total, err
}

// places finds those of a page, and one more.
func (s *Store) places(ctx context.Context, search Search, page Page) (places []place, err error) {
	seen, id, err := page.position()
	if err != nil {
		return nil, err
	}
	beyond, direction, sign := "<", " DESC", -1
	if page.Sort == SortOldest {
		if beyond, direction, sign = ">", "", 1; page.Cursor == "" {
			seen = math.MinInt64
		}
	} else if page.Sort != "" && page.Sort != SortNewest {
		return nil, BadInput("incidents sort by newest or oldest")
	}
	bugs, err := s.bugsIn(ctx, search)
	if err != nil {
		return nil, err
	}
	conditions, err := s.conditions(ctx, search)
	if err != nil {
		return nil, err
	}
	skipEach := page.Skip
	if len(bugs) > 1 {
		skipEach = 0
	}
	for _, bug := range bugs {
		source, args, err := s.source(ctx, search, bug, conditions)
		if err != nil {
			return nil, err
		}
		found, err := list(ctx, s.db, placeColumns,
			"SELECT d.seen, d.incident"+source+" AND (d.seen, d.incident) "+beyond+" (?, ?) ORDER BY d.seen"+direction+", d.incident"+direction+" LIMIT ? OFFSET ?",
			append(args, seen, id, page.Skip-skipEach+page.Limit+1, skipEach)...)
		if err != nil {
			return nil, err
		}
		places = append(places, found...)
	}
	slices.SortFunc(places, func(a, b place) int { return sign * cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.id, b.id)) })
	return pageOf(places, page.Skip-skipEach, page.Limit), nil
}

// incidentsAt leaves out one that was pruned since its place was found.
func (s *Store) incidentsAt(ctx context.Context, places []place, page Page) (incidents []Incident, next string, err error) {
	incidents = []Incident{}
	if len(places) == 0 {
		return incidents, "", nil
	}
	// One place more than the limit only tells that there is a next page.
	ids := make([]string, min(len(places), page.Limit))
	for i := range ids {
		ids[i] = places[i].id
	}
	among, args := inList(ids)
	found, err := list(ctx, s.db, func(i *Incident) []any { return []any{asJSON(i)} }, "SELECT facts FROM incidents WHERE id IN "+among, args...)
	if err != nil {
		return nil, "", err
	}
	byID := make(map[string]Incident, len(found))
	for _, incident := range found {
		byID[incident.ID] = incident
	}
	listed := 0
	for i, p := range places {
		if i == page.Limit || listed >= maxListedBundles && !page.Whole {
			return incidents, cursorAt(places[i-1].number, places[i-1].id), nil
		}
		if incident, there := byID[p.id]; there {
			incidents, listed = append(incidents, incident), listed+incident.BundleCount
		}
	}
	return incidents, "", nil
}

// Neighbours returns the ids of the incidents before and after one in its bug. Either may be empty.
func (s *Store) Neighbours(ctx context.Context, filter Filter, incident Incident) (older, newer string, err error) {
	beside := func(sort string) string {
		found, failure := s.places(ctx, Search{Filter: filter, Signature: incident.Signature},
			Page{Cursor: cursorAt(incident.Seen.UnixMicro(), incident.ID), Sort: sort})
		err = failure
		return append(found, place{})[0].id
	}
	if older = beside(SortNewest); err == nil {
		newer = beside(SortOldest)
	}
	return older, newer, err
}
