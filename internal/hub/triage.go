package hub

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wsxd/wsxd/internal/hub/store"
)

func selection(r *http.Request) (store.Filter, store.Page, error) {
	query := r.URL.Query()
	page := store.Page{Cursor: query.Get("cursor"), Limit: defaultPage, Sort: query.Get("sort")}
	if query.Has("limit") {
		limit, err := strconv.Atoi(query.Get("limit"))
		if err != nil || limit < 1 {
			return store.Filter{}, page, store.BadInput("the limit must be a number from 1 to 1000")
		}
		page.Limit = min(limit, maxPage)
	}
	return store.ParseFilter(query), page, nil
}

func (h *Hub) listIncidents(w http.ResponseWriter, r *http.Request) error {
	var answer struct {
		Incidents []store.Incident `json:"incidents"`
		Next      string           `json:"next,omitempty"`
	}
	_, page, err := selection(r)
	if err != nil {
		return err
	}
	search, err := store.ParseSearch(r.URL.Query())
	if err == nil {
		answer.Incidents, answer.Next, err = h.store.Incidents(r.Context(), search, page)
	}
	if err == nil {
		err = h.store.ListBundles(r.Context(), answer.Incidents)
	}
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, answer)
}

func (h *Hub) showIncident(w http.ResponseWriter, r *http.Request) error {
	incident, err := h.store.Incident(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, incident)
}

func (h *Hub) listBugs(w http.ResponseWriter, r *http.Request) error {
	var answer struct {
		Bugs []store.Bug `json:"bugs"`
		Next string      `json:"next,omitempty"`
	}
	filter, page, err := selection(r)
	if err == nil {
		answer.Bugs, answer.Next, err = h.store.Bugs(r.Context(), filter, r.URL.Query().Get("state"), page)
	}
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, answer)
}

func (h *Hub) showBug(w http.ResponseWriter, r *http.Request) error {
	bug, err := h.store.Bug(r.Context(), store.Filter{}, r.PathValue("signature"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, bug)
}

// changed answers with the bug, unless changing it failed.
func (h *Hub) changed(w http.ResponseWriter, r *http.Request, err error) error {
	if err != nil {
		return err
	}
	return h.showBug(w, r)
}

// optionalBody leaves the request as it is if the body is empty.
func optionalBody(w http.ResponseWriter, r *http.Request, request any, example string) error {
	body, err := io.ReadAll(transform.NewReader(http.MaxBytesReader(w, r.Body, 64<<10), unicode.BOMOverride(transform.Nop)))
	if err != nil || len(bytes.TrimSpace(body)) > 0 && json.Unmarshal(body, request) != nil {
		return store.BadInput("the body must be JSON like " + example + ", of at most 64 KiB")
	}
	return nil
}

func (h *Hub) markBug(w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodDelete {
		return h.changed(w, r, h.store.Mark(r.Context(), r.PathValue("signature"), false, time.Now()))
	}
	var request struct {
		Build string `json:"build"`
	}
	if err := optionalBody(w, r, &request, `{"build":"1.4.2"}`); err != nil {
		return err
	}
	return h.changed(w, r, h.store.MarkFixedIn(r.Context(), r.PathValue("signature"), request.Build, time.Now()))
}

func (h *Hub) mergeBug(w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodDelete {
		return h.changed(w, r, h.store.Unmerge(r.Context(), r.PathValue("signature")))
	}
	var request struct {
		Into string `json:"into"`
	}
	if err := optionalBody(w, r, &request, `{"into":"SIGNATURE"}`); err != nil {
		return err
	}
	if request.Into == "" {
		return store.BadInput("`into` must be the signature of the bug to merge into")
	}
	return h.changed(w, r, h.store.Merge(r.Context(), r.PathValue("signature"), request.Into))
}

func (h *Hub) ignoreBug(w http.ResponseWriter, r *http.Request) error {
	return h.changed(w, r, h.store.Ignore(r.Context(), r.PathValue("signature"), r.Method == http.MethodPut))
}

// annotateBug keeps what the body does not name.
func (h *Hub) annotateBug(w http.ResponseWriter, r *http.Request) error {
	bug, err := h.store.Bug(r.Context(), store.Filter{}, r.PathValue("signature"))
	if err == nil {
		err = optionalBody(w, r, &bug.Notes, `{"note":"…","ticket":"https://…"}`)
	}
	if err != nil {
		return err
	}
	return h.changed(w, r, h.store.Annotate(r.Context(), bug.Signature, bug.Notes))
}
