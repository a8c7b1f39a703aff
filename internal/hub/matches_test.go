package hub

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/matchline"
)

const postLines = "POST /" + matchline.Route

// linesOf has so many matches, whose tags start at first, and of which the first few desynced.
func linesOf(game, build string, first, matches, desynced int) string {
	batch := matchline.Batch{Format: matchline.Format}
	for i := range matches {
		line := matchline.Line{Tags: []matchline.Tag{matchline.Tag(first + i)}, Game: game, Builds: strings.Split(build, ","), Outcome: matchline.InSync}
		if i < desynced {
			line.Outcome = matchline.Desync
		}
		batch.Lines = append(batch.Lines, line)
	}
	text, _ := json.Marshal(batch)
	return string(text)
}

func TestTestersReportMatchesAndTheAdminReadsTheRate(t *testing.T) {
	h := startHub(t, Config{})
	token := h.tester("qa")
	contains(t, h.want(200, "GET /api/v1/builds", admin, "").body, `{"builds":[]}`)
	contains(t, h.want(200, "GET /builds", admin, "").body, "No matches reported yet", "report-matches = true")
	h.want(401, postLines, "", linesOf("g", "1.0", 1, 1, 0))
	h.want(403, "GET /api/v1/builds", token, "")
	for body, cause := range map[string]string{"": "must be JSON", `{"format":2}`: "update it", linesOf("g", "1", 1, matchline.MaxLines+1, 0): "at most 500"} {
		contains(t, h.want(400, postLines, token, body).body, cause)
	}
	h.want(413, postLines, token, strings.Repeat(" ", matchline.MaxBody+1))
	contains(t, h.want(200, postLines, token, `{"format":1,"lines":[]}`).body, `{"accepted":0,"refused":[]}`)
	contains(t, h.want(200, postLines, token, linesOf("g", "1.0", 0, 2, 2)).body, `{"accepted":1,"refused":[{"line":0,`)
	for range 2 {
		h.want(200, postLines, token, linesOf("g", "1.0", 1, 200, 40))
		h.want(200, postLines, token, linesOf("g", "1.1", 1001, 200, 2))
		h.want(200, postLines, token, linesOf("g", "1.1,1.0", 2001, 1, 1))
		h.want(200, postLines, token, linesOf("<b>other", "<i>\x00", 1, 3, 1))
	}

	contains(t, h.want(200, "GET /api/v1/builds?game=g", admin, "").body,
		`{"game":"g","build":"1.0","matches":200,"desynced":40,`, `{"game":"g","build":"1.0 + 1.1","mixed":["1.0","1.1"],"matches":1,"desynced":1,`)
	h.want(400, "GET /api/v1/builds?cursor=x", admin, "")
	var names []string
	for cursor := ""; len(names) == 0 || cursor != ""; {
		var page struct {
			Builds []store.MatchBuild
			Next   string
		}
		_ = json.Unmarshal([]byte(h.want(200, "GET /api/v1/builds?game=g&limit=1&cursor="+url.QueryEscape(cursor), admin, "").body), &page)
		names, cursor = append(names, page.Builds[0].Build), page.Next
	}
	if fmt.Sprint(names) != "[1.0 + 1.1 1.1 1.0]" {
		t.Errorf("the pages have %q", names)
	}

	page := h.want(200, "GET /builds", admin, "").body
	contains(t, page, "1.0%", "2 of 200", ">Lower<", "1.0 had 20%", `href="./?build=1.1&amp;game=g"`, "Bugs of 1.0", "<strong>1 of 3</strong>", "&lt;b&gt;other")
	if strings.Contains(page, "<i>") || strings.Contains(page, ">33%") {
		t.Error("the page has a game's markup, or a rate from three matches")
	}
	contains(t, h.want(200, "GET /builds?game=g&build=1.0", admin, "").body, "40 of 200 matches desynced", "None before")
	h.want(200, postLines, token, linesOf("nameless", "", 1, 1, 0))
	if page := h.want(200, "GET /builds", admin, "").body; strings.Contains(page, "<dd>None declared") {
		t.Error("a game without a build is shown as the newest build")
	}
	contains(t, h.want(200, "GET /builds?game=nameless", admin, "").body, "<dd>None declared")
	contains(t, h.want(200, "GET /builds?build=none", admin, "").body, "No match was reported")
	contains(t, h.want(200, "GET /metrics", admin, "").body,
		`wsxd_hub_matches{outcome="desync"} 44`, `wsxd_hub_matches{outcome="in_sync"} 361`, `wsxd_hub_match_lines_total{result="accepted"} 810`)
}

func TestAnOldBuildThatIsReportedLateIsNotTheNewest(t *testing.T) {
	h := startHub(t, Config{})
	for i, step := range []struct{ game, build, newest string }{
		{"g", "2.0", "2.0"}, {"g", "2.10", "2.10"}, {"g", "2.9", "2.10"}, {"g", "nightly", "nightly"}, {"other", "1.0", "1.0"},
	} {
		h.want(200, postLines, admin, linesOf(step.game, step.build, i+1, 1, 0))
		if !strings.Contains(h.want(200, "GET /builds", admin, "").body, "Newest build</dt><dd>"+step.newest+"<") {
			t.Errorf("after %s the newest is not %s", step.build, step.newest)
		}
	}
}

func TestATestersLinesAreRateLimited(t *testing.T) {
	h := startHub(t, Config{Limits: Limits{TesterRate: 0.001}})
	token, full := h.tester("qa"), linesOf("g", "1", 1, matchline.MaxLines, 0)
	h.want(200, postLines, token, full)
	if h.want(429, postLines, token, linesOf("g", "1", 1, 1, 0)).header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	h.want(200, postLines, h.tester("another"), full)
	h.want(200, postLines, admin, full)
	h.want(200, postLines, admin, full)
}

func TestThePagesFileReportsMatchesOnRequestOnly(t *testing.T) {
	h := startHub(t, Config{})
	for form, want := range map[string]bool{"name=a": false, "name=b&report-matches=yes": true, "name=c&meet=elsewhere&report-matches=yes": true} {
		if strings.Contains(h.post(200, "/testers", form), "\nreport-matches = true\n") != want {
			t.Errorf("%s gives the wrong file", form)
		}
	}
}
