package integration

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/wsxd/wsxd/internal/daemon/status"
)

func TestReleaseAndPresentShareAFolderBetweenStudios(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, present edition) {
		dir, hub := t.TempDir(), present.startHub(t, t.TempDir())
		toHub := []string{"--dir", dir, "--upload", hub.url, "--hub-token", editionAdmin}
		anyServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		defer anyServer.Close()
		desync := func(seed int, e edition, args ...string) *sidecar {
			host := startSidecarOf(t, e.binary, append(args, "--dir", dir, "--host", "127.0.0.1:0")...)
			guest := startSidecarOf(t, e.binary, "--join", host.lobbyAddress())
			waitLinked(host, guest)
			playSampleMatch(seed, "extra-draw", []*sidecar{host, guest}, e, e)
			guest.kill()
			return host
		}
		// A daemon sends what it can before it stops.
		wantStored := func(e edition, game string, want int) {
			t.Helper()
			s := startSidecarOf(t, e.binary, toHub...)
			if game != "" {
				s.connect(`"game":"` + game + `"`)
				s.waitStatus("the game", func(now *status.Status) bool { return now.Game.Connected })
			}
			if want > 0 {
				s.waitStatus("the upload", func(now *status.Status) bool { return now.Uploads.Uploaded > 0 })
			}
			s.interrupt()
			if got := decodeJSON[struct{ Incidents []editionIncident }](t, hub.ask(t, "GET /api/v1/incidents")).Incidents; len(got) != want {
				t.Fatalf("while playing %q the hub got %+v", game, got)
			}
		}

		desync(1, present).kill()
		misled := desync(2, present, "--upload", anyServer.URL, "--hub-token", editionAdmin)
		misled.waitStatus("a failed upload", func(now *status.Status) bool { return now.Uploads.LastError != "" && now.Uploads.Pending == 1 })
		misled.kill()
		wantStored(present, "wsxd-sample", 0)
		wantStored(old, "wsxd-sample", 0)

		desync(3, old).kill()
		wantStored(present, "another game", 0)
		wantStored(present, "wsxd-sample", 1)

		if all, _ := os.ReadDir(filepath.Join(dir, "bundles")); len(all) != 3 {
			t.Fatalf("the folder holds %v", all)
		}
		mustContain(t, present.run(t, 0, "upload", "--to", hub.url, "--hub-token", editionAdmin, filepath.Join(dir, "bundles")), "2 stored, 1 already there")
		present.run(t, 2, "hub", "revoke", "qa", "--url", anyServer.URL, "--admin-token", editionAdmin)
	})
}
