package integration

import (
	"os"
	"strings"
	"testing"
)

var daemonRoutes = []string{"GET /", "GET /healthz", "GET /status", "GET /metrics"}

// hubRoutes are asked in this order. What follows a second space is the body.
var hubRoutes = []string{
	"GET /healthz", "GET /metrics",
	"POST /api/v1/bundles ZIP", "GET /api/v1/bundles/BUNDLE",
	"GET /api/v1/incidents", "GET /api/v1/incidents/INCIDENT", "GET /api/v1/incidents?game=wsxd-sample&build=sample-1&signature=SIGNATURE&limit=1",
	"GET /api/v1/bugs", "GET /api/v1/bugs/SIGNATURE",
	"PUT /api/v1/bugs/SIGNATURE/fixed", "GET /api/v1/bugs?state=fixed", "DELETE /api/v1/bugs/SIGNATURE/fixed",
	`POST /api/v1/testers {"name":"late"}`, "DELETE /api/v1/testers?name=late", "GET /api/v1/testers",
	"POST /api/v1/login-links",
	"GET /", "GET /bugs/SIGNATURE", "POST /bugs/SIGNATURE/mark", "GET /incidents", "GET /incidents/INCIDENT",
	"GET /bundles/BUNDLE", "GET /bundles/BUNDLE/entries/diff.txt", "GET /upload", "POST /upload ZIP",
	"GET /testers", "POST /testers name=later", "POST /testers/revoke name=later",
	"GET /login", "POST /login token=" + editionAdmin, "POST /logout",
}

func TestReleasedRoutesKeysAndMetricsStay(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, present edition) {
		mustKeep(t, servedByPlaytest(t, old), servedByPlaytest(t, present))
	})
}

func servedByPlaytest(t *testing.T, e edition) promises {
	playtest, found := startEditionPlaytest(t, e, e), promises{}
	incident := playtest.hub.onlyIncident(t)
	zipped, err := os.ReadFile(playtest.daemons[0].waitBundle())
	if err != nil {
		t.Fatal(err)
	}
	fill := strings.NewReplacer("ZIP", string(zipped), "BUNDLE", incident.Bundles[0].ID, "INCIDENT", incident.ID, "SIGNATURE", incident.Signature)
	ask := func(who, server, request string) {
		method, rest, _ := strings.Cut(request, " ")
		path, body, _ := strings.Cut(rest, " ")
		code, contentType, answer := askAsAdmin(t, server, method+" "+fill.Replace(path), fill.Replace(body))
		route := who + " " + method + " " + path
		found.add("%s answers %d %s", route, code, contentType)
		if contentType == "application/json" {
			found.addKeys(t, route, answer)
		} else if path == "/metrics" {
			found.addMetrics(t, answer)
		}
	}
	for _, s := range playtest.daemons {
		found.addKeys(t, "report.json", readZip(t, s.waitBundle())["report.json"])
		for _, route := range daemonRoutes {
			ask("daemon", "http://"+s.address.HTTP, route)
		}
	}
	for _, route := range hubRoutes {
		ask("hub", playtest.hub.url, route)
	}
	return found
}
