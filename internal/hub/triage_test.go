package hub

import (
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

func TestTriageRoutes(t *testing.T) {
	h := startHub(t, Config{})
	bugOf := func(match, field string) string {
		incident, err := h.store.Incident(h.add(admin, hubtest.Desync{Match: match, Field: field}.Bundles(t)[0]).Incident)
		if err != nil {
			t.Fatal(err)
		}
		return incident.Signature
	}
	bugOf("m0", "gold")
	gold, wind := bugOf("m1", "gold"), bugOf("m2", "wind")
	bug := " /api/v1/bugs/" + wind
	for sort, first := range map[string]string{"incidents": gold, "newest": wind, "last-seen": wind} {
		contains(t, h.want(200, "GET /api/v1/bugs?limit=1&sort="+sort, admin, "").body, first)
	}
	contains(t, h.want(200, "PUT"+bug+"/fixed", admin, "\uFEFF"+`{"build":" 1.1 "}`).body, `"state":"fixed"`, `"fixedIn":"1.1"`)
	contains(t, h.want(200, "PUT"+bug+"/ignored", admin, "").body, `"state":"ignored"`)
	h.want(200, "PUT"+bug+"/notes", admin, `{"note":"<i>x"}`)
	contains(t, h.want(200, "PUT"+bug+"/notes", admin, `{"ticket":"https://example.com/1"}`).body, `"note":`, `"ticket":`)
	contains(t, h.want(200, "GET /bugs/"+wind, admin, "").body, "&lt;i&gt;x", `href="https://example.com/1"`)
	for _, ticket := range []string{"javascript:alert(1)", "//example.com", "ftp://example.com", "https:"} {
		h.want(400, "PUT"+bug+"/notes", admin, `{"ticket":"`+ticket+`"}`)
	}
	h.want(400, "PUT"+bug+"/fixed", admin, `{"build":1}`)
	h.want(400, "POST"+bug+"/merge", admin, "")
	contains(t, h.want(400, "GET /api/v1/incidents?from=monday", admin, "").body, "2026-03-31")
	contains(t, h.want(200, "POST"+bug+"/merge", admin, `{"into":"`+gold+`"}`).body, `"incidents":3`)
	contains(t, h.want(200, "DELETE"+bug+"/merge", admin, "").body, `"incidents":1`, `"state":"ignored"`)
	if found := h.want(200, "GET /api/v1/incidents?match=m1", admin, "").body; strings.Count(found, `"match":`) != 1 {
		t.Errorf("got %s", found)
	}
}
