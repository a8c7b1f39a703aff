package integration

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
	"github.com/wsxd/wsxd/internal/files/retain"
	"github.com/wsxd/wsxd/internal/hub"
	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/hub/store"
	"github.com/wsxd/wsxd/internal/hub/upload"
)

const bundleHubAdmin = "the-admin"

// bundleHub is a `wsxd hub` that can be killed, and started again at the same address.
type bundleHub struct {
	*process
	dir, url string
	flags    []string
}

func startBundleHub(t testing.TB, flags ...string) *bundleHub {
	h := &bundleHub{dir: t.TempDir(), url: "http://127.0.0.1:0", flags: flags}
	h.start(t)
	return h
}

func (h *bundleHub) start(t testing.TB) {
	t.Helper()
	// While the hub was down, its port may have been lent to an outgoing connection.
	waitFor(t, "the hub", func() bool {
		if h.process == nil || !h.running() {
			if h.process != nil && h.stdout.String() == "" && !strings.Contains(h.stderr.String(), "in use") {
				t.Fatal("the hub did not start")
			}
			h.process = startWsxd(t, append([]string{"hub", "--listen", h.url[len("http://"):], "--dir", h.dir, "--admin-token", bundleHubAdmin}, h.flags...)...)
		}
		return strings.HasSuffix(h.stdout.String(), "\n")
	})
	h.url = strings.TrimSpace(strings.TrimPrefix(h.stdout.String(), "Hub listening on "))
}

func (h *bundleHub) call(method, route string, request, reply any) {
	h.t.Helper()
	client, _ := upload.NewClient(h.url, bundleHubAdmin, false)
	defer client.Close()
	if err := client.Call(context.Background(), method, route, request, reply); err != nil {
		h.t.Fatal(err)
	}
}

func (h *bundleHub) token(name string) string {
	var added hub.NewTester
	h.call(http.MethodPost, "api/v1/testers", hub.NewTester{Name: name}, &added)
	return added.Token
}

func (h *bundleHub) manage(wantCode int, args ...string) string {
	h.t.Helper()
	return runWsxd(h.t, wantCode, append(append([]string{"hub"}, args...), "--url", h.url, "--admin-token", bundleHubAdmin)...)
}

// testerConfig returns the path of a new tester's file.
func (h *bundleHub) testerConfig(name string, flags ...string) string {
	return writeHubFile(h.t, h.t.TempDir(), "wsxd.toml", []byte(h.manage(0, append([]string{"tester", name}, flags...)...)))
}

func (h *bundleHub) incidents() (all []store.Incident) {
	for cursor := ""; ; {
		var page struct {
			Incidents []store.Incident
			Next      string
		}
		h.call(http.MethodGet, "api/v1/incidents?cursor="+cursor, nil, &page)
		if all, cursor = append(all, page.Incidents...), page.Next; cursor == "" {
			return all
		}
	}
}

func (h *bundleHub) bugs() []store.Bug {
	var page struct{ Bugs []store.Bug }
	h.call(http.MethodGet, "api/v1/bugs", nil, &page)
	return page.Bugs
}

func writeHubFile(t testing.TB, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := retain.Replace(path, content); err != nil {
		t.Fatal(err)
	}
	return path
}

// Three testers play four matches with three bugs. The hub dies before the second,
// and comes back only after every daemon has gone; the next launch catches up.
func TestPlaytestThroughAHubThatGoesDown(t *testing.T) {
	keepUnderShort(t)
	t.Parallel()
	h := startBundleHub(t)
	var settings [3][]string
	for i := range settings {
		// Relayed links would end with the hub, and leave nothing to compare while it is down.
		settings[i] = []string{"--dir", t.TempDir(), "--config", h.testerConfig(fmt.Sprint("qa-", i), "--lobby", "ours", "--secret", "only-ours", "--direct")}
	}
	var testers [3]*sidecar
	launch := func(flags ...string) {
		for i := range testers {
			testers[i] = startSidecar(t, append(flags, settings[i]...)...)
			testers[i].dir = settings[i][1]
		}
		for _, s := range testers {
			s.waitStatus("both links", func(now *status.Status) bool {
				return len(slices.DeleteFunc(now.Peers, func(p status.Peer) bool { return p.Link == nil || !p.Link.Up })) == 2
			})
		}
	}
	played := 0
	play := func(bug string, faulty int) {
		played++
		var games []*process
		for i, s := range testers {
			args := []string{"--seed", fmt.Sprint(played), "--player", fmt.Sprint(i), "--ticks", "200", "--speed", "0"}
			if i == faulty {
				args = append(args, "--bug", bug)
			}
			games = append(games, s.startSampleGame(args...))
		}
		for i, s := range testers {
			games[i].mustExit(0)
			waitFor(t, "the bundle of "+bug, func() bool { return len(s.bundles()) == played })
		}
	}
	uploaded := func(count uint64) {
		for _, s := range testers {
			s.waitStatus("its uploads", func(now *status.Status) bool { return now.Uploads.Uploaded == count && now.Uploads.Pending == 0 })
		}
	}

	launch()
	play("locale", 0)
	uploaded(1)
	h.kill()
	play("extra-draw", 1)
	play("float-drift", 2)
	for _, s := range testers {
		s.waitStatus("why it cannot upload", func(now *status.Status) bool { return now.Uploads.Pending == 2 && now.Uploads.LastError != "" })
		s.kill()
	}
	h.start(t)
	launch("--relay-only")
	play("locale", 0)
	uploaded(3)
	if link := testers[0].status().Peers[0].Link; !link.Relayed {
		t.Errorf("the last match was not relayed: %+v", link)
	}

	bugs, incidents := h.bugs(), h.incidents()
	if len(bugs) != 3 || bugs[0].Incidents != 2 || len(incidents) != 4 {
		t.Fatalf("got %+v", bugs)
	}
	if c := bugs[0].Common; len(c) == 0 || !strings.HasSuffix(c[0].Key, "locale") || c[0].Suspects != 2 || c[0].Others != 0 || c[0].OfOthers != 4 {
		t.Errorf("the suspects have in common: %+v", c)
	}
	for _, incident := range incidents {
		if !incident.Complete || !incident.BothSides || len(incident.Bundles) != 3 || len(incident.SuspectTesters) != 1 {
			t.Errorf("incomplete: %+v", incident)
		}
	}
}

func TestUploadSendsFilesFoldersAndExports(t *testing.T) {
	keepUnderShort(t)
	t.Parallel()
	h, dir := startBundleHub(t), t.TempDir()
	config, zips := h.testerConfig("qa"), hubtest.Desync{}.Bundles(t)
	settings, _ := os.ReadFile(config)
	mustContain(t, string(settings), "relay-only = true")
	first := writeHubFile(t, dir, "from chat (1).ZIP", zips[0])
	writeHubFile(t, dir, "deeper/b.zip", zips[1])
	writeHubFile(t, dir, "notes.txt", nil)
	mustContain(t, runWsxd(t, 0, "upload", "--to", h.url, "--hub-token", h.token("other"), first), "1 stored")
	mustContain(t, runWsxd(t, 0, "upload", "--config", config, dir), "1 stored, 1 already there, 0 refused")
	mixed := startWsxd(t, "upload", "--config", config, writeHubFile(t, t.TempDir(), "junk.zip", []byte("junk")), "missing.zip", writeHubFile(t, dir, "c", zips[2]))
	mixed.mustExit(2)
	mustContain(t, mixed.stdout.String()+mixed.stderr.String(), "1 stored, 0 already there, 2 refused", "junk.zip: not a usable bundle")

	players := startLobby(t, 2)
	players[0].startSampleGame("--players", "2", "--speed", "0", "--ticks", "200")
	players[1].startSampleGame("--players", "2", "--speed", "0", "--ticks", "200", "--player", "1", "--bug", "stale-value")
	players[0].waitStatus("the bundle", func(now *status.Status) bool { return now.Totals.Bundles == 1 })
	players[0].interrupt()
	exported := strings.TrimSpace(runWsxd(t, 0, "export", "--dir", players[0].dir, "--out", t.TempDir()))
	entries := readZip(t, exported)
	mustContain(t, entries["manifest.json"], `"bundles/desync-`, `"recordings/match-`, `"logs/session.jsonl"`)
	if log := entries["logs/session.jsonl"]; strings.Contains(log, "player-") || !strings.Contains(log, "hash:") {
		t.Errorf("the log is not redacted:\n%s", log)
	}
	mustContain(t, runWsxd(t, 0, "upload", "--config", config, exported), "1 stored")
	runWsxd(t, 2, "export", "--dir", t.TempDir())

	if len(h.incidents()) != 2 {
		t.Errorf("got %+v", h.incidents())
	}
	h.manage(0, "revoke", "qa")
	h.manage(2, "revoke", "nobody")
	mustContain(t, h.manage(0, "testers", "--json"), `"revoked"`, `"uploads":3`)
	runWsxd(t, 2, "upload", "--config", config, first)
}

func TestHubMakesUpItsAdminToken(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := startWsxd(t, "hub", "--listen", "127.0.0.1:0", "--dir", dir)
	waitFor(t, "the hub", func() bool { return strings.HasSuffix(server.stdout.String(), "\n") })
	mustContain(t, runWsxd(t, 0, "hub", "tester", "qa", "--dir", dir, "--url", strings.Fields(server.stdout.String())[3]), "hub-token = 'wsxd_")
	if token, _ := hub.ReadAdminToken(dir); server.interrupt() != 0 || strings.Contains(server.stderr.String(), token) {
		t.Errorf("the hub ended badly, or logged its token: %s", server.stderr.String())
	}
}
