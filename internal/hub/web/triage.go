package web

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/wsxd/wsxd/internal/hub/store"
)

// setState does what a form's button asks of one bug.
func (p *Pages) setState(v *visit, signature string) error {
	switch v.r.PostFormValue("state") {
	case store.StateFixed:
		return p.Store.MarkFixedIn(v.r.Context(), signature, v.r.PostFormValue("fixed-in"), time.Now())
	case store.StateIgnored:
		return p.Store.Ignore(v.r.Context(), signature, true)
	case "heeded":
		return p.Store.Ignore(v.r.Context(), signature, false)
	}
	return p.Store.Mark(v.r.Context(), signature, false, time.Now())
}

// onBug makes a handler of a change to the bug in the address.
func onBug(change func(v *visit, signature string) error) func(*visit) error {
	return func(v *visit) error {
		signature := v.r.PathValue("signature")
		if err := change(v, signature); err != nil {
			return err
		}
		return v.backTo("bugs/" + signature)
	}
}

func (p *Pages) annotate(v *visit, signature string) error {
	return p.Store.Annotate(v.r.Context(), signature, store.Notes{Note: v.r.PostFormValue("note"), Ticket: v.r.PostFormValue("ticket")})
}

func (p *Pages) merge(v *visit, signature string) error {
	if merged := v.r.PostFormValue("unmerge"); merged != "" {
		return p.Store.Unmerge(v.r.Context(), merged)
	}
	return p.Store.Merge(v.r.Context(), signature, strings.TrimSpace(v.r.PostFormValue("into")))
}

// bulk changes the bugs that are ticked in the list.
func (p *Pages) bulk(v *visit) error {
	merging, ticked := v.r.PostFormValue("merge") != "", v.r.PostForm["bug"]
	if len(ticked) == 0 || len(ticked) > bugsPerPage || merging && len(ticked) < 2 {
		return store.BadInput("tick the bugs of one page first, and at least two to merge")
	}
	var bugs []store.Bug
	for _, signature := range ticked {
		bug, err := p.Store.Bug(v.r.Context(), store.Filter{}, signature)
		if err != nil {
			return err
		}
		bugs = append(bugs, bug)
	}
	slices.SortStableFunc(bugs, func(a, b store.Bug) int { return cmp.Compare(b.Incidents, a.Incidents) })
	for _, bug := range bugs {
		var err error
		if !merging {
			err = p.setState(v, bug.Signature)
		} else if bug.Signature != bugs[0].Signature {
			err = p.Store.Merge(v.r.Context(), bug.Signature, bugs[0].Signature)
		}
		if err != nil {
			return err
		}
	}
	return v.backTo("")
}
