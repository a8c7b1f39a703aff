package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
)

const (
	editionAdmin = "admin-of-any-edition"
	// The sample game's bug strikes at editionBugTick, and its own check fails before editionLastTick.
	editionBugTick, editionLastTick = 120, 200
)

// editionHub is an edition's `wsxd hub`.
type editionHub struct {
	*process
	dir, url string
}

func (e edition) startHub(t *testing.T, dir string) editionHub {
	t.Helper()
	p := startProcess(t, command(t, e.binary, "hub", "--listen", "127.0.0.1:0", "--dir", dir, "--admin-token", editionAdmin))
	waitFor(t, "the hub", func() bool { return strings.HasSuffix(p.stdout.String(), "\n") || !p.running() })
	url, listening := strings.CutPrefix(strings.TrimSpace(p.stdout.String()), "Hub listening on ")
	if !listening {
		t.Fatal("the hub did not start")
	}
	return editionHub{p, dir, url}
}

// askAsAdmin sends a request such as "GET /status", which must succeed. It follows no redirect.
func askAsAdmin(t *testing.T, server, route, body string) (code int, contentType, answer string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, server+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+editionAdmin)
	if !strings.HasPrefix(path, "/api/") {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		t.Fatalf("%s: %s, %v: %.300s", route, response.Status, err, content)
	}
	contentType, _, _ = strings.Cut(response.Header.Get("Content-Type"), ";")
	return response.StatusCode, contentType, string(content)
}

func (h editionHub) ask(t *testing.T, route string) string {
	t.Helper()
	_, _, answer := askAsAdmin(t, h.url, route, "")
	return answer
}

// editionIncident is what the tests read of the hub's JSON.
type editionIncident struct {
	ID, Signature       string
	Tick                uint32
	Complete, BothSides bool
	SuspectTesters      []string
	Bundles             []struct{ ID string }
}

func (h editionHub) onlyIncident(t *testing.T) editionIncident {
	t.Helper()
	list := decodeJSON[struct{ Incidents []editionIncident }](t, h.ask(t, "GET /api/v1/incidents"))
	if len(list.Incidents) != 1 {
		t.Fatalf("want one incident, got %+v", list.Incidents)
	}
	return list.Incidents[0]
}

// playSampleMatch plays games[i] on daemons[i], the last of them with the bug if one is named,
// and returns each daemon's status once the match is settled.
func playSampleMatch(seed int, bug string, daemons []*sidecar, games ...edition) (settled []*status.Status) {
	var playing []*process
	for i, s := range daemons {
		args := strings.Fields(fmt.Sprintf("sample-game --speed 0 --seed %d --players %d --player %d --ticks %d --bug-tick %d", seed, len(daemons), i, editionLastTick, editionBugTick))
		if i == len(daemons)-1 && bug != "" {
			args = append(args, "--bug", bug)
		}
		playing = append(playing, s.startGame(games[i].binary, args...))
	}
	for i, s := range daemons {
		playing[i].mustExit(0)
		settled = append(settled, s.waitStatus("the match to settle", func(now *status.Status) bool {
			return now.Match != nil && now.Match.ID == fmt.Sprint("sample-", seed) && now.Match.Settled && (bug == "" || now.Totals.Bundles > 0)
		}))
	}
	return settled
}

// editionPlaytest is a hub and three testers' daemons, still running after a match in which the last had a bug.
type editionPlaytest struct {
	hub     editionHub
	configs []string
	daemons []*sidecar
}

func startEditionPlaytest(t *testing.T, ofHub, ofTesters edition) editionPlaytest {
	t.Helper()
	p := editionPlaytest{hub: ofHub.startHub(t, t.TempDir())}
	for i := range 3 {
		dir := t.TempDir()
		config, log := filepath.Join(dir, "wsxd.toml"), filepath.Join(dir, "engine.log")
		for path, text := range map[string]string{
			config: ofHub.run(t, 0, "hub", "tester", fmt.Sprint("qa-", i), "--url", p.hub.url, "--admin-token", editionAdmin, "--lobby", "ours", "--secret", "only-ours"),
			log:    "café loaded for tester-0 with only-ours\n",
		} {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		p.configs = append(p.configs, config)
		p.daemons = append(p.daemons, startSidecarOf(t, ofTesters.binary, "--config", config, "--log-file", log, "--name", fmt.Sprint("tester-", i)))
	}
	waitLinked(p.daemons...)
	playSampleMatch(1, "extra-draw", p.daemons, ofTesters, ofTesters, ofTesters)
	for _, s := range p.daemons {
		s.waitStatus("its upload", func(now *status.Status) bool { return now.Uploads.Uploaded == 1 })
	}
	return p
}
