package integration

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wsxd/wsxd/internal/analysis"
	"github.com/wsxd/wsxd/internal/daemon/status"
)

func TestWhatAReleaseStoredOpensWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, present edition) {
		playtest := startEditionPlaytest(t, old, old)
		var bundles, recordings []string
		for _, s := range playtest.daemons {
			bundles, recordings = append(bundles, s.waitBundle()), append(recordings, s.status().Match.Recording)
			s.interrupt()
		}
		dir := playtest.daemons[0].dir
		both := func(name string, learn func(t *testing.T, e edition, found promises)) {
			t.Run(name, func(t *testing.T) {
				released, now := promises{}, promises{}
				learn(t, old, released)
				learn(t, present, now)
				mustKeep(t, released, now)
			})
		}

		both("inspect", func(t *testing.T, e edition, found promises) {
			found.addFacts(t, "bundle", e.run(t, 0, "inspect", "--json", bundles[0]))
			found.addFacts(t, "recording", e.run(t, 0, "inspect", "--json", recordings[2]))
		})
		both("diff", func(t *testing.T, e edition, found promises) {
			found.addFacts(t, "bundles", e.run(t, 1, "diff", "--json", bundles[0], bundles[2]), append([]string{"diff", "hints"}, sentenceKeys...)...)
		})
		both("compare", func(t *testing.T, e edition, found promises) {
			found.addFacts(t, "healthy", e.run(t, 0, "compare", "--json", recordings[0], recordings[1]), sentenceKeys...)
			found.addFacts(t, "all", e.run(t, 1, append([]string{"compare", "--json"}, recordings...)...), sentenceKeys...)
			found.addFacts(t, "bundles", e.run(t, 1, append([]string{"compare", "--json"}, bundles...)...), sentenceKeys...)
		})
		both("replay", func(t *testing.T, e edition, found promises) {
			replay := func(name string, wantCode int, file string) {
				result := e.run(t, wantCode, "replay", "--json", file, "--", old.binary, "sample-game")
				found.addFacts(t, name, result, append([]string{"bundle"}, sentenceKeys...)...)
			}
			replay("healthy", 0, recordings[0])
			replay("faulty", 1, recordings[2])
			replay("faulty bundle", 1, bundles[2])
		})
		both("export", func(t *testing.T, e edition, found promises) { found.addExport(t, e, e.export(t, dir)) })
		t.Run("hub", func(t *testing.T) { checkStoredHub(t, old, present, playtest) })
	})
}

func (e edition) export(t *testing.T, dir string) string {
	return strings.TrimSpace(e.run(t, 0, "export", "--dir", dir, "--out", t.TempDir()))
}

// redactedName stands for a name, under a key that is new for each export.
var redactedName = regexp.MustCompile(`hash:[[:xdigit:]]+`)

func (p promises) addExport(t *testing.T, e edition, path string) {
	for name, content := range readZip(t, path) {
		switch filepath.Ext(name) {
		case ".json":
			p.addFacts(t, name, content, "wsxd", "created", "size")
		case ".zip":
			p.add("%s has the SHA-256 %x", name, sha256.Sum256([]byte(content)))
		case ".wsr":
			unpacked := filepath.Join(t.TempDir(), "match.wsr")
			if err := os.WriteFile(unpacked, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			p.addFacts(t, name, redactedName.ReplaceAllString(e.run(t, 0, "inspect", "--json", unpacked), "NAME"), "bytes")
		default:
			// 0.1.0 took the loopback address for somebody's.
			content = strings.ReplaceAll(content, "127.0.0.1", "NAME")
			p.add("%s reads %s", name, redactedName.ReplaceAllString(content, "NAME"))
		}
	}
}

// checkStoredHub replaces the release's hub by the present one, on the same folder.
func checkStoredHub(t *testing.T, old, present edition, playtest editionPlaytest) {
	hub := playtest.hub
	incident := hub.onlyIncident(t)
	hub.ask(t, "PUT /api/v1/bugs/"+incident.Signature+"/fixed")
	hub.ask(t, "DELETE /api/v1/testers?name=qa-1")
	stored := func() promises {
		found := promises{}
		for _, path := range []string{"testers", "bugs", "bugs?state=fixed", "bugs/" + incident.Signature, "incidents", "incidents/" + incident.ID, "incidents?signature=" + incident.Signature} {
			found.addFacts(t, path, hub.ask(t, "GET /api/v1/"+path), append([]string{"signature", "cause"}, sentenceKeys...)...)
		}
		for _, b := range incident.Bundles {
			found.add("bundle %s has the SHA-256 %x", b.ID, sha256.Sum256([]byte(hub.ask(t, "GET /api/v1/bundles/"+b.ID))))
		}
		return found
	}
	released := stored()
	hub.interrupt()
	hub = present.startHub(t, hub.dir)
	waitFor(t, "the regrouping", func() bool { return analysis.IsCurrent(hub.onlyIncident(t).Signature) })
	mustKeep(t, released, stored())
	mustContain(t, hub.ask(t, "GET /bugs/"+incident.Signature), hub.onlyIncident(t).Signature, "Marked fixed", incident.ID)
	mustContain(t, hub.ask(t, "DELETE /api/v1/bugs/"+incident.Signature+"/fixed"), `"state":"open"`)

	// The testers' files, tokens and exports still serve. Only the hub's port is new.
	tester := playtest.daemons[0]
	exported := old.export(t, tester.dir)
	mustContain(t, present.run(t, 0, "upload", "--config", playtest.configs[0], "--to", hub.url, exported), "0 stored, 1 already there")
	present.run(t, 2, "upload", "--config", playtest.configs[1], "--to", hub.url, exported)
	again := startSidecarOf(t, present.binary, "--config", playtest.configs[0], "--dir", tester.dir, "--join", hub.url, "--upload", hub.url)
	now := again.waitStatus("the lobby", func(now *status.Status) bool { return now.Lobby.Connected })
	if now.Lobby.Name != "ours" || now.Uploads.Pending != 0 || now.Uploads.Uploaded != 0 {
		t.Errorf("on the release's folder and file: %+v, %+v", now.Lobby, now.Uploads)
	}
}
