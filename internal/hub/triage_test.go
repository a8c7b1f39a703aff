package hub

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
)

func TestTriageRoutes(t *testing.T) {
	h := startHub(t, Config{})
	bugOf := func(match, field string) string {
		incident, err := h.store.Incident(t.Context(), h.add(admin, hubtest.Desync{Match: match, Field: field}.Bundles(t)[0]).Incident)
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

func TestListsLeadBothWaysAndKeepTheirFilter(t *testing.T) {
	h, zip := startHub(t, Config{}), hubtest.Desync{}.Bundles(t)[0]
	for i := range 51 {
		h.add(admin, hubtest.Vary(t, zip, 0, func(r *bundle.Report) {
			r.Incident, r.Created = fmt.Sprint("i", i), time.Now().Add(time.Duration(i-60)*time.Minute).Format(time.RFC3339)
		}))
	}
	h.add(admin, hubtest.Desync{Game: "tetris", Build: "7", Field: "wind"}.Bundles(t)[0])
	for path, want := range map[string][]string{
		"incidents?q=gold":                {"1–50 of 51", `rel="next" href="./incidents?page=2&amp;q=gold"`},
		"incidents?q=gold&page=2":         {"51–51 of 51", `rel="prev" href="./incidents?page=1&amp;q=gold"`, `incidents/i0"`},
		"incidents?sort=oldest&game=pong": {`incidents/i0?game=pong"`},
		"incidents/i7?game=pong":          {`rel="prev" href="./../incidents/i6?game=pong"`, `rel="next" href="./../incidents/i8?game=pong"`},
		"?was=pong&game=tetris&build=1.0": {"1 open bug", "wind differs"},
	} {
		contains(t, h.want(200, "GET /"+path, admin, "").body, want...)
	}
	// A bug's incidents are at the end of its page.
	bug := regexp.MustCompile(`/bugs/[\w-]+`).FindString(h.want(200, "GET /", admin, "").body)
	contains(t, h.want(200, "GET "+bug, admin, "").body, `?page=2#incidents"`, `action="#incidents"`)
}

func TestALongNameSelectsItsGameAndBuild(t *testing.T) {
	h, name := startHub(t, Config{}), strings.Repeat("nightly-", 15)
	h.add(admin, hubtest.Desync{Game: name, Build: name}.Bundles(t)[0])
	h.want(200, postLines, admin, linesOf(name, name, 1, 1, 1))
	for path, want := range map[string]string{"": "1 open bug", "api/v1/bugs": "gold", "api/v1/incidents": "gold", "api/v1/builds": `"desynced":1`} {
		contains(t, h.want(200, "GET /"+path+"?game="+name+"&build="+name, admin, "").body, want)
	}
}

func TestTheListSaysWhichFixedBugCannotReopen(t *testing.T) {
	h := startHub(t, Config{})
	h.add(admin, hubtest.Vary(t, hubtest.Desync{}.Bundles(t)[0], 0, func(r *bundle.Report) { r.Build = "" }))
	h.add(admin, hubtest.Desync{Match: "declared", Field: "wind"}.Bundles(t)[0])
	for _, bug := range regexp.MustCompile(`/bugs/[\w-]+`).FindAllString(h.want(200, "GET /", admin, "").body, -1) {
		h.want(200, "PUT /api/v1"+bug+"/fixed", admin, "")
	}
	if page := h.want(200, "GET /?state=fixed", admin, "").body; strings.Count(page, "will not reopen") != 1 || !strings.Contains(page, "1–2 of 2") {
		t.Error("of two fixed bugs, not just one is said to have no build")
	}
}

func TestANoteIsSavedWholeOrNotAtAll(t *testing.T) {
	h := startHub(t, Config{})
	h.add(admin, hubtest.Desync{}.Bundles(t)[0])
	bug := regexp.MustCompile(`/bugs/[\w-]+`).FindString(h.want(200, "GET /", admin, "").body)
	longest := strings.Repeat("🐛", 4000)
	h.post(303, bug+"/notes", "note="+url.QueryEscape(longest))
	for _, unreadable := range []string{"100%", strings.Repeat("x", 100_000)} {
		contains(t, h.post(400, bug+"/notes", "note="+unreadable), "nothing was changed")
	}
	if !strings.Contains(h.want(200, "GET /api/v1"+bug, admin, "").body, longest) {
		t.Error("the note is lost")
	}
}
