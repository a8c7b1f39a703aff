package integration

import (
	"regexp"
	"slices"
	"testing"

	"github.com/wsxd/wsxd/bundle"
	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/daemon/status"
)

// bothWaysRound runs a test twice, with a release and the present code in each other's roles.
func bothWaysRound(t *testing.T, role string, test func(t *testing.T, inRole, other edition)) {
	eachRelease(t, func(t *testing.T, old, present edition) {
		t.Run("old "+role, func(t *testing.T) { test(t, old, present) })
		t.Run("new "+role, func(t *testing.T) { test(t, present, old) })
	})
}

func TestReleasedDaemonSharesALobby(t *testing.T) {
	bothWaysRound(t, "host", func(t *testing.T, ofHost, ofGuest edition) {
		host := startSidecarOf(t, ofHost.binary, "--host", "127.0.0.1:0", "--secret", "ours")
		daemons := []*sidecar{host, startSidecarOf(t, ofGuest.binary, "--join", host.lobbyAddress(), "--secret", "ours")}
		waitLinked(daemons...)

		// Each daemon serves the other edition's game, and with it that edition's client.
		for _, now := range playSampleMatch(1, "", daemons, ofGuest, ofHost) {
			peer := now.Peers[0]
			if now.Verdict != status.InSync || !peer.Extended || !peer.Complete || !peer.ModsCompared || peer.Compared != editionLastTick || now.Totals.BadLines != 0 {
				t.Errorf("the clean match: %s %+v, %d bad lines", now.Summary, peer, now.Totals.BadLines)
			}
		}

		// One game on both, since a trace names lines of its source.
		playSampleMatch(2, "extra-draw", daemons, ofGuest, ofGuest)
		ours, theirs := readZip(t, daemons[0].waitBundle()), readZip(t, daemons[1].waitBundle())
		a, b := decodeJSON[bundle.Report](t, ours[bundle.EntryReport]), decodeJSON[bundle.Report](t, theirs[bundle.EntryReport])
		for _, report := range []bundle.Report{a, b} {
			if report.Tick != editionBugTick || !report.Exact || report.Trace == nil || report.DifferenceCount == 0 {
				t.Errorf("the bug was not found: %+v", report)
			}
		}
		if a.Incident == "" || a.Incident != b.Incident || a.Signature == "" || b.Signature == "" || a.Cause != b.Cause {
			t.Errorf("incidents %q and %q, signatures %q and %q", a.Incident, b.Incident, a.Signature, b.Signature)
		}
		if analysis.IsCurrent(a.Signature) {
			checkMixedIncident(t, ofGuest, ofHost, daemons[1].waitBundle(), daemons[0].waitBundle())
		} else {
			checkMixedIncident(t, ofHost, ofGuest, daemons[0].waitBundle(), daemons[1].waitBundle())
		}
		mustContain(t, ofHost.run(t, 0, "inspect", daemons[1].waitBundle()), b.Incident)
		mustContain(t, ofGuest.run(t, 0, "inspect", daemons[0].waitBundle()), a.Incident)
		// Release 0.1.0 writes a trace entry without its scope and entity.
		context := regexp.MustCompile(`,"scope":\[[^\]]*\]|,"entity":\d+`)
		for _, entry := range []string{bundle.EntryTraceLocal, bundle.EntryTracePeer} {
			ours[entry], theirs[entry] = context.ReplaceAllString(ours[entry], ""), context.ReplaceAllString(theirs[entry], "")
		}
		for local, peer := range map[string]string{
			bundle.EntryDetailLocal: bundle.EntryDetailPeer, bundle.EntryTraceLocal: bundle.EntryTracePeer, bundle.EntryInputsLocal: bundle.EntryInputsPeer,
		} {
			if ours[local] == "" || ours[local] != theirs[peer] || theirs[local] != ours[peer] {
				t.Errorf("one side's %s is not the other's %s", local, peer)
			}
		}
	})
}

// checkMixedIncident sends both editions' bundles of one desync to the present hub, in either order.
func checkMixedIncident(t *testing.T, old, present edition, oldBundle, newBundle string) {
	reportOf := func(path string) bundle.Report {
		return decodeJSON[bundle.Report](t, readZip(t, path)[bundle.EntryReport])
	}
	oldReport, newReport := reportOf(oldBundle), reportOf(newBundle)
	for _, order := range [][]string{{oldBundle, newBundle}, {newBundle, oldBundle}} {
		hub := present.startHub(t, t.TempDir())
		for _, path := range order {
			mustContain(t, old.run(t, 0, "upload", "--to", hub.url, "--hub-token", editionAdmin, path), "1 stored")
			if got := hub.onlyIncident(t); !analysis.IsCurrent(got.Signature) {
				t.Errorf("it is filed under %s", got.Signature)
			}
		}
		got := hub.onlyIncident(t)
		if got.ID != newReport.Incident || got.Signature != newReport.Signature || !got.Complete {
			t.Errorf("the hub has %+v of incident %s, signature %s", got, newReport.Incident, newReport.Signature)
		}
		if shown := decodeJSON[bundle.Report](t, hub.ask(t, "GET /bundles/"+got.Bundles[0].ID+"/entries/report.json")); shown.Signature != newReport.Signature {
			t.Errorf("the bundle signed %s comes first", shown.Signature)
		}
		if bugs := decodeJSON[struct{ Bugs []struct{} }](t, hub.ask(t, "GET /api/v1/bugs")).Bugs; len(bugs) != 1 {
			t.Errorf("the hub has %d bugs", len(bugs))
		}
		mustContain(t, hub.ask(t, "PUT /api/v1/bugs/"+oldReport.Signature+"/fixed"), newReport.Signature, `"state":"fixed"`)
		hub.interrupt()
	}
}

func TestReleasedHubAndDaemonsServeEachOther(t *testing.T) {
	bothWaysRound(t, "hub", func(t *testing.T, ofHub, ofTesters edition) {
		playtest := startEditionPlaytest(t, ofHub, ofTesters)
		if link := playtest.daemons[0].status().Peers[0].Link; !link.Relayed {
			t.Errorf("the hub did not relay: %+v", link)
		}
		report := decodeJSON[bundle.Report](t, readZip(t, playtest.daemons[0].waitBundle())[bundle.EntryReport])
		got := playtest.hub.onlyIncident(t)
		bug := decodeJSON[struct{ Signature string }](t, playtest.hub.ask(t, "GET /api/v1/bugs/"+report.Signature))
		if got.ID != report.Incident || got.Signature != bug.Signature || got.Tick != editionBugTick ||
			!got.Complete || !got.BothSides || len(got.Bundles) != 3 || !slices.Equal(got.SuspectTesters, []string{"qa-2"}) {
			t.Errorf("the hub has %+v of incident %s, signature %s", got, report.Incident, report.Signature)
		}
		mustContain(t, ofTesters.run(t, 0, "hub", "testers", "--url", playtest.hub.url, "--admin-token", editionAdmin), "qa-0", "qa-2")
		mustContain(t, ofTesters.run(t, 0, "hub", "revoke", "QA-1", "--url", playtest.hub.url, "--admin-token", editionAdmin), "no longer")
		mustContain(t, ofHub.run(t, 0, "status", "--address-file", playtest.daemons[0].addressFile), "tester-2")
	})
}
