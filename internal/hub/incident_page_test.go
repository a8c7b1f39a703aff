package hub

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/store"
)

func TestAnIncidentsTimelineGainsTheSideThatArrivesLater(t *testing.T) {
	h, zips := startHub(t, Config{}), hubtest.Desync{OneSided: true}.Bundles(t)
	route := "GET /incidents/" + h.add(h.tester("qa-0"), zips[0]).Incident + "/timeline"
	if body := h.want(200, route, admin, "").body; strings.Contains(body, `"verdict":"differs"`) {
		t.Errorf("one side was compared with nothing: %s", body)
	}
	h.add(admin, zips[1])
	contains(t, h.want(200, route, admin, "").body, `"verdict":"differs"`, `"Suspect (qa-0)"`, "wsxd inspect desync-t40-")
	h.want(404, "GET /incidents/none/timeline", admin, "")
}

func TestAMissingBundleLeavesTheOtherTestersTheirNames(t *testing.T) {
	h, zips := startHub(t, Config{}), hubtest.Desync{}.Bundles(t)
	var incident string
	for i, zip := range zips[:2] {
		incident = h.add(h.tester(fmt.Sprint("qa-", i)), zip).Incident
	}
	page := h.want(200, "GET /incidents/"+incident, admin, "").body
	contains(t, page, "<li><strong>qa-0</strong>", "<li><strong>qa-1</strong>")
	if nameless := strings.Count(page, "<li><strong>Machine "); nameless != 1 {
		t.Errorf("%d machines have no name, want 1", nameless)
	}
}

func TestTwoSuspectsAreShownAgainstTheMajority(t *testing.T) {
	var sides [5]bundle.Side
	var groups []bundle.Group
	for i := range sides {
		state := min(i, 2)
		sides[i] = bundle.Side{ID: uint64(1001 + i), Hashes: &bundle.Hashes{Engine: uint64(1 + state)}, Detail: fmt.Appendf(nil, `{"gold":%d}`, 70+state)}
	}
	for state, players := range []int{1, 1, 3} {
		groups = append(groups, bundle.Group{Engine: bundle.Hash(1 + state), Players: players})
	}
	h := startHub(t, Config{})
	pageWith := func(player int, suspect string, majoritySupplies bool) string {
		e := bundle.Evidence{At: time.Now(), Tick: 9, Exact: true, Incident: "0123456789abcdef", Suspect: suspect, Local: sides[player], Groups: slices.Clone(groups)}
		e.Groups[player].Ours = true
		for i, side := range sides {
			if i >= 2 && !majoritySupplies {
				side.Detail = nil
			}
			if i != player {
				e.Members = append(e.Members, bundle.Member{Side: side, Differs: min(i, 2) != player})
			}
		}
		e.Logs = []bundle.Log{{Name: "game.log", Text: []byte(strings.Repeat("long ", 4000) + "last words\n")}}
		path, _, err := bundle.Write(t.TempDir(), e)
		if err != nil {
			t.Fatal(err)
		}
		zip, _ := os.ReadFile(path)
		return h.want(200, "GET /incidents/"+h.add(admin, zip).Incident, admin, "").body
	}
	page := pageWith(0, bundle.SuspectUs, false)
	contains(t, page, "<th>Another suspect</th>")
	log := regexp.MustCompile(`/bundles/\w+/entries/logs/game.log\?part=end`).FindString(page)
	if end := h.want(200, "GET "+log, admin, "").body; !strings.HasSuffix(end, "long last words\n") || len(end) > 9000 {
		t.Errorf("the log's end has %d bytes: %.50q", len(end), end)
	}
	if strings.Contains(page, " blame") {
		t.Error("a suspect's value is coloured as the right one")
	}
	contains(t, pageWith(2, bundle.SuspectThem, true), "<th>Majority</th>", `<mark class="first">72</mark>`)
	h = startHub(t, Config{})
	contains(t, pageWith(1, bundle.SuspectUs, true), "<th>Majority</th>", `<mark class="first">72</mark>`, `<mark class="second">71</mark>`)
}

func TestALeadsCommandIsSetAsCode(t *testing.T) {
	h := startHub(t, Config{})
	page := h.want(200, "GET /incidents/"+h.add(admin, hubtest.Melange(t, "aa", "bb", "{}")).Incident, admin, "").body
	contains(t, page, "run <code>wsxd diff</code> on the two")
	contains(t, h.want(200, "GET "+regexp.MustCompile(`/bugs/[\w:.-]+`).FindString(page), admin, "").body, "<code>wsxd diff</code>")
}

func TestIncidentPagesOpenNoZip(t *testing.T) {
	h := startHub(t, Config{})
	var oneSided, last store.Receipt
	for _, zip := range (hubtest.Desync{OneSided: true}).Bundles(t) {
		oneSided = h.add(admin, zip)
	}
	for _, zip := range [][]byte{hubtest.Melange(t, "aa", "bb", `{"fuel":7}`), hubtest.Melange(t, "bb", "aa", `{"fuel":8}`)} {
		last = h.add(admin, zip)
	}
	if err := os.RemoveAll(filepath.Join(h.config.Store.Dir, "bundles")); err != nil {
		t.Fatal(err)
	}
	const gold = "gold is 101 on the majority, 100 on the suspect"
	contains(t, h.want(200, "GET /incidents/"+oneSided.Incident, admin, "").body, gold, "detail-local.json")
	contains(t, h.want(200, "GET /incidents/"+oneSided.Incident+"?from="+oneSided.ID, admin, "").body, gold, "This bundle lacks", "bundles/"+oneSided.ID+"/entries/")
	contains(t, h.want(200, "GET /incidents/"+oneSided.Incident+"?from="+last.ID, admin, "").body, gold)
	page := h.want(200, "GET /incidents/"+last.Incident, admin, "").body
	contains(t, page, "fuel is 7 on side A, 8 on side B", "as the hub worked it out")
	contains(t, h.want(200, "GET "+regexp.MustCompile(`/bugs/[\w:.-]+`).FindString(page), admin, "").body, "fuel differs.")
}

func TestTheTimelineHasTheChecksOfEveryMachine(t *testing.T) {
	h, zips := startHub(t, Config{}), hubtest.Desync{}.Bundles(t)
	route := "GET /incidents/" + h.add(h.tester("qa-0"), zips[0]).Incident + "/timeline"
	contains(t, h.want(200, route, admin, "").body, "No result is known")
	h.add(h.tester("qa-1"), hubtest.Vary(t, zips[1], 0, func(r *bundle.Report) { r.Checks = []bundle.Check{{Tick: 50}} }))
	answer := h.want(200, route, admin, "")
	contains(t, answer.body, "qa-1: first failed at tick 50, 10 ticks after")
	h.want(200, route+"?states="+answer.header.Get("Timeline-Edition"), admin, "")
	h.want(400, route+"?states=another", admin, "")
}

func TestOneTestersTwoMachinesKeepTheirOwnChecks(t *testing.T) {
	h := startHub(t, Config{})
	token, route := h.tester("qa"), ""
	for i, zip := range (hubtest.Desync{Locales: []string{"sv_SE", "en_US"}}).Bundles(t) {
		checked := hubtest.Vary(t, zip, 0, func(r *bundle.Report) { r.Checks = []bundle.Check{{Tick: 50, OK: i == 1}} })
		route = "GET /incidents/" + h.add(token, checked).Incident + "/timeline"
	}
	contains(t, h.want(200, route, admin, "").body, "qa (side B): first failed", "qa (side A): last passed")
}
